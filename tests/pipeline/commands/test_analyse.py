"""`analyse`, from a made-up export to its files, and its page in a browser."""

import json

import openpyxl
import pytest
from made_up_export import BLANKS, COPIES, FORMULA, HEADER, ILLNESS, REVIEWS, export_rows
from support import MARKUP, TINY, cli, options, read_csv, refusal, write_csv

from aspectkit.pipeline.report.findings import _page_data
from aspectkit.pipeline.system._system import System

ROWS = export_rows()


def summary_in(folder):
    return json.loads((folder / "report.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def analysed(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("analysed")
    source = write_csv(folder / "export.csv", [HEADER, *ROWS])
    cli("analyse", source, "--model", model, "--out", folder, "--timezone", "Asia/Shanghai")
    cli("report", folder / "predictions.csv", "--language", "zh", "--out", folder / "zh.html")
    return folder


def test_every_row_is_predicted_and_only_reviews_count(analysed):
    assert [row[:5] for row in read_csv(analysed / "predictions.csv")[1:]] == [
        [f"'{cell}" if cell == FORMULA else str(cell) for cell in row] for row in ROWS
    ]
    summary = summary_in(analysed)
    assert [summary[key] for key in ("reviews", "without_text", "copies")] == [REVIEWS, BLANKS, COPIES]
    assert [summary[key] for key in ("date_column", "rating_column", "group_columns")] == ["时间", "星级", ["店铺"]]
    assert (summary["months"][-1], summary["time_zone"]) == ("2024-12", "Asia/Shanghai")
    assert summary["aspects"]["服务"]["star_cost"]["stars"] == pytest.approx(1, abs=0.2)


def test_the_recent_problem_leads_and_the_old_one_is_listed(analysed):
    findings = [(f["group"], f["aspect"], f["recent"]) for f in summary_in(analysed)["findings"] if f["clear"]]
    assert findings[0] == (MARKUP, "服务", True)
    assert ("1", "口味", False) in findings


def test_a_rare_grave_theme_leads_the_themes(analysed):
    theme = summary_in(analysed)["themes"][0]
    assert "拉肚子" in theme["name"]
    assert theme["aspect"] is None
    assert len(theme["rows"]) >= 16  # of 24, in four wordings
    assert all(any(clause in ROWS[row][3] for clause in ILLNESS) for row in theme["rows"])


def test_the_workbook_keeps_text_as_text_and_adds_up(analysed):
    book = openpyxl.load_workbook(analysed / "report.xlsx")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if cell.value in (FORMULA, MARKUP, "1")} == {"s"}
    header, *rows = book["Months"].values
    assert sum(row[header.index("Reviews")] for row in rows if "口味" in row) == REVIEWS


def test_a_longer_export_costs_only_its_new_rows(model, tmp_path, monkeypatch):
    command = ("analyze", tmp_path / "a.csv", "--model", model, "--out", tmp_path / "out")
    write_csv(tmp_path / "a.csv", [HEADER, *ROWS[20:120]])
    cli(*command)
    earlier = read_csv(tmp_path / "out" / "predictions.csv")
    asked = []
    predict = System.predict
    monkeypatch.setattr(
        System, "predict", lambda self, texts, *rest: asked.extend(texts) or predict(self, texts, *rest)
    )
    write_csv(tmp_path / "a.csv", [HEADER, *ROWS[:120]])
    cli(*command)
    assert sorted(asked) == sorted({row[3] for row in ROWS[:20]} - {row[3] for row in ROWS[20:120]})
    assert read_csv(tmp_path / "out" / "predictions.csv")[21:] == earlier[1:]
    assert summary_in(tmp_path / "out")["rows"] == 120


def test_a_model_is_trained_once(planted, tmp_path):
    command = ("analyse", planted / "new.csv", "--labelled", planted / "train.csv", "--out", tmp_path)
    command += ("--preset", "linear", *options(TINY))
    assert "used again" not in cli(*command).err
    assert "used again" in cli(*command).err
    assert set(summary_in(tmp_path)["aspects"]) == {"口味", "服务", "价格"}


def test_nothing_of_the_users_is_lost_and_faults_show_before_work(analysed, model, planted, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "left alone" in refusal("analyse", planted / "new.csv", "--model", model, "--out", tmp_path)
    assert "would be lost" in refusal("analyse", analysed / "predictions.csv", "--model", model, "--out", analysed)
    source = write_csv(tmp_path / "a.csv", [["date", "review"], ["01/02/2024", "菜很好吃"]])
    assert "--date-format" in refusal("analyse", source, "--model", model, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    learnt = planted / "train.csv"
    assert "has learnt" in refusal("analyse", learnt, "--model", model, "--checked", learnt, "--out", tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "heading", "width"),
    [
        ("report.html", "What to fix first", 1280),
        ("report.html", "What to fix first", 390),
        ("zh.html", "先改什么", 1280),
        ("zh.html", "先改什么", 390),
    ],
)
def test_the_page_leads_from_a_finding_to_its_reviews(analysed, browser, name, heading, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, has_touch=width < 500)
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("pageerror", events.append)
    page.on("console", lambda message: events.append(message.text))
    page.goto((analysed / name).as_uri())
    press = page.tap if width < 500 else page.click
    assert page.text_content("h2") == heading
    assert MARKUP in page.text_content(".finding h3")

    press(".finding a[href='#reviews']")
    assert page.input_value("#first-month") == "2024-10"
    assert all(MARKUP in about and "2024-1" in about for about in page.locator(".review small").all_text_contents())
    assert set(page.locator(".review mark").all_text_contents()) == {"店员冷漠", "招待粗鲁"}
    assert set(page.locator(".review p").all_text_contents()) <= {row[3] for row in ROWS}
    page.fill("#search", "粗鲁")
    assert set(page.locator(".review mark").all_text_contents()) == {"招待粗鲁"}

    last_point = page.text_content("#point")
    press("#chart", position={"x": 100, "y": 100})
    page.wait_for_selector(f"#point a:not(:text('{last_point[:7]}'))")
    assert page.locator("#chart .xtick").count() >= 3

    page.eval_on_selector_all("details", "all => all.forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 3)
    assert events == [(analysed / name).as_uri()]
    page.close()


def test_a_page_that_cannot_hold_every_review_says_so(analysed, tmp_path, monkeypatch):
    monkeypatch.setattr(_page_data, "_REVIEW_BYTES", 30_000)
    cli("report", analysed / "predictions.csv", "--out", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    data = json.loads(page.split('id="data">')[1].split("</script>")[0])
    assert f"a sample of {len(data['reviews'])} of the 1,200 reviews" in page
    assert sum("拉肚子" in text for text, *_ in data["reviews"]) >= 5
