"""Vectors of the key terms, from the encoder: each term's own, and the mean of those of its clauses."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from aspectkit.pipeline.discovery._terms import COMMON_ASPECTS, CUES, Term

Encode = Callable[[Sequence[str]], np.ndarray]

CLAUSES_OF_A_TERM = 6  # with the number of terms, this bounds the encoder's work
_PRAISE = ("good", "great", "excellent", "amazing", "perfect", "nice")
_BLAME = ("bad", "terrible", "awful", "horrible", "worst", "poor")
_WHITENING_RIDGE = 20  # about the tenth eigenvalue for 500 terms of real reviews; a few terms are hardly whitened
_INVERSE_REGULARISATION = 10  # the first value tried


class TermVectors:
    """`own` and `context` are [terms, width], of length 1.

    They have lost the direction of polarity, so that "cheap" is near "expensive". The directions that many terms share
    are shrunk, so that "brakes" is not near "gearbox". `thingness` is the probability that a term is a thing that
    reviewers judge, and no verdict, time, place or person.
    """

    def __init__(self, terms: Sequence[Term], encode: Encode) -> None:
        self._encoder = encode
        self._encoded: dict[str, np.ndarray] = {}
        own = self._encode([term.text for term in terms])
        self._centre = own.mean(0)
        self.thingness = _thingness(own, self._encode)
        polarity = normalize([self._encode(_PRAISE).mean(0) - self._encode(_BLAME).mean(0)])
        without_polarity = np.eye(own.shape[1]) - polarity.T @ polarity
        both = np.vstack([normalize(own - self._centre), normalize(_contexts(terms, encode))]) @ without_polarity
        whitening = _whitening(both)
        self._projection = without_polarity @ whitening
        self.own, self.context = np.split(normalize(both @ whitening), 2)

    def of(self, words: Sequence[str]) -> np.ndarray:
        """Vectors of other words, to compare with `own` and `context`."""
        return normalize((self._encode(words) - self._centre) @ self._projection)

    def _encode(self, words: Sequence[str]) -> np.ndarray:
        """Each word is read once."""
        if new := [word for word in words if word not in self._encoded]:
            self._encoded.update(zip(new, self._encoder(new), strict=True))
        return np.array([self._encoded[word] for word in words])


def _contexts(terms: Sequence[Term], encode: Encode) -> np.ndarray:
    sample = dict.fromkeys(clause for term in terms for clause in term.clauses[:CLAUSES_OF_A_TERM])
    encoded = encode(list(sample))
    vectors = dict(zip(sample, normalize(encoded - encoded.mean(0)), strict=True))
    return np.array([np.mean([vectors[text] for text in term.clauses if text in vectors], axis=0) for term in terms])


def _whitening(vectors: np.ndarray) -> np.ndarray:
    """Regularised ZCA whitening, which evens out the strongest directions and leaves the weak ones as they are."""
    variances, directions = np.linalg.eigh(vectors.T @ vectors)
    return directions / np.sqrt(1 + variances / _WHITENING_RIDGE) @ directions.T


def _thingness(vectors: np.ndarray, encode: Encode) -> np.ndarray:
    """The classifier learns from English and Chinese words, and the encoder carries it to other languages."""
    things = [*CUES["things"].split(), *(word for aspect in COMMON_ASPECTS for word in aspect.words)]
    examples = encode([*things, *CUES["others"].split()])
    centre = examples.mean(0)
    classifier = LogisticRegression(C=_INVERSE_REGULARISATION, class_weight="balanced")
    classifier.fit(normalize(examples - centre), np.arange(len(examples)) < len(things))
    return classifier.predict_proba(normalize(vectors - centre))[:, 1]
