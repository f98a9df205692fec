"""An export as the reviews that count, each with its date, stars and groups. No model has read it yet."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.tables._columns import id_column
from aspectkit.features.tables._dates import Dates, date_columns, is_time_name, read_dates, time_zone
from aspectkit.features.tables._ratings import rating_column, stars
from aspectkit.features.tables._table import Table, as_text, table_of
from aspectkit.pipeline.report.findings._groups import (
    Grouping,
    choose_groups,
    grouping_of,
    possible_groups,
    refuse_too_many,
    user_column,
    version_column,
)
from aspectkit.pipeline.system._system import is_empty
from aspectkit.support._console import note

UNDATED = -1
_OFF = "none"


@dataclass(frozen=True)
class Breakdown:
    """What the user said about the export. A column called `none` turns that part off."""

    by: Sequence[str] | None = None
    date_column: str | None = None
    date_format: str | None = None
    timezone: str | None = None
    rating_column: str | None = None


@dataclass(frozen=True)
class Choice:
    """The columns that were taken for one purpose, and the next best."""

    columns: list[str]
    runner_up: str | None = None

    @property
    def column(self) -> str | None:
        return self.columns[0] if self.columns else None

    def __str__(self) -> str:
        return (", ".join(self.columns) or "none") + "." + f" Runner-up: {self.runner_up}." * bool(self.runner_up)


@dataclass(frozen=True)
class Export:
    """The lists and arrays have an entry for each review. `positions` are their places among the file's rows.

    `stars` is NaN where there is no rating. `doubtful_dates` counts the dates that were unreadable, or strays.
    """

    source: str
    rows: int
    without_text: int
    positions: np.ndarray
    texts: list[str]
    days: list[str]
    months: np.ndarray
    stars: np.ndarray
    versions: list[str]
    groupings: list[Grouping]
    choices: dict[str, Choice]
    doubtful_dates: int
    zone: str | None

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def copies(self) -> int:
        return self.rows - self.without_text - len(self)


def _named(table: Table, names: Sequence[str]) -> list[int]:
    is_off = [name.casefold() for name in names] == [_OFF] and table.find(_OFF) is None
    return [] if is_off else list(dict.fromkeys(map(table.index, names)))


def _read_columns(table: Table, columns: Sequence[int | None]) -> tuple[list[int], dict[int | None, list[str]]]:
    """The rows' numbers, and these columns as text. The column None is blank."""
    numbers = []
    cells: dict[Any, list[str]] = {column: [] for column in columns if column is not None}
    for number, row in table.rows():
        numbers.append(number)
        for column, kept in cells.items():
            kept.append(sys.intern(as_text(row[column])))
    if not numbers:
        raise InputError(f"{table.source}: there is a header but no rows.")
    return numbers, {None: [""] * len(numbers), **cells}


def _originals(rows: list[int], texts: list[str], ids: list[str], users: list[str], times: list[str]) -> list[int]:
    """The rows that are no copies. A copy has an earlier row's text, and its id or its user and time."""
    seen: set[tuple[str, ...]] = set()
    originals = []
    for row in rows:
        marks = ((ids[row].strip(),), (users[row].strip(), times[row].strip()))
        keys = [(texts[row].strip(), *mark) for mark in marks if all(mark)]
        if seen.isdisjoint(keys):
            originals.append(row)
        seen.update(keys)
    return originals


def month_number(day: str) -> int:
    return 12 * int(day[:4]) + int(day[5:7]) - 1 if day else UNDATED


def _strays(months: np.ndarray) -> np.ndarray:
    """Which reviews are among a handful that lie far from all the others, as a mistyped year does."""
    dated = months[months != UNDATED]
    present, counts = np.unique(dated, return_counts=True)
    handful = max(len(dated) / 500, min(5, len(dated) / 10))
    usual = np.median(counts) if len(counts) else 0
    first, last = 0, int(months.max(initial=0))
    for (earlier, later), before in zip(pairwise(present.tolist()), counts.cumsum().tolist(), strict=False):
        empty = later - earlier - 1
        # A business starts slowly, so a gap at the start must be longer to be strange.
        if before <= handful and empty >= 24:
            first = later
        elif len(dated) - before <= handful and (empty >= 24 or (empty >= 2 and empty * usual >= 10)):
            last = min(earlier, last)
    return (months != UNDATED) & ((months < first) | (months > last))


