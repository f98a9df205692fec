"""Which column says when a review was written, and the day in each of its cells. No year is guessed, nor a month."""

import datetime
import re
import unicodedata
import zoneinfo
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NoReturn

from aspectkit.errors import InputError
from aspectkit.features.tables._names import PARENT, name_words
from aspectkit.features.tables._table import Table

_LONGEST = 80  # characters; a longer cell is no date
_EXCEL_EPOCH = datetime.date(1899, 12, 30)
_LANGUAGES = "en de fr es it pt nl sv da nb fi pl cs ro hu tr ru uk el id ar he hi"  # of months' names
_PLACEHOLDER_YEARS = "1971"  # a missing date is often written as day 0: 1970-01-01, 1900-01-01 or 1899-12-30
_ORDERS = {"day first": (2, 1, 0), "month first": (2, 0, 1), "year first": (0, 1, 2)}  # places of year, month, day

_DATE_NAME = re.compile(
    r"(?<!up)date|time|month|created|posted|published|updated|modified|datum|fecha|(^|_)(at|on|day|ts|dt)$|日期|时间|時間|月份|年月"
)
_OTHER_EVENT = re.compile(
    rf"^{PARENT}|repl(y|ied)|respon[sd]|owner|developer|answer|version|scrap|crawl|fetch|export|download|regist|joined|since"
    r"|birth|opening|回复|回覆|版本|采集|爬取|抓取|导出|入库|注册|生日|开业|营业"
)
_LATER_EVENT = re.compile(r"updat|edit|modif|更新|修改|追评")
_WRITING = re.compile(r"review|comment|rating|creat|post|publish|评论|评价|点评|发布|发表")

_YEAR = r"(?:19|20)\d\d"
_WORD = re.compile(r"[^\W\d_]{3,}")
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "pst": -8, "pdt": -7, "cet": 1, "cest": 2, "jst": 9}
_OFFSET = r"(?:utc|gmt)? ?(?P<sign>[+-])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?"
_CLOCK = re.compile(
    r"t?(?P<before>[上下]午)? ?(?<!\d)(?P<hour>[012]?\d):(?P<minute>[0-5]\d)(?::\d\d(?:[.,]\d+)?)?"
    rf" ?(?P<after>[ap]\.?m\b\.?)? ?(?:{_OFFSET}|(?P<zone>{'|'.join(_ZONE_HOURS)})\b)?(?: \(.*\))?"
)
_YEAR_FIRST = re.compile(rf"(?<![\d/.-])({_YEAR}) ?[-/.年년] ?(\d\d?)(?!\d)(?: ?[-/.月월] ?(\d\d?)(?!\d))?")
_COMPACT = re.compile(rf"({_YEAR})(\d\d)(?:(\d\d)(?:[t ]?\d{{6}})?)?")
_THREE_NUMBERS = re.compile(rf"(?<![\d/.:-])(\d\d?)([-/.] ?)(\d\d?)\2({_YEAR}|\d\d?)(?![\d/.])")
_MONTH_AND_YEAR = re.compile(rf"(\d\d?)[-/.]({_YEAR})")
_SHORT_CHINESE = re.compile(r"(?<!\d)(\d\d)年(\d\d?)月(?:(\d\d?)(?!\d))?")
_SHORT_NAMED = re.compile(rf"(?:(\d\d?)[- /])?({_WORD.pattern})\.?(?(1)[- /]|(?:-| ?'))(\d\d)")
_LONE_YEAR = re.compile(rf"(?<![\d+:]){_YEAR}(?![\d:])")
_LONE_DAY = re.compile(r"(?<![\d+:])\d\d?(?![\d:])")
_SERIAL = re.compile(r"[2-6]\d{4}([.,]\d+)?")
_EPOCH = re.compile(r"(?:/date\()?(1\d{9}|2[0-4]\d{8})(\d{3}){0,3}([.,]\d+|\)/)?")


def _offset(match: re.Match[str]) -> datetime.tzinfo:
    distance = datetime.timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
    return datetime.timezone(-distance if match["sign"] == "-" else distance)


