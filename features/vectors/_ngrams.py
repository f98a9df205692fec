"""Reviews as 0/1 rows of word and character n-grams."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from aspectkit.features.text._text import Document


def _ngrams(document: Document) -> set[str]:
    """Words and word pairs start with a space, which no run of characters holds."""
    words, letters = document.words, "".join(document.words)
    grams = {f" {word}" for word in words} | {f" {a} {b}" for a, b in pairwise(words)}
    return grams | {letters[start : start + size] for size in (1, 2, 3) for start in range(len(letters) - size + 1)}


def frequent_ngrams(documents: Sequence[Document], min_reviews: int, most: int) -> list[str]:
    counts: Counter[str] = Counter()
    for document in documents:
        counts.update(_ngrams(document))
    frequent = [gram for gram, count in counts.items() if count >= min_reviews]
    return sorted(frequent, key=lambda gram: (-counts[gram], gram))[:most]


def ngram_matrix(documents: Sequence[Document], columns: dict[str, int]) -> Any:
    rows = [
        np.array(sorted(columns[gram] for gram in _ngrams(document) if gram in columns), dtype=np.int32)
        for document in documents
    ]
    indices = np.concatenate([np.empty(0, dtype=np.int32), *rows])
    pointers = np.cumsum([0, *map(len, rows)])
    return sparse.csr_matrix((np.ones(len(indices)), indices, pointers), shape=(len(documents), len(columns)))
