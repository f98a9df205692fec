"""Reviews cut into clauses, and the sample of those that the encoder reads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import Ridge

from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.text._text import clauses, normalise

_SENTENCE_END = re.compile(r"[。！？!?.…\n]")
_CONTRAST = re.compile(r"(?<=\w )(?=(?:but|although|though|however) \w)", re.IGNORECASE)
_HAN = re.compile("[\u3400-\u9fff]")
_MOST_NGRAMS = 200_000


def has_chinese(text: str) -> bool:
    return bool(_HAN.search(text))


def _spans(text: str) -> list[tuple[int, int]]:
    """English often turns from praise to complaint without a comma."""
    spans: list[tuple[int, int]] = []
    for start, end in clauses(text):
        turns = [match.start() for match in _CONTRAST.finditer(text, start, end)]
        spans += pairwise([start, *turns, end])
    return spans


def _ngrams(words: Sequence[str]) -> list[str]:
    grams = [*words, *(f"{first} {second}" for first, second in pairwise(words))]
    letters = "".join(words)
    if has_chinese(letters):
        grams += [f"_{letters[start : start + size]}" for size in (1, 2, 3) for start in range(len(letters) - size + 1)]
    return grams


@dataclass(frozen=True)
class Clauses:
    """In reading order. Each has its `review`, its `span` there, and whether it `continues` the sentence before it."""

    texts: list[str]
    words: list[tuple[str, ...]]
    review: np.ndarray
    span: np.ndarray
    continues: np.ndarray

    @classmethod
    def of(cls, reviews: Sequence[str]) -> "Clauses":
        texts = []
        places = []
        for number, review in enumerate(reviews):
            normal = normalise(review)
            last_end = 0
            for start, end in _spans(review):
                continues = last_end > 0 and not _SENTENCE_END.search(normal, last_end, start)
                texts.append(normal[start:end].strip())
                places.append((number, start, end, continues))
                last_end = end
        words = [document.words for document in Segmenter("jieba").segment_all(texts)]
        table = np.array(places, dtype=int).reshape(-1, 4)
        return cls(texts, words, table[:, 0], table[:, 1:3], table[:, 3] > 0)

    def __len__(self) -> int:
        return len(self.texts)

    def review_sums(self, values: np.ndarray) -> np.ndarray:
        """For each clause, the sum of the values of all its review's clauses."""
        return np.bincount(self.review, values)[self.review]

    @cached_property
    def _counter(self) -> Any:
        counter = CountVectorizer(analyzer=_ngrams, max_features=_MOST_NGRAMS, binary=True, dtype=np.float32)
        return counter, counter.fit_transform(self.words)

    def ngrams(self, others: Sequence[str] = ()) -> Any:
        """TF-IDF rows of the clauses, and then of the other texts."""
        counter, counts = self._counter
        more = counter.transform([document.words for document in Segmenter("jieba").segment_all(others)])
        return TfidfTransformer().fit(counts).transform(sparse.vstack([counts, more], format="csr"))


def choose_sample(clauses: Clauses, matches: np.ndarray, budget: int, rng: np.random.Generator) -> np.ndarray:
    """The clauses to read, with about `budget` distinct words of text. A clause that is repeated costs nothing more.

    Each aspect's `matches` [clauses, A] come first, up to an equal part of half the budget. Chance picks the rest.
    """
    lengths = np.array([len(words) for words in clauses.words])
    shuffled = rng.permutation(len(clauses))
    order = []
    for matched in matches.T:
        rows = shuffled[matched[shuffled]]
        order += rows[lengths[rows].cumsum() <= budget / 2 / matches.shape[1]].tolist()
    chosen: set[str] = set()
    for row in [*order, *shuffled]:
        if budget > 0 and clauses.texts[row] not in chosen:
            chosen.add(clauses.texts[row])
            budget -= lengths[row]
    return np.flatnonzero([text in chosen for text in clauses.texts])


def spread(ngrams: Any, known: np.ndarray, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Values for all rows, from a regression on the n-grams of the `known` ones."""
    model = Ridge(solver="sparse_cg", tol=1e-2).fit(ngrams[known], values, weights)
    return model.predict(ngrams).reshape(ngrams.shape[0], -1)
