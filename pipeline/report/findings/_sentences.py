"""The report in words: its wording in the reader's language, and the few sentences with which it opens."""

from typing import Any

import numpy as np

from aspectkit.pipeline.report._page import Wording, percent
from aspectkit.pipeline.report.findings._analysis import Analysis
from aspectkit.pipeline.report.findings._changes import Change
from aspectkit.pipeline.report.findings._comparisons import FEWEST_REVIEWS, Finding, Scope, Standing
from aspectkit.pipeline.report.findings._periods import Period

_LONGEST_NAME = 80


class Sentences(Wording):
    """A part of a sentence may be a count, a period, a group, a standing, a finding or a change."""

    def __init__(self, analysis: Analysis, language: str) -> None:
        super().__init__("findings", language)
        self.analysis = analysis
        self.words = {"verb": self.pattern(f"verb_{analysis.verdicts.measure}")}

    def __call__(self, key: str, /, **parts: Any) -> str:
        return super().__call__(key, **{name: self.said(part) for name, part in parts.items()})

    def said(self, part: Any) -> str:
        match part:
            case int():
                return f"{part:,}"
            case Period() | None:
                return self._period(part)
            case Scope():
                return self._group(part)
            case Standing():
                return self._standing(part)
            case Finding(rate=rate, baseline=baseline):
                rates = {"reviews": rate.reviews, "rate": percent(rate.value), "baseline": percent(baseline.value)}
                return self(f"finding_{part.kind}", period=part.scope.period, before=part.before, **rates)
            case Change():
                return self._change(part)
        return str(part)

    def dates(self, period: Period) -> str:
        """In months, if the report's steps are and it starts with one."""
        is_monthly = self.analysis.calendar.step in ("month", "quarter") and len(period) > 27
        first, last = period.months if is_monthly and period.days[0].endswith("-01") else period.days
        return first if first == last else self("period", first=first, last=last)

    def _period(self, period: Period | None) -> str:
        if period is None:
            return self("any_period")
        if period not in dict(self.analysis.calendar.comparisons):
            return self("dates", dates=self.dates(period))
        if len(period) > 45:
            return self("last_months", count=len(period.steps("month")))
        return self("last_days" if len(period) > 1 else "last_day", count=len(period))

    def _group(self, scope: Scope) -> str:
        """A name that is only a number or a short code needs its column's."""
        if scope.grouping is None:
            return self("all_groups")
        grouping = self.analysis.export.groupings[scope.grouping]
        name = grouping.names[scope.group][:_LONGEST_NAME]
        is_code = name.isascii() and (len(name) <= 2 or name.isdigit())
        return f"{grouping.column} {name or self('blank')}" if is_code else name

    def _standing(self, standing: Standing) -> str:
        if np.isnan(standing.score):
            return self("trend_none")
        has_stars, scores = self.analysis.has_stars, (standing.score, standing.earlier_score)
        now, before = (f"{score:.2f}" if has_stars else percent(1 - score) for score in scores)
        level = self("level_stars" if has_stars else "level_complaints", value=now)
        return self(f"trend_{standing.trend}", level=level, before=before)

    def _change(self, change: Change) -> str:
        when = (
            self("when" if len(change.period) > 1 else "when_day", period=self.dates(change.period))
            if change.period
            else ""
        )
        if change.version is not None:
            version = self.analysis.releases.names[change.version]
            when += self("with_version" if change.releases else "on_version", version=version)
        usual = self("about", count=round(change.expected)) if change.expected >= 0.5 else self("almost_none")
        return self("burst" if change.burst else "jump", when=when, count=len(change.topic.reviews), expected=usual)

    def topic(self, topic: int) -> str:
        name = self.analysis.topics[topic].name
        return name if topic in self.analysis.aspects else f"“{name}”"

    def facts(self) -> list[tuple[str, str]]:
        """What was read."""
        export = self.analysis.export
        columns = [(f"role_{role}", self("comma").join(choice.columns)) for role, choice in export.choices.items()]
        counts = [(f"count_{name}", getattr(export, name)) for name in ("rows", "without_text", "copies", "unread")]
        facts = [("source", export.source), *columns, *counts, ("count_reviews", len(export))]
        return [(self(key), self.said(fact)) for key, fact in [*facts, ("zone", export.zone)] if fact]

    def caveats(self) -> list[str]:
        """How far to trust the figures."""
        verdicts, checked = self.analysis.verdicts, self.analysis.checked
        unchecked = "note_unchecked" if verdicts.model_checked else "note_model_unchecked"
        errors = self("note_checked", count=len(checked.reviews)) if checked else self(unchecked)
        counts = self("note_counts" if verdicts.calibrated else "note_labels")
        return [counts, errors, self("note_problems"), self("note_clear")]

    def _first(self, topic: int) -> str:
        analysis, change = self.analysis, self.analysis.live.get(topic)
        within = (t for t in analysis.priorities if t != topic and analysis.aspect_of(t) == topic)
        since = self("above_all", topic=self.topic(worst)) if (worst := next(within, None)) else ""
        if change and change.releases:
            since = self("since_version", version=analysis.releases.names[change.releases[0]])
        elif change and change.period:
            since = self("since_day", day=change.period.days[0])
        rate = percent(analysis.share_now(topic))
        return self("head_first", topic=self.topic(topic), rate=rate, period=analysis.now.period, since=since)

    def _groups(self, overall: Standing) -> list[str]:
        """On the worst group of the first column, and on the gravest difference between the groups of any."""
        analysis = self.analysis
        judged = [standing for standing in analysis.standings(0) if standing.reviews >= FEWEST_REVIEWS]
        gap = 0.5 if analysis.has_stars else 0.125
        worst = [s for s in judged if s.trend == "worse" or (s is judged[0] and s.score < overall.score - gap)][:1]
        sentences = [self("head_worst" if s is judged[0] else "head_fallen", group=s.scope, standing=s) for s in worst]
        named = [(0, standing.scope.group) for standing in worst]

        def merit(finding: Finding) -> tuple[bool, float]:
            return (finding.scope.grouping, finding.scope.group) not in named, analysis.severity(finding)

        differences = (f for f in analysis.findings if f.clear and f.current and f.kind == "above")
        if finding := max((f for f in differences if not analysis.is_overall(f.topic)), key=merit, default=None):
            sentences.append(self("head_finding", group=finding.scope, topic=self.topic(finding.topic), what=finding))
        return sentences

    def headlines(self) -> list[str]:
        """Three to five, as far as the export allows."""
        analysis, ranked = self.analysis, list(self.analysis.priorities)
        (overall,) = analysis.standings(None)
        first = self._first(ranked[0]) if ranked else self("head_nothing")
        now = self("head_now", reviews=overall.reviews, period=overall.scope.period, standing=overall)
        groups = self._groups(overall) if analysis.export.groupings else []
        happened = [
            self("head_ended" if change.ended else "head_change", topic=self.topic(topic), what=change)
            for topic, change in analysis.changes.items()
            if change.terms and self.topic(topic) not in first
        ]
        wanted = [
            self("head_wish", topic=self.topic(t), count=len(analysis.topics[t].reviews)) for t in analysis.wishes
        ]
        following = [self("head_next", topics=self("comma").join(map(self.topic, ranked[1:3])))] if ranked[1:] else []
        return [first, now, *groups, *happened[:1], *wanted[:1], *following, *happened[1:2]][:5]
