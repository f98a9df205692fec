"""The reviews, the verdicts and the topics together, and what to make of them first."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from aspectkit.pipeline.report.findings._checking import Checked, Exclusions
from aspectkit.pipeline.report.findings._comparisons import Finding, Scope, Standing, compare, standings
from aspectkit.pipeline.report.findings._export import Export
from aspectkit.pipeline.report.findings._periods import Calendar
from aspectkit.pipeline.report.findings._problems import Topic
from aspectkit.pipeline.report.findings._releases import read_releases
from aspectkit.pipeline.report.findings._statistics import Rate, star_costs
from aspectkit.pipeline.report.findings._topics import covering_aspect, find_topics
from aspectkit.pipeline.report.findings._verdicts import Verdicts

_MOST_UNCLEAR = 10
_LEAST_COST = 0.5  # stars; a complaint matters even where no fall in the rating could be measured


class Analysis:
    """`topics` lists the `aspects`, the `problems`, the `wishes` and the `changes`, which are numbers in it.

    `values` is [reviews, aspects and problems]: the probability of each complaint, and 1 for each problem.
    """

    def __init__(
        self,
        export: Export,
        verdicts: Verdicts,
        titles: list[str],
        calendar: Calendar,
        checked: Checked | None,
        exclusions: Exclusions,
    ) -> None:
        self.export, self.verdicts, self.calendar, self.checked = export, verdicts, calendar, checked
        self.has_stars = not np.isnan(export.stars).all()
        self.now = Scope(period=calendar.recent)
        self.releases = read_releases(export.versions, calendar.days)
        problems, wishes, changes = find_topics(export, verdicts, calendar, self.releases, exclusions)
        self.aspects = range(len(titles))
        self.problems = range(len(titles), len(titles) + len(problems))
        self.wishes = range(self.problems.stop, self.problems.stop + len(wishes))
        self.changes = dict(enumerate(changes, self.wishes.stop))
        self.live = {
            n: c for n, problem in zip(self.problems, problems, strict=True) for c in changes if c.whole is problem
        }
        aspects = [self.labelled(aspect, verdicts.measure, title) for aspect, title in enumerate(titles)]
        self.topics = [*aspects, *problems, *wishes, *(change.topic for change in changes)]
        self.values = np.pad(verdicts.probabilities[verdicts.measure], ((0, 0), (0, len(problems))))
        for topic in self.problems:
            self.values[self.topics[topic].reviews, topic] = 1

    def labelled(self, aspect: int, measure: str, title: str = "") -> Topic:
        verdicts = self.verdicts
        reviews = np.flatnonzero(verdicts.is_of(measure)[verdicts.labels[:, aspect]])
        return Topic(title, reviews, verdicts.spans[reviews, aspect], verdicts.probabilities[measure][reviews, aspect])

    def rows(self, scope: Scope) -> np.ndarray:
        inside = np.ones(len(self.export), bool) if scope.period is None else scope.period.holds(self.calendar.days)
        if scope.grouping is not None:
            inside &= self.export.groupings[scope.grouping].codes == scope.group
        return np.flatnonzero(inside)

    def aspect_of(self, topic: int) -> int | None:
        if topic in self.aspects:
            return topic
        return covering_aspect(self.verdicts, self.topics[topic])

    def is_overall(self, topic: int) -> bool:
        return topic in self.aspects and bool(self.verdicts.are_overall[topic])

    def plain_rate(self, measure: str, aspect: int, rows: np.ndarray) -> Rate:
        return Rate(float(self.verdicts.probabilities[measure][rows, aspect].sum(dtype=float)), len(rows))

    def rate(self, measure: str, aspect: int, rows: np.ndarray) -> Rate:
        """Corrected, if enough of these reviews were checked."""
        corrected = self.checked.corrected(self.verdicts, measure, aspect, rows) if self.checked else None
        return corrected or self.plain_rate(measure, aspect, rows)

    def share_now(self, topic: int) -> float:
        rows = self.rows(self.now)
        if topic in self.aspects:
            return self.rate(self.verdicts.measure, topic, rows).value
        return float(self.values[rows, topic].mean())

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
    def priorities(self) -> dict[int, float]:
        """The topics of the recent period, by what each costs: stars off the mean, or else its share of the reviews.

        A review's missing stars are shared among its problems that have jumped, or else its other problems, or else
        the aspects that it criticises. So an aspect is not blamed again for the problems within it.
        """
        rows = self.rows(self.now)
        tiers = np.array([*~self.verdicts.are_overall, *(2 + (topic in self.live) for topic in self.problems)], np.int8)
        claims = (self.values[rows] > 0.5) * tiers
        blamed = (claims == claims.max(1, keepdims=True)) & (claims > 0)
        lost = np.nan_to_num(5 - self.export.stars[rows], nan=1)
        costs = lost / blamed.sum(1).clip(1) @ blamed / len(rows)
        return {topic: float(costs[topic]) for topic in np.argsort(-costs, kind="stable").tolist() if costs[topic]}

    @cached_property
    def _weights(self) -> np.ndarray:
        """The stars that go with one more complaint of each aspect and problem."""
        usual = self.mean_stars(self.rows(Scope())) or 0
        shortfalls = [usual - (self.mean_stars(self.topics[topic].reviews) or usual) for topic in self.problems]
        return np.fmax([*self.star_costs[:, 0], *shortfalls], _LEAST_COST)

    def _place(self, finding: Finding) -> tuple[bool, bool, bool, float]:
        """By the stars lost a day beyond the baseline, from the finding's start until now. So what has passed fades."""
        span = self.calendar.span
        days = span.last - (finding.scope.period or span).first + 1 if span else 1
        urgency = abs(finding.excess) * self._weights[finding.topic] / days
        # A rise in one shop shows in its city and in the whole chain too. The shop comes first.
        urgency *= 1 if finding.scope.grouping == 0 else 0.6
        return finding.kind == "fell", not finding.current, self.is_overall(finding.topic), -urgency

    @cached_property
    def findings(self) -> list[Finding]:
        """Every clear finding, the most urgent first, and then the few that came nearest."""
        found = compare(self.values, len(self.aspects), self.export, self.calendar)
        unclear = [f for f in found if not f.clear and f.current and f.kind != "fell" and f.topic in self.aspects]
        nearest = sorted(unclear, key=lambda finding: finding.p_value)[:_MOST_UNCLEAR]
        return sorted((finding for finding in found if finding.clear), key=self._place) + nearest

    def findings_of(self, scope: Scope) -> list[Finding]:
        """A group's clear findings, one a topic: those of the present or of the whole span, the gravest first."""
        firsts: dict[int, Finding] = {}
        for finding in self.findings:
            is_own = finding.clear and replace(finding.scope, period=scope.period) == scope
            if is_own and (finding.current or not finding.scope.period) and not self.is_overall(finding.topic):
                firsts.setdefault(finding.topic, finding)
        return sorted(firsts.values(), key=self.severity, reverse=True)

    def severity(self, finding: Finding) -> float:
        """What a complaint costs counts twice over, so that a rare and grave one can come first."""
        return (finding.shrunk - finding.baseline.value) * self._weights[finding.topic] ** 2

    def standings(self, grouping: int | None) -> list[Standing]:
        """By the stars, or without stars by the share of reviews with no complaint."""
        codes = np.zeros(len(self.export), int) if grouping is None else self.export.groupings[grouping].codes
        scores = self.export.stars if self.has_stars else 1.0 - self.verdicts.complains
        return standings(scores, grouping, codes, self.calendar)
