import json
import tomllib

import optuna
import pytest
from conftest import CLAUSES
from support import TINY, cli, options, read_csv, read_records, refusal, write_csv

import aspectkit
from aspectkit.features.labels._schema import OFFICIAL
from aspectkit.pipeline.commands._tune import search_space
from aspectkit.pipeline.report._study_report import best_trial
from aspectkit.pipeline.settings._presets import PRESETS, make_plan

WORDS = ["未提及", "差评", "好评"]
BARELY = options(TINY | {"training.max_steps": 2})


@pytest.fixture(scope="module")
def weak(planted, tmp_path_factory):
    out = tmp_path_factory.mktemp("weak")
    cli("run", planted, "--out", out, "--preset", "fast", *BARELY)
    return out


def diagnostics(model):
    return json.loads((model / "diagnostics.json").read_text(encoding="utf-8"))


def score(gold, predictions):
    return json.loads(cli("evaluate", gold, predictions, "--json").out)["macro_f1"]


def test_best_blends_every_kind_over_shared_folds(planted, tiny_bert, tmp_path):
    cli(
        "train",
        planted / "train.csv",
        "--out",
        tmp_path / "m",
        "--preset",
        "best",
        *BARELY,
        "--set",
        f"bert.model={tiny_bert}",
        "--set",
        "members.linear={}",
    )
    members = diagnostics(tmp_path / "m")["members"]
    assert list(members) == [*PRESETS["best"]["members"], "linear"]
    assert max(members, key=lambda name: members[name]["weight"]) == "linear"
    assert aspectkit.load(tmp_path / "m").predict("菜很难吃")["口味"][0] == "差评"


def test_finished_runs_blend_into_a_model(weak, model, planted, tmp_path):
    cli("blend", weak, model, "--out", tmp_path, "--test", planted / "test.csv")
    assert list(diagnostics(tmp_path / "model")["members"]) == ["fast", "linear"]
    assert score(planted / "test.csv", tmp_path / "submissions" / "submission_test.csv") > 0.9
    cli("report", tmp_path, "--out", tmp_path / "r.html")
    assert "also a source" in refusal("blend", tmp_path, model, "--out", tmp_path)


def test_runs_on_other_rows_do_not_blend(weak, finished_run, tmp_path):
    assert "not those of" in refusal("blend", weak, finished_run[0], "--out", tmp_path)


def test_another_tools_probabilities_blend_in(weak, planted, tmp_path):
    header = ["id", *(f"{aspect}_p_{word}" for aspect in CLAUSES for word in WORDS)]
    assert read_csv(weak / "cv_folds" / "oof.csv")[0] == header
    for name, source in (("oof.csv", "train.csv"), ("test.csv", "test.csv")):
        rows = [
            [n, *(0.8 if row[a] == word else 0.1 for a in CLAUSES for word in WORDS)]
            for n, row in enumerate(read_records(planted / source))
        ]
        write_csv(tmp_path / "other" / name, [header, *rows[::-1]])
    blend = ["blend", weak, tmp_path / "other", "--out", tmp_path / "out", "--test", planted / "test.csv"]
    cli(*blend)
    assert score(planted / "test.csv", tmp_path / "out" / "submissions" / "submission_test.csv") == 1
    write_csv(tmp_path / "other" / "oof.csv", [header, [0, 7, *[0] * 8]])
    assert "row 2, column '口味_p_未提及': '7' is not a probability" in refusal(*blend)


def trials(out):
    return optuna.load_study(study_name="aspectkit", storage=f"sqlite:///{out}/study.db")


def test_a_study_resumes_without_repeats_and_its_best_settings_run(planted, tmp_path):
    tune = ["tune", planted / "train.csv", "--out", tmp_path / "study", "--preset", "linear", "--trials", 3]
    cli(*tune)
    trials(tmp_path / "study").ask()  # as a kill leaves a trial
    cli(*tune)
    study = trials(tmp_path / "study")
    assert [trial.state.name for trial in study.trials] == ["COMPLETE"] * 3 + ["FAIL"] + ["COMPLETE"] * 3
    assert len({trial.params["linear.c"] for trial in study.trials if trial.params}) == 6
    best = tmp_path / "study" / "best.toml"
    assert tomllib.loads(best.read_text()) == {
        "preset": "linear",
        "linear": {"c": best_trial(study).params["linear.c"]},
    }
    cli("run", planted, "--config", best, "--out", tmp_path, "--set", "jobs=1")
    assert list(diagnostics(tmp_path / "cv_folds" / "model")["members"]) == ["linear"]
    assert "<svg" in (tmp_path / "study" / "report.html").read_text()


def test_a_small_space_is_tried_once_and_a_time_budget_ends_a_study(planted, tmp_path):
    (tmp_path / "space.toml").write_text("linear.c = [0.1, 1.0]")
    tune = ["tune", planted / "train.csv", "--out", tmp_path, "--preset", "linear", "--space", tmp_path / "space.toml"]
    elsewhere = ["--storage", f"sqlite:///{tmp_path}/other.db"]
    assert "no trial has finished" in cli(*tune, *elsewhere, "--minutes", 0, code=1).err
    result = cli(*tune, *elsewhere, "--trials", 5)
    assert result.err.count("Trial ") == 3  # the present settings, and the two choices
    assert "no untried settings" in result.err
    assert not (tmp_path / "study.db").exists()


def test_hopeless_trials_are_pruned_and_features_are_made_once(planted, tmp_path):
    (tmp_path / "space.toml").write_text("training.rate = {low = 1e-5, high = 3e-2, log = true}")
    settings = options(
        {key: value for key, value in TINY.items() if key != "folds.count"}
        | {"training.epochs": 8, "training.batch": 8, "training.schedule": "stepwise"}
    )
    result = cli(
        "tune",
        planted,
        "--out",
        tmp_path,
        "--preset",
        "fast",
        "--space",
        tmp_path / "space.toml",
        "--trials",
        8,
        *settings,
    )
    assert ": pruned" in result.err
    assert len(list((tmp_path / "cache").iterdir())) == 1


@pytest.mark.parametrize("preset", [name for name in PRESETS if name != "reader"])  # which has no settings
def test_every_preset_has_a_valid_space(preset):
    assert search_space(None, make_plan(preset), OFFICIAL)


def test_a_model_with_one_fold_blends_with_one_that_has_more(model, planted, tmp_path):
    cli("train", planted / "train.csv", "--preset", "linear", "--set", "folds.count=1", "--out", tmp_path / "one")
    result = cli("blend", model, tmp_path / "one", "--out", tmp_path / "blend")
    held_out = diagnostics(tmp_path / "one")["score"]["rows"]
    assert f"the {held_out} rows that every model held out" in result.err
    assert aspectkit.load(tmp_path / "blend").predict("菜很难吃")["口味"][0] == "差评"