def time_zone(name: str) -> datetime.tzinfo:
    """From a name such as Asia/Shanghai, or an offset such as +08:00."""
    with suppress(ValueError, OSError, zoneinfo.ZoneInfoNotFoundError):
        offset = re.fullmatch(_OFFSET, name.strip().lower())
        return _offset(offset) if offset else zoneinfo.ZoneInfo(name.strip())
    raise InputError(f"--timezone {name}: not a time zone. Give a name such as Asia/Shanghai, or an offset: +08:00.")


def _split(cell: str) -> tuple[str, datetime.time | None]:
    """A cell's date, which many cells share, and its time of day if that has a zone."""
    text = " ".join(unicodedata.normalize("NFKC", cell).lower().split()).lstrip("'") if len(cell) <= _LONGEST else ""
    if epoch := _EPOCH.fullmatch(text):
        moment = datetime.datetime.fromtimestamp(int(epoch[1]), datetime.UTC)
        return moment.date().isoformat(), moment.timetz()
    if not (clock := _CLOCK.search(text)):
        return text, None
    date = f"{text[: clock.start()]} {text[clock.end() :]}".strip(" ,")
    if not clock["sign"] and not clock["zone"]:
        return date, None
    hour = int(clock["hour"]) % 24
    if half := clock["after"] or clock["before"]:
        hour = hour % 12 + (12 if half[0] in "p下" else 0)
    zone = _offset(clock) if clock["sign"] else datetime.timezone(datetime.timedelta(hours=_ZONE_HOURS[clock["zone"]]))
    return date, datetime.time(hour, int(clock["minute"]), tzinfo=zone)


@lru_cache(maxsize=4096)
def _month_named(word: str) -> int | None:
    """dateparser takes a millisecond or more for a date, so it is asked once for each word, and not for each row."""
    import dateparser

    settings = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    date = dateparser.parse(f"15 {word} 2001", languages=_LANGUAGES.split(), settings=settings)
    return date.month if date and (date.day, date.year) == (15, 2001) else None


def _written(year: int, month: int, day: str | int | None) -> str:
    """Raises ValueError for a day or month that the calendar lacks."""
    century = 0 if year >= 100 else 1900 if year >= 70 else 2000
    date = datetime.date(century + year, month, int(day or 1))
    return date.isoformat() if day else date.isoformat()[:7]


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
    if (match := _SHORT_NAMED.fullmatch(text)) and (month := _month_named(match[2])):
        return _written(int(match[3]), month, match[1])
    if year := _LONE_YEAR.search(text):
        # The name that is nearest to the year: in Spanish, "mar" is also Tuesday.
        words = _WORD.findall(text[: year.start()])[::-1] + _WORD.findall(text[year.end() :])
        if month := next(filter(None, map(_month_named, words)), None):
            days = _LONE_DAY.findall(text[: year.start()])[::-1] + _LONE_DAY.findall(text[year.end() :])
            return _written(int(year[0]), month, next(iter(days), None))
    if _SERIAL.fullmatch(text):
        return (_EXCEL_EPOCH + datetime.timedelta(int(text[:5]))).isoformat()
    return ""


def _day(text: str, order: str) -> str:
    with suppress(ValueError):
        return _calendar_day(text, order)
    return ""


def _is_future(day: str) -> bool:
    return day > (datetime.date.today() + datetime.timedelta(31)).isoformat()


def _years_spanned(days: Sequence[str]) -> int:
    """From the first tenth of the dates to the last, so that one slip counts for nothing."""
    years = sorted(int(day[:4]) for day in days if day)
    tenth = len(years) // 10
    return years[-1 - tenth] - years[tenth] + 1


def _find_order(texts: set[str], refuse: Callable[[str, str], NoReturn]) -> str:
    """The order of day, month and year that fits a whole column. `refuse` takes a text and what is unclear in it."""
    # Nov-19 is how a spreadsheet shows a month. Beside Nov-02 and Nov-28 it is more likely a day.
    short = sorted(text for text in texts if (match := _SHORT_NAMED.fullmatch(text)) and not match[1])
    months = [month for text in short if (month := _day(text, ""))]
    if months and (_years_spanned(months) > 15 or any(map(_is_future, months))):
        refuse(short[0], "the number could be a day or a year")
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
                refuse(match.string, f"{parts} could be either way round")
    if chosen != "year first":
        swapped = "month first" if chosen == "day first" else "day first"
        pairs = list(zip(matches, readings[chosen], readings[swapped], strict=True))
        against = [match for match, day, other in pairs if other and not day]
        if 10 * len(against) > sum(bool(day) and not other for _, day, other in pairs) and against:
            refuse(against[0].string, f"this has the {swapped}, and other rows the {chosen}")
    return chosen


