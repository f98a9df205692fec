"""Findings: groups compared with the others, and the recent period with the one before, outside any burst."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind_from_stats

from aspectkit.pipeline.report.findings._export import Export
from aspectkit.pipeline.report.findings._groups import Grouping
from aspectkit.pipeline.report.findings._periods import Calendar, Period
from aspectkit.pipeline.report.findings._statistics import Rate, discoveries, fisher_p, shrunk, sums_by, unit_sizes

FEWEST_REVIEWS = 10
_LARGEST_P = 0.025  # a difference that is likelier than this by chance alone is not worth a word
# The false discovery rate of 5%, shared out so that many old quarters and problems do not drown the recent period.
_FAMILIES = {"recent": 0.03, "earlier": 0.01, "problems": 0.01}
Kind = Literal["above", "rose", "fell"]


@dataclass(frozen=True)
class Contrast:
    """Groups beside their baselines. The counts and rates are [groups, topics], and the reviews [groups, 1]."""

    counts: np.ndarray
    reviews: np.ndarray
    baselines: np.ndarray
    baseline_reviews: np.ndarray
    effective_reviews: np.ndarray

    @property
    def testable(self) -> np.ndarray:
        return np.minimum(self.reviews, self.effective_reviews) >= FEWEST_REVIEWS

    @cached_property
    def shrunk(self) -> np.ndarray:
        return shrunk(self.counts, self.reviews, self.baselines)


@dataclass(frozen=True)
class Scope:
    """Some of the reviews: those of one group or of all, in one period or in any."""

    grouping: int | None = None
    group: int = 0
    period: Period | None = None


@dataclass(frozen=True)
class Finding:
    """The `baseline` is the other groups' rate in the same period, or the group's own in the period `before`.

    A `current` finding is about the recent period, or about the whole span and to be seen in the recent period too.
    """

    kind: Kind
    scope: Scope
    before: Period | None
    topic: int
    rate: Rate
    baseline: Rate
    shrunk: float
    p_value: float
    current: bool = False
    clear: bool = False

    @property
    def excess(self) -> float:
        """How many more reviews there are than the baseline would bring."""
        return (self.shrunk - self.baseline.value) * self.rate.reviews


@dataclass(frozen=True)
class Standing:
    """A group's mean score in the recent period, beside that of the period before."""

    scope: Scope
    reviews: int
    score: float
    earlier_score: float
    trend: str  # better, worse, unchanged, or unknown for want of reviews


def against_others(values: np.ndarray, calendar: Calendar, grouping: Grouping, period: Period | None) -> Contrast:
    """The others' rate is weighted to each group's own times, so a group that came in a bad year is not blamed.

    A time in which a group has next to no company is left out of its comparison.
    """
    size = len(grouping.names)
    counts, expected = np.zeros((2, size, values.shape[1]))
    reviews, other_reviews, variance = np.zeros((3, size, 1))
    for stratum in calendar.strata(period):
        present, codes = np.unique(grouping.codes[stratum], return_inverse=True)
        own, sums = sums_by(codes, len(present), values[stratum])
        others = len(stratum) - own
        has_company = 50 * others >= own
        weights = has_company * own / np.maximum(others, 1)
        counts[present] += has_company * sums
        expected[present] += weights * (sums.sum(0) - sums)
        reviews[present] += has_company * own
        other_reviews[present] += has_company * others
        variance[present] += weights * own
    effective = reviews**2 / np.maximum(variance, 1e-9)  # Kish's, for a weighted mean
    return Contrast(counts, reviews, (expected / np.maximum(reviews, 1)).clip(0, 1), other_reviews, effective)


def _against_before(
    values: np.ndarray, calendar: Calendar, grouping: Grouping, period: Period, before: Period
) -> Contrast:
    def totals(days: Period) -> tuple[np.ndarray, np.ndarray]:
        inside = days.holds(calendar.days) & calendar.ordinary
        return sums_by(grouping.codes[inside], len(grouping.names), values[inside])

    reviews, counts = totals(period)
    earlier_reviews, earlier_counts = totals(before)
    baselines = earlier_counts / np.maximum(earlier_reviews, 1)
    return Contrast(counts, reviews, baselines, earlier_reviews, earlier_reviews)


def _contrasts(
    values: np.ndarray, export: Export, calendar: Calendar
) -> Iterator[tuple[Contrast, Scope, Period | None]]:
    recent = [period for period, _ in calendar.comparisons]
    quarters = calendar.span.steps("quarter") if calendar.span else []
    everyone = Grouping("", [""], np.zeros(len(export), int))
    for period, before in calendar.comparisons:
        yield _against_before(values, calendar, everyone, period, before), Scope(period=period), before
    for number, grouping in enumerate(export.groupings):
        for days in dict.fromkeys([None, *recent, *(quarters if quarters[1:] else ())]):
            yield against_others(values, calendar, grouping, days), Scope(number, period=days), None
        for period, before in calendar.comparisons:
            yield _against_before(values, calendar, grouping, period, before), Scope(number, period=period), before


