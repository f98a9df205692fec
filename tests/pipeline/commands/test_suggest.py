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


def test_a_random_sample_gives_every_review_the_same_chance(model, planted, tmp_path):
    """Short, repeated and labelled reviews too, all of which the ranking would pass over."""
    texts = ["好"] * 320 + [row[3] for row in read_csv(planted / "train.csv")[1:]] + [""] * 100
    source = write_csv(tmp_path / "r.csv", [["id", "评论"], *([f"{n:04}", text] for n, text in enumerate(texts))])
    shutil.copytree(model, tmp_path / "m", ignore=shutil.ignore_patterns("held_out.npz"))
    cli("suggest", tmp_path / "m", source, "--random", "--count", 300, "--out", tmp_path / "s.xlsx")
    rows = offered(tmp_path / "s.xlsx")
    assert len({row["id"] for row in rows}) == 300
    assert all(row["评论"] == texts[int(row["id"])] for row in rows)
    assert not any(row["suggested_labels"] or row["口味"] for row in rows)
    for part in (rows, rows[:150]):
        assert sum(row["评论"] == "好" for row in part) / len(part) == pytest.approx(2 / 3, abs=0.14)


def test_the_help_says_that_random_choice_is_as_good():
    assert "has not beaten random choice" in " ".join(cli("suggest", "--help").out.split())
