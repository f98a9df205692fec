"""The reviews, the verdicts and the themes together, and what to make of them first."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aspectkit.pipeline.report.findings._checking import Checked
from aspectkit.pipeline.report.findings._comparisons import Finding, Scope, compare
from aspectkit.pipeline.report.findings._export import Export
from aspectkit.pipeline.report.findings._periods import Calendar, calendar_of
from aspectkit.pipeline.report.findings._statistics import Rate, star_costs
from aspectkit.pipeline.report.findings._themes import Theme
from aspectkit.pipeline.report.findings._verdicts import Verdicts

_MOST_LEADING = 5
_MOST_OF_A_GROUP = 2
_MOST_UNCLEAR = 10
_LATELY = 18  # months
_LEAST_COST = 0.5  # stars; a complaint matters even where no fall in the rating could be measured
_SURE = 0.7


@dataclass(frozen=True)
class Quote:
    review: int
    start: int
    end: int


@dataclass(frozen=True)
class Analysis:
    """A topic is an aspect's number, or, after those, a theme's."""

    export: Export
    verdicts: Verdicts
    titles: list[str]
    themes: list[Theme]
    checked: Checked | None = None

    @property
    def aspects(self) -> range:
        return range(len(self.titles))

    @cached_property
    def topic_titles(self) -> list[str]:
        return self.titles + [theme.name for theme in self.themes]

    @cached_property
    def calendar(self) -> Calendar:
        return calendar_of(self.export.months)

    @cached_property
    def values(self) -> np.ndarray:
        """[reviews, topics]: the chance of a complaint about each aspect, and whether a review is in each theme."""
        members = np.zeros((len(self.export), len(self.themes)), np.float32)
        for number, theme in enumerate(self.themes):
            members[theme.reviews, number] = 1
        return np.hstack([self.verdicts.chances[self.verdicts.measure], members])

    @cached_property
    def costs(self) -> np.ndarray:
        """As `star_costs` gives them. The overall aspects would take the blame from the others, and so have none."""
        # Small probabilities rise with any bad mood, so only the likely complaints are counted.
        complaints = self.verdicts.chances["complaint"] > 0.5
        return star_costs(complaints & ~self.verdicts.are_overall, self.export.stars)

    @cached_property
    def _cost_weights(self) -> np.ndarray:
        return np.fmax(self.costs[:, 0], _LEAST_COST)

    def plain_rate(self, measure: str, aspect: int, rows: np.ndarray) -> Rate:
        return Rate(float(self.verdicts.chances[measure][rows, aspect].sum(dtype=float)), len(rows))

    def corrected_rate(self, measure: str, aspect: int, rows: np.ndarray) -> Rate | None:
        return self.checked.corrected(self.verdicts, measure, aspect, rows) if self.checked else None

    def rate(self, measure: str, aspect: int, rows: np.ndarray) -> Rate:
        """Corrected, if enough of these reviews were checked."""
        return self.corrected_rate(measure, aspect, rows) or self.plain_rate(measure, aspect, rows)

    def mean_stars(self, rows: np.ndarray) -> float | None:
        stars = self.export.stars[rows]
        return None if np.isnan(stars).all() else float(np.nanmean(stars))

    def _urgency(self, finding: Finding) -> float:
        """Stars lost a month beyond the baseline, from the finding's start until now. So what has passed fades."""
        span = self.calendar.span
        months = span.last - (finding.scope.period or span).first + 1 if span else 1
        cost = self._cost_weights[finding.topic] if finding.topic in self.aspects else _LEAST_COST
        return abs(finding.excess) * cost / months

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
            is_overall = finding.topic in self.aspects and self.verdicts.are_overall[finding.topic]
            return finding.kind == "fell", not finding.current, is_overall, is_echo and rival is not finding

        unclear = [finding for finding in found if not finding.clear and finding.topic in self.aspects]
        unclear = [finding for finding in unclear if finding.kind != "fell" and finding.current]
        unclear.sort(key=lambda finding: finding.p_value)
        return sorted(clear, key=place) + unclear[:_MOST_UNCLEAR]

    @cached_property
    def leading(self) -> list[Finding]:
        """The few problems to start with, one finding for each. A past quarter's may stand in, if it was lately."""
        problems = [f for f in self.findings if f.clear and f.kind != "fell" and f.topic in self.aspects]
        current = [finding for finding in problems if finding.current]
        now = int(self.export.months.max())
        problems = current or [f for f in problems if f.scope.period and f.scope.period.last > now - _LATELY]
        problems = [finding for finding in problems if not self.verdicts.are_overall[finding.topic]] or problems
        chosen: dict[tuple[int | None, int, int], Finding] = {}
        turns: Counter[tuple[int | None, int]] = Counter()
        for finding in problems:
            group = (finding.scope.grouping, finding.scope.group)
            is_echo = finding.scope.grouping != 0 and any(topic == finding.topic for *_, topic in chosen)
            if (*group, finding.topic) not in chosen and turns[group] < _MOST_OF_A_GROUP and not is_echo:
                chosen[*group, finding.topic] = finding
                turns[group] += 1
        return list(chosen.values())[:_MOST_LEADING]

    def costliest(self, rows: np.ndarray) -> list[int]:
        """The aspects by how many of these reviews complain of them, times the stars that go with that."""
        rates = np.array([self.rate(self.verdicts.measure, aspect, rows).value for aspect in self.aspects])
        return np.lexsort((-rates * self._cost_weights, self.verdicts.are_overall)).tolist()

    def quote(self, review: int, topic: int) -> Quote:
        if topic in self.aspects:
            return Quote(review, *self.verdicts.spans[review, topic].tolist())
        theme = self.themes[topic - len(self.aspects)]
        return Quote(review, *theme.spans[theme.reviews.searchsorted(review)].tolist())

    def quotes(self, topic: int, scope: Scope, count: int) -> list[Quote]:
        """The surest examples within a scope, none saying what another does. Low stars and recent dates count too."""
        rows = scope.rows(self.export)
        rows = rows[self.values[rows, topic] >= _SURE]
        sureness = self.values[rows, topic]
        if topic not in self.aspects:
            theme = self.themes[topic - len(self.aspects)]
            sureness = theme.likeness[theme.reviews.searchsorted(rows)]
        if self.verdicts.measure == "complaint":
            sureness = sureness - 0.05 * np.nan_to_num(self.export.stars[rows], nan=3)
        if self.calendar.recent:
            sureness = sureness + 0.1 * self.calendar.recent.holds(self.export.months[rows])
        chosen: dict[str, Quote] = {}
        for review in rows[np.argsort(-sureness, kind="stable")[:100]].tolist():
            quote = self.quote(review, topic)
            text = self.export.texts[review]
            if text and len(chosen) < count:
                chosen.setdefault(text[quote.start : quote.end] or text, quote)
        return list(chosen.values())
