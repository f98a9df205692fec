"""Exports as people have them: which rows are reviews, and their texts, stars, dates and groups."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from support import ROOT, write_csv

from aspectkit import InputError
from aspectkit.features.tables._columns import text_column
from aspectkit.features.tables._reader import open_table
from aspectkit.pipeline.report.findings._export import Breakdown, Choice, read_export

CASES = ROOT / "tests" / "features" / "tables" / "cases" / "exports"
MONTHS = ["2025-01", "2025-02", "2025-03", "2025-04"]
with (CASES / "days_since_as_group.csv").open(encoding="utf-8") as file:
    TEXTS = [row["Review"] for row in csv.DictReader(file)]
STARS = [1, 5, 2, 4, 1, 5, 2, 4, 2, 5, 1, 4]
DAYS = [f"{month}-{day}" for month in MONTHS for day in (14, 18, 22)]
ROWS = [list(row) for row in zip(TEXTS, STARS, DAYS, strict=True)]
HEADER = ["review", "rating", "date"]
THANKS = "Thank you for writing to us, and we hope to see you again soon."


def read(path, named=None, **options):
    table = open_table(path, text=named)
    text = text_column(table, named)
    return read_export(table, text, Choice([table.columns[text]]), Breakdown(**options))


def months(export):
    return sorted({day[:7] for day in export.days})


def groups(export):
    return [grouping.column for grouping in export.groupings]


def assert_whole(export):
    assert sorted(zip(export.texts, export.stars.tolist(), export.days, strict=True)) == sorted(map(tuple, ROWS))


@pytest.fixture
def sheet(tmp_path):
    return lambda rows, **options: read(write_csv(tmp_path / "a.csv", rows), **options)


@pytest.mark.parametrize(
    ("name", "without_text", "stars"),
    [
        ("shop_average.json", 0, 3.0),
        ("zero_to_ten.tsv", 0, 2.9),
        ("play_rated_in_words.csv", 0, 3.0),
        ("itunes_feed.json", 0, 3.0),
        ("itunes_feed.xml", 0, 3.0),
        ("text_in_object.json", 0, 3.0),
        ("play_api.json", 0, 3.0),
        ("reviews_in_one_cell.csv", 0, 3.0),
        ("jd_no_comment.csv", 8, 3.0),
        ("wjx_skipped.xlsx", 8, None),
        ("qualtrics_three_headers.csv", 0, None),
        ("days_since_as_group.csv", 0, 3.0),
    ],
)
def test_twelve_reviews_in_four_months(name, without_text, stars):
    export = read(CASES / name)
    assert (len(export), export.without_text, export.copies, months(export)) == (12, without_text, 0, MONTHS)
    assert stars is None or round(export.stars.mean(), 1) == stars
    assert not any(mark in text for text in export.texts for mark in ("<", "{", "sorry"))
    assert groups(export) == {"shop": ["parent_name"], "revi": ["parent_title"]}.get(name[:4], [])


def test_the_other_cases():
    assert read(CASES / "ratings_5_then_10.csv").stars.mean() == 3.0
    texts = read(CASES / "markup_in_text.csv").texts
    assert texts[::2] == texts[1::2]
    repeated = read(CASES / "repeated_block.tsv")
    assert (len(repeated), repeated.copies, repeated.texts.count("Good")) == (14, 8, 2)
    epoch = read(CASES / "dates_1970.csv")
    assert (epoch.days.count(""), months(epoch)) == (6, ["", *MONTHS])
    assert months(read(CASES / "amazon_de_dates.csv")) == [f"2024-{month:02}" for month in range(1, 13)]
    assert months(read(CASES / "js_dates_offset.csv", timezone="Asia/Shanghai")) == ["2025-02", "2025-04", "2025-06"]


def each(make):
    return [make(*row) for row in ROWS]


def in_shops(make):
    reviews = each(lambda text, stars, day: {"text": text, "rating": stars, "date": day})
    return [make("Harbour Cafe", reviews[::2]), make("Mill Lane", reviews[1::2])]


DOCUMENTS = {
    "keyed by id": {
        "reviews": {
            f"-N{key}": {"body": a, "stars": b, "at": c} for key, (a, b, c) in zip("abcdefghijkl", ROWS, strict=True)
        }
    },
    "keyed at the top": {f"r{n}": {"body": {"text": a}, "stars": b, "at": c} for n, (a, b, c) in enumerate(ROWS)},
    "graphql": {
        "data": {
            "app": {"reviews": {"edges": each(lambda a, b, c: {"node": {"body": a, "rating": b, "createdAt": c}})}}
        }
    },
    "json api": {
        "data": each(
            lambda a, b, c: {
                "type": "review",
                "attributes": {"title": "So so", "body": a, "rating": b, "createdDate": c},
            }
        )
    },
    "places": {
        "rating": 4.6,
        "reviews": each(
            lambda a, b, c: {
                "text": {"text": a, "languageCode": "en"},
                "originalText": {"text": a},
                "rating": b,
                "publishTime": c,
            }
        ),
    },
    "schema.org": {
        "name": "Harbour Cafe",
        "aggregateRating": {"ratingValue": 4.6},
        "review": each(
            lambda a, b, c: {"reviewBody": a, "reviewRating": {"ratingValue": b, "bestRating": 5}, "datePublished": c}
        ),
    },
    "with replies": each(
        lambda a, b, c: {
            "content": {"rendered": f"<p>{a}</p>"},
            "rating": {"value": b, "max": 5},
            "dates": {"experiencedDate": "2024-01-01", "publishedDate": c},
            "reply": {"text": THANKS, "date": "2025-06-01"} if b > 1 else None,
            "comments": [{"text": THANKS}],
        }
    ),
    "mongo": each(
        lambda a, b, c: {"_id": {"$oid": f"{b}{c}"}, "text": a, "stars": {"$numberInt": str(b)}, "date": {"$date": c}}
    ),
    "split dates": each(
        lambda a, b, c: {"text": a, "stars": b, "date": dict(zip(("year", "month", "day"), c.split("-"), strict=True))}
    ),
    "pages of shops": [
        {
            "page": 1,
            "results": in_shops(
                lambda name, found: {"name": name, "stars": 4.5, "date": "2025-07-01", "reviews": found}
            ),
        }
    ],
    "shops by name": dict(
        in_shops(lambda name, found: (name, {"totalScore": 4.6, "description": THANKS, "reviews": found}))
    ),
    "lists by shop": dict(in_shops(lambda name, found: (name, found))),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_any_nested_document(tmp_path, name):
    (tmp_path / "a.json").write_text(json.dumps(DOCUMENTS[name]))
    assert_whole(read(tmp_path / "a.json"))


def test_nested_xml(tmp_path):
    review = '<review><body lang="en">{}</body><ratings><overall max="5">{}</overall></ratings><at>{}</at></review>'
    shops = (
        f'<shop name="{n}" rating="4.6"><reviews>{"".join(review.format(*row) for row in rows)}</reviews></shop>'
        for n, rows in (("A", ROWS[:1]), ("B", ROWS[1:]))
    )
    (tmp_path / "a.xml").write_text(f"<shops>{''.join(shops)}</shops>")
    assert_whole(read(tmp_path / "a.xml"))


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
def test_lists_in_cells(tmp_path, name):
    frame = pd.DataFrame(in_shops(lambda shop, found: {"shop": shop, "rating": 4.5, "reviews": found}))
    {"a.csv": frame.to_csv, "a.xlsx": frame.to_excel, "a.parquet": frame.to_parquet}[name](tmp_path / name)
    export = read(tmp_path / name)
    assert_whole(export)
    assert groups(export) == ["shop"]


def test_lists_of_texts_are_read_and_other_lists_are_asked_about(sheet):
    assert sheet([["shop", "reviews"], ["A", str(TEXTS[:5])], ["B", str(TEXTS[5:])]]).texts == TEXTS
    with pytest.raises(InputError, match=r"'reviews' are lists.*--text-column"):
        sheet([["shop", "reviews"], ["A", str([TEXTS[:2], DAYS[:2]])], ["B", str([TEXTS[2:4], DAYS[2:4]])]])


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ([["评论内容", "评分", "日期"]], []),
        ([["Open-Ended Response", "Response", ""]], []),
        ([["What did you think of us?", "How many stars?", "Recorded Date"], ["string", "int", "date"]], []),
        ([], [["Total", 36, ""]]),
        ([], [["Average", 3.0, ""], ["", "", "合计"]]),
        ([], [["Total responses: 12"], ["共12条评价", "-", "-"]]),
        ([], [["总计：", 36, "12条"]]),
    ],
)
def test_further_headers_and_totals_are_no_rows(sheet, above, below):
    export = sheet([HEADER, *above, *ROWS, *below])
    assert_whole(export)
    assert export.rows == 12


@pytest.mark.parametrize(
    "row", [["Average", 3, "2025-01-14"], ["Why so slow?", "", "yesterday"], ["Total rubbish", "", ""]]
)
def test_a_review_is_no_header_and_no_total(sheet, row):
    assert sheet([HEADER, row, *ROWS]).texts == [row[0], *TEXTS]


def test_a_shops_average_in_every_row_is_no_rating(sheet):
    rows = [["AB"[n % 2], (4.6, 4.3)[n % 2], *row] for n, row in enumerate(ROWS)]
    assert_whole(sheet([["name", "stars", "review", "score", "date"], *rows]))
    assert np.isnan(sheet([["name", "rating", "review"], *(row[:3] for row in rows)]).stars).all()


def test_each_site_has_its_own_scale_and_each_file_its_own_dates(sheet):
    rows = [[text, stars * (1 + n % 2), day, ("Maps", "Booking")[n % 2]] for n, (text, stars, day) in enumerate(ROWS)]
    assert_whole(sheet([[*HEADER, "source"], *rows]))
    for row, form in zip(rows, ["{2}/{1}/{0}", "{1}/{2}/{0}"] * 6, strict=True):
        row[2] = form.format(*row[2].split("-"))
    assert_whole(sheet([[*HEADER, "source_file"], *rows]))


def test_a_bad_shop_is_on_no_scale_of_its_own(sheet):
    rows = [[text, 2 * stars, day, "AB"[stars > 3]] for text, stars, day in ROWS]
    assert_whole(sheet([[*HEADER, "shop"], *rows]))


def test_a_page_that_was_scraped_twice(sheet):
    rows = [[n, n // 6, *row[:2]] for n, row in enumerate([*ROWS[:6], *ROWS[3:]])]
    export = sheet([["", "page", "review", "rating"], *rows])
    assert (export.texts, export.copies) == (TEXTS, 3)
    assert sheet([["id", "page", "review", "rating"], *rows]).copies == 0


def test_a_placeholder_in_one_of_two_columns(sheet):
    rows = [[text, "No Negative"] for text in TEXTS] + [["No Positive", "No Negative"]]
    export = sheet([["pros", "cons"], *rows], named="pros,cons")
    assert (export.texts, export.without_text) == (TEXTS, 1)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("email", ["ann@example.org", "bo@example.org", "cy@example.org"]),
        ("store_inbox", ["ann@example.org", "bo@example.org", "cy@example.org"]),
        ("手机号", ["13800000001", "13800000002", "13800000003"]),
        ("Contact", ["Ann", "Bo", "Cy"]),
        ("x", ["+44 20 7946 0001", "(020) 7946-0002", "138****0003"]),
        ("x", ["Ann Lee", "Bo J. Marsh", "Cy K."]),
        ("x", ["张伟", "王小明", "李女士"]),
        ("x", ["j***n", "@bo_1", "匿名用户12"]),
        ("x", ["3 weeks ago", "a month ago", "2天前"]),
        ("x", ["Recommended", "Not Recommended", "Recommended"]),
        ("x", ["TRUE", "FALSE", "TRUE"]),
        ("VerifiedReview", ["Trip Verified", "Not Verified", ""]),
        ("kinds", ["fault", "request", "praise"]),
    ],
)
def test_people_verdicts_and_ages_are_no_groups(sheet, name, values):
    assert groups(sheet([[*HEADER, name], *([*row, values[n % 3]] for n, row in enumerate(ROWS))])) == []


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("shop", ["Kings Cross", "Camden Town", "Mill Lane"]),
        ("shop_id", ["13800000001", "13800000002", "13800000003"]),
        ("x", ["Double Room", "Single Room", "Family Room"]),
        ("x", ["黄色", "白色", "黑色"]),
        ("手机型号", ["X1", "X2 Pro", "Y"]),
    ],
)
def test_places_and_products_are_groups(sheet, name, values):
    assert groups(sheet([[*HEADER, name], *([*row, values[n % 3]] for n, row in enumerate(ROWS))])) == [name]


def test_what_only_slices_the_stars_or_the_time_is_no_group(sheet):
    rows = [[text, stars, day, ("Awful", "Superb")[stars > 3], f"{day[:7]}.csv"] for text, stars, day in ROWS]
    assert groups(sheet([[*HEADER, "word", "source_file"], *rows])) == []
