"""No command overwrites its input or a user's file, and no model is used with files that are not its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import COMMAND, ROOT, TINY, cli, options, read_csv, refusal, write_csv

import aspectkit
from aspectkit.pipeline.system._saved_model import read_system

LINEAR = ["--preset", "linear", *options(TINY)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def copy(model, tmp_path):
    return shutil.copytree(model, tmp_path / "copy")


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    """A model of one of the planted aspects, whose labels are numbers and blanks."""
    folder = tmp_path_factory.mktemp("other")
    clauses = {"菜很好吃": 1, "菜很难吃": -1, "店员热情": ""}
    rows = [[f"{clause}，第{number}桌", label] for number in range(15) for clause, label in clauses.items()]
    cli("train", write_csv(folder / "train.csv", [["评论", "口味"], *rows]), "--out", folder / "model", *LINEAR)
    return folder / "model"


def test_a_student_does_not_replace_its_teacher(copy, planted):
    before = contents(copy)
    train = ["train", planted / "train.csv", "--unlabelled", planted / "new.csv", "--out", copy]
    assert "also an input" in refusal(*train, "--teacher", copy)
    assert "also an input" in refusal(*train, "--set", f"distil.teacher='{copy}'")
    assert contents(copy) == before


def test_a_cache_inside_the_new_model_is_refused_first(planted, tmp_path):
    train = ["train", planted / "train.csv", "--out", tmp_path / "m", "--cache", tmp_path / "m" / "cache"]
    assert "is inside" in refusal(*train)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["report.html", "best.toml"])
def test_a_study_leaves_a_users_file_alone(name, planted, tmp_path):
    (tmp_path / name).write_text("mine")
    assert name in refusal("tune", planted / "train.csv", "--out", tmp_path, *LINEAR)
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_tune_takes_a_validation_file_beside_a_folder_and_the_reading_options(planted, tmp_path):
    flags = ["--valid", planted / "test.csv", "--text-column", "评论", "--trials", 1, "--out", tmp_path, *LINEAR]
    assert f"Validation file: {planted / 'test.csv'}" in cli("tune", planted, *flags).err


def test_blend_takes_the_test_files_reading_options(model, tmp_path):
    test = write_csv(tmp_path / "test.csv", [["甲", "乙"], ["菜很难吃", "菜很好吃"]], encoding="gb18030")
    cli("blend", model, model, "--out", tmp_path / "b", "--test", test, "--text-column", "乙", "--encoding", "gb18030")
    assert read_csv(tmp_path / "b" / "submissions" / "submission_test.csv")[1][1:3] == ["菜很好吃", "好评"]


def test_a_loaded_model_is_saved_as_it_was_loaded(copy, other, tmp_path):
    loaded = aspectkit.load(copy)
    aspectkit.load(other).save(copy)
    loaded.save(tmp_path / "again")
    assert aspectkit.load(copy).aspects == ("口味",)
    assert aspectkit.load(tmp_path / "again").predict_proba("店员冷漠").equals(loaded.predict_proba("店员冷漠"))


@pytest.mark.parametrize("name", ["members/linear/linear.npz", "members/linear/ngrams.json", "held_out.npz"])
def test_a_file_from_another_model_is_refused_by_name(name, copy, other):
    shutil.copyfile(other / name, copy / name)
    with pytest.raises(aspectkit.InputError, match=f"{name}: missing or damaged, or from another model"):
        aspectkit.load(copy)


def test_a_missing_or_an_added_file_is_refused_but_the_optional_ones_may_go(copy):
    (copy / "held_out.npz").unlink()
    (copy / "diagnostics.json").unlink()
    (copy / "members" / ".DS_Store").touch()
    assert aspectkit.load(copy).predict("菜很难吃")["口味"][0] == "差评"
    (copy / "members" / "linear" / "onnx.json").write_text("{}")
    with pytest.raises(aspectkit.InputError, match=r"onnx\.json: this file is no part"):
        aspectkit.load(copy)
    (copy / "members" / "linear" / "ngrams.json").unlink()
    with pytest.raises(aspectkit.InputError, match=r"ngrams\.json: missing"):
        aspectkit.load(copy)


def test_predicting_again_keeps_no_earlier_probabilities_or_evidence(model, other, planted, tmp_path):
    cli("predict", model, planted / "new.csv", "--probabilities", "--evidence", "--out", tmp_path / "first.csv")
    cli("predict", other, tmp_path / "first.csv", "--probabilities", "--out", tmp_path / "second.csv")
    header = read_csv(tmp_path / "second.csv")[0]
    assert [name for name in header if "_p_" in name or "evidence" in name] == ["口味_p_none", "口味_p_-1", "口味_p_1"]
    assert header[:4] == read_csv(planted / "new.csv")[0]


def test_a_first_prediction_of_like_parts_does_not_claim_earlier_work(model, tmp_path, monkeypatch):
    monkeypatch.setattr("aspectkit.features.tables._columns._PART_ROWS", 10)
    rows = [["id", "评论"], [0, "菜很好吃"], *([number, ""] for number in range(1, 50))]
    assert "already" not in cli("predict", model, write_csv(tmp_path / "a.csv", rows), "--out", tmp_path / "b.csv").err


def test_labels_with_blanks_come_as_numbers_on_request(other, model):
    texts = ["菜很难吃，第1桌", "店员热情，第1桌"]
    assert aspectkit.load(other).predict(texts)["口味"].tolist() == ["-1", ""]
    numbers = aspectkit.load(other).predict(texts, numbers=True)["口味"]
    assert ((numbers == -1).tolist(), pd.isna(numbers).tolist()) == ([True, False], [False, True])
    with pytest.raises(aspectkit.InputError, match="whole numbers"):
        aspectkit.load(model).predict(texts, numbers=True)


def test_a_file_unlike_the_training_text_gets_a_warning(model, planted, tmp_path):
    def warnings(texts):
        source = write_csv(tmp_path / "a.csv", [["text"], *([text] for text in texts)])
        return cli("predict", model, source, "--out", tmp_path / "b.csv").err

    like = pd.read_csv(planted / "new.csv")["评论"]
    assert "unlike" not in warnings(like)
    assert "a usual one has" in warnings(like * 10)
    assert "another language or domain" in warnings(f"电池{day}天就坏了" for day in range(30))


def test_a_model_that_decides_for_pair_f1_keeps_that_in_a_blend(planted, tmp_path):
    cli("train", planted / "train.csv", "--out", tmp_path / "m", *LINEAR, "--set", "decision.metric=pair_f1")
    cli("blend", tmp_path / "m", tmp_path / "m", "--out", tmp_path / "b")
    decision = json.loads((tmp_path / "b" / "model" / "manifest.json").read_text(encoding="utf-8"))["decision"]
    assert decision["metric"] == "pair_f1"
    assert len({offset for offsets in decision["offsets"] for offset in offsets[1:]}) == 1


def test_a_study_stays_in_a_folder_whose_name_a_url_would_misread(planted, tmp_path):
    cli("tune", planted / "train.csv", "--trials", 1, "--out", tmp_path / "100%25 of? it", *LINEAR)
    assert [path.name for path in tmp_path.iterdir()] == ["100%25 of? it"]
    assert (tmp_path / "100%25 of? it" / "study.db").is_file()


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("predict {model} {data}/new.csv --out", "mine.csv"),
        ("report {model} --out", "mine.html"),
        ("report {predictions} --out", "mine.xlsx"),
        ("evaluate {data}/test.csv {predictions} --csv", "mine.csv"),
        ("suggest {model} {data}/new.csv --count 5 --out", "mine.xlsx"),
    ],
)
def test_a_command_replaces_its_own_file_and_never_the_users(command, name, model, planted, tmp_path):
    cli("predict", model, planted / "test.csv", "--probabilities", "--out", predictions := tmp_path / "p.csv")
    arguments = [word.format(model=model, data=planted, predictions=predictions) for word in command.split()]
    for _ in range(2):
        cli(*arguments, tmp_path / name)
    (tmp_path / name).write_text("edited")
    assert "changed since" in refusal(*arguments, tmp_path / name)
    (tmp_path / f"other-{name}").write_text("mine")
    assert "left alone" in refusal(*arguments, tmp_path / f"other-{name}")
    assert [(tmp_path / file).read_text() for file in (name, f"other-{name}")] == ["edited", "mine"]


def test_a_model_that_explorer_has_visited_loads_and_is_replaced(copy, other):
    for folder in (copy, copy / "members" / "linear"):
        (folder / "desktop.ini").write_text("[.ShellClassInfo]")
    assert aspectkit.load(copy).predict("菜很难吃")["口味"][0] == "差评"
    aspectkit.load(other).save(copy)
    assert aspectkit.load(copy).aspects == ("口味",)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_loaded_system_maps_none_of_its_files_so_windows_can_replace_them(tmp_path):
    """An encoder's are left to transformers, which reads them on Windows and maps them elsewhere."""
    folder = shutil.copytree(ROOT / "tests" / "stored" / "0.3-late" / "models" / "fast", tmp_path / "model")
    system = read_system(folder)
    assert len(system.labels(["菜很难吃"])) == 1
    assert str(folder) not in Path("/proc/self/maps").read_text()


