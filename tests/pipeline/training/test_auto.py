import json
import re
import shutil
import sys
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from support import SAMPLE, TINY, cli, options, read_records, refusal, write_csv

import aspectkit
from aspectkit.errors import InputError
from aspectkit.features.text._language import CHINESE, ENGLISH, OTHER
from aspectkit.pipeline.data._loading import read_files
from aspectkit.pipeline.encoders import _catalogue, _cost
from aspectkit.pipeline.models._trainer import linear_rate
from aspectkit.pipeline.settings._config import Data, Training
from aspectkit.pipeline.settings._presets import make_plan
from aspectkit.pipeline.training import _auto
from aspectkit.pipeline.training._auto import Situation, choose
from aspectkit.pipeline.training._planning import resolve

LEARNS = {"jobs": 1, "training.epochs": 6, "training.rate": 0.02, "bert.rate": 0.01}


def situation(language=ENGLISH, rows=2000, length=18, **changes):
    return replace(Situation(language, rows, rows * length, 12, False, cores=2, gpu=False, minutes=60), **changes)


def chosen(situation, settings=None):
    return choose(make_plan("auto", settings), situation)


@pytest.fixture
def hub(monkeypatch):
    """The encoders that can be had, on a processor with VNNI."""
    at_hand = dict(_catalogue.CATALOGUE)

    def find(model):
        if model not in at_hand:
            raise InputError(f"{model} cannot be downloaded.")

    monkeypatch.setattr(_auto, "find", find)
    monkeypatch.setattr(_cost, "has_vnni", lambda: True)
    monkeypatch.setattr(_cost, "has_bf16", lambda device: False)
    return at_hand


@pytest.mark.parametrize(
    ("given", "preset", "encoder", "networks"),
    [
        (situation(), "auto", _catalogue.ENGLISH_LARGE_ENTAILMENT, 2),
        (situation(minutes=3), "auto", _catalogue.ENGLISH_ENTAILMENT, 1),
        (situation(OTHER, length=22), "auto", _catalogue.MULTILINGUAL_ENTAILMENT, 4),
        (situation(rows=1200, length=95), "auto", _catalogue.ENGLISH_LARGE_ENTAILMENT, 2),
        (situation(CHINESE, 8000, 46), "auto", _catalogue.CHINESE, 2),
        (situation(CHINESE, 8000, 46, cores=16), "auto", _catalogue.CHINESE, 4),
        (situation(rows=12_000, length=100), "auto", _catalogue.ENGLISH_SMALLEST, 1),
        (situation(CHINESE, 3000, 340), "bert", _catalogue.CHINESE, 5),
        (situation(CHINESE, 3000, 340, minutes=600), "auto", _catalogue.CHINESE, 4),
        (situation(CHINESE, 3000, 340, gpu=True), "auto", _catalogue.CHINESE, 4),
        (situation(CHINESE, 100_000, 340), "fast", None, 5),
        (situation(minutes=0), "fast", None, 5),
    ],
)
def test_the_choice_follows_the_data_and_the_machine(hub, given, preset, encoder, networks):
    plan = chosen(given)
    assert (plan.preset, plan.config.bert.model, plan.config.folds.count) == (preset, encoder, networks)
    assert len(plan.choice) == 2
    assert str(encoder or preset) in plan.choice[0]
    assert f"{given.rows:,} reviews in {given.language}" in plan.choice[1]


def test_short_english_gets_two_encoders_and_a_change_reaches_both(hub):
    plan = chosen(situation())
    assert "4 networks" in plan.choice[0]
    members = plan.changed({"bert.rate": 0.001}).members.values()
    assert [(member.bert.model, member.bert.layers, member.bert.rate) for member in members] == [
        (_catalogue.ENGLISH_LARGE_ENTAILMENT, 18, 0.001),
        (_catalogue.ENGLISH_LARGE, 24, 0.001),
    ]


def test_a_processor_without_vnni_gets_less_to_do(hub, monkeypatch):
    given = situation(OTHER, length=60)
    assert chosen(given).config.folds.count == 4
    monkeypatch.setattr(_cost, "has_vnni", lambda: False)
    assert chosen(given).config.folds.count == 2


def test_a_newer_processor_gets_more_to_do(hub, monkeypatch):
    given = situation(CHINESE, 8000, 46)
    assert chosen(given).config.folds.count == 2
    monkeypatch.setattr(_cost, "has_bf16", lambda device: True)
    assert chosen(given).config.folds.count == 4


