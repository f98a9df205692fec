import shutil

import openpyxl
import pytest
from support import TINY, cli, options, read_csv, refusal, write_csv


def offered(workbook):
    header, *rows = openpyxl.load_workbook(workbook)["reviews"].values
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_a_one_fold_model_never_offers_a_labelled_row(planted, tmp_path):
    settings = options(TINY | {"folds.count": 1})
    cli("train", planted / "train.csv", "--out", tmp_path / "m", "--preset", "linear", *settings)
    assert "already labelled" in refusal("suggest", tmp_path / "m", planted / "train.csv", "--out", tmp_path / "n.xlsx")


def test_a_random_sample_gives_every_new_review_the_same_chance(model, planted, tmp_path):
    """Short and repeated reviews too, which the ranking would pass over."""
    learnt = [row[3] for row in read_csv(planted / "train.csv")[1:]]
    texts = ["好"] * 400 + [row[3] for row in read_csv(planted / "new.csv")[1:]] + learnt + [""] * 100
    source = write_csv(tmp_path / "r.csv", [["id", "评论"], *([f"{n:04}", text] for n, text in enumerate(texts))])
    cli("suggest", model, source, "--random", "--count", 300, "--out", tmp_path / "s.xlsx")
    rows = offered(tmp_path / "s.xlsx")
    assert len({row["id"] for row in rows}) == 300
    assert all(row["评论"] == texts[int(row["id"])] for row in rows)
    assert not any(row["评论"] in learnt for row in rows)
    assert not any(row["suggested_labels"] or row["口味"] for row in rows)
    for part in (rows, rows[:150]):
        assert sum(row["评论"] == "好" for row in part) / len(part) == pytest.approx(2 / 3, abs=0.14)


@pytest.mark.parametrize("how", [(), ("--random",)])
def test_a_model_that_has_lost_its_list_of_rows_offers_none(model, planted, tmp_path, how):
    shutil.copytree(model, tmp_path / "m", ignore=shutil.ignore_patterns("held_out.npz"))
    assert "held_out.npz" in refusal("suggest", tmp_path / "m", planted / "new.csv", *how, "--out", tmp_path / "s.xlsx")


def test_only_an_untouched_workbook_is_replaced(model, planted, tmp_path):
    command = ("suggest", model, planted / "new.csv", "--out", tmp_path / "s.xlsx")
    cli(*command, "--count", 5)
    cli(*command, "--count", 7)
    book = openpyxl.load_workbook(tmp_path / "s.xlsx")
    book["reviews"]["F2"] = "好评"
    book.save(tmp_path / "s.xlsx")
    assert "left alone" in refusal(*command)
    rows = offered(tmp_path / "s.xlsx")
    assert (len(rows), rows[0]["口味"]) == (7, "好评")


def test_the_help_says_that_random_choice_is_as_good():
    assert "has not beaten random choice" in " ".join(cli("suggest", "--help").out.split())
