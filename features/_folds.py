"""Folds that share out every (aspect, class) cell evenly and keep copies of a review together."""

import re
from collections.abc import Sequence

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features._storage import digest
from aspectkit.features._text import clauses, normalise


def content_key(text: str) -> str:
    """Equal for reviews that differ only in spacing, letter case, script or the order of their clauses."""
    normal = normalise(text).lower()
    return digest(sorted(re.sub(r"\s", "", normal[start:end]) for start, end in clauses(text)))


def stratified_folds(texts: Sequence[str], targets: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A fold number for each row.

    This is iterative stratification (Sechidis et al. 2011) over groups of duplicates, which the libraries lack:
    the rarest cell is dealt first, each group going to the fold that has the least of that cell.
    """
    _, group_of = np.unique([content_key(text) for text in texts], return_inverse=True)
    sizes = np.bincount(group_of)
    if len(sizes) < 2 * count:
        raise InputError(
            f"{count} folds need at least {2 * count} different labelled reviews, and there are {len(sizes)}. "
            "Label more, or lower folds.count."
        )
    cells = np.zeros((len(sizes), targets[0].size), dtype=np.float32)
    np.add.at(cells, group_of, targets.reshape(len(targets), -1))
    rng = np.random.default_rng(seed)
    fold_of = np.full(len(sizes), -1)
    held, rows = np.zeros((count, cells.shape[1])), np.zeros(count)
    most = np.ceil(len(texts) / count)
    for cell in [*np.argsort(cells.sum(0), kind="stable"), None]:
        waiting = (fold_of < 0) if cell is None else (fold_of < 0) & (cells[:, cell] > 0)
        for group in rng.permutation(np.flatnonzero(waiting)):
            fold = np.lexsort((rows, rows if cell is None else held[:, cell], rows >= most))[0]
            fold_of[group] = fold
            held[fold] += cells[group]
            rows[fold] += sizes[group]
    for empty in np.flatnonzero(rows == 0):  # only with a handful of reviews
        fold_of[np.flatnonzero(fold_of == np.bincount(fold_of).argmax())[0]] = empty
    return fold_of[group_of]
