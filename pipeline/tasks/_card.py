"""A score card is what `evaluate --json` prints. A `Card` lays one out for people."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

Grid = tuple[list[str], list[list[Any]]]  # a header, and rows


@dataclass(frozen=True)
class Card(ABC):
    """`key` and `measure` name the main score, and `template` is the page of a model's report."""

    scores: dict[str, Any]
    key: ClassVar[str]
    measure: ClassVar[str]
    template: ClassVar[str]

    @abstractmethod
    def headline(self) -> str: ...

    @abstractmethod
    def for_file(self) -> Grid: ...

    @abstractmethod
    def for_terminal(self) -> list[Grid | str]: ...

    @abstractmethod
    def for_page(self) -> dict[str, Any]: ...
