"""Prediction files against a gold file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features._corpus import Corpus
from aspectkit.features._labelled import read_labelled
from aspectkit.features._schema import ABSENT, UNKNOWN
from aspectkit.features._writers import guarded
from aspectkit.pipeline._config import Data
from aspectkit.pipeline._loading import layout_of, open_file
from aspectkit.pipeline._metrics import paired_bootstrap, score_card


def _same_review(first: str, second: str) -> bool:
    """A submission may leave the text out, and a CSV file may have disarmed it."""
    first, second = ("".join(text.split()).strip("'\"") for text in (first, second))
    return first == second or not first or not second


def _aligned(gold: Corpus, predicted: Corpus, source: Path) -> np.ndarray:
    """The predicted labels in the gold file's order: by id where both files have unique ids, else by position."""
    if gold.ids and predicted.ids and len(set(gold.ids)) == len(gold) and len(set(predicted.ids)) == len(predicted):
        rows = {guarded(name): row for row, name in enumerate(predicted.ids)}
        for name, place in zip(gold.ids, gold.places, strict=True):
            if guarded(name) not in rows:
                raise InputError(f"{source}: there is no prediction for id {name!r} ({place}).")
        order = [rows[guarded(name)] for name in gold.ids]
    else:
        order = list(range(len(predicted)))
    if len(predicted) != len(gold):
        raise InputError(f"{source}: {len(predicted):,} rows, but the gold file has {len(gold):,}.")
    predicted = predicted.take(order)
    for row in range(len(gold)):
        if not _same_review(gold.texts[row], predicted.texts[row]):
            raise InputError(f"{predicted.places[row]}: this is another review than {gold.places[row]}.")
    missing = np.flatnonzero((predicted.labels == UNKNOWN).all(1) & (gold.labels != UNKNOWN).any(1))
    if len(missing) and gold.schema.classes[ABSENT]:
        raise InputError(f"{predicted.places[missing[0]]}: this row has no predictions.")
    return np.where(predicted.labels == UNKNOWN, ABSENT, predicted.labels)


def _read(gold: Path, predictions: Sequence[Path], settings: Data) -> tuple[Corpus, list[np.ndarray]]:
    tables = [
        open_file(gold, settings),
        *(open_file(path, settings.model_copy(update={"sheet": None})) for path in predictions),
    ]
    truth, *others = read_labelled(tables, layout_of(settings), needs_text=False).corpora
    if (truth.labels == UNKNOWN).all():
        raise InputError(f"{gold}: no row has a label. The gold file comes first, and the predictions second.")
    return truth, [_aligned(truth, other, path) for other, path in zip(others, predictions, strict=True)]


def evaluate(gold: Path, predictions: Path, settings: Data) -> dict[str, Any]:
    truth, (predicted,) = _read(gold, [predictions], settings)
    return score_card(truth.schema, truth.labels, predicted)


def compare(gold: Path, first: Path, second: Path, settings: Data) -> dict[str, Any]:
    truth, (one, other) = _read(gold, [first, second], settings)
    return paired_bootstrap(truth.labels, one, other, len(truth.schema.classes))
