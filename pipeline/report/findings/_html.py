"""The report as one page that works offline. Users' words reach it escaped, or as data that is shown as text."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np

from aspectkit.pipeline.report._page import percent, write_page
from aspectkit.pipeline.report.findings._comparisons import Scope
from aspectkit.pipeline.report.findings._page_data import page_data
from aspectkit.pipeline.report.findings._periods import UNDATED, day_name
from aspectkit.pipeline.report.findings._problems import Problem
from aspectkit.pipeline.report.findings._sentences import Sentences, clipped
from aspectkit.pipeline.report.findings._topics import Event

_CONTEXT = 60  # characters on either side of a quoted clause
_LONGEST_QUOTE = 160
_THIN = 20  # reviews; a share of fewer is faded


@dataclass(frozen=True)
class Commands:
    """The start of each command that the page advises. A page is passed around, so they hold no absolute path."""

    suggest: str
    analyse: str
    correct: str

    @classmethod
    def of(cls, sources: Sequence[Path], model: Path | None, out: Path) -> "Commands":
        def shown(path: Path) -> str:
            is_near = path.resolve().is_relative_to(Path.cwd().resolve())
            return shlex.quote(path.resolve().relative_to(Path.cwd().resolve()).as_posix() if is_near else path.name)

        folder = shown(model) if model else "MODEL"
        analyse = f"aspectkit analyse {' '.join(map(shown, sources))} --model {folder} --out "
        suggest = f"aspectkit suggest {folder} {shown(sources[0] if len(sources) == 1 else out / 'predictions.csv')}"
        return cls(suggest, analyse + shown(out), analyse + shown(Path(f"{out.resolve()}-corrected")))


class _Page:
    """What the template asks for. Its `problems` are the analysis's, then the wishes, then those of the events.

    They are numbered on from the aspects. The page remembers the reviews that it has quoted and pointed to.
    """

    def __init__(self, t: Sentences, commands: Commands) -> None:
        self.commands = commands
        self.t, self.analysis, self.export = t, t.analysis, t.analysis.export
        found = self.analysis.found
        self.first_wish = len(self.analysis.topic_titles)
        self.first_event = self.first_wish + len(found.wishes)
        self.problems = [*found.problems, *found.wishes, *map(self._of_event, found.events)]
        self._quoted: list[int] = []
        self._pointed: list[np.ndarray] = []

    def _of_event(self, event: Event) -> Problem:
        """Just the change's reviews. Those of a burst need not all have its words."""
        reviews = event.change.reviews
        spans, typicality = np.zeros((len(reviews), 2), int), np.zeros(len(reviews))
        if event.problem:
            _, here, there = np.intersect1d(reviews, event.problem.reviews, return_indices=True)
            spans[here], typicality[here] = event.problem.spans[there], event.problem.typicality[there]
        return Problem(self.t.event_name(event), reviews, spans, typicality)

    def problem(self, topic: int) -> Problem:
        return self.problems[topic - len(self.analysis.aspects)]

    def reviews(self, topic: int | None, scope: Scope, measure: str | None = None) -> np.ndarray:
        """Those that a link with these filters opens."""
        rows = self.analysis.rows(scope)
        if topic is None:
            return rows
        if topic in self.analysis.aspects:
            return rows[self.analysis.verdicts.labelled(measure or self.analysis.verdicts.measure, rows)[:, topic]]
        return np.intersect1d(rows, self.problem(topic).reviews, assume_unique=True)

    def href(self, count: int, topic: int | None, scope: Scope, **filters: Any) -> str:
        """`count` lets a page that holds only a sample say how many reviews there are in all."""
        if topic is not None and topic in self.analysis.aspects:
            filters["measure"] = filters.get("measure") or self.analysis.verdicts.measure
        if scope.grouping is not None:
            filters[f"group{scope.grouping}"] = scope.group
        if scope.period:
            filters["first"], filters["last"] = scope.period.days
        filters = {"topic": topic, **filters, "count": count}
        return "#" + urlencode({name: value for name, value in filters.items() if value is not None})

    def link(self, topic: int | None, scope: Scope, measure: str | None = None) -> dict[str, Any]:
        self._pointed.append(reviews := self.reviews(topic, scope, measure))
        return {"count": len(reviews), "href": self.href(len(reviews), topic, scope, measure=measure)}

    def quotes(self, topic: int, scope: Scope, count: int) -> list[dict[str, str]]:
        """The most telling examples, none saying what another does."""
        rows = self.reviews(topic, scope)
        if topic in self.analysis.aspects:
            merits = self.analysis.values[rows, topic] - 0.05 * np.nan_to_num(self.export.stars[rows], nan=3)
            spans = self.analysis.verdicts.spans[rows, topic]
        else:
            places = self.problem(topic).reviews.searchsorted(rows)
            merits, spans = self.problem(topic).typicality[places], self.problem(topic).spans[places]
        quotes: dict[str, dict[str, str]] = {}
        for place in np.argsort(-merits, kind="stable")[:100]:
            text, (start, end) = self.export.texts[rows[place]], spans[place].tolist()
            if text and len(quotes) < count and (said := (text[start:end] or text).casefold()) not in quotes:
                quotes[said] = self._quote(int(rows[place]), start, end)
        return list(quotes.values())

    def _quote(self, review: int, start: int, end: int) -> dict[str, str]:
        self._quoted.append(review)
        text, stars = self.export.texts[review], self.export.stars[review]
        groups = [Scope(n, int(grouping.codes[review])) for n, grouping in enumerate(self.export.groupings)]
        about = [*map(self.t.group, groups), self.export.days[review], "" if np.isnan(stars) else f"{stars:.0f}★"]
        return {
            "before": "…" * (start > _CONTEXT) + text[max(start - _CONTEXT, 0) : start],
            "clause": clipped(text[start:end], _LONGEST_QUOTE),
            "after": clipped(text[end:], _CONTEXT if end else _LONGEST_QUOTE),
            "about": " · ".join(filter(None, about)),
        }

    def bars(self, scope: Scope, topic: int | None = None, event: Event | None = None) -> list[dict[str, Any]]:
        """A group's reviews and stars in each step, or a topic's share of them. An `event`'s steps are marked."""
        calendar, scope = self.analysis.calendar, replace(scope, period=None)
        rows = self.analysis.rows(scope)
        counted = event.problem.reviews if event and event.problem else self.reviews(topic, scope)
        marked = [event.change.period] if event else [burst.period for burst in calendar.bursts if topic is None]
        bars = []
        for place, step in enumerate(calendar.bars):
            inside, count = rows[step.holds(calendar.days[rows])], int(step.holds(calendar.days[counted]).sum())
            stars, share = self.analysis.mean_stars(inside), count / max(len(inside), 1)
            parts = {"period": self.t.period(step), "count": f"{count:,}", "rate": percent(share)}
            is_volume = topic is None and event is None
            bars.append(
                {
                    "place": place,
                    "label": day_name(step.first)[: 10 if calendar.step in ("day", "week") else 7],
                    "value": count if is_volume else share,
                    "line": stars if is_volume and len(inside) >= 5 else None,
                    "thin": len(inside) < _THIN and not is_volume,
                    "marked": any(
                        period and period.first <= step.last and step.first <= period.last for period in marked
                    ),
                    "title": self.t("bar" if is_volume else "bar_share", **parts)
                    + (f" · {stars:.1f}★" if stars and is_volume else ""),
                    "href": count and not event and self.href(count, topic, replace(scope, period=step)),
                }
            )
        return bars

    def releases(self) -> list[dict[str, Any]]:
        """The latest first, each with the changes that it brought and those that it ended."""
        releases, events = self.analysis.releases, list(enumerate(self.analysis.found.events, self.first_event))
        return [
            {
                "name": name,
                "day": "" if releases.days[code] == UNDATED else day_name(releases.days[code]),
                "link": {"count": len(rows), "href": self.href(len(rows), None, Scope(), version=code)},
                "stars": self.analysis.mean_stars(rows),
                "broke": [topic for topic, event in events if event.change.version == code],
                "mended": [topic for topic, event in events if event.change.mended_by == code],
            }
            for code, name in reversed(list(enumerate(releases.names)))
            for rows in [np.flatnonzero(releases.codes == code)]
        ]

    def data(self) -> dict[str, Any]:
        """For the script. The template asks for it last, when all that the page points to is known."""
        return page_data(self.t, self.problems, self._quoted, self._pointed)


def write_html(t: Sentences, out: Path, commands: Commands) -> None:
    script = Path(__file__).parent / "templates" / "report.js"
    analysis = t.analysis
    write_page(
        "report.html",
        out,
        t,
        script=script,
        page=_Page(t, commands),
        analysis=analysis,
        export=analysis.export,
        Scope=Scope,
    )
