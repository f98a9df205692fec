"""The distinct clauses of some reviews, as words."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import rjieba
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from aspectkit.features.text._text import clauses, normalise

_HAN = "\u3400-\u9fff"
_RUN = re.compile(rf"([{_HAN}]+)|([^\W\d_{_HAN}]+(?:'t\b)?)")
_MAX_WORDS = 40  # of one clause, since pairs of words are counted


def is_chinese(word: str) -> bool:
    return "\u3400" <= word[0] <= "\u9fff"


def words_of(text: str) -> list[str]:
    """`text` is in normal form. jieba sees only Chinese, since it would cut a word such as "atención" at its accent."""
    words: list[str] = []
    for chinese, other in _RUN.findall(text.lower().replace("’", "'")):
        words += rjieba.cut(chinese) if chinese else [other]
    return words


@dataclass(frozen=True)
class Clauses:
    """For each distinct clause: its text as first written, its words, and how often it occurs."""

    texts: list[str]
    words: list[tuple[str, ...]]
    repeats: list[int]

    @classmethod
    def of(cls, reviews: Sequence[str]) -> "Clauses":
        texts: dict[tuple[str, ...], str] = {}
        repeats: Counter[tuple[str, ...]] = Counter()
        for review in reviews:
            normal = normalise(review)
            for start, end in clauses(review):
                words = words_of(normal[start:end])
                for first in range(0, len(words), _MAX_WORDS):
                    piece = tuple(words[first : first + _MAX_WORDS])
                    texts.setdefault(piece, review[start:end])
                    repeats[piece] += 1
        return cls(list(texts.values()), list(texts), list(repeats.values()))

    @cached_property
    def counts(self) -> Counter[str]:
        """A repeated clause counts once, so that a stock phrase or a spammer weighs little."""
        return Counter(word for words in self.words for word in words)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.counts)}

    @cached_property
    def _by_word(self) -> sparse.csc_array:
        vectorizer = CountVectorizer(analyzer=set, vocabulary=self._numbers, dtype=float)
        return sparse.csc_array(vectorizer.transform(self.words))

    def by_clause(self, vocabulary: Sequence[str]) -> sparse.csc_array:
        """[clauses, vocabulary]: 1 where the clause has the word."""
        return self._by_word[:, [self._numbers[word] for word in vocabulary]]
