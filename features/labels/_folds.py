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

_NEAR = 0.85  # the share of their letters that near copies have in common: four characters less one have 0.857
_TELLING = 36  # bytes: 12 Chinese characters or some eight English words, which two people seldom both write
_KEY, _NEIGHBOURS = 32, 2  # the characters that texts are sorted by, and how many of the next each is compared with
_HASHES = np.array([[0x9E3779B1], [0x85EBCA77], [0xC2B2AE3D], [0x27D4EB2F]], dtype=np.uint32)  # the primes of xxHash
_TEMPLATE = 0.2  # near copies that would fill one of five folds are the data's template, and are not kept together


def content_key(text: str) -> str:
    """Equal for reviews that differ only in spacing, letter case, script or the order of their clauses."""
    normal = normalise(text)
    lowered = normal.lower()
    return digest(sorted(re.sub(r"\s", "", lowered[start:end]) for start, end in stretches(normal)))


def _sort_keys(text: str) -> list[str]:
    """The text from its start, from its end, and from a few places that an edit elsewhere does not move.

    Those are the character pairs with the least hashes, as in MinHash.
    """
    codes = np.frombuffer(f"{text}  ".encode("utf-32-le"), "<u4")
    starts = ((codes[:-1] * 65599 + codes[1:]) * _HASHES).argmin(1).tolist()
    return [text[:_KEY], text[: -_KEY - 1 : -1], *(text[start : start + _KEY] for start in starts)]


def _are_near(first: str, second: str) -> bool:
    """Whether they differ in a few letters, or one is the other cut short or added to."""
    from rapidfuzz.distance import Indel

    short, long = sorted((first, second), key=len)
    middle = short[len(short) // 10 : len(short) - len(short) // 10]
    is_part = len(middle.encode()) >= _TELLING and middle in long
    return is_part or bool(Indel.normalized_similarity(first, second, score_cutoff=_NEAR))


def _near_pairs(texts: Sequence[str]) -> np.ndarray:
    """[pairs, 2]. This is the sorted neighbourhood method: a text is compared only with the next few of each order."""
    letters = [re.sub(r"[\W_]+", "", normalise(text).lower()) for text in texts]
    pairs: set[tuple[int, int]] = set()
    for keys in zip(*map(_sort_keys, letters), strict=True):
        order = sorted((row for row, key in enumerate(keys) if key), key=keys.__getitem__)
        for step in range(1, _NEIGHBOURS + 1):
            pairs.update((a, b) for a, b in zip(order, order[step:], strict=False) if keys[a][:2] == keys[b][:2])
    near = [(a, b) for a, b in pairs if _are_near(letters[a], letters[b])]
    return np.array(near, dtype=int).reshape(-1, 2)


def _joined(groups: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The rows' groups, once the groups of each pair of rows are one. Without pairs, their numbers stay."""
    links = sparse.coo_array((np.ones(len(pairs)), tuple(groups[pairs].T)), shape=(groups.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][groups]


def copy_groups(texts: Sequence[str], targets: Any = None) -> np.ndarray:
    """A number for each row, which it shares with its copies and near copies.

    With 0/1 `targets`, near copies must also share half of their labels: others give no answer away.
    """
    _, firsts, copies = np.unique([content_key(text) for text in texts], return_index=True, return_inverse=True)
    pairs = firsts[_near_pairs([texts[row] for row in firsts])]
    if targets is not None:
        cells = sparse.csr_array(targets.reshape(len(texts), -1), dtype=np.float32)
        first, second = cells[pairs[:, 0]], cells[pairs[:, 1]]
        pairs = pairs[4 * (first * second).sum(1) >= first.sum(1) + second.sum(1)]
    near = _joined(copies, pairs)
    is_template = np.bincount(near[firsts])[near] > max(_TEMPLATE * len(firsts), 2)
    return _joined(copies, pairs[~is_template[pairs[:, 0]]])


def _linked(texts: Sequence[str], targets: Any, groups: Sequence[str] | None) -> np.ndarray:
    """A number for each row, which it shares with its copies and with the rows of its group."""
    first: dict[str, int] = {}
    pairs = [(first.setdefault(group, row), row) for row, group in enumerate(groups or ()) if group]
    return _joined(copy_groups(texts, targets), np.array(pairs, dtype=int).reshape(-1, 2))


def stratified_folds(
    texts: Sequence[str], targets: Any, count: int, seed: int, groups: Sequence[str] | None = None
) -> np.ndarray:
    """A fold number for each row. `targets` is 0/1: [N, A, C], or sparse [N, L].

    This is iterative stratification (Sechidis et al. 2011) over groups of duplicates, which the libraries lack:
    the rarest cell is dealt first, each group going to the fold that has the least of that cell.
    """
    group_of = _linked(texts, targets, groups)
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
