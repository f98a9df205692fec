"""Batches of rows of like length, so that little of a batch is padding."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np


def length_batches(
    lengths: np.ndarray, max_rows: int, max_words: int, rng: np.random.Generator | None = None
) -> list[np.ndarray]:
    """Row numbers in batches of at most `max_rows` rows and, padding included, `max_words` words.

    A longer row is a batch alone. With `rng`, rows of about the same length mix and the batches come in random order.
    """
    keys = lengths if rng is None else lengths * rng.uniform(0.92, 1.08, len(lengths))
    order = np.argsort(keys, kind="stable")
    cuts, start, longest = [], 0, 0
    for position, length in enumerate(lengths[order].tolist()):
        longest, rows = max(longest, length), position - start + 1
        if rows > 1 and (rows > max_rows or rows * longest > max_words):
            cuts.append(position)
            start, longest = position, length
    batches = np.split(order, cuts) if len(order) else []
    return batches if rng is None else [batches[index] for index in rng.permutation(len(batches))]


def unpadded_batches(lengths: Iterable[int], budget: int) -> list[list[int]]:
    """Batches of rows of one length, each with at most `budget` places or a single row."""
    by_length = defaultdict(list)
    for row, length in enumerate(lengths):
        by_length[length].append(row)
    batches = []
    for length, rows in by_length.items():
        size = max(budget // length, 1)
        batches += [rows[start : start + size] for start in range(0, len(rows), size)]
    return batches
