"""Training models of label sets. What every model must do is in test_contract.py."""

import pytest
from support import TINY, cli, options, read_jsonl

import aspectkit
from aspectkit.pipeline.models._trainer import Trainer

LEARNS = TINY | {
    "folds.count": 1,
    "training.epochs": 12,
    "training.rate": 0.01,
    "training.batch": 8,
    "network.dropout": 0.05,
    "bert.window": 24,
}
TREE = {"tree.enabled": True, "tree.width": 4, "tree.beam": 2}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize(("preset", "settings"), [("attentionxml", TREE), ("k-wsabie", {})])
def test_a_fit_stopped_in_its_second_stage_ends_as_an_undisturbed_one(preset, settings, tagged, tmp_path, monkeypatch):
    def train(name, code=0):
        flags = options(TINY | settings | {"folds.count": 1, "training.epochs": 3})
        cli("train", tagged / "train.jsonl", "--preset", preset, "--out", tmp_path / name, *flags, code=code)
        return tmp_path / name / "members" / preset / "network-0.safetensors"

    step, steps = Trainer._step, []
    monkeypatch.setattr(Trainer, "_step", lambda *arguments: steps.append(None) or step(*arguments))
    whole, needed = train("whole"), len(steps)
    steps.clear()

    def stumble(trainer, batch, rate):
        steps.append(batch)
        if len(steps) == 23:
            raise aspectkit.AspectkitError("stopped")
        return step(trainer, batch, rate)

    monkeypatch.setattr(Trainer, "_step", stumble)
    train("stopped", code=1)
    assert train("stopped").read_bytes() == whole.read_bytes()
    assert needed < len(steps) <= needed + needed / 6  # two stages of three epochs, of which one is begun again


def test_sgm_shows_the_words_that_it_weighed(tagged, tmp_path, cache):
    aspectkit.fit(tagged / "train.jsonl", preset="sgm", settings=LEARNS, cache=cache).save(tmp_path / "model")
    cli("predict", tmp_path / "model", tagged / "test.jsonl", "--evidence", "--out", tmp_path / "out.jsonl")
    row = read_jsonl(tmp_path / "out.jsonl")[0]
    looks = row["evidence"][row["labels"][0]]["attention"]
    assert [row["text"][look["start"] : look["end"]] for look in looks] == [look["text"] for look in looks]
    assert 1 >= looks[0]["weight"] >= looks[1]["weight"] >= looks[2]["weight"]
