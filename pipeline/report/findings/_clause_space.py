"""Vectors for clauses, learnt from the export alone, so that nothing is downloaded and no subject is known before."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import rjieba
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from aspectkit.features.text._text import clauses, normalise

HAN = re.compile("[\u3400-\u9fff]")
_STRETCH = re.compile("[\u3400-\u9fff]+|[^\\W\\d_\u3400-\u9fff]+(?:['’][a-z]+)?")
_WIDTH = 100
_MOST_UNITS = 20_000
_MOST_WORDS = 40  # of a clause
_STEM = 5  # letters
_NEIGHBOUR = 0.5  # the weight, in a clause's vector, of the clause on either side


def _words(text: str) -> list[str]:
    stretches = _STRETCH.findall(text)
    return [word for part in stretches for word in (rjieba.cut(part) if HAN.match(part) else [part])][:_MOST_WORDS]


def _units(words: list[str]) -> list[str]:
    """Words, with the parts that their kin share: Chinese characters, or else the first letters."""
    parts = [part for word in words for part in (word if HAN.match(word) else [word[:_STEM]])]
    return words + parts


@dataclass(frozen=True)
class Clauses:
    """In the order of their texts. `reviews` says whose each is, and `spans` where it stands."""

    reviews: np.ndarray
    spans: np.ndarray
    words: list[list[str]]

    @classmethod
    def of(cls, texts: Sequence[str], reviews: Iterable[int]) -> "Clauses":
        places = []
        words = []
        for review in reviews:
            lowered = normalise(texts[review]).lower()
            for start, end in clauses(texts[review]):
                if found := _words(lowered[start:end]):
                    places.append((review, start, end))
                    words.append(found)
        table = np.array(places, dtype=np.int64).reshape(-1, 3)
        return cls(table[:, 0], table[:, 1:], words)

    def __len__(self) -> int:
        return len(self.words)

    def neighbours(self, distance: int) -> sparse.csr_array:
        """[clauses, clauses], with 1 for two that stand this far apart in one review."""
        (first,) = np.nonzero(self.reviews[distance:] == self.reviews[:-distance])
        following = sparse.csr_array((np.ones(len(first), np.float32), (first, first + distance)), (len(self),) * 2)
        return following + following.T


def _topicality(units: sparse.csr_array, nearby: sparse.csr_array) -> np.ndarray:
    """How much each unit foretells of the clauses around it. A subject, such as "voucher", does; "anyway" does not."""
    pairs = (units.T @ (nearby > 0).astype(np.float32)).tocoo()
    expected = pairs.sum(1)[pairs.row] * pairs.sum(0)[pairs.col] / max(pairs.data.sum(), 1)
    surprise = pairs.data * np.log(pairs.data / expected)
    is_telling = (pairs.data >= 3) & (pairs.data > 3 * expected) & (surprise - pairs.data + expected > 5)
    return np.bincount(pairs.row, is_telling * surprise, units.shape[1]) / (units.sum(0) + 10)


def _embedding(pairs: sparse.coo_array) -> np.ndarray:
    """The SVD of shifted positive pointwise mutual information (Levy and Goldberg, 2014)."""
    totals = pairs.sum(1)
    context = totals**0.75 / (totals**0.75).sum()
    pairs.data = (np.log(pairs.data / totals[pairs.row] / context[pairs.col]) - 0.5).clip(0)
    pairs.eliminate_zeros()
    left, strengths, _ = randomized_svd(pairs.tocsr(), min(_WIDTH, pairs.shape[0]), random_state=0)
    vectors = normalize(left * np.sqrt(strengths))
    return normalize(vectors - vectors.mean(0))


@dataclass(frozen=True)
class ClauseSpace:
    """`vectors` has a row for each of the `counter`'s units. `learnt_from` are the clauses of the complaints."""

    counter: CountVectorizer
    vectors: np.ndarray
    learnt_from: Clauses

    @classmethod
    def learn(cls, found: Clauses, complaining: np.ndarray) -> "ClauseSpace":
        """Raises ValueError if no word comes three times."""
        counter = CountVectorizer(analyzer=_units, min_df=3, max_features=_MOST_UNITS, binary=True, dtype=np.float32)
        units = sparse.csr_array(counter.fit_transform(found.words))
        nearby = (found.neighbours(1) + found.neighbours(2)) @ units
        topicality = _topicality(units, nearby)
        emphasis = sparse.diags_array(np.where(complaining, 3, 1), dtype=np.float32)
        vectors = _embedding((units.T @ emphasis @ (units + 0.7 * nearby)).tocoo())
        rarity = 0.02 / (0.02 + units[complaining].mean(0))
        weights = rarity * np.minimum(0.3 + np.sqrt(topicality) / 2, 1.5)
        complaints = Clauses(
            found.reviews[complaining], found.spans[complaining], [found.words[n] for n in np.flatnonzero(complaining)]
        )
        return cls(counter, (vectors * weights[:, None]).astype(np.float32), complaints)

    def _directions(self, found: Clauses) -> tuple[np.ndarray, np.ndarray]:
        words = CountVectorizer(analyzer=list, binary=True, dtype=np.float32)
        counts = words.fit_transform(found.words)
        parts = sparse.csr_array(self.counter.transform([word] for word in words.get_feature_names_out()))
        own = counts @ (parts @ self.vectors / np.sqrt(np.maximum(parts.sum(1), 1))[:, None])
        return normalize(own + _NEIGHBOUR * (found.neighbours(1) @ own)), np.linalg.norm(own, axis=1)

    @cached_property
    def _centre(self) -> np.ndarray:
        return self._directions(self.learnt_from)[0].mean(0)

    def embed(self, found: Clauses) -> tuple[np.ndarray, np.ndarray]:
        """A unit vector for each clause, and how much the clause itself says."""
        directions, substance = self._directions(found)
        return normalize(directions - self._centre), substance
