"""A trained clause network's forward pass in NumPy, which is quicker than torch's and needs no torch."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, ndtr, softmax

from aspectkit.features.vectors._clauses import ClauseBatch
from aspectkit.pipeline.settings._config import Folds

Weights = Mapping[str, np.ndarray]  # those of a `ClauseNetwork`, by name

SILENT = -3.0  # with a lower mention logit, a clause has no weight at all, however many like it there are
LOWEST = -12.0  # the mention logit of a review without a clause
_DOUBT = 3.0  # taken from a mention logit, for each factor of e by which its review is longer than usual
_MOST_DOUBT = 4.0
# These two keep the most verdicts when reviews of test A are joined or repeated.
_PEER = 1.0  # a clause with a mention logit this near its review's highest says the same again
_TYPICAL_CLAUSES = 40
# So many go through all the steps while they are in the processor's cache.
_CLAUSES_AT_ONCE = 128
_REVIEWS_AT_ONCE = 16


def clause_states(weights: Weights, batch: ClauseBatch[np.ndarray]) -> np.ndarray:
    """[clauses, filters]: the maximum over each clause of a convolution over three words."""
    shifts, bias = weights["shifts"], weights["filter_bias"]
    tuned = batch.vocabulary_rows * (batch.vocabulary_rows < len(shifts))
    vectors = np.zeros((len(tuned) + 1, shifts.shape[1]), dtype=np.float32)
    vectors[1:] = (batch.vectors - weights["mean"]) * weights["scale"] + shifts[tuned]
    # Row `3 * word + place` is what a word adds from that place in a window. Word 0 adds nothing.
    products = (vectors @ weights["filters"]).reshape(-1, len(bias))
    windows = np.ascontiguousarray(3 * batch.windows.T) + np.arange(3)[:, None]
    lengths = np.count_nonzero(batch.clauses, axis=1)
    order = np.argsort(-lengths, kind="stable")
    states = np.empty((len(order), len(bias)), dtype=np.float32)
    for start in range(0, len(order), _CLAUSES_AT_ONCE):
        rows = order[start : start + _CLAUSES_AT_ONCE]
        words = batch.clauses[rows, : lengths[rows[0]]]
        # Repeating a clause's first word pads it without changing its maximum.
        before, word, after = windows.take(np.where(words > 0, words, words[:, :1]).T - 1, 1)
        sums = products.take(before, 0, mode="clip")
        sums += products.take(word, 0, mode="clip")
        sums += products.take(after, 0, mode="clip")
        states[rows] = sums.max(0)
    states += bias
    return _relu(states)


def _linear(weights: Weights, name: str, inputs: np.ndarray) -> np.ndarray:
    outputs = weights[f"{name}.weight"] @ inputs
    outputs += weights[f"{name}.bias"][:, None]
    return outputs


def _relu(values: np.ndarray) -> np.ndarray:
    """`np.maximum` with a scalar takes seven times as long."""
    return values.clip(0, np.inf, out=values)


def _rowwise(weights: Weights, name: str, rows: np.ndarray) -> np.ndarray:
    outputs = rows @ weights[f"{name}.weight"].T
    outputs += weights[f"{name}.bias"]
    return outputs


def _with_neighbours(weights: Weights, states: np.ndarray, owners: np.ndarray) -> np.ndarray:
    messages = _relu(_rowwise(weights, "neighbours.tell", states))
    width = messages.shape[1]
    firsts = np.flatnonzero(owners[1:] != owners[:-1]) + 1
    heard = np.zeros((len(states), 2 * width), dtype=np.float32)
    heard[1:, :width] = messages[:-1]
    heard[:-1, width:] = messages[1:]
    heard[firsts, :width] = heard[firsts - 1, width:] = 0
    changes = _rowwise(weights, "neighbours.hear", heard)
    return np.add(changes, states, out=changes)


def _for_length(lengths: np.ndarray, peers: np.ndarray, usual: int) -> tuple[np.ndarray, np.ndarray]:
    """For each aspect and review: what is taken from a mention's logit, and what its evidence is divided by.

    Of very many clauses, some seem to mention an aspect by chance, so a mention that stands alone must be surer.
    """
    doubt = np.minimum(_DOUBT * np.log(np.maximum(lengths / usual / peers, 1)), _MOST_DOUBT)
    return doubt, np.where(lengths > usual, np.minimum(peers, lengths / _TYPICAL_CLAUSES).clip(1), 1)


def _review_scores(weights: Weights, settings: Folds, states: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """From the `states` [clauses, filters] of some reviews, of which each has so many clauses.

    From the logits on, clauses and reviews are the last axis, since NumPy is slow along a short one.
    """
    owners = np.repeat(np.arange(len(counts)), counts)
    members = (owners[:, None] == np.arange(len(counts))).astype(np.float32)  # [clauses, reviews]
    if settings.neighbours:
        states = _with_neighbours(weights, states, owners)
    logits = _linear(weights, "clause.2", _relu(_rowwise(weights, "clause.0", states)).T)
    aspects = len(logits) - weights["review.0.weight"].shape[1]
    logits = logits.reshape(len(logits) // aspects, aspects, len(owners))
    mentions, polarities = logits[0], logits[1:]

    mention = np.full((aspects, len(counts)), LOWEST, dtype=np.float32)
    mention[:, counts > 0] = np.maximum.reduceat(mentions, (counts.cumsum() - counts)[counts > 0], 1).clip(LOWEST)
    repeats = peers = np.ones_like(mention)
    if settings.usual_clauses and counts.max() > settings.usual_clauses:
        if settings.counts_repeats:
            peers = np.maximum((mentions > mention[:, owners] - _PEER) @ members, 1)
        doubt, repeats = _for_length(counts.astype(np.float32), peers, settings.usual_clauses)
        mentions = mentions - doubt[:, owners]
        mention = np.maximum(mention - doubt, LOWEST)

    shares = _relu(mentions - SILENT) ** 2 / 10
    evidence = shares * softmax(polarities, 0) @ members
    polarity = shares * polarities @ members / (evidence.sum(0) + 0.01)
    hidden = _linear(weights, "review.0", np.vstack(np.log1p(evidence / repeats)))
    context = _linear(weights, "review.2", hidden * ndtr(hidden)).reshape(-1, aspects, len(counts))
    mention = mention + context[:1]
    return np.vstack([expit(-mention), expit(mention) * softmax(polarity + context[1:], 0)]).T


def clause_scores(weights: Weights, settings: Folds, batch: ClauseBatch[np.ndarray]) -> np.ndarray:
    """Probabilities [reviews, A, C]."""
    counts = np.count_nonzero(batch.reviews, axis=1)
    cuts = np.arange(_REVIEWS_AT_ONCE, len(counts), _REVIEWS_AT_ONCE)
    states = np.split(clause_states(weights, batch), counts.cumsum()[cuts - 1])
    parts = zip(states, np.split(counts, cuts), strict=True)
    return np.concatenate([_review_scores(weights, settings, *part) for part in parts])
