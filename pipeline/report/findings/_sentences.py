"""The report in words: its wording in the reader's language, and the few sentences with which it opens."""

import numpy as np

from aspectkit.pipeline.report._page import Wording, percent
from aspectkit.pipeline.report.findings._analysis import Analysis, Standing
from aspectkit.pipeline.report.findings._comparisons import FEWEST_REVIEWS, Finding, Scope
from aspectkit.pipeline.report.findings._periods import Period, day_name
from aspectkit.pipeline.report.findings._topics import Event

_LONGEST_NAME = 80


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


class Sentences(Wording):
    """Every sentence may use the words `verb` and `plural`, which differ where labels can only be mentioned."""

    def __init__(self, analysis: Analysis, language: str) -> None:
        super().__init__("findings", language)
        self.analysis = analysis
        self.words = {word: self.pattern(f"{word}_{analysis.verdicts.measure}") for word in ("verb", "plural")}

    def joined(self, *sentences: str) -> str:
        return self("space").join(filter(None, sentences))

    def period(self, period: Period | None) -> str:
        """In months, if the report's steps are and it starts with one."""
        if (period := period or self.analysis.calendar.span) is None:
            return self("any_period")
        in_months = (
            self.analysis.calendar.step in ("month", "quarter") and period.days[0].endswith("-01") and len(period) > 27
        )
        first, last = period.months if in_months else period.days
        return first if first == last else self("period", first=first, last=last)

    def group(self, scope: Scope) -> str:
        """A name that is only a number or a short code needs its column's."""
        if scope.grouping is None:
            return self("all_groups")
        grouping = self.analysis.export.groupings[scope.grouping]
        name = clipped(grouping.names[scope.group], _LONGEST_NAME) or self("blank")
        is_code = name.isascii() and (len(name) <= 2 or name.isdigit())
        return f"{grouping.column} {name}" if is_code or name == self("blank") else name

    def topic(self, topic: int) -> str:
        title = self.analysis.topic_titles[topic]
        return title if topic in self.analysis.aspects else f"“{title}”"

    def standing(self, standing: Standing) -> str:
        has_stars = self.analysis.has_stars
        now, before = (
            f"{score:.2f}" if has_stars else percent(1 - score) for score in (standing.score, standing.earlier_score)
        )
        if np.isnan(standing.score):
            return self("trend_none")
        level = self("level_stars" if has_stars else "level_complaints", value=now)
        return self(f"trend_{standing.trend}", level=level, before=before)

    def finding(self, finding: Finding) -> str:
        return self(
            f"finding_{finding.kind}",
            period=self.period(finding.scope.period),
            reviews=f"{finding.rate.reviews:,}",
            rate=percent(finding.rate.value),
            baseline=percent(finding.baseline.value),
            before=self.period(finding.before),
        )

    def event_name(self, event: Event) -> str:
        return event.problem.name if event.problem else self("burst_name")

    def event(self, event: Event) -> str:
        change, names = event.change, self.analysis.releases.names
        when = self("when", period=self.period(change.period)) if change.period else ""
        if change.version is not None:
            when += self("with_version" if change.releases else "on_version", version=names[change.version])
        counts = {"count": f"{len(change.reviews):,}", "expected": f"{max(change.expected, 1):,.0f}"}
        return self("burst" if change.burst else "jump", when=when, **counts)

    def facts(self) -> list[tuple[str, str]]:
        """What was read."""
        export = self.analysis.export
        counts = {name: getattr(export, name) for name in ("rows", "without_text", "copies", "unread")}
        counts |= {"reviews": len(export), "undated": export.days.count("")}
        facts = [(self("source"), export.source)]
        facts += [
            (self(f"role_{role}"), self("comma").join(c.columns) or self("none")) for role, c in export.choices.items()
        ]
        return facts + [(self(f"count_{name}"), f"{count:,}") for name, count in counts.items() if count]

    def caveats(self) -> list[str]:
        """How far to trust the figures."""
        verdicts, checked, zone = self.analysis.verdicts, self.analysis.checked, self.analysis.export.zone
        notes = [self("note_counts" if verdicts.calibrated else "note_labels")]
        notes.append(self("note_checked", count=len(checked.reviews)) if checked else self("note_unchecked"))
        notes += [self("note_model_unchecked")] * (not verdicts.model_checked and not checked)
        return [*notes, self("note_problems"), self("note_clear"), *[self("note_zone", zone=zone)] * bool(zone)]

    def _priority(self) -> str:
        analysis = self.analysis
        if not analysis.priorities:
            return self("head_nothing")
        topic = analysis.priorities[0][0]
        rows = analysis.rows(analysis.now)
        sentence = self(
            "head_first",
            topic=self.topic(topic),
            rate=percent(analysis.values[rows, topic].mean()),
            period=self.period(analysis.now.period),
        )
        starts = (
            event.change
            for event in analysis.found.events
            if event.problem and f"“{event.problem.name}”" == self.topic(topic) and not event.change.ended
        )
        if (change := next(starts, None)) and change.releases:
            return self.joined(
                sentence, self("head_since_version", version=analysis.releases.names[change.releases[0]])
            )
        return self.joined(
            sentence, self("head_since", day=day_name(change.period.first)) if change and change.period else ""
        )

    def _groups(self) -> list[str]:
        """On the worst group of the first column, and on the gravest finding in any."""
        analysis = self.analysis
        sentences = []
        standings = (
            [s for s in analysis.standings(0) if s.reviews >= FEWEST_REVIEWS] if analysis.export.groupings else []
        )
        fallen = [standing for standing in standings if standing.trend == "worse"]
        if len(standings) > 1 and (
            fallen or standings[-1].score - standings[0].score > (0.5 if analysis.has_stars else 0.125)
        ):
            worst = (fallen or standings)[0]
            sentences.append(
                self(
                    "head_worst" if worst is standings[0] else "head_fallen",
                    group=self.group(worst.scope),
                    standing=self.standing(worst),
                )
            )
        graves = (
            f for f in analysis.findings if f.clear and f.current and f.kind != "fell" and f.scope.grouping is not None
        )
        if finding := next((f for f in graves if not analysis.is_overall(f.topic)), None):
            sentences.append(
                self(
                    "head_finding",
                    group=self.group(finding.scope),
                    topic=self.topic(finding.topic),
                    finding=self.finding(finding),
                )
            )
        return sentences

    def headlines(self) -> list[str]:
        """Three to five, as far as the export allows."""
        analysis = self.analysis
        (overall,) = analysis.standings(None)
        now = self(
            "head_now",
            reviews=f"{overall.reviews:,}",
            period=self.period(overall.scope.period),
            standing=self.standing(overall),
        )
        first = self._priority()
        events = [event for event in analysis.found.events if event.problem and event.problem.name not in first]
        happened = [
            self(
                "head_ended" if event.change.ended else "head_event",
                name=self.event_name(event),
                event=self.event(event),
            )
            for event in events[:2]
        ]
        wanted = [
            self("head_wish", name=wish.name, count=f"{len(wish.reviews):,}") for wish in analysis.found.wishes[:1]
        ]
        others = [self.topic(topic) for topic, _ in analysis.priorities[1:3]]
        following = [self("head_next", topics=self("comma").join(others))] * bool(others)
        return [first, now, *self._groups(), *happened[:1], *wanted, *following, *happened[1:]][:5]
