"""The report as one page that works offline. Users' words reach it escaped, or as data that is shown as text."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np

from aspectkit.pipeline.report._page import write_page
from aspectkit.pipeline.report.findings._comparisons import Scope
from aspectkit.pipeline.report.findings._page_data import page_data
from aspectkit.pipeline.report.findings._periods import Period
from aspectkit.pipeline.report.findings._sentences import Sentences


def advised_commands(sources: Sequence[Path], model: Path | None, out: Path) -> dict[str, str]:
    """The start of each command that the page advises. A page is passed around, so they hold no absolute path."""

    def shown(path: Path) -> str:
        here, path = Path.cwd().resolve(), path.resolve()
        return shlex.quote(path.relative_to(here).as_posix() if path.is_relative_to(here) else path.name)

    folder = shown(model) if model else "MODEL"
    analyse = f"aspectkit analyse {' '.join(map(shown, sources))} --model {folder} --out "
    return {
        "suggest": f"aspectkit suggest {folder} {shown(out / 'predictions.csv' if sources[1:] else sources[0])}",
        "check": analyse + shown(out),
        "correct": analyse + shown(Path(f"{out.resolve()}-corrected")),
    }


class _Page:
    """What the template asks for. It remembers the reviews that it has quoted and pointed to."""

    def __init__(self, t: Sentences) -> None:
        self._t, self._analysis = t, t.analysis
        self._quoted: list[int] = []
        self._pointed: list[np.ndarray] = []

    def _link(self, reviews: np.ndarray, scope: Scope, topic: int | None = None, **filters: Any) -> dict[str, Any]:
        """The `count` in the address lets a page that holds only a sample say how many reviews there are in all."""
        if topic is not None:
            measure = self._analysis.verdicts.measure
            filters = {"topic": topic, **({"measure": measure} if topic in self._analysis.aspects else {}), **filters}
        if scope.grouping is not None:
            filters[f"group{scope.grouping}"] = scope.group
        if scope.period:
            filters["first"], filters["last"] = scope.period.days
        return {"count": len(reviews), "href": "#" + urlencode(filters | {"count": len(reviews)})}

    def link(self, topic: int | None, scope: Scope, **filters: str) -> dict[str, Any]:
        """To a topic's reviews in a scope. An aspect's may be those of another `measure`."""
        reviews = self._analysis.rows(scope)
        if topic is not None:
            own = self._analysis.labelled(topic, **filters) if filters else self._analysis.topics[topic]
            reviews = np.intersect1d(reviews, own.reviews, assume_unique=True)
        self._pointed.append(reviews)
        return self._link(reviews, scope, topic, **filters)

    def release(self, code: int) -> dict[str, Any]:
        reviews = np.flatnonzero(self._analysis.releases.codes == code)
        return self._link(reviews, Scope(), version=code) | {"stars": self._analysis.mean_stars(reviews)}

    def quotes(self, topic: int, scope: Scope) -> list[tuple[int, int, int]]:
        """The two best examples, each as its review, start and end. The second does not say what the first does."""
        own = self._analysis.topics[topic]
        own = own.only(np.isin(own.reviews, self._analysis.rows(scope)))
        own = own.only(np.argsort(-own.weights, kind="stable")[:100])
        quotes: dict[str, tuple[int, int, int]] = {}
        for review, (start, end) in zip(own.reviews.tolist(), own.spans.tolist(), strict=True):
            if text := self._analysis.export.texts[review]:
                quotes.setdefault((text[start:end] or text).casefold(), (review, start, end))
        best = list(quotes.values())[:2]
        self._quoted += [review for review, *_ in best]
        return best

    def steps(self, scope: Scope, topic: int | None) -> list[dict[str, Any]]:
        """For each step of a chart, a group's reviews and stars, and a link to those of a topic, or to all."""
        analysis, days = self._analysis, self._analysis.calendar.days
        rows = counted = analysis.rows(replace(scope, period=None))
        if topic is not None:
            own = analysis.changes[topic].whole if topic in analysis.changes else analysis.topics[topic]
            counted = np.intersect1d(rows, own.reviews, assume_unique=True)

        def step(period: Period) -> dict[str, Any]:
            inside = rows[period.holds(days[rows])]
            link = self._link(counted[period.holds(days[counted])], replace(scope, period=period), topic)
            return link | {"period": period, "reviews": len(inside), "stars": analysis.mean_stars(inside)}

        return list(map(step, analysis.calendar.bars))

    def data(self) -> dict[str, Any]:
        """For the script. The template asks for it last, when all that the page points to is known."""
        return page_data(self._t, self._quoted, self._pointed)


def write_html(t: Sentences, out: Path, commands: dict[str, str]) -> None:
    values = {"page": _Page(t), "analysis": t.analysis, "export": t.analysis.export, "commands": commands}
    write_page("report.html", out, t, script=Path(__file__).parent / "templates" / "report.js", Scope=Scope, **values)
