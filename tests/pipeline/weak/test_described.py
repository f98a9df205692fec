"""Models from a description. The tiny encoder knows nothing, so mentions come from the words, and tones are noise."""

import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import SAMPLE, TINY, cli, options, read_csv, read_records, refusal, write_csv

import aspectkit
from aspectkit.features.labels._description import BUILT_IN, read_description
from aspectkit.features.labels._schema import UNKNOWN
from aspectkit.pipeline.models._model import Fold
from aspectkit.pipeline.models.aspects._true_epochs import _TrueLesson
from aspectkit.pipeline.settings._config import Upsample

DESCRIPTION = """\
[aspects."口味"]
title = { zh = "菜的口味", en = "Taste" }
words = ["好吃", "难吃", "味道"]

[aspects."服务"]
description = "店员的态度"
words = ["店员", "招待"]

[aspects."价格"]
words = ["价钱", "收费"]

[aspects.parking]
"""
ASPECTS = ["口味", "服务", "价格"]
UNCHECKED = "No true label has checked"


@pytest.fixture(scope="module")
def description(tmp_path_factory):
    path = tmp_path_factory.mktemp("description") / "aspects.toml"
    path.write_text(DESCRIPTION, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def settings(tiny_bert):
    quick = {"folds.count": 1, "training.epochs": 4, "training.rate": 0.01, "training.batch": 16}
    return TINY | quick | {"vectors.encoder": str(tiny_bert)}


@pytest.fixture(scope="module")
def described(description, settings, planted, tmp_path_factory):
    out = tmp_path_factory.mktemp("described") / "model"
    arguments = ("--describe", description, "--unlabelled", planted / "new.csv", "--out", out)
    return out, cli("train", *arguments, *options(settings))


def test_it_finds_the_mentions_without_a_label(described, planted):
    test = pd.read_csv(planted / "test.csv")
    model = aspectkit.load(described[0])
    assert model.classes == ("none", "negative", "neutral", "positive")
    assert ((model.predict(test)[ASPECTS] != "none") == (test[ASPECTS] != "未提及")).mean(axis=None) > 0.9
    assert "Star ratings: column '星级'" in described[1].err
    assert "Warning: parking matches no" in described[1].err


def test_no_agreement_with_its_teacher_is_shown_as_a_score(described, planted, tmp_path):
    model, outcome = described
    assert UNCHECKED in outcome.out
    assert "F1" not in outcome.out
    cli("export", model, "--out", tmp_path / "exported")
    cli("predict", tmp_path / "exported", planted / "new.csv", "--probabilities", "--out", tmp_path / "p.csv")
    for source in (model, tmp_path / "exported", tmp_path / "p.csv"):
        cli("report", source, "--out", tmp_path / "report.html")
        assert UNCHECKED in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_true_labels_teach_the_tones_and_alone_score_it(description, settings, planted, tmp_path, capsys):
    labelled = pd.read_csv(planted / "train.csv").head(80)
    unlabelled = pd.read_csv(planted / "new.csv")
    model = aspectkit.fit(labelled, describe=description, unlabelled=unlabelled, settings=settings | {"folds.count": 2})
    test = pd.read_csv(planted / "test.csv")
    gold = test[ASPECTS].replace({"好评": "positive", "差评": "negative"})
    right = (model.predict(test)[ASPECTS] == gold).to_numpy()[(gold != "未提及").to_numpy()]
    assert right.mean() > 0.75  # the teacher's three tones are right one time in three
    model.save(tmp_path / "model")
    diagnostics = json.loads((tmp_path / "model" / "diagnostics.json").read_text(encoding="utf-8"))
    assert (diagnostics["checked"], diagnostics["score"]["rows"]) == (True, 80)
    assert "--preset auto" not in capsys.readouterr().err  # which takes no description


def test_the_last_epochs_are_half_true_rows_and_hold_none_out():
    labels = np.array([[1]] * 6 + [[UNKNOWN]] * 100)
    fold = Fold("", 0, np.arange(2, 106), np.arange(2), labels, np.full((106, 1, 4), 0.25))
    lesson = _TrueLesson(SimpleNamespace(lengths=np.ones(106)), fold, Upsample())
    rows = lesson.epoch_rows(None, None, 0, np.random.default_rng(0))
    assert sorted(rows[rows < 6]) == [2, 3, 4, 5]
    assert len(set(rows[rows >= 6])) == 4


def test_analyse_discovers_aspects_that_the_user_can_edit(settings, tmp_path):
    source = write_csv(tmp_path / "export.csv", read_csv(SAMPLE / "reviews.csv")[:300])
    out = tmp_path / "out"
    command = ("analyse", source, "--out", out, *options(settings | {"training.epochs": 1, "folds.merge": False}))
    cli(*command)
    discovered = read_description(out / "aspects.toml").schema.aspects
    summary = json.loads((out / "report.json").read_text(encoding="utf-8"))
    assert (tuple(summary["aspects"]), summary["model_checked"]) == (discovered, False)
    assert "used again" in cli(*command).err
    (out / "aspects.toml").write_text('[aspects.staff]\nwords = ["服务员"]', encoding="utf-8")
    assert "used again" not in cli(*command).err
    assert "staff" in read_records(out / "predictions.csv")[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[aspects.food]\n[aspects.Food]", "repeats the aspect 'Food'"),
        ("[aspects.food]\n[aspects.food]", "twice"),
        ("[aspects.food]\nkeywords = []", "unknown key 'keywords'"),
        ("[aspect.food]", "unknown key 'aspect'"),
        ("[aspects.停车]", '[aspects."停车"]'),
        ("[aspects.food]\nwords = 'tasty'", "must be a list"),
        ("", "describes no aspect"),
    ],
)
def test_a_faulty_description_is_refused(text, cause, planted, tmp_path):
    (file := tmp_path / "a.toml").write_text(text, encoding="utf-8")
    message = refusal("train", "--describe", file, "--unlabelled", planted / "new.csv", "--out", tmp_path / "m")
    assert str(file) in message
    assert cause in message


def test_too_little_text_is_refused(planted, tmp_path):
    few = write_csv(tmp_path / "few.csv", read_csv(planted / "new.csv")[:20])
    assert "too little text" in refusal("train", "--describe", "apps", "--unlabelled", few, "--out", tmp_path / "m")
    assert "--unlabelled" in refusal("train", "--describe", "apps", "--out", tmp_path / "m")


def test_a_teacher_out_of_reach_is_named_with_the_way_on(planted, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    arguments = ["train", "--describe", "hotels", "--unlabelled", planted / "new.csv", "--out", tmp_path / "m"]
    ending = subprocess.run([sys.executable, "-m", "aspectkit", *arguments], capture_output=True, text=True)
    assert ending.returncode == 2
    assert "--set vectors.encoder=FOLDER" in " ".join(ending.stderr.split())


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_description_speaks_both_languages(name):
    description = read_description(name)
    assert tuple(aspect.name for aspect in description.aspects) == description.schema.aspects
    for aspect in description.aspects:
        assert set(aspect.titles) == {"zh", "en"}
        assert {word.isascii() for word in aspect.words} == {True, False}
