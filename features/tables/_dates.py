"""Which column says when a review was written, and the day in each of its cells. No year is guessed, nor a month."""

import datetime
import re
import unicodedata
import zoneinfo
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from aspectkit.errors import InputError
from aspectkit.features.tables._table import Table, as_text, fold_name

_LONGEST = 80  # characters; a longer cell is no date
_SAMPLE = 500
_EXCEL_EPOCH = datetime.date(1899, 12, 30)
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ORDERS = {"day first": (2, 1, 0), "month first": (2, 0, 1), "year first": (0, 1, 2)}  # places of year, month, day

_DATE_NAME = re.compile(
    r"(?<!up)date|time|month|created|posted|published|updated|(^|_)(at|on|day|ts|dt)$|日期|时间|時間|月份|年月"
)
_OTHER_EVENT = re.compile(
    r"repl(y|ied)|respon[sd]|owner|answer|version|scrap|crawl|fetch|export|download|regist|joined|since|birth|opening"
    r"|回复|回覆|版本|采集|爬取|抓取|导出|入库|注册|生日|开业|营业"
)
_LATER_EVENT = re.compile(r"updat|edit|modif|更新|修改|追评")
_WRITING = re.compile(r"review|comment|rating|creat|post|publish|评论|评价|点评|发布|发表")

