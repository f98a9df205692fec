"""From the clauses' aspects and tones to the probabilities of a review's labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from aspectkit.features.labels._description import Aspect
from aspectkit.pipeline.weak._clauses import Clauses
from aspectkit.pipeline.weak._mentions import SURE, Mentions
from aspectkit.pipeline.weak._terms import is_overall, is_remainder
from aspectkit.pipeline.weak._tones import Tones

_NEXT_CLAUSE_WEIGHT = 0.3
_OVERALL_WEIGHT = 0.3
_MOOD_WEIGHT = 0.4
# An aspect's lean is negative below the first cut and positive above the second. Mixed feelings fall between them.
_NEGATIVE_BELOW = -0.25
_POSITIVE_ABOVE = 0.2
_SOFTNESS = 0.14


@dataclass(frozen=True)
class Teacher:
    aspects: Sequence[Aspect]
    clauses: Clauses
    mentions: Mentions
    tones: Tones

    def probabilities(self, passages: np.ndarray) -> np.ndarray:
        """[passages, A, C], with the classes of MEANINGS. A passage is a (start, end) range of one review's clauses."""
        sizes = passages[:, 1] - passages[:, 0]
        members = np.concatenate([np.arange(start, end) for start, end in passages])
        bounds = np.concatenate([[0], sizes.cumsum()])
        holds = sparse.csr_array((np.ones(len(members)), members, bounds), (len(passages), len(self.clauses)))

        mentioned = np.maximum.reduceat(self.mentions.chances[members], bounds[:-1])
        unclaimed = SURE - mentioned.max(1)
        opinions = holds @ (self.tones.opinion * (1 - self.mentions.chances.max(1)))
        for column, aspect in enumerate(self.aspects):
            if is_remainder(aspect):
                mentioned[:, column] = np.maximum(mentioned[:, column], unclaimed)
            elif is_overall(aspect):
                mentioned[:, column] = np.maximum(mentioned[:, column], 1 - np.exp(-((opinions / 3) ** 2)))

        weights = self._weights()
        mood = self.tones.mood[passages[:, 0], None]
        leans = holds @ (weights * self.tones.lean[:, None]) + _MOOD_WEIGHT * mood
        leans /= holds @ (weights * self.tones.opinion[:, None]) + _MOOD_WEIGHT
        negative = expit((_NEGATIVE_BELOW - leans) / _SOFTNESS)
        positive = expit((leans - _POSITIVE_ABOVE) / _SOFTNESS)
        polarities = np.stack([negative, 1 - negative - positive, positive], axis=-1) * mentioned[..., None]
        return np.concatenate([1 - mentioned[..., None], polarities], axis=-1).astype(np.float32)

    def _weights(self) -> np.ndarray:
        """[clauses, A]: how much a clause's tone counts for an aspect. A verdict often follows the naming clause."""
        chances = self.mentions.chances
        following = np.roll(chances, 1, axis=0) * self.clauses.continues[:, None]
        general = np.array([is_overall(aspect) or is_remainder(aspect) for aspect in self.aspects])
        return np.maximum(chances, _NEXT_CLAUSE_WEIGHT * following) + _OVERALL_WEIGHT * general