def test_the_users_settings_win_and_the_rest_makes_room_for_them(hub):
    config = chosen(situation(), {"training.epochs": 20, "decision.metric": "macro_f1"}).config
    assert (config.training.epochs, config.decision.metric, config.folds.count) == (20, "macro_f1", 2)
    folds = chosen(situation(), {"folds.count": 5}).config.folds
    assert (folds.count, folds.parts) == (5, None)
    with pytest.raises(InputError, match="chooses the model itself"):
        chosen(situation(), {"model": "linear"})


def test_an_encoder_that_cannot_be_had_is_passed_over_unless_it_was_named(hub):
    for missing, taken, blamed in (
        (_catalogue.ENGLISH_LARGE, _catalogue.ENGLISH_LARGE_ENTAILMENT, _catalogue.ENGLISH_LARGE),
        (_catalogue.ENGLISH_LARGE_ENTAILMENT, _catalogue.ENGLISH_ENTAILMENT, _catalogue.ENGLISH_LARGE_ENTAILMENT),
        (_catalogue.ENGLISH_ENTAILMENT, _catalogue.ENGLISH, _catalogue.ENGLISH_LARGE_ENTAILMENT),
    ):
        del hub[missing]
        plan = chosen(situation())
        assert [member.bert.model for member in plan.members.values()] == [taken]
        assert f"{blamed} cannot be downloaded" in plan.choice[1]
    with pytest.raises(InputError, match="cannot be downloaded"):
        chosen(situation(), {"bert.model": _catalogue.ENGLISH_ENTAILMENT})


def test_an_encoder_that_the_user_names_keeps_all_its_layers(hub):
    bert = chosen(situation(), {"bert.model": _catalogue.ENGLISH}).config.bert
    assert (bert.layers, bert.tune) == (None, "all")


@pytest.mark.parametrize("cause", ["the bert extra is not installed", "HF_HUB_OFFLINE is set"])
def test_without_the_extra_or_a_hub_it_falls_back_and_says_the_cost(cause, monkeypatch, tmp_path):
    if "extra" in cause:
        monkeypatch.setitem(sys.modules, "transformers", None)
    else:
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    plan = chosen(situation())
    assert (plan.preset, plan.config.decision.metric) == ("fast", "pair_f1")
    assert cause in plan.choice[1]
    assert "of pair F1" in plan.choice[1]


def test_the_official_aspects_are_decided_for_macro_f1(hub, planted):
    for file, metric in ((SAMPLE / "train.csv", "macro_f1"), (planted / "train.csv", "pair_f1")):
        assert resolve(make_plan("auto"), read_files([file], None, [], Data())).config.decision.metric == metric


def test_on_label_sets_it_is_linear(tagged):
    assert resolve(make_plan("auto"), read_files([tagged / "train.jsonl"], None, [], Data())).preset == "linear"


def test_a_linear_rate_warms_up_and_ends_at_zero():
    rates = [linear_rate(Training(rate=2), done) for done in (0, 0.04, 0.08, 0.54, 1)]
    assert rates == pytest.approx([0, 1, 2, 1, 0])


@pytest.fixture(scope="module")
def finished(planted, tiny_bert, tmp_path_factory):
    """A run of `auto`: its folder, its command, and what it said."""
    folder = tmp_path_factory.mktemp("auto")
    (folder / "data").mkdir()
    for name in ("train.csv", "test.csv"):
        shutil.copy(planted / name, folder / "data")
    settings = options(LEARNS | {"bert.model": tiny_bert})
    command = ["run", folder / "data", "--out", folder, "--preset", "auto", *settings]
    return folder, command, cli(*command).err


def test_the_choice_is_said_and_recorded_and_a_rerun_goes_on(finished, tiny_bert):
    folder, command, said = finished
    manifest = json.loads((folder / "cv_folds" / "model" / "manifest.json").read_text(encoding="utf-8"))
    assert "4 networks on 80% of the rows each" in manifest["choice"][0]
    assert "\n".join(manifest["choice"]) in said.replace(str(tiny_bert), tiny_bert.name)
    assert manifest["decision"]["metric"] == "pair_f1"
    folds = json.loads((folder / "cv_folds" / "folds.json").read_text(encoding="utf-8"))["folds"]
    assert np.unique(folds).tolist() == [-1, 0, 1, 2, 3]
    assert "4 of 4 folds are already finished" in cli(*command).err


