import datetime
import errno
import json
import os
import shutil
import subprocess

import openpyxl
import pandas as pd
import pytest
from conftest import CLAUSES
from support import COMMAND, TINY, cli, options, read_csv, read_records, refusal, write_csv

import aspectkit
from aspectkit.features.tables._writers import table_writer
from aspectkit.pipeline.commands import _predict as _prediction

FORMULA = '=HYPERLINK("http://example.com","菜很好吃")'


def test_rows_and_columns_pass_through_with_labels_in_the_users_words(model, planted, tmp_path):
    cli("predict", model, planted / "new.csv", "--out", tmp_path / "p.csv")
    rows = read_csv(tmp_path / "p.csv")
    assert [row[:4] for row in rows] == read_csv(planted / "new.csv")
    assert rows[0][4:] == list(CLAUSES)
    assert {cell for row in rows[1:] for cell in row[4:]} == {"好评", "差评", "未提及"}
    assert sorted(path.name for path in tmp_path.iterdir()) == [".aspectkit-written", "p.csv"]


def test_blank_aspects_are_filled_in_place_and_filled_ones_kept(model, tmp_path):
    source = write_csv(tmp_path / "a.csv", [["服务", "评论", "口味"], ["", "菜很好吃。店员冷漠。", "差评"]])
    cli("predict", model, source, "--out", tmp_path / "p.csv")
    assert read_csv(tmp_path / "p.csv") == [
        ["服务", "评论", "口味_gold", "口味", "价格"],
        ["差评", "菜很好吃。店员冷漠。", "差评", "好评", "未提及"],
    ]


def test_probabilities_and_evidence_point_into_the_original(model, tmp_path):
    text = "😊第１位客人\r\n店員冷漠，菜很好吃！"
    source = write_csv(tmp_path / "a.csv", [["id", "评论"], ["007", text], ["8", ""]])
    cli("predict", model, source, "--out", tmp_path / "p.jsonl", "--probabilities", "--evidence")
    row, empty = map(json.loads, (tmp_path / "p.jsonl").read_text(encoding="utf-8").splitlines())
    assert (row["id"], row["评论"], row["价格_evidence"]) == ("007", text, None)
    assert text[row["服务_evidence_start"] : row["服务_evidence_end"]] == row["服务_evidence"] == "店員冷漠"
    assert row["口味_evidence"] == "菜很好吃"
    assert sum(row[f"口味_p_{word}"] for word in ("未提及", "差评", "好评")) == pytest.approx(1, abs=1e-4)
    assert empty["口味_p_未提及"] == 1


