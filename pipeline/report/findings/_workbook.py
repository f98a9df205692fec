"""The report as a workbook. Each sheet is one long table, ready to pivot."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.features.tables._writers import XLSX_CHARACTERS, write_text_cell
from aspectkit.pipeline.report.findings._analysis import Analysis
from aspectkit.pipeline.report.findings._comparisons import Scope, against_others
from aspectkit.pipeline.report.findings._periods import UNDATED, month_name
from aspectkit.pipeline.report.findings._statistics import sums_by, wilson
from aspectkit.pipeline.report.findings._summary import finding_entry
from aspectkit.pipeline.report.findings._verdicts import MEASURES
from aspectkit.pipeline.report.findings._wording import Wording
from aspectkit.support._storage import new_file

MOST_ROWS = 100_000  # of one sheet
Rows = Iterator[dict[str, Any]]  # by the key of each column's heading in the wording

_SHARES = {"rate", "low", "high", "shrunk", "baseline", "uncorrected", "chance"}
_DECIMALS = {"count", "stars", "cost"}
_WIDTHS = {"text": 80, "clause": 36, "topic": 26, "theme": 30, "item": 26, "value": 70, "period": 20, "before": 20}


def _findings(analysis: Analysis, t: Wording) -> Rows:
    for finding in sorted(analysis.findings, key=lambda finding: finding.topic not in analysis.aspects):
        entry = finding_entry(analysis, finding)
        yield {
            "column": entry["column"],
            "group": t("all_groups") if entry["column"] is None else entry["group"],
            "topic": analysis.topic_titles[finding.topic],
            "kind": t(f"kind_{finding.kind}"),
            "verdict": t("clear" if finding.clear else "unclear"),
            "period": t.period(finding.scope.period or analysis.calendar.span),
            "reviews": finding.rate.reviews,
            "count": finding.rate.count,
            "rate": finding.rate.value,
            "low": entry["interval"][0],
            "high": entry["interval"][1],
            "shrunk": finding.shrunk,
            "baseline": finding.baseline.value,
            "before": finding.before and t.period(finding.before),
            "p_value": finding.p_value,
        }


def _periods(analysis: Analysis) -> list[Scope]:
    return list(dict.fromkeys([Scope(period=analysis.calendar.recent), Scope()]))


def _aspects(analysis: Analysis, t: Wording) -> Rows:
    for scope in _periods(analysis):
        rows = scope.rows(analysis.export)
        for aspect, measure in ((aspect, measure) for aspect in analysis.aspects for measure in MEASURES):
            rate = analysis.rate(measure, aspect, rows)
            yield {
                "period": t.period(scope.period or analysis.calendar.span),
                "topic": analysis.titles[aspect],
                "measure": t(measure),
                "reviews": rate.reviews,
                "count": rate.count,
                "rate": rate.value,
                **dict(zip(("low", "high"), rate.interval, strict=True)),
                "uncorrected": analysis.plain_rate(measure, aspect, rows).value if rate.effective else None,
                "cost": analysis.costs[aspect, 0] if measure == "complaint" else None,
            }


def _groups(analysis: Analysis, t: Wording) -> Rows:
    values = analysis.values[:, : len(analysis.aspects)]
    for scope, grouping in (
        (scope, grouping) for scope in _periods(analysis) for grouping in analysis.export.groupings
    ):
        rows = scope.rows(analysis.export)
        reviews, counts = sums_by(grouping.codes[rows], len(grouping.names), values[rows])
        low, high = wilson(counts, reviews)
        contrast = against_others(values, analysis.export, grouping, scope.period)
        shrunk = contrast.shrunk
        for code in np.flatnonzero(reviews).tolist():
            has_company = contrast.reviews[code, 0] > 0
            for aspect in analysis.aspects:
                yield {
                    "period": t.period(scope.period or analysis.calendar.span),
                    "column": grouping.column,
                    "group": grouping.names[code],
                    "topic": analysis.titles[aspect],
                    "reviews": reviews[code, 0],
                    "count": counts[code, aspect],
                    "rate": counts[code, aspect] / reviews[code, 0],
                    "low": low[code, aspect],
                    "high": high[code, aspect],
                    "shrunk": shrunk[code, aspect] if has_company else None,
                    "baseline": contrast.baselines[code, aspect] if has_company else None,
                }


def _months(analysis: Analysis, t: Wording) -> Rows:
    """By the first column of groups alone, so that sums count each review once. The latest month comes first."""
    export = analysis.export
    grouping = export.groupings[0] if export.groupings else None
    dated = export.months != UNDATED
    keys = np.column_stack([-export.months, grouping.codes if grouping else np.zeros(len(export), int)])
    cells, codes = np.unique(keys[dated], axis=0, return_inverse=True)
    reviews, counts = sums_by(codes, len(cells), analysis.values[dated, : len(analysis.aspects)])
    for cell, (negated_month, code) in enumerate(cells.tolist()):
        for aspect in analysis.aspects:
            yield {
                "month": month_name(-negated_month),
                "group": grouping.names[code] if grouping else t("all_groups"),
                "topic": analysis.titles[aspect],
                "reviews": reviews[cell, 0],
                "count": counts[cell, aspect],
                "rate": counts[cell, aspect] / reviews[cell, 0],
            }


def _themes(analysis: Analysis, t: Wording) -> Rows:
    for theme in analysis.themes:
        yield {
            "theme": theme.name,
            "aspect": None if theme.aspect is None else analysis.titles[theme.aspect],
            "reviews": len(theme.reviews),
            "rate": len(theme.reviews) / len(analysis.export),
            "stars": analysis.mean_stars(theme.reviews),
        }


def _reviews(analysis: Analysis, t: Wording) -> Rows:
    """A row for each complaint, the latest first."""
    export = analysis.export
    for review in np.argsort(export.days, kind="stable")[::-1].tolist():
        for topic in np.flatnonzero(analysis.values[review] > 0.5).tolist():
            quote = analysis.quote(review, topic)
            yield {
                "position": export.positions[review] + 1,
                "date": export.days[review],
                "group": " · ".join(grouping.names[grouping.codes[review]] for grouping in export.groupings),
                "stars": export.stars[review],
                "topic": analysis.topic_titles[topic],
                "chance": analysis.values[review, topic] if topic in analysis.aspects else None,
                "clause": export.texts[review][quote.start : quote.end],
                "text": export.texts[review],
            }


def _about(analysis: Analysis, t: Wording, cut: list[str]) -> Rows:
    export = analysis.export
    counts = {"rows": export.rows, "without_text": export.without_text, "copies": export.copies, "reviews": len(export)}
    facts: list[tuple[str, Any]] = [(t("source"), export.source)]
    facts += [(t(f"count_{name}"), count) for name, count in counts.items()]
    facts += [(t(f"role_{role}"), ", ".join(choice.columns) or t("none")) for role, choice in export.choices.items()]
    notes = [t("note_counts" if analysis.verdicts.calibrated else "note_labels"), t("note_causes"), t("note_clear")]
    notes.append(t("note_checked", count=len(analysis.checked.reviews)) if analysis.checked else t("note_unchecked"))
    notes += [t("note_model_unchecked")] * (not analysis.verdicts.model_checked and not analysis.checked)
    notes += [t("note_zone", zone=export.zone)] * bool(export.zone)
    notes += [t("note_sheet_cut", sheet=sheet, rows=f"{MOST_ROWS:,}") for sheet in cut]
    for item, value in facts + [(t("note"), note) for note in notes]:
        yield {"item": item, "value": value}


def _write_sheet(book: Any, name: str, rows: Rows, t: Wording) -> bool:
    """Whether all the rows had room."""
    sheet = book.add_worksheet(name)
    styles = dict.fromkeys(_SHARES, book.add_format({"num_format": "0.00%"}))
    styles |= dict.fromkeys(_DECIMALS, book.add_format({"num_format": "0.0"}))
    bold = book.add_format({"bold": True})
    number = 0
    for number, row in enumerate(islice(rows, MOST_ROWS), 1):
        for column, key in enumerate(row if number == 1 else ()):
            sheet.set_column(column, column, _WIDTHS.get(key, 14))
            sheet.write_string(0, column, t(f"heading_{key}"), bold)
        for column, (key, cell) in enumerate(row.items()):
            if isinstance(cell, str):
                write_text_cell(sheet, number, column, cell[:XLSX_CHARACTERS], None)
            elif cell is not None and not np.isnan(cell):
                sheet.write_number(number, column, float(cell), styles.get(key))
    if number:
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, number, len(row) - 1)
    else:
        sheet.write_string(0, 0, t("none"))
    return next(rows, None) is None


def write_workbook(analysis: Analysis, out: Path, t: Wording) -> None:
    import xlsxwriter

    tables = {
        "findings": _findings,
        "aspects": _aspects,
        "groups": _groups,
        "months": _months,
        "themes": _themes,
        "reviews": _reviews,
    }
    with new_file(out) as draft:
        try:
            with xlsxwriter.Workbook(draft, {"constant_memory": True, "use_zip64": True}) as book:
                cut = []
                for key, table in tables.items():
                    if not _write_sheet(book, t(f"sheet_{key}"), table(analysis, t), t):
                        cut.append(t(f"sheet_{key}"))
                _write_sheet(book, t("sheet_about"), _about(analysis, t, cut), t)
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
