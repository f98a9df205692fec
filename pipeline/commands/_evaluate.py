"""Prediction files against a gold file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.corpora._label_columns import find_label_columns
from aspectkit.features.corpora._mentions import mention_table
from aspectkit.pipeline.data._loading import layout_of, open_file
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.tasks._choice import task_of
from aspectkit.pipeline.tasks._matching import Matched
from aspectkit.pipeline.tasks.aspects import _evaluation as aspects
from aspectkit.pipeline.tasks.label_sets import _evaluation as label_sets


def _read(gold: Path, predictions: Sequence[Path], settings: Data) -> Matched:
    layout = layout_of(settings)
    truth = mention_table(open_file(gold, settings))
    tables = [mention_table(open_file(path, settings.model_copy(update={"sheet": None}))) for path in predictions]
    ranked = not (layout.aspects or layout.classes) and all(map(label_sets.is_predicted, tables))
    if columns := find_label_columns(truth, replace(layout, prefer="labels") if ranked else layout):
        return label_sets.read_matched(truth, columns, tables, layout)
    if ranked:
        raise InputError(f"{gold}: no column looks like label sets. Name it, or the 0/1 columns, with --labels.")
    return aspects.read_matched(truth, tables, layout)


def evaluate(gold: Path, predictions: Path, settings: Data) -> dict[str, Any]:
    matched = _read(gold, [predictions], settings)
    return task_of(matched.gold.schema).score_card(matched.gold.labels, matched.labels[0], matched.probabilities)


def compare(gold: Path, first: Path, second: Path, settings: Data) -> dict[str, Any]:
    matched = _read(gold, [first, second], settings)
    return task_of(matched.gold.schema).compare(matched.gold.labels, *matched.labels)
