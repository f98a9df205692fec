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
_REVIEWS_AT_ONCE = 32


def clause_states(weights: Weights, batch: ClauseBatch[np.ndarray]) -> np.ndarray:
    """[clauses, filters]: the maximum over each clause of a convolution over three words."""
    shifts, bias = weights["shifts"], weights["filter_bias"]
    tuned = batch.vocabulary_rows * (batch.vocabulary_rows < len(shifts))
    vectors = (batch.vectors - weights["mean"]) * weights["scale"] + shifts[tuned]
    # Row `3 * word + place` is what a word adds from that place in a window. Word 0 adds nothing.
    products = (np.pad(vectors, ((1, 0), (0, 0))) @ weights["filters"]).reshape(-1, len(bias))
    windows = 3 * batch.windows + np.arange(3)
    lengths = np.count_nonzero(batch.clauses, axis=1)
    order = np.argsort(-lengths, kind="stable")
    states = np.empty((len(order), len(bias)), dtype=np.float32)
    for start in range(0, len(order), _CLAUSES_AT_ONCE):
        rows = order[start : start + _CLAUSES_AT_ONCE]
        words = batch.clauses[rows, : lengths[rows[0]]]
        # Repeating a clause's first word pads it without changing its maximum.
        before, word, after = windows[np.where(words > 0, words, words[:, :1]) - 1].T
        sums = products.take(before, 0)
        sums += products.take(word, 0)
        sums += products.take(after, 0)
        states[rows] = sums.max(0)
    states += bias
    return np.maximum(states, 0, out=states)


def _linear(weights: Weights, name: str, inputs: np.ndarray) -> np.ndarray:
    outputs = inputs @ weights[f"{name}.weight"].T
    outputs += weights[f"{name}.bias"]
    return outputs


def _with_neighbours(weights: Weights, states: np.ndarray, owners: np.ndarray) -> np.ndarray:
    messages = np.maximum(_linear(weights, "neighbours.tell", states), 0)
    adjacent = (owners[1:] == owners[:-1])[:, None]
    before, after = np.zeros((2, *messages.shape), dtype=np.float32)
    before[1:] = messages[:-1] * adjacent
    after[:-1] = messages[1:] * adjacent
    return states + _linear(weights, "neighbours.hear", np.hstack([before, after]))


def _for_length(counts: np.ndarray, peers: np.ndarray, usual: int) -> tuple[np.ndarray, np.ndarray]:
    """For each review and aspect: what is taken from a mention's logit, and what its evidence is divided by.

    Of very many clauses, some seem to mention an aspect by chance, so a mention that stands alone must be surer.
    """
    lengths = counts[:, None].astype(np.float32)
    doubt = np.minimum(_DOUBT * np.log(np.maximum(lengths / usual / peers, 1)), _MOST_DOUBT)
    return doubt, np.where(lengths > usual, np.minimum(peers, lengths / _TYPICAL_CLAUSES).clip(1), 1)


def _review_scores(weights: Weights, settings: Folds, states: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """From the `states` of some reviews' clauses, of which each review has so many."""
    owners = np.repeat(np.arange(len(counts)), counts)
    members = (owners == np.arange(len(counts))[:, None]).astype(np.float32)  # [reviews, clauses]
    if settings.neighbours:
        states = _with_neighbours(weights, states, owners)
    logits = _linear(weights, "clause.2", np.maximum(_linear(weights, "clause.0", states), 0))
    aspects = logits.shape[1] - weights["review.0.weight"].shape[1]
    logits = logits.reshape(len(logits), logits.shape[1] // aspects, aspects)
    mentions, polarities = logits[:, 0], logits[:, 1:]

    mention = np.full((len(counts), aspects), LOWEST, dtype=np.float32)
    mention[counts > 0] = np.maximum.reduceat(mentions, (counts.cumsum() - counts)[counts > 0]).clip(LOWEST)
    repeats = peers = np.ones_like(mention)
    if settings.usual_clauses and counts.max() > settings.usual_clauses:
        if settings.counts_repeats:
            peers = np.maximum(members @ (mentions > mention[owners] - _PEER), 1)
        doubt, repeats = _for_length(counts, peers, settings.usual_clauses)
        mentions = mentions - doubt[owners]
        mention = np.maximum(mention - doubt, LOWEST)

    shares = np.maximum(mentions - SILENT, 0)[:, None] ** 2 / 10
    evidence = np.tensordot(members, shares * softmax(polarities, 1), 1)
    polarity = np.tensordot(members, shares * polarities, 1) / (evidence.sum(1, keepdims=True) + 0.01)
    hidden = _linear(weights, "review.0", np.log1p(evidence / repeats[:, None]).reshape(len(counts), -1))
    context = _linear(weights, "review.2", hidden * ndtr(hidden)).reshape(len(counts), -1, aspects)
    mention = mention[:, None] + context[:, :1]
    return np.hstack([expit(-mention), expit(mention) * softmax(polarity + context[:, 1:], 1)]).swapaxes(1, 2)


def clause_scores(weights: Weights, settings: Folds, batch: ClauseBatch[np.ndarray]) -> np.ndarray:
    """Probabilities [reviews, A, C]."""
    counts = np.count_nonzero(batch.reviews, axis=1)
    cuts = np.arange(_REVIEWS_AT_ONCE, len(counts), _REVIEWS_AT_ONCE)
    states = np.split(clause_states(weights, batch), counts.cumsum()[cuts - 1])
    parts = zip(states, np.split(counts, cuts), strict=True)
    return np.concatenate([_review_scores(weights, settings, *part) for part in parts])
