"""Files of predicted label sets against a gold file."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._answers import answers_layout
from aspectkit.features.corpora._label_columns import LABELS, RANKED_COLUMN, find_label_columns
from aspectkit.features.corpora._label_sets import Names, Sets, label_names, read_sets, schema_of
from aspectkit.features.corpora._labelled import find_text
from aspectkit.features.corpora._layout import Layout
from aspectkit.features.corpora._lists import as_list
from aspectkit.features.labels._ranked import RANKED, UNLABELLED
from aspectkit.features.tables._table import Table, as_text
from aspectkit.pipeline.tasks._matching import Matched, matching_rows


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


def _sets(table: Table, columns: Sequence[str], layout: Layout, known: Sequence[str] = ()) -> Sets:
    return read_sets(table, columns, find_text(table, layout, needed=False), layout, known)


def _predicted(table: Table, columns: Sequence[str], layout: Layout, known: Sequence[str]) -> tuple[Sets, list[Names]]:
    """From `predict`, or from another tool in any form that gold labels may have."""
    layout = replace(layout, blank="absent")
    if is_predicted(table):
        return _sets(table, [LABELS], replace(layout, separator=";")), _ranked(table, layout.depth)
    if any(table.find(name) is None for name in columns):
        columns = find_label_columns(table, replace(layout, labels=None, prefer="labels")) or columns
    return _sets(table, columns, layout, known), []


def _known(parts: Sequence[Sequence[Names]]) -> list[str]:
    return list(dict.fromkeys(label for part in parts for names in part for label in names or ()))


def read_matched(gold: Table, columns: Sequence[str], tables: Sequence[Table], layout: Layout) -> Matched:
    # A label that a model is known to give is never split in the gold file, nor a gold one in another tool's.
    given = [_predicted(table, columns, Layout(depth=layout.depth), ()) for table in tables if is_predicted(table)]
    sets = _sets(gold, columns, layout, _known([part for chosen, ranked in given for part in (chosen.labels, ranked)]))
    known = _known([sets.labels])
    files = [_predicted(table, columns, answers_layout(sets.reviews, table, layout), known) for table in tables]
    if not any(sets.labels):
        raise InputError(f"{gold.source}: no row has a label. The gold file comes first, and the predictions second.")
    schema = schema_of([sets.labels, *(part for chosen, ranked in files for part in (chosen.labels, ranked))])
    truth = sets.corpus(schema)
    kept = np.flatnonzero(truth.labels[:, 0] != UNLABELLED)
    labels, rankings = [], []
    for table, (chosen, ranked) in zip(tables, files, strict=True):
        predicted = chosen.corpus(schema)
        rows = np.array(matching_rows(truth, predicted, table.source))[kept]
        if len(missing := rows[predicted.labels[rows, 0] == UNLABELLED]):
            raise InputError(f"{predicted.places[missing[0]]}: this row has no predictions.")
        labels.append(predicted.labels[rows])
        rankings.append(replace(chosen, labels=ranked).corpus(schema).labels[rows] if ranked else None)
    return Matched(truth.take(kept), labels, None if rankings[0] is None else rankings[0].astype(RANKED))
