"""Prediction files against a gold file."""

import codecs
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.corpora._label_columns import find_label_columns
from aspectkit.features.corpora._labelled import find_text, read_labelled
from aspectkit.features.corpora._mentions import mention_table
from aspectkit.features.corpora._opinion_layouts import find_opinions
from aspectkit.features.tables._decoding import blocks
from aspectkit.features.tables._reader import kind_of, open_table
from aspectkit.features.tables._table import Table, as_text
from aspectkit.pipeline.data._loading import labelled_table, layout_of, open_file
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.tasks._choice import task_of
from aspectkit.pipeline.tasks._matching import Matched
from aspectkit.pipeline.tasks.aspects import _evaluation as aspects
from aspectkit.pipeline.tasks.label_sets import _evaluation as label_sets


def open_predictions(path: Path, settings: Data) -> Table:
    """The sheet and the encoding that the user named are those of their own files, and never of one that we wrote."""
    is_ours = kind_of(path) == ".jsonl" or next(blocks(path), b"").startswith(codecs.BOM_UTF8)
    encoding = None if is_ours else settings.encoding
    return mention_table(open_table(path, encoding=encoding, text=settings.text_column))


def read_matched(gold: Path, predictions: Sequence[Path | Table], settings: Data) -> Matched:
    layout = layout_of(settings)
    truth = labelled_table(open_file(gold, settings))
    tables = [open_predictions(given, settings) if isinstance(given, Path) else given for given in predictions]
    ranked = not (layout.aspects or layout.classes) and all(map(label_sets.is_predicted, tables))
    if columns := find_label_columns(truth, replace(layout, prefer="labels") if ranked else layout):
        return label_sets.read_matched(truth, columns, tables, layout)
    if ranked:
        raise InputError(f"{gold}: no column looks like label sets. Name it, or the 0/1 columns, with --labels.")
    return aspects.read_matched(truth, tables, layout)


def evaluate(gold: Path, predictions: Path | Table, settings: Data) -> dict[str, Any]:
    matched = read_matched(gold, [predictions], settings)
    card = task_of(matched.gold.schema).score_card(matched.gold.labels, matched.labels[0], matched.probabilities)
    return card | matched.file_scores


def scoring_settings(test: Table, learnt: Sequence[str], settings: Data) -> Data | None:
    """How `evaluate` is to read a test file for a model of the `learnt` aspects, or None if it has no labels.

    Raises whatever reading its labels would raise later.
    """
    test = labelled_table(test)
    columns = [column for aspect in learnt if (column := test.find(aspect)) is not None]
    if len(columns) == len(learnt) or not _gives_opinions(test, settings):
        if not any(as_text(cells[column]).strip() for _, cells in test.rows() for column in columns):
            return None
        settings = settings.model_copy(update={"aspects": tuple(learnt)})
    read_labelled([test], layout_of(settings))
    return settings


def _gives_opinions(test: Table, settings: Data) -> bool:
    layout = layout_of(settings)
    try:
        return find_opinions(test, find_text(test, layout), layout) is not None
    except InputError:
        if settings.aspects:  # which name columns that a file without labels lacks
            return False
        raise
