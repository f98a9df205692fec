"""The report as one page that works offline. Users' words reach it escaped, or as data that is shown as text."""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from aspectkit.pipeline.report.findings import _page_data
from aspectkit.pipeline.report.findings._analysis import Analysis, Quote
from aspectkit.pipeline.report.findings._comparisons import FEWEST_REVIEWS, Finding, Scope, against_others
from aspectkit.pipeline.report.findings._periods import UNDATED, month_name
from aspectkit.pipeline.report.findings._statistics import Rate
from aspectkit.pipeline.report.findings._wording import TEMPLATES, Wording, percent
from aspectkit.support._storage import write_text

_MOST_LISTED = 40  # findings in one list
_MOST_GROUPS = 40  # of one column
_MOST_ASPECTS = 20  # in one group's table
_CONTEXT = 40  # characters on either side of a quoted clause
_LONGEST_QUOTE = 160
_LONGEST_NAME = 80
_SCRIPT_SENTENCES = (
    *("all_groups", "shown", "shown_of_sample", "undated_review", "point", "partial"),
    *("step_1", "step_3", "step_6", "step_12", "no_trend", "mention", "praise", "complaint"),
)


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def _one_each(findings: Iterable[Finding]) -> list[Finding]:
    """The first finding of each group and topic."""
    firsts: dict[tuple[Scope, int], Finding] = {}
    for finding in findings:
        firsts.setdefault((replace(finding.scope, period=None), finding.topic), finding)
    return list(firsts.values())


