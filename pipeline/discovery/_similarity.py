"""How alike words are, from their company in the user's own clauses and from their spelling."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from aspectkit.pipeline.discovery._clauses import Clauses, is_chinese

_CONTEXT_WORDS = 8000
_WIDTH = 60
_PMI_SHIFT = 1.0  # drops weak ties, such as that of every noun with "good"
_STRONGEST = 50
_STEM = 6  # letters
_MIN_CLAUSES = 6  # fewer say nothing of a word's company


def word_vectors(clauses: Clauses, words: Sequence[str]) -> np.ndarray:
    """From the positive PMI of words that share a clause, reduced by SVD. Their length is 1, or less for a rare word.

    `words` begins with the nouns that are judged most. What those have in common tells none apart, and is removed.
    """
    common = [word for word, _ in clauses.counts.most_common(_CONTEXT_WORDS)]
    vocabulary = list(dict.fromkeys([*words, *common]))
    incidence = clauses.by_clause(vocabulary)
    weights = 1 / np.sqrt(np.maximum(incidence.sum(1), 1))  # the words of a short clause are closer
    pairs = sparse.triu(incidence.T @ incidence.multiply(weights[:, None]), 1)
    pairs = (pairs + pairs.T).tocoo()
    totals = pairs.sum(1)
    context_shares = totals**0.75 / (totals**0.75).sum()
    pmi = np.log(pairs.data / totals[pairs.row] / context_shares[pairs.col])
    pairs.data = np.maximum(pmi - _PMI_SHIFT, 0) * np.sqrt(pairs.data)
    left, strengths, _ = randomized_svd(normalize(pairs.tocsr()), _WIDTH, random_state=0)
    vectors = left[:, 1:] * np.sqrt(strengths[1:])  # the first direction is mere frequency
    vectors = normalize(vectors[: len(words)])
    seen = incidence.sum(0)[: len(words), None]
    lengths = np.where(seen < _MIN_CLAUSES, 0, np.sqrt(seen / (seen + _MIN_CLAUSES / 2)))
    common_direction = normalize((lengths * vectors)[:_STRONGEST].sum(0, keepdims=True))
    return lengths * normalize(vectors - vectors @ common_direction.T @ common_direction)


def _stem(word: str) -> str:
    """What the forms and compounds of a word share: 服务员 with 服务态度, and "prices" with "price"."""
    return word[:2] if is_chinese(word) else word.removesuffix("s")[:_STEM]


def _pieces(word: str) -> list[str]:
    """Chinese characters and their pairs. Other words are one piece."""
    return [*word, *map("".join, pairwise(word))] if is_chinese(word) else [word]


def spelling_likeness(words: Sequence[str], rows: Sequence[int]) -> np.ndarray:
    """[words, those of them in `rows`]: 1 for the same stem, and less for Chinese characters in common."""
    pieces = normalize(CountVectorizer(analyzer=_pieces, binary=True).fit_transform(words))
    overlap = (pieces @ pieces[rows].T).toarray() ** 2
    stems = np.array([_stem(word) for word in words])
    return np.maximum(overlap, stems[:, None] == stems[rows])
