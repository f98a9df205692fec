"""Themes: clusters of the clauses of complaints, each named by its own phrases."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.preprocessing import normalize

from aspectkit.pipeline.report.findings._clause_space import Clauses, ClauseSpace
from aspectkit.pipeline.report.findings._export import Export
from aspectkit.pipeline.report.findings._phrases import NEARLY_ALL, Phrases
from aspectkit.pipeline.report.findings._statistics import sums_by
from aspectkit.pipeline.report.findings._verdicts import Verdicts

FEWEST_REVIEWS = 8
_CHARACTERS_AT_ONCE = 1_000_000  # also the most that is learnt from, of complaints and of other reviews
_MOST_CLUSTERED = 7000  # clauses; the memory of clustering grows with their square
_LEAST_SUBSTANCE = 0.6
_WIDEST_CLUSTER = 0.5  # the mean cosine distance at which two clusters stay apart
_SMALLEST_FRAGMENT = 3  # clauses
_LEAST_KINSHIP = 0.4  # the cosine of a fragment with the cluster that it joins
_LEAST_LIKENESS = 0.67  # the cosine of a member with its theme's centre
_LEAST_ODDS = 1.25  # of a theme's clauses standing in complaints, over the usual odds
_MOST_THEMES = 25  # outside the aspects, and again within them


@dataclass(frozen=True)
class Theme:
    """`spans` has the clause of each of the `reviews`, and `likeness` how near that is to the theme's centre."""

    phrases: list[str]
    aspect: int | None
    gravity: float
    reviews: np.ndarray
    spans: np.ndarray
    likeness: np.ndarray

    @property
    def name(self) -> str:
        return " · ".join(self.phrases)


