"""Samples of reviews: a random one in bounded memory, and one that is stratified by topic."""

import hashlib
import math
import warnings
from collections.abc import Iterable, Sequence
from itertools import accumulate, islice
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from aspectkit.features.text._text import normalise
from aspectkit.pipeline.suggest._words import words_of

_BATCH = 50_000  # reviews in memory, beside those drawn
_CLUSTERS = 50
_WIDTH = 50  # of the latent semantic vectors that are clustered
_CHARACTERS = 300  # of each review


def draw_distinct(reviews: Iterable[tuple[str, Any]], count: int, characters: float = math.inf) -> dict[str, Any]:
    """Different texts, each with its first row: at most `count`, and as many as fit in `characters`.

    The order is that of the texts' hashes. So the rows' order plays no part, and a larger draw extends a smaller one.
    """
    drawn: dict[str, Any] = {}
    written = ((text, row) for text, row in reviews if text.strip())
    while batch := list(islice(written, _BATCH)):
        rows = dict(reversed(batch)) | drawn
        texts = sorted(rows, key=lambda text: hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())
        drawn = {text: rows[text] for text in texts[:count]}
    sizes = accumulate(map(len, drawn))
    return {text: drawn[text] for text, size in zip(drawn, sizes, strict=True) if size <= characters}


def spread_order(texts: Sequence[str]) -> list[int]:
    """`texts` are in random order. Clusters of them take turns, each as often as the square root of its size.

    So a small topic gets more than its share, and a thousand variants of "very good" get less.
    """
    if len(texts) <= _CLUSTERS:
        return list(range(len(texts)))
    terms = (words_of(normalise(text[:_CHARACTERS])) or [text[:1]] for text in texts)
    weights = TfidfVectorizer(analyzer=list, sublinear_tf=True, max_features=20_000).fit_transform(terms)
    left, strengths, _ = randomized_svd(weights, _WIDTH, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # there may be fewer kinds of review
        clusters = KMeans(_CLUSTERS, n_init=1, random_state=0).fit_predict(normalize(left * strengths))
    turns = np.zeros(len(texts))
    for cluster in np.unique(clusters):
        members = np.flatnonzero(clusters == cluster)
        turns[members] = (np.arange(len(members)) + 0.5) / np.sqrt(len(members))
    return np.argsort(turns, kind="stable").tolist()