class _Page:
    """What the template asks for. It remembers the reviews and groups that the page has pointed to."""

    def __init__(self, analysis: Analysis, wording: Wording) -> None:
        self.analysis = analysis
        self.export = analysis.export
        self.wording = wording
        self.recent = Scope(period=analysis.calendar.recent)
        self.recent_rows = self.recent.rows(self.export)
        self.all_rows = Scope().rows(self.export)
        self.aspect_order = analysis.costliest(self.recent_rows)
        self._quoted: list[int] = []
        self._links: dict[tuple[int, Scope], None] = {}
        self._groups: dict[Scope, None] = {Scope(): None}

    def group_name(self, scope: Scope) -> str:
        if scope.grouping is None:
            return self.wording("all_groups")
        grouping = self.export.groupings[scope.grouping]
        return self.wording.group(grouping.column, _clipped(grouping.names[scope.group], _LONGEST_NAME))

    def period_name(self, scope: Scope) -> str:
        return self.wording.period(scope.period or self.analysis.calendar.span)

    def link(self, topic: int | None, scope: Scope, measure: str | None = None) -> dict[str, Any]:
        """The attributes that set the page's filters."""
        self._groups[replace(scope, period=None)] = None
        is_theme = topic is not None and topic not in self.analysis.aspects
        return {
            "data-topic": "" if topic is None else topic,
            "data-measure": measure or ("complaint" if is_theme else self.analysis.verdicts.measure),
            "data-group": _page_data.scope_key(scope),
            "data-first": month_name(scope.period.first) if scope.period else "",
            "data-last": month_name(scope.period.last) if scope.period else "",
        }

    def _shown_quote(self, quote: Quote) -> dict[str, Any]:
        self._quoted.append(quote.review)
        text = self.export.texts[quote.review]
        start = max(quote.start - _CONTEXT, 0)
        groups = [Scope(n, int(grouping.codes[quote.review])) for n, grouping in enumerate(self.export.groupings)]
        stars = self.export.stars[quote.review]
        about = [
            *map(self.group_name, groups),
            self.export.days[quote.review],
            "" if np.isnan(stars) else f"{stars:.0f}★",
        ]
        return {
            "before": "…" * (start > 0) + text[start : quote.start],
            "clause": _clipped(text[quote.start : quote.end], _LONGEST_QUOTE),
            "after": _clipped(text[quote.end :], _CONTEXT if quote.end else _LONGEST_QUOTE),
            "about": " · ".join(filter(None, about)),
        }

    def quotes(self, topic: int, scope: Scope, count: int) -> list[dict[str, Any]]:
        self._links[topic, scope] = None
        return list(map(self._shown_quote, self.analysis.quotes(topic, scope, count)))

    def sentence(self, finding: Finding) -> str:
        self._links[finding.topic, finding.scope] = None
        rate = finding.rate
        own = self.wording(
            "finding_rate" if finding.topic in self.analysis.aspects else "theme_rate",
            period=self.period_name(finding.scope),
            count=f"{rate.count:,.0f}",
            reviews=f"{rate.reviews:,}",
            rate=percent(rate.value),
            low=percent(rate.interval[0]),
            high=percent(rate.interval[1]),
        )
        baseline = self.wording(
            f"baseline_{finding.kind}",
            rate=percent(finding.baseline.value),
            reviews=f"{finding.baseline.reviews:,}",
            period=self.wording.period(finding.before),
        )
        return self.wording("two_sentences", first=own, second=baseline)

    def corrected(self, finding: Finding) -> Rate | None:
        return self.analysis.corrected_rate("complaint", finding.topic, finding.scope.rows(self.export))

    def cost(self, aspect: int) -> list[float] | None:
        """Only one that is clearly above nothing is worth a sentence."""
        cost = self.analysis.costs[aspect]
        return cost.tolist() if cost[1] > 0 else None

    @cached_property
    def lists(self) -> dict[str, list[Finding]]:
        """The findings about aspects, under the headings that the page has for them."""
        lists: dict[str, list[Finding]] = {name: [] for name in ("now", "whole", "past", "rose", "fell", "unclear")}
        for finding in self.analysis.findings:
            if finding.topic not in self.analysis.aspects:
                continue
            if not finding.clear:
                name = "unclear"
            elif finding.kind != "above":
                name = finding.kind
            elif finding.current:
                name = "now"
            else:
                name = "past" if finding.scope.period else "whole"
            lists[name].append(finding)
        return {name: _one_each(findings) for name, findings in lists.items()}

    def theme_findings(self, topic: int) -> list[Finding]:
        return _one_each(f for f in self.analysis.findings if f.topic == topic and f.kind != "fell")[:2]

    @cached_property
    def rising_themes(self) -> list[Finding]:
        rises = (f for f in self.analysis.findings if f.kind == "rose" and f.topic not in self.analysis.aspects)
        return _one_each(rises)[:5]

    def theme_counts(self, topic: int) -> dict[str, Any]:
        """Its rate in the recent period and in the one before, and its commonest groups."""
        values = self.analysis.values[:, topic]
        periods = self.analysis.calendar.changes[0] if self.analysis.calendar.changes else ()
        scopes = [Scope(period=period) for period in periods]
        rates = [(s, Rate(float(values[rows].sum()), len(rows))) for s in scopes for rows in [s.rows(self.export)]]
        groups = []
        for grouping in self.export.groupings[:1]:
            counts = np.bincount(grouping.codes, values)
            commonest = np.argsort(-counts, kind="stable")[:4].tolist()
            groups = [(Scope(0, code), int(counts[code])) for code in commonest if counts[code]]
        return {"periods": rates, "groups": groups}

    def group_tables(self, number: int) -> list[dict[str, Any]]:
        """The largest groups of one column in the recent period, each beside the others."""
        grouping = self.export.groupings[number]
        values = self.analysis.values[:, : len(self.analysis.aspects)]
        contrast = against_others(values, self.export, grouping, self.recent.period)
        shrunk = contrast.shrunk
        sizes = np.bincount(grouping.codes[self.recent_rows], minlength=len(grouping.names))
        tables = []
        for code in np.argsort(-sizes, kind="stable")[:_MOST_GROUPS].tolist():
            scope = Scope(number, code, self.recent.period)
            reviews = int(contrast.reviews[code, 0])
            flagged = [f.topic for f in self.lists["now"] if (f.scope.grouping, f.scope.group) == (number, code)]
            aspects = self.aspect_order[:_MOST_ASPECTS] if reviews >= FEWEST_REVIEWS else []
            rows = [
                (a, Rate(contrast.counts[code, a], reviews), shrunk[code, a], contrast.baselines[code, a])
                for a in aspects
            ]
            stars = self.analysis.mean_stars(scope.rows(self.export))
            tables.append({"scope": scope, "reviews": sizes[code], "stars": stars, "flagged": flagged, "rows": rows})
        return tables

    def data(self) -> dict[str, Any]:
        """For the script. The template asks for it last, when all that the page points to is known."""
        analysis = self.analysis
        topics = [*self.aspect_order[:100], *range(len(analysis.aspects), len(analysis.topic_titles))]
        topics = list(dict.fromkeys([*topics, *(topic for topic, _ in self._links)]))
        reviews = _page_data.reviews(analysis, self._quoted, list(self._links))
        present = {Scope(n, code) for _, _, _, codes, _ in reviews.values() for n, code in enumerate(codes)}
        groups = sorted(present | set(self._groups) - {Scope()}, key=lambda scope: (scope.grouping, scope.group))
        span = analysis.calendar.span
        return {
            "topics": analysis.topic_titles,
            "aspects": len(analysis.aspects),
            "order": [*self.aspect_order, *range(len(analysis.aspects), len(analysis.topic_titles))],
            "columns": [grouping.column for grouping in self.export.groupings],
            "groups": [(_page_data.scope_key(scope), self.group_name(scope)) for scope in groups],
            "span": span and [span.first, span.last],
            "partial": bool(span) and _page_data.is_last_month_partial(analysis),
            "thin": _page_data.THIN,
            "trends": _page_data.trends(analysis, list(self._groups), topics),
            "reviews": list(reviews.values()),
            "words": {key: self.wording.pattern(key) for key in _SCRIPT_SENTENCES},
            "sampled": len(reviews) < len(self.export),
        }


def _hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def write_html(analysis: Analysis, out: Path, wording: Wording) -> None:
    pages = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    pages.filters |= {"percent": percent, "whole": "{:,.0f}".format, "stars": "{:.2f}".format}
    scripts = [get_plotlyjs(), (TEMPLATES / "report.js").read_text(encoding="utf-8")]
    page = _Page(analysis, wording)
    pages.globals |= {"t": wording, "page": page, "analysis": analysis, "export": analysis.export, "Scope": Scope}
    html = pages.get_template("report.html").render(
        scripts=scripts,
        hashes=" ".join(map(_hash, scripts)),
        undated=int((analysis.export.months == UNDATED).sum()),
        most_listed=_MOST_LISTED,
    )
    write_text(out, html)
