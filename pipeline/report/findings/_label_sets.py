"""Predicted label sets in the shape that the report on predictions reads: each common label as an aspect."""

import json
from collections import Counter
from contextlib import suppress
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.corpora._label_columns import LABELS, RANKED_COLUMN
from aspectkit.features.labels._schema import NOT_MENTIONED, AspectSchema
from aspectkit.features.tables._table import Row, Table, as_text, fold_name
from aspectkit.pipeline.tasks.aspects._output import evidence_columns, probability_columns
from aspectkit.pipeline.tasks.label_sets._evaluation import ranked_pairs
from aspectkit.support._console import note

_MOST_LABELS = 30
_MARK = "#"  # before a label, which keeps it apart from the user's columns


def _clauses(cell: Any) -> dict[str, str]:
    with suppress(ValueError, TypeError, KeyError, AttributeError):  # a column of the user's own may have this name
        return {label: entry["text"] for label, entry in (json.loads(cell) if isinstance(cell, str) else cell).items()}
    return {}


def _labels(cell: Any) -> list[str]:
    """As `predict` writes them: a list, JSON or `a; b`."""
    with suppress(ValueError, TypeError):
        return list(map(as_text, json.loads(text))) if (text := as_text(cell)).startswith("[") else text.split("; ")
    return []


def as_aspects(table: Table) -> tuple[Table, AspectSchema]:
    given, ranked, evidence = table.index(LABELS), table.index(RANKED_COLUMN), table.find("evidence")

    def scores(number: int, cells: list[Any]) -> dict[str, float]:
        return {as_text(label): score for label, score in ranked_pairs(cells[ranked], f"{table.source}, row {number}")}

    totals: Counter[str] = Counter()
    for row in table.rows():
        totals.update(scores(*row))
    distinct = {fold_name(label): label for label, _ in reversed(totals.most_common(_MOST_LABELS))}
    if not (labels := list(distinct.values())[::-1]):
        raise InputError(f"{table.source}: no row has a ranked label.")
    if len(totals) > len(labels):
        note(f"Labels: the commonest {len(labels)} of {len(totals):,}")
    schema = AspectSchema(tuple(_MARK + label for label in labels), ("0", "1"), (NOT_MENTIONED, ""))

    def cells_of(row: Row) -> list[Any]:
        found, decided = scores(*row), _labels(row[1][given])
        odds = [found.get(label, 0) for label in labels]
        quotes = () if evidence is None else map(_clauses(row[1][evidence]).get, labels)
        return [*(int(label in decided) for label in labels), *odds, *quotes]

    quoted = () if evidence is None else evidence_columns(schema)[::3]
    added = [*schema.aspects, *probability_columns(schema)[1::2], *quoted]
    return table.reshaped([given, ranked, evidence, table.find(f"{LABELS}_gold")], added, cells_of), schema
