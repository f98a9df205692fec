"""Label sets and their scores as narrow arrays, so that nothing has a cell for every row and label.

A *set array* is [N, M] label numbers, M being the size of the largest set. A *ranking* is [N, K] of `RANKED`, best
first. Both are padded with `NO_LABEL`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

NO_LABEL = -1
UNLABELLED = -2  # in the first place of a set: nobody has labelled this row, which is not the same as an empty set
RANKED = np.dtype([("label", "<i4"), ("score", "<f4")])


def set_array(sets: Sequence[Sequence[int] | np.ndarray], width: int = 1) -> np.ndarray:
    sizes = np.array([len(labels) for labels in sets], dtype=int)
    array = np.full((len(sets), max(width, sizes.max(initial=0))), NO_LABEL, dtype=np.int32)
    array[np.arange(array.shape[1]) < sizes[:, None]] = [label for labels in sets for label in labels]
    return array


def as_matrix(sets: np.ndarray, count: int) -> Any:
    """A sparse 0/1 matrix [N, count]. A label that a set repeats counts once."""
    from scipy import sparse

    rows, places = np.nonzero(sets >= 0)
    matrix = sparse.csr_matrix((np.ones(len(rows)), (rows, sets[rows, places])), shape=(len(sets), count))
    return matrix.sign().astype(np.float32)


def label_counts(sets: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(sets[sets >= 0], minlength=count)


def _keys(labels: np.ndarray) -> np.ndarray:
    return (np.arange(len(labels), dtype=np.int64)[:, None] << 32) + labels.clip(NO_LABEL) + 1


def holds(sets: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whether each of a row's `labels` [N, K] is in its set."""
    return np.isin(_keys(labels), _keys(sets)) & (labels >= 0)


def rank(labels: np.ndarray, scores: np.ndarray, keep: int) -> np.ndarray:
    """The best `keep` of each row's `labels`, which may be one list for all rows."""
    labels = np.broadcast_to(labels, scores.shape)
    keys, width = np.where(labels < 0, np.inf, -scores), min(keep, scores.shape[1])
    best = np.argpartition(keys, width - 1, axis=1)[:, :width]
    order = np.lexsort([np.take_along_axis(part, best, 1) for part in (labels, keys)])
    best = np.take_along_axis(best, order, 1)
    ranking = blank_ranking(len(scores), keep)
    ranking["label"][:, :width] = np.take_along_axis(labels, best, 1)
    ranking["score"][:, :width] = np.take_along_axis(scores, best, 1)
    ranking["score"][ranking["label"] < 0] = 0
    return ranking


def blank_ranking(rows: int, keep: int) -> np.ndarray:
    return np.full((rows, keep), np.array((NO_LABEL, 0), dtype=RANKED))


def widened(rankings: Sequence[np.ndarray]) -> np.ndarray:
    """Rankings of any widths, as one array [rankings, N, K]."""
    keep = max(ranking.shape[1] for ranking in rankings)
    return np.stack([np.hstack([one, blank_ranking(len(one), keep - one.shape[1])]) for one in rankings])


def scores_of(ranking: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The scores of each row's `labels`; 0 for one that is not ranked."""
    keys, wanted = _keys(ranking["label"]).ravel(), _keys(labels)
    order = keys.argsort()
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[found] == wanted, ranking["score"].ravel()[found], 0)


def aligned(rankings: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels that any ranking has, [N, U], and each ranking's scores for those, [rankings, N, U]."""
    labels = np.sort(np.hstack([ranking["label"] for ranking in rankings]))
    labels[:, 1:][labels[:, 1:] == labels[:, :-1]] = NO_LABEL
    return labels, np.stack([scores_of(ranking, labels) for ranking in rankings])


def mean_ranking(rankings: Sequence[np.ndarray]) -> np.ndarray:
    labels, scores = aligned(rankings)
    return rank(labels, scores.mean(0), rankings[0].shape[1])
