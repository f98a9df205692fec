"""`analyse`, from a made-up export to its files."""

import errno
import json
import shutil
import sqlite3

import openpyxl
import pytest
from made_up_export import BLANKS, COPIES, FORMULA, HEADER, ILLNESS, REVIEWS, export_rows
from support import MARKUP, TINY, cli, options, read_csv, refusal, write_csv

from aspectkit.pipeline.report.findings import _page_data, _report
from aspectkit.pipeline.system._system import System

ROWS = export_rows()


def summary_in(folder):
    return json.loads((folder / "report.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def analysed(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("analysed")
    source = write_csv(folder / "export.csv", [HEADER, *ROWS])
    cli("analyse", source, "--model", model, "--out", folder, "--timezone", "Asia/Shanghai")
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
    assert len(theme["rows"]) >= 20  # of 24, in four wordings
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


def test_a_page_that_cannot_hold_every_review_says_so(analysed, tmp_path, monkeypatch):
    monkeypatch.setattr(_page_data, "_REVIEW_BYTES", 30_000)
    cli("report", analysed / "predictions.csv", "--out", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    data = json.loads(page.split('id="data">')[1].split("</script>")[0])
    assert f"a sample of {len(data['reviews'])} of the 1,200 reviews" in page
    assert sum("拉肚子" in text for text, *_ in data["reviews"]) >= 5


def test_several_files_are_one_export_whose_overlap_counts_once(model, tmp_path):
    rows = [row for row in {row[1]: row for row in ROWS}.values() if row[3]][:300]
    write_csv(tmp_path / "a.csv", [HEADER, *rows[:200]])
    write_csv(
        tmp_path / "b.csv",
        [["时间", "评价内容", "店铺", "星级"], *([row[n] for n in (4, 3, 0, 2)] for row in rows[150:])],
    )
    outcome = cli("analyse", tmp_path / "a.csv", tmp_path / "b.csv", "--model", model, "--out", tmp_path / "out")
    summary = summary_in(tmp_path / "out")
    assert (summary["reviews"], summary["undated"], summary["group_columns"]) == (300, 0, ["店铺"])
    assert "50 rows are also in an earlier file" in outcome.err
    assert outcome.out.splitlines()[-len(summary["headlines"]) :] == summary["headlines"]


@pytest.mark.parametrize(("title", "complaints"), [("菜很难吃 {}", 1), ("烤鸭套餐", 0)])
def test_a_title_is_read_with_its_review_unless_it_is_the_products(model, tmp_path, title, complaints):
    write_csv(tmp_path / "a.csv", [["标题", "评论"], *([title.format(n), f"店员热情。第{n}号客人"] for n in range(30))])
    cli("analyse", tmp_path / "a.csv", "--model", model, "--out", tmp_path)
    assert round(summary_in(tmp_path)["aspects"]["口味"]["complaint"]) == complaints


def test_edited_labels_count_as_they_are_written(analysed, tmp_path):
    header, *rows = read_csv(analysed / "predictions.csv")
    for row in rows:
        row[header.index("价格")] = "差评"
    edited = write_csv(tmp_path / "a.csv", [header, *rows])
    said = cli("report", edited, "--timezone", "Asia/Shanghai", "--out", tmp_path / "report.json").err
    assert summary_in(tmp_path)["aspects"]["价格"]["complaint"] > 0.95
    assert summary_in(tmp_path)["aspects"]["口味"] | {"star_cost": 0} == summary_in(analysed)["aspects"]["口味"] | {
        "star_cost": 0
    }
    assert "count as they are written" in said


def test_a_rerun_keeps_an_edited_workbook_and_one_whole_set(model, tmp_path, monkeypatch):
    def disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    out = tmp_path / "out"
    command = ("analyse", write_csv(tmp_path / "a.csv", [HEADER, *ROWS[:50]]), "--model", model, "--out", out)
    cli(*command)
    before = {path.name: path.read_bytes() for path in out.glob("[pr]*")}
    write_csv(tmp_path / "a.csv", [HEADER, *ROWS[:90]])
    monkeypatch.setattr(_report, "write_workbook", disk_full)
    assert "No space" in cli(*command, code=1).err
    assert {path.name: path.read_bytes() for path in out.glob("[pr]*")} == before
    (out / "report.xlsx").write_bytes(b"edited")
    assert "has been changed" in refusal(*command)


def test_removed_rows_leave_nothing_behind(model, tmp_path):
    for count in (90, 20):
        cli("analyse", write_csv(tmp_path / "a.csv", [HEADER, *ROWS[:count]]), "--model", model, "--out", tmp_path)
        (file,) = (tmp_path / ".analysis").glob("*.sqlite")
        kept = sqlite3.connect(file).execute("SELECT text, cells FROM cells").fetchall()
        assert len(kept) == len({row[3] for row in ROWS[:count]})
        if count == 90:
            earlier = kept
    assert not any(key.encode() in file.read_bytes() for key, _ in set(earlier) - set(kept))


def test_rows_that_the_model_cannot_read_are_in_no_rate(model, tmp_path):
    rows = [[f"菜很难吃。第{n}号客人"] for n in range(40)] + [[f"The food was awful, said guest {n}"] for n in range(8)]
    cli("analyse", write_csv(tmp_path / "a.csv", [["评论"], *rows]), "--model", model, "--out", tmp_path)
    summary = summary_in(tmp_path)
    assert (summary["reviews"], summary["unread"], summary["copies"]) == (40, 8, 0)


def test_a_review_past_the_limit_is_refused_before_training(planted, tmp_path):
    source = write_csv(tmp_path / "a.csv", [["评论"], ["菜很好吃"], ["好" * 100_001]])
    assert "the limit is" in refusal("analyse", source, "--labelled", planted / "train.csv", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_model_that_cannot_say_what_it_has_learnt_is_not_checked(model, planted, tmp_path):
    copy = shutil.copytree(model, tmp_path / "copy", ignore=shutil.ignore_patterns("held_out.npz"))
    rows = planted / "train.csv"
    assert "held_out.npz" in refusal("analyse", rows, "--model", copy, "--checked", rows, "--out", tmp_path / "out")


@pytest.mark.parametrize("source", ["predictions", "suggestions", "page"])
def test_a_few_corrections_are_read_in_the_models_own_schema(model, planted, tmp_path, source):
    command = ("analyse", planted / "new.csv", "--model", model)
    cli(*command, "--out", tmp_path / "first")
    header, *rows = read_csv(tmp_path / "first" / "predictions.csv")
    file = write_csv(tmp_path / "fixed.csv", [header, *rows[:60]])
    if source == "page":
        write_csv(file, [["评论", "口味", "服务", "价格", "not_problem"], [rows[0][3], "差评", "未提及", "未提及", ""]])
    if source == "suggestions":
        cli("suggest", model, planted / "new.csv", "--count", 20, "--out", file := tmp_path / "next.xlsx")
        book = openpyxl.load_workbook(file)
        names, *cells = book.worksheets[0].iter_rows()
        for row in cells[:12]:
            row[[name.value for name in names].index("服务")].value = "差评"
        book.save(file)
    cli(*command, "--labelled", file, "--out", tmp_path / "second", *options(TINY))
    assert list(summary_in(tmp_path / "second")["aspects"]) == ["口味", "服务", "价格"]
    assert (tmp_path / "second" / "model" / "manifest.json").is_file()
