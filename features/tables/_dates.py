"""The month of a date, however it is written. Day and month are never guessed apart."""

import datetime
import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.tables._columns import is_date_name
from aspectkit.features.tables._table import Table, as_text

_YEAR_FIRST = re.compile(r"((?:19|20)\d\d)(?:\s*[-/.年]\s*(\d\d?)(?!\d)|(\d\d)(?:\d\d)?$)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(?!\d)")
_EXCEL_EPOCH = datetime.datetime(1899, 12, 30)


def find_date_column(table: Table) -> int | None:
    """A column whose cells look like dates; among several, one with a date's name."""

    def dated(index: int) -> bool:
        cells = [cell.strip() for cell in table.sample[index] if cell.strip()]
        if is_date_name(table.columns[index]):
            return any(re.search(r"\d{4}", cell) or _YEAR_LAST.match(cell) for cell in cells)
        fits = [len(c) < 36 and not c.isdigit() and bool(_YEAR_FIRST.match(c) or _YEAR_LAST.match(c)) for c in cells]
        return sum(fits) > 0.8 * len(fits)

    found = [index for index in range(len(table.columns)) if dated(index)]
    return next((index for index in found if is_date_name(table.columns[index])), next(iter(found), None))


def _day_comes_first(table: Table, column: int) -> bool | None:
    """For dates such as 01/02/2024, as the first one with a part over 12 shows."""
    if any(_YEAR_LAST.match(cell.strip()) for cell in table.sample[column]):
        for _, cells in table.rows():
            if (match := _YEAR_LAST.match(as_text(cells[column]).strip())) and max(map(int, match.groups()[:2])) > 12:
                return int(match[1]) > 12
    return None


def _parse(text: str, day_first: bool | None) -> datetime.date:
    if match := _YEAR_FIRST.match(text):
        return datetime.date(int(match[1]), int(match[2] or match[3]), 1)
    if match := _YEAR_LAST.match(text):
        first, second, year = map(int, match.groups())
        if day_first is None and first != second:
            raise ValueError("day and month could be either way round")
        day, month = (first, second) if day_first else (second, first)
        return datetime.date(year + 2000 * (year < 100), month, day)
    if re.fullmatch(r"\d{5}(\.\d+)?", text):
        return _EXCEL_EPOCH + datetime.timedelta(float(text))
    if re.fullmatch(r"\d{10}(\d{3})?", text):
        return datetime.datetime.fromtimestamp(int(text[:10]), datetime.UTC)
    if not (re.search("[a-zA-Z]{3}", text) and re.search(r"\d{4}|-\d\d$", text)):
        raise ValueError("not a date")
    from dateutil import parser

    return parser.parse(text, ignoretz=True, dayfirst=True)


def month_reader(table: Table, column: int, date_format: str | None) -> Callable[[int, Any], str]:
    """A function from a row's number and its cell to `2024-01`, or to "" for a blank."""
    day_first = None if date_format else _day_comes_first(table, column)

    @lru_cache(maxsize=4096)
    def month(text: str) -> str:
        found = datetime.datetime.strptime(text, date_format) if date_format else _parse(text, day_first)
        return f"{found.year:04}-{found.month:02}"

    def read(number: int, cell: Any) -> str:
        if isinstance(cell, datetime.date):
            return f"{cell.year:04}-{cell.month:02}"
        text = as_text(cell).strip()
        try:
            return text and month(text if date_format else unicodedata.normalize("NFKC", text))
        except (ValueError, OverflowError) as error:
            raise InputError(
                f"{table.source}, row {number}, column {table.columns[column]!r}: {text!r}: {error}. "
                "Correct it, or give a --date-format such as %d/%m/%Y."
            ) from None

    return read
