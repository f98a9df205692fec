"""No command overwrites its input or a user's file, and no model is used with files that are not its own."""

import json
import shutil

import pandas as pd
import pytest
from support import TINY, cli, options, read_csv, refusal, write_csv

import aspectkit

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
    assert "also the teacher" in refusal(*train, "--teacher", copy)
    assert "also the teacher" in refusal(*train, "--set", f"distil.teacher='{copy}'")
    assert contents(copy) == before


def test_a_cache_inside_the_new_model_is_refused_first(planted, tmp_path):
    train = ["train", planted / "train.csv", "--out", tmp_path / "m", "--cache", tmp_path / "m" / "cache"]
    assert "--cache is inside" in refusal(*train)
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
