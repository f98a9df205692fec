"""Folds that share out every label, or (aspect, class) cell, evenly and keep copies of a review together."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from aspectkit.errors import InputError
from aspectkit.features.text._text import normalise, stretches
from aspectkit.support._storage import digest


def content_key(text: str) -> str:
    """Equal for reviews that differ only in spacing, letter case, script or the order of their clauses."""
    normal = normalise(text)
    lowered = normal.lower()
    return digest(sorted(re.sub(r"\s", "", lowered[start:end]) for start, end in stretches(normal)))


def _linked(texts: Sequence[str], groups: Sequence[str] | None) -> np.ndarray:
    """A number for each row, which it shares with its copies and with the rows of its group."""
    copies = np.unique([content_key(text) for text in texts], return_inverse=True)[1]
    if groups is None:
        return copies
    first: dict[str, int] = {}
    leaders = [first.setdefault(group, copy) if group else copy for group, copy in zip(groups, copies, strict=True)]
    links = sparse.coo_array((np.ones(len(texts)), (copies, leaders)), shape=(copies.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][copies]


def stratified_folds(
    texts: Sequence[str], targets: Any, count: int, seed: int, groups: Sequence[str] | None = None
) -> np.ndarray:
    """A fold number for each row. `targets` is 0/1: [N, A, C], or sparse [N, L].

    This is iterative stratification (Sechidis et al. 2011) over groups of duplicates, which the libraries lack:
    the rarest cell is dealt first, each group going to the fold that has the least of that cell.
    """
    group_of = _linked(texts, groups)
    sizes = np.bincount(group_of)
    if len(sizes) < 2 * count:
        raise InputError(
            f"{count} folds need at least {2 * count} different labelled reviews, and there are {len(sizes)}. "
            "Label more, or lower folds.count."
        )
    membership = sparse.csr_array((np.ones(len(texts)), (group_of, np.arange(len(texts)))))
    cells = membership @ sparse.csr_array(targets.reshape(len(texts), -1))
    by_cell = cells.tocsc().sorted_indices()
    rng = np.random.default_rng(seed)
    fold_of = np.full(len(sizes), -1)
    held, rows = np.zeros((count, cells.shape[1])), np.zeros(count)
    most = np.ceil(len(texts) / count)
    for cell in [*np.argsort(cells.sum(0), kind="stable"), None]:
        members = np.arange(len(sizes)) if cell is None else by_cell.indices[slice(*by_cell.indptr[cell : cell + 2])]
        for group in rng.permutation(members[fold_of[members] < 0]):
            fold = np.lexsort((rows, rows if cell is None else held[:, cell], rows >= most))[0]
            fold_of[group] = fold
            own = slice(*cells.indptr[group : group + 2])
            held[fold, cells.indices[own]] += cells.data[own]
            rows[fold] += sizes[group]
    for empty in np.flatnonzero(rows == 0):  # only with a handful of reviews
        fold_of[np.flatnonzero(fold_of == np.bincount(fold_of).argmax())[0]] = empty
    return fold_of[group_of]
