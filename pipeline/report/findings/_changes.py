"""Changes: bursts of reviews, and complaints that began or jumped in some days or releases.

Every term is tested in every window of days and of releases, against the reviews before it. The term with the
smallest p starts a change, which takes in the terms that rose with it. Its reviews then count for no other.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import rel_entr
from sklearn.preprocessing import normalize

from aspectkit.pipeline.report.findings._periods import UNDATED, Burst, Calendar, Period
from aspectkit.pipeline.report.findings._problems import Topic, topic_of
from aspectkit.pipeline.report.findings._releases import Releases
from aspectkit.pipeline.report.findings._statistics import fisher_p, sums_by
from aspectkit.pipeline.report.findings._terms import FEWEST_REVIEWS, TermIndex

_FALSE_ALARMS = 0.015  # of reports, by Bonferroni's bound, for each of days, releases and bursts
_LEAST_RATIO = 2  # of a window's rate to its baseline's
_BASELINE_REVIEWS = (500, 1500)  # later reviews make up the first number; the second is enough
_MOST_BINS = 1000
_TERMS_AT_ONCE = 1000
_WINDOWS_A_TERM = 8
_MOST_FITS = 60  # of recent changes, and again of earlier ones, which so cannot crowd them out
_ENDED = -3  # the log of odds of twenty to one that the later reviews are at the old rate
# Likenesses at which a change is dropped for a stronger one, and joins it; read off the YouTube and Snapchat exports.
_SAME_EVENT, _SAME_WORDS = 0.27, 0.5
_SHARED = 0.4  # of a term's reviews; a change that holds as many is about the same thing


@dataclass(frozen=True)
class Change:
    """`topic` has the reviews of its days or releases that hold one of the `terms`, and `whole` those of any time.

    A `burst` has every review of its days, and terms only if it is clear. `releases` runs from the one that brought
    the change to the last that had it. `version` is the first of those, or else the one that most of its reviews name.
    """

    terms: list[int]
    topic: Topic
    whole: Topic
    expected: float
    period: Period | None
    ended: bool
    releases: range | None = None
    version: int | None = None
    burst: bool = False


class _Axis:
    """Reviews in ordered bins, such as days or releases. Those with a negative code are in none.

    A window spans at most 1 of the bins' `times`.
    """

    def __init__(self, codes: np.ndarray, times: np.ndarray | None = None) -> None:
        self.codes = codes
        self.edges = np.concatenate([[0], np.bincount(codes[codes >= 0]).cumsum()])
        self.times = np.zeros(len(self.edges)) if times is None else times

    def between(self, start: int, end: int) -> np.ndarray:
        return (start <= self.codes) & (self.codes < end)

    def around(self, start: np.ndarray | int, end: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """Where a window's baseline starts and ends. It lies before the window, as far as there are reviews."""
        fewest, enough = _BASELINE_REVIEWS
        wanted = np.maximum(enough, self.edges[end] - self.edges[start])
        low = (self.edges.searchsorted(self.edges[start] - wanted, "right") - 1).clip(0)
        lacking = np.where(self.edges[start] < fewest, enough - self.edges[start], 0)
        return low, self.edges.searchsorted(self.edges[end] + lacking).clip(end, len(self.edges) - 1)

    def baseline(self, start: int, end: int) -> np.ndarray:
        return self.between(*map(int, self.around(start, end))) & ~self.between(start, end)

    def windows(self) -> np.ndarray:
        """[2, windows] of starts and ends. None holds over half of the reviews."""
        bins = len(self.edges) - 1
        lengths = [length for power in range(10) for length in (2**power, 3 * 2**power)]
        pairs = [(start, start + n) for n in lengths for start in range(bins - n, -1, -max(n // 4, 1))]
        starts, ends = np.array(pairs, int).reshape(-1, 2).T
        sizes = self.edges[ends] - self.edges[starts]
        is_short = self.times[ends - 1] - self.times[starts] <= 1
        return np.stack([starts, ends])[:, is_short & (sizes >= FEWEST_REVIEWS) & (2 * sizes <= self.edges[-1])]

    def scan(self, in_reviews: sparse.csc_array) -> Iterator[tuple[float, int, int, int]]:
        """(p, term, start, end) for the windows, none overlapping, in which a term is most clearly raised."""
        starts, ends = self.windows()
        if not len(starts):
            return
        lows, highs = self.around(starts, ends)
        sizes = (self.edges[ends] - self.edges[starts])[:, None]
        others = (self.edges[highs] - self.edges[lows])[:, None] - sizes
        sums = sums_by(self.codes + 1, len(self.edges), in_reviews)[1].tocsc()
        for first in range(0, sums.shape[1], _TERMS_AT_ONCE):
            totals = sums[:, first : first + _TERMS_AT_ONCE].toarray().cumsum(0)
            counts = totals[ends] - totals[starts]
            other_counts = totals[highs] - totals[lows] - counts
            scores = _log_likelihood_ratios(counts, sizes, other_counts, others)
            terms = np.arange(scores.shape[1])
            for _ in range(_WINDOWS_A_TERM):
                terms = terms[scores[:, terms].max(0) > 0]
                best = scores[:, terms].argmax(0)
                p_values = _p_values(counts[best, terms], sizes[best, 0], other_counts[best, terms], others[best, 0])
                is_clear = p_values < _FALSE_ALARMS / len(starts) / sums.shape[1]
                terms, best = terms[is_clear], best[is_clear]
                yield from zip(p_values[is_clear], first + terms, starts[best], ends[best], strict=True)
                scores[:, terms] *= (ends[:, None] <= starts[best]) | (ends[best] <= starts[:, None])

    def extent(self, evidence: np.ndarray, reviews: np.ndarray) -> tuple[int, int]:
        """The run of bins with the most `evidence`, among those that hold the middle one of these reviews."""
        totals = np.bincount(self.codes + 1, evidence, len(self.edges)).cumsum()
        codes = np.sort(self.codes[reviews & (self.codes >= 0)])
        if not len(codes):
            return 0, 0
        middle = int(codes[len(codes) // 2])
        return int(totals[: middle + 1].argmin()), middle + 1 + int(totals[middle + 1 :].argmax())


def _log_likelihood_ratios(
    counts: np.ndarray, sizes: np.ndarray, other_counts: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """Of two rates against one, or 0 for a small excess. They pick the windows worth Fisher's test, which is slow."""
    is_large = (counts >= FEWEST_REVIEWS) & (counts * others > _LEAST_RATIO * other_counts * sizes)
    scores = np.zeros(counts.shape)
    own, other, size, rest = (part[is_large] for part in np.broadcast_arrays(counts, other_counts, sizes, others))
    rate = (own + other) / (size + rest)
    scores[is_large] = sum(
        rel_entr(k, n * rate) + rel_entr(n - k, n * (1 - rate)) for k, n in ((own, size), (other, rest))
    )
    return scores


def _p_values(counts: np.ndarray, size: Any, other_counts: np.ndarray, others: Any) -> np.ndarray:
    """Of Fisher's test, or 1 for a small excess."""
    is_large = (counts >= FEWEST_REVIEWS / 2) & (counts * others > _LEAST_RATIO * other_counts * size)
    p_values = np.ones(counts.shape)
    p_values[is_large] = fisher_p(np.array(np.broadcast_arrays(counts, size, other_counts, others))[:, is_large])
    return p_values


def _commonest(codes: np.ndarray) -> int | None:
    """The release of most of the reviews that name one, if many do."""
    counts = np.bincount(codes[codes >= 0], minlength=1)
    return int(counts.argmax()) if counts.max() > max(counts.sum() / 2, len(codes) / 4) else None


@dataclass(frozen=True)
class _Rise:
    """A change in the making. `window` and `baseline` mark reviews."""

    terms: list[int]
    window: np.ndarray
    baseline: np.ndarray
    ended: bool = False
    releases: range | None = None


@dataclass(frozen=True)
class _Search:
    index: TermIndex
    calendar: Calendar
    releases: Releases
    complaints: np.ndarray

    def reviews(self, rise: _Rise) -> np.ndarray:
        return self.index.holding(rise.terms) & rise.window

    def p_values(self, window: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        counts, other_counts = window @ self.index.in_reviews, baseline @ self.index.in_reviews
        return _p_values(counts, window.sum(), other_counts, baseline.sum())

    def are_complaints(self, reviews: np.ndarray) -> bool:
        """A holiday or a new dish changes the words too."""
        return bool(self.complaints[reviews].mean() >= 0.5)

    def burst(self, burst: Burst) -> Change:
        """It is clear if some complaint rose in it. One that follows a release is left to that release's changes."""
        days = self.calendar.days
        window = burst.period.holds(days)
        distances = np.where(self.calendar.ordinary & (days != UNDATED), abs(days - burst.period.first), np.inf)
        baseline = np.isfinite(distances) & (distances <= np.sort(distances)[: _BASELINE_REVIEWS[1]][-1])
        p_values = self.p_values(window, baseline) * self.index.in_reviews.shape[1] * len(self.calendar.bursts)
        terms = p_values.argsort()[: (p_values < _FALSE_ALARMS).sum()].tolist()
        new = np.flatnonzero(Period(burst.period.first - 2, burst.period.last).holds(np.array(self.releases.days)))
        follows_release = np.isin(self.releases.codes[window], new).mean() > 0.5
        is_clear = bool(terms) and not follows_release and self.are_complaints(self.index.holding(terms) & window)
        terms = terms if is_clear else []
        clauses = np.flatnonzero(window[self.index.reviews])
        name, *_ = self.index.phrases(self.index.clauses_with(terms, window[self.index.reviews]) if terms else clauses)
        topic = topic_of(self.index, clauses, name)
        whole = topic_of(self.index, self.index.clauses_with(terms), name) if terms else topic
        ended = burst.period.last < int(days.max()) - 1
        return Change(terms, topic, whole, burst.expected, burst.period, ended, burst=True)

    def widened(self, rise: _Rise) -> _Rise:
        """With the terms that keep its company, and that have risen in other reviews of the window too."""
        has_risen = self.p_values(rise.window, rise.baseline) < 0.001
        counts = rise.window @ self.index.in_reviews
        rates = rise.baseline @ self.index.in_reviews / rise.baseline.sum()
        held = self.reviews(rise)
        shared = held @ self.index.in_reviews
        keeps_company = shared >= max(_SHARED, 2 * held.sum() / rise.window.sum()) * counts
        adds_reviews = counts - shared > 4 * rates * (rise.window & ~held).sum()
        return replace(rise, terms=rise.terms + np.flatnonzero(has_risen & keeps_company & adds_reviews).tolist())

    def fitted(self, rise: _Rise, by_day: _Axis, by_release: _Axis) -> _Rise:
        """In its likeliest window. That is one of releases, if they explain it nearly as well as days do."""
        held = self.index.holding(rise.terms)
        high = held[rise.window].sum() / (rise.window.sum() + 1)
        low = min((held[rise.baseline].sum() + 1) / (rise.baseline.sum() + 1), high / _LEAST_RATIO)
        evidence = np.where(held, np.log(high / low), np.log((1 - high) / (1 - low)))  # log-likelihood ratios
        days, releases = (axis.extent(evidence, held & rise.window) for axis in (by_day, by_release))
        in_days, in_releases = by_day.between(*days), by_release.between(*releases)
        has_release = by_release.codes >= 0
        is_blamed = evidence[in_releases].sum() > 0.75 * abs(evidence[in_days & has_release].sum())
        if not is_blamed or (held & in_releases).sum() < (held & in_days).sum() / 3:
            return _Rise(rise.terms, in_days, by_day.baseline(*days), evidence[by_day.codes >= days[1]].sum() < _ENDED)
        gains = np.bincount(by_release.codes[in_releases], evidence[in_releases])
        first = int(np.argmax(gains >= gains.max() / 4))  # a few early signs do not blame a release
        ended = evidence[by_release.codes >= releases[1]].sum() < _ENDED
        window = by_release.between(first, releases[1])
        window |= in_days & ~has_release & (self.calendar.days >= self.releases.days[first])
        return _Rise(rise.terms, window, by_release.baseline(*releases), ended, range(first, releases[1]))

    def likeness(self, first: _Rise, second: _Rise) -> float:
        """The cosine between what sets the reviews of each apart from the others of that time."""
        if (self.reviews(second) & first.window).sum() < self.reviews(second).sum() / 10:
            return 0
        usual = (first.window | second.window | first.baseline) @ self.index.in_reviews + 1
        usual = usual / usual.sum()
        counts = np.stack(
            [(self.index.holding(rise.terms[:1]) & rise.window) @ self.index.in_reviews for rise in (first, second)]
        )
        excess = (np.sqrt(counts / counts.sum(1, keepdims=True).clip(1)) - np.sqrt(usual)).clip(0)
        excess = normalize(excess * (counts > 1))
        return float(excess[0] @ excess[1])

    def merged(self, first: _Rise, second: _Rise) -> _Rise:
        """The weaker one lends its terms if it is of the same time, and otherwise may show that the other went on."""
        if first.window[self.reviews(second)].mean() > 0.5:
            return replace(first, terms=first.terms + second.terms)
        days = self.calendar.days
        window = first.window | (second.window & (days > days[first.window].max()))
        longer = replace(first, window=window, baseline=first.baseline & ~window, ended=first.ended and second.ended)
        return longer if self.stands_out(replace(longer, window=window & ~first.window)) else first

    def expected(self, rise: _Rise) -> float:
        rate = self.index.holding(rise.terms)[rise.baseline].sum() / max(rise.baseline.sum(), 1)
        return float(rate * rise.window.sum())

    def stands_out(self, rise: _Rise) -> bool:
        reviews = self.reviews(rise)
        return reviews.sum() >= max(_LEAST_RATIO * self.expected(rise), FEWEST_REVIEWS) and self.are_complaints(reviews)

    def change(self, rise: _Rise) -> Change:
        topic = topic_of(self.index, self.index.clauses_with(rise.terms, rise.window[self.index.reviews]))
        whole = topic_of(self.index, self.index.clauses_with(rise.terms), topic.name)
        days = np.sort(self.calendar.days[topic.reviews])
        days = days[days != UNDATED]
        late = len(days) // 20 if rise.releases and rise.ended else 0  # some people update late
        period = Period(int(days[0]), int(days[-1 - late])) if len(days) else None
        version = rise.releases[0] if rise.releases else _commonest(self.releases.codes[topic.reviews])
        return Change(rise.terms, topic, whole, self.expected(rise), period, bool(rise.ended), rise.releases, version)


def _axes(calendar: Calendar, releases: Releases, left_out: np.ndarray) -> tuple[_Axis, _Axis]:
    is_dated = (calendar.days != UNDATED) & ~left_out
    days, codes = np.unique(calendar.days[is_dated], return_inverse=True)
    width = len(days) // _MOST_BINS + 1
    day_codes = np.full(len(left_out), -1)
    day_codes[is_dated] = codes // width
    longest = max(len(calendar.recent or ()), 92)  # over years, words drift without any event
    return _Axis(day_codes, days[::width] / longest), _Axis(np.where(left_out, -1, releases.codes))


def _urgency(change: Change, calendar: Calendar) -> tuple[bool, bool, float]:
    """What goes on comes first, and then the most reviews beyond the expected. Those of the past fade."""
    recent = calendar.recent
    age = (recent.last - change.period.last) / len(recent) if recent and change.period else 0
    return bool(change.terms), not change.ended, (len(change.topic.reviews) - change.expected) / (1 + age)


def find_changes(index: TermIndex, calendar: Calendar, releases: Releases, complaints: np.ndarray) -> list[Change]:
    search = _Search(index, calendar, releases, complaints)
    bursts = list(map(search.burst, calendar.bursts if len(index.pairs) else ()))
    explained = np.zeros(len(complaints), bool)
    for burst in bursts:
        explained[burst.topic.reviews] = bool(burst.terms)
    axes = _axes(calendar, releases, explained)
    candidates = sorted((*found, n) for n, axis in enumerate(axes) for found in axis.scan(index.in_reviews))
    rises: list[_Rise] = []
    is_recent = calendar.recent.holds(calendar.days) if calendar.recent else explained
    fits: Counter[bool] = Counter()
    for _, term, start, end, number in candidates:
        reviews = index.reviews_with(term)
        reviews = reviews[(start <= axes[number].codes[reviews]) & (axes[number].codes[reviews] < end)]
        lately = bool(is_recent[reviews].any())
        if fits[lately] >= _MOST_FITS or explained[reviews].mean() >= _SHARED or not search.are_complaints(reviews):
            continue
        fits[lately] += 1
        rise = _Rise([term], axes[number].between(start, end), axes[number].baseline(start, end))
        rise = search.fitted(search.widened(search.fitted(rise, *axes)), *axes)
        if search.stands_out(rise):
            explained |= search.reviews(rise)
            likeness = [search.likeness(other, rise) for other in rises]
            if max(likeness, default=0) < _SAME_EVENT:
                rises.append(rise)
            elif max(likeness) >= _SAME_WORDS:
                twin = int(np.argmax(likeness))
                rises[twin] = search.merged(rises[twin], rise)
    return sorted([*bursts, *map(search.change, rises)], key=lambda change: _urgency(change, calendar), reverse=True)
