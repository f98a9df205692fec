"""What earlier releases stored still opens, whole."""

import shutil
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from support import ROOT, cli, read_jsonl


@pytest.fixture(params=sorted(path.name for path in (ROOT / "tests" / "stored").iterdir()), autouse=True)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "stored" / request.param, tmp_path / "stored"))


@pytest.mark.parametrize("model", ["run", "exported"])
def test_the_model_predicts_as_it_did_and_reports(model):
    for source in ("elmo", "bert", "ltp", "run/cv_folds/cache"):
        shutil.rmtree(source)
    cli("predict", model, "data/test.csv", "--probabilities", "--out", "now.csv")
    now, then = (pd.read_csv(name).select_dtypes("number") for name in ("now.csv", "expected.csv"))
    np.testing.assert_allclose(now[then.columns], then, atol=1e-3)
    cli("report", model)


def test_the_folds_and_the_cache_are_reused():
    messages = cli("run", "data", "--config", "config.toml", "--out", "run").err
    assert messages.count("2 of 2 folds are already finished") == 4
    assert "already trained" in messages
    assert "already merged" in messages
    assert "to cache" not in messages


def test_the_model_of_label_sets_predicts_as_it_did_and_blends():
    if not Path("labels").is_dir():
        pytest.skip("this release had no label sets")
    shutil.rmtree("bert")
    cli("predict", "labels/model", "labels/test.jsonl", "--probabilities", "--out", "now.jsonl")
    for now, then in zip(read_jsonl(Path("now.jsonl")), read_jsonl(Path("labels/expected.jsonl")), strict=True):
        assert dict(now["ranked"]) == pytest.approx(dict(then["ranked"]), abs=1e-3)
    cli("report", "labels/model")
    cli("blend", "labels/model", "labels/model", "--out", "blend")


def test_the_study_goes_on():
    cli("tune", "data", "--preset", "linear", "--trials", 1, "--out", "study")
    assert len(optuna.load_study(study_name="aspectkit", storage="sqlite:///study/study.db").trials) == 3
