"""The reviews, the verdicts and the problems together, and what to make of them first."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.stats import ttest_ind_from_stats

from aspectkit.pipeline.report.findings._checking import Checked
from aspectkit.pipeline.report.findings._comparisons import FEWEST_REVIEWS, Finding, Scope, compare
from aspectkit.pipeline.report.findings._export import Export
from aspectkit.pipeline.report.findings._periods import Calendar
from aspectkit.pipeline.report.findings._problems import Problem
from aspectkit.pipeline.report.findings._releases import Releases, read_releases
from aspectkit.pipeline.report.findings._statistics import Rate, discoveries, star_costs, sums_by
from aspectkit.pipeline.report.findings._topics import Exclusions, Topics, covering_aspect, find_topics
from aspectkit.pipeline.report.findings._verdicts import Verdicts

_MOST_UNCLEAR = 10
_LEAST_COST = 0.5  # stars; a complaint matters even where no fall in the rating could be measured


@dataclass(frozen=True)
class Standing:
    """How a group, or all reviews, did in the recent period and in the one before.

    A score is the mean of the stars, or without stars the share of reviews with no complaint.
    """

    scope: Scope
    reviews: int
    score: float
    earlier_score: float
    trend: Literal["better", "worse", "unchanged", "unknown"]


@dataclass(frozen=True)
class Analysis:
    """A topic is an aspect's number, or, after those, a problem's."""

    export: Export
    verdicts: Verdicts
    titles: list[str]
    calendar: Calendar
    checked: Checked | None = None
    exclusions: Exclusions = field(default_factory=dict)

    @property
    def aspects(self) -> range:
        return range(len(self.titles))

    @cached_property
    def releases(self) -> Releases:
        return read_releases(self.export.versions, self.calendar.days)

    @cached_property
    def found(self) -> Topics:
        return find_topics(self.export, self.verdicts, self.calendar, self.releases, self.exclusions)

    @cached_property
    def topic_titles(self) -> list[str]:
        return self.titles + [problem.name for problem in self.found.problems]

    @cached_property
    def members(self) -> np.ndarray:
        """[reviews, topics]: whether each aspect's label is a complaint, and whether a review has each problem."""
        members = np.zeros((len(self.export), len(self.found.problems)), bool)
        for number, problem in enumerate(self.found.problems):
            members[problem.reviews, number] = True
        return np.hstack([self.verdicts.labelled(self.verdicts.measure), members])

    @cached_property
    def values(self) -> np.ndarray:
        """As `members`, with each aspect's probability in place of its label."""
        return np.hstack([self.verdicts.probabilities[self.verdicts.measure], self.members[:, len(self.aspects) :]])

    @cached_property
    def has_stars(self) -> bool:
        return not np.isnan(self.export.stars).all()

    def rows(self, scope: Scope) -> np.ndarray:
        return scope.rows(self.export, self.calendar)

    @property
    def now(self) -> Scope:
        return Scope(period=self.calendar.recent)

    def aspect_of(self, problem: Problem | None) -> int | None:
        return covering_aspect(self.verdicts, problem) if problem else None

    def plain_rate(self, measure: str, aspect: int, rows: np.ndarray) -> Rate:
        return Rate(float(self.verdicts.probabilities[measure][rows, aspect].sum(dtype=float)), len(rows))

    def corrected_rate(self, measure: str, aspect: int, rows: np.ndarray) -> Rate | None:
        return self.checked.corrected(self.verdicts, measure, aspect, rows) if self.checked else None

    def rate(self, measure: str, aspect: int, rows: np.ndarray) -> Rate:
        """Corrected, if enough of these reviews were checked."""
        return self.corrected_rate(measure, aspect, rows) or self.plain_rate(measure, aspect, rows)

    def mean_stars(self, rows: np.ndarray) -> float | None:
        stars = self.export.stars[rows]
        return None if np.isnan(stars).all() else float(np.nanmean(stars))

    @cached_property
    def star_costs(self) -> np.ndarray:
        """As `star_costs` gives them. The overall aspects would take the blame from the others, and so have none."""
        # Small probabilities rise with any bad mood, so only the likely complaints are counted.
        complaints = self.verdicts.probabilities["complaint"] > 0.5
        return star_costs(complaints & ~self.verdicts.are_overall, self.export.stars)

    @cached_property
    def priorities(self) -> list[tuple[int, float]]:
        """The topics of the recent period, each with what it costs: stars off the mean, or else its share of reviews.

        A review's missing stars are shared among its problems that have jumped, or else its other problems, or else
        the aspects that it criticises. So an aspect is not blamed again for the problems within it.
        """
        rows = self.rows(self.now)
        live = sum(event.change.clear and not event.change.ended for event in self.found.events)
        tiers = np.array(
            [1 - self.verdicts.are_overall[a] for a in self.aspects]
            + [3] * live
            + [2] * (len(self.found.problems) - live)
        )
        claims = (self.values[rows] > 0.5) * tiers
        blamed = (claims == claims.max(1, keepdims=True)) & (claims > 0)
        lost = np.nan_to_num(5 - self.export.stars[rows], nan=1)
        costs = lost / blamed.sum(1).clip(1) @ blamed / len(rows)
        return [(topic, float(costs[topic])) for topic in np.argsort(-costs, kind="stable").tolist() if costs[topic]]

    @cached_property
    def _weights(self) -> np.ndarray:
        """The stars that go with one more complaint of each topic."""
        usual = self.mean_stars(self.rows(Scope())) or 0
        shortfalls = [usual - (self.mean_stars(problem.reviews) or usual) for problem in self.found.problems]
        return np.fmax([*self.star_costs[:, 0], *shortfalls], _LEAST_COST)

    def _urgency(self, finding: Finding) -> float:
        """Stars lost a day beyond the baseline, from the finding's start until now. So what has passed fades."""
        span = self.calendar.span
        days = span.last - (finding.scope.period or span).first + 1 if span else 1
        return abs(finding.excess) * self._weights[finding.topic] / days

    def is_overall(self, topic: int) -> bool:
        return topic in self.aspects and bool(self.verdicts.are_overall[topic])

    @cached_property
    def findings(self) -> list[Finding]:
        """Every clear finding, the most urgent first, and then the few that came nearest."""
        found = compare(self.values, len(self.aspects), self.export, self.calendar)
        clear = sorted((finding for finding in found if finding.clear), key=self._urgency, reverse=True)
        # A rise in one shop shows in its city and in the whole chain too. The shop comes first.
        worst: dict[int, Finding] = {}
        for finding in clear:
            if finding.scope.grouping == 0 and finding.kind != "fell":
                worst.setdefault(finding.topic, finding)

        def place(finding: Finding) -> tuple[bool, ...]:
            rival = worst.get(finding.topic, finding)
            is_echo = finding.scope.grouping != 0 and self._urgency(rival) > 0.6 * self._urgency(finding)
            is_echo &= rival is not finding
            return finding.kind == "fell", not finding.current, self.is_overall(finding.topic), is_echo

        unclear = [finding for finding in found if not finding.clear and finding.topic in self.aspects]
        unclear = [finding for finding in unclear if finding.kind != "fell" and finding.current]
        unclear.sort(key=lambda finding: finding.p_value)
        return sorted(clear, key=place) + unclear[:_MOST_UNCLEAR]

    def findings_of(self, scope: Scope) -> list[Finding]:
        """A group's clear findings, one a topic: those of the present or of the whole span, the gravest first."""
        own = (f for f in self.findings if f.clear and replace(f.scope, period=None) == replace(scope, period=None))
        firsts: dict[int, Finding] = {}
        for finding in own:
            if (finding.current or finding.scope.period is None) and not self.is_overall(finding.topic):
                firsts.setdefault(finding.topic, finding)
        return sorted(
            firsts.values(),
            key=lambda f: (f.kind == "fell", -abs(f.excess) / f.rate.reviews * self._weights[f.topic] ** 2),
        )

    def standings(self, grouping: int | None) -> list[Standing]:
        """Each group with recent reviews, the worst first. Those with too few to judge come last."""
        codes = np.zeros(len(self.export), int) if grouping is None else self.export.groupings[grouping].codes
        scores = self.export.stars if self.has_stars else 1.0 - (self.verdicts.probabilities["complaint"].max(1) > 0.5)

        def moments(rows: np.ndarray) -> np.ndarray:
            rows = rows[self.calendar.ordinary[rows] & ~np.isnan(scores[rows])]
            counts, sums = sums_by(codes[rows], codes.max() + 1, scores[rows, None] ** [1, 2])
            means, squares = (sums / np.where(counts, counts, np.nan)).T
            return np.array([means, np.sqrt((squares - means**2).clip(0.01)), counts[:, 0]])

        now = moments(self.rows(self.now))
        before = moments(
            self.rows(Scope(period=self.calendar.comparisons[0][1])) if self.calendar.recent else np.arange(0)
        )
        tested = np.flatnonzero(np.minimum(now[2], before[2]) >= FEWEST_REVIEWS)
        p_values = ttest_ind_from_stats(*now[:, tested], *before[:, tested], equal_var=False).pvalue
        moved = dict(zip(tested.tolist(), discoveries(p_values.tolist(), len(tested), 0.05), strict=True))
        sizes = np.bincount(codes[self.rows(self.now)], minlength=codes.max() + 1)

        def standing(code: int) -> Standing:
            score, earlier = now[0, code], before[0, code]
            trend = (
                "unknown"
                if code not in moved
                else "unchanged"
                if not moved[code]
                else "better"
                if score > earlier
                else "worse"
            )
            return Standing(Scope(grouping, code, self.calendar.recent), int(sizes[code]), score, earlier, trend)

        return [standing(code) for code in np.lexsort((now[0], now[2] < FEWEST_REVIEWS)).tolist() if sizes[code]]
