"""What earlier releases stored still opens, whole."""

import shutil
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from support import ROOT, cli, free_port, options, read_jsonl

STORED = ROOT / "tests" / "stored"


@pytest.fixture(params=sorted(path.parent.name for path in STORED.glob("*/run")), autouse=True)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / request.param, tmp_path / "stored"))


def needs(name):
    if not Path(name).exists():
        pytest.skip(f"this release stored no {name}")


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("run", "expected.csv"),
        ("exported", "expected.csv"),
        ("finetuned", "finetuned.csv"),
        ("analysis/model", "described.csv"),
        ("described-exported", "described.csv"),
    ],
)
def test_the_model_predicts_as_it_did_and_reports(model, expected):
    needs(expected)
    for source in ("elmo", "bert", "ltp", "run/cv_folds/cache"):
        shutil.rmtree(source)
    cli("predict", model, "data/test.csv", "--probabilities", "--out", "now.csv")
    now, then = (pd.read_csv(name).select_dtypes("number") for name in ("now.csv", expected))
    np.testing.assert_allclose(now[then.columns], then, atol=1e-3)
    cli("report", model)


def test_the_folds_of_an_unchanged_recipe_are_reused():
    members = {f"members.{name}": False for name in ("bert", "rbagc", "xlm-r", "fast")} | {"members.competition": {}}
    messages = cli("run", "data", "--config", "config.toml", *options(members), "--out", "run").err
    for member in ("competition", "linear"):
        assert f"{member}: 2 of 2 folds are already finished" in messages
    assert "already trained" in messages


def test_the_model_of_label_sets_predicts_as_it_did_and_blends():
    needs("labels/expected.jsonl")
    shutil.rmtree("bert")
    cli("predict", "labels/model", "labels/test.jsonl", "--probabilities", "--out", "now.jsonl")
    for now, then in zip(read_jsonl(Path("now.jsonl")), read_jsonl(Path("labels/expected.jsonl")), strict=True):
        assert dict(now["ranked"]) == pytest.approx(dict(then["ranked"]), abs=1e-3)
    cli("report", "labels/model")
    cli("blend", "labels/model", "labels/model", "--out", "blend")


def test_the_model_of_an_analysis_gives_the_same_predictions_there():
    needs("described-exported")
    before = pd.read_csv("analysis/predictions.csv")
    cli("analyse", "reviews.csv", "--model", "analysis/model", "--out", "analysis")
    assert pd.read_csv("analysis/predictions.csv")[["taste", "price"]].equals(before[["taste", "price"]])


def test_no_reply_is_paid_for_again():
    needs("llm.csv")
    if Path("llm.url").exists():  # from release 0.4 on, a reply belongs to its endpoint
        asked = ("--llm", Path("llm.url").read_text(encoding="utf-8"), "--llm-model", "mock", "--count", 3, "--dry-run")
        said = cli("label", "reviews.csv", "--describe", "aspects.toml", *asked, "--out", "again.csv").out
        assert "3 more have a reply already" in said
        return
    closed = ("--llm", f"http://127.0.0.1:{free_port()}/v1", "--llm-model", "mock")
    cli("label", "reviews.csv", "--describe", "aspects.toml", *closed, "--count", 3, "--out", "again.csv")
    assert Path("again.csv").read_bytes() == Path("llm.csv").read_bytes()


def test_its_runs_are_on_the_leaderboard():
    needs("runs")
    said = cli("leaderboard", "runs").out
    assert all(name in said for name in ("1-linear", "2-linear", "blend"))


def test_the_study_keeps_its_trials():
    cli("tune", "data", "--preset", "linear", "--trials", 2, "--out", "study")
    storage = "sqlite:///study/study.db"
    rounds = [optuna.load_study(study_name=name, storage=storage) for name in optuna.get_all_study_names(storage)]
    assert sum(trial.state.name == "COMPLETE" for study in rounds for trial in study.trials) == 4
    if len(rounds) > 1:  # a changed recipe begins a new round, which tries the best settings of the last
        assert rounds[1].trials[1].params == rounds[0].best_params
