"""The held-out rows: each member's probabilities for rows that it did not train on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.features.labels._corpus import Corpus
from aspectkit.support._storage import digest, read_arrays, read_record, sha256, write_arrays

ARRAYS, DIAGNOSTICS = "held_out.npz", "diagnostics.json"
QUOTING = ("suspects", "examples")  # the diagnostics that quote reviews
PARTS = 5
SUSPECTS, _EXCERPT = 30, 600


def row_keys(texts: Sequence[str]) -> np.ndarray:
    """They tell whether two runs had the same reviews, without keeping the text."""
    return np.array([digest(text) for text in texts], dtype="S24")


@dataclass(frozen=True)
class HeldOut:
    """`scores` is [members, N, A, C], or a ranking from each member.

    `parts` splits the rows for cross-fitting; with several folds it is the fold. `labelled` has the keys of
    all the rows with true labels, held out or not. `predicted` has the labels that cross-fitting gave.
    """

    scores: np.ndarray
    labels: np.ndarray
    parts: np.ndarray
    keys: np.ndarray
    ids: np.ndarray
    labelled: np.ndarray
    predicted: np.ndarray | None = None

    def take(self, rows: Sequence[int]) -> "HeldOut":
        parts = np.arange(len(rows)) % PARTS
        return HeldOut(self.scores[:, rows], self.labels[rows], parts, self.keys[rows], self.ids[rows], self.labelled)

    def save(self, folder: Path) -> None:
        write_arrays(folder / ARRAYS, **{name: array for name, array in vars(self).items() if array is not None})

    @classmethod
    def load(cls, folder: Path) -> "HeldOut":
        arrays = read_arrays(folder / ARRAYS)
        ids = np.array(read_rows(folder).get("ids", arrays["ids"]))
        return cls(**{"labelled": arrays["keys"]} | arrays | {"ids": ids})


def excerpt(corpus: Corpus[Any], row: int) -> dict[str, str]:
    text = corpus.texts[row]
    return {"place": Path(corpus.places[row]).name, "text": text[:_EXCERPT] + "…" * (len(text) > _EXCERPT)}


def rows_file(folder: Path) -> Path:
    """The quotes and ids of a model's training rows lie beside it, so that the model can be shared without them."""
    folder = folder.resolve()
    return folder.with_name(f"{folder.name}.rows.json")


def read_rows(folder: Path) -> dict[str, Any]:
    """Nothing, if the model has been parted from that file, or the file is another model's."""
    if not (rows_file(folder).is_file() and (folder / ARRAYS).is_file()):
        return {}
    rows = read_record(rows_file(folder), "rows")
    return rows if rows["held_out"] == sha256(folder / ARRAYS) else {}
