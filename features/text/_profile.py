"""A profile of a model's training text, by which it knows the texts that are unlike it, or that it cannot read."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.text._language import language_of
from aspectkit.features.text._text import normalise

_TERM = re.compile(r"[\u3400-\u9fff]|[^\W\d_\u3400-\u9fff]+")
_SAMPLE, _CHARACTERS, _COMMON_TERMS = 4000, 1000, 300
_FEWEST_TEXTS, _FEWEST_REFUSED = 20, 8  # fewer texts say too little of their file, to warn and to refuse
# The common terms' share of a text, over their share of the training text. Below the first, a file is of another
# sort. Below the second, a text's language is looked up.
_UNLIKE_COVERAGE, _DOUBTFUL_COVERAGE = 0.8, 1 / 3
_GLANCE, _TELLING_CHARACTERS = 50, 300  # the start of a text shows its language
_TELLING_TERMS = 8  # the language of a shorter text is often mistaken
_LEAST_IN_SCRIPT = 0.25  # low, since brands and borrowed words keep their own script
_STRAY = 0.03  # a script or language with a smaller share of the training text has not been learnt


def _terms(texts: Iterable[str]) -> Counter[str]:
    return Counter(term for text in texts for term in _TERM.findall(normalise(text[:_CHARACTERS]).lower()))


def _sample(texts: Sequence[str]) -> list[str]:
    return [text for text in texts[:: len(texts) // _SAMPLE + 1] if text.strip()]


def _coverage(common: Sequence[str], terms: Counter[str]) -> float:
    return sum(terms[term] for term in common) / max(terms.total(), 1)


def _script(term: str) -> str:
    """Such as LATIN, CYRILLIC or CJK."""
    return unicodedata.name(term[0], "").partition(" ")[0]


@dataclass(frozen=True)
class TextProfile:
    """Nine texts in ten are from `shortest` to `longest` characters. The `common` terms have this `coverage`.

    The texts are `mixed` if they are in several languages, and then no text counts as foreign.
    """

    shortest: int
    longest: int
    common: Sequence[str]
    coverage: float
    mixed: bool = False

    @classmethod
    def of(cls, texts: Sequence[str]) -> "TextProfile":
        sample = _sample(texts) or [""]
        shortest, longest = np.percentile([len(text) for text in sample], [5, 95]).astype(int).tolist()
        # Half of the texts choose the terms and the others measure them, or few texts would cover themselves too well.
        common = [term for term, count in _terms(sample[::2]).most_common(_COMMON_TERMS) if count > 2]
        profile = cls(shortest, longest, common, round(_coverage(common, _terms(sample[1::2])), 4))
        foreign = _terms(text for text in sample if not profile.reads(text))
        return replace(profile, mixed=foreign.total() > _STRAY * _terms(sample).total())

    @cached_property
    def _common(self) -> frozenset[str]:
        return frozenset(self.common)

    @cached_property
    def _scripts(self) -> set[str]:
        counts = Counter(map(_script, self.common))
        return {script for script, count in counts.items() if count >= _STRAY * len(self.common)}

    @cached_property
    def _language(self) -> str:
        return language_of([" ".join(self.common)])

    def reads(self, text: str) -> bool:
        """Whether the text is in the profile's script and language. For most, a glance at the start settles it."""
        terms = _TERM.findall(text[:_GLANCE].lower())
        known = "".join(filter(self._common.__contains__, terms))
        return len(known) > self.coverage / 2 * len("".join(terms)) or self.reads_together([text])

    def reads_together(self, texts: Sequence[str]) -> bool:
        starts = [text[:_TELLING_CHARACTERS] for text in texts]
        terms = _TERM.findall(normalise(" ".join(starts)).lower())
        if self.mixed or not self.common or not terms:
            return True
        known = sum(map(self._common.__contains__, terms)) / len(terms)
        in_script = sum(_script(term) in self._scripts for term in terms) / len(terms)
        if in_script < _LEAST_IN_SCRIPT:
            return False
        plain = known >= _DOUBTFUL_COVERAGE * self.coverage and in_script > 1 - _LEAST_IN_SCRIPT
        return plain or len(terms) < _TELLING_TERMS or language_of(starts) == self._language

    def refuse_foreign(self, texts: Sequence[str], source: str) -> None:
        if len(sample := _sample(texts)) >= _FEWEST_REFUSED and not self.reads_together(sample):
            raise InputError(
                f"{source}: the model cannot read these reviews, as it learnt from another language. Use a model of "
                "their language, or `aspectkit analyse` without --model. If languages are mixed, split the reviews."
            )

    def differences(self, texts: Sequence[str]) -> list[str]:
        """How these texts are unlike the profile's, in words."""
        if len(sample := _sample(texts)) < _FEWEST_TEXTS:
            return []
        differences = []
        median = int(np.median([len(text) for text in sample]))
        if not self.shortest / 2 <= median <= self.longest * 2:
            differences.append(f"a usual one has {median:,} characters, against {self.shortest:,} to {self.longest:,}")
        if (coverage := _coverage(self.common, _terms(sample))) < _UNLIKE_COVERAGE * self.coverage:
            shares = f"{coverage:.0%} of them, against {self.coverage:.0%}"
            differences.append(f"its commonest words make up {shares}, as in another language or domain")
        return differences
