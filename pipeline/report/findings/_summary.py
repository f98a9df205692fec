"""The report as JSON. docs/report.md lists the keys."""

from collections import Counter
from typing import Any

import numpy as np

from aspectkit.pipeline.report.findings._analysis import Analysis
from aspectkit.pipeline.report.findings._comparisons import Finding, Scope
from aspectkit.pipeline.report.findings._periods import Period
from aspectkit.pipeline.report.findings._sentences import Sentences
from aspectkit.pipeline.report.findings._statistics import Rate
from aspectkit.pipeline.report.findings._verdicts import KINDS, MEASURES
from aspectkit.support._storage import stamp


def _months(period: Period | None) -> list[str] | None:
    return period.months if period else None


def _aspect_name(analysis: Analysis, topic: int) -> str | None:
    aspect = analysis.aspect_of(topic)
    return None if aspect is None else analysis.verdicts.schema.aspects[aspect]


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
        "title": analysis.topics[aspect].name,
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


def problem_entry(analysis: Analysis, topic: int) -> dict[str, Any]:
    export, reviews = analysis.export, analysis.topics[topic].reviews
    return {
        "name": analysis.topics[topic].name,
        "aspect": _aspect_name(analysis, topic),
        "size": len(reviews),
        "stars": analysis.mean_stars(reviews),
        "groups": {g.column: Counter(g.names[code] for code in g.codes[reviews]) for g in export.groupings},
        "months": Counter(sorted(export.days[review][:7] for review in reviews if export.days[review])),
        "findings": [finding_entry(analysis, finding) for finding in analysis.findings if finding.topic == topic],
        "rows": export.positions[reviews].tolist(),
    }


def change_entry(analysis: Analysis, topic: int) -> dict[str, Any]:
    change = analysis.changes[topic]
    first_day, last_day = change.period.days if change.period else (None, None)
    return {
        "name": change.topic.name,
        "aspect": _aspect_name(analysis, topic),
        "version": None if change.version is None else analysis.releases.names[change.version],
        "first_day": first_day,
        "last_day": last_day,
        "count": len(change.topic.reviews),
        "expected": change.expected,
        "clear": bool(change.terms),
        "burst": change.burst,
        "ended": change.ended,
        "rows": analysis.export.positions[change.topic.reviews].tolist(),
    }


def summarise(sentences: Sentences) -> dict[str, Any]:
    analysis = sentences.analysis
    export, verdicts, calendar = analysis.export, analysis.verdicts, analysis.calendar
    problems = [problem_entry(analysis, topic) for topic in analysis.problems]
    return {
        **stamp("report"),
        "source": export.source,
        "headlines": sentences.headlines(),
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
        "priorities": [{"name": analysis.topics[t].name, "cost": cost} for t, cost in analysis.priorities.items()],
        "changes": [change_entry(analysis, topic) for topic in analysis.changes],
        "aspects": {name: _aspect(analysis, aspect) for aspect, name in enumerate(verdicts.schema.aspects)},
        "findings": [finding_entry(analysis, f) for f in analysis.findings if f.topic in analysis.aspects],
        "themes": sorted(problems, key=lambda problem: problem["aspect"] is not None),
        "requests": [problem_entry(analysis, topic) for topic in analysis.wishes],
    }
