"""The phrases of complaints: which are typical of them, and which name a cluster of their clauses."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import rjieba
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from aspectkit.pipeline.report.findings._clause_space import HAN

NEARLY_ALL = 0.85  # where a larger share of the text complains, there is nothing to tell complaints from
_NEGATIONS = {"no", "not", "never", "cannot", "without", "too", "不", "没", "没有", "太", "不能", "只能", "不让"}
# jieba's tags for particles, conjunctions, prepositions, adverbs, pronouns, numbers and the like.
_FILLER_TAGS = "ucpdryefmqt"
_PHRASES_IN_A_NAME = 3


def _phrases(words: list[str]) -> list[str]:
    return [" ".join(words[start : start + size]) for size in (1, 2, 3) for start in range(len(words) - size + 1)]


def _is_negation(word: str) -> bool:
    return word in _NEGATIONS or word.endswith(("n't", "n’t"))


@lru_cache(maxsize=4096)
def _is_filler(word: str) -> bool:
    if not HAN.match(word):
        return word in ENGLISH_STOP_WORDS or len(word) < 3 or _is_negation(word)
    tags = [tag for _, tag in rjieba.tag(word)]
    return all(tag[0] in _FILLER_TAGS for tag in tags) or word in ("是", "有", "时候", "有点") or _is_negation(word)


def _stands_alone(words: list[str]) -> bool:
    """Whether a phrase neither opens nor ends with a filler. It may open with a negation."""
    if _is_negation(words[0]):
        return len(words) > 1 and (not _is_filler(words[-1]) or words[-1] == "用")
    return not _is_filler(words[0]) and not _is_filler(words[-1]) and len("".join(words)) > 1


@dataclass(frozen=True)
class Phrases:
    """Runs of one to three words. `counts` is [clauses of complaints, phrases]; a key phrase is typical of those."""

    words: list[list[str]]
    counts: sparse.csr_array
    are_key: np.ndarray

    @classmethod
    def of(cls, clauses: list[list[str]], complaining: np.ndarray) -> "Phrases | None":
        """None if no word comes three times."""
        counter = CountVectorizer(analyzer=_phrases, min_df=3, binary=True, dtype=np.float32)
        try:
            counts = sparse.csr_array(counter.fit_transform(clauses))
        except ValueError:
            return None
        in_complaints = counts[complaining].sum(0)
        usual = (in_complaints.sum() + 1) / (counts.sum() + 2)
        share = (in_complaints + 2 * usual) / (counts.sum(0) + 2)
        has_thrice_the_odds = share / (1 - share) > 3 * usual / (1 - usual)
        are_key = (in_complaints >= 4) & (has_thrice_the_odds | (complaining.mean() > NEARLY_ALL))
        return cls([phrase.split() for phrase in counter.get_feature_names_out()], counts[complaining], are_key)

    @cached_property
    def _totals(self) -> np.ndarray:
        return self.counts.sum(0)

    def _telling(self, inside: np.ndarray) -> tuple[list[int], np.ndarray]:
        """The phrases that are common in these clauses and rare outside them, the best first, and all the counts."""
        counts = self.counts[inside].sum(0)
        is_common = counts >= max(3, inside.sum() / 15)
        is_special = counts * len(inside) >= min(5 * inside.sum(), len(inside) / 2) * self._totals
        merit = counts * np.sqrt(counts / (self._totals + 3)) * np.where(self.are_key, 2, 1)
        numbers = [n for n in np.flatnonzero(is_common & is_special).tolist() if _stands_alone(self.words[n])]
        return sorted(numbers, key=lambda number: -merit[number]), counts

    def leading(self, inside: np.ndarray) -> int | None:
        """The best phrase of these clauses, if most of them hold it."""
        numbers, counts = self._telling(inside)
        return numbers[0] if numbers and counts[numbers[0]] > 0.6 * inside.sum() else None

    def telling_words(self, inside: np.ndarray) -> int:
        numbers, counts = self._telling(inside)
        return max(sum(len(self.words[n]) == 1 and counts[n] >= inside.sum() / 10 for n in numbers), 1)

    def name(self, inside: np.ndarray) -> list[str]:
        """A few phrases, none within another. A longer one takes the place of its part if it is half as common."""
        numbers, counts = self._telling(inside)
        chosen: dict[str, float] = {}
        for number in numbers[:30]:
            words = self.words[number]
            phrase = ("" if HAN.match(words[0]) else " ").join(words)
            parts = [other for other in chosen if other in phrase]
            if any(phrase in other for other in chosen) or any(chosen[part] > 2 * counts[number] for part in parts):
                continue
            if parts:
                chosen = {phrase if other in parts else other: count for other, count in chosen.items()}
            elif len(chosen) < _PHRASES_IN_A_NAME:
                chosen[phrase] = counts[number]
        return list(chosen)
