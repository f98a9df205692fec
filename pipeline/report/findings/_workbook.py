"""The report as a workbook. Each sheet is one long table, ready to pivot."""

from collections.abc import Iterator
from heapq import nlargest
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.features.tables._writers import XLSX_CHARACTERS, write_text_cell
from aspectkit.pipeline.report.findings._comparisons import Scope, against_others
from aspectkit.pipeline.report.findings._periods import UNDATED, day_name, step_starts
from aspectkit.pipeline.report.findings._sentences import Sentences
from aspectkit.pipeline.report.findings._statistics import sums_by
from aspectkit.pipeline.report.findings._summary import change_entry, finding_entry, problem_entry
from aspectkit.pipeline.report.findings._verdicts import MEASURES
from aspectkit.support._storage import new_file

MOST_ROWS = 100_000  # of one sheet
Rows = Iterator[dict[str, Any]]  # by the key of each column's heading in the wording

_SHARES = {"rate", "low", "high", "shrunk", "baseline", "uncorrected"}
_DECIMALS = {"count", "expected", "stars", "cost"}
_WIDTHS = {"text": 80, "clause": 36, "topic": 26, "name": 40, "item": 26, "value": 70, "period": 20, "before": 20}


def _dates(t: Sentences, scope: Scope) -> str:
    return t.dates(scope.period) if scope.period else t("whole_file")


def _changes(t: Sentences) -> Rows:
    for topic in t.analysis.changes:
        entry = change_entry(t.analysis, topic)
        yield {
            **{key: entry[key] for key in ("name", "version", "first_day", "last_day", "count", "expected")},
            "state": t("ended" if entry["ended"] else "goes_on"),
            "certainty": t("clear" if entry["clear"] else "unclear"),
        }


def _problems(t: Sentences) -> Rows:
    analysis = t.analysis
    for topic in (*analysis.problems, *analysis.wishes):
        yield {
            **{key: problem_entry(analysis, topic)[key] for key in ("name", "aspect", "size", "stars")},
            "kind": t("kind_request" if topic in analysis.wishes else "complaint"),
            "cost_now": analysis.priorities.get(topic),
        }


def _findings(t: Sentences) -> Rows:
    analysis = t.analysis
    for finding in analysis.findings:
        entry = finding_entry(analysis, finding)
        yield {
            "column": entry["column"],
            "group": t("all_groups") if entry["column"] is None else entry["group"],
            "topic": analysis.topics[finding.topic].name,
            "kind": t(finding.kind),
            "certainty": t("clear" if finding.clear else "unclear"),
            "period": _dates(t, finding.scope),
            **{key: entry[key] for key in ("reviews", "count", "rate")},
            "shrunk": finding.shrunk,
            "baseline": finding.baseline.value,
            "before": finding.before and t.dates(finding.before),
            "p_value": finding.p_value,
        }


def _aspects(t: Sentences) -> Rows:
    """Only a corrected rate has an interval, which then takes in the model's errors."""
    analysis = t.analysis
    for scope in dict.fromkeys([analysis.now, Scope()]):
        rows = analysis.rows(scope)
        for aspect, measure in product(analysis.aspects, MEASURES):
            rate = analysis.rate(measure, aspect, rows)
            low, high = rate.interval if rate.effective else (None, None)
            corrections = {"low": low, "high": high, "uncorrected": analysis.plain_rate(measure, aspect, rows).value}
            yield {
                "period": _dates(t, scope),
                **_counted(analysis.topics[aspect].name, rate.reviews, rate.count),
                "measure": t(measure),
                "cost": analysis.star_costs[aspect, 0] if measure == "complaint" else None,
                **(corrections if analysis.checked else {}),
            }


def _counted(topic: str, reviews: int, count: float) -> dict[str, Any]:
    return {"topic": topic, "reviews": reviews, "count": count, "rate": count / reviews}


