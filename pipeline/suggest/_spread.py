"""Stratified sampling by topic: an order of reviews whose first few cover what they all talk about."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from aspectkit.features.text._text import normalise
from aspectkit.pipeline.suggest._words import words_of

_CLUSTERS = 50
_WIDTH = 50
_CHARACTERS = 300  # of each review


def spread_order(texts: Sequence[str]) -> list[int]:
    """`texts` are in random order. Clusters of them take turns, each as often as the square root of its size.

    So a small topic gets more than its share, and a thousand variants of "very good" get less.
    """
    if len(texts) <= _CLUSTERS:
        return list(range(len(texts)))
    clusters = _clusters(texts)
    turns = np.zeros(len(texts))
    for cluster in np.unique(clusters):
        members = np.flatnonzero(clusters == cluster)
        turns[members] = (np.arange(len(members)) + 0.5) / np.sqrt(len(members))
    return np.argsort(turns, kind="stable").tolist()


def _terms(text: str) -> list[str]:
    return words_of(normalise(text[:_CHARACTERS])) or [text[:1]]


def _clusters(texts: Sequence[str]) -> np.ndarray:
    weights = TfidfVectorizer(analyzer=_terms, sublinear_tf=True, max_features=20_000).fit_transform(texts)
    left, strengths, _ = randomized_svd(weights, _WIDTH, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # there may be fewer kinds of review than clusters
        return KMeans(_CLUSTERS, n_init=1, random_state=0).fit_predict(normalize(left * strengths))
