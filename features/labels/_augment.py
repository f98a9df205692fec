"""More rows from the same reviews: upsampling, shuffled sentences, and sentences mixed between reviews."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from aspectkit.features.text._text import sentences

_REST_OF_WORD = re.compile(r"[^\W\u3400-\u9fff]+")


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


def recombined(texts: Sequence[str], rng: np.random.Generator) -> Iterator[tuple[int, str]]:
    """Endless new reviews. Each has as many sentences as the real one whose number it bears, drawn from all of them."""
    split = [(row, parts) for row, text in enumerate(texts) if (parts := sentences(text))]
    pool = [sentence for _, parts in split for sentence in parts]
    while split:
        row, parts = split[rng.integers(len(split))]
        yield row, "".join(pool[index] for index in rng.integers(len(pool), size=len(parts)))


def mixed_reviews(texts: Sequence[str], characters: int, rng: np.random.Generator) -> list[str]:
    """About this much recombined text."""
    mixed = []
    for _, review in recombined(texts, rng):
        if characters <= 0:
            break
        mixed.append(review)
        characters -= len(review)
    return mixed


def _cut(text: str, share: float) -> int:
    """A place about this far into the text, and not inside a word of an alphabet."""
    place = int(share * len(text))
    rest = _REST_OF_WORD.match(text, place)
    return rest.end() if rest else place


def spliced_reviews(texts: Sequence[str], characters: int, rng: np.random.Generator) -> list[str]:
    """About this much new text, even from single sentences: one recombined review runs on as another."""
    mixed = mixed_reviews(texts, characters, rng)
    spliced = []
    for first, second, share in zip(mixed, mixed[1:] + mixed[:1], rng.random(len(mixed)), strict=True):
        spliced.append(first[: _cut(first, share)] + second[_cut(second, share) :])
    return spliced


def packed_reviews(texts: Sequence[str], shortest: float, characters: int) -> list[str]:
    """About this much of the text. Reviews below the `shortest` length are joined, a line each, until they reach it."""
    packed = []
    lines: list[str] = []
    for text in texts:
        if characters <= 0:
            break
        characters -= len(text)
        if len(text) >= shortest:
            packed.append(text)
            continue
        lines.append(text)
        if sum(map(len, lines)) >= shortest:
            packed.append("\n".join(lines))
            lines = []
    return packed
