"""The corpus: reviews in memory, with their labels and the source of those."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Generic

import numpy as np
from typing_extensions import TypeVar

from aspectkit.features.labels._schema import AspectSchema
from aspectkit.features.labels._statistics import one_hot

SchemaType = TypeVar("SchemaType", default=AspectSchema)


class Source(IntEnum):
    """Who labelled a row. A teacher is one of our own models."""

    PERSON = 0
    LANGUAGE_MODEL = 1
    TEACHER = 2


@dataclass(frozen=True)
class Corpus(Generic[SchemaType]):
    """For aspects, `labels` is [N, A] class numbers, or UNKNOWN. For label sets it is a set array.

    `places` names each review's file and row, for messages. A file without an id column has no `ids`.
    Rows of one of the `groups`, such as the sentences of a review, stay in one fold. An empty name is no group.
    `targets` [N, A, C] are a teacher's probabilities, which are learnt in place of the labels.
    `sources` [N] has each row's `Source`; without it, a person labelled them all.
    """

    schema: SchemaType
    texts: tuple[str, ...]
    labels: np.ndarray
    places: tuple[str, ...]
    ids: tuple[str, ...] | None = None
    groups: tuple[str, ...] | None = None
    targets: np.ndarray | None = None
    sources: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def file_name(self) -> str:
        """That of the first row."""
        return self.places[0].rpartition(", row")[0] or self.places[0] if self.places else "the labelled file"

    @property
    def row_sources(self) -> np.ndarray:
        return np.full(len(self), Source.PERSON) if self.sources is None else self.sources

    @property
    def by_person(self) -> np.ndarray:
        return self.row_sources == int(Source.PERSON)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Corpus[SchemaType]":
        def pick(values: Any) -> Any:
            if isinstance(values, np.ndarray):
                return values[np.asarray(rows, dtype=int)]
            return tuple(values[row] for row in rows) if isinstance(values, tuple) else values

        return Corpus(**{name: pick(values) for name, values in vars(self).items()})

    def weighted_targets(self: "Corpus[Any]") -> np.ndarray:
        """[N, A, C]. A cell's sum is its weight in the loss."""
        return one_hot(self.labels, len(self.schema.classes)) if self.targets is None else self.targets

    def __add__(self, other: "Corpus[SchemaType]") -> "Corpus[SchemaType]":
        parts = (self, other)
        supervised = any(part.targets is not None for part in parts)
        ids = tuple(name for part in parts for name in part.ids or ("",) * len(part))
        groups = tuple(group for part in parts for group in part.groups or ("",) * len(part))
        return Corpus(
            self.schema,
            self.texts + other.texts,
            np.concatenate([self.labels, other.labels]),
            self.places + other.places,
            ids if any(ids) else None,
            groups if any(groups) else None,
            np.concatenate([part.weighted_targets() for part in parts]) if supervised else None,
            np.concatenate([self.row_sources, other.row_sources]),
        )
