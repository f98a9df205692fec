"""Predictions, and every form in which they reach a user: rows, frames and the server's answers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal, Self

import numpy as np

from aspectkit.features.tables._table import Table

Part = Literal["labels", "probabilities", "evidence"]
READ = "model_read"  # a last column, with "no" for each text in a language that the model cannot read


@dataclass(frozen=True)
class Predictions(ABC):
    """`evidence`, if asked for, has a row (text, aspect or label, start, end) for each label given.

    `attention_weights` has such rows with a weight after each, from the models that can show what they weighed.
    """

    schema: Any
    checked: bool  # whether any true label has scored the model
    texts: Sequence[str]
    labels: np.ndarray
    probabilities: np.ndarray
    evidence: np.ndarray | None = None
    attention_weights: np.ndarray | None = None

    def to_arrays(self) -> dict[str, np.ndarray]:
        """With the schema and the texts, these make the same predictions again."""
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def quotes(self) -> Iterator[tuple[int, int, dict[str, Any]]]:
        """Each piece of evidence, after its text's number and its aspect's or label's."""
        for row, number, start, end in () if self.evidence is None else self.evidence.tolist():
            yield row, number, self.quote(row, start, end)

    def quote(self, row: int, start: int, end: int) -> dict[str, Any]:
        return {"start": start, "end": end, "text": self.texts[row][start:end]}

    @staticmethod
    @abstractmethod
    def earlier_columns(table: Table) -> set[int]:
        """The table's columns of probabilities and evidence, which new predictions would contradict."""

    @abstractmethod
    def without_probabilities(self) -> Self:
        """With only those that are always shown."""

    @abstractmethod
    def columns(self) -> tuple[list[str], list[str]]:
        """The names of the cells of `to_rows`: those that hold labels, and those after them."""

    @abstractmethod
    def to_rows(self, as_lists: bool = False) -> list[list[Any]]:
        """`as_lists` is for a file whose cells can hold lists."""

    @abstractmethod
    def to_answers(self) -> list[dict[str, Any]]:
        """For the server."""

    @abstractmethod
    def to_frame(self, part: Part) -> Any:
        """A DataFrame whose index is the texts' numbers."""


def gold_name(name: str, taken: Collection[str]) -> str:
    """Where the user's own labels go, when predictions take their column's name."""
    names = (f"{name}_gold" if number == 1 else f"{name}_gold_{number}" for number in count(1))
    return next(name for name in names if name not in taken)