def _tested(contrast: Contrast, scope: Scope, before: Period | None, kind: Kind, units: np.ndarray) -> list[Finding]:
    """The differences that could be findings."""
    expected = contrast.baselines * contrast.reviews
    difference = (expected - contrast.counts) if kind == "fell" else (contrast.counts - expected)
    # The exact test is slow, and cannot pass a difference of less than one standard deviation.
    is_large = (difference > 1) & (difference**2 > units * expected * (1 - contrast.baselines))
    groups, topics = np.nonzero(contrast.testable & is_large)
    effective = contrast.effective_reviews[groups, 0]
    own = [contrast.counts[groups, topics], contrast.reviews[groups, 0]]
    other = [contrast.baselines[groups, topics] * effective, effective]
    p_values = fisher_p(np.array(other + own if kind == "fell" else own + other) / units[topics])
    findings = []
    for place in np.flatnonzero(p_values < _LARGEST_P):
        group = int(groups[place])
        topic = int(topics[place])
        rate = Rate(float(contrast.counts[group, topic]), int(contrast.reviews[group, 0]))
        others = int(contrast.baseline_reviews[group, 0])
        baseline = Rate(float(contrast.baselines[group, topic]) * others, others, float(effective[place]))
        estimate = float(contrast.shrunk[group, topic])
        own_scope = replace(scope, group=group)
        findings.append(Finding(kind, own_scope, before, topic, rate, baseline, estimate, float(p_values[place])))
    return findings


def compare(values: np.ndarray, aspects: int, export: Export, calendar: Calendar) -> list[Finding]:
    """From [reviews, topics], of which the first are the aspects and the rest problems."""
    units = unit_sizes(values)
    families: dict[str, list[Finding]] = {family: [] for family in _FAMILIES}
    tests: Counter[str] = Counter()
    for contrast, scope, before in _contrasts(values, export, calendar):
        family = "recent" if scope.period is None or calendar.is_recent(scope.period) else "earlier"
        kinds: tuple[Kind, ...] = ("rose", "fell") if before else ("above",)
        for kind in kinds:
            for finding in _tested(contrast, scope, before, kind, units):
                families[family if finding.topic < aspects else "problems"].append(finding)
            tests[family] += int(contrast.testable.sum()) * aspects
            tests["problems"] += int(contrast.testable.sum()) * (values.shape[1] - aspects)
    findings = []
    for family, found in families.items():
        clear = discoveries([finding.p_value for finding in found], tests[family], _FAMILIES[family])
        findings += [replace(finding, clear=is_clear) for finding, is_clear in zip(found, clear, strict=True)]
    seen = {(finding.scope, finding.topic) for finding in findings if finding.kind == "above"}

    def dated(finding: Finding) -> Finding:
        if finding.scope.period is not None:
            return replace(finding, current=calendar.is_recent(finding.scope.period))
        return replace(finding, current=(replace(finding.scope, period=calendar.recent), finding.topic) in seen)

    return list(map(dated, findings))


def standings(scores: np.ndarray, grouping: int | None, codes: np.ndarray, calendar: Calendar) -> list[Standing]:
    """Each group with recent reviews, the worst first. Those with too few to judge come last.

    The test is Welch's. A burst in the period before is left out, or its end would pass for an improvement.
    """
    everything, nothing = np.ones(len(codes), bool), np.zeros(len(codes), bool)
    periods = [p.holds(calendar.days) for p in calendar.comparisons[0]] if calendar.recent else (everything, nothing)
    sizes = pd.Series(codes[periods[0]]).value_counts()
    usable = [pd.Series(scores).where(rows) for rows in (periods[0], periods[1] & calendar.ordinary)]
    now, before = (side.groupby(codes).agg(["mean", "std", "count"]).loc[sizes.index] for side in usable)
    is_tested = np.minimum(now["count"], before["count"]) >= FEWEST_REVIEWS
    samples = [side[is_tested].to_numpy().clip([0, 0.1, 0]).T for side in (now, before)]
    p_values = ttest_ind_from_stats(*samples[0], *samples[1], equal_var=False).pvalue.tolist()
    trends = pd.Series("unknown", sizes.index)
    directions = np.where(now["mean"] > before["mean"], "better", "worse")[is_tested]
    trends[is_tested] = np.where(discoveries(p_values, len(p_values), 0.05), directions, "unchanged")
    order = sizes.index[np.lexsort((now["mean"], now["count"] < FEWEST_REVIEWS))]
    return [
        Standing(Scope(grouping, g, calendar.recent), int(sizes[g]), now["mean"][g], before["mean"][g], trends[g])
        for g in order.tolist()
    ]
