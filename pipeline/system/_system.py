"""A trained system: its members, and the decision that joins them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic

import numpy as np

from aspectkit.features.labels._corpus import SchemaType
from aspectkit.features.text._profile import TextProfile
from aspectkit.features.text._text import normalise
from aspectkit.pipeline.models._model import Model
from aspectkit.pipeline.tasks._choice import task_of
from aspectkit.pipeline.tasks._predictions import Predictions
from aspectkit.pipeline.tasks._task import Decision, Task

_TEXTS_AT_ONCE = 20_000


@dataclass(frozen=True)
class System(Generic[SchemaType]):
    """It is not `checked` if no true label has scored it. `profile` is that of its training text."""

    preset: str
    schema: SchemaType
    text_column: str
    members: dict[str, Model]
    decision: Decision
    checked: bool = True
    profile: TextProfile | None = None
    choice: tuple[str, ...] = ()  # what `--preset auto` chose, and why

    @cached_property
    def task(self: "System[Any]") -> Task[Any]:
        return task_of(self.schema)

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        """Each member's, before calibration."""
        return self.task.stack([member.scores(texts, cache) for member in self.members.values()])

    def calibrated(self, scores: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """An empty text says nothing, whatever a model makes of it."""
        probabilities = self.decision.probabilities(scores)
        probabilities[list(map(is_empty, texts))] = self.task.silence(1)
        return probabilities

    def probabilities(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        """Calibrated. Each distinct text is read once."""
        if not texts:
            return self.task.silence(0)
        numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        distinct = list(numbers)
        parts = (distinct[start : start + _TEXTS_AT_ONCE] for start in range(0, len(distinct), _TEXTS_AT_ONCE))
        probabilities = np.concatenate([self.calibrated(self.scores(part, cache), part) for part in parts])
        return probabilities[[numbers[text] for text in texts]]

    def labels(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        return self.decision.labels(self.probabilities(texts, cache))

    def predictions(self, texts: Sequence[str], **arrays: np.ndarray) -> Predictions:
        return self.task.predictions(self.schema, self.checked, texts, **arrays)

    @cached_property
    def _language_profile(self) -> TextProfile | None:
        """None if the system reads any language, as one with a multilingual member does."""
        multilingual = any(getattr(member, "multilingual", False) for member in self.members.values())
        return None if multilingual else self.profile

    def reads(self, text: str) -> bool:
        return self._language_profile is None or self._language_profile.reads(text)

    def refuse_foreign(self, texts: Sequence[str], source: str) -> None:
        """Refuse reviews that are, on the whole, in a language that the system cannot read."""
        if self._language_profile:
            self._language_profile.refuse_foreign(texts, source)

    def predict(
        self, texts: Sequence[str], probabilities: bool = True, evidence: bool = False, cache: Path | None = None
    ) -> Predictions:
        """A text that the system cannot read mentions nothing."""
        readable = [text if self.reads(text) else "" for text in texts]
        calibrated = self.probabilities(readable, cache)
        predictions = self.predictions(texts, labels=self.decision.labels(calibrated), probabilities=calibrated)
        if evidence:
            spans = self._evidence(readable, predictions.labels, cache)
            predictions = replace(predictions, evidence=spans, attention_weights=self._attention_weights(readable))
        return predictions if probabilities else predictions.without_probabilities()

    def _evidence(self, texts: Sequence[str], labels: np.ndarray, cache: Path | None) -> np.ndarray:
        """A sole member may know its own evidence. Otherwise each clause is read alone."""
        member, *others = self.members.values()
        if not others and hasattr(member, "evidence"):
            return member.evidence(texts, labels, cache)
        return self.task.evidence(texts, labels, self.probabilities, self.decision)

    def _attention_weights(self, texts: Sequence[str]) -> np.ndarray:
        weighed: dict[tuple[int, int], Any] = {}
        for member in self.members.values():
            if hasattr(member, "attention"):
                for row, text in enumerate(texts):
                    weighed |= {(row, label): words for label, words in member.attention(text).items()}
        return np.array([(*place, *word) for place, words in weighed.items() for word in words]).reshape(-1, 5)


def is_empty(text: str) -> bool:
    return not re.search(r"\w", text) and not normalise(text).strip()