def test_text_that_looks_like_a_formula_stays_text(model, tmp_path):
    source = write_csv(tmp_path / "a.csv", [["评论", "@change"], [FORMULA, "-1.5"]])
    for name, flags in (("p.csv", []), ("q.csv", ["--no-formula-guard"]), ("p.xlsx", [])):
        cli("predict", model, source, "--out", tmp_path / name, *flags)
    assert [row[:2] for row in read_csv(tmp_path / "p.csv")] == [["评论", "'@change"], [f"'{FORMULA}", "-1.5"]]
    assert read_csv(tmp_path / "q.csv")[1][0] == FORMULA
    cell = openpyxl.load_workbook(tmp_path / "p.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == (FORMULA, "s")


def test_a_workbooks_numbers_and_dates_keep_their_types(model, tmp_path):
    book, cells = openpyxl.Workbook(), ["007", 4.5, datetime.datetime(2025, 3, 1, 12, 30), "菜很好吃"]
    for row in (["id", "stars", "date", "评论"], cells):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    cli("predict", model, tmp_path / "a.xlsx", "--out", tmp_path / "p.xlsx")
    assert [cell.value for cell in openpyxl.load_workbook(tmp_path / "p.xlsx").active[2]][:5] == [*cells, "好评"]


def test_after_a_full_disk_the_rerun_goes_on(model, planted, tmp_path, monkeypatch):
    predict, write, parts = ["predict", model, planted / "new.csv", "--out"], _prediction.write_arrays, []

    def fill_up(path, **arrays):
        parts.append(path)
        if len(parts) == 3:
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        write(path, **arrays)

    cli(*predict, tmp_path / "whole.csv")
    monkeypatch.setattr("aspectkit.features.tables._columns._PART_ROWS", 50)
    monkeypatch.setattr(_prediction, "write_arrays", fill_up)
    assert "free some space" in cli(*predict, tmp_path / "p.csv", code=1).err
    assert not (tmp_path / "p.csv").exists()
    assert "100 rows had been predicted already" in cli(*predict, tmp_path / "p.csv").err
    assert read_csv(tmp_path / "p.csv") == read_csv(tmp_path / "whole.csv")


def test_nothing_of_the_users_is_overwritten(model, planted, tmp_path):
    source = shutil.copy(planted / "train.csv", tmp_path)
    assert "also an input" in refusal("predict", model, source, "--out", source)
    assert "which would be lost" in refusal("train", source, "--out", tmp_path)
    assert "it is a file" in refusal("train", source, "--out", source)
    assert read_csv(source) == read_csv(planted / "train.csv")


def test_a_review_past_the_limit_is_refused_before_any_work(model, tmp_path):
    source = write_csv(tmp_path / "a.csv", [["评论"], ["好"], ["好" * 100_001]])
    assert "a.csv, row 3, column '评论'" in refusal("predict", model, source, "--out", tmp_path / "p.csv")


def test_an_ascii_locale_changes_nothing(model, planted, tmp_path):
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run(
        [*COMMAND, "predict", model, planted / "test.csv", "--out", tmp_path / "p.csv"], env=plain, check=True
    )
    assert all(row["口味"] == row["口味_gold"] for row in read_records(tmp_path / "p.csv"))


def test_suggestions_go_out_as_a_workbook_and_come_back_to_train(model, planted, tmp_path):
    sheet_file, known = tmp_path / "next.xlsx", read_csv(planted / "train.csv")
    pool = write_csv(tmp_path / "pool.csv", read_csv(planted / "new.csv")[:31] * 2 + [row[:4] for row in known[1:]])
    assert "30 reviews" in cli("suggest", model, pool, "--out", sheet_file, "--count", 99).out
    book = openpyxl.load_workbook(sheet_file)
    sheet = book["reviews"]
    assert [cell.value for cell in sheet[1]] == ["门店", "日期", "星级", "评论", "suggested_labels", *CLAUSES]
    assert [str(rule.sqref) for rule in sheet.data_validations.dataValidation] == ["F2:F31", "G2:G31", "H2:H31"]
    assert [cell.value for cell in book["choices"][1]] == ["未提及", "差评", "好评"]
    assert any("口味: " in (cell.value or "") for cell in sheet["E"])
    for row in range(2, 12):
        sheet.cell(row, 6, "好评")
    book.save(sheet_file)
    result = cli(
        "train", planted / "train.csv", sheet_file, "--out", tmp_path / "m", "--preset", "linear", *options(TINY)
    )
    assert "20 rows have no label at all" in result.err
    assert "170 reviews" in result.out


def test_a_dry_run_shows_the_schema_and_trains_nothing(planted, tmp_path):
    result = cli("train", planted / "train.csv", "--out", tmp_path / "m", "--dry-run", "--aspects", "价格,口味")
    assert "Aspects (2): 价格, 口味" in result.err
    assert "Other columns, not learnt: 门店, 日期, 星级, 服务" in result.err
    assert "x 好评" in result.out
    assert not list(tmp_path.iterdir())


def test_a_file_of_blank_reviews_gets_a_warning(model, tmp_path):
    source = write_csv(tmp_path / "a.csv", [["id", "text"], [1, ""], [2, " "]])
    assert "every review is blank" in cli("predict", model, source, "--out", tmp_path / "p.csv").err


def test_a_model_of_joined_columns_joins_them_in_the_next_file_and_frame(planted, tmp_path):
    frame = pd.read_csv(planted / "train.csv")
    parts = frame.pop("评论").str.partition("。")
    frame["liked"] = parts[0]
    frame["disliked"] = parts[2]
    fitted = aspectkit.fit(frame, preset="linear", text_column="liked,disliked", settings=TINY)
    fitted.save(tmp_path / "model")
    new = pd.DataFrame({"liked": ["菜很好吃"], "disliked": ["店员冷漠"]}, index=[7])
    assert fitted.predict(new).loc[7].tolist() == ["好评", "差评", "未提及"]
    new.to_csv(tmp_path / "new.csv", index=False)
    said = cli("predict", tmp_path / "model", tmp_path / "new.csv", "--out", tmp_path / "p.csv").err
    assert "column 'liked + disliked'" in said
    assert read_csv(tmp_path / "p.csv")[1][-3:] == ["好评", "差评", "未提及"]


def test_a_file_in_another_language_is_refused_and_a_row_in_one_gets_no_verdict(model, planted, tmp_path):
    english = [[f"The battery died on day {day}"] for day in range(12)]
    foreign = write_csv(tmp_path / "foreign.csv", [["评论"], *english])
    assert "cannot read" in refusal("predict", model, foreign, "--out", tmp_path / "p.csv")
    assert not (tmp_path / "p.csv").exists()
    mixed = write_csv(tmp_path / "mixed.csv", [["评论"], english[0], ["👍"], *[["wifi 慢，菜很难吃"]] * 10])
    assert "1 reviews are in a language" in cli("predict", model, mixed, "--out", tmp_path / "p.csv").err
    rows = read_csv(tmp_path / "p.csv")
    assert [row[-1] for row in rows[:4]] == ["model_read", "no", "", ""]
    assert (rows[1][1:4], rows[3][1]) == (["未提及"] * 3, "差评")
    cli("predict", model, tmp_path / "p.csv", "--out", tmp_path / "again.csv")
    assert read_csv(tmp_path / "again.csv")[0].count("model_read") == 1


def test_predict_replaces_its_own_file_and_no_other(model, planted, tmp_path):
    command = ["predict", model, planted / "new.csv", "--out", tmp_path / "p.csv"]
    cli(*command)
    cli(*command, "--evidence")
    (tmp_path / "p.csv").write_text("corrected")
    assert "changed since" in refusal(*command)
    assert (tmp_path / "p.csv").read_text() == "corrected"


def test_a_date_before_excels_first_is_written_as_text(tmp_path):
    with table_writer(tmp_path / "a.xlsx", ["date"]) as write:
        write([datetime.date(1899, 1, 2)])
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").active["A2"].value == "1899-01-02"
