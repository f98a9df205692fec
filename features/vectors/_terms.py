"""Texts as sparse TF-IDF rows, for the models of label sets that need no word order."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.features.text._mentions import mention_terms
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.support._storage import read_json, write_json

_HAN = re.compile("[\u3400-\u9fff]")
_WORD = re.compile(r"[^\W_]+")
_FILE = "terms.json"


def _find_terms(texts: Sequence[str], segmenter: Segmenter, mentions: bool) -> list[list[str]]:
    """A mention's features; or a text's words without punctuation, and its Chinese characters."""
    if mentions:
        return [mention_terms(text) for text in texts]
    spaced = (" ".join(segmenter.segment(text).words) for text in texts)
    return [[*_WORD.findall(words), *(f" {character}" for character in _HAN.findall(words))] for words in spaced]


@dataclass(frozen=True)
class Terms:
    """The columns, each with its inverse document frequency."""

    weights: dict[str, float]
    segmenter: Segmenter
    mentions: bool

    @classmethod
    def fit(cls, texts: Sequence[str], segmenter: Segmenter, mentions: bool, most: int) -> tuple["Terms", Any]:
        """With the matrix of these texts."""
        rows = _find_terms(texts, segmenter, mentions)
        counts = Counter(term for row in rows for term in set(row))
        kept = sorted(counts, key=lambda term: (-counts[term], term))[:most] or [""]
        weights = {term: round(1 + float(np.log((1 + len(rows)) / (1 + counts[term]))), 4) for term in kept}
        terms = cls(weights, segmenter, mentions)
        return terms, terms._vectoriser.transform(rows)

    @cached_property
    def _vectoriser(self) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer

        vectoriser = TfidfVectorizer(analyzer=iter, vocabulary=list(self.weights), sublinear_tf=True)
        vectoriser.idf_ = np.array(list(self.weights.values()))
        return vectoriser

    def matrix(self, texts: Sequence[str]) -> Any:
        """Sparse [N, terms], each row of length 1."""
        return self._vectoriser.transform(_find_terms(texts, self.segmenter, self.mentions))

    def save(self, folder: Path) -> None:
        write_json(folder / _FILE, self.weights)

    @classmethod
    def load(cls, folder: Path, segmenter: Segmenter, mentions: bool) -> "Terms":
        return cls(read_json(folder / _FILE), segmenter, mentions)
