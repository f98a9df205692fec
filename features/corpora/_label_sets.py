"""Tables of label sets to corpora with one schema."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._candidates import refuse_sheet_errors
from aspectkit.features.corpora._label_words import flag_of
from aspectkit.features.corpora._layout import Layout, Reading, model_labelled
from aspectkit.features.corpora._lists import LISTS, find_separators, item_text, multi_hot, span_labels, split_cell
from aspectkit.features.corpora._reviews import Reviews, read_reviews
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._ranked import UNLABELLED, set_array
from aspectkit.features.labels._schema import LabelSchema
from aspectkit.features.tables._columns import id_column, text_choice, text_column
from aspectkit.features.tables._table import Table, as_text, fold_name
from aspectkit.features.text._mentions import check_marked, is_marked

MAX_SET = 1000
_NOTHING = {"", "none", "n/a", "无", "無", "-", "not mentioned", "未提及"}
_NOTHING_ALONE = {"na", "nan", "null", "/"}  # beside other labels, these are tags like any
Names = tuple[str, ...] | None  # a row's labels, or None if nobody has labelled it


@dataclass(frozen=True)
class Sets:
    """One table's rows, with their labels by name. `spelling` says how the cells give them."""

    reviews: Reviews
    labels: list[Names]
    spelling: str

    def corpus(self, schema: LabelSchema, width: int = 1) -> Corpus[LabelSchema]:
        numbers = [[UNLABELLED] if row is None else [schema.numbers[name] for name in row] for row in self.labels]
        return self.reviews.corpus(schema, set_array(numbers, width))


def label_names(labels: Sequence[Any], place: str, depth: int | None = None) -> tuple[str, ...]:
    """Without blanks, repeats and words for "no label". `depth` cuts paths such as /person/artist short."""
    if odd := [label for label in labels if isinstance(label, list | tuple | dict)]:
        raise InputError(f"{place}: {as_text(odd[0])[:60]} is no label. A label is a word or a number.")
    names = [item_text(label) for label in labels]
    if depth:
        names = ["/".join(name.split("/")[: depth + 1]) if name.startswith("/") else name for name in names]
    nothing = _NOTHING if len(names) > 1 else _NOTHING | _NOTHING_ALONE
    if len(found := tuple(name for name in dict.fromkeys(names) if name.casefold() not in nothing)) > MAX_SET:
        raise InputError(f"{place}: {len(found):,} labels, and the limit for a row is {MAX_SET:,}.")
    return found


def _flagged(cells: Sequence[Any], columns: Sequence[str], place: str) -> list[str]:
    marks = [flag_of(as_text(cell)) for cell in cells]
    if None in marks:
        wrong = marks.index(None)
        raise InputError(f"{place}, column {columns[wrong]!r}: {as_text(cells[wrong])!r} is neither 0 nor 1.")
    return [name for name, mark in zip(columns, marks, strict=True) if mark]


def read_sets(
    table: Table, columns: Sequence[str], text: int | None, layout: Layout, known: Sequence[str] = ()
) -> Sets:
    """The `known` labels, a model's or another file's, are never split, and keep their spelling."""
    table.refuse_empty()
    reviews = read_reviews(table, text, id_column(table, layout.id_column))
    indices = [table.index(name) for name in columns]
    refuse_sheet_errors(table, indices[:1])
    rows = [[cells[index] for index in indices] for _, cells in table.rows()]
    if len(indices) == 1:
        found, spelling = _listed([cells[0] for cells in rows], columns[0], reviews.places, layout, known)
    else:
        found = [_flagged(cells, columns, place) for cells, place in zip(rows, reviews.places, strict=True)]
        spelling = f"{len(columns):,} columns of 0/1"
    # Where sets are real lists, an empty one says "no label", so a missing one must mean "not labelled".
    skips_blanks = layout.blank == "unknown" or any(isinstance(cells[0], LISTS) for cells in rows)
    labels: list[Names] = []
    for cells, names, place in zip(rows, found, reviews.places, strict=True):
        is_blank = not any(as_text(cell).strip() for cell in cells)
        labels.append(None if skips_blanks and is_blank else label_names(names, place, layout.depth))
    return Sets(reviews, _in_one_spelling(labels, known), spelling)


