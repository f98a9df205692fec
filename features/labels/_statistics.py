"""Class priors, how aspects go together, and the order in which a decoder takes them."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    """[N, A] to [N, A, C]. An unknown label becomes all zeros."""
    return (labels[..., None] == np.arange(classes)).astype(np.float32)


def priors(targets: np.ndarray) -> np.ndarray:
    """The share of each class in each aspect, [A, C], smoothed so that none is zero."""
    counts = targets.sum(0, dtype=np.float64) + 0.5
    return counts / counts.sum(-1, keepdims=True)


def cramers_v(targets: np.ndarray) -> np.ndarray:
    """The association of each pair of aspects, [A, A], from 0 (independent) to 1."""
    aspects = targets.shape[1]
    result = np.eye(aspects)
    for first, second in combinations(range(aspects), 2):
        table = (targets[:, first].T @ targets[:, second]).astype(np.float64)
        table = table[table.any(1)][:, table.any(0)]
        if min(table.shape) > 1:
            expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
            chi_square = ((table - expected) ** 2 / expected).sum()
            result[first, second] = result[second, first] = np.sqrt(chi_square / table.sum() / (min(table.shape) - 1))
    return result


def correlation_order(association: np.ndarray, last: Sequence[int]) -> list[int]:
    """Chain the aspects so that related ones are neighbours. Those that sum up a review come `last`.

    The chain grows backwards from the summaries, each time by the aspect most related to its front.
    """
    chain = list(last) or [int(association.sum(1).argmax())]
    rest = [index for index in range(len(association)) if index not in chain]
    while rest:
        chain.insert(0, rest.pop(int(association[chain[0], rest].argmax())))
    return chain
