"""What some texts are like, so that a model can tell when it is given another sort."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aspectkit.features.text._text import normalise

_TERM = re.compile(r"[\u3400-\u9fff]|[^\W\d_\u3400-\u9fff]+")
_SAMPLE, _CHARACTERS, _COMMON_TERMS = 4000, 1000, 300
_FEWEST_TEXTS = 20
_LEAST_COVERAGE = 0.8  # as a share of the training text's own


def _terms(texts: Sequence[str]) -> Counter[str]:
    return Counter(term for text in texts for term in _TERM.findall(normalise(text[:_CHARACTERS]).lower()))


def _sample(texts: Sequence[str]) -> list[str]:
    return [text for text in texts[:: len(texts) // _SAMPLE + 1] if text.strip()]


def _coverage(common: Sequence[str], terms: Counter[str]) -> float:
    return sum(terms[term] for term in common) / max(terms.total(), 1)


@dataclass(frozen=True)
class TextProfile:
    """Nine texts in ten are from `shortest` to `longest` characters. The `common` terms have this `coverage`."""

    shortest: int
    longest: int
    common: Sequence[str]
    coverage: float

    @classmethod
    def of(cls, texts: Sequence[str]) -> "TextProfile":
        sample = _sample(texts) or [""]
        shortest, longest = np.percentile([len(text) for text in sample], [5, 95]).astype(int).tolist()
        # Half of the texts choose the terms and the others measure them, or few texts would cover themselves too well.
        common = [term for term, count in _terms(sample[::2]).most_common(_COMMON_TERMS) if count > 2]
        return cls(shortest, longest, common, round(_coverage(common, _terms(sample[1::2])), 4))

    def differences(self, texts: Sequence[str]) -> list[str]:
        """How these texts are unlike the profile's, in words."""
        if len(sample := _sample(texts)) < _FEWEST_TEXTS:
            return []
        differences = []
        median = int(np.median([len(text) for text in sample]))
        if not self.shortest / 2 <= median <= self.longest * 2:
            differences.append(f"a usual one has {median:,} characters, against {self.shortest:,} to {self.longest:,}")
        if (coverage := _coverage(self.common, _terms(sample))) < _LEAST_COVERAGE * self.coverage:
            shares = f"{coverage:.0%} of them, against {self.coverage:.0%}"
            differences.append(f"its commonest words make up {shares}, as in another language or domain")
        return differences
