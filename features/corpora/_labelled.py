"""Labelled tables to corpora with one schema."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._aspect_columns import MAX_CLASSES, SUGGESTIONS, find_aspects
from aspectkit.features.corpora._label_words import LabelMap, fold_label, map_labels
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import ABSENT, OFFICIAL, UNKNOWN, AspectSchema
from aspectkit.features.tables._columns import checked_review, id_column, text_column
from aspectkit.features.tables._table import Table, as_text

MAX_ASPECTS = 500


@dataclass(frozen=True)
class Layout:
    """What the user said about their tables. The rest is inferred."""

    text_column: str | None = None
    id_column: str | None = None
    aspects: Sequence[str] | None = None
    classes: Mapping[str, str] | None = None
    blank: str = "absent"
    labels: Sequence[str] | None = None
    prefer: str = "aspects"
    separator: str | None = None
    depth: int | None = None


@dataclass(frozen=True)
class Reading:
    """One corpus for each table, and an account of the choices made, for the user to check."""

    corpora: list[Corpus[Any]]
    text_column: str
    account: list[str]


@dataclass(frozen=True)
class _Cells:
    table: Table
    numbers: list[int]
    texts: tuple[str, ...]
    ids: tuple[str, ...] | None
    labels: list[list[str]]


def refuse_no_rows(table: Table) -> None:
    if next(table.rows(), None) is None:
        raise InputError(f"{table.source}: there is a header but no rows.")


def _cells(table: Table, text: int | None, layout: Layout, aspects: Sequence[str]) -> _Cells:
    ids = id_column(table, layout.id_column)
    columns = [table.find(aspect) if table.sparse else table.index(aspect) for aspect in aspects]
    rows = list(table.rows())
    return _Cells(
        table,
        [number for number, _ in rows],
        tuple("" if text is None else checked_review(cells[text], f"{table.source}, row {n}") for n, cells in rows),
        None if ids is None else tuple(as_text(cells[ids]) for _, cells in rows),
        [["" if column is None else as_text(cells[column]) for column in columns] for _, cells in rows],
    )


def _corpus(found: _Cells, schema: AspectSchema, mapping: LabelMap, blank: str) -> Corpus:
    source, empty, wrong = found.table.source, -2, -3
    codes = {"": empty} | mapping.numbers
    labels = np.array([[codes.get(fold_label(cell), wrong) for cell in row] for row in found.labels], dtype=np.int64)
    if len(faults := np.argwhere(labels == wrong)):
        row, aspect = faults[0]
        more = f" {len(faults) - 1} more cells are wrong too." if len(faults) > 1 else ""
        raise InputError(
            f"{source}, row {found.numbers[row]}, column {schema.aspects[aspect]!r}: {found.labels[row][aspect]!r} is "
            f"not one of the labels {', '.join(filter(None, schema.classes))}.{more} "
            "Correct it, or list all your labels with --classes."
        )
    # Where "not mentioned" has a word, a row with no label at all is one that nobody has got to yet.
    if (labels == ABSENT).any() or (labels == empty).all() or found.table.find(SUGGESTIONS) is not None:
        labels[(labels == empty).all(1)] = UNKNOWN
    labels[labels == empty] = ABSENT if blank == "absent" or found.table.sparse else UNKNOWN
    return Corpus(schema, found.texts, labels, tuple(f"{source}, row {n}" for n in found.numbers), found.ids)


def read_labelled(tables: Sequence[Table], layout: Layout, needs_text: bool = True) -> Reading:
    """The aspects come from the first table, and the classes from all of them."""
    first = tables[0]
    for table in tables:
        refuse_no_rows(table)

    def find_text(table: Table, remembered: str | None = None) -> int | None:
        try:
            return text_column(table, layout.text_column, remembered)
        except InputError:
            if needs_text:
                raise
            return None

    text = find_text(first)
    text_name = "" if text is None else first.columns[text]
    taken = {text, id_column(first, layout.id_column)}
    aspects = tuple(layout.aspects or find_aspects(first, taken))
    if not 0 < len(set(aspects)) == len(aspects) <= MAX_ASPECTS:
        raise InputError(f"{first.source}: there must be 1 to {MAX_ASPECTS} aspects, each named once.")
    parts = [_cells(table, find_text(table, text_name), layout, aspects) for table in tables]
    spellings = Counter(cell for part in parts for row in part.labels for cell in row)
    mapping = map_labels(spellings, set(aspects) <= set(OFFICIAL.aspects), layout.classes)
    if not 1 < len(mapping.classes) <= MAX_CLASSES + 1:
        raise InputError(
            f"{first.source}: the columns {', '.join(aspects)} hold {len(mapping.classes) - 1} different labels "
            f'besides "not mentioned", and there must be 1 to {MAX_CLASSES}. Is this the labelled file?'
        )
    schema = AspectSchema(aspects, mapping.classes, mapping.meanings)
    corpora = [_corpus(part, schema, mapping, layout.blank) for part in parts]

    taken |= {first.find(aspect) for aspect in aspects}
    others = [name for index, name in enumerate(first.columns) if index not in taken and name]
    meanings = [
        f"{' or '.join(sorted(s for s in spellings if mapping.numbers.get(fold_label(s)) == number)) or word} = "
        f"{meaning or 'a class of its own'}"
        for number, (word, meaning) in enumerate(zip(mapping.classes, mapping.meanings, strict=True))
        if word
    ]
    if any(not fold_label(spelling) for spelling in spellings):
        meanings.append("blank = not mentioned" if layout.blank == "absent" else "blank = unknown")
    account = [
        f"Reviews: column {text_name!r}",
        f"Aspects ({len(aspects)}): {', '.join(aspects)}",
        f"Labels: {'; '.join(meanings)}",
        *([f"Other columns, not learnt: {', '.join(others)}"] if others else []),
    ]
    return Reading(corpora, text_name, account)
