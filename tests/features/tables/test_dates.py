"""Dates as exports write them."""

import datetime
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectkit.errors import InputError
from aspectkit.features.tables._dates import date_columns, read_dates, time_zone
from aspectkit.features.tables._reader import open_table
from aspectkit.features.tables._table import as_text, table_of

CASES = Path(__file__).parent / "cases"


def days(*cells, date_format=None, zone="UTC"):
    found, _ = read_dates(list(enumerate(map(as_text, cells), 2)), "a.csv", date_format, zone and time_zone(zone))
    return found


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2024-03-05 10:00",
            "2024/3/5",
            "2024.03.05",
            "2024年3月5日",
            "２０２４－０３－０５",
            "24年3月5日",
            20240305.0,
        ),
        *("5 Mar 2024", "March 5th, 2024", "05-Mar-24", "Tue Mar 05 10:00:00 +0800 2024", "发表于 2024-03-05"),
        *("Reviewed in the United States on March 5, 2024", "2024-03-05T10:00:00.123Z", "'2024-03-05"),
        *("Rezension aus Deutschland vom 5. März 2024", "Commenté en France le 5 mars 2024", "5 марта 2024 г."),
        *("Revisado en México el 5 de marzo de 2024", "Recensito in Italia il 5 marzo 2024", "5 maart 2024"),
        *(
            "2024年3月5日に日本でレビュー済み",
            "2024년 3월 5일",
            "Avaliado no Brasil em 5 de março de 2024",
            "5 Mart 2024",
        ),
        *("Reviewed in the United Kingdom 🇬🇧 on 5 March 2024", "/Date(1709632800000)/", "05-Mär-24"),
        *(45356, "45356.5", 1709632800, "1709632800000", "20240305100000", datetime.date(2024, 3, 5)),
    ],
)
def test_spellings(cell):
    assert days(cell) == ["2024-03-05"]


@pytest.mark.parametrize("cell", ["2024-03", "2024年3月", "202403", "03/2024", "March 2024", "Mar-24", "Mar '24"])
def test_a_month_gets_no_day(cell):
    assert days(cell) == ["2024-03"]


@pytest.mark.parametrize(
    "cell",
    [
        "3天前",
        "2 years ago",
        "Nov 19",
        "19-Nov",
        "11-02",
        "3月5日",
        "2052-03-05",
        "0",
        "2024-13-01",
        "1970-01-01",
        "1969-12-31 16:00",
        "1899-12-30",
        "1900/1/1",
        "0001-01-01T00:00:00Z",
        "0000-00-00",
    ],
)
def test_no_year_is_guessed_and_the_future_is_no_date(cell):
    assert days(cell, "2024-03-05") == ["", "2024-03-05"]


def test_a_weekday_is_no_month():
    assert days("mar., 2 ene 2024", "3. 12. 2024", "25. 12. 2024") == ["2024-01-02", "2024-12-03", "2024-12-25"]


def test_the_column_shows_the_order_of_day_month_and_year():
    assert days("01/02/2024", "25/02/2024", "") == ["2024-02-01", "2024-02-25", ""]
    assert days("01/02/2024", "02/25/2024") == ["2024-01-02", "2024-02-25"]
    assert days("15/03/24", "02/04/24", "21/05/24") == ["2024-03-15", "2024-04-02", "2024-05-21"]
    assert days("24/03/15", "24/04/02", "24/05/21") == ["2024-03-15", "2024-04-02", "2024-05-21"]
    assert days("01/02/2024", datetime.date(2024, 3, 5), date_format="%d/%m/%Y") == ["2024-02-01", "2024-03-05"]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2024"], "day and month could be either way round"),
        (["15/03/24", "15/04/24"], "day and year could be either way round"),
        (["02/25/2024", "25/02/2024", "26/02/2024"], "this has the month first"),
        (["Nov-02", "Nov-11", "Nov-23"], "a day or a year"),
    ],
)
def test_what_could_be_two_dates_is_asked_about(cells, cause):
    with pytest.raises(InputError, match=rf"a.csv, row 2: .*{cause}.*--date-format"):
        days(*cells)