def test_it_gives_evidence_and_needs_only_its_own_folder(finished, tmp_path):
    model = shutil.copytree(finished[0] / "cv_folds" / "model", tmp_path / "model")
    assert {file.suffix for file in (model / "members").rglob("*.*")} == {".json", ".safetensors"}
    reviews = write_csv(tmp_path / "new.csv", [["评论"], ["第3批客人。店员冷漠。菜很好吃。"]])
    cli("predict", model, reviews, "--out", tmp_path / "out.csv", "--evidence")
    (row,) = read_records(tmp_path / "out.csv")
    assert (row["服务"], row["服务_evidence"], row["口味_evidence"]) == ("差评", "店员冷漠", "菜很好吃")
    shutil.rmtree(model / "members" / "auto" / "encoder")
    assert "encoder" in refusal("predict", model, reviews, "--out", tmp_path / "again.csv")


def test_it_blends_with_a_model_of_the_same_folds(finished, planted, tmp_path):
    folds = {"folds.count": 4, "folds.parts": 5}
    cli("train", planted / "train.csv", "--out", tmp_path / "linear", "--preset", "linear", *options(TINY | folds))
    cli("blend", finished[0], tmp_path / "linear", "--out", tmp_path / "both")
    assert aspectkit.load(tmp_path / "both").predict("店员冷漠。")["服务"][0] == "差评"


def test_two_encoders_make_one_model_and_their_frozen_layers_are_read_once(planted, tiny_bert, tmp_path, monkeypatch):
    halves = [{"model": str(tiny_bert), "tune": 1}, {"model": str(tiny_bert), "tune": "all"}]
    monkeypatch.setitem(_auto._PAIRS, CHINESE, halves)
    command = ["train", planted / "train.csv", "--preset", "auto", "--cache", tmp_path / "cache", *options(LEARNS)]
    said = cli(*command, "--out", tmp_path / "model").err
    assert said.count("texts to cache") == 1
    assert {folder.name for folder in (tmp_path / "model" / "members").iterdir()} == {"auto", "auto-2"}
    labels = aspectkit.load(tmp_path / "model").predict(["菜很难吃。", "价钱昂贵。"])
    assert (labels != "未提及").to_numpy().tolist() == [[True, False, False], [False, False, True]]


def test_it_teaches_and_is_taught(finished, planted, tiny_bert, tmp_path):
    taught = ["--teacher", finished[0], "--unlabelled", planted / "new.csv"]
    for preset, settings in (("fast", TINY | {"folds.count": 1}), ("auto", {"bert.model": tiny_bert})):
        settings = options(settings | {"training.max_steps": 3})
        said = cli("train", planted / "train.csv", "--out", tmp_path / preset, "--preset", preset, *taught, *settings)
        assert re.search(r"Teacher, (19\d|200) reviews", said.err)  # the shortest are joined
    assert "Why: 360 reviews" in said.err


def test_tune_searches_its_rates_and_leaves_the_folds_to_it(planted, tiny_bert, tmp_path):
    settings = options({"bert.model": tiny_bert, "training.epochs": 1})
    cli("tune", planted / "train.csv", "--out", tmp_path, "--preset", "auto", "--trials", 1, *settings)
    best = tomllib.loads((tmp_path / "best.toml").read_text(encoding="utf-8"))
    assert best["preset"] == "auto"
    assert "rate" in best["bert"]
    assert "folds" not in best


def test_keeping_the_lower_layers_states_changes_no_score(planted, tiny_bert, tmp_path, monkeypatch):
    settings = LEARNS | {"training.epochs": 2, "folds.count": 1}
    settings |= {"bert.model": tiny_bert, "bert.tune": 1, "bert.int8": "false"}
    scores = []
    for kept in (10**6, 0):
        monkeypatch.setattr(_cost, "_MOST_KEPT_PIECES", kept)
        out = tmp_path / str(kept)
        cli("train", planted / "train.csv", "--out", out, "--preset", "auto", *options(settings))
        scores.append(np.load(out / "held_out.npz")["scores"])
    np.testing.assert_allclose(*scores, atol=0.02)
    assert scores[0].std(1).max() > 0.02
