"""Tables with a row for each opinion, so that a review with two opinions is there twice."""

from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.corpora._candidates import MAX_ASPECTS, is_bookkeeping_name, is_polarity_name, is_rating_name
from aspectkit.features.corpora._fields import (
    Field,
    Fields,
    OpinionLayout,
    Search,
    is_aspect_name,
    is_category_name,
    is_polarity_field,
    named_fields,
    profile,
)
from aspectkit.features.corpora._label_words import is_number
from aspectkit.features.corpora._lists import item_text, items_of, plain_separators, split_cell
from aspectkit.features.corpora._records import Record
from aspectkit.features.corpora._reviews import LongRows, long_rows


def in_long_table(search: Search) -> OpinionLayout | None:
    table = search.table
    names = _candidates(search)
    if len(names) < 2:
        return None
    long = long_rows(table, search.text, search.layout.id_column)
    records = [{name: cells[index] for index, name in names.items()} for _, cells in table.rows()]
    reviews = [(long.rows.texts[rows[0]], [records[row] for row in rows]) for rows in long.members]
    fields = profile(reviews)
    if not named_fields(search.layout):
        fields = [found for found in fields if _may_be_of_an_opinion(found, long, search)]
    chosen = search.choose(fields)
    if chosen is None:
        return None
    if not named_fields(search.layout) and not _is_surely_long(chosen, long):
        raise InputError(
            f"{table.source}: {chosen.polarity.name!r} could be a verdict on the aspect in {chosen.aspect.name!r}, or "
            f'on the whole review. For the first, give --aspects "{chosen.aspect.name}={chosen.polarity.name}", '
            f'and for the second, --aspects "{chosen.polarity.name}".'
        )
    aspect = table.index(chosen.aspect.name)
    polarity = table.index(chosen.polarity.name)
    marks = _joining_marks(chosen.aspect)

    def read(cells: list[Any]) -> list[Record]:
        names = items_of(cells[aspect], marks) or [""]
        return [{table.columns[aspect]: name, table.columns[polarity]: cells[polarity]} for name in names]

    return chosen.laid_out("a row for each opinion", [aspect, polarity], read, long)


def _candidates(search: Search) -> dict[int, str]:
    """The columns that are worth a look at every row, with their names."""
    names = {index: search.table.columns[index] for index in search.free}
    if fields := named_fields(search.layout):
        named = set(map(search.table.find, fields))
        return {index: name for index, name in names.items() if index in named}
    polarities = {index for index, name in names.items() if is_polarity_name(name) or is_rating_name(name)}
    polarities.update(search.polarity_columns)
    aspects = set()
    for index, name in names.items():
        cells = search.table.sample[index]
        has_few = len(set(cells)) <= len(cells) / 2 and not all(map(is_number, filter(None, cells)))
        if is_category_name(name) or (has_few and index not in polarities and not is_bookkeeping_name(name)):
            aspects.add(index)
    if not polarities or not aspects:
        return {}
    return {index: names[index] for index in sorted(polarities | aspects)}


def _may_be_of_an_opinion(found: Field, long: LongRows, search: Search) -> bool:
    """Whether a column could be the aspect or the polarity of a long table."""
    name = found.name
    if is_aspect_name(name) or is_polarity_name(name) or is_rating_name(name):
        return not found.holds_lists
    if is_polarity_field(found, search.layout):
        return True
    if found.holds_lists or len(found.counts) < 2:
        return False
    has_few = len(found.counts) <= min(MAX_ASPECTS, len(long.rows) / 2)
    if is_category_name(name):
        # Beside a column called "sentiment" this may be its aspect. A column called "food" names its own.
        names = [search.table.columns[index] for index in search.polarity_columns]
        return _varies(found, long, 0.02) or (has_few and len(names) == 1 and is_polarity_name(names[0]))
    return has_few and _varies(found, long, 0.1) and not is_bookkeeping_name(name)


def _varies(found: Field, long: LongRows, share: float) -> bool:
    return found.varying >= share * len(long.members)


def _is_surely_long(fields: Fields, long: LongRows) -> bool:
    """A product's category, or a shop that a copied review differs in, looks much like an aspect."""
    if is_aspect_name(fields.aspect.name):
        return True
    if is_category_name(fields.aspect.name):
        return _varies(fields.aspect, long, 0.02)
    return bool(fields.polarity.varying)


def _joining_marks(aspect: Field) -> str:
    """What parts two aspects in one cell, if those also stand alone."""
    names = aspect.counts.keys() - {""}
    marks = plain_separators(names)
    parts = {item_text(part) for name in names for part in split_cell(name, marks) if part != name}
    return marks if parts & names else ""


def repeats_reviews_by_aspect(search: Search) -> bool:
    """Then several columns of polarities are rival verdicts on one opinion, such as those of two annotators."""
    if search.text is None:
        return False
    texts = search.table.sample[search.text]
    for column in search.free:
        if is_aspect_name(search.table.columns[column]) and column not in search.polarity_columns:
            opinions = set(zip(texts, search.table.sample[column], strict=True))
            return len(opinions) > 1.1 * len(set(texts))
    return False
