"""The reports, as figures and in a browser."""

import numpy as np
import pytest
from scipy.stats import binomtest
from support import MARKUP, TINY, cli, options, read_csv, refusal, write_csv

from aspectkit.pipeline.report._prediction_report import Rate, summarise
from aspectkit.pipeline.report._rates import Breakdown, tally
from aspectkit.pipeline.settings._config import Data


@pytest.fixture(scope="module")
def predictions(model, tmp_path_factory):
    """One shop's service is always bad, and another's food turns bad in April."""
    folder, rows = tmp_path_factory.mktemp("predictions"), [["门店", "日期", "评论"]]
    for number in range(360):
        shop, month = [MARKUP, "乙", "丙"][number % 3], number // 60 + 1
        food = "菜很难吃" if shop == "乙" and month > 3 else "菜很好吃"
        rows.append(
            [shop, f"2025/{month}/1", f"{food}。{'店员冷漠' if shop == MARKUP else '店员热情'}。第{number}号客人。"]
        )
    cli("predict", model, write_csv(folder / "a.csv", rows), "--out", folder / "p.csv", "--probabilities", "--evidence")
    return folder / "p.csv"


def test_the_report_finds_the_planted_problems(predictions):
    summary = summarise(tally(predictions, Data(), Breakdown()))
    worst, change = summary["hot_spots"][0], summary["changes"][0]
    assert (worst["group"], worst["aspect"], worst["examples"], worst["significant"]) == (
        ("门店", MARKUP),
        "服务",
        ["店员冷漠"],
        True,
    )
    assert (change["group"], change["aspect"], change["after"].reviews) == (("门店", "乙"), "口味", 60)
    assert not any(row["significant"] for row in summary["changes"] if row["aspect"] != "口味")
    header, *rows = read_csv(predictions)
    assert summary["overall"][1][1].value == pytest.approx(
        np.mean([float(r[header.index("服务_p_差评")]) for r in rows])
    )


def test_a_difference_that_many_comparisons_would_bring_is_not_called_clear(tmp_path):
    complaints = [8, *[3] * 39]
    rows = [[f"shop {shop}", "差评" if n < bad else "好评"] for shop, bad in enumerate(complaints) for n in range(40)]
    source = write_csv(tmp_path / "a.csv", [["shop", "taste"], *rows])
    cli("report", source, "--out", tmp_path / "r.html", "--by", "shop")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert (page.count("▲ may be chance"), page.count("▲ clear")) == (1, 0)


def test_the_interval_is_wilsons():
    assert Rate(7, 40).interval == pytest.approx(binomtest(7, 40).proportion_ci(method="wilson"), abs=1e-4)


def test_labels_alone_are_counted_with_a_warning(planted, tmp_path):
    assert (
        "labels are counted" in cli("report", planted / "train.csv", "--out", tmp_path / "r.html", "--by", "星级").err
    )
    assert "By 星级" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "no column 'city'" in refusal("report", planted / "train.csv", "--out", tmp_path / "r.html", "--by", "city")


def open_offline(page, path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    assert page.locator("script, img").count() == 0


@pytest.mark.parametrize(("language", "heading"), [("en", "What changed most"), ("zh", "变化最大的项目")])
def test_the_prediction_report_in_a_browser(predictions, page, tmp_path, language, heading):
    cli("report", predictions, "--out", tmp_path / "r.html", "--language", language)
    open_offline(page, tmp_path / "r.html")
    assert heading in page.locator("h2").all_text_contents()
    assert MARKUP in page.text_content("#hot-spots tbody tr")
    assert page.locator("polyline").count() == 3


def test_the_model_report_in_a_browser_shows_a_planted_wrong_label(planted, page, tmp_path):
    rows = read_csv(planted / "train.csv")
    rows[0][4] = MARKUP
    rows[7][3:] = [f"{MARKUP}。菜很难吃。", "好评", "未提及", "未提及"]
    settings = options(
        TINY | {"training.max_steps": 25, "members.bert": "false", "members.competition": "false", "members.fast": "{}"}
    )
    cli(
        "train",
        write_csv(tmp_path / "a.csv", rows),
        "--out",
        tmp_path / "m",
        "--preset",
        "best",
        "--text-column",
        "评论",
        *settings,
    )
    cli("report", tmp_path / "m", "--out", tmp_path / "r.html")
    open_offline(page, tmp_path / "r.html")
    assert page.locator("#suspects tbody tr").first.locator("td").all_text_contents()[:3] == [
        "a.csv, row 8",
        MARKUP,
        "好评",
    ]
    assert page.locator("#aspects svg").count() == 3
    assert page.locator("polyline").count() == 6
