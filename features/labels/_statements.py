"""Written statements about the official aspects, and their splicing into labelled reviews."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.features.labels._schema import ABSENT, AspectSchema
from aspectkit.features.labels._statistics import one_hot, priors
from aspectkit.features.text._language import CHINESE, language_of
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.text._text import Document
from aspectkit.support._storage import digest

Run = tuple[int, int, int]  # a document's number, its first word, and the word after its last

ANY_ASPECT = "any_aspect"
_MOST_FOR_A_REVIEW = 5  # statements; a few reviews could not take in more
_IN_A_DOCUMENT = 6  # about an encoder's window, so that a statement is read among others, as in a review
_MEAN_SPLICED = 3  # into one review, chosen on held-out rows
_PRIOR_ROWS = 2  # added to each count of a class in a mood


@cache
def written_files() -> dict[str, Any]:
    """By the name of their aspect."""
    files = Path(__file__).with_name("statements").glob("*.toml")
    return {file.stem: tomllib.loads(file.read_text(encoding="utf-8")) for file in files}


def written_lines(schema: AspectSchema, kind: str) -> list[tuple[str, int, int]]:
    """The `statements` or `phrases` that fit the schema, each with its aspect's and its class's number."""
    return [
        (line, aspect, label)
        for aspect, name in enumerate(schema.aspects)
        for label, meaning in enumerate(schema.meanings)
        for line in written_files().get(name, {}).get(kind, {}).get(meaning, "").splitlines()
    ]


@dataclass(frozen=True)
class Statements:
    """Each is one of the `runs` of words in the `documents`, and gives one of the `aspects` one of the `labels`."""

    documents: list[Document]
    runs: list[Run]
    aspects: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, schema: AspectSchema, reviews: Sequence[str], segmenter: Segmenter) -> "Statements | None":
        """None, unless the reviews are Chinese and have official aspects. The documents are numbered after them."""
        lines = written_lines(schema, "statements")
        if not lines or language_of(reviews) != CHINESE:
            return None
        rng = np.random.default_rng(0)
        chosen = [lines[number] for number in rng.permutation(len(lines))[: _MOST_FOR_A_REVIEW * len(reviews)]]
        texts, aspects, labels = zip(*chosen, strict=True)
        alone = segmenter.segment_all([text.rstrip("，。！～") + rng.choice(["，", "。"]) for text in texts])

        documents: list[Document] = []
        runs = []
        for start in range(0, len(alone), _IN_A_DOCUMENT):
            parts = alone[start : start + _IN_A_DOCUMENT]
            words: tuple[str, ...] = ()
            for part in parts:
                runs.append((len(reviews) + len(documents), len(words), len(words) + len(part.words)))
                words += part.words
            documents.append(Document("".join(part.text for part in parts), words))
        return cls(documents, runs, np.array(aspects), np.array(labels))

    @property
    def fingerprint(self) -> str:
        return digest([document.text for document in self.documents], self.aspects, self.labels)


class Splicer:
    """Puts statements into reviews that do not mention their aspects. `labels` [N, A] are those of the training rows.

    A review's mood is its label for the `overall` aspect. A statement is drawn by how well its class suits that mood,
    since complaints strewn among praise would unteach what one aspect says of another.
    """

    def __init__(self, statements: Statements, schema: AspectSchema, labels: np.ndarray) -> None:
        self.statements = statements
        self.overall = schema.aspects.index(schema.overall[0]) if schema.overall else None
        classes = len(schema.classes)
        counts = np.einsum("nm,nac->amc", one_hot(self._moods(labels), classes), one_hot(labels, classes))
        in_mood = counts + _PRIOR_ROWS
        lifts = in_mood / in_mood.sum(2, keepdims=True) / priors(one_hot(labels, classes))[:, None]
        lifts[..., ABSENT] = 1
        self.choices = {}  # for each aspect, its statements and their probabilities in each mood
        for aspect in set(statements.aspects.tolist()):
            numbers = np.flatnonzero(statements.aspects == aspect)
            weights = lifts[aspect][:, statements.labels[numbers]].astype(float)
            self.choices[aspect] = numbers, weights / weights.sum(1, keepdims=True)

    def _moods(self, labels: np.ndarray) -> np.ndarray:
        return np.zeros(labels.shape[:-1], dtype=int) if self.overall is None else labels[..., self.overall].clip(0)

    def spliced(
        self, row: int, bounds: np.ndarray, labels: np.ndarray, rng: np.random.Generator
    ) -> tuple[list[Run], dict[int, int]]:
        """The review of this `row`, with statements between its sentences, and the labels that those give it."""
        free = [aspect for aspect in np.flatnonzero(labels == ABSENT).tolist() if aspect in self.choices]
        aspects = rng.permutation(free)[: 1 + rng.poisson(_MEAN_SPLICED - 1)].tolist()
        runs = []
        given = {}
        start = 0
        for aspect, cut in zip(aspects, sorted(rng.choice(bounds, len(aspects)).tolist()), strict=True):
            numbers, probabilities = self.choices[aspect]
            number = rng.choice(numbers, p=probabilities[self._moods(labels)])
            runs += [(row, start, cut), self.statements.runs[number]]
            given[aspect] = self.statements.labels[number]
            start = cut
        return [*runs, (row, start, int(bounds[-1]))], given
