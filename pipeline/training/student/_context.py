"""The context of a clause: the sentiment and the length of the reviews that it stands in.

The folds know only the words of the labelled reviews. That `拉肚子` is a complaint shows in the company it keeps.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.text._text import clauses, normalise
from aspectkit.features.vectors._word_vectors import WordVectors

_UNIT = re.compile(r"[^\W\u3400-\u9fff]+|\S")  # a word of an alphabet, or else one character
_TERSE_REVIEW = 3  # clauses
_LEAST_SHARE = 0.02


def units(clause: str) -> list[str]:
    return _UNIT.findall(clause)


def _ngrams(clause: str) -> list[str]:
    parts = units(clause)
    pairs = pairwise(["", *parts, ""])
    triples = zip(parts, parts[1:], parts[2:], strict=False)
    return [*parts, *map(" ".join, pairs), *map(" ".join, triples)]


@dataclass(frozen=True)
class DistinctClauses:
    """The distinct clauses of some reviews, and each review as the numbers of its clauses."""

    texts: list[str]
    reviews: list[np.ndarray]

    @classmethod
    def of(cls, reviews: Sequence[str]) -> "DistinctClauses":
        numbers: dict[str, int] = {}
        split = []
        for review in reviews:
            texts = [normalise(review[start:end]).lower() for start, end in clauses(review)]
            split.append(np.array([numbers.setdefault(text, len(numbers)) for text in texts], dtype=int))
        return cls(list(numbers), split)

    @cached_property
    def occurrences(self) -> Any:
        """Sparse [reviews, clauses]."""
        numbers = np.concatenate(self.reviews)
        bounds = np.cumsum([0, *map(len, self.reviews)])
        return sparse.csr_matrix((np.ones(len(numbers)), numbers, bounds), (len(self.reviews), len(self.texts)))


@dataclass(frozen=True)
class Context:
    """For some clauses. `ngrams` is sparse, and its rows have length 1.

    `moods` [N, C - 1] has the shares of the polarities that a review with such a clause gives, and `usual_mood` those
    of any review. `terseness` [N] is the log of how much likelier than usual it is that the review is very short.
    That is low for narrative, and high for what people write when they write only a verdict.
    """

    ngrams: Any
    moods: np.ndarray
    usual_mood: np.ndarray
    terseness: np.ndarray

    @property
    def lift(self) -> np.ndarray:
        return np.log(self.moods / self.usual_mood)

    @property
    def shift(self) -> np.ndarray:
        """How far each polarity's share has gone from the usual one, at 0, towards being the only one, at 1."""
        return (self.moods - self.usual_mood) / (1 - self.usual_mood).clip(_LEAST_SHARE)


def _shares(amounts: np.ndarray) -> np.ndarray:
    amounts = amounts.clip(_LEAST_SHARE)
    return amounts / amounts.sum(-1, keepdims=True)


def _mean_vectors(texts: Sequence[str], segmenter: Segmenter, words: WordVectors) -> np.ndarray:
    documents = segmenter.segment_all(texts)
    vectors, numbers = words.number(documents)
    bounds = np.cumsum([0, *(len(document.words) for document in documents)])
    counts = sparse.csr_matrix((np.ones(len(numbers), dtype=np.float32), numbers, bounds))
    return normalize(counts @ normalize(vectors - words.table.mean(0)))


def context_of(
    texts: Sequence[str], known: DistinctClauses, scores: np.ndarray, segmenter: Segmenter, words: WordVectors
) -> Context:
    """Regress each known clause on its reviews' `scores` [reviews, A, C], and apply that to the clauses `texts`."""
    sizes = np.array([len(review) for review in known.reviews])
    amounts = scores[..., 1:].sum(1)
    moods = amounts / amounts.sum(1, keepdims=True).clip(1e-9)
    traits = np.column_stack([moods, sizes <= _TERSE_REVIEW])
    # A clause answers for more of a short review than of a long one, and a review that says nothing has no mood.
    review_weights = amounts.sum(1).clip(1e-3, 1) / np.sqrt(sizes.clip(1))
    weights = known.occurrences.T @ review_weights
    targets = known.occurrences.T @ (traits * review_weights[:, None]) / weights[:, None]
    usual = np.average(targets, 0, weights)

    every = list(dict.fromkeys(chain(known.texts, texts)))
    numbers = {text: number for number, text in enumerate(every)}
    wanted = [numbers[text] for text in texts]
    fitted = slice(len(known.texts))
    vectors = _mean_vectors(every, segmenter, words)
    counter = CountVectorizer(analyzer=_ngrams, binary=True, min_df=1 + min(len(every) // 10_000, 3), dtype=np.float32)
    ngrams = normalize(counter.fit_transform(every))
    # Word vectors carry what is known of common words to rare ones, and n-grams then learn what is left.
    smooth = Ridge().fit(vectors[fitted], targets, weights).predict(vectors)
    rest = Ridge(solver="sparse_cg", tol=1e-2).fit(ngrams[fitted], targets - smooth[fitted], weights)
    predicted = smooth[wanted] + rest.predict(ngrams[wanted])
    terseness = np.log((predicted[:, -1].clip(0, 1) + 0.05) / (usual[-1] + 0.05))
    return Context(ngrams[wanted], _shares(predicted[:, :-1]), _shares(usual[:-1]), terseness.clip(-2, 0.6))