def _in_one_spelling(rows: list[Names], known: Sequence[str]) -> list[Names]:
    """Of `dish_taste` and `Dish_Taste`, the known one, or else the commoner."""
    spellings: dict[str, str] = {}
    for name in (*known, *schema_of([rows]).labels):
        spellings.setdefault(fold_name(name), name)
    return [row and tuple(dict.fromkeys(spellings[fold_name(name)] for name in row)) for row in rows]


def _separators(cells: Sequence[Any], known: Sequence[str]) -> str:
    """A file with one label a row, such as `Earnings, results`, shows no separator, and its commas are none."""
    keys = set(map(fold_name, known))
    texts = {cell for cell in cells if isinstance(cell, str)}

    def recognised(marks: str) -> int:
        return sum(all(fold_name(item_text(item)) in keys for item in split_cell(text, marks)) for text in texts)

    guess = find_separators(cells)
    return "" if keys and guess[:1] in ("、", ",", " ", "#") and recognised("") > recognised(guess) else guess


def _listed(
    cells: Sequence[Any], column: str, places: Sequence[str], layout: Layout, known: Sequence[str]
) -> tuple[list[list[Any]], str]:
    """The labels in each cell of one column, and how the cells give them."""
    if (positions := _by_position(cells, places)) is not None:
        return positions, f"column {column!r}, a 0 or 1 for each label; the labels are named by position"
    separators = layout.separator or _separators(cells, known)
    labels = [[label for item in split_cell(cell, separators) for label in span_labels(item)] for cell in cells]
    return labels, f"column {column!r}, parted at {separators[0]!r}" if separators else f"column {column!r}"


def _by_position(cells: Sequence[Any], places: Sequence[str]) -> list[list[Any]] | None:
    """`label_1`, `label_2` and so on, if nearly all cells are multi-hot."""
    filled = {row: cell for row, cell in enumerate(cells) if as_text(cell).strip()}
    marks = {row: multi_hot(cell) for row, cell in filled.items()}
    widths = Counter(len(found) for found in marks.values() if found)
    if not widths or widths.total() < 0.7 * len(filled):
        return None
    width = widths.most_common(1)[0][0]
    labels: list[list[Any]] = [[] for _ in cells]
    for row, found in marks.items():
        if len(found) != width:
            raise InputError(
                f"{places[row]}: {as_text(cells[row])[:60]} is not {width} marks of 0 or 1, as others are."
            )
        labels[row] = [f"label_{position}" for position, mark in enumerate(found, 1) if mark]
    return labels


def schema_of(parts: Sequence[Sequence[Names]], mentions: bool = False) -> LabelSchema:
    """Every label of every part, the commonest first."""
    counts = Counter(name for part in parts for row in part for name in row or ())
    return LabelSchema(tuple(sorted(counts, key=lambda name: (-counts[name], name))), mentions)


def read_label_sets(
    tables: Sequence[Table], columns: Sequence[str], layout: Layout, known: Sequence[str] = ()
) -> Reading:
    first = tables[0]
    text_name = first.columns[text_column(first, layout.text_column)]
    parts: list[Sets] = []
    for table in tables:
        text = text_column(table, layout.text_column, text_name)
        parts.append(
            read_sets(table, columns, text, layout, known or schema_of([part.labels for part in parts]).labels)
        )
    texts = parts[0].reviews.texts
    mentions = sum(map(is_marked, texts)) > 0.9 * len(texts)
    for part in parts if mentions else ():
        for marked, place in zip(part.reviews.texts, part.reviews.places, strict=True):
            check_marked(marked, place)
    if not any(parts[0].labels):
        names = ", ".join(map(repr, columns))
        raise InputError(f"{first.source}: no row has a label in {names}. Is this the labelled file?")
    schema = schema_of([part.labels for part in parts], mentions)
    width = max(len(row or ()) for part in parts for row in part.labels)
    mean = np.mean([len(row) for row in parts[0].labels if row is not None])
    more = ", ..." if len(schema.labels) > 12 else ""
    account = [
        f"{'Mentions' if mentions else 'Texts'}: {text_choice(first, first.index(text_name))}",
        f"Label sets: {parts[0].spelling}",
        f"Labels ({len(schema.labels):,}; {mean:.1f} a row): {', '.join(schema.labels[:12])}{more}",
        *(line for table in tables for line in model_labelled(table)),
    ]
    return Reading([part.corpus(schema, width) for part in parts], text_name, account)
