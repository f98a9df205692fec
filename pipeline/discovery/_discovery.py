"""Aspects from the reviews alone, with no labels and no pretrained model."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from aspectkit.errors import InputError
from aspectkit.features.labels._description import LANGUAGES, Aspect, Description
from aspectkit.features.tables._table import fold_name
from aspectkit.features.text._text import normalise
from aspectkit.pipeline.discovery._clauses import Clauses, is_chinese
from aspectkit.pipeline.discovery._grouping import group_words
from aspectkit.pipeline.discovery._targets import find_targets
from aspectkit.pipeline.suggest._sampling import draw_distinct

MAX_ASPECTS = 20
MIN_REVIEWS = 30
MAX_REVIEWS = 20_000
MAX_CHARACTERS = 1_500_000

_MIN_SHARE = 0.01
_WORDS = 12
_EXAMPLES = 3
_EXAMPLE_WORDS = 5
_EXAMPLE_CHARACTERS = 100


@dataclass(frozen=True)
class Proposal:
    """`share` is that of the reviews which have one of the aspect's words."""

    aspect: Aspect
    share: float
    examples: tuple[str, ...]


@dataclass(frozen=True)
class Discovery:
    """`reviews` is how many were read."""

    proposals: tuple[Proposal, ...]
    reviews: int

    @property
    def description(self) -> Description:
        return Description(tuple(proposal.aspect for proposal in self.proposals))

    @property
    def comments(self) -> dict[str, list[str]]:
        """For `write_description`."""
        return {
            proposal.aspect.name: [
                f"In {proposal.share:.1%} of {self.reviews:,} reviews",
                *(f"“{example}”" for example in proposal.examples),
            ]
            for proposal in self.proposals
        }


def discover_aspects(texts: Iterable[str], source: str = "the reviews", columns: Iterable[str] = ()) -> Discovery:
    """Of a large input, a random sample is read. Errors name the `source`.

    No aspect takes the name of one of the file's `columns`, which its labels would displace.
    """
    taken = set(map(fold_name, columns))
    reviews = [text for text, _ in draw_distinct(((text, None) for text in texts), MAX_REVIEWS, MAX_CHARACTERS)]
    if len(reviews) < MIN_REVIEWS:
        raise InputError(
            f"{source}: finding aspects takes {MIN_REVIEWS} different reviews, and there are {len(reviews)}."
        )
    clauses = Clauses.of(reviews)
    targets = find_targets(clauses, source)
    normal_reviews = [normalise(review).lower() for review in reviews]
    proposals = []
    for name, *others in group_words(clauses, targets):
        words = _telling([name, *sorted(others, key=lambda word: -clauses.counts[word])])
        pattern = words_pattern(words)
        share = sum(bool(pattern.search(review)) for review in normal_reviews) / len(reviews)
        if share >= _MIN_SHARE:
            aspect = Aspect(name, words=words)
            if fold_name(name) in taken:
                aspect = Aspect(f"{name}_aspect", dict.fromkeys(LANGUAGES, name), words=words)
            proposals.append(Proposal(aspect, share, _examples(clauses, words, targets.opinions)))
        if len(proposals) == MAX_ASPECTS:
            break
    if not proposals:
        raise InputError(f"{source}: nothing is judged often enough to be an aspect. Give more reviews.")
    return Discovery(tuple(proposals), len(reviews))


def words_pattern(words: Iterable[str]) -> re.Pattern[str]:
    """For lower-case text in normal form. Chinese is found anywhere, and other words whole."""
    return re.compile("|".join(re.escape(word) if is_chinese(word) else rf"\b{re.escape(word)}\b" for word in words))


def _telling(words: Sequence[str]) -> tuple[str, ...]:
    """The first words, less those that an earlier one finds anyway, as 刹车 finds 刹车片."""
    kept = [words[0]]
    for word in words[1:]:
        if len(kept) < _WORDS and not words_pattern(kept).search(word):
            kept.append(word)
    return tuple(kept)


def _examples(clauses: Clauses, words: Sequence[str], opinions: frozenset[str]) -> tuple[str, ...]:
    """The best for each of the first words, and then the second best. A good one is short, and judges its subject."""

    def ranked(word: str) -> list[int]:
        def rank(number: int) -> tuple[bool, int, int]:
            clause = clauses.words[number]
            awkwardness = clause.index(word) + abs(len(clause) - _EXAMPLE_WORDS)
            return opinions.isdisjoint(clause), awkwardness, -clauses.repeats[number]

        return sorted(clauses.by_clause([word]).indices.tolist(), key=rank)

    by_word = [ranked(word) for word in words[:_EXAMPLES]]
    numbers = dict.fromkeys(best[turn] for turn in range(_EXAMPLES) for best in by_word if turn < len(best))
    return tuple(clauses.texts[number][:_EXAMPLE_CHARACTERS] for number in numbers)[:_EXAMPLES]
