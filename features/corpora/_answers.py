"""Which columns of a file of predictions answer a gold file. Such a file may carry a copy of the gold labels too."""

from contextlib import suppress
from dataclasses import replace

from aspectkit.errors import InputError
from aspectkit.features.corpora._aspect_columns import find_aspects
from aspectkit.features.corpora._candidates import count_labels
from aspectkit.features.corpora._labelled import find_text, lacking_from
from aspectkit.features.corpora._layout import Layout
from aspectkit.features.corpora._opinion_layouts import find_opinions
from aspectkit.features.corpora._opinions import OpinionPart, opinion_part
from aspectkit.features.corpora._part import Part
from aspectkit.features.corpora._reviews import Reviews, read_reviews
from aspectkit.features.corpora._wide import wide_part
from aspectkit.features.tables._columns import id_column
from aspectkit.features.tables._table import Table


def answers_layout(gold: Reviews, table: Table, layout: Layout) -> Layout:
    """The columns that the user named are the gold file's. Predictions have them only if they kept its columns."""

    def if_kept(name: str | None) -> str | None:
        return name if name and table.find(name) is not None else None

    return replace(layout, text_column=if_kept(layout.text_column), id_column=if_kept(gold.id_name))


def answers_part(truth: Part, table: Table, layout: Layout) -> Part:
    """A column for each aspect, as `predict` writes them, or else opinions in any layout."""
    table.refuse_empty()
    gold = truth.table
    own = answers_layout(truth.reviews, table, layout)
    text = find_text(table, own, truth.reviews.text_name, needed=False)
    ids = id_column(table, own.id_column)
    keeps_gold_columns = set(gold.columns) < set(table.columns)
    aspects = [aspect for aspect in truth.aspects if table.find(aspect) is not None]
    copies = _copied_columns(gold, table, aspects)
    is_whole_copy = keeps_gold_columns and copies == aspects and not layout.aspects
    further = []
    if isinstance(truth, OpinionPart) or is_whole_copy:
        further = _further_aspects(truth, table, {text, ids})
    # `predict` renames the gold columns that it answers, and keeps as they are those that its model lacks.
    renames = any(table.find(f"{aspect}_gold") is not None for aspect in aspects)
    if renames or further or isinstance(truth, OpinionPart):
        aspects = [aspect for aspect in aspects if aspect not in copies]
    if aspects:
        reviews = read_reviews(table, text, ids)
        if own.id_column is None and id_column(gold, layout.id_column) is None:
            reviews = _without_row_numbers(reviews)
        is_restricted = isinstance(truth, OpinionPart) and truth.is_restricted
        return wide_part(table, reviews, aspects if is_restricted else aspects + further)
    if not keeps_gold_columns and (opinions := find_opinions(table, text, replace(own, aspects=None))):
        return opinion_part(table, text, opinions, own, None)
    raise InputError(
        f"{table.source}: there are no predictions for the aspects of {gold.source}: {', '.join(truth.aspects)}. "
        f"The columns are {', '.join(table.columns)}."
    )


def _copied_columns(gold: Table, table: Table, names: list[str]) -> list[str]:
    """Those that hold just what the gold file's columns of that name do, in any order."""
    shared = [name for name in names if gold.find(name) is not None and table.find(f"{name}_gold") is None]
    theirs = count_labels(gold, [gold.index(name) for name in shared])
    ours = count_labels(table, [table.index(name) for name in shared])
    return [name for name in shared if theirs.get(gold.index(name)) == ours.get(table.index(name))]


def _further_aspects(truth: Part, table: Table, taken: set[int | None]) -> list[str]:
    """Those that the model predicts and the gold file never names."""
    copied = {table.find(name) for name in truth.table.columns}
    with suppress(InputError):
        return lacking_from(truth.aspects, find_aspects(table, taken | copied))
    return []


def _without_row_numbers(reviews: Reviews) -> Reviews:
    """A submission numbers its rows from 0 if its test file has no plain column of ids."""
    if reviews.ids == tuple(map(str, range(len(reviews)))):
        return replace(reviews, ids=None)
    return reviews
