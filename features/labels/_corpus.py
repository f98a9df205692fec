"""Labelled reviews in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

import numpy as np
from typing_extensions import TypeVar

from aspectkit.features.labels._schema import AspectSchema

Schema = TypeVar("Schema", default=AspectSchema)


@dataclass(frozen=True)
class Corpus(Generic[Schema]):
    """For aspects, `labels` is [N, A] class numbers, or UNKNOWN. For label sets it is a set array.

    `places` names each review's file and row, for messages. A file without an id column has no `ids`.
    """

    schema: Schema
    texts: tuple[str, ...]
    labels: np.ndarray
    places: tuple[str, ...]
    ids: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Corpus[Schema]":
        def pick(values: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(values[row] for row in rows)

        labels = self.labels[np.asarray(rows, dtype=int)]
        return Corpus(self.schema, pick(self.texts), labels, pick(self.places), self.ids and pick(self.ids))

    def __add__(self, other: "Corpus[Schema]") -> "Corpus[Schema]":
        ids = self.ids + other.ids if self.ids and other.ids else None
        labels = np.concatenate([self.labels, other.labels])
        return Corpus(self.schema, self.texts + other.texts, labels, self.places + other.places, ids)
