"""The nouns that are judged most, grouped by likeness. Each group is an aspect's words, with its name first."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from aspectkit.pipeline.discovery._clauses import Clauses
from aspectkit.pipeline.discovery._similarity import spelling_likeness, word_vectors
from aspectkit.pipeline.discovery._targets import Targets

_NOUNS = 2000
_OPINIONS = 500
_HEADS = 200  # the strongest nouns, which may name an aspect
_MIN_JUDGED = 2

# How like an aspect's name a word must be to join it.
_WEAK_HEAD_LIKENESS = 0.52
_RIVAL_HEAD_LIKENESS = 0.85  # for a head with a third of the name's strength, or more
_ITEM_LIKENESS = 0.85
_NOUN_LIKENESS = 0.7
_OPINION_LIKENESS = 0.5
_LISTED_LIKENESS = 1.0  # which only a like spelling reaches

_MIN_OWNED = 5
_MIN_OWNED_SHARE = 0.55
_SPELLING_WEIGHT = 1.25
_MAX_LISTED_SHARE = 0.01

_CROWD = 25
_CROWD_LIKENESS = 0.45
_SELDOM_JUDGED = 0.3  # of a noun's mentions
_NEVER_IN_A_CROWD = 20  # the strongest nouns

Likeness = dict[str, dict[str, float]]  # of each word to each head
Groups = dict[str, list[str]]  # by name


def group_words(clauses: Clauses, targets: Targets) -> list[list[str]]:
    """The groups that are judged most come first."""
    nouns = sorted(targets.nouns, key=lambda word: (-targets.strength(word), -clauses.counts[word], word))[:_NOUNS]
    opinions = sorted(targets.opinions, key=lambda word: (-clauses.counts[word], word))[:_OPINIONS]
    heads = [word for word in nouns[:_HEADS] if targets.judged[word] >= _MIN_JUDGED]
    if not heads:
        return []
    words = [*nouns, *opinions]
    vectors = word_vectors(clauses, words)
    likeness = _likeness(words, vectors, heads)
    items = targets.chosen | _in_a_crowd(targets, nouns, vectors[: len(nouns)])

    groups = _group_heads(heads, likeness, targets, items, _listed_together(clauses, heads))
    owners = _owners(clauses, opinions, groups)
    for word in nouns:
        name = max(groups, key=likeness[word].__getitem__)
        if word not in heads and word not in items and likeness[word][name] >= _NOUN_LIKENESS:
            groups[name].append(word)
    for word, name in owners.items():
        if likeness[word][name] >= _OPINION_LIKENESS:
            groups[name].append(word)
    aspects = [group for name, group in groups.items() if name not in items]
    return sorted(aspects, key=lambda group: -sum(targets.judged[word] for word in group))


def _likeness(words: Sequence[str], vectors: np.ndarray, heads: Sequence[str]) -> Likeness:
    rows = [words.index(head) for head in heads]
    table = vectors @ vectors[rows].T + _SPELLING_WEIGHT * spelling_likeness(words, rows)
    return {word: dict(zip(heads, row, strict=True)) for word, row in zip(words, table.tolist(), strict=True)}


def _in_a_crowd(targets: Targets, nouns: Sequence[str], vectors: np.ndarray) -> set[str]:
    """Dishes and products. Unlike an aspect, each is one of many like things, and those are seldom judged."""
    seldom_judged = np.array([targets.judged[word] < _SELDOM_JUDGED * targets.counts[word] for word in nouns])
    crowds = (vectors @ vectors[seldom_judged].T > _CROWD_LIKENESS).sum(1)
    return {nouns[number] for number in np.flatnonzero(crowds >= _CROWD).tolist() if number >= _NEVER_IN_A_CROWD}


def _listed_together(clauses: Clauses, heads: Sequence[str]) -> set[tuple[str, str]]:
    """Lists such as "food and service" make different things look alike. Unlike "wine list", they take either order."""
    before: Counter[tuple[str, str]] = Counter()
    known = set(heads)
    for words in clauses.words:
        before.update(combinations([word for word in words if word in known], 2))
    listed = set()
    for (first, second), count in before.items():
        rarer = min(clauses.counts[first], clauses.counts[second])
        if min(count, before[second, first]) > max(1, _MAX_LISTED_SHARE * rarer):
            listed.add((first, second))
    return listed


def _group_heads(
    heads: Sequence[str], likeness: Likeness, targets: Targets, items: frozenset[str], listed: set[tuple[str, str]]
) -> Groups:
    """From the strongest down, a head joins the group whose name it is most like, or else names a new one."""

    def needed(word: str, name: str) -> float:
        if (word, name) in listed:
            return _LISTED_LIKENESS
        if (word in items) != (name in items):
            return _ITEM_LIKENESS
        rivalry = min(3 * targets.strength(word) / targets.strength(name), 1)
        return _WEAK_HEAD_LIKENESS + rivalry * (_RIVAL_HEAD_LIKENESS - _WEAK_HEAD_LIKENESS)

    groups: Groups = {}
    for word in heads:
        fitting = [name for name in groups if likeness[word][name] >= needed(word, name)]
        best = max(fitting, key=likeness[word].__getitem__, default=word)
        groups.setdefault(best, []).append(word)
    return groups


def _owners(clauses: Clauses, opinions: Sequence[str], groups: Groups) -> dict[str, str]:
    """The opinions that go with one group more than with all the others, as "expensive" does and "good" does not."""
    with_opinion = clauses.by_clause(opinions).T
    together = np.stack([with_opinion @ clauses.by_clause(group).sum(1) for group in groups.values()], axis=1)
    names = list(groups)
    return {
        word: names[counts.argmax()]
        for word, counts in zip(opinions, together, strict=True)
        if counts.max() >= max(_MIN_OWNED, _MIN_OWNED_SHARE * counts.sum())
    }
