"""An export as the reviews that count, each with its date, stars and groups. No model has read it yet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby
from pathlib import Path

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.tables._columns import checked_review, id_column
from aspectkit.features.tables._copies import find_copies
from aspectkit.features.tables._dates import date_columns, is_time_name, read_dates, time_zone
from aspectkit.features.tables._names import SOURCE_FILE
from aspectkit.features.tables._people import user_column
from aspectkit.features.tables._plain_text import review_text
from aspectkit.features.tables._ratings import rating_column, stars
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.report.findings._groups import (
    Grouping,
    choose_groups,
    grouping_of,
    possible_groups,
    refuse_too_many,
    version_column,
)
from aspectkit.pipeline.system._system import is_empty
from aspectkit.support._console import note

_OFF = "none"
_FORMAT_ADVICE = "Give a --date-format such as %d/%m/%Y, or --date-column none."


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
    `unread` counts the reviews that were left out because the model cannot read them.
    """

    source: str
    rows: int
    without_text: int
    positions: np.ndarray
    texts: list[str]
    days: list[str]
    stars: np.ndarray
    versions: list[str]
    groupings: list[Grouping]
    choices: dict[str, Choice]
    doubtful_dates: int
    zone: str | None
    copies: int = 0
    unread: int = 0

    def __len__(self) -> int:
        return len(self.positions)

    def only(self, keep: np.ndarray) -> "Export":
        """The reviews for which `keep` is true. The others count as `unread`."""
        return replace(
            self,
            positions=self.positions[keep],
            texts=list(compress(self.texts, keep)),
            days=list(compress(self.days, keep)),
            stars=self.stars[keep],
            versions=list(compress(self.versions, keep)),
            groupings=[grouping_of(g.column, [g.names[code] for code in g.codes[keep]]) for g in self.groupings],
            unread=self.unread + int((~keep).sum()),
        )


def _named(table: Table, names: Sequence[str]) -> list[int]:
    is_off = [name.casefold() for name in names] == [_OFF] and table.find(_OFF) is None
    return [] if is_off else list(dict.fromkeys(map(table.index, names)))


def _far_months(days: Sequence[str]) -> set[str]:
    """The months of a handful of reviews that lie far from all the others, as a mistyped year does."""
    months, counts = np.unique(np.array([day[:7] for day in days if day], "datetime64[M]"), return_counts=True)
    handful = max(counts.sum() / 500, min(5, counts.sum() / 10))
    far: set[str] = set()
    for gap, (step, before) in enumerate(zip(np.diff(months).astype(int), counts.cumsum(), strict=False), 1):
        # A business starts slowly, so a gap at the start must be longer to be strange.
        if before <= handful and step > 24:
            far.update(months[:gap].astype(str))
        elif counts.sum() - before <= handful and (step > 24 or (step > 2 and (step - 1) * np.median(counts) >= 10)):
            far.update(months[gap:].astype(str))
    return far


def _days(
    cells: list[str], files: list[str], numbers: list[int], place: str, given: Breakdown
) -> tuple[list[str], str | None]:
    """With the zone in which they were cut, if that mattered. Each file has its own order of day and month."""
    zone = time_zone(given.timezone) if given.timezone else None
    days = [""] * len(cells)
    cut_in = None
    for file, part in groupby(sorted(range(len(cells)), key=files.__getitem__), files.__getitem__):
        rows = list(part)
        where = f"{place}, from {file}" if file else place
        found, is_moved = read_dates([(numbers[row], cells[row]) for row in rows], where, given.date_format, zone)
        cut_in = str(zone or "UTC") if is_moved else cut_in
        for row, day in zip(rows, found, strict=True):
            days[row] = day
    far = _far_months(days)
    days = ["" if day[:7] in far else day for day in days]
    if doubtful := [row for row, day in enumerate(days) if not day and cells[row].strip()]:
        first = f"row {numbers[doubtful[0]]}: {cells[doubtful[0]][:80]!r}"
        if not any(days):
            advice = f"It does not fit --date-format {given.date_format}." if given.date_format else _FORMAT_ADVICE
            raise InputError(f"{place}, {first} is not a past date with a year, nor is any. {advice}")
        note(
            f"Warning: {len(doubtful):,} of the dates cannot be read, lack a year, or lie in the future, before 1971 "
            f"or far from all the others, as in {first}. Those reviews count as undated."
        )
    return days, cut_in


