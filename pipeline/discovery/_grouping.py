"""Leader clustering of the key terms into aspects, seeded with the common aspects that the reviews speak of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.preprocessing import normalize

from aspectkit.features.labels._description import Aspect, Description
from aspectkit.features.text._text import normalise
from aspectkit.pipeline.discovery._terms import COMMON_ASPECTS, CUES, Term, is_chinese
from aspectkit.pipeline.discovery._vectors import TermVectors
from aspectkit.pipeline.suggest._words import words_of

OVERALL = COMMON_ASPECTS[0]

# These were set by reading the proposals for the training files of benchmarks/discovery.py. The first six are cosines.
_SAME_WORD = 0.85
_SAME_SENSE = 0.25
_MIN_TOPICALITY = 0.25  # between a term and its clauses
_JOIN_RARE = 0.35
_JOIN_RIVAL = 0.55
_COVERED = 0.6
_SMOOTHING = 5  # clauses; two rare terms are no rivals
_MIN_THINGNESS = 0.5
_SUBJECT_RANK = 10
_SUBJECT_SHARE = 1 / 3  # of the mentions of the first subject
_ANCHOR_WEIGHT = 0.65  # one like word is weaker evidence than a like centroid


@dataclass(frozen=True)
class Group:
    """The numbers of an aspect's terms, and the common aspect that it is, if any."""

    members: list[int]
    common: Aspect | None = None


class Grouping:
    """`terms` has the commonest first, so each group is led by its commonest term."""

    def __init__(self, terms: Sequence[Term], vectors: TermVectors, chinese: bool) -> None:
        self._terms = terms
        self._vectors = vectors
        self._chinese = chinese
        self._counts = np.array([len(term.clauses) for term in terms])
        self._weighted = np.hstack([vectors.own, vectors.context]) * np.sqrt(self._counts)[:, None]
        self._to_common = {aspect.name: self._nearness(aspect.words) for aspect in COMMON_ASPECTS}
        is_topical = (vectors.own * vectors.context).sum(1) >= _MIN_TOPICALITY
        is_thing = (vectors.thingness >= _MIN_THINGNESS) & (self._nearness(CUES["others"].split())[0] < _SAME_WORD)
        self._topics: list[int] = np.flatnonzero(is_topical & is_thing).tolist()

    def groups(self) -> list[Group]:
        """The overall aspect, and then the others by how often they are named."""
        groups = self._common_groups()
        seeds = {member for group in groups for member in group.members}
        for number in self._topics:
            if number not in seeds and not self._joins([number], groups) and self._terms[number].is_noun:
                groups.append(Group([number]))
        distinct = [group for group in groups if group.common]
        for group in groups[len(distinct) :]:  # each may have grown like an earlier one
            if not self._joins(group.members, distinct):
                distinct.append(group)
        overall, *others = distinct
        return [overall, *sorted(others, key=self._prominence, reverse=True)]

    def lacking_in(self, description: Description) -> list[Group]:
        """The groups that the description does not name, and whose terms are mostly far from all its words."""
        anchors = set()
        for aspect in description.aspects:
            name = aspect.name.replace("_", " ")
            anchors |= {name, *aspect.titles.values(), *aspect.words, *words_of(normalise(aspect.description))}
        known = self._vectors.of(sorted(anchors)).T

        def is_covered(group: Group) -> bool:
            if group.common is OVERALL:
                return bool(description.schema.overall)
            names = [group.common.name, *group.common.titles.values()] if group.common else []
            if names and (self._vectors.of(names) @ known).max() >= _SAME_WORD:
                return True
            nearness = (self._vectors.own[group.members] @ known).max(1)
            return bool(np.average(nearness, weights=self._counts[group.members]) >= _COVERED)

        return [group for group in self.groups() if not is_covered(group)]

    def _prominence(self, group: Group) -> int:
        """Only the leader counts for an aspect that is not common, as a crowd of dishes has many rare members."""
        counts = self._counts[group.members]
        return int(counts.sum() if group.common else counts.max())

    def _nearness(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Of each term to the nearest of the words that are in its script, and of its clauses to their centroid."""
        anchors = self._vectors.of([word for word in words if is_chinese(word) == self._chinese])
        return (self._vectors.own @ anchors.T).max(1), self._vectors.context @ normalize([anchors.sum(0)])[0]

    def _common_groups(self) -> list[Group]:
        """A term seeds a common aspect if it is one of its words, and its clauses use it in that sense."""
        words, senses = np.stack(list(self._to_common.values()), axis=1)
        subjects = self._subjects(np.maximum(words.max(0), _SAME_WORD))
        overall, *others = groups = [Group([], aspect) for aspect in COMMON_ASPECTS]
        for number, best in enumerate(words.argmax(0).tolist()):
            if number in subjects:
                overall.members.append(number)
            elif words[best, number] >= _SAME_WORD and senses[best, number] >= _SAME_SENSE:
                groups[best].members.append(number)
        return [overall, *(group for group in others if group.members)]

    def _subjects(self, thresholds: np.ndarray) -> list[int]:
        """What the reviews as a whole are of, such as "flight" and "airline", but not a hotel's "restaurant"."""
        last = max(self._topics[:_SUBJECT_RANK], default=0)
        numbers = np.flatnonzero((self._nearness(CUES["subjects"].split())[0] >= thresholds)[: last + 1]).tolist()
        return [number for number in numbers if self._counts[number] >= _SUBJECT_SHARE * self._counts[numbers[0]]]

    def _joins(self, members: list[int], groups: Sequence[Group]) -> bool:
        """Add the terms to the nearest group, if it is near enough.

        A detail joins easily. What is named as often as the group's leader must be nearly a synonym.
        """
        centroids = normalize([self._weighted[group.members].sum(0) for group in [Group(members), *groups]])
        anchors = [self._to_common[group.common.name][0][members[0]] if group.common else 0 for group in groups]
        similarities = np.maximum(centroids[1:] @ centroids[0], _ANCHOR_WEIGHT * np.array(anchors))
        nearest = groups[similarities.argmax()]
        rivalry = min(self._counts[members[0]] / (self._counts[nearest.members].max(initial=0) + _SMOOTHING), 1)
        if similarities.max() < _JOIN_RARE + rivalry * (_JOIN_RIVAL - _JOIN_RARE):
            return False
        nearest.members.extend(members)
        return True
