"""What cross-validation leaves behind: each member's probabilities for rows that it did not train on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.support._storage import digest, read_arrays, read_record, write_arrays

ARRAYS, DIAGNOSTICS = "held_out.npz", "diagnostics.json"
PARTS = 5
SUSPECTS, _EXCERPT = 30, 600


def row_keys(texts: Sequence[str]) -> np.ndarray:
    """They tell whether two runs had the same reviews, without keeping the text."""
    return np.array([digest(text) for text in texts], dtype="S24")


@dataclass(frozen=True)
class HeldOut:
    """`scores` is [members, N, A, C], or a ranking from each member.

    `parts` splits the rows for cross-fitting; with several folds it is the fold. `labelled` has the keys of
    all the rows with true labels, held out or not; models before format 3 lack it.
    """

    scores: np.ndarray
    labels: np.ndarray
    parts: np.ndarray
    keys: np.ndarray
    ids: np.ndarray
    labelled: np.ndarray | None = None

    def take(self, rows: Sequence[int]) -> "HeldOut":
        parts = np.arange(len(rows)) % PARTS
        return HeldOut(self.scores[:, rows], self.labels[rows], parts, self.keys[rows], self.ids[rows], self.labelled)

    def save(self, folder: Path) -> None:
        write_arrays(folder / ARRAYS, **{name: array for name, array in vars(self).items() if array is not None})

    @classmethod
    def load(cls, folder: Path) -> "HeldOut":
        return cls(**read_arrays(folder / ARRAYS))


def excerpt(corpus: Corpus[Any], row: int) -> dict[str, str]:
    text = corpus.texts[row]
    return {"place": Path(corpus.places[row]).name, "text": text[:_EXCERPT] + "…" * (len(text) > _EXCERPT)}


def read_diagnostics(folder: Path) -> dict[str, Any]:
    if not (folder / DIAGNOSTICS).is_file():
        raise InputError(f"{folder}: this model's {DIAGNOSTICS} has been removed, so there is nothing to report.")
    return read_record(folder / DIAGNOSTICS, "diagnostics")
