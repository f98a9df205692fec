"""Which clauses are about which aspect: those with its terms, and those that are like them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from aspectkit.features.labels._description import Aspect
from aspectkit.pipeline.embedding._sentences import unit
from aspectkit.pipeline.weak._clauses import spread
from aspectkit.pipeline.weak._reading import Reading
from aspectkit.pipeline.weak._terms import is_remainder
from aspectkit.pipeline.weak._tones import Tones

SURE = 0.9  # the chance that a clause with an aspect's term is about it

_ENOUGH_QUERIES = 6
_NEAR = 0.55  # the least similarity between a query and some word, for an aspect whose terms never occur
_GROWN_WORDS = 6
_QUERY_WEIGHT = 0.5
_RIVAL_WEIGHT = 0.8
_WORD_WEIGHT = 0.25
# A clause without a term needs a likeness above the bar. The bar is higher where the description is full and finds
# something in the review, and in a long review, which has more clauses to be wrong about.
_BAR = 0.42
_BAR_IF_COVERED = 0.6
_BAR_FOR_LENGTH = 0.05
_SOFTNESS = 0.05
_LEAST_OPINION = 0.5


@dataclass(frozen=True)
class Mentions:
    """`chances` [clauses, A], and for each aspect the words of the reviews that are nearest to it."""

    chances: np.ndarray
    grown_words: list[list[str]]


def _best_word(uses: Any, scores: np.ndarray) -> np.ndarray:
    """[clauses, A]: the highest of the `scores` [words, A] among each clause's words, or 0."""
    best = np.zeros((uses.shape[0], scores.shape[1]), dtype=np.float32)
    np.maximum.at(best, uses.tocoo().row, scores[uses.indices])
    return best


def _centres(reading: Reading, vectors: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """[A, width]: the direction of each aspect's matches, which yields to its queries' where the matches are few."""
    matches = reading.matches[reading.sample]
    counts = matches.sum(0)[:, None]
    matched = unit(matches.T @ vectors) * counts / (counts + 5)
    asked = np.stack([unit(unit(queries - mean).mean(0)) for queries in reading.query_vectors])
    return unit(matched + _QUERY_WEIGHT * asked).astype(np.float32)


def _nearness(reading: Reading) -> np.ndarray:
    """[words, A]: how like each word is, on its own, to the nearest of an aspect's queries."""
    mean = reading.word_vectors.mean(0)
    words = unit(reading.word_vectors - mean)
    return np.stack([(words @ unit(queries - mean).T).max(1) for queries in reading.query_vectors], axis=1)


def _similarities(reading: Reading, of_sample: np.ndarray) -> np.ndarray:
    if len(reading.sample) == len(reading.clauses):
        return of_sample
    similarities = spread(reading.clauses.ngrams(), reading.sample, of_sample)
    similarities[reading.sample] = of_sample
    return similarities


def _bar(reading: Reading) -> np.ndarray:
    clauses = reading.clauses
    fullness = np.minimum([(len(queries) - 1) / (_ENOUGH_QUERIES - 1) for queries in reading.query_vectors], 1)
    covered = clauses.review_sums(reading.matches.sum(1)) > 0
    lengths = clauses.review_sums(np.ones(len(clauses)))
    return _BAR + _BAR_IF_COVERED * np.outer(covered, fullness) + _BAR_FOR_LENGTH * np.log(lengths)[:, None]


def find_mentions(reading: Reading, aspects: Sequence[Aspect], tones: Tones) -> Mentions:
    mean = reading.sample_vectors.mean(0)
    vectors = unit(reading.sample_vectors - mean)
    centres = _centres(reading, vectors, mean)
    nearness = _nearness(reading)
    present = reading.matches.any(0) | (nearness.max(0) >= _NEAR)
    sought = present & ~np.array([is_remainder(aspect) for aspect in aspects])

    # A word is known by itself and by the clauses that use it. It counts for the aspect that it suits best.
    company = unit(reading.uses[reading.sample].T @ vectors) @ centres.T
    word_scores = (nearness + company) / 2 * sought
    word_scores *= word_scores == word_scores.max(1, keepdims=True)

    similarities = _similarities(reading, vectors @ centres.T) * sought
    behind_rival = similarities.max(1, keepdims=True) - similarities
    likeness = _best_word(reading.uses, company) - _RIVAL_WEIGHT * behind_rival
    likeness += _WORD_WEIGHT * _best_word(reading.uses, word_scores)
    alike = expit((likeness - _bar(reading)) / _SOFTNESS) * sought
    if tones.judged:  # only an opinion implies an aspect that it does not name
        alike *= expit((tones.opinion[:, None] - _LEAST_OPINION) / _SOFTNESS)

    grown_words = []
    for scores in word_scores.T:
        best = np.argsort(-scores)[:_GROWN_WORDS]
        grown_words.append([reading.words[number] for number in best if scores[number] > 0])
    return Mentions(SURE * np.maximum(reading.matches, alike), grown_words)
