"""Only a person's labels are scored, and only on rows that no model has learnt."""

import random
import re

import numpy as np
import pandas as pd
import pytest
from support import SAMPLE, TINY, cli, options, read_jsonl, write_csv

import aspectkit
from aspectkit.pipeline.system._saved_model import read_diagnostics
from aspectkit.pipeline.tasks._held_out import HeldOut

LINEAR = ("--preset", "linear", *options(TINY))


def trained(folder, *arguments):
    said = cli("train", *arguments, "--out", folder / "m", *LINEAR)
    return read_diagnostics(folder / "m"), HeldOut.load(folder / "m"), said.err


def test_a_language_model_s_labels_leave_a_model_unchecked(planted, tmp_path):
    pd.read_csv(planted / "train.csv").assign(labelled_by="model: mock").to_csv(tmp_path / "llm.csv", index=False)
    diagnostics, _, _ = trained(tmp_path, tmp_path / "llm.csv")
    assert (diagnostics["checked"], diagnostics["measures"]) == (False, "agreement")
    assert not aspectkit.load(tmp_path / "m")._system.checked


def test_a_model_s_own_predictions_teach_and_are_never_scored(model, planted, tmp_path):
    for name in ("new.csv", "train.csv"):
        cli("predict", model, planted / name, "--out", tmp_path / name)
    diagnostics, held, said = trained(tmp_path, planted / "train.csv", tmp_path / "new.csv", tmp_path / "train.csv")
    alone = HeldOut.load(model)
    assert (diagnostics["checked"], diagnostics["measures"]) == (True, "model")
    assert np.array_equal(held.keys, alone.keys)
    assert np.array_equal(held.parts, alone.parts)
    assert not np.array_equal(held.scores, alone.scores)
    assert int(re.search(r"(\d+) of 360 model-labelled rows repeat a person's", said)[1]) >= 160


@pytest.mark.parametrize("folds", [1, 2])
def test_validation_rows_that_repeat_training_rows_are_not_scored(tmp_path, folds):
    rng = random.Random(0)
    texts = ["".join(chr(0x4E00 + rng.randrange(300)) for _ in range(20)) for _ in range(260)]
    header, *rows = [["text", "taste"], *([text, rng.choice([-2, -1, 1])] for text in texts)]
    train = write_csv(tmp_path / "train.csv", [header, *rows[:200]])
    valid = write_csv(tmp_path / "valid.csv", [header, *([f"{text} ", label] for text, label in rows[100:])])
    said = cli("train", train, "--valid", valid, "--out", tmp_path / "m", *LINEAR, "--set", f"folds.count={folds}")
    card = read_diagnostics(tmp_path / "m")["validation"]
    assert "100 of 160 validation rows repeat training rows" in said.err
    assert card["rows"] == 60
    assert card["macro_f1"] < 0.5


def test_a_few_corrected_rows_are_read_in_the_teacher_s_schema(model, planted, tmp_path):
    few = write_csv(tmp_path / "few.csv", [["评论", "价格", "口味"], ["这道菜咸得发苦", "", "negative"]])
    teaching = ("--teacher", model, "--unlabelled", planted / "new.csv", *options(TINY | {"folds.merge": False}))
    cli("train", few, *teaching, "--out", tmp_path / "m")
    student, teacher = aspectkit.load(tmp_path / "m"), aspectkit.load(model)
    assert (student.aspects, student.classes) == (teacher.aspects, teacher.classes)


def test_one_row_with_many_labels_of_its_own_changes_little():
    rows = read_jsonl(SAMPLE / "topics.jsonl")

    def micro_f1(first):
        frame = pd.DataFrame([first, *rows[1:180]])
        model = aspectkit.fit(frame, preset="linear", settings={"jobs": np.int64(1)}, verbose=False)
        predicted = model.predict(pd.DataFrame(rows[180:]))["labels"]
        pairs = [(set(given), set(row["labels"])) for given, row in zip(predicted, rows[180:], strict=True)]
        return sum(2 * len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)

    plain = micro_f1(rows[0])
    assert plain > 0.7
    assert micro_f1(rows[0] | {"labels": [f"own {number}" for number in range(100)]}) > plain - 0.1
