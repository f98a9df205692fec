"""The report as JSON. docs/report.md lists the keys."""

from typing import Any

import numpy as np

from aspectkit.pipeline.report.findings._analysis import Analysis
from aspectkit.pipeline.report.findings._comparisons import Finding, Scope
from aspectkit.pipeline.report.findings._periods import UNDATED, Period, month_name
from aspectkit.pipeline.report.findings._verdicts import MEASURES
from aspectkit.support._storage import stamp


def _months(period: Period | None) -> list[str] | None:
    return period.to_json() if period else None


def _rates(analysis: Analysis, aspect: int, rows: np.ndarray) -> dict[str, Any]:
    rates = {measure: analysis.rate(measure, aspect, rows) for measure in MEASURES}
    entry: dict[str, Any] = {measure: rate.value for measure, rate in rates.items()}
    entry["intervals"] = {measure: list(rate.interval) for measure, rate in rates.items()}
    entry["corrected"] = rates["mention"].effective is not None
    if entry["corrected"]:
        entry["uncorrected"] = {measure: analysis.plain_rate(measure, aspect, rows).value for measure in MEASURES}
    return entry


def _aspect(analysis: Analysis, aspect: int) -> dict[str, Any]:
    recent = analysis.calendar.recent
    cost, *interval = analysis.costs[aspect].tolist()
    return {
        "title": analysis.titles[aspect],
        **_rates(analysis, aspect, Scope().rows(analysis.export)),
        "recent": recent and _rates(analysis, aspect, Scope(period=recent).rows(analysis.export)),
        "star_cost": None if np.isnan(cost) else {"stars": cost, "interval": interval},
    }


def finding_entry(analysis: Analysis, finding: Finding) -> dict[str, Any]:
    scope = finding.scope
    grouping = None if scope.grouping is None else analysis.export.groupings[scope.grouping]
    is_aspect = finding.topic in analysis.aspects
    return {
        "column": grouping and grouping.column,
        "group": grouping and grouping.names[scope.group],
        "aspect": analysis.verdicts.schema.aspects[finding.topic] if is_aspect else None,
        "clear": finding.clear,
        "kind": finding.kind,
        "period": _months(scope.period or analysis.calendar.span),
        "recent": finding.current,
        **finding.rate.to_json(),
        "shrunk_rate": finding.shrunk,
        "baseline": finding.baseline.to_json() | {"period": _months(finding.before)},
        "p_value": finding.p_value,
    }


def _theme(analysis: Analysis, number: int) -> dict[str, Any]:
    theme = analysis.themes[number]
    export = analysis.export
    groups = {}
    for grouping in export.groupings:
        codes, counts = np.unique(grouping.codes[theme.reviews], return_counts=True)
        groups[grouping.column] = {grouping.names[code]: int(n) for code, n in zip(codes, counts, strict=True)}
    months, counts = np.unique(export.months[theme.reviews], return_counts=True)
    topic = len(analysis.aspects) + number
    return {
        "name": theme.name,
        "aspect": None if theme.aspect is None else analysis.verdicts.schema.aspects[theme.aspect],
        "size": len(theme.reviews),
        "stars": analysis.mean_stars(theme.reviews),
        "groups": groups,
        "months": {month_name(month): int(n) for month, n in zip(months, counts, strict=True) if month != UNDATED},
        "findings": [finding_entry(analysis, finding) for finding in analysis.findings if finding.topic == topic],
        "rows": export.positions[theme.reviews].tolist(),
    }


def summarise(analysis: Analysis) -> dict[str, Any]:
    export = analysis.export
    verdicts = analysis.verdicts
    return {
        **stamp("report"),
        "source": export.source,
        "rows": export.rows,
        "reviews": len(export),
        "without_text": export.without_text,
        "copies": export.copies,
        "undated": int((export.months == UNDATED).sum()),
        "text_column": export.choices["text"].column,
        "date_column": export.choices["date"].column,
        "rating_column": export.choices["rating"].column,
        "group_columns": export.choices["groups"].columns,
        "runners_up": {role: choice.runner_up for role, choice in export.choices.items() if choice.runner_up},
        "time_zone": export.zone,
        "months": [month_name(month) for month in np.unique(export.months).tolist() if month != UNDATED],
        "recent_period": _months(analysis.calendar.recent),
        "stars": analysis.mean_stars(Scope().rows(export)),
        "measure": verdicts.measure,
        "calibrated": verdicts.calibrated,
        "model_checked": verdicts.model_checked,
        "checked_rows": len(analysis.checked.reviews) if analysis.checked else 0,
        "aspects": {name: _aspect(analysis, aspect) for aspect, name in enumerate(verdicts.schema.aspects)},
        "findings": [finding_entry(analysis, f) for f in analysis.findings if f.topic in analysis.aspects],
        "themes": [_theme(analysis, number) for number in range(len(analysis.themes))],
    }
