"""Problems, changes and releases, from exports of an app that are made up here."""

import datetime
import json
import random

import numpy as np
import pytest
from support import cli, shared, write_csv

from aspectkit.pipeline.report.findings._periods import Calendar
from aspectkit.pipeline.report.findings._releases import read_releases

START = datetime.date(2024, 1, 1)
PRAISE = ["lovely maps", "the routes are clear", "handy on every trip", "quick search", "clear voice directions"]
COMPLAINTS = ["too many ads", "the ads are too loud", "it drains my battery", "battery drains fast"]
SPEECH = ["fix this asap", "totally useless", "worst app ever", "please help"]
LOGIN = ["I can't log in", "cannot log in since today", "it will not let me log in"]


def day(number):
    return str(START + datetime.timedelta(number))


def reviews(days=140, each=12):
    """[text, stars, day, version]. A release comes every 14 days, and a third of the reviews complain."""
    rng = random.Random(0)
    rows = []
    for number in range(days * each):
        is_complaint = rng.random() < 1 / 3
        parts = [rng.choice(COMPLAINTS), rng.choice(SPEECH)] if is_complaint else rng.sample(PRAISE, 2)
        version = f"2.{number // each // 14 + 3}" if number % 9 else "Unknown"
        rows.append([f"{'. '.join(parts)}. {number}", 2 if is_complaint else 5, day(number // each), version])
    return rows


def broken(rows, sentences=LOGIN):
    for number, row in enumerate(rows):
        row[:2] = f"{sentences[number % len(sentences)]}. {row[0]}", 1


@pytest.fixture
def report(tmp_path):
    def run(rows, *options, columns=("review", "stars", "date", "app_version"), out="r.json"):
        labelled = [[*row, "negative" if "ads" in row[0] or len(row[0]) < 4 else "none"] for row in rows]
        source = write_csv(tmp_path / "a.csv", [[*columns, "adverts"], *labelled])
        cli("report", source, "--out", tmp_path / out, *options)
        text = (tmp_path / out).read_text(encoding="utf-8")
        return json.loads(text) if out == "r.json" else text

    return run


def test_problems_are_named_in_reviewers_words_and_turns_of_speech_are_none(report):
    summary = report(reviews())
    names = [theme["name"] for theme in summary["themes"]]
    assert len(names) == 2
    assert {"ads" in name for name in names} == {True, False}
    assert set(names) <= set(COMPLAINTS)
    assert (summary["changes"], summary["group_columns"], summary["period"]) == ([], [], "week")
    assert 3 <= len(summary["headlines"]) <= 5


def test_three_bad_days_are_one_change_that_has_ended(report):
    rows = reviews()
    broken(rows[60 * 12 + 5 : 62 * 12 + 6])
    summary = report(rows)
    (change,) = summary["changes"]
    assert (change["first_day"], change["last_day"], change["ended"]) == (day(60), day(62), True)
    assert change["rows"] == list(range(60 * 12 + 5, 62 * 12 + 6))
    assert change["name"] in LOGIN
    assert not any("log" in priority["name"] for priority in summary["priorities"])


def test_a_release_breaks_and_a_later_one_mends(report):
    rows = reviews()
    broken([row for row in rows if row[3] in ("2.9", "2.10")][::6])
    (change,) = report(rows)["changes"]
    assert (change["version"], change["clear"], change["ended"]) == ("2.9", True, True)
    releases = report(rows, out="r.html").split('id="releases"')[1].split("</section>")[0]
    places = [releases.index(part) for part in (">2.12<", ">2.11<", "Mended", ">2.10<", ">2.9<", "Broke", ">2.8<")]
    assert places == sorted(places)
    assert "Unknown" not in releases
    (change,) = report([[*row[:2], row[3]] for row in rows], columns=("review", "stars", "version"))["changes"]
    assert (change["version"], change["first_day"]) == ("2.9", None)


@pytest.mark.parametrize("days", [28, 140])
def test_what_began_lately_and_goes_on_leads(report, days):
    rows = reviews(days)
    broken(rows[-days * 2 :: 2])
    summary = report(rows)
    assert summary["priorities"][0]["name"] == summary["changes"][0]["name"]
    assert not summary["changes"][0]["ended"]
    assert "log in" in summary["headlines"][0]
    assert "goes on" in summary["headlines"][0]


def test_a_burst_is_one_change_and_makes_nothing_else_look_better(report):
    outage = [[f"server offline, {SPEECH[n % 4]} {n}", 1, day(125 + n % 2), "Unknown"] for n in range(600)]
    summary = report(reviews() + outage)
    (change,) = summary["changes"]
    assert (change["first_day"], change["last_day"], change["count"], change["expected"]) == (
        day(125),
        day(126),
        624,
        24,
    )
    assert (change["name"], change["clear"]) == ("server offline", True)
    assert not [f for f in summary["findings"] + [f for t in summary["themes"] for f in t["findings"]] if f["clear"]]


def test_a_burst_of_the_usual_reviews_is_not_clear(report):
    rows = reviews()
    for row in rows[::5]:
        row[2] = day(70)
    assert [(change["burst"], change["clear"]) for change in report(rows)["changes"]] == [(True, False)]


def test_a_reposted_text_is_quoted_once(report):
    rows = reviews() + [["Too many ads", 1, day(139 - n), "2.12"] for n in range(9)]
    card = report(rows, out="r.html").split('class="row priority"')[1].split("</details>")[0]
    quoted = [part.split("</mark>")[0].casefold() for part in card.split("<mark>")[1:]]
    assert len(set(quoted)) == len(quoted) == 2


@pytest.mark.parametrize(
    ("days", "each", "step", "recent"),
    [(28, 40, "day", 7), (28, 3, "day", 14), (200, 20, "week", 28), (730, 1, "month", 364), (2922, 5, "quarter", 365)],
)
def test_the_step_and_the_recent_period_fit_the_export(days, each, step, recent):
    calendar = Calendar([day(number // each) for number in range(days * each)])
    assert (calendar.step, len(calendar.recent)) == (step, recent)


def test_the_step_can_be_chosen_and_a_file_without_dates_says_so_once(report):
    assert report(reviews(), "--period", "month")["period"] == "month"
    page = report([row[:1] for row in reviews()], columns=["review"], out="r.html")
    assert "and so left out: groups such as shops, dates, stars, versions" in page
    assert 'id="changes"' not in page
    assert "ads" in page.split('id="first"')[1].split("</section>")[0]


@pytest.mark.parametrize(
    "names", [["1.9", "1.10", "1.10.1", "2.0"], ["12.07", "12.09", "12.1", "12.11"], ["2019.1", "2019.2", "5.0", "5.1"]]
)
def test_releases_are_in_the_order_of_their_release(names):
    versions = [name for name in names for _ in range(20)] + ["Unknown", ""]
    releases = read_releases(versions, np.arange(len(versions)))
    assert releases.names == names
    assert releases.codes[[0, 79, 80, 81]].tolist() == [0, 3, -1, -1]
    assert releases.days == [0, 20, 40, 60]


def test_the_known_changes_of_a_real_export_are_found_with_no_model(tmp_path):
    import pandas as pd

    table = pd.read_csv(shared("appstore/youtube.csv.gz"), dtype=str)
    table["Review"] = table.pop("Title").fillna("") + "\n" + table["Review"]
    table["service"] = np.where(table["Rating"] == "1.0", "negative", "none")
    table.to_csv(tmp_path / "a.csv", index=False)
    cli("report", tmp_path / "a.csv", "--out", tmp_path / "r.json")
    changes = json.loads((tmp_path / "r.json").read_text(encoding="utf-8"))["changes"]
    assert "retry" in changes[0]["name"]
    known = {
        "11.30": "sync",
        "11.35": "comment",
        "11.43": "freez",
        "11.47": "crash",
        "11.47.1": "subscri",
        "12.03": "skip",
    }
    for version, word in (known | {"12.06": "log in"}).items():
        assert sum(change["version"] == version and word in change["name"] for change in changes) == 1
    assert [change["count"] for change in changes if change["first_day"] == "2017-02-12"] == [739]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("text", ["...", "😡"])
def test_reviews_without_a_word_still_get_a_report(report, text):
    rows = [[text, 1, day(min(number, 9)), "1.0"] for number in range(90)]
    assert report(rows, "--text-column", "review")["themes"] == []
    assert "83 reviews" in report(rows, "--text-column", "review", out="r.html")


def test_requests_are_listed_apart_from_faults(report):
    rows = [[*row, "fault" if row[1] < 3 else "praise"] for row in reviews()]
    for row in rows[::20]:
        row[0], row[1], row[4] = f"please add a dark mode. {row[0]}", 3, "request;praise"
    summary = report(rows, columns=("review", "stars", "date", "app_version", "kinds"))
    assert (summary["kinds"]["request"], summary["kinds"]["question"]) == (84, 0)
    assert "dark mode" in summary["requests"][0]["name"]
    assert not any("dark" in theme["name"] for theme in summary["themes"])
    assert summary["group_columns"] == []


def test_what_content_reviewers_say_as_often_is_no_problem(report):
    rows = [row for number, row in enumerate(reviews()) if row[1] < 3 or number % 4 == 0]
    for row in rows[::3]:
        row[0] = f"navigating to the airport. {row[0]}"
    assert not any("airport" in theme["name"] for theme in report(rows)["themes"])


def test_a_jump_outside_every_aspect_needs_no_stars(report):
    rows = reviews()
    broken(rows[60 * 12 + 5 : 62 * 12 + 6])
    summary = report([[row[0], row[2]] for row in rows], columns=("review", "date"))
    assert [change["first_day"] for change in summary["changes"]] == [day(60)]
    assert f"25 reviews from {day(60)} to {day(62)}, where almost none would be usual." in " ".join(
        summary["headlines"]
    )
