"""Tables of label sets to corpora with one schema."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._label_columns import find_separators, split_cell
from aspectkit.features.corpora._label_words import flag_of
from aspectkit.features.corpora._labelled import Layout, Reading, refuse_no_rows
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._ranked import UNLABELLED, set_array
from aspectkit.features.labels._schema import LabelSchema
from aspectkit.features.tables._columns import checked_review, id_column, text_column
from aspectkit.features.tables._table import Table, as_text
from aspectkit.features.text._mentions import check_marked, is_marked

MAX_SET = 1000
Names = tuple[str, ...] | None  # a row's labels, or None if nobody has labelled it


@dataclass(frozen=True)
class Sets:
    """One table's rows, with their labels by name."""

    places: tuple[str, ...]
    texts: tuple[str, ...]
    ids: tuple[str, ...] | None
    labels: list[Names]
    separators: str

    def corpus(self, schema: LabelSchema, width: int = 1) -> Corpus[LabelSchema]:
        numbers = [[UNLABELLED] if row is None else [schema.numbers[name] for name in row] for row in self.labels]
        return Corpus(schema, self.texts, set_array(numbers, width), self.places, self.ids)


def label_names(labels: Sequence[Any], place: str, depth: int | None = None) -> tuple[str, ...]:
    """Without blanks and repeats. `depth` cuts paths such as /person/artist short."""
    if odd := [label for label in labels if isinstance(label, list | tuple | dict)]:
        raise InputError(f"{place}: {as_text(odd[0])[:60]} is no label. A label is a word or a number.")
    names = [unicodedata.normalize("NFC", as_text(label)).strip() for label in labels]
    if depth:
        names = ["/".join(name.split("/")[: depth + 1]) if name.startswith("/") else name for name in names]
    if len(found := tuple(filter(None, dict.fromkeys(names)))) > MAX_SET:
        raise InputError(f"{place}: {len(found):,} labels, and the limit for a row is {MAX_SET:,}.")
    return found


def _flagged(cells: Sequence[Any], columns: Sequence[str], place: str) -> list[str]:
    marks = [flag_of(as_text(cell)) for cell in cells]
    if None in marks:
        wrong = marks.index(None)
        raise InputError(f"{place}, column {columns[wrong]!r}: {as_text(cells[wrong])!r} is neither 0 nor 1.")
    return [name for name, mark in zip(columns, marks, strict=True) if mark]


def read_sets(table: Table, columns: Sequence[str], text: int | None, layout: Layout) -> Sets:
    refuse_no_rows(table)
    ids, indices = id_column(table, layout.id_column), [table.index(name) for name in columns]
    listed = [cells[indices[0]] for _, cells in table.rows()] if len(indices) == 1 else []
    separators = layout.separator or find_separators(listed)
    # Where sets are real lists, an empty one says "no label", so a missing one must mean "not labelled".
    skips_blanks = layout.blank == "unknown" or any(isinstance(cell, list) for cell in listed)
    places, texts, names = [], [], []
    labels: list[Names] = []
    for number, cells in table.rows():
        places.append(place := f"{table.source}, row {number}")
        texts.append("" if text is None else checked_review(cells[text], place))
        names.append("" if ids is None else as_text(cells[ids]))
        own = [cells[index] for index in indices]
        found = split_cell(own[0], separators) if listed else _flagged(own, columns, place)
        blank = skips_blanks and not any(as_text(cell).strip() for cell in own)
        labels.append(None if blank else label_names(found, place, layout.depth))
    return Sets(tuple(places), tuple(texts), None if ids is None else tuple(names), labels, separators)


def schema_of(parts: Sequence[Sequence[Names]], mentions: bool = False) -> LabelSchema:
    """Every label of every part, the commonest first."""
    counts = Counter(name for part in parts for row in part for name in row or ())
    return LabelSchema(tuple(sorted(counts, key=lambda name: (-counts[name], name))), mentions)


def read_label_sets(tables: Sequence[Table], columns: Sequence[str], layout: Layout) -> Reading:
    first = tables[0]
    text_name = first.columns[text_column(first, layout.text_column)]
    parts = [read_sets(t, columns, text_column(t, layout.text_column, text_name), layout) for t in tables]
    mentions = sum(map(is_marked, parts[0].texts)) > 0.9 * len(parts[0].texts)
    for part in parts if mentions else ():
        for text, place in zip(part.texts, part.places, strict=True):
            check_marked(text, place)
    schema, names = schema_of([part.labels for part in parts], mentions), ", ".join(map(repr, columns))
    if not any(parts[0].labels):
        raise InputError(f"{first.source}: no row has a label in {names}. Is this the labelled file?")
    width = max(len(row or ()) for part in parts for row in part.labels)
    mean = np.mean([len(row) for row in parts[0].labels if row is not None])
    parted = f", parted at {parts[0].separators[0]!r}" if parts[0].separators else ""
    account = [
        f"{'Mentions' if mentions else 'Texts'}: column {text_name!r}",
        f"Label sets: column {names}{parted}" if len(columns) == 1 else f"Label sets: {len(columns):,} columns of 0/1",
        f"Labels ({len(schema.labels):,}; {mean:.1f} a row): {', '.join(schema.labels[:12])}"
        + ", ..." * (len(schema.labels) > 12),
    ]
    return Reading([part.corpus(schema, width) for part in parts], text_name, account)
