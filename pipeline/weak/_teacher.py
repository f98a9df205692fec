"""From the clauses' aspects and tones to the probabilities of a review's labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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
# An entailment model tells opinions from facts, so with one, an aspect is neutral where little opinion is given.
# What belongs to no aspect is more often mere narrative.
_NEUTRAL_BELOW = 0.35
_REMAINDER_NEUTRAL_BELOW = 0.5
_NEUTRAL_SOFTNESS = 0.08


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

        polarities = self._polarities(holds, self.tones.mood[passages[:, 0], None]) * mentioned[..., None]
        return np.concatenate([1 - mentioned[..., None], polarities], axis=-1).astype(np.float32)

    def _polarities(self, holds: Any, mood: np.ndarray) -> np.ndarray:
        """[passages, A, 3], for an aspect that is mentioned. `holds` [passages, clauses] marks each one's clauses."""
        weights = self._weights()
        opinions = holds @ (weights * self.tones.opinion[:, None])
        leans = (holds @ (weights * self.tones.lean[:, None]) + _MOOD_WEIGHT * mood) / (opinions + _MOOD_WEIGHT)
        if not self.tones.judged:
            negative = expit((_NEGATIVE_BELOW - leans) / _SOFTNESS)
            positive = expit((leans - _POSITIVE_ABOVE) / _SOFTNESS)
            return np.stack([negative, 1 - negative - positive, positive], axis=-1)
        cuts = [_REMAINDER_NEUTRAL_BELOW if is_remainder(aspect) else _NEUTRAL_BELOW for aspect in self.aspects]
        neutral = expit((cuts - opinions / (holds @ weights).clip(1e-9)) / _NEUTRAL_SOFTNESS)
        positive = (1 - neutral) * expit(leans / _SOFTNESS)
        return np.stack([1 - neutral - positive, neutral, positive], axis=-1)

    def _weights(self) -> np.ndarray:
        """[clauses, A]: how much a clause's tone counts for an aspect. A verdict often follows the naming clause."""
        chances = self.mentions.chances
        following = np.roll(chances, 1, axis=0) * self.clauses.continues[:, None]
        general = np.array([is_overall(aspect) or is_remainder(aspect) for aspect in self.aspects])
        return np.maximum(chances, _NEXT_CLAUSE_WEIGHT * following) + _OVERALL_WEIGHT * general
