"""The report's figures, from files of predictions that are written here."""

import json
import random

import numpy as np
import pytest
from scipy.stats import binomtest
from support import cli, read_csv, refusal, write_csv

from aspectkit.pipeline.report.findings import _groups
from aspectkit.pipeline.report.findings._statistics import Rate, prediction_powered, shrunk

PREDICTED = ["taste", *(f"taste_p_{label}" for label in (-2, -1, 0, 1))]


def verdict(complaint):
    return [
        -1 if complaint > 0.5 else -2,
        round(0.9 - 0.9 * complaint, 5),
        complaint,
        0,
        round(0.1 - 0.1 * complaint, 5),
    ]


@pytest.fixture
def report(tmp_path):
    """From rows that end with the chance of a complaint, to the JSON and what the command said."""

    def run(columns, rows, *options):
        lines = [[*row[:-1], *verdict(row[-1])] for row in rows]
        source = write_csv(tmp_path / "a.csv", [[*columns, *PREDICTED], *lines])
        said = cli("report", source, "--out", tmp_path / "r.json", *options).err
        return json.loads((tmp_path / "r.json").read_text(encoding="utf-8")), said

    return run


def clear(summary):
    return [(f["group"], f["kind"], f["period"]) for f in summary["findings"] if f["clear"]]


