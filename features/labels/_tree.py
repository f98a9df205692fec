"""The label tree, which groups like labels, and the label graph, which links those that occur together."""

import math
from typing import Any

import numpy as np

from aspectkit.features.labels._ranked import NO_LABEL, set_array

_ROUNDS = 8
_MOST_TOP_NODES = 256


def _halves(vectors: Any, rng: np.random.Generator) -> list[np.ndarray]:
    """Balanced spherical 2-means: the rows are cut at the median of their leaning towards one centre."""
    from scipy import sparse

    used, columns = np.unique(vectors.indices, return_inverse=True)
    vectors = sparse.csr_matrix((vectors.data, columns, vectors.indptr), shape=(vectors.shape[0], len(used)))
    count, turned = vectors.shape[0], vectors.T
    sides = np.zeros((count, 2))
    sides[rng.choice(count, 2, replace=False), [0, 1]] = 1
    for _ in range(_ROUNDS):
        centres = turned @ sides
        centres /= np.linalg.norm(centres, axis=0).clip(1e-9)
        first = (vectors @ (centres[:, 1] - centres[:, 0])).argsort(kind="stable").argsort() < count // 2
        if np.array_equal(first, sides[:, 0]):
            break
        sides = np.stack([first, ~first], 1).astype(float)
    return [np.flatnonzero(first), np.flatnonzero(~first)]


def build_tree(features: Any, labels: Any, width: int, height: int | None, seed: int) -> np.ndarray:
    """[levels, L]: each label's node at each level, from the top. The last level is the labels themselves.

    `features` [N, terms] and `labels` [N, L] are sparse. A node has at most `width` children. There are `height` levels
    above the labels, or as few as leave the top one small.
    """
    from sklearn.preprocessing import normalize

    vectors, count = normalize((labels.T @ features).tocsr()), labels.shape[1]
    depth, bits = max(math.ceil(math.log2(count / width)), 0), int(math.log2(width))
    clusters, rng = [np.arange(count)], np.random.default_rng(seed)
    for _ in range(depth):
        clusters = [members[half] for members in clusters for half in _halves(vectors[members], rng)]
    leaves = np.empty(count, dtype=np.int32)
    for number, members in enumerate(clusters):
        leaves[members] = number
    shifts = list(range(0, depth, bits))
    if height is None:
        height = 1 + sum(2 ** (depth - shift) > _MOST_TOP_NODES for shift in shifts)
    return np.stack([*(leaves >> shift for shift in reversed(shifts[:height])), np.arange(count, dtype=np.int32)])


def children_of(parents: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """From two neighbouring levels of a tree, a set array of each parent's children."""
    pairs = np.unique(np.stack([parents, nodes], 1), axis=0)
    return set_array(np.split(pairs[:, 1], np.flatnonzero(np.diff(pairs[:, 0])) + 1))


def label_graph(labels: Any, most: int, directed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each label's `most` strongest neighbours, itself among them, and their weights: both [L, most].

    With the co-occurrence counts C, a weight is P(j | i) = C_ij / C_ii if `directed`, and else C_ij / sqrt(C_ii C_jj).
    """
    from scipy import sparse

    together = (labels.T @ labels).tocsr()
    together = together + sparse.diags((together.diagonal() == 0).astype(np.float32))
    own, edges = together.diagonal(), together.tocoo()
    weights = edges.data / (own[edges.row] if directed else np.sqrt(own[edges.row] * own[edges.col]))
    order = np.lexsort((edges.col, -weights, edges.row != edges.col, edges.row))
    rows = edges.row[order]
    places = np.arange(len(rows)) - np.searchsorted(rows, rows)
    kept = places < most
    neighbours, strengths = np.full((len(own), most), NO_LABEL), np.zeros((len(own), most), dtype=np.float32)
    neighbours[rows[kept], places[kept]] = edges.col[order][kept]
    strengths[rows[kept], places[kept]] = weights[order][kept]
    return neighbours, strengths