def test_a_format_needs_a_year():
    with pytest.raises(InputError, match="never guessed"):
        days("03-05", date_format="%m-%d")


@pytest.mark.parametrize(
    "cell",
    [
        "Sun Mar 31 2024 20:00:00 GMT-0400 (Eastern Daylight Time)",
        "2024/03/31 8:00:00 PM GMT-4",
        "2024/03/31 下午8:00:00 GMT+2",
        "Sun, 31 Mar 2024 20:00:00 GMT",
        "Sun Mar 31 20:00:00 +0000 2024",
        "2024-03-31 20:00:00 UTC+01:00",
        "2024-03-31 20:00:00.123-0700",
        "3/31/2024 8:00 p.m. EDT",
    ],
)
def test_a_zone_however_it_is_written(cell):
    assert days(cell, zone=None) == ["2024-03-31"]
    assert days(cell, zone="Asia/Shanghai") == ["2024-04-01"]


def test_the_computers_zone_changes_no_day(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Shanghai")
    time.tzset()
    try:
        assert days("1711915200", "2024-03-31T20:00:00Z", zone=None) == ["2024-03-31"] * 2
    finally:
        monkeypatch.undo()
        time.tzset()


def test_time_zones():
    late = ("1711915200", "2024-03-31T20:00:00Z")
    assert days(*late) == ["2024-03-31"] * 2
    assert days(*late, zone="Asia/Shanghai") == days(*late, zone="UTC+8") == ["2024-04-01"] * 2
    assert days("2024-04-01T04:00:00+08:00", zone=None) == ["2024-04-01"]
    assert days("2024-04-01T04:00:00+08:00", zone="-05:00") == ["2024-03-31"]
    for name in ("Mars", "+99", "../x", "Asia"):
        with pytest.raises(InputError, match="not a time zone"):
            time_zone(name)


@pytest.mark.parametrize(
    ("name", "column", "months"),
    [
        ("dates_yy_mm_dd.csv", "评论时间", "2024-01 2024-02 2024-03 2024-04"),
        ("dates_mmm_yy.csv", "date", "2019-11 2019-12 2020-01 2023-11"),
        ("dates_missed.csv", "RatingDate", "2022-04 2022-05 2022-06 2022-07"),
        ("dates_relative_mixed.csv", "date", " 2024-11 2024-10 2024-09"),
        ("version_as_date.csv", "at", "2025-01 2025-02 2025-03 2025-04"),
    ],
)
def test_real_exports(name, column, months):
    table = open_table(CASES / name)
    chosen = date_columns(table)[0]
    assert table.columns[chosen] == column
    assert [day[:7] for day in days(*table.sample[chosen])] == months.split(" ")


def test_other_events_and_numbers_are_no_dates():
    assert date_columns(open_table(CASES / "reply_date.csv")) == []
    columns = ["phone", "build", "crawl_time", "updated", "when", "review_date"]
    row = ["1709632800", "4.12.10", *["2024-03-05"] * 4]
    assert date_columns(table_of("a", columns, [row] * 3)) == [5, 3, 4]


@given(st.lists(st.text("0123456789-/.: 年月日TZ+marnov'²", max_size=30), max_size=4))
def test_any_cells_give_dates_or_a_question(cells):
    try:
        found = days(*cells)
    except InputError as error:
        assert "--date-format" in str(error)
    else:
        assert all(datetime.date.fromisoformat(f"{day}-01"[:10]) for day in found if day)


def test_long_cells_cost_nothing():
    began = time.process_time()
    assert days("1" * 1_000_000, "1/" * 500_000, "mar " * 250_000) == [""] * 3
    assert time.process_time() - began < 1