def year_of_reviews(chance):
    """60 reviews a month, in three shops."""
    rows = [("ABC"[n % 3], f"2024-{n // 60 + 1:02}-15", n) for n in range(720)]
    return [[shop, day, f"visit {n}", float(n // 3 % 10 < 10 * chance(shop, day))] for shop, day, n in rows]


def test_ratings_without_text_are_not_reviews_that_found_no_fault(report):
    rows = [[shop, "the soup", n % 2] for shop, count in (("A", 200), ("B", 40)) for n in range(count)]
    summary, said = report(["shop", "review"], rows + [["B", " ", 0]] * 160)
    assert (summary["rows"], summary["reviews"], summary["findings"]) == (400, 240, [])
    assert summary["aspects"]["taste"]["complaint"] == 0.5
    assert "160 without text" in said


@pytest.mark.parametrize(
    ("columns", "reviews"),
    [(["review_id", "x", "y"], 3), (["x", "user", "time"], 3), (["x", "user", "y"], 4), (["x", "y", "z"], 4)],
)
def test_a_copy_has_the_same_text_and_the_same_id_or_user_and_time(report, columns, reviews):
    first = [1, 7, "2024-01-01"]
    rows = [
        [*first, "good soup", 0],
        [*first, "good soup", 0],
        [*first, "bad soup", 0],
        [2, 8, "2024-01-01", "good soup", 0],
    ]
    if columns[-1] != "time":
        rows = [[*row[:2], 5, *row[3:]] for row in rows]
    assert report([*columns, "review"], rows)[0]["reviews"] == reviews


def test_shops_are_groups_even_as_numbers_but_stars_people_and_ids_are_not(report):
    rows = [
        [n // 2, n % 5 + 1, n % 7, n % 4, "好评差评"[n % 2 * 2 :][:2], 100 + n % 3, "good soup", 0] for n in range(60)
    ]
    columns = ["review_id", "stars", "user_id", "likes", "mood", "poi_id", "review"]
    assert report(columns, rows)[0]["group_columns"] == ["poi_id"]
    assert report(columns, rows, "--by", "stars")[0]["group_columns"] == ["stars"]
    assert report(columns, rows, "--by", "none")[0]["group_columns"] == []


def test_the_choices_come_with_their_runners_up(report):
    rows = [[n % 3, "ABC"[n % 3], "2024-02-01", "2024-01-01", f"good soup {n}", 0] for n in range(30)]
    summary, said = report(["shop_id", "shop_name", "updated_at", "created_at", "review"], rows)
    assert summary["runners_up"] == {"groups": "shop_id", "date": "updated_at"}
    assert "Groups: shop_name. Runner-up: shop_id. Dates: created_at. Runner-up: updated_at." in said


def test_a_problem_in_one_shop_and_quarter_leads(report):
    rows = year_of_reviews(lambda shop, day: 0.7 if shop == "B" and day > "2024-10" else 0.1)
    summary, _ = report(["shop", "date", "review"], rows)
    lead = summary["findings"][0]
    assert (lead["group"], lead["period"], lead["count"], lead["reviews"]) == ("B", ["2024-10", "2024-12"], 42, 60)
    assert {group for group, *_ in clear(summary)} == {"B", None}


@pytest.mark.parametrize("slip", ["2052-03-15", "2025-12-15", "2025-01-15", "2004-03-15", "3天前"])
def test_one_wrong_date_changes_no_trend(report, slip):
    rows = year_of_reviews(lambda shop, day: 0.7 if day > "2024-07" else 0.1)
    summary, said = report(["shop", "date", "review"], [*rows, ["A", slip, "one more visit", 0]])
    assert summary["recent_period"][0] == "2024-07"
    assert (summary["findings"][0]["kind"], summary["findings"][0]["clear"]) == ("rose", True)
    if slip != "2025-01-15":  # which may be true, and is kept
        assert len(summary["months"]) == 12
        assert f"row 722: {slip!r}" in said


def test_dates_can_be_turned_off(report):
    rows = [["01/02/2024", "good soup", 0]]
    assert report(["date", "review"], rows, "--date-column", "none")[0]["date_column"] is None
    assert "No trends: the column 'date'" in report(["date", "review"], [["2 years ago", "good soup", 0]])[1]


def test_a_shop_is_not_blamed_for_opening_in_a_bad_year(report):
    rows = year_of_reviews(lambda shop, day: 0.6 if day > "2024-07" else 0.1)
    summary, _ = report(["shop", "date", "review"], [row for row in rows if row[0] != "C" or row[1] > "2024-07"])
    assert {kind for _, kind, _ in clear(summary)} == {"rose"}


def test_a_difference_that_many_comparisons_would_bring_is_not_called_clear(report):
    rows = [[f"shop {shop}", "the soup", float(n < bad)] for shop, bad in enumerate([8, *[3] * 39]) for n in range(40)]
    (finding,) = report(["shop", "review"], rows)[0]["findings"]
    assert (finding["group"], finding["clear"]) == ("shop 0", False)


def test_a_small_group_is_shrunk_further():
    small, large, *_ = shrunk(np.array([[3], [300], [100]]), np.array([[10], [1000], [1000]]), np.full((3, 1), 0.1))
    assert 0.1 < small < 0.25 < large < 0.3


def test_the_interval_is_wilsons():
    assert Rate(7, 40).interval == pytest.approx(binomtest(7, 40).proportion_ci(method="wilson"))


def test_the_limit_on_groups_is_the_stated_one(report, monkeypatch, tmp_path):
    monkeypatch.setattr(_groups, "MAX_GROUPS", 50)
    rows = [[n, "the soup", 0] for n in range(51)]
    assert report(["shop", "review"], rows[:50], "--by", "shop")[0]["reviews"] == 50
    source = write_csv(tmp_path / "b.csv", [["shop", "review", "taste"], *([*row[:2], "好评"] for row in rows)])
    assert "over 50 groups" in refusal("report", source, "--by", "shop", "--out", tmp_path / "r.json")


@pytest.mark.parametrize("change", ["sorted", "reversed", "without absent"])
def test_the_order_of_probability_columns_does_not_matter(report, tmp_path, change):
    expected, _ = report(["review"], [[f"visit {n}", n / 20] for n in range(10)])
    columns = list(zip(*read_csv(tmp_path / "a.csv"), strict=True))
    kept = [column for column in columns if column[0] != "taste_p_-2"]
    columns = {"sorted": sorted(columns), "reversed": columns[::-1], "without absent": kept}[change]
    cli("report", write_csv(tmp_path / "b.csv", zip(*columns, strict=True)), "--out", tmp_path / "b.json")
    rates = json.loads((tmp_path / "b.json").read_text(encoding="utf-8"))["aspects"]["taste"]
    for measure in ("mention", "praise", "complaint"):
        assert rates[measure] == pytest.approx(expected["aspects"]["taste"][measure], abs=1e-4)


def test_labels_alone_are_counted_with_a_warning(planted, tmp_path):
    said = cli("report", planted / "train.csv", "--out", tmp_path / "r.html", "--by", "星级").err
    assert "labels are counted" in said
    assert "<b>星级 5</b>" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "no column 'city'" in refusal("report", planted / "train.csv", "--out", tmp_path / "r.html", "--by", "city")


def test_a_report_never_takes_the_place_of_its_source(tmp_path):
    source = tmp_path / "a.json"
    source.write_text('[{"text": "good soup", "taste": "positive"}]')
    assert "would be lost" in refusal("report", source, "--out", source)


def test_checked_rows_correct_a_model_that_misses_half(report, tmp_path):
    truths = [n % 5 < 2 for n in range(1000)]
    rows = [[f"visit {n}", 0.9 if n % 5 == 0 else 0.02] for n in range(1000)]
    drawn = random.Random(0).sample(range(1000), 200)
    labelled = [["review", "taste"], *([f"visit {n}", "negative" if truths[n] else "none"] for n in drawn)]
    summary, _ = report(["review"], rows, "--checked", write_csv(tmp_path / "checked.csv", labelled))
    taste = summary["aspects"]["taste"]
    low, high = taste["intervals"]["complaint"]
    assert taste["uncorrected"]["complaint"] == pytest.approx(0.196)
    assert 0.3 < low < 0.4 < high < 0.5
    write_csv(tmp_path / "checked.csv", labelled[:20])
    options = ("--checked", tmp_path / "checked.csv", "--out", tmp_path / "r.json")
    assert "at least 30" in refusal("report", tmp_path / "a.csv", *options)


@pytest.mark.parametrize("checked", [30, 150])
@pytest.mark.parametrize("rate", [0.01, 0.2])
def test_corrected_intervals_hold_the_true_rate(rate, checked):
    rng = np.random.default_rng(0)
    truths = (rng.random(5000) < rate).astype(float)
    chances = np.where(rng.random(5000) < 0.7, truths, rng.random(5000) / 4)
    samples = (rng.choice(5000, checked, replace=False) for _ in range(300))
    intervals = np.array([prediction_powered(chances, chances[rows], truths[rows]).interval for rows in samples])
    assert np.mean((intervals[:, 0] <= truths.mean()) & (truths.mean() <= intervals[:, 1])) >= 0.93
    assert np.diff(intervals).mean() < np.diff(Rate(checked * rate, checked).interval)


def test_a_group_is_one_however_its_name_was_typed():
    grouping = _groups.grouping_of("shop", ["Café 1", "cafe\u0301  1", "Ｃａｆé １", "Café 1.", "Café 1.5"])
    assert grouping.names == ["Café 1", "Café 1.5"]
    assert grouping.codes.tolist() == [0, 0, 0, 0, 1]


def test_thirty_checked_rows_without_a_complaint_leave_room_for_some():
    assert prediction_powered(np.full(5000, 0.02), np.full(30, 0.02), np.zeros(30)).interval[1] > 0.1


def test_an_unchecked_models_rates_have_no_interval(report):
    summary, _ = report(["model_checked", "review"], [["no", f"visit {n}", n % 2] for n in range(50)])
    assert summary["aspects"]["taste"]["intervals"]["complaint"] is None


def test_a_small_shop_whose_stars_fell_is_called_the_worst(report):
    def stars(shop, day, n):
        return 2 + n % 2 if shop == "C" and day > "2024-07" else 4 + n % 2

    rows = year_of_reviews(lambda shop, day: 0.1)
    rows = [[stars(*row[:2], n // 12), *row] for n, row in enumerate(rows) if row[0] != "C" or n % 12 == 2]
    summary, _ = report(["stars", "shop", "date", "review"], rows)
    assert "shop C does worst, with 2.50 stars, worse than 4.50 before." in summary["headlines"]


def test_a_sample_that_was_picked_corrects_nothing_and_blank_rows_within_one_count(report, tmp_path):
    rows = [[f"visit {n}", 0.9 if n % 5 else 0.02] for n in range(1000)]

    def checked(numbers):
        labelled = [["review", "taste"], *([f"visit {n}", "negative" if n % 5 else ""] for n in numbers)]
        return report(["review"], rows, "--checked", write_csv(tmp_path / "checked.csv", labelled))[0]

    assert checked([n for n in range(500) if n % 5 == 0 or n % 10 == 1])["checked_rows"] == 0
    assert checked(range(200))["aspects"]["taste"]["complaint"] == pytest.approx(0.8, abs=0.01)
