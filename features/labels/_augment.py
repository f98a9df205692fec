"""More rows from the same reviews: upsampling, shuffled sentences, and sentences mixed between reviews."""

import re
from collections.abc import Sequence

import numpy as np

_SENTENCE = re.compile(r"(?:[^。！？!?.\n]|\.(?=\S))+[。！？!?.\s]*")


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


def mixed_reviews(texts: Sequence[str], characters: int, rng: np.random.Generator) -> list[str]:
    """About this much new text. Each review has as many sentences as a real one, drawn from all of them."""
    split = [found for text in texts if (found := _SENTENCE.findall(text))]
    sentences, mixed = [sentence for found in split for sentence in found], []
    while split and characters > 0:
        drawn = rng.integers(len(sentences), size=len(split[rng.integers(len(split))]))
        mixed.append("".join(sentences[index] for index in drawn))
        characters -= len(mixed[-1])
    return mixed