def _groups(t: Sentences) -> Rows:
    analysis = t.analysis
    values = analysis.values[:, : len(analysis.aspects)]
    for scope, grouping in product(dict.fromkeys([analysis.now, Scope()]), analysis.export.groupings):
        rows = analysis.rows(scope)
        reviews, counts = sums_by(grouping.codes[rows], len(grouping.names), values[rows])
        contrast = against_others(values, analysis.calendar, grouping, scope.period)
        for code, aspect in product(np.flatnonzero(reviews).tolist(), analysis.aspects):
            has_company = contrast.reviews[code, 0] > 0
            yield {
                "period": _dates(t, scope),
                "column": grouping.column,
                "group": grouping.names[code],
                **_counted(analysis.topics[aspect].name, reviews[code, 0], counts[code, aspect]),
                "shrunk": contrast.shrunk[code, aspect] if has_company else None,
                "baseline": contrast.baselines[code, aspect] if has_company else None,
            }


def _months(t: Sentences) -> Rows:
    """The latest first, in days or weeks if the report is. By one column of groups, so that it adds up."""
    analysis, calendar = t.analysis, t.analysis.calendar
    grouping = next(iter(analysis.export.groupings), None)
    dated = calendar.days != UNDATED
    starts = np.maximum(step_starts(calendar.days, calendar.step), step_starts(calendar.days, "month"))
    keys = np.column_stack([-starts, grouping.codes if grouping else np.zeros(len(starts), int)])
    cells, codes = np.unique(keys[dated], axis=0, return_inverse=True)
    reviews, counts = sums_by(codes, len(cells), analysis.values[dated, : len(analysis.aspects)])
    for (cell, (negated_start, code)), aspect in product(enumerate(cells.tolist()), analysis.aspects):
        yield {
            "month": day_name(-negated_start)[:7],
            "first_day": day_name(-negated_start),
            "group": grouping.names[code] if grouping else t("all_groups"),
            **_counted(analysis.topics[aspect].name, reviews[cell, 0], counts[cell, aspect]),
        }


def _reviews(t: Sentences) -> Rows:
    """A row for each complaint, the latest first."""
    analysis, export = t.analysis, t.analysis.export
    topics = analysis.topics[: analysis.problems.stop]
    complaints = ((review, topic, place) for topic in topics for place, review in enumerate(topic.reviews.tolist()))
    for review, topic, place in nlargest(MOST_ROWS + 1, complaints, key=lambda entry: export.days[entry[0]]):
        yield {
            "position": export.positions[review] + 1,
            "date": export.days[review],
            "version": export.versions[review],
            "group": " · ".join(grouping.names[grouping.codes[review]] for grouping in export.groupings),
            "stars": export.stars[review],
            "topic": topic.name,
            "clause": export.texts[review][slice(*topic.spans[place])],
            "text": export.texts[review],
        }


def _about(t: Sentences, cut: list[str]) -> Rows:
    facts = [(t("headline"), sentence) for sentence in t.headlines()] + t.facts()
    notes = t.caveats()
    notes += [t("note_sheet_cut", sheet=sheet, rows=f"{MOST_ROWS:,}") for sheet in cut]
    for item, value in facts + [(t("note"), note) for note in notes]:
        yield {"item": item, "value": value}


def _write_sheet(book: Any, name: str, rows: Rows, t: Sentences) -> bool:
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


def write_workbook(t: Sentences, out: Path) -> None:
    import xlsxwriter

    tables = {
        "problems": _problems,
        "changes": _changes,
        "findings": _findings,
        "aspects": _aspects,
        "groups": _groups,
        "months": _months,
        "reviews": _reviews,
    }
    with new_file(out) as draft:
        try:
            with xlsxwriter.Workbook(draft, {"constant_memory": True, "use_zip64": True}) as book:
                cut = []
                for key, table in tables.items():
                    if not _write_sheet(book, t(f"sheet_{key}"), table(t), t):
                        cut.append(t(f"sheet_{key}"))
                _write_sheet(book, t("sheet_about"), _about(t, cut), t)
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
