"""Prediction files against a gold file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._label_columns import find_label_columns
from aspectkit.features.corpora._labelled import Layout, read_labelled
from aspectkit.features.corpora._mentions import mention_table
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import ABSENT, UNKNOWN
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.data._loading import layout_of, open_file
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.tasks._matching import matching_rows
from aspectkit.pipeline.tasks.aspects._metrics import paired_bootstrap, score_card
from aspectkit.pipeline.tasks.label_sets import _evaluation as label_sets


def _aligned(gold: Corpus, predicted: Corpus, source: str) -> np.ndarray:
    """The predicted labels in the gold file's order."""
    predicted = predicted.take(matching_rows(gold, predicted, source))
    missing = np.flatnonzero((predicted.labels == UNKNOWN).all(1) & (gold.labels != UNKNOWN).any(1))
    if len(missing) and gold.schema.classes[ABSENT]:
        raise InputError(f"{predicted.places[missing[0]]}: this row has no predictions.")
    return np.where(predicted.labels == UNKNOWN, ABSENT, predicted.labels)


def _read(gold: Table, tables: Sequence[Table], layout: Layout) -> tuple[Corpus, list[np.ndarray]]:
    truth, *others = read_labelled([gold, *tables], layout, needs_text=False).corpora
    if (truth.labels == UNKNOWN).all():
        raise InputError(f"{gold.source}: no row has a label. The gold file comes first, and the predictions second.")
    return truth, [_aligned(truth, other, table.source) for other, table in zip(others, tables, strict=True)]


def _open(gold: Path, predictions: Sequence[Path], settings: Data) -> tuple[Table, tuple[str, ...], list[Table]]:
    """The gold table, its columns of label sets if it has those, and the other tables."""
    truth, layout = mention_table(open_file(gold, settings)), layout_of(settings)
    tables = [mention_table(open_file(path, settings.model_copy(update={"sheet": None}))) for path in predictions]
    if not (layout.aspects or layout.classes) and all(map(label_sets.is_predicted, tables)):
        if not (columns := find_label_columns(truth, replace(layout, prefer="labels"))):
            raise InputError(f"{gold}: no column looks like label sets. Name it, or the 0/1 columns, with --labels.")
        return truth, columns, tables
    return truth, find_label_columns(truth, layout), tables


def evaluate(gold: Path, predictions: Path, settings: Data) -> dict[str, Any]:
    table, columns, others = _open(gold, [predictions], settings)
    if columns:
        return label_sets.evaluate(table, columns, others[0], layout_of(settings))
    truth, (predicted,) = _read(table, others, layout_of(settings))
    return score_card(truth.schema, truth.labels, predicted)


def compare(gold: Path, first: Path, second: Path, settings: Data) -> dict[str, Any]:
    table, columns, others = _open(gold, [first, second], settings)
    if columns:
        return label_sets.compare(table, columns, others, layout_of(settings))
    truth, (one, other) = _read(table, others, layout_of(settings))
    return paired_bootstrap(truth.labels, one, other, len(truth.schema.classes))
