"""Files of predicted label sets against a gold file."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._label_columns import LABELS, RANKED_COLUMN, as_list, find_label_columns
from aspectkit.features.corpora._label_sets import Names, Sets, label_names, read_sets, schema_of
from aspectkit.features.corpora._labelled import Layout
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._ranked import UNLABELLED
from aspectkit.features.labels._schema import LabelSchema
from aspectkit.features.tables._columns import text_column
from aspectkit.features.tables._table import Table, as_text
from aspectkit.pipeline.tasks._matching import matching_rows
from aspectkit.pipeline.tasks.label_sets._metrics import paired_bootstrap, score_card


def is_predicted(table: Table) -> bool:
    return table.find(LABELS) is not None and table.find(RANKED_COLUMN) is not None


def ranked_pairs(cell: Any, place: str) -> list[tuple[Any, float]]:
    pairs = as_list(cell) if as_text(cell).strip() else []
    with suppress(TypeError, ValueError):
        if pairs is not None and all(isinstance(pair, list | tuple) for pair in pairs):
            return [(label, float(score)) for label, score in pairs]
    raise InputError(f'{place}: `{RANKED_COLUMN}` must be a list of pairs, such as [["taste", 0.9]].')


def _ranked(table: Table, depth: int | None) -> list[Names]:
    column = table.index(RANKED_COLUMN)
    rows = ((f"{table.source}, row {number}", cells[column]) for number, cells in table.rows())
    return [label_names([label for label, _ in ranked_pairs(cell, at)[:100]], at, depth) for at, cell in rows]


def _sets(table: Table, columns: Sequence[str], layout: Layout) -> Sets:
    text = None
    with suppress(InputError):  # predictions may leave the text out
        text = text_column(table, layout.text_column)
    return read_sets(table, columns, text, layout)


def _predicted(table: Table, columns: Sequence[str], layout: Layout) -> tuple[Sets, list[Names]]:
    """From `predict`, or from another tool in any form that gold labels may have."""
    layout = replace(layout, blank="absent")
    if is_predicted(table):
        return _sets(table, [LABELS], replace(layout, separator=";")), _ranked(table, layout.depth)
    if any(table.find(name) is None for name in columns):
        columns = find_label_columns(table, replace(layout, labels=None, prefer="labels")) or columns
    return _sets(table, columns, layout), []


def _read(
    gold: Table, columns: Sequence[str], tables: Sequence[Table], layout: Layout
) -> tuple[Corpus[LabelSchema], list[tuple[np.ndarray, np.ndarray | None]]]:
    """The labelled gold rows, and for those each file's label sets, and its ranked labels if it has any."""
    sets, found = _sets(gold, columns, layout), [_predicted(table, columns, layout) for table in tables]
    if not any(sets.labels):
        raise InputError(f"{gold.source}: no row has a label. The gold file comes first, and the predictions second.")
    schema = schema_of([sets.labels, *(part for own, ranked in found for part in (own.labels, ranked))])
    truth, results = sets.corpus(schema), []
    kept = np.flatnonzero(truth.labels[:, 0] != UNLABELLED)
    for table, (own, ranked) in zip(tables, found, strict=True):
        predicted = own.corpus(schema)
        predicted = predicted.take(rows := np.array(matching_rows(truth, predicted, table.source))[kept])
        if len(missing := np.flatnonzero(predicted.labels[:, 0] == UNLABELLED)):
            raise InputError(f"{predicted.places[missing[0]]}: this row has no predictions.")
        results.append((predicted.labels, replace(own, labels=ranked).corpus(schema).labels[rows] if ranked else None))
    return truth.take(kept), results


def evaluate(gold: Table, columns: Sequence[str], predictions: Table, layout: Layout) -> dict[str, Any]:
    truth, (predicted,) = _read(gold, columns, [predictions], layout)
    return score_card(truth.schema, truth.labels, *predicted)


def compare(gold: Table, columns: Sequence[str], tables: Sequence[Table], layout: Layout) -> dict[str, Any]:
    truth, ((first, _), (second, _)) = _read(gold, columns, tables, layout)
    return paired_bootstrap(truth.labels, first, second)
