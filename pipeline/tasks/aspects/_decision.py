"""The decision for aspects: blending, calibration and class offsets, all fitted on held-out rows.

`scores` is always [members, N, A, C].
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_softmax

from aspectkit.features.labels._schema import ABSENT
from aspectkit.features.labels._statistics import one_hot, priors

_FLOOR = 1e-6
_MOST_ROWS = 30_000
_USUAL_ROWS = 15  # what usual offsets are worth, chosen with 10 to 250 of the competition's training rows
# Gaussian priors, as precisions: on an aspect's weights straying from the common ones, and on the biases.
_ASPECT_SHRINKAGE, _BIAS_SHRINKAGE = 100.0, 4.0


@dataclass(frozen=True)
class AspectRules:
    """With `favour_absent`, "not mentioned" is helped like any other rare class.

    A model that decides well with no labels has `usual` offsets, and a few rows move its decision only part of the way.
    """

    possible: np.ndarray
    offsets: bool
    metric: str = "macro_f1"
    favour_absent: bool = True
    usual: np.ndarray | None = None


@dataclass(frozen=True)
class AspectDecision:
    """`weights` [members, A] and `biases` [A, C] blend and calibrate. `offsets` [A, C] touch only labels.

    They serve the `metric`. `possible` [A, C] is false for a class that an aspect never had in training.
    With `quotes_summary`, the evidence for the whole visit is a clause that sums it up, or none.
    """

    weights: np.ndarray
    biases: np.ndarray
    offsets: np.ndarray
    possible: np.ndarray
    metric: str = "macro_f1"
    favour_absent: bool = True
    quotes_summary: bool = True

    @property
    def rules(self) -> AspectRules:
        return AspectRules(self.possible, offsets=True, metric=self.metric, favour_absent=self.favour_absent)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        logits = np.einsum("ma,mnac->nac", self.weights, np.log(scores.clip(_FLOOR))) + self.biases
        return np.exp(log_softmax(np.where(self.possible, logits, -np.inf), -1))

    def labels(self, probabilities: np.ndarray) -> np.ndarray:
        return (probabilities * np.exp(self.offsets)).argmax(-1)

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "AspectDecision":
        weights, biases, offsets, possible = (np.array(entry[n]) for n in ("weights", "biases", "offsets", "possible"))
        metric, favour_absent = entry.get("metric", "macro_f1"), entry.get("favour_absent", True)
        return cls(weights, biases, offsets, possible, metric, favour_absent, entry.get("quotes_summary", False))


def possible_classes(labels: np.ndarray, classes: int) -> np.ndarray:
    seen = one_hot(labels, classes).sum(0) > 0
    seen[~seen.any(-1), ABSENT] = True
    return seen


def _calibrate(scores: np.ndarray, targets: np.ndarray, possible: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A product of the members' probabilities, each to a power, by maximum likelihood. The problem is convex."""
    from scipy.optimize import minimize

    members, _, aspects, classes = scores.shape
    logs = np.log(scores.clip(_FLOOR), dtype=np.float64).transpose(2, 0, 3, 1)  # [A, members, C, N]
    logs = np.ascontiguousarray(logs).reshape(aspects, members, -1)
    gold = np.ascontiguousarray(targets.transpose(1, 2, 0), dtype=np.float64)  # [A, C, N]
    known, barred = gold.sum(1, keepdims=True), np.where(possible, 0, -1e4)

    def unpack(flat: np.ndarray) -> list[np.ndarray]:
        common, own, biases = np.split(flat, [members, members * (1 + aspects)])
        return [common / aspects**0.5, own.reshape(aspects, members), biases.reshape(aspects, classes)]

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        common, own, biases = unpack(flat)
        logits = ((common + own)[:, None] @ logs).reshape(gold.shape) + (biases + barred)[..., None]
        logits = log_softmax(logits, 1)
        errors = known * np.exp(logits) - gold
        by_weight = (logs @ errors.reshape(aspects, -1, 1))[..., 0]
        stray = common - 1 / members
        penalty = stray @ stray + _ASPECT_SHRINKAGE * (own**2).sum() + _BIAS_SHRINKAGE * (biases**2).sum()
        gradients = (
            (by_weight.sum(0) + stray) / aspects**0.5,
            by_weight + _ASPECT_SHRINKAGE * own,
            errors.sum(-1) + _BIAS_SHRINKAGE * biases,
        )
        return penalty / 2 - (gold * logits).sum(), np.concatenate([part.ravel() for part in gradients])

    start = np.zeros(members * (1 + aspects) + aspects * classes)
    start[:members] = aspects**0.5 / members
    bounds = [(0, None)] * members + [(None, None)] * (len(start) - members)
    result = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7})
    common, own, biases = unpack(result.x)
    return (common + own).T, biases


