"""The report as JSON. docs/report.md lists the keys."""

from collections import Counter
from typing import Any

import numpy as np

from aspectkit.pipeline.report.findings._analysis import Analysis
from aspectkit.pipeline.report.findings._comparisons import Finding, Scope
from aspectkit.pipeline.report.findings._periods import Period
from aspectkit.pipeline.report.findings._problems import Problem
from aspectkit.pipeline.report.findings._sentences import Sentences
from aspectkit.pipeline.report.findings._statistics import Rate
from aspectkit.pipeline.report.findings._topics import Event
from aspectkit.pipeline.report.findings._verdicts import KINDS, MEASURES
from aspectkit.support._storage import stamp


def _months(period: Period | None) -> list[str] | None:
    return period.months if period else None


def _aspect_name(analysis: Analysis, aspect: int | None) -> str | None:
    return analysis.verdicts.schema.aspects[aspect] if aspect is not None and aspect in analysis.aspects else None


def _rate(analysis: Analysis, rate: Rate) -> dict[str, Any]:
    """An unchecked model's errors are of unknown size, so its rates have no interval."""
    interval = list(rate.interval) if analysis.verdicts.model_checked else None
    return {"rate": rate.value, "count": rate.count, "reviews": rate.reviews, "interval": interval}


def _rates(analysis: Analysis, aspect: int, rows: np.ndarray) -> dict[str, Any]:
    rates = {measure: analysis.rate(measure, aspect, rows) for measure in MEASURES}
    entry: dict[str, Any] = {measure: rate.value for measure, rate in rates.items()}
    entry["corrected"] = rates["mention"].effective is not None
    is_known = entry["corrected"] or analysis.verdicts.model_checked
    entry["intervals"] = {measure: list(rate.interval) if is_known else None for measure, rate in rates.items()}
    if entry["corrected"]:
        entry["uncorrected"] = {measure: analysis.plain_rate(measure, aspect, rows).value for measure in MEASURES}
    return entry


def _aspect(analysis: Analysis, aspect: int) -> dict[str, Any]:
    cost, *interval = analysis.star_costs[aspect].tolist()
    return {
        "title": analysis.titles[aspect],
        **_rates(analysis, aspect, analysis.rows(Scope())),
        "recent": _rates(analysis, aspect, analysis.rows(analysis.now)) if analysis.calendar.recent else None,
        "star_cost": None if np.isnan(cost) else {"stars": cost, "interval": interval},
    }


def finding_entry(analysis: Analysis, finding: Finding) -> dict[str, Any]:
    scope = finding.scope
    grouping = None if scope.grouping is None else analysis.export.groupings[scope.grouping]
    period = scope.period or analysis.calendar.span
    return {
        "column": grouping and grouping.column,
        "group": grouping and grouping.names[scope.group],
        "aspect": _aspect_name(analysis, finding.topic),
        "clear": finding.clear,
        "kind": finding.kind,
        "period": _months(period),
        "days": period and period.days,
        "recent": finding.current,
        **_rate(analysis, finding.rate),
        "shrunk_rate": finding.shrunk,
        "baseline": _rate(analysis, finding.baseline) | {"period": _months(finding.before)},
        "p_value": finding.p_value,
    }


def _problem(analysis: Analysis, problem: Problem, topic: int | None = None) -> dict[str, Any]:
    export, reviews = analysis.export, problem.reviews.tolist()
    return {
        "name": problem.name,
        "aspect": _aspect_name(analysis, analysis.aspect_of(problem)),
        "size": len(reviews),
        "stars": analysis.mean_stars(problem.reviews),
        "groups": {g.column: Counter(g.names[code] for code in g.codes[reviews]) for g in export.groupings},
        "months": Counter(sorted(export.days[review][:7] for review in reviews if export.days[review])),
        "findings": [finding_entry(analysis, finding) for finding in analysis.findings if finding.topic == topic],
        "rows": export.positions[reviews].tolist(),
    }


def change_entry(event: Event, t: Sentences) -> dict[str, Any]:
    analysis, change = t.analysis, event.change
    first_day, last_day = change.period.days if change.period else (None, None)
    return {
        "name": t.event_name(event),
        "aspect": _aspect_name(analysis, analysis.aspect_of(event.problem)),
        "version": None if change.version is None else analysis.releases.names[change.version],
        "first_day": first_day,
        "last_day": last_day,
        "count": len(change.reviews),
        "expected": change.expected,
        "clear": change.clear,
        "burst": change.burst,
        "ended": change.ended,
        "rows": analysis.export.positions[change.reviews].tolist(),
    }


def summarise(t: Sentences) -> dict[str, Any]:
    analysis = t.analysis
    export, verdicts, calendar = analysis.export, analysis.verdicts, analysis.calendar
    problems = [_problem(analysis, p, topic) for topic, p in enumerate(analysis.found.problems, len(analysis.aspects))]
    return {
        **stamp("report"),
        "source": export.source,
        "headlines": t.headlines(),
        "rows": export.rows,
        "reviews": len(export),
        "without_text": export.without_text,
        "copies": export.copies,
        "unread": export.unread,
        "undated": export.days.count(""),
        **{f"{role}_column": export.choices[role].column for role in ("text", "date", "rating", "version")},
        "group_columns": export.choices["groups"].columns,
        "runners_up": {role: choice.runner_up for role, choice in export.choices.items() if choice.runner_up},
        "time_zone": export.zone,
        "period": calendar.step,
        "months": sorted({day[:7] for day in export.days if day}),
        "recent_period": _months(calendar.recent),
        "recent_days": calendar.recent and calendar.recent.days,
        "stars": analysis.mean_stars(analysis.rows(Scope())),
        "measure": verdicts.measure,
        "calibrated": verdicts.calibrated,
        "model_checked": verdicts.model_checked,
        "checked_rows": len(analysis.checked.reviews) if analysis.checked else 0,
        "kinds": None if verdicts.kinds is None else dict(zip(KINDS, verdicts.kinds.sum(0).tolist(), strict=True)),
        "priorities": [
            {"name": analysis.topic_titles[topic], "is_aspect": topic in analysis.aspects, "cost": cost}
            for topic, cost in analysis.priorities
        ],
        "changes": [change_entry(event, t) for event in analysis.found.events],
        "aspects": {name: _aspect(analysis, aspect) for aspect, name in enumerate(verdicts.schema.aspects)},
        "findings": [finding_entry(analysis, f) for f in analysis.findings if f.topic in analysis.aspects],
        "themes": sorted(problems, key=lambda problem: problem["aspect"] is not None),
        "requests": [_problem(analysis, wish) for wish in analysis.found.wishes],
    }
