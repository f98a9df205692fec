"""The first half of an exported clause network, in NumPy.

ONNX Runtime would pad every clause to the longest, and pass over all the words of a batch for each operator. Here a few
clauses of like length go through all the steps while they are in the processor's cache, which is three times as quick.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aspectkit.features.vectors._clauses import ClauseBatch
from aspectkit.support._storage import read_arrays, write_arrays

_FILE = "convolution.npz"
_CLAUSES_AT_ONCE = 256


@dataclass(frozen=True)
class Convolution:
    """The weights of `ClauseNetwork` that have these names."""

    mean: np.ndarray
    scale: np.ndarray
    shifts: np.ndarray
    filters: np.ndarray
    filter_bias: np.ndarray

    def save(self, folder: Path) -> None:
        write_arrays(folder / _FILE, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> "Convolution":
        return cls(**read_arrays(folder / _FILE))

    def _products(self, batch: ClauseBatch[np.ndarray]) -> np.ndarray:
        """Row `3 * word + place` is what a word adds from that place in a window. Word 0 adds nothing."""
        tuned = batch.vocabulary_rows * (batch.vocabulary_rows < len(self.shifts))
        vectors = (batch.vectors - self.mean) * self.scale + self.shifts[tuned]
        return (np.pad(vectors, ((1, 0), (0, 0))) @ self.filters).reshape(-1, len(self.filter_bias))

    def clause_states(self, batch: ClauseBatch[np.ndarray]) -> np.ndarray:
        """[clauses, filters], as the network's method of this name gives them."""
        products = self._products(batch)
        windows = 3 * batch.windows + np.arange(3)
        lengths = np.count_nonzero(batch.clauses, axis=1)
        order = np.argsort(-lengths, kind="stable")
        states = np.empty((len(order), len(self.filter_bias)), dtype=np.float32)
        for start in range(0, len(order), _CLAUSES_AT_ONCE):
            rows = order[start : start + _CLAUSES_AT_ONCE]
            words = batch.clauses[rows, : lengths[rows[0]]]
            # Repeating a clause's first word pads it without changing its maximum.
            before, word, after = windows[np.where(words > 0, words, words[:, :1]) - 1].T
            sums = products.take(before, 0)
            sums += products.take(word, 0)
            sums += products.take(after, 0)
            states[rows] = sums.max(0)
        return np.maximum(states + self.filter_bias, 0)
