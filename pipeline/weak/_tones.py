"""How each clause feels: a classifier of the encoder's vectors, whose verdicts n-grams then smooth and spread."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from aspectkit.pipeline.weak._clauses import Clauses, spread
from aspectkit.pipeline.weak._reading import Reading

_PHRASE_WEIGHT = 20
_CONTEXT_WEIGHT = 0.4
_STAR_WEIGHT = 0.25
_JUDGE_WEIGHT = 0.8
# By tone, in the order of TONES: which way it leans, and how much of an opinion it is.
_MEASURES = np.array([[-1, 1], [0, 1], [1, 1], [0, 0.2]], dtype=np.float32)


@dataclass(frozen=True)
class Tones:
    """For each clause: its `lean` from -1 to 1, its `opinion` from 0 to 1, and the `mood` of its review."""

    lean: np.ndarray
    opinion: np.ndarray
    mood: np.ndarray
    judged: bool


def _context(clauses: Clauses, lean: np.ndarray, stars: np.ndarray) -> np.ndarray:
    """How much happier than usual the clauses on each side are, and the rating. Neither repeats the encoder's slips."""
    surplus = lean - lean.mean()
    same_review = clauses.review[1:] == clauses.review[:-1]
    neighbours = np.zeros(len(lean))
    neighbours[1:] += surplus[:-1] * same_review
    neighbours[:-1] += surplus[1:] * same_review
    rated = np.isfinite(stars)
    rating = np.where(rated, stars - stars[rated].mean(), 0) if rated.any() else 0
    return _CONTEXT_WEIGHT * neighbours + _STAR_WEIGHT * rating


def find_tones(reading: Reading, stars: np.ndarray, judged: np.ndarray | None = None) -> Tones:
    """`stars` has each review's rating from 1 to 5, or NaN. `judged` is from `judged_verdicts`."""
    clauses = reading.clauses
    sample = reading.sample
    stars = stars[clauses.review]
    ngrams = clauses.ngrams(reading.phrases)
    phrase_rows = np.arange(len(clauses), ngrams.shape[0])

    classifier = LogisticRegression(C=10, class_weight="balanced", max_iter=500)
    classifier.fit(sparse.hstack([reading.phrase_vectors, ngrams[phrase_rows]], format="csr"), reading.phrase_tones)
    width = reading.sample_vectors.shape[1]
    logits = reading.sample_vectors @ classifier.coef_[:, :width].T + ngrams[sample] @ classifier.coef_[:, width:].T
    verdicts = softmax(logits + classifier.intercept_, axis=1) @ _MEASURES
    if judged is not None:
        verdicts += _JUDGE_WEIGHT * (judged - verdicts)

    known = np.concatenate([sample, phrase_rows])
    weights = np.where(known < len(clauses), 1, _PHRASE_WEIGHT)
    measures = spread(ngrams, known, np.concatenate([verdicts, _MEASURES[reading.phrase_tones]]), weights)
    measures = measures[: len(clauses)]
    measures[sample] = (measures[sample] + verdicts) / 2

    rows = np.arange(len(clauses))
    context = spread(ngrams, rows, _context(clauses, measures[:, 0], stars), np.full(len(rows), 0.2))[rows, 0]
    lean = (measures[:, 0] + context).clip(-1, 1)
    opinion = np.maximum(measures[:, 1], np.abs(lean)).clip(0.2, 1)
    mood = clauses.review_sums(lean) / (clauses.review_sums(opinion) + 0.5)
    return Tones(lean, opinion, np.where(np.isfinite(stars), (mood + (stars - 3) / 2) / 2, mood), judged is not None)