def _in_iso_form(cell: str, date_format: str) -> str:
    with suppress(ValueError, re.error):
        moment = datetime.datetime.strptime(cell.strip(), date_format).isoformat()
        return moment if "%d" in date_format else moment[:7]
    with suppress(ValueError):  # a workbook's true dates, among those that were typed as text
        return datetime.datetime.fromisoformat(cell.strip()).isoformat()
    return ""


def read_dates(
    cells: Sequence[tuple[int, str]], place: str, date_format: str | None = None, zone: datetime.tzinfo | None = None
) -> tuple[list[str], bool]:
    """For each numbered cell 2024-03-05, 2024-03 or "", and whether a zone decided any of the days.

    Timestamps, and times with a zone, are moved into `zone`. Without one, timestamps are in UTC and the rest stay as
    written, so that every computer gives the same days. `place` names the cells' file and column.
    """

    def refuse(text: str, cause: str) -> NoReturn:
        number, cell = next((number, cell) for number, cell in cells if parts[cell][0] == text)
        raise InputError(
            f"{place}, row {number}: {cell!r}: {cause}. Give a --date-format such as %d/%m/%Y or %y-%m-%d, "
            "or --date-column none."
        )

    if date_format and not re.search("%[YyGcxDF]", date_format):
        raise InputError(f"--date-format {date_format}: it has no year (%Y or %y), and a year is never guessed.")
    parts = {
        cell: _split(_in_iso_form(cell, date_format) if date_format else cell) for cell in {cell for _, cell in cells}
    }
    dates = {date for date, _ in parts.values()}
    order = _find_order(dates, refuse)
    written = {date: day for date in dates if (day := _day(date, order)) >= _PLACEHOLDER_YEARS and not _is_future(day)}
    days = {}
    is_moved = False
    for cell, (date, time) in parts.items():
        days[cell] = written.get(date, "")
        if time and len(days[cell]) == len("2024-03-05") and (zone or not time.utcoffset()):
            moment = datetime.datetime.combine(datetime.date.fromisoformat(days[cell]), time)
            days[cell] = moment.astimezone(zone or datetime.UTC).date().isoformat()
            is_moved = True
    return [days[cell] for _, cell in cells], is_moved


def is_time_name(name: str) -> bool:
    """Whether a column's name says that it is the time of the review, and not of the reply or of the export."""
    return bool(_DATE_NAME.search(name_words(name))) and not _OTHER_EVENT.search(name_words(name))


def _looks_dated(cell: str, named: bool) -> bool:
    """Without a date's name, bare numbers may be ids, 4.13.10 a version, and a sentence with a date a review."""
    date, _ = _split(cell)
    if not named and (len(date) > 35 or re.fullmatch(r"[\d,]+|\d+\.\d+|v?(\d\d?\.){2}\d\d?", cell.strip())):
        return False
    return any(_day(date, order) for order in _ORDERS)


def date_columns(table: Table) -> list[int]:
    """The columns that could say when a review was written, the likeliest first."""
    ranks = {}
    for column, name in enumerate(table.columns):
        if _OTHER_EVENT.search(folded := name_words(name)):
            continue
        named = is_time_name(name)
        cells = table.filled(column) if named else list(filter(str.strip, table.sample[column]))
        dated = sum(_looks_dated(cell, named) for cell in cells)
        if dated > (0.1 if named else 0.8) * len(cells):
            mostly = dated > len(table.sample[column]) / 2
            ranks[column] = (not mostly, not named, bool(_LATER_EVENT.search(folded)), not _WRITING.search(folded))
    return sorted(ranks, key=ranks.__getitem__)
