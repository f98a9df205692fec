"""The task: all that depends on the kind of labels. `_choice.task_of` picks one from a schema."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Generic, Protocol

import numpy as np

from aspectkit.features.labels._corpus import Corpus, SchemaType
from aspectkit.features.text._text import MAX_CHARACTERS, clauses
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.tasks._bootstrap import gain
from aspectkit.pipeline.tasks._card import Card
from aspectkit.pipeline.tasks._held_out import PARTS, HeldOut
from aspectkit.pipeline.tasks._predictions import Predictions
from aspectkit.support._console import note

Reader = Callable[[list[str]], np.ndarray]  # from texts to their calibrated probabilities
_LENGTHS = (0, 20, 50, 100, 250, 500, MAX_CHARACTERS)  # the bands of the model report
_FEW_ROWS = 200


class Decision(Protocol):
    """From the members' scores to calibrated probabilities, and from those to labels."""

    @property
    def weights(self) -> np.ndarray: ...

    @property
    def rules(self) -> Any:
        """Those for a blend that begins with this decision's model."""

    def probabilities(self, scores: np.ndarray) -> np.ndarray: ...

    def labels(self, probabilities: np.ndarray) -> np.ndarray: ...

    def to_json(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Assessment:
    """`probabilities` and `labels` are the held-out rows', each calibrated without its own part."""

    decision: Decision
    probabilities: np.ndarray
    labels: np.ndarray
    diagnostics: dict[str, Any]


@dataclass(frozen=True)
class Task(ABC, Generic[SchemaType]):
    """`rules` are what a decision is told and does not fit, such as which classes are possible."""

    schema: SchemaType
    card: ClassVar[type[Card]]
    predictions: ClassVar[type[Predictions]]

    @abstractmethod
    def check(self, name: str, config: Config) -> None:
        """Refuse the settings that are made for the other kind of labels."""

    @abstractmethod
    def is_labelled(self, corpus: Corpus[SchemaType]) -> np.ndarray: ...

    @abstractmethod
    def class_counts(self, corpus: Corpus[SchemaType]) -> list[str]:
        """Lines that say how many rows have each label."""

    def warn_of_thin_labels(self, corpus: Corpus[SchemaType]) -> None:
        if (rows := len(corpus)) < _FEW_ROWS:
            note(f"Warning: only {rows} labelled reviews. Expect a rough model; it takes a few hundred to be useful.")

    @abstractmethod
    def strata(self, corpus: Corpus[SchemaType]) -> tuple[Sequence[str], Any]:
        """The texts whose copies stay together, and the 0/1 cells that the folds share out."""

    def parts(self, rows: int) -> int:
        """A single fold holds out one row in this many."""
        return PARTS

    @abstractmethod
    def targets(self, corpus: Corpus[SchemaType]) -> np.ndarray: ...

    def member_settings(self, config: Config, corpus: Corpus[SchemaType]) -> Config:
        return config

    def fingerprint(self, recipe: str) -> str:
        """A recipe's fingerprint, with whatever else of the task can change a fold."""
        return recipe

    @abstractmethod
    def stack(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        """The members' scores as one array."""

    @abstractmethod
    def rules(self, config: Config, labelled: Corpus[SchemaType], trained_on: Corpus[SchemaType]) -> Any: ...

    @abstractmethod
    def fit_decision(self, scores: np.ndarray, labels: np.ndarray, rules: Any) -> Decision: ...

    @abstractmethod
    def read_decision(self, entry: dict[str, Any], members: int) -> Decision:
        """Raises ValueError if it does not fit the schema."""

    @abstractmethod
    def score(self, gold: np.ndarray, predicted: np.ndarray) -> float: ...

    @abstractmethod
    def resampled_scores(self, gold: np.ndarray, predicted: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def score_card(self, gold: np.ndarray, predicted: np.ndarray, probabilities: Any) -> dict[str, Any]: ...

    @abstractmethod
    def diagnostics(self, held: HeldOut, probabilities: np.ndarray, decision: Any) -> dict[str, Any]: ...

    @abstractmethod
    def suspects(self, corpus: Corpus[SchemaType], probabilities: np.ndarray) -> list[dict[str, Any]]:
        """The labels that the model, which never trained on them, doubts most; one a row."""

    def examples(self, corpus: Corpus[SchemaType], predicted: np.ndarray) -> list[dict[str, Any]]:
        """Held-out rows that show the commonest errors."""
        return []

    @abstractmethod
    def names(self) -> tuple[tuple[str, ...], tuple[int | str, ...]]:
        """The aspects and the classes, as the Python interface gives them."""

    def check_text(self, text: str, place: str) -> None:
        """Refuse a text that the model cannot label."""

    @abstractmethod
    def silence(self, rows: int) -> np.ndarray:
        """The probabilities of texts that say nothing."""

    @abstractmethod
    def given(self, labels: np.ndarray) -> np.ndarray:
        """For each cell of `labels`, the number of the aspect or label that it gives, or -1."""

    @abstractmethod
    def probabilities_of(self, probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The probability of each cell of `labels`."""

    def compare(self, gold: np.ndarray, first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
        """By paired bootstrap."""
        gains = self.resampled_scores(gold, second) - self.resampled_scores(gold, first)
        return gain(self.score(gold, first), self.score(gold, second), gains)

    def cross_fit(
        self, scores: np.ndarray, labels: np.ndarray, parts: np.ndarray, rules: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities and labels for each part of the rows, from a decision fitted on the other parts."""
        probabilities, predicted = [], []
        for part in np.unique(parts):
            inside = parts == part
            decision = self.fit_decision(scores[:, ~inside], labels[~inside], rules)
            probabilities.append(decision.probabilities(scores[:, inside]))
            predicted.append(decision.labels(probabilities[-1]))
        in_row_order = parts.argsort(kind="stable").argsort()
        return np.concatenate(probabilities)[in_row_order], np.concatenate(predicted)[in_row_order]

    def assess(self, held: HeldOut, names: Sequence[str], rules: Any) -> Assessment:
        """The decision, with an honest account of it from the held-out rows."""
        probabilities, predicted = self.cross_fit(held.scores, held.labels, held.parts, rules)
        decision = self.fit_decision(held.scores, held.labels, rules)
        members = {}
        for name, scores, weights in zip(names, held.scores, decision.weights, strict=False):
            alone = self.cross_fit(scores[None], held.labels, held.parts, rules)[1] if names[1:] else predicted
            members[name] = {self.card.key: self.score(held.labels, alone), "weight": float(np.mean(weights))}
        diagnostics = {"score": self.score_card(held.labels, predicted, probabilities), "members": members}
        diagnostics |= self.diagnostics(held, probabilities, decision)
        return Assessment(decision, probabilities, predicted, diagnostics)

    def scores_by_length(self, corpus: Corpus[SchemaType], predicted: np.ndarray) -> list[dict[str, Any]]:
        """For each band of lengths in characters. A band without rows has no score."""
        lengths = np.array([len(text) for text in corpus.texts])
        bands = []
        for below, most in pairwise(_LENGTHS):
            rows = (below < lengths) & (lengths <= most)
            score = self.score(corpus.labels[rows], predicted[rows]) if rows.any() else None
            bands.append({"from": below + 1, "to": most, "rows": int(rows.sum()), "score": score})
        return bands

    def evidence(self, texts: Sequence[str], labels: np.ndarray, read: Reader, decision: Any) -> np.ndarray:
        """A clause for each label given, as `Predictions` keeps it. `read` gets each clause alone."""
        given = self.given(labels)
        rows = np.flatnonzero((given >= 0).any(1)).tolist()
        spans = {row: clauses(texts[row]) or [(0, len(texts[row]))] for row in rows}
        words = {row: [texts[row][start:end] for start, end in spans[row]] for row in rows}
        probabilities = read([clause for row in rows for clause in words[row]])
        ends = np.cumsum([len(spans[row]) for row in rows], dtype=int)
        evidence = []
        for row, alone in zip(rows, np.split(probabilities, ends), strict=False):
            best = zip(given[row].tolist(), self.best_clauses(words[row], alone, labels[row], decision), strict=True)
            evidence += [(row, number, *spans[row][clause]) for number, clause in best if number >= 0 and clause >= 0]
        return np.array(evidence, dtype=np.int32).reshape(-1, 4)

    def best_clauses(self, words: list[str], alone: np.ndarray, labels: np.ndarray, decision: Any) -> list[int]:
        """For each of a text's `labels`, the number of the clause that `alone` makes it most probable, or -1."""
        return self.probabilities_of(alone, labels[None].repeat(len(words), 0)).argmax(0).tolist()
