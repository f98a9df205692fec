"""One table's reviews with their labels as words, in any layout, and those labels as class numbers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aspectkit.features.corpora._label_words import LabelMap
from aspectkit.features.corpora._reviews import Reviews
from aspectkit.features.labels._schema import ABSENT, UNKNOWN
from aspectkit.features.tables._table import Table, fold_name

# A review's position, an aspect's folded name, and a class number or else the label as it was written.
Pair = tuple[int, str, int | str]


@dataclass(frozen=True)
class Encoded:
    """`labels` is [N, A] for the `aspects`. `surplus` has the file's pairs that have no place there."""

    aspects: tuple[str, ...]
    labels: np.ndarray
    surplus: frozenset[Pair] = frozenset()
    account: tuple[str, ...] = ()

    def arranged(self, aspects: Sequence[str]) -> np.ndarray:
        """The labels for other `aspects`. One that the file lacks is not mentioned in any labelled review."""
        columns = {fold_name(aspect): column for column, aspect in enumerate(self.aspects)}
        lacking = np.where((self.labels == UNKNOWN).all(1), UNKNOWN, ABSENT)
        padded = np.column_stack([self.labels, lacking])
        return padded[:, [columns.get(fold_name(aspect), -1) for aspect in aspects]]

    def take(self, rows: Sequence[int]) -> "Encoded":
        positions = {row: position for position, row in enumerate(rows)}
        surplus = {(positions[row], aspect, label) for row, aspect, label in self.surplus if row in positions}
        return Encoded(self.aspects, self.labels[list(rows)], frozenset(surplus))

    def pairs(self) -> set[Pair]:
        """Every (aspect, polarity) pair as the file gives it."""
        names = [fold_name(aspect) for aspect in self.aspects]
        rows, columns = np.nonzero(self.labels > ABSENT)
        cells = zip(rows.tolist(), columns.tolist(), self.labels[rows, columns].tolist(), strict=True)
        return {(row, names[column], label) for row, column, label in cells} | self.surplus


@dataclass(frozen=True)
class Part(ABC):
    """`columns` are those that hold the labels, and `account` says how they were found."""

    table: Table
    reviews: Reviews
    aspects: tuple[str, ...]
    columns: tuple[int, ...]
    account: tuple[str, ...]

    @abstractmethod
    def spellings(self) -> Counter[str]:
        """How often each label is written, with "" for a blank."""

    @abstractmethod
    def encode(self, mapping: LabelMap, blank: str) -> Encoded:
        """The labels as class numbers."""
