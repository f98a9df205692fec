"""Which words are opinions, and which name the things that opinions are about: their targets."""

import tomllib
from collections import Counter
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import rjieba
import wordfreq

from aspectkit.errors import InputError
from aspectkit.pipeline.discovery._clauses import Clauses

_MIN_CUE_SHARE = 0.005  # of all words, for the reviews to be in that language
_UNLISTED_FREQUENCY = 1e-6  # where wordfreq's small lists end
_FUNCTION_WORD_FREQUENCY = 1e-3
_MIN_KEYNESS = 2
_MIN_VERB_KEYNESS = 15
_MIN_SHARE_AFTER_ARTICLE = 0.15
_MIN_SHARE_AFTER_CHOICE = 0.07
_REACH = 3  # words from a target to its opinion, or from a choice to what is chosen

_NOUN_TAGS = ("n", "vn", "an", "nz", "nr", "ns", "x", "eng")
_ADJECTIVE_TAGS = ("a", "ad", "z")


@dataclass(frozen=True)
class Cues:
    """One language of cues.toml."""

    language: str
    degree: frozenset[str]
    copulas: frozenset[str]
    articles: frozenset[str]
    choices: frozenset[str]
    fillers: frozenset[str]


@dataclass(frozen=True)
class Targets:
    """The key words of the reviews. `judged` says how often an opinion is given of each noun.

    `chosen` are the nouns that people order or buy.
    """

    nouns: frozenset[str]
    chosen: frozenset[str]
    opinions: frozenset[str]
    judged: Counter[str]
    counts: Counter[str]

    def strength(self, noun: str) -> float:
        """How often it is judged, times the share of its mentions that this is."""
        return self.judged[noun] ** 2 / (self.counts[noun] + 2)


def find_targets(clauses: Clauses, source: str) -> Targets:
    cues = _cues_of(clauses.counts, source)
    keyness = _keyness(clauses.counts, cues)
    opinions = _opinions(clauses, cues)
    nouns = _nouns(clauses, cues, keyness) - opinions
    after_choice = _share_after(clauses, cues.choices, _REACH)
    chosen = {word for word in nouns if after_choice.get(word, 0) >= _MIN_SHARE_AFTER_CHOICE}
    judged = _count_judged(clauses, cues, nouns, opinions)
    return Targets(frozenset(nouns), frozenset(chosen), frozenset(opinions & keyness.keys()), judged, clauses.counts)


def _count_judged(clauses: Clauses, cues: Cues, nouns: set[str], opinions: set[str]) -> Counter[str]:
    signs = opinions | cues.degree | cues.copulas
    judged: Counter[str] = Counter()
    for words in clauses.words:
        for position, word in enumerate(words):
            if word not in nouns:
                continue
            following = [other for other in words[position + 1 :][:_REACH] if other in signs or other in nouns]
            predicative = bool(following) and following[0] in signs  # "the staff were rude"
            attributive = cues.language != "zh" and position > 0 and words[position - 1] in opinions  # "rude staff"
            if predicative or attributive:
                judged[word] += 1
    return judged


@cache
def _all_cues() -> list[Cues]:
    tables = tomllib.loads(Path(__file__).with_name("cues.toml").read_text(encoding="utf-8"))
    return [
        Cues(language, **{role: frozenset(words.split()) for role, words in table.items()})
        for language, table in tables.items()
    ]


def _cues_of(counts: Counter[str], source: str) -> Cues:
    """Those of the language that most of the text is in."""

    def hits(cues: Cues) -> int:
        return sum(counts[word] for word in cues.degree | cues.copulas | cues.articles)

    known = [cues for cues in _all_cues() if any(counts[word] for word in cues.degree | cues.copulas)]
    best = max(known, key=hits, default=None)
    if best is None or hits(best) < _MIN_CUE_SHARE * counts.total():
        languages = ", ".join(cues.language for cues in _all_cues())
        raise InputError(f"{source}: this reads as no opinions in a language that `discover` knows ({languages}).")
    return best


def _keyness(counts: Counter[str], cues: Cues) -> dict[str, float]:
    """For each key word, how many times as common it is in these reviews as in the language at large."""
    general = wordfreq.get_frequency_dict(cues.language, "small")
    shortest = 2 if cues.language == "zh" else 3
    grammar = cues.degree | cues.copulas | cues.articles | cues.fillers
    total = counts.total()
    keyness = {}
    for word, count in counts.items():
        frequency = general.get(word.casefold(), _UNLISTED_FREQUENCY)
        ratio = count / total / frequency
        if len(word) >= shortest and frequency < _FUNCTION_WORD_FREQUENCY and ratio >= _MIN_KEYNESS:
            keyness[word] = ratio
    return {word: ratio for word, ratio in keyness.items() if word not in grammar}


def _share_after(clauses: Clauses, cue_words: frozenset[str], reach: int = 1) -> dict[str, float]:
    """For each word that ever follows one of the cue words, the share of its occurrences that do."""
    after: Counter[str] = Counter()
    for words in clauses.words:
        for position, word in enumerate(words):
            if not cue_words.isdisjoint(words[max(position - reach, 0) : position]):
                after[word] += 1
    return {word: count / clauses.counts[word] for word, count in after.items()}


@lru_cache(maxsize=100_000)
def _tag(word: str) -> str:
    return rjieba.tag(word)[-1][1]


def _opinions(clauses: Clauses, cues: Cues) -> set[str]:
    after_degree = _share_after(clauses, cues.degree)
    if cues.language != "zh":
        after_article = _share_after(clauses, cues.articles)
        after_copula = _share_after(clauses, cues.copulas)
        graded = {word for word, share in after_degree.items() if share > 0.02 + 0.2 * after_article.get(word, 0)}
        return graded | {word for word, share in after_copula.items() if share > 0.1 + after_article.get(word, 0)}
    # jieba often leaves the adverb on its adjective, as in 很快 and 太贵.
    graded = {word for word, share in after_degree.items() if share > 0.08}
    fused = {word for word in clauses.counts if word[0] in "很太挺不" or word[-1] in "很太挺"}
    return graded | fused | {word for word in clauses.counts if _tag(word) in _ADJECTIVE_TAGS}


def _nouns(clauses: Clauses, cues: Cues, keyness: dict[str, float]) -> set[str]:
    if cues.language == "zh":
        # Many aspects are verbs to jieba, such as 装修 and 操控. Unlike 觉得, they have a high keyness.
        verbs = {word for word in keyness if _tag(word) == "v" and keyness[word] >= _MIN_VERB_KEYNESS}
        return verbs | {word for word in keyness if _tag(word) in _NOUN_TAGS}
    if not cues.articles:
        return set(keyness)
    after_article = _share_after(clauses, cues.articles)
    return {word for word in keyness if after_article.get(word, 0) >= _MIN_SHARE_AFTER_ARTICLE}
