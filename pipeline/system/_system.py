"""A trained system: its members, and the decision that joins them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import ABSENT, AspectSchema
from aspectkit.features.text._text import clauses, normalise
from aspectkit.pipeline.models._model import Model
from aspectkit.pipeline.tasks.aspects._decision import Decision
from aspectkit.pipeline.tasks.aspects._metrics import score_card

Span = tuple[int, int]


@dataclass(frozen=True)
class System:
    preset: str
    schema: AspectSchema
    text_column: str
    members: dict[str, Model]
    decision: Decision

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        """[members, N, A, C]"""
        return np.stack([member.scores(texts, cache) for member in self.members.values()])

    def probabilities(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        """Calibrated, [N, A, C]."""
        if not texts:
            return np.zeros((0, *self.schema.shape))
        distinct = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        found = self.decision.probabilities(self.scores(list(distinct), cache))
        return silence_empty(found, list(distinct))[[distinct[text] for text in texts]]

    def labels(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        return self.decision.labels(self.probabilities(texts, cache))

    def card(self, corpus: Corpus) -> dict[str, Any]:
        return score_card(self.schema, corpus.labels, self.labels(corpus.texts))

    def evidence(self, texts: Sequence[str], labels: np.ndarray) -> list[dict[int, Span]]:
        """For each mentioned aspect, the clause that, read alone, makes its label most probable."""
        spans = [
            clauses(text) or [(0, len(text))] if row.any() else [] for text, row in zip(texts, labels, strict=True)
        ]
        pieces = [text[start:end] for text, found in zip(texts, spans, strict=True) for start, end in found]
        blocks = np.split(self.probabilities(pieces), np.cumsum([len(found) for found in spans])[:-1])
        return [
            {int(aspect): found[block[:, aspect, row[aspect]].argmax()] for aspect in np.flatnonzero(row != ABSENT)}
            for found, block, row in zip(spans, blocks, labels, strict=False)
        ]


def is_empty(text: str) -> bool:
    return not re.search(r"\w", text) and not normalise(text).strip()


def silence_empty(probabilities: np.ndarray, texts: Sequence[str]) -> np.ndarray:
    """An empty review mentions nothing, whatever a model makes of it."""
    probabilities[list(map(is_empty, texts))] = np.eye(probabilities.shape[-1])[ABSENT]
    return probabilities