def _checked_dates(cells: list[str], numbers: list[int], place: str, breakdown: Breakdown) -> Dates:
    zone = time_zone(breakdown.timezone) if breakdown.timezone else None
    dates = read_dates(cells, numbers, place, breakdown.date_format, zone)

    def first_of(rows: Sequence[int]) -> str:
        return f"row {numbers[rows[0]]}: {cells[rows[0]][:80]!r}"

    if dates.unread and not any(dates.days):
        advice = "Give a --date-format such as %d/%m/%Y, or --date-column none."
        if breakdown.date_format:
            advice = f"It does not fit --date-format {breakdown.date_format}."
        raise InputError(f"{place}, {first_of(dates.unread)} is not a past date with a year, nor is any. {advice}")
    if dates.unread:
        note(
            f"Warning: {len(dates.unread):,} of the dates cannot be read, lack a year or lie in the future, as in "
            f"{first_of(dates.unread)}. Those reviews count as undated."
        )
    far = np.flatnonzero(_strays(np.array(list(map(month_number, dates.days))))).tolist()
    if far:
        note(
            f"Warning: {len(far):,} of the dates lie far from all the others, as in {first_of(far)}. Those reviews "
            "count as undated."
        )
    for row in far:
        dates.days[row] = ""
    return Dates(dates.days, dates.unread + far, dates.zone)


def _stars(cells: list[str], place: str) -> np.ndarray:
    return np.array(stars(table_of(place, ["stars"], [[cell] for cell in cells]), 0), dtype=float)


def read_export(table: Table, text: int | None, text_choice: Choice, breakdown: Breakdown) -> Export:
    """Says what it took each column for. Without a `text` column, every row is a review."""
    likely_dates = [column for column in date_columns(table) if column != text]
    dates = _named(table, [breakdown.date_column]) if breakdown.date_column else likely_dates[:2]
    date = next(iter(dates), None)
    rating = rating_column(table)
    if breakdown.rating_column:
        rating = next(iter(_named(table, [breakdown.rating_column])), None)
    review_id = id_column(table)
    user = user_column(table)
    version = version_column(table)
    # A time that is no date, such as "3 days ago", still tells copies apart.
    times = [index for index, name in enumerate(table.columns) if is_time_name(name)]
    time = next(iter(dates + likely_dates + times), None)
    taken = [text, date, rating, review_id, user, time, version]
    by = _named(table, breakdown.by) if breakdown.by else possible_groups(table, taken + likely_dates)

    numbers, cells = _read_columns(table, taken + by)
    with_text = [row for row, cell in enumerate(cells[text]) if text is None or not is_empty(cell)]
    if not with_text:
        raise InputError(f"{table.source}: the column {text_choice.column!r} has no text. Name one with --text-column.")
    rows = with_text if text is None else _originals(with_text, *(cells[c] for c in (text, review_id, user, time)))

    def of_reviews(column: int | None) -> list[str]:
        return [cells[column][row] for row in rows]

    def names(columns: Sequence[int | None]) -> list[str]:
        return [table.columns[column] for column in columns if column is not None]

    groupings = [grouping_of(table.columns[column], of_reviews(column)) for column in by]
    next_group = None
    if not breakdown.by:
        groupings, next_group = choose_groups(groupings)
    refuse_too_many(groupings, table.source)
    choices = {
        "text": text_choice,
        "groups": Choice([grouping.column for grouping in groupings], next_group),
        "date": Choice(names([date]), *names(dates[1:])),
        "rating": Choice(names([rating])),
        "version": Choice(names([version])),
    }
    note(f"Text: {text_choice} Groups: {choices['groups']} Dates: {choices['date']} Stars: {choices['rating']}")
    if version is not None:
        note(f"Versions: {choices['version']}")
    if date is None and times and not breakdown.date_column:
        note(f"No trends: the column {names(times)[0]!r} holds no dates with a year, and a year is never guessed.")

    place = f"{table.source}, column {choices['date'].column!r}"
    dated = _checked_dates(of_reviews(date), [numbers[row] for row in rows], place, breakdown)
    if dated.zone:
        note(f"Days are cut in the time zone {dated.zone}; --timezone sets another.")
    ratings = _stars(of_reviews(rating), table.source)
    if breakdown.rating_column and rating is not None and np.isnan(ratings).all():
        raise InputError(f"{table.source}: the column {table.columns[rating]!r} holds no ratings, such as 4 or 8/10.")
    export = Export(
        source=Path(table.source).name,
        rows=len(numbers),
        without_text=len(numbers) - len(with_text),
        positions=np.array(rows),
        texts=of_reviews(text),
        days=dated.days,
        months=np.array(list(map(month_number, dated.days))),
        stars=ratings,
        versions=of_reviews(version),
        groupings=groupings,
        choices=choices,
        doubtful_dates=len(dated.unread),
        zone=dated.zone,
    )
    note(
        f"{export.rows:,} rows, of which {len(export):,} count as reviews. Left out: {export.without_text:,} without "
        f"text, and {export.copies:,} copies."
    )
    return export
