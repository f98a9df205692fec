"""The table of kinds of model."""

import json
import sys
import tomllib

import pytest
from support import TINY, cli, options, refusal

import aspectkit
from aspectkit.pipeline.models._kinds import KINDS


def test_a_new_kind_is_one_file_and_one_row(planted, model, tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, ("aspects", "counting"), "counting_kind")
    settings = options(TINY | {"model": "counting"})
    cli("train", planted / "train.csv", "--out", tmp_path / "m", *settings)
    aspectkit.load(tmp_path / "m").save(tmp_path / "copy")
    cli("predict", tmp_path / "copy", planted / "test.csv", "--evidence", "--out", tmp_path / "p.csv")
    assert json.loads(cli("evaluate", planted / "test.csv", tmp_path / "p.csv", "--json").out)["macro_f1"] > 0.9

    cli("blend", tmp_path / "m", model, "--out", tmp_path / "blend")
    assert aspectkit.load(tmp_path / "blend").predict("菜很难吃")["口味"][0] == "差评"

    cli("tune", planted / "train.csv", "--trials", 2, "--out", tmp_path / "study", *settings)
    assert tomllib.loads((tmp_path / "study" / "best.toml").read_text(encoding="utf-8"))["linear"]["c"] in (0.1, 1.0)
    assert "no ELMo" in refusal(
        "train", planted / "train.csv", "--out", tmp_path / "n", *settings, "--set", "elmo.enabled=true"
    )


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("members.bert.model=wsabie", "wsabie is for label sets"),
        ("members.bert.model=forest", "the kinds of model are neural, linear"),
        ("members.bert.bert.model=./nowhere/at/all", "nowhere"),
        ("members.bert.network.head=sgm", "is for label sets"),
        ("members.competition.elmo.mix=[1, 1]", "elmo.mix needs 3 weights"),
        ("members.competition.elmo.folder=nowhere", "nowhere"),
        ("teacher", "a linear model cannot learn from a teacher"),
        ("no transformers", "the bert extra is not installed"),
    ],
)
def test_a_later_member_is_refused_before_any_work(setting, message, planted, model, tiny_bert, tmp_path, monkeypatch):
    flags = ["--preset", "fast", "--cache", tmp_path / "cache", *options(TINY | {"bert.model": tiny_bert})]
    flags += options({f"members.{name}": "{}" for name in ("fast", "bert", "competition", "linear")})
    if setting == "teacher":
        flags += ["--teacher", model, "--unlabelled", planted / "new.csv"]
    elif setting == "no transformers":
        monkeypatch.setitem(sys.modules, "transformers", None)
    else:
        flags += ["--set", setting]
    assert message in refusal("train", planted / "train.csv", "--out", tmp_path / "m", *flags)
    assert list(tmp_path.iterdir()) == []
