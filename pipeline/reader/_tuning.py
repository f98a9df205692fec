"""The reader tuned by a user's labels: a ridge regression that corrects its log-probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from aspectkit.pipeline.reader._reading import Reading

# The deviations of the Gaussian priors, chosen with 10 and 50 labelled rows from the training files of seven sets.
_OF_AN_ASPECT, _OF_ALL_ASPECTS, _OF_A_BIAS = 2.4, 1.0, 0.4
_DOUBT = 0.01  # added to each of the reader's probabilities, so that labels can overturn its surest verdict

# How much each class is favoured when no label can say, chosen on the training files of seven sets. Macro-F1 gains
# from neutral, which the reader seldom finds likeliest.
_FAVOUR = {"pair_f1": (1, 1.1, 1.1, 1.1), "macro_f1": (1, 0.8, 3, 1.2)}


def usual_offsets(metric: str) -> np.ndarray:
    return np.log(_FAVOUR[metric])


@dataclass(frozen=True)
class Features:
    """The reader's own `logs` [N, A, C], and the `inputs` [N, A, width] of the regression, whose last is constant."""

    logs: np.ndarray
    inputs: np.ndarray

    @classmethod
    def of(cls, reading: Reading) -> "Features":
        constant = _OF_A_BIAS / _OF_AN_ASPECT
        inputs = np.pad(reading.aspect_vectors(), ((0, 0), (0, 0), (0, 1)), constant_values=constant)
        return cls(np.log(reading.pooled() + _DOUBT), inputs)

    def take(self, rows: np.ndarray) -> "Features":
        return Features(self.logs[rows], self.inputs[rows])

    def logits(self, weights: np.ndarray) -> np.ndarray:
        return self.logs + (self.inputs.swapaxes(0, 1) @ weights.astype(np.float32)).swapaxes(0, 1)

    def probabilities(self, weights: np.ndarray) -> np.ndarray:
        return softmax(self.logits(weights), -1)


def fit_correction(features: Features, targets: np.ndarray) -> np.ndarray:
    """Weights [A, width, C]. They are zero where nothing is labelled, and the problem is convex."""
    from scipy.optimize import minimize

    _, aspects, width = features.inputs.shape
    shape = (aspects + 1, width, targets.shape[-1])  # the last block is shared by all the aspects
    known = targets.sum(-1, keepdims=True)

    def weights_of(flat: np.ndarray) -> np.ndarray:
        blocks = flat.reshape(shape)
        return _OF_AN_ASPECT * blocks[:-1] + _OF_ALL_ASPECTS * blocks[-1]

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(features.logits(weights_of(flat)), -1)
        errors = (known * np.exp(logs) - targets).astype(np.float32)
        by_weight = features.inputs.transpose(1, 2, 0) @ errors.swapaxes(0, 1)
        gradient = np.concatenate([_OF_AN_ASPECT * by_weight, _OF_ALL_ASPECTS * by_weight.sum(0, keepdims=True)])
        return flat @ flat / 2 - (targets * logs).sum(dtype=float), flat + gradient.ravel()

    result = minimize(objective, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
    return weights_of(result.x).astype(np.float32)
