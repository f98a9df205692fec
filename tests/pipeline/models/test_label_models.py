"""One suite that every model of label sets passes."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support import TINY, cli, options, read_jsonl

import aspectkit
from aspectkit.pipeline.models._trainer import Trainer
from aspectkit.pipeline.settings._presets import LABEL_PRESETS

LEARNS = TINY | {
    "folds.count": 1,
    "training.epochs": 12,
    "training.rate": 0.01,
    "training.batch": 8,
    "network.dropout": 0.05,
    "bert.window": 24,
}
TREE = {"tree.enabled": True, "tree.width": 4, "tree.beam": 2}
KINDS = {name: (name, {}) for name in LABEL_PRESETS if name != "best"} | {
    "tree": ("attentionxml", TREE),
    "sampled labels": ("attentionxml", {"labels.sample": 3, "labels.names": False, "labels.own_outputs": False}),
    "directed graph in a tree": ("rbagc", TREE | {"graph.directed": True, "graph.neighbours": 3, "training.epochs": 6}),
    "two folds": ("best", {"folds.count": 2, "training.epochs": 3, "network.encoder": "none", "bert.tune": 1}),
}
TEXTS = ["the soup again, the waiter again", "", "the car again", "😊", "汤", "visit 1 2, " * 40 + "the bill again"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module", params=KINDS)
def fitted(request, tagged, tiny_bert, cache):
    preset, settings = KINDS[request.param]
    settings = LEARNS | settings | {"bert.model": str(tiny_bert)}
    return aspectkit.fit(tagged / "train.jsonl", preset=preset, settings=settings, cache=cache)


def table(model, texts):
    found = model.predict_proba(texts).pivot(columns="label", values="probability")
    return found.reindex(range(len(texts)), columns=model.classes).fillna(0).to_numpy()


def test_it_learns_the_planted_task(fitted, tagged):
    test = pd.DataFrame(read_jsonl(tagged / "test.jsonl"))
    pairs = [(set(a), set(b)) for a, b in zip(fitted.predict(test)["labels"], test["labels"], strict=True)]
    assert sum(2 * len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs) > 0.9


def test_a_moved_model_scores_the_same(fitted, tmp_path):
    fitted.save(tmp_path / "a")
    shutil.move(tmp_path / "a", tmp_path / "b")
    np.testing.assert_allclose(table(aspectkit.load(tmp_path / "b"), TEXTS), table(fitted, TEXTS), atol=1e-5)


def test_a_text_scores_alone_as_in_any_batch(fitted):
    together = table(fitted, TEXTS)
    assert np.isfinite(together).all()
    np.testing.assert_allclose(np.vstack([table(fitted, [text]) for text in TEXTS]), together, atol=5e-4)


def test_empty_text_has_no_labels(fitted):
    assert fitted.predict(["", "　", None])["labels"].tolist() == [[], [], []]
    assert fitted.predict([]).shape == (0, 1)
    assert fitted.predict_proba([]).shape == (0, 2)


def test_the_evidence_is_the_telling_clause(fitted):
    found = fitted.evidence("visit 1 7, the garage again, the rude again").set_index("label")["clause"]
    assert found.to_dict() == {"parking": "the garage again", "staff": "the rude again"}


@pytest.mark.parametrize(("preset", "settings"), [("attentionxml", TREE), ("k-wsabie", {})])
def test_a_fit_stopped_in_its_second_stage_ends_as_an_undisturbed_one(preset, settings, tagged, tmp_path, monkeypatch):
    def train(name, code=0):
        flags = options(TINY | settings | {"folds.count": 1, "training.epochs": 3})
        cli("train", tagged / "train.jsonl", "--preset", preset, "--out", tmp_path / name, *flags, code=code)
        return tmp_path / name / "members" / preset / "network-0.safetensors"

    whole, step, steps = train("whole"), Trainer._step, []

    def stumble(trainer, batch):
        steps.append(batch)
        if len(steps) == 23:
            raise aspectkit.AspectkitError("stopped")
        return step(trainer, batch)

    monkeypatch.setattr(Trainer, "_step", stumble)
    train("stopped", code=1)
    assert train("stopped").read_bytes() == whole.read_bytes()
    assert len(steps) < 23 + 15


def test_sgm_shows_the_words_that_it_weighed(tagged, tmp_path, cache):
    aspectkit.fit(tagged / "train.jsonl", preset="sgm", settings=LEARNS, cache=cache).save(tmp_path / "model")
    cli("predict", tmp_path / "model", tagged / "test.jsonl", "--evidence", "--out", tmp_path / "out.jsonl")
    row = read_jsonl(tmp_path / "out.jsonl")[0]
    looks = row["evidence"][row["labels"][0]]["attention"]
    assert [row["text"][look["start"] : look["end"]] for look in looks] == [look["text"] for look in looks]
    assert 1 >= looks[0]["weight"] >= looks[1]["weight"] >= looks[2]["weight"]
