"""What cross-validation leaves behind: each member's probabilities for rows that it did not train on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._ranked import RANKED, widened
from aspectkit.features.labels._schema import UNKNOWN, AspectSchema
from aspectkit.features.labels._statistics import cramers_v, one_hot
from aspectkit.pipeline.models._model import Model
from aspectkit.pipeline.tasks.aspects._decision import Decision, cross_fit, fit_decision
from aspectkit.pipeline.tasks.aspects._metrics import calibration_error, log_loss, macro_f1, score_card
from aspectkit.support._storage import digest, read_arrays, read_record, write_arrays

ARRAYS, DIAGNOSTICS = "held_out.npz", "diagnostics.json"
SUSPECTS, _EXCERPT = 30, 600
Rule = TypeVar("Rule")


def row_keys(texts: tuple[str, ...]) -> np.ndarray:
    """They tell whether two runs had the same reviews, without keeping the text."""
    return np.array([digest(text) for text in texts], dtype="S24")


def stacked(scores: list[np.ndarray]) -> np.ndarray:
    return widened(scores) if scores[0].dtype == RANKED else np.stack(scores)


@dataclass(frozen=True)
class HeldOut:
    """`scores` is [members, N, A, C], or a ranking from each member.

    `parts` splits the rows for cross-fitting; with several folds it is the fold.
    """

    scores: np.ndarray
    labels: np.ndarray
    parts: np.ndarray
    keys: np.ndarray
    ids: np.ndarray

    def save(self, folder: Path) -> None:
        write_arrays(folder / ARRAYS, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> "HeldOut":
        return cls(**read_arrays(folder / ARRAYS))


@dataclass(frozen=True)
class Assessment(Generic[Rule]):
    """`probabilities` are the held-out rows', each calibrated without its own part."""

    decision: Rule
    probabilities: np.ndarray
    diagnostics: dict[str, Any]


def assess(
    held: HeldOut, schema: AspectSchema, names: list[str], possible: np.ndarray, offsets: bool
) -> Assessment[Decision]:
    labels, classes = held.labels, len(schema.classes)
    probabilities, predicted = cross_fit(held.scores, labels, held.parts, possible, offsets)
    alone = [predicted]
    if len(names) > 1:
        alone = [cross_fit(scores[None], labels, held.parts, possible, offsets)[1] for scores in held.scores]
    decision = fit_decision(held.scores, labels, possible, offsets)
    diagnostics = {
        "score": score_card(schema, labels, predicted),
        "macro_f1_without_offsets": macro_f1(labels, probabilities.argmax(-1), classes),
        "log_loss": log_loss(probabilities, labels),
        "calibration_error": calibration_error(probabilities, labels),
        "calibration_error_before": calibration_error(held.scores.mean(0), labels),
        "members": {
            name: {"macro_f1": macro_f1(labels, own, classes), "weight": float(weights.mean())}
            for name, own, weights in zip(names, alone, decision.weights, strict=True)
        },
        "association": cramers_v(one_hot(labels, classes)).round(4).tolist(),
    }
    return Assessment(decision, probabilities, diagnostics)


def excerpt(corpus: Corpus[Any], row: int) -> dict[str, str]:
    text = corpus.texts[row]
    return {"place": Path(corpus.places[row]).name, "text": text[:_EXCERPT] + "…" * (len(text) > _EXCERPT)}


def suspects(corpus: Corpus, probabilities: np.ndarray) -> list[dict[str, Any]]:
    """The labels that the model, which never trained on them, finds least probable; one a review."""
    given = np.take_along_axis(probabilities, corpus.labels.clip(0)[..., None], -1)[..., 0]
    given[corpus.labels == UNKNOWN] = 1
    aspects, lowest, names = given.argmin(1), given.min(1), corpus.schema.class_names
    return [
        {
            **excerpt(corpus, row),
            "aspect": corpus.schema.aspects[aspects[row]],
            "given": names[corpus.labels[row, aspects[row]]],
            "probability": float(lowest[row]),
            "suggested": names[probabilities[row, aspects[row]].argmax()],
        }
        for row in lowest.argsort()[:SUSPECTS]
        if probabilities[row, aspects[row]].argmax() != corpus.labels[row, aspects[row]] != UNKNOWN
    ]


def joined_members(
    folders: Sequence[Path], members: list[dict[str, Model]]
) -> tuple[dict[str, Model], dict[str, list]]:
    """The members of several saved models, each under a name of its own, and their training curves."""
    joined: dict[str, Model] = {}
    curves = {}
    for folder, own in zip(folders, members, strict=True):
        stored = read_diagnostics(folder)["curves"] if (folder / DIAGNOSTICS).is_file() else {}
        for name, member in own.items():
            unique = name if name not in joined else f"{name}-{len(joined) + 1}"
            joined[unique], curves[unique] = member, stored.get(name, [])
    return joined, curves


def read_diagnostics(folder: Path) -> dict[str, Any]:
    if not (folder / DIAGNOSTICS).is_file():
        raise InputError(f"{folder}: this model's {DIAGNOSTICS} has been removed, so there is nothing to report.")
    return read_record(folder / DIAGNOSTICS, "diagnostics")
