"""Models from a description, with the shipped weights and the real encoder."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import SAMPLE, cli, read_csv, read_records, refusal, write_csv

import aspectkit
from aspectkit.features.labels._description import BUILT_IN, read_description
from aspectkit.pipeline.encoders._catalogue import MULTILINGUAL
from aspectkit.pipeline.encoders._finding import find
from aspectkit.pipeline.reader._network import TorchNetwork
from aspectkit.pipeline.reader._reading import KINDS
from aspectkit.pipeline.system._saved_model import read_system

DESCRIPTION = """\
[aspects."口味"]
title = { zh = "菜的口味", en = "Taste" }
words = ["好吃", "难吃", "味道"]

[aspects."服务"]
description = "店员的态度"

[aspects."价格"]

[aspects.parking]
"""
ASPECTS = ["口味", "服务", "价格"]
UNCHECKED = "No true label has checked"
MEANINGS = {"好评": "positive", "差评": "negative", "未提及": "none"}


@pytest.fixture(scope="module")
def description(tmp_path_factory):
    path = tmp_path_factory.mktemp("description") / "aspects.toml"
    path.write_text(DESCRIPTION, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def described(description, planted, tmp_path_factory):
    out = tmp_path_factory.mktemp("described") / "model"
    return out, cli("train", "--describe", description, "--unlabelled", planted / "new.csv", "--out", out)


@pytest.fixture(scope="module")
def system(described):
    return read_system(described[0], "cpu")


@pytest.fixture
def passages_read(monkeypatch):
    read, piece_vectors = [], TorchNetwork.piece_vectors
    monkeypatch.setattr(TorchNetwork, "piece_vectors", lambda self, new: read.extend(new) or piece_vectors(self, new))
    return read


def test_it_reads_without_a_label(described, planted):
    test = pd.read_csv(planted / "test.csv")
    model = aspectkit.load(described[0])
    predicted = model.predict(test)
    assert model.classes == ("none", "negative", "neutral", "positive")
    assert (predicted[ASPECTS] == test[ASPECTS].replace(MEANINGS)).mean(axis=None) > 0.9
    assert set(predicted["parking"]) == {"none"}


@pytest.mark.parametrize(
    ("text", "clause"),
    [
        ("We came on Sunday, the waiter was rude, then we went home.", "the waiter was rude"),
        ("Fuimos el domingo, el camarero fue muy grosero, y volvimos a casa.", "el camarero fue muy grosero"),
        ("星期天和朋友一起去的，店員態度很差，然後就回家了。", "店員態度很差"),
        ("我们周末去了附近的公园散步。" * 150 + "店员态度很差。", "店员态度很差"),
    ],
    ids=["English", "Spanish", "traditional", "long"],
)
def test_the_evidence_is_the_clause_that_complains(system, text, clause):
    predictions = system.predict([text], evidence=True)
    assert predictions.labels[0, 1] == 1
    assert [text[start:end] for _, aspect, start, end in predictions.evidence if aspect == 1] == [clause]


def test_a_review_is_read_the_same_in_any_company_and_from_the_cache(system, tmp_path):
    texts = ["菜很好吃，店员冷漠", "价钱昂贵，味道很棒", "It was fine. " * 40, "", "!!!", "😡"]
    alone = np.concatenate([system.probabilities([text]) for text in texts])
    for cache in (None, tmp_path, tmp_path):
        assert system.probabilities(texts, cache) == pytest.approx(alone, abs=1e-5)
    assert not system.labels(texts)[3:5].any()


def test_one_aspect_is_enough(tmp_path):
    (tmp_path / "one.toml").write_text("[aspects.battery]", encoding="utf-8")
    reviews = ["The battery dies within an hour.", "I bought it on Monday."]
    model = aspectkit.fit(describe=tmp_path / "one.toml", unlabelled=reviews)
    assert model.predict(reviews)["battery"].tolist() == ["negative", "none"]


def test_without_labels_no_score_is_shown(described, tmp_path):
    model, outcome = described
    assert UNCHECKED in outcome.out
    assert "F1" not in outcome.out
    cli("report", model, "--out", tmp_path / "report.html")
    assert UNCHECKED in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_labels_tune_it_and_alone_score_it(description, planted, system, tmp_path):
    """These labels count a rude waiter as neutral, which no description says."""
    labelled = pd.read_csv(planted / "train.csv").head(80).replace({"服务": {"差评": "中评"}})
    aspectkit.fit(labelled, describe=description).save(tmp_path / "model")
    assert system.labels(["店员冷漠。"])[0, 1] == 1
    assert read_system(tmp_path / "model", "cpu").labels(["店员冷漠。"])[0, 1] == 2
    diagnostics = json.loads((tmp_path / "model" / "diagnostics.json").read_text(encoding="utf-8"))
    assert (diagnostics["checked"], diagnostics["score"]["rows"]) == (True, 80)


def test_an_edit_a_longer_export_and_new_labels_read_only_what_is_new(planted, tmp_path, passages_read):
    rows, out, aspects = read_csv(planted / "new.csv"), tmp_path / "out", tmp_path / "aspects.toml"
    command = ("analyse", tmp_path / "export.csv", "--describe", aspects, "--out", out)
    aspects.write_text(DESCRIPTION, encoding="utf-8")
    write_csv(tmp_path / "export.csv", rows[:41])
    cli(*command)
    assert len(passages_read) == 40
    aspects.write_text(DESCRIPTION + "[aspects.noise]", encoding="utf-8")
    write_csv(tmp_path / "export.csv", rows[:46])
    cli(*command)
    assert len(passages_read) == 45
    assert "noise" in read_records(out / "predictions.csv")[0]
    labelled = write_csv(tmp_path / "labelled.csv", read_csv(planted / "train.csv")[:13])
    cli("analyse", tmp_path / "export.csv", "--model", out / "model", "--labelled", labelled, "--out", out)
    assert len(passages_read) == 57
    assert json.loads((out / "report.json").read_text(encoding="utf-8"))["model_checked"]


def test_discovered_aspects_can_be_edited_and_are_not_taken_for_those_of_other_reviews(tmp_path):
    rows, out = read_csv(SAMPLE / "reviews.csv"), tmp_path / "out"
    first = write_csv(tmp_path / "first.csv", rows[:150])
    cli("analyse", first, "--out", out)
    discovered = read_description(out / "aspects.toml").schema.aspects
    summary = json.loads((out / "report.json").read_text(encoding="utf-8"))
    assert (tuple(summary["aspects"]), summary["model_checked"]) == (discovered, False)
    assert "used again" in cli("analyse", first, "--out", out).err
    (out / "aspects.toml").write_text('[aspects.staff]\nwords = ["服务员"]', encoding="utf-8")
    assert "used again" not in cli("analyse", first, "--out", out).err
    assert "staff" in read_records(out / "predictions.csv")[0]
    other = write_csv(tmp_path / "other.csv", [["review"], *([f"Parcel {n} came late."] for n in range(60))])
    assert "you have edited these aspects for other reviews" in refusal("analyse", other, "--out", out)


def test_analyse_replaces_no_model_that_it_did_not_make(model, description, planted, tmp_path):
    command = ("analyse", write_csv(tmp_path / "a.csv", read_csv(planted / "new.csv")[:9]), "--describe", description)
    cli(*command, "--out", tmp_path / "out")
    shutil.rmtree(tmp_path / "out" / "model")
    shutil.copytree(model, tmp_path / "out" / "model")
    assert "no record that this analysis made it" in refusal(*command, "--out", tmp_path / "out")


def test_it_tells_the_kinds_of_reviews(system):
    texts = ["It crashes every time I open it.", "Please add a dark mode.", "How do I change my name?", "I love it!"]
    assert system.members["reader"].kinds(texts, None).tolist() == np.eye(len(KINDS), dtype=bool).tolist()


def test_an_encoder_given_as_a_folder_goes_with_the_model(description, system, tmp_path):
    (link := tmp_path / "offline-copy").symlink_to(find(MULTILINGUAL))
    export = write_csv(tmp_path / "export.csv", [["review"], ["The waiter was rude."], ["菜很好吃，下次再来。"]])
    cli("analyse", export, "--describe", description, "--set", f"vectors.encoder={link}", "--out", tmp_path / "out")
    link.unlink()
    saved = read_system(tmp_path / "out" / "model", "cpu")
    assert saved.probabilities(["店员冷漠"]) == pytest.approx(system.probabilities(["店员冷漠"]), abs=1e-5)
    shutil.rmtree(tmp_path / "out", ignore_errors=True)  # a gigabyte


def test_another_encoder_is_refused(tiny_bert, planted, tmp_path):
    arguments = ("--describe", "apps", "--unlabelled", planted / "new.csv", "--set", f"vectors.encoder={tiny_bert}")
    assert "this is another encoder" in refusal("train", *arguments, "--out", tmp_path / "m")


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


def test_an_encoder_out_of_reach_is_named_with_the_way_on(planted, tmp_path, monkeypatch):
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
