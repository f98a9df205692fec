"""The texts that stand for a described aspect, and the queries that the head compares each word piece with."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aspectkit.features.labels._description import Aspect
from aspectkit.features.text._text import normalise

SUMMARIES = 4  # the queries that come before an aspect's phrases and terms
MOST_CUES = 64  # further phrases and terms are only matched letter for letter
CATCH_ALL = Aspect("other", {}, "any opinion that fits nowhere else")

_CATCH_ALL_NAME = re.compile(r"(^|[/#])(others?( comments)?|misc|miscellaneous|其[他它])$", re.IGNORECASE)
_BETWEEN_PHRASES = re.compile(r"[,.;:()/，。；：、（）]|\b(?:and|or|such as|including)\b|以及|[和或与及]")
_SPACED_LETTER = r"[^\W\u2e80-\U0010ffff]"
_SHARED = 0.9  # of the aspects' mean is taken from each; not all, so that twins keep a direction


def _is_spaced(word: str) -> bool:
    return word[0] < "\u2e80"


def _pattern(words: Iterable[str]) -> re.Pattern[str]:
    """Finds the words at the start of longer ones, unless they are as short as "ad".

    Each looks behind itself only once it has matched, so that `re` can skip to the places where one may start.
    """
    choices = []
    for word in sorted(_distinct(normalise(word).lower() for word in words), key=len, reverse=True):
        starts = f"(?<!{_SPACED_LETTER}{re.escape(word)})" if _is_spaced(word) else ""
        ends = f"(?!{_SPACED_LETTER})" if _is_spaced(word) and len(word) < 4 else ""
        choices.append(re.escape(word) + starts + ends)
    return re.compile("|".join(choices) or "(?!)")


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, texts))))


@dataclass(frozen=True)
class Cues:
    """`summaries` join name and description. `phrases` are their parts and the listed words, `terms` their words."""

    names: Sequence[str]
    summaries: Sequence[str]
    phrases: Sequence[str]
    terms: Sequence[str]

    @classmethod
    def of(cls, aspect: Aspect) -> "Cues":
        import rjieba
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        names = _distinct([re.sub("[_#]", " ", aspect.name), *aspect.titles.values()]) or (aspect.name,)
        names = tuple(name.lower() if name.isupper() else name for name in names)
        summary = ": ".join(_distinct([names[-1], aspect.description]))
        parts = [part for text in (*names, aspect.description) for part in _BETWEEN_PHRASES.split(text)]
        words = [word for word in rjieba.cut(summary.lower()) if word.isalpha() and word not in ENGLISH_STOP_WORDS]
        terms = _distinct(word for word in words if len(word) > 1 + _is_spaced(word))
        return cls(names, (summary,), _distinct([*parts, *aspect.words]) or names, terms or names)

    @property
    def encoded(self) -> list[str]:
        return [*self.names, *self.summaries, *self.phrases[:MOST_CUES], *self.terms[:MOST_CUES]]

    @cached_property
    def patterns(self) -> list[re.Pattern[str]]:
        stems = [term[: max(4, len(term) - 2)] for term in self.terms]
        return [_pattern(self.phrases), _pattern(stems)]


def with_catch_all(aspects: Sequence[Aspect]) -> list[Aspect]:
    """Without an aspect that takes what the rest leave, each of a few aspects would claim opinions on other things."""
    has_one = any(_CATCH_ALL_NAME.search(name) for one in aspects for name in (one.name, *one.titles.values()))
    return [*aspects] if has_one else [*aspects, CATCH_ALL]


def matches(aspects: Sequence[Cues], text: str, offsets: np.ndarray) -> np.ndarray:
    """[A, pieces, 2]: whether each piece of the text lies in one of the aspect's phrases, and in one of its terms."""
    found = np.zeros((len(aspects), len(offsets), 2), dtype=np.float32)
    lowered = text.lower()
    for aspect, cues in enumerate(aspects):
        for kind, pattern in enumerate(cues.patterns):
            for match in pattern.finditer(lowered):
                found[aspect, (offsets[:, 1] > match.start()) & (offsets[:, 0] < match.end()), kind] = 1
    return found


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def queries(aspects: Sequence[Cues], vectors: Mapping[str, np.ndarray], most: int = MOST_CUES) -> np.ndarray:
    """[A, SUMMARIES + 2 * cues, layers, width], of length 1. `vectors` has [layers, width] for each encoded text.

    First come an aspect's name, summary and mean phrase, as they differ from the other aspects', and its summary as
    it is. Then come its phrases and its terms, each repeated until the aspects have equally many.
    """

    def stacked(texts: Sequence[str]) -> np.ndarray:
        return np.stack([vectors[text] for text in texts[:most]]).astype(np.float32)

    names = np.stack([stacked(cues.names).mean(0) for cues in aspects])
    summaries = np.stack([stacked(cues.summaries).mean(0) for cues in aspects])
    phrases = [stacked(cues.phrases) for cues in aspects]
    terms = [stacked(cues.terms) for cues in aspects]
    own = np.stack([names, summaries, np.stack([unit(block).mean(0) for block in phrases])], 1)
    repeats = np.arange(max(map(len, [*phrases, *terms])))
    listed = [np.stack([block[repeats % len(block)] for block in blocks]) for blocks in (phrases, terms)]
    return unit(np.concatenate([own - _SHARED * own.mean(0), summaries[:, None], *listed], 1))