_YEAR = r"(?:19|20)\d\d"
_MONTH_NAME = (
    r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]{0,3}(?:ary|ber)|ch|il|e|y|ust|t)?(?![a-z])"
)
_INSTANT = re.compile(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d[\d:.]* ?(z|utc|[+-]\d\d(:?\d\d)?)")
_YEAR_FIRST = re.compile(rf"(?<![\d/.-])({_YEAR}) ?[-/.年] ?(\d\d?)(?!\d)(?: ?[-/.月] ?(\d\d?)(?!\d))?")
_COMPACT = re.compile(rf"({_YEAR})(\d\d)(?:(\d\d)(?:[t ]?\d\d:?\d\d:?\d\d)?)?")
_THREE_NUMBERS = re.compile(rf"(?<![\d/.:-])(\d\d?)([-/.])(\d\d?)\2({_YEAR}|\d\d?)(?![\d/.])")
_MONTH_AND_YEAR = re.compile(rf"(\d\d?)[-/.]({_YEAR})")
_SHORT_CHINESE = re.compile(r"(?<!\d)(\d\d)年(\d\d?)月(?:(\d\d?)(?!\d))?")
_SHORT_NAMED = re.compile(rf"(?:(\d\d?)[- /])?{_MONTH_NAME}(?(1)[- /]|(?:-| ?'))(\d\d)(?: \d\d?:.*)?")
_NAMED_MONTH = re.compile(_MONTH_NAME)
_LONE_YEAR = re.compile(rf"(?<![\d+:]){_YEAR}(?![\d:])")
_LONE_DAY = re.compile(r"(?<![\d+:])\d\d?(?![\d:])")
_SERIAL = re.compile(r"[2-6]\d{4}([.,]\d+)?")
_EPOCH = re.compile(r"(1\d{9}|2[0-4]\d{8})(\d{3}){0,3}([.,]\d+)?")
_OFFSET = re.compile(r"(?:utc|gmt)?([+-])(\d\d?)(?::?([0-5]\d))?")


@dataclass(frozen=True)
class Dates:
    """`days` has 2024-03-05 for each cell, 2024-03 where no day is given, and "" where there is no date.

    `unread` are the places of the filled cells without one. `zone` is named if any cell was moved into it.
    """

    days: list[str]
    unread: list[int]
    zone: str | None


def time_zone(name: str) -> datetime.tzinfo:
    """From a name such as Asia/Shanghai, or an offset such as +08:00."""
    with suppress(ValueError, OSError, zoneinfo.ZoneInfoNotFoundError):
        if not (offset := _OFFSET.fullmatch(name.strip().lower())):
            return zoneinfo.ZoneInfo(name.strip())
        distance = datetime.timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return datetime.timezone(-distance if offset[1] == "-" else distance)
    raise InputError(f"--timezone {name}: not a time zone. Give a name such as Asia/Shanghai, or an offset: +08:00.")


def _plain(cell: str) -> str:
    if len(cell) > _LONGEST:
        return ""
    return " ".join(unicodedata.normalize("NFKC", cell).lower().split()).removeprefix("'")


def _full_year(year: int) -> int:
    if year >= 100:
        return year
    return year + (1900 if year >= 70 else 2000)


def _written(year: int, month: int, day: str | int | None) -> str:
    """Raises ValueError for a day or month that the calendar lacks."""
    date = datetime.date(_full_year(year), month, int(day or 1))
    return date.isoformat() if day else date.isoformat()[:7]


def _instant(text: str) -> datetime.datetime | None:
    """A moment that falls on different days in different time zones."""
    if match := _EPOCH.fullmatch(text):
        return datetime.datetime.fromtimestamp(int(match[1]), datetime.UTC)
    if _INSTANT.fullmatch(text):
        with suppress(ValueError):
            return datetime.datetime.fromisoformat(text.upper().replace("UTC", "Z").replace(" Z", "Z"))
    return None


def _in_order(match: re.Match[str], order: str) -> str:
    """Three numbers, such as 01/02/24, as a date, or "" if they cannot be one in this order."""
    numbers = (match[1], match[3], match[4])
    year, month, day = (numbers[place] for place in _ORDERS[order])
    with suppress(ValueError):
        if len(year) > 1:
            return _written(int(year), int(month), int(day) or -1)
    return ""


def _calendar_day(text: str, order: str) -> str:
    if match := _YEAR_FIRST.search(text) or _COMPACT.fullmatch(text) or _SHORT_CHINESE.search(text):
        return _written(int(match[1]), int(match[2]), match[3])
    if match := _THREE_NUMBERS.search(text):
        return _in_order(match, order)
    if match := _MONTH_AND_YEAR.fullmatch(text):
        return _written(int(match[2]), int(match[1]), None)
    if match := _SHORT_NAMED.fullmatch(text):
        return _written(int(match[3]), _MONTH_NAMES.index(match[2]) + 1, match[1])
    if (month := _NAMED_MONTH.search(text)) and (year := _LONE_YEAR.search(text)):
        day = _LONE_DAY.search(text)
        return _written(int(year[0]), _MONTH_NAMES.index(month[1]) + 1, day and day[0])
    if _SERIAL.fullmatch(text):
        return (_EXCEL_EPOCH + datetime.timedelta(int(text[:5]))).isoformat()
    return ""


def _day(text: str, order: str) -> str:
    try:
        return _calendar_day(text, order)
    except ValueError:
        return ""


def _is_future(day: str) -> bool:
    return day > (datetime.date.today() + datetime.timedelta(31)).isoformat()


def _years_spanned(days: Sequence[str]) -> int:
    """From the first tenth of the dates to the last, so that one slip counts for nothing."""
    years = sorted(int(day[:4]) for day in days if day)
    tenth = len(years) // 10
    return years[-1 - tenth] - years[tenth] + 1


class _AmbiguityError(Exception):
    """Its arguments are a cell's text, and what is unclear about it."""


def _find_order(texts: set[str]) -> str:
    """The order of day, month and year that fits a whole column."""
    matches = [match for text in sorted(texts) if (match := _THREE_NUMBERS.search(text))]
    matches = list({match[0]: match for match in matches}.values())
    readings = {order: [_in_order(match, order) for match in matches] for order in _ORDERS}
    fits = {order: [bool(day) and not _is_future(day) for day in days] for order, days in readings.items()}
    most = max(map(sum, fits.values()))
    if not most:
        return "day first"
    best = [order for order in _ORDERS if sum(fits[order]) == most]
    # Days that are taken for years spread over decades.
    shortest = min(_years_spanned(readings[order]) for order in best)
    chosen, *rivals = (order for order in best if _years_spanned(readings[order]) < 3 * shortest)
    for rival in rivals:
        for match, day, other in zip(matches, readings[chosen], readings[rival], strict=True):
            if day[:7] != other[:7]:
                parts = "day and year" if "year first" in (chosen, rival) else "day and month"
                raise _AmbiguityError(match.string, f"{parts} could be either way round")
    if chosen != "year first":
        swapped = "month first" if chosen == "day first" else "day first"
        pairs = list(zip(matches, readings[chosen], readings[swapped], strict=True))
        against = [match for match, day, other in pairs if other and not day]
        if 10 * len(against) > sum(bool(day) and not other for _, day, other in pairs) and against:
            raise _AmbiguityError(against[0].string, f"this has the {swapped}, and other rows the {chosen}")
    return chosen


def _refuse_days_for_years(texts: set[str]) -> None:
    """Nov-19 is how a spreadsheet shows a month. Beside Nov-02 and Nov-28 it is more likely a day."""
    short = sorted(text for text in texts if (match := _SHORT_NAMED.fullmatch(text)) and not match[1])
    days = [_day(text, "") for text in short]
    if days and (_years_spanned(days) > 15 or any(map(_is_future, days))):
        raise _AmbiguityError(short[0], "the number could be a day or a year")


def _formatted_day(cell: str, date_format: str) -> str:
    text = cell.strip()
    with suppress(ValueError, re.error):
        moment = datetime.datetime.strptime(text, date_format)
        return _written(moment.year, moment.month, moment.day if "%d" in date_format else None)
    with suppress(ValueError):  # a workbook's true dates, among those that were typed as text
        return datetime.datetime.fromisoformat(text).date().isoformat()
    return ""


def read_dates(
    cells: Sequence[str],
    numbers: Sequence[int],
    place: str,
    date_format: str | None = None,
    zone: datetime.tzinfo | None = None,
) -> Dates:
    """`numbers` are the cells' rows, and `place` names their file and column.

    Timestamps and times in UTC are moved into `zone`, or else into this computer's. A time with another offset is its
    writer's own, and stays as written unless a zone is given.
    """
    moved = None
    if date_format:
        if not re.search("%[YyGcxDF]", date_format):
            raise InputError(f"--date-format {date_format}: it has no year (%Y or %y), and a year is never guessed.")
        known = {cell: _formatted_day(cell, date_format) for cell in set(cells)}
    else:
        plain = {cell: _plain(cell) for cell in set(cells)}
        try:
            order = _find_order(set(plain.values()))
            _refuse_days_for_years(set(plain.values()))
        except _AmbiguityError as error:
            text, cause = error.args
            row = next(row for row, cell in enumerate(cells) if plain[cell] == text)
            raise InputError(
                f"{place}, row {numbers[row]}: {cells[row]!r}: {cause}. Give a --date-format such as %d/%m/%Y or "
                "%y-%m-%d, or --date-column none."
            ) from None
        known = {}
        for cell, text in plain.items():
            instant = _instant(text)
            if instant and 1970 <= instant.year < 9999 and (zone or not instant.utcoffset()):
                known[cell] = instant.astimezone(zone).date().isoformat()
                moved = str(zone) if zone else f"UTC{_local_offset()}"
            else:
                known[cell] = _day(text, order)
    days = ["" if _is_future(day) else day for day in map(known.__getitem__, cells)]
    unread = [row for row, day in enumerate(days) if not day and cells[row].strip()]
    return Dates(days, unread, moved)


def _local_offset() -> str:
    return datetime.datetime.now().astimezone().isoformat()[-6:]


def is_time_name(name: str) -> bool:
    """Whether a column's name says that it is the time of the review, and not of the reply or of the export."""
    folded = fold_name(re.sub("(?<=[a-z])(?=[A-Z])", "_", name))
    return bool(_DATE_NAME.search(folded)) and not _OTHER_EVENT.search(folded)


def _filled_cells(table: Table, column: int) -> list[str]:
    cells = [cell for cell in table.sample[column] if cell.strip()]
    if cells or not is_time_name(table.columns[column]):
        return cells
    later = (as_text(row[column]) for _, row in table.rows())
    return list(islice(filter(str.strip, later), _SAMPLE))


def _looks_dated(cell: str, named: bool) -> bool:
    """Without a date's name, bare numbers may be ids, 4.13.10 a version, and a sentence with a date a review."""
    text = _plain(cell)
    if not named and (len(text) > 35 or re.fullmatch(r"[\d,]+|\d+\.\d+|v?(\d\d?\.){2}\d\d?", text)):
        return False
    return bool(_instant(text)) or any(_day(text, order) for order in _ORDERS)


def date_columns(table: Table) -> list[int]:
    """The columns that could say when a review was written, the likeliest first."""
    ranks = {}
    for column, name in enumerate(table.columns):
        if _OTHER_EVENT.search(folded := fold_name(name)):
            continue
        named = is_time_name(name)
        cells = _filled_cells(table, column)
        dated = sum(_looks_dated(cell, named) for cell in cells)
        if dated > (0.1 if named else 0.8) * len(cells):
            mostly = dated > len(table.sample[column]) / 2
            ranks[column] = (not mostly, not named, bool(_LATER_EVENT.search(folded)), not _WRITING.search(folded))
    return sorted(ranks, key=ranks.__getitem__)
