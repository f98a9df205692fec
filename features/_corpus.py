"""Labelled reviews in memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aspectkit.features._schema import AspectSchema


@dataclass(frozen=True)
class Corpus:
    """`labels` is [N, A] class numbers, or UNKNOWN. `places` names each review's file and row, for messages.

    A file without an id column has no `ids`.
    """

    schema: AspectSchema
    texts: tuple[str, ...]
    labels: np.ndarray
    places: tuple[str, ...]
    ids: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Corpus":
        def pick(values: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(values[row] for row in rows)

        labels = self.labels[np.asarray(rows, dtype=int)]
        return Corpus(self.schema, pick(self.texts), labels, pick(self.places), self.ids and pick(self.ids))

    def __add__(self, other: "Corpus") -> "Corpus":
        ids = self.ids + other.ids if self.ids and other.ids else None
        labels = np.concatenate([self.labels, other.labels])
        return Corpus(self.schema, self.texts + other.texts, labels, self.places + other.places, ids)
