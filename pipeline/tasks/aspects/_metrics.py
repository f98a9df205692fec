"""The competition's score, its parts, and their uncertainty. Labels are [N, A] class numbers."""

from typing import Any

import numpy as np

from aspectkit.features.labels._schema import UNKNOWN, AspectSchema
from aspectkit.pipeline.tasks._bootstrap import bootstrap_weights, interval


def confusion(gold: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """[A, gold class, predicted class], without the cells whose gold label is unknown."""
    aspects = gold.shape[1]
    cells = (np.arange(aspects) * classes + gold) * classes + predicted
    return np.bincount(cells[gold != UNKNOWN], minlength=aspects * classes**2).reshape(aspects, classes, classes)


def largest_confusions(counts: np.ndarray) -> list[tuple[int, int]]:
    """The (gold, predicted) classes that make up a tenth of an aspect's errors or more, the commonest first."""
    errors = counts - np.diag(counts.diagonal())
    large = np.argwhere((errors > 0) & (10 * errors >= errors.sum())).tolist()
    return sorted(((gold, predicted) for gold, predicted in large), key=lambda cell: -errors[cell])


def class_f1(counts: np.ndarray) -> np.ndarray:
    """From confusion counts [..., C, C]. NaN for a class that is in neither the gold labels nor the predictions."""
    with np.errstate(invalid="ignore"):
        return 2 * counts.diagonal(0, -2, -1) / (counts.sum(-1) + counts.sum(-2))


def nan_mean(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, -1) / np.isfinite(values).sum(-1)


def macro_f1(gold: np.ndarray, predicted: np.ndarray, classes: int) -> float:
    return float(nan_mean(nan_mean(class_f1(confusion(gold, predicted, classes)))))


def pair_scores(counts: np.ndarray) -> dict[str, float]:
    """From confusion counts [A, C, C]: the micro-F1 over (aspect, label) pairs, and over the aspects alone."""
    pooled = counts.sum(0)
    both = pooled[1:, 1:]
    pairs = max(pooled[1:].sum() + pooled[:, 1:].sum(), 1)
    return {"pair_f1": float(2 * both.trace() / pairs), "detection_f1": float(2 * both.sum() / pairs)}


def resampled(gold: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Each aspect's macro-F1 on bootstrap samples of the reviews, [samples, A]."""
    from scipy import sparse

    rows, aspects = np.nonzero(gold != UNKNOWN)
    cells = (aspects * classes + gold[rows, aspects]) * classes + predicted[rows, aspects]
    marks = sparse.csr_matrix((np.ones(len(rows)), (cells, rows)), shape=(gold.shape[1] * classes**2, len(gold)))
    counts = np.stack([marks @ weights for weights in bootstrap_weights(len(gold))])
    return nan_mean(class_f1(counts.reshape(len(counts), -1, classes, classes)))


def score_card(schema: AspectSchema, gold: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """What `evaluate --json` prints. An aspect without any gold label is left out."""
    names = schema.class_names
    counts, samples = confusion(gold, predicted, len(names)), resampled(gold, predicted, len(names))
    aspects = {}
    for index, (aspect, table) in enumerate(zip(schema.aspects, counts, strict=True)):
        if not table.any():
            continue
        f1, support, claimed = class_f1(table), table.sum(1), table.sum(0)
        aspects[aspect] = {
            "macro_f1": (own := float(nan_mean(f1))),
            "interval": interval(samples[:, index], own),
            "classes": {
                name: {
                    "precision": float(table[label, label] / max(claimed[label], 1)),
                    "recall": float(table[label, label] / max(support[label], 1)),
                    "f1": float(f1[label]) if np.isfinite(f1[label]) else None,
                    "support": int(support[label]),
                }
                for label, name in enumerate(names)
            },
            "confusion": table.tolist(),
        }
    return {
        "macro_f1": (score := macro_f1(gold, predicted, len(names))),
        "interval": interval(nan_mean(samples), score),
        **pair_scores(counts),
        "rows": len(gold),
        "classes": list(names),
        "aspects": aspects,
    }


def log_loss(probabilities: np.ndarray, gold: np.ndarray) -> float:
    chosen = np.take_along_axis(probabilities, gold.clip(0)[..., None], -1)[..., 0]
    return float(-np.log(chosen[gold != UNKNOWN].clip(1e-9)).mean())


def calibration_error(probabilities: np.ndarray, gold: np.ndarray, bins: int = 15) -> float:
    """Expected calibration error: the gap between confidence and accuracy, over equal-width bins of confidence."""
    known = gold != UNKNOWN
    confidence, right = probabilities.max(-1)[known], (probabilities.argmax(-1) == gold)[known]
    gaps = np.bincount(np.minimum((confidence * bins).astype(int), bins - 1), confidence - right)
    return float(np.abs(gaps).sum() / known.sum())