def read_export(table: Table, text: int | None, text_choice: Choice, breakdown: Breakdown) -> Export:
    """Says what it took each column for. Without a `text` column, every row is a review."""
    table.refuse_empty()
    likely_dates = [column for column in date_columns(table) if column != text]
    dates = _named(table, [breakdown.date_column]) if breakdown.date_column else likely_dates[:2]
    date = next(iter(dates), None)
    rating = rating_column(table)
    if breakdown.rating_column:
        rating = next(iter(_named(table, [breakdown.rating_column])), None)
    version = version_column(table)
    # A time that is no date, such as "3 days ago", still tells copies apart.
    times = [index for index, name in enumerate(table.columns) if is_time_name(name)]
    time = next(iter(dates + likely_dates + times), None)
    file = table.find(SOURCE_FILE)
    taken = [text, rating, version, *dates, *likely_dates, id_column(table), user_column(table)]
    by = _named(table, breakdown.by) if breakdown.by else possible_groups(table, taken)

    columns = [text, date, version, file, *by]
    numbers, read = table.read(columns)
    cells = dict(zip(columns, read, strict=True))
    places = (f"{table.source}, row {number}, column {text_choice.column!r}" for number in numbers)
    texts = list(map(checked_review, map(review_text, cells[text]), places))
    with_text = [row for row, written in enumerate(texts) if text is None or not is_empty(written)]
    if not with_text:
        raise InputError(f"{table.source}: the column {text_choice.column!r} has no text. Name one with --text-column.")
    copies = set() if text is None else find_copies(table, texts, time)
    rows = [row for row in with_text if row not in copies]

    def of_reviews(column: int | None) -> list[str]:
        return [cells[column][row] for row in rows]

    def names(columns: Sequence[int | None]) -> list[str]:
        return [table.columns[column] for column in columns if column is not None]

    place = f"{table.source}, column {next(iter(names([date])), None)!r}"
    days, zone = _days(of_reviews(date), of_reviews(file), [numbers[row] for row in rows], place, breakdown)
    ratings = np.full(len(rows), np.nan)
    if rating is not None:
        ratings = np.array(stars(table, rating, dict(zip(rows, days, strict=True))), dtype=float)[rows]
    if breakdown.rating_column and rating is not None and np.isnan(ratings).all():
        raise InputError(f"{table.source}: the column {table.columns[rating]!r} holds no ratings, such as 4 or 8/10.")
    groupings = [grouping_of(table.columns[column], of_reviews(column)) for column in by]
    next_group = None
    if not breakdown.by:
        order = np.array([int(day.replace("-", "").ljust(8, "0")) if day else np.nan for day in days])
        groupings, next_group = choose_groups(groupings, [ratings, order])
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
    if zone:
        note(f"Days are cut in the time zone {zone}; --timezone sets another.")
    export = Export(
        source=Path(table.source).name,
        rows=len(numbers),
        without_text=len(numbers) - len(with_text),
        positions=np.array(rows),
        texts=[texts[row] for row in rows],
        days=days,
        stars=ratings,
        versions=of_reviews(version),
        groupings=groupings,
        choices=choices,
        doubtful_dates=sum(bool(cell.strip()) and not day for cell, day in zip(of_reviews(date), days, strict=True)),
        zone=zone,
        copies=len(with_text) - len(rows),
    )
    note(
        f"{export.rows:,} rows, of which {len(export):,} count as reviews. Left out: {export.without_text:,} without "
        f"text, and {export.copies:,} copies."
    )
    return export