def _parts(texts: list[str], reviews: np.ndarray) -> Iterator[np.ndarray]:
    ends = np.cumsum([len(texts[review]) for review in reviews])
    yield from np.split(reviews, np.flatnonzero(np.diff(ends // _CHARACTERS_AT_ONCE)) + 1)


def _sample(texts: list[str], reviews: np.ndarray) -> np.ndarray:
    return np.sort(next(_parts(texts, np.random.default_rng(0).permutation(reviews))))


def _thinned(candidates: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """As many clauses as can be clustered. The common subjects give way first, so that a rare one keeps all of its."""
    seen: Counter[int] = Counter()
    turns = np.zeros(len(candidates))
    for place in np.random.default_rng(0).permutation(len(candidates)).tolist():
        turns[place] = seen[subjects[place]]
        seen[subjects[place]] += 1
    return np.sort(candidates[turns.argsort(kind="stable")[:_MOST_CLUSTERED]])


def _with_fragments_joined(clusters: np.ndarray, vectors: np.ndarray, key_phrases: sparse.csr_array) -> np.ndarray:
    """One complaint in several wordings makes clusters too small to count. Each joins a larger one like it, if most
    of the clauses of both hold one key phrase.
    """
    sizes, sums = sums_by(clusters, clusters.max() + 1, vectors)
    _, phrase_counts = sums_by(clusters, len(sizes), key_phrases)
    held = sparse.csr_array(phrase_counts / sizes.clip(1) > 0.6)
    order = [number for number in np.argsort(-sizes[:, 0], kind="stable") if sizes[number] >= _SMALLEST_FRAGMENT]
    centres = normalize(sums[order]) if order else sums[:0]
    likeness = np.tril(centres @ centres.T * (held[order] @ held[order].T).toarray(), -1)
    joined = np.arange(len(sizes))
    for number, with_larger in zip(order, likeness, strict=True):
        if sizes[number] < FEWEST_REVIEWS and with_larger.max() > _LEAST_KINSHIP:
            joined[number] = joined[order[with_larger.argmax()]]
    return joined[clusters]


def _centres(space: ClauseSpace, key_phrases: sparse.csr_array) -> np.ndarray:
    found = space.learnt_from
    vectors, substance = space.embed(found)
    candidates = np.flatnonzero((key_phrases.sum(1) > 0) & (substance > _LEAST_SUBSTANCE))
    if len(candidates) < FEWEST_REVIEWS:
        return vectors[:0]
    units = space.counter.transform(found.words[clause] for clause in candidates)
    subjects = sparse.csr_array(units.multiply(np.linalg.norm(space.vectors, axis=1))).argmax(1)
    chosen = _thinned(candidates, subjects)
    clusters = fcluster(linkage(vectors[chosen], "average", "cosine"), _WIDEST_CLUSTER, "distance")
    clusters = _with_fragments_joined(clusters, vectors[chosen], key_phrases[chosen])
    writers = np.bincount(np.unique(np.stack([clusters, found.reviews[chosen]]), axis=1)[0])
    _, sums = sums_by(clusters, len(writers), vectors[chosen])
    return normalize(sums)[writers >= FEWEST_REVIEWS]


def _nearest(space: ClauseSpace, found: Clauses, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each clause's theme, or -1, and its likeness to that."""
    vectors, substance = space.embed(found)
    likeness = vectors @ centres.T
    belongs = (likeness.max(1) > _LEAST_LIKENESS) & (substance > _LEAST_SUBSTANCE)
    return np.where(belongs, likeness.argmax(1), -1), likeness.max(1)


def _members(space: ClauseSpace, centres: np.ndarray, texts: list[str], complaints: np.ndarray) -> np.ndarray:
    """A row (theme, review, start, end, likeness) for each clause that is in a theme, the most alike first."""
    members = []
    for part in _parts(texts, complaints):
        found = space.learnt_from if len(part) == len(complaints) else Clauses.of(texts, part.tolist())
        if len(found):
            numbers, likeness = _nearest(space, found, centres)
            members.append(np.column_stack([numbers, found.reviews, found.spans, likeness])[numbers >= 0])
    table = np.concatenate(members)
    return table[np.argsort(-table[:, -1], kind="stable")]


def _joined(numbers: np.ndarray, phrases: Phrases, size: int) -> np.ndarray:
    """For each cluster, the largest one whose clauses mostly hold the same leading phrase as its own."""
    leaders: dict[int, int] = {}
    joined = np.arange(size + 1)
    joined[-1] = -1
    for number in np.argsort(-np.bincount(numbers[numbers >= 0], minlength=size), kind="stable").tolist():
        if (phrase := phrases.leading(numbers == number)) is not None:
            joined[number] = leaders.setdefault(phrase, number)
    return joined


def _covering_aspect(verdicts: Verdicts, reviews: np.ndarray, spans: np.ndarray) -> int | None:
    """The aspect, if any, whose evidence is often the theme's own clause. Without evidence, a complaint will do.

    Any complaint bears on an overall aspect, which therefore covers none.
    """
    evidence = verdicts.spans[reviews]
    covers = (evidence[..., 0] < spans[:, 1:]) & (spans[:, :1] < evidence[..., 1])
    if not evidence.any():
        covers = verdicts.chances[verdicts.measure][reviews] > 0.5
    shares = covers.mean(0) * ~verdicts.are_overall
    return int(shares.argmax()) if shares.max() >= 0.5 else None


def _gravity(stars: np.ndarray, usual_stars: float, odds: float, words: int) -> float:
    """Low stars, and being unknown to content customers, count for more than size, so a rare theme can lead.

    A cluster that shares only one telling word is often a turn of speech.
    """
    rated = stars[~np.isnan(stars)]
    shortfall = max(usual_stars - rated.mean(), 0) if len(rated) else 0
    return float((shortfall + np.log(odds) / 4) * np.sqrt(len(stars)) * min(words, 3))


def find_themes(export: Export, verdicts: Verdicts) -> list[Theme]:
    """Those that no aspect covers come first, and then the gravest.

    A complaint is a review with three stars or fewer, or one that more likely than not criticises some aspect.
    """
    is_complaint = (export.stars <= 3) | (verdicts.chances["complaint"].max(1) > 0.5)
    complaints = np.flatnonzero(is_complaint)
    if len(complaints) < FEWEST_REVIEWS:
        return []
    samples = [_sample(export.texts, reviews) for reviews in (complaints, np.flatnonzero(~is_complaint))]
    found = Clauses.of(export.texts, np.concatenate(samples).tolist())
    complaining = is_complaint[found.reviews]
    if complaining.sum() < FEWEST_REVIEWS or not (phrases := Phrases.of(found.words, complaining)):
        return []
    space = ClauseSpace.learn(found, complaining)
    centres = _centres(space, phrases.counts[:, phrases.are_key])
    if not len(centres):
        return []
    nearest = _nearest(space, found, centres)[0]
    joined = _joined(nearest[complaining], phrases, len(centres))
    numbers = joined[nearest]
    members = _members(space, centres, export.texts, complaints)
    complaint_stars = export.stars[is_complaint & ~np.isnan(export.stars)]
    usual_stars = complaint_stars.mean() if len(complaint_stars) else 0
    usual_odds = complaining.sum() / max((~complaining).sum(), 1)

    themes = []
    for number in np.unique(joined[:-1]).tolist():
        own = members[joined[members[:, 0].astype(int)] == number]
        reviews, best = np.unique(own[:, 1].astype(int), return_index=True)
        inside = numbers[complaining] == number
        # A subject that content customers raise as often, such as a dish, is no complaint.
        odds = (inside.sum() + 1) / ((numbers[~complaining] == number).sum() + 1 / usual_odds) / usual_odds
        if complaining.mean() > NEARLY_ALL:
            odds = max(odds, _LEAST_ODDS)
        if len(reviews) >= FEWEST_REVIEWS and odds >= _LEAST_ODDS and (name := phrases.name(inside)):
            spans = own[best, 2:4].astype(int)
            gravity = _gravity(export.stars[reviews], usual_stars, odds, phrases.telling_words(inside))
            aspect = _covering_aspect(verdicts, reviews, spans)
            themes.append(Theme(name, aspect, gravity, reviews, spans, own[best, -1]))
    themes.sort(key=lambda theme: -theme.gravity)
    uncovered = [theme for theme in themes if theme.aspect is None]
    covered = [theme for theme in themes if theme.aspect is not None]
    return uncovered[:_MOST_THEMES] + covered[:_MOST_THEMES]
