"""Augmentation: more rows from the same reviews, by upsampling, shuffling and joining them."""

from collections.abc import Sequence

import numpy as np


def upsampled_rows(
    labels: np.ndarray, cells: np.ndarray, copies: int, budget: int, rng: np.random.Generator
) -> np.ndarray:
    """Row numbers to add: `copies` of each row with a label in the marked [A, C] `cells`, `budget` at most.

    The cells share the budget equally, and what a small one leaves goes to the larger ones.
    """
    members = sorted((np.flatnonzero(labels[:, aspect] == label) for aspect, label in np.argwhere(cells)), key=len)
    extra = [np.empty(0, dtype=int)]
    for position, rows in enumerate(members):
        share = budget // (len(members) - position)
        extra.append(np.tile(rng.permutation(rows), copies)[:share])
        budget -= len(extra[-1])
    return np.concatenate(extra)


def shuffled_words(bounds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The word positions of a review, with its sentences in a random order."""
    blocks = [np.arange(bounds[index], bounds[index + 1]) for index in rng.permutation(len(bounds) - 1)]
    return np.concatenate([np.empty(0, dtype=int), *blocks])


def packed_reviews(texts: Sequence[str], shortest: float) -> list[str]:
    """Reviews below the `shortest` length are joined, a line each, until they reach it."""
    packed = []
    lines: list[str] = []
    for text in texts:
        if len(text) >= shortest:
            packed.append(text)
            continue
        lines.append(text)
        if sum(map(len, lines)) >= shortest:
            packed.append("\n".join(lines))
            lines = []
    return packed + ["\n".join(lines)] * bool(lines)
