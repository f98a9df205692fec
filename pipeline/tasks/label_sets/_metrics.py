"""Scores for label sets. `gold` and `predicted` are set arrays, and `ranked` is label numbers [N, K], best first."""

from typing import Any

import numpy as np

from aspectkit.features.labels._ranked import NO_LABEL, holds, label_counts, scores_of
from aspectkit.features.labels._schema import LabelSchema
from aspectkit.pipeline.tasks._bootstrap import bootstrap_weights, interval

CUTOFFS = (1, 3, 5)
_MOST_COUNTED = 5


def _tallies(gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """[3, N]: how many of a row's labels are right, predicted, and gold."""
    return np.stack([marks.sum(1) for marks in (holds(gold, predicted), predicted >= 0, gold >= 0)])


def _measures(right: Any, claimed: Any, wanted: Any) -> dict[str, Any]:
    """Each is 0 where it would divide by zero."""
    return {
        "precision": right / np.maximum(claimed, 1),
        "recall": right / np.maximum(wanted, 1),
        "f1": 2 * right / np.maximum(claimed + wanted, 1),
    }


def _micro(tallies: np.ndarray) -> dict[str, float]:
    return {f"micro_{name}": float(value) for name, value in _measures(*tallies.sum(1)).items()}


def micro_f1(gold: np.ndarray, predicted: np.ndarray) -> float:
    return _micro(_tallies(gold, predicted))["micro_f1"]


def resampled(gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The micro-F1 of each bootstrap sample."""
    tallies = _tallies(gold, predicted)
    return _measures(*np.stack([tallies @ weights for weights in bootstrap_weights(len(gold))], 1))["f1"]


def ranking_scores(gold: np.ndarray, ranked: np.ndarray) -> dict[str, float]:
    """P@k and nDCG@k. A row without gold labels scores 0."""
    most = max(CUTOFFS)
    hits, discounts = np.pad(holds(gold, ranked[:, :most]), ((0, 0), (0, most))), 1 / np.log2(np.arange(most) + 2)
    ideal = discounts.cumsum()[(gold >= 0).sum(1).clip(1, most) - 1]
    gains = {k: hits[:, :k] @ discounts[:k] / np.minimum(ideal, discounts[:k].sum()) for k in CUTOFFS}
    precisions = {f"p@{k}": float(hits[:, :k].mean()) for k in CUTOFFS}
    return precisions | {f"ndcg@{k}": float(found.mean()) for k, found in gains.items()}


def _by_level(schema: LabelSchema, gold: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    def only(sets: np.ndarray, level: int) -> np.ndarray:
        return np.where(schema.levels[sets] == level, sets, NO_LABEL)

    levels = np.unique(schema.levels).tolist() if schema.labels[0].startswith("/") else []
    return {str(level): _micro(_tallies(only(gold, level), only(predicted, level))) for level in levels}


def score_card(
    schema: LabelSchema, gold: np.ndarray, predicted: np.ndarray, ranked: np.ndarray | None
) -> dict[str, Any]:
    """What `evaluate --json` prints. Macro means and the Hamming loss are over the gold and predicted labels."""
    tallies, count = _tallies(gold, predicted), len(schema.labels)
    counts = [label_counts(sets, count) for sets in (predicted[holds(gold, predicted)], predicted, gold)]
    present = np.flatnonzero(counts[1] + counts[2])
    each = _measures(*(found[present] for found in counts))
    errors, sizes, micro = tallies[1] + tallies[2] - 2 * tallies[0], tallies[2].clip(max=_MOST_COUNTED), _micro(tallies)
    return {
        **micro,
        "interval": interval(resampled(gold, predicted), micro["micro_f1"]),
        **{f"macro_{name}": float(values.sum() / max(len(present), 1)) for name, values in each.items()},
        "hamming_loss": float(errors.mean() / max(len(present), 1)),
        "exact_match": float((errors == 0).mean()),
        **({} if ranked is None else ranking_scores(gold, ranked)),
        "rows": len(gold),
        "by_count": {
            f"{size}{'+' if size == _MOST_COUNTED else ''}": _micro(tallies[:, sizes == size]) | {"rows": int(rows)}
            for size, rows in zip(*np.unique(sizes, return_counts=True), strict=True)
        },
        "by_level": _by_level(schema, gold, predicted),
        "labels": {
            schema.labels[label]: {name: float(each[name][n]) for name in each} | {"support": int(counts[2][label])}
            for n, label in enumerate(present)
        },
    }


def rough_scores(gold: np.ndarray, ranking: np.ndarray) -> tuple[float, float]:
    """For a training curve: micro-F1 at the best threshold, and a row's log loss over its gold and ranked labels."""
    scores, hits = ranking["score"].astype(float), holds(gold, ranking["label"])
    right = hits.ravel()[np.argsort(-scores, axis=None, kind="stable")].cumsum()
    f1 = _measures(right, np.arange(len(right)) + 1, (gold >= 0).sum())["f1"].max()
    likelihoods = np.concatenate([scores_of(ranking, gold)[gold >= 0], 1 - scores[~hits]])
    return float(f1), float(-np.log(likelihoods.clip(1e-4)).sum() / len(gold))
