"""Key terms: the words and phrases that the reviews use more than their language does."""

import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import rjieba
import wordfreq

from aspectkit.features.labels._description import read_description
from aspectkit.features.text._text import clauses, normalise
from aspectkit.pipeline.suggest._words import words_of

COMMON_ASPECTS = read_description(Path(__file__).with_name("common.toml")).aspects
CUES = tomllib.loads(Path(__file__).with_name("cues.toml").read_text(encoding="utf-8"))
MAX_TERMS = 500
_CLAUSE_CHARACTERS = 120  # the encoder reads no more of one
_UNLISTED_FREQUENCY = 1e-6  # where wordfreq's small lists end
_FUNCTION_WORD_FREQUENCY = 1e-3
# These were set by hand, on the training files that benchmarks/discovery.py reads.
_MIN_KEYNESS = 2
_MIN_PHRASE_COUNT = 5
_MIN_PHRASE_SHARE = 0.4  # of the occurrences of its commoner word
_MIN_SHARE_AFTER_DETERMINER = 0.15

_NOUN_TAGS = ("n", "vn", "an", "v", "l", "x")  # many aspects are verbs to jieba, such as 装修 and 操控


@dataclass(frozen=True)
class Term:
    """A word or phrase, and the distinct clauses that have it, in the order of the reviews."""

    text: str
    clauses: list[str]
    is_noun: bool

    def example(self) -> str:
        """A clause of middling length, which says more than the term and is quick to read."""
        return sorted(self.clauses, key=len)[len(self.clauses) // 3]


def is_chinese(word: str) -> bool:
    return "\u3400" <= word[0] <= "\u9fff"


def words_pattern(words: Iterable[str]) -> re.Pattern[str]:
    """It finds terms in lower-case text in normal form. Chinese is found anywhere, and other words whole."""
    patterns = (word if is_chinese(word) else rf"(?<!\w){word}(?!\w)" for word in words)  # terms are only letters
    return re.compile("|".join(patterns).replace(" ", r"\W+") or "(?!)")


def key_terms(reviews: Sequence[str], language: str) -> list[Term]:
    """The commonest first. A repeated clause counts once, so that a stock phrase or a spammer weighs little."""
    general = wordfreq.get_frequency_dict(language, "small")
    texts = {tuple(words_of(normalise(clause))): clause for review in reviews for clause in _clauses(review)}
    phrases = _phrases(texts, general)
    determiners = CUES["determiners"].get(language, ())
    having: dict[str, list[str]] = {}
    after_determiner: Counter[str] = Counter()
    for words, clause in texts.items():
        terms = list(_joined(words, phrases))
        for term in dict.fromkeys(terms):
            having.setdefault(term, []).append(clause)
        after_determiner.update(term for before, term in pairwise(terms) if before in determiners)
    total = sum(map(len, texts))

    def is_key(term: str) -> bool:
        frequency = general.get(term.casefold(), _UNLISTED_FREQUENCY)
        is_word = len(term) > 1 and frequency < _FUNCTION_WORD_FREQUENCY
        return is_word and len(having[term]) / total >= _MIN_KEYNESS * frequency

    def is_noun(term: str) -> bool:
        if is_chinese(term):
            return rjieba.tag(term)[-1][1] in _NOUN_TAGS
        return not determiners or after_determiner[term] >= _MIN_SHARE_AFTER_DETERMINER * len(having[term])

    commonest = sorted(filter(is_key, having), key=lambda term: (-len(having[term]), term))[:MAX_TERMS]
    return [Term(term, having[term], is_noun(term)) for term in commonest]


def _clauses(review: str) -> Iterator[str]:
    for start, end in clauses(review):
        for first in range(start, end, _CLAUSE_CHARACTERS):
            yield review[first : min(first + _CLAUSE_CHARACTERS, end)]


def _phrases(clause_words: Collection[Sequence[str]], general: dict[str, float]) -> set[tuple[str, ...]]:
    """The pairs of words that count as one: those of the common aspects, and collocations such as "front desk"."""
    counts = Counter(word for words in clause_words for word in words)
    pairs = Counter(pair for words in clause_words for pair in pairwise(words))
    phrases = {tuple(word.split()) for aspect in COMMON_ASPECTS for word in aspect.words}
    for pair, count in pairs.items():
        if count < max(_MIN_PHRASE_COUNT, _MIN_PHRASE_SHARE * max(counts[word] for word in pair)):
            continue
        if not any(is_chinese(word) or general.get(word, 0) >= _FUNCTION_WORD_FREQUENCY for word in pair):
            phrases.add(pair)
    return phrases


def _joined(words: Sequence[str], phrases: set[tuple[str, ...]]) -> Iterator[str]:
    position = 0
    while position < len(words):
        length = 2 if tuple(words[position : position + 2]) in phrases else 1
        yield " ".join(words[position : position + length])
        position += length