def test_json_through_a_pipe_is_utf_8_whatever_the_code_page(planted):
    command = [*COMMAND, "evaluate", planted / "test.csv", planted / "test.csv", "--json"]
    output = subprocess.run(command, capture_output=True, check=True, env=os.environ | {"PYTHONIOENCODING": "cp936"})
    assert "口味" in json.loads(output.stdout.decode("utf-8"))["aspects"]


def test_names_and_labels_that_look_like_formulas_stay_text_and_are_read_back(planted, tmp_path):
    header, *rows = read_csv(planted / "train.csv")
    rows = [[*row[:4], {"好评": "=1+1", "差评": "@bad", "未提及": ""}[row[4]]] for row in rows]
    labelled = write_csv(tmp_path / "a.csv", [[*header[:4], "+1 intent"], *rows])
    flags = ["--labelled", labelled, "--set", "data.aspects=['+1 intent']", *LINEAR]
    cli("analyse", planted / "new.csv", *flags, "--out", tmp_path / "d")
    cli("predict", tmp_path / "d", labelled, "--out", tmp_path / "p.csv")
    header, *rows = read_csv(tmp_path / "p.csv")
    assert {row[header.index("'+1 intent")] for row in rows} == {"'=1+1", "'@bad", ""}
    card = cli("evaluate", labelled, tmp_path / "p.csv", "--aspects", "+1 intent", "--json").out
    assert json.loads(card)["macro_f1"] == 1


def test_analyse_notices_an_edited_dictionary(planted, tmp_path):
    (words := tmp_path / "words.txt").write_text("店员\n", encoding="utf-8")
    flags = ["--labelled", planted / "train.csv", "--set", f"text.dictionary='{words}'", *LINEAR]
    command = ["analyse", planted / "new.csv", *flags, "--out", tmp_path / "d"]
    cli(*command)
    assert "used again" in cli(*command).err
    words.write_text("店员\n很好吃\n", encoding="utf-8")
    assert "used again" not in cli(*command).err
