"""Pseudo-labels for single clauses.

The folds have learnt from whole reviews. Of a clause alone they say too little of what it names, and too much of what
usually comes with it. So their reading is corrected by the labelled reviews and by the clause's context.
"""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from aspectkit.features.labels._schema import ABSENT
from aspectkit.pipeline.training.student._context import Context

# The numbers in this module were tuned on the checks of benchmarks/short_reviews.py.
_NAMED = 1.3  # the logit from which a clause names an aspect
_LEADING = 1.8  # added to the logit of the clause's likeliest aspect
_FEWEST_EXAMPLES = 200
_NEGATION = re.compile(r"(?P<before>.*?)(?:没有|[不没]|\bnot |n't )(?P<denied>[\u3400-\u9fff]{1,4}|[a-z]+(?: [a-z]+)?)")


@dataclass(frozen=True)
class ClauseLabels:
    mentions: np.ndarray  # [N, A]
    polarities: np.ndarray  # [N, A, C - 1], each if its aspect is mentioned

    @classmethod
    def of(cls, scores: np.ndarray) -> "ClauseLabels":
        amounts = scores[..., 1:] + 1e-9
        return cls(1 - scores[..., ABSENT], amounts / amounts.sum(-1, keepdims=True))

    def joined(self, numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        """[A, C] for a text of these clauses. It mentions what any of them does."""
        mentions = self.mentions[numbers]
        weights = mentions[..., None] ** 2 + 1e-9
        polarity = (weights * self.polarities[numbers]).sum(0) / weights.sum(0)
        mention = mentions.max(0)[:, None]
        return np.concatenate([1 - mention, mention * polarity], -1)


def negation_parts(clause: str) -> tuple[str, ...]:
    """What stands before and after a word of negation that is near the clause's end; or nothing."""
    match = _NEGATION.fullmatch(clause)
    return (match["before"], match["denied"]) if match else ()


def _mentions(alone: ClauseLabels, context: Context, reviews: Sequence[np.ndarray]) -> np.ndarray:
    # A regression on n-grams sees through an odd segmentation, and evens out the folds' slips on rare words.
    regression = Ridge(2.0, solver="sparse_cg", tol=3e-2).fit(context.ngrams, alone.mentions)
    smoothed = regression.predict(context.ngrams).reshape(alone.mentions.shape).clip(0, 1)
    logits = logit(((alone.mentions + smoothed) / 2).clip(1e-4, 1 - 1e-4))
    # Where a review spreads an aspect over six clauses, the folds expect six times the evidence that one can give.
    counts = np.array([(logits[review] > 0).sum(0) for review in reviews])
    spread = np.log((counts.sum(0) + 1) / ((counts > 0).sum(0) + 1))
    leading = logits == logits.max(1, keepdims=True)
    return expit(3 * (logits + spread + _LEADING * leading + 1.2 * context.terseness[:, None] - _NAMED))


def _polarities(
    alone: ClauseLabels, named: np.ndarray, context: Context, reviews: Sequence[np.ndarray], labels: np.ndarray
) -> np.ndarray:
    """A clause that is the only one in its review to name an aspect has that aspect's true label. Learn from those."""
    examples = []
    for review, gold in zip(reviews, labels, strict=True):
        hits = named[review] & (gold > ABSENT)
        rivals = hits.sum(0)
        examples += [(review[place], aspect, gold[aspect] - 1, rivals[aspect]) for place, aspect in np.argwhere(hits)]
    _, aspects, classes = alone.polarities.shape
    if len(examples) < _FEWEST_EXAMPLES or classes < 2 or len({example[2] for example in examples}) < classes:
        return alone.polarities
    clause, aspect, polarity, rivals = np.array(examples).T
    readings = np.log(alone.polarities + 0.01)
    lift = context.lift
    features = sparse.hstack([readings[clause, aspect], np.eye(aspects)[aspect], lift[clause], context.ngrams[clause]])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        regression = LogisticRegression(C=5.0).fit(features.tocsr(), polarity, 1 / rivals**2)
    # With two classes, scikit-learn gives only the second one's weights.
    weights = np.pad(np.column_stack([regression.coef_, regression.intercept_]), ((int(classes == 2), 0), (0, 0))).T
    by_reading, by_aspect, by_lift, by_ngram, bias = np.split(weights, [*np.cumsum([classes, aspects, classes]), -1])
    # The labelled reviews may all be long and mild, so the context gets more say than they would give it.
    of_clause = context.ngrams @ by_ngram + lift @ by_lift + bias + 0.7 * lift
    return softmax(readings @ by_reading + by_aspect + of_clause[:, None], -1)


def _add_verdicts(labels: ClauseLabels, general: int, alone: ClauseLabels, context: Context) -> None:
    """A clause that names no aspect, but tells the mood of its review, is a verdict on the general one."""
    reading = alone.polarities[:, general]
    shift = np.maximum((context.shift * reading).sum(1), context.shift.max(1) - 0.1)
    verdict = expit(12 * (shift + 0.4 * context.terseness.clip(max=0.45) - 0.3))
    labels.mentions[:, general] = 0
    labels.mentions[:, general] = verdict * (1 - labels.mentions.max(1) ** 3)
    labels.polarities[:, general] = softmax(np.log(reading.clip(0.01)) / 2 + 2 * context.lift, -1)


def _clear_denied_faults(
    labels: ClauseLabels, texts: Sequence[str], negative: int, alone: ClauseLabels, context: Context
) -> None:
    """`不差` and `not bad` are no complaints. A few thousand reviews hold too few negations to teach that."""
    numbers = {text: number for number, text in enumerate(texts)}
    leading = alone.polarities[np.arange(len(texts)), alone.mentions.argmax(1)]
    faults = (leading[:, negative] > 0.85) & (context.shift[:, negative] > 0.25)
    for number, text in enumerate(texts):
        if not (parts := negation_parts(text)) or parts[1] not in numbers:
            continue
        before, denied = (numbers.get(part) for part in parts)
        if faults[denied] and not negation_parts(parts[1]) and (before is None or not faults[before]):
            labels.polarities[number, :, negative] *= 0.01
            labels.polarities[number] += 0.05 * (np.arange(labels.polarities.shape[-1]) != negative)
            labels.polarities[number] /= labels.polarities[number].sum(-1, keepdims=True)


def pseudo_labels(
    texts: Sequence[str],
    alone: ClauseLabels,
    context: Context,
    reviews: Sequence[np.ndarray],
    labels: np.ndarray,
    negative: int | None,
    general: int | None,
) -> ClauseLabels:
    """For the clauses `texts`, from the folds' reading of each `alone`.

    `reviews` are the labelled ones, as numbers of clauses, and `labels` theirs. `negative` is a polarity's number,
    and `general` the overall aspect's.
    """
    mentions = _mentions(alone, context, reviews)
    named = (mentions > 0.5) & (np.arange(mentions.shape[1]) != general)
    corrected = ClauseLabels(mentions, _polarities(alone, named, context, reviews, labels).copy())
    if general is not None:
        _add_verdicts(corrected, general, alone, context)
    if negative is not None:
        _clear_denied_faults(corrected, texts, negative, alone, context)
    return corrected
