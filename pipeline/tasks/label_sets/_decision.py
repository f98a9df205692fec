"""The decision for label sets: blending, calibration and a threshold, all fitted on held-out rows.

`scores` is always [members, N, K], a ranking from each member.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from aspectkit.features.labels._ranked import NO_LABEL, aligned, holds, rank
from aspectkit.features.labels._schema import LabelSchema
from aspectkit.pipeline.tasks.label_sets._metrics import micro_f1

_FLOOR = 1e-6
_MOST_ROWS = 8000
_WEIGHT_SHRINKAGE, _BIAS_SHRINKAGE = 4.0, 4.0  # Gaussian priors, as precisions
# Nearest to 0.4 first, which settles ties.
_THRESHOLDS = sorted(np.linspace(0.05, 0.8, 31).round(3).tolist(), key=lambda threshold: abs(threshold - 0.4))


@dataclass(frozen=True)
class Rules:
    """`counts` [L] are of training rows, and a label with none is never given."""

    counts: np.ndarray
    at_least_one: bool
    one_path: bool


def _features(scores: np.ndarray, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """The labels that any member ranks [N, U], and [2 * members, N, U]: each member's logit, and its row's highest."""
    labels, found = aligned(scores)
    # A label that a member did not rank is taken to tie with the last that it did.
    logits = logit(np.maximum(found, scores["score"][..., -1:]).clip(_FLOOR, 1 - _FLOOR), dtype=np.float64)
    highest = np.broadcast_to(logits.max(-1, keepdims=True), logits.shape)
    return np.where(rules.counts[labels] > 0, labels, NO_LABEL), np.concatenate([logits, highest])


@dataclass(frozen=True)
class LabelDecision:
    """A logistic regression with `weights` [2 * members] on `_features`, and `biases` [L]; then a `threshold`."""

    schema: LabelSchema
    rules: Rules
    weights: np.ndarray
    biases: np.ndarray
    threshold: float

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        labels, features = _features(scores, self.rules)
        return rank(labels, expit(np.tensordot(self.weights, features, 1) + self.biases[labels]), scores.shape[-1])

    def labels(self, ranking: np.ndarray) -> np.ndarray:
        """A set array."""
        chosen = ranking["score"] >= self.threshold
        chosen[:, 0] |= self.rules.at_least_one
        labels = np.where(chosen, ranking["label"], NO_LABEL)
        return self._on_one_path(labels) if self.rules.one_path else labels

    def _on_one_path(self, labels: np.ndarray) -> np.ndarray:
        """Of as many labels as a path is long, those on the best one's path; and whatever lies above them."""
        lineages, deepest = self.schema.lineages, labels[:, 0]
        for label in labels.T[1 : lineages.shape[1]]:
            deepest = np.where((label >= 0) & (lineages[label] == deepest[:, None]).any(1), label, deepest)
        path = lineages[deepest]
        return np.where((deepest[:, None] >= 0) & (self.rules.counts[path] > 0), path, NO_LABEL)

    def to_json(self) -> dict[str, Any]:
        fields = vars(self.rules) | {"weights": self.weights, "biases": self.biases, "threshold": self.threshold}
        return {name: np.asarray(value).tolist() for name, value in fields.items()}

    @classmethod
    def from_json(cls, entry: dict[str, Any], schema: LabelSchema) -> "LabelDecision":
        rules = Rules(np.array(entry["counts"]), entry["at_least_one"], entry["one_path"])
        return cls(schema, rules, np.array(entry["weights"]), np.array(entry["biases"]), entry["threshold"])


def _calibrate(scores: np.ndarray, gold: np.ndarray, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """A label's bias is a line in the log of its count, and a little of its own. The problem is convex."""
    from scipy.optimize import minimize

    labels, features = _features(scores, rules)
    hits, members, sizes = holds(gold, labels), len(scores), np.log1p(rules.counts)
    # No fold has learnt a label from the only row that has it, so that row's score for it says nothing.
    real = (labels >= 0) & ~(hits & (rules.counts[labels] == 1))
    hits, labels, sizes = hits[real], labels[real], sizes - sizes.mean()
    design = np.vstack([features[:, real], sizes[labels], np.ones(len(labels))])
    start = np.zeros(len(design) + len(sizes))
    start[:members] = 1 / members
    precisions = np.repeat([_WEIGHT_SHRINKAGE, 0.01, _BIAS_SHRINKAGE], [len(design) - 1, 1, len(sizes)])
    # In these units each parameter bends the loss about equally, and the search takes far fewer steps.
    spreads = np.concatenate([(design**2).sum(1), np.bincount(labels, minlength=len(sizes))])
    units = (0.02 * spreads + precisions) ** -0.5

    def objective(steps: np.ndarray) -> tuple[float, np.ndarray]:
        common, own = np.split(start + (moved := steps * units), [len(design)])
        logits = common @ design + own[labels]
        errors = expit(logits) - hits
        slope = np.concatenate([design @ errors, np.bincount(labels, errors, len(sizes))]) + precisions * moved
        return (np.logaddexp(0, logits) - hits * logits).sum() + precisions @ moved**2 / 2, slope * units

    bounds = [(-0.98 * at / unit, None) for at, unit in zip(start[:members], units, strict=False)]
    bounds += [(None, None)] * (len(start) - members)
    result = minimize(objective, 0 * start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7})
    weights, (slope, bias), own = np.split(start + result.x * units, [2 * members, len(design)])
    return weights, own + slope * sizes + bias


def fit_decision(scores: np.ndarray, gold: np.ndarray, schema: LabelSchema, rules: Rules) -> LabelDecision:
    kept = slice(None, None, len(gold) // _MOST_ROWS + 1)
    scores, gold = scores[:, kept], gold[kept]
    decision = LabelDecision(schema, rules, *_calibrate(scores, gold, rules), 0.5)
    ranking = decision.probabilities(scores)
    trials = (replace(decision, threshold=threshold) for threshold in _THRESHOLDS)
    return max(trials, key=lambda trial: micro_f1(gold, trial.labels(ranking)))
