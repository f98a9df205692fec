"""Aspect discovery: a description of aspects, proposed from the reviews alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from aspectkit.errors import InputError
from aspectkit.features.labels._description import LANGUAGES, Aspect, Description, write_description
from aspectkit.features.labels._description import MAX_ASPECTS as MAX_DESCRIBED
from aspectkit.features.tables._table import fold_name
from aspectkit.features.text._language import language_code
from aspectkit.features.text._text import normalise
from aspectkit.pipeline.discovery._grouping import OVERALL, Group, Grouping
from aspectkit.pipeline.discovery._terms import Term, key_terms, words_pattern
from aspectkit.pipeline.discovery._vectors import TermVectors
from aspectkit.pipeline.encoders._catalogue import MULTILINGUAL
from aspectkit.pipeline.encoders._encoder import CPU
from aspectkit.pipeline.reader._network import shared_encoder
from aspectkit.pipeline.suggest._sampling import draw_distinct
from aspectkit.support._console import note, silenced
from aspectkit.support._outputs import OutputFiles

MAX_ASPECTS = 20
MIN_REVIEWS = 30
MAX_REVIEWS = 20_000
MAX_CHARACTERS = 1_500_000

_MIN_TERMS = 5  # with fewer, their mean is no centre, and the encoder is not opened
_MAX_ADDED = 8  # to a given description, whose aspects are the ones that matter
# The fewest reviews that must mention an aspect, as a number and as a share. Rarer ones were often stray words.
_FEWEST_FOR_COMMON = (2, 0.01)
_FEWEST_FOR_OTHER = (3, 0.02)  # also for one that is added
_WORDS = 12
_EXAMPLES = 3


class Proposal(NamedTuple):
    """An aspect, the share of the reviews that have one of its words, and some clauses that do."""

    aspect: Aspect
    share: float
    examples: tuple[str, ...]


@dataclass(frozen=True)
class Discovery:
    """What is proposed beside the `given` aspects. `reviews` is how many were read."""

    given: tuple[Aspect, ...]
    proposals: tuple[Proposal, ...] = ()
    reviews: int = 0

    def write(self, output: OutputFiles) -> None:
        """As a description, with each proposal's share and examples in comments."""
        aspects = list(self.given)
        comments = {}
        for aspect, share, examples in self.proposals:
            aspects.append(aspect)
            heading = f"{'Added: in' if self.given else 'In'} {share:.1%} of {self.reviews:,} reviews"
            comments[aspect.name] = [heading, *(f"“{example}”" for example in examples)]
        with output.replacing() as (draft,):
            write_description(Description(tuple(aspects)), draft, comments)


def discover_aspects(
    texts: Iterable[str],
    source: str = "the reviews",
    columns: Iterable[str] = (),
    given: Description | None = None,
    encoder: str | None = None,
) -> Discovery:
    """The aspects of the reviews, or those that the `given` ones lack. Of a large input, a random sample is read.

    Errors name the `source`. No aspect takes the name of one of its `columns`, which the labels would displace.
    `encoder` is a name or a folder.
    """
    reviews = list(draw_distinct(((text, None) for text in texts), MAX_REVIEWS, MAX_CHARACTERS))
    language = _language(reviews, source)
    terms = key_terms(reviews, language)
    too_little = f"{source}: nothing is judged often enough to be an aspect. Give more reviews."
    if len(terms) < _MIN_TERMS:
        raise InputError(too_little)
    encode = shared_encoder(encoder or MULTILINGUAL, CPU, True).encode
    note(f"Finding the aspects of {len(reviews):,} reviews")
    with silenced():
        grouping = Grouping(terms, TermVectors(terms, encode), language == "zh")
        groups = grouping.lacking_in(given) if given else grouping.groups()

    known = given.aspects if given else ()
    names = {fold_name(aspect.name) for aspect in known}
    taken = set(map(fold_name, columns))
    normal_reviews = [normalise(review).lower() for review in reviews]
    proposals: list[Proposal] = []
    for group in groups:
        if len(proposals) == min(_MAX_ADDED if given else MAX_ASPECTS, MAX_DESCRIBED - len(known)):
            break
        members = [terms[number] for number in sorted(group.members)]
        aspect = _aspect(group, members, language)
        if fold_name(aspect.name) in taken:
            titles = aspect.titles or dict.fromkeys(LANGUAGES, aspect.name)
            aspect = replace(aspect, name=f"{aspect.name}_aspect", titles=titles)
        mentions = sum(map(bool, map(words_pattern(aspect.words).search, normal_reviews)))
        number, share = _FEWEST_FOR_COMMON if group.common and not given else _FEWEST_FOR_OTHER
        is_frequent = mentions >= max(number, share * len(reviews))
        if (is_frequent or group.common is OVERALL) and fold_name(aspect.name) not in names:
            names.add(fold_name(aspect.name))
            examples = dict.fromkeys(term.example() for term in members[:_EXAMPLES])
            proposals.append(Proposal(aspect, mentions / len(reviews), tuple(examples)))
    if len(proposals) < 2 and not given:
        raise InputError(too_little)
    return Discovery(known, tuple(proposals), len(reviews))


def _language(reviews: Sequence[str], source: str) -> str:
    if len(reviews) < MIN_REVIEWS:
        raise InputError(f"{source}: discovery takes {MIN_REVIEWS} different reviews, and there are {len(reviews)}.")
    language = language_code(reviews)
    if language in ("ja", "th"):  # their words have no spaces between them, and jieba cannot cut them
        raise InputError(f"{source}: aspects cannot be found in Japanese or Thai. Describe them for --describe.")
    return language


def _aspect(group: Group, members: Sequence[Term], language: str) -> Aspect:
    """A common aspect has a name in English and Chinese. Any other takes that of its commonest noun."""
    words: list[str] = []
    for term in members:
        if len(words) < _WORDS and not words_pattern(words).search(term.text):  # 刹车 finds 刹车片 anyway
            words.append(term.text)
    noun = next((term.text for term in members if term.is_noun), "")
    if (common := group.common) is None:
        return Aspect(noun, words=tuple(words))
    chinese, _, english = common.description.partition("。")
    if language == "zh":
        return Aspect(common.titles["zh"], common.titles, chinese, tuple(words))
    if language == "en" or common is OVERALL or not noun:
        return Aspect(common.name, common.titles, english, tuple(words))
    return Aspect(noun, {}, english, tuple(words))