def _macro_offsets(probabilities: np.ndarray, targets: np.ndarray, favour_absent: bool) -> np.ndarray:
    """Offsets that raise the expected macro-F1.

    A search on the labels themselves chases the handful of rows that a rare class has. So each row counts as its
    calibrated probabilities, and the result is shrunk halfway to a rule with nothing to fit: half the log prior.
    """
    known = targets.sum(-1, keepdims=True)
    expected = probabilities * known
    default = -0.5 * np.log(priors(targets))
    steps = np.linspace(-1.5, 1.5, 31)
    logs, offsets = np.log(probabilities.clip(1e-30)), default.copy()
    classes = logs.shape[-1]
    support = expected.sum(0) + 1e-9

    def expected_f1(trial: np.ndarray) -> np.ndarray:
        chosen = one_hot((logs + trial).argmax(-1), classes) * known
        return (2 * (chosen * expected).sum(0) / (chosen.sum(0) + support)).mean(-1)

    for label in [*range(classes)] * 2:
        trials = np.repeat(offsets[None], len(steps), 0)
        trials[:, :, label] = default[:, label] + steps[:, None]
        scores = np.stack([expected_f1(trial) for trial in trials]) - 1e-4 * np.abs(steps)[:, None]
        offsets[:, label] = default[:, label] + steps[scores.argmax(0)]
    offsets = (offsets + default) / 2
    if not favour_absent:
        offsets[:, ABSENT] = offsets.min(-1)
    return offsets - offsets[:, :1]


def _pair_offsets(probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """One offset for all the mentioned classes, which raises the expected micro-F1 over pairs."""
    cells = probabilities[targets.any(-1)]
    best = cells[:, ABSENT + 1 :].max(-1)
    wanted = (1 - cells[:, ABSENT]).sum()

    def expected_f1(offset: float) -> float:
        given = best * np.exp(offset) > cells[:, ABSENT]
        return 2 * best[given].sum() / (given.sum() + wanted + 1e-9) - 1e-6 * abs(offset)

    offsets = np.full(probabilities.shape[1:], max(np.linspace(-1, 2, 31), key=expected_f1))
    offsets[:, ABSENT] = 0
    return offsets


def fit_decision(scores: np.ndarray, labels: np.ndarray, rules: AspectRules) -> AspectDecision:
    kept = slice(None, None, len(labels) // _MOST_ROWS + 1)
    targets = one_hot(labels[kept], scores.shape[-1])
    weights, biases = _calibrate(scores[:, kept], targets, rules.possible)
    trust = 1.0 if rules.usual is None else len(labels) / (len(labels) + _USUAL_ROWS)
    weights = trust * weights + (1 - trust) / len(weights)
    decision = AspectDecision(
        weights, trust * biases, np.zeros_like(biases), rules.possible, rules.metric, rules.favour_absent
    )
    if not rules.offsets:
        return decision
    probabilities = decision.probabilities(scores[:, kept])
    if rules.metric == "pair_f1":
        offsets = _pair_offsets(probabilities, targets)
    else:
        offsets = _macro_offsets(probabilities, targets, rules.favour_absent)
    return replace(decision, offsets=offsets if rules.usual is None else trust * offsets + (1 - trust) * rules.usual)
