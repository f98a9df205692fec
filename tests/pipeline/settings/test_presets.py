"""What a preset and its settings resolve to."""

from dataclasses import replace

import pytest

from aspectkit import InputError
from aspectkit.features.labels._description import read_description
from aspectkit.pipeline.data._loading import read_files
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.settings._presets import make_plan
from aspectkit.pipeline.training import _planning


@pytest.mark.parametrize(
    ("settings", "members"),
    [
        ({}, ["rbagc", "xlm-r"]),
        ({"members.bert": False}, ["rbagc", "xlm-r"]),
        ({"members.xlm-r": False, "members.bert.training.rate": 0.5}, ["rbagc", "bert"]),
    ],
)
def test_members_are_added_and_taken_out_by_name(settings, members):
    assert list(make_plan("best", settings).members) == members


def test_best_on_label_sets_has_its_own_members():
    assert list(make_plan("best", kind="labels").members) == ["attentionxml", "rbagc", "linear"]


@pytest.mark.parametrize("key", ["folds.student", "folds.usual_clauses", "bert.split_pieces"])
def test_a_key_that_is_gone_is_refused_by_name(key):
    with pytest.raises(InputError, match=f"there is no setting {key}"):
        make_plan("fast", {key: 1})


@pytest.mark.parametrize(
    ("text", "settings", "preset"),
    [
        ("The soup was cold, but the staff were kind.", {}, "auto"),
        ("The soup was cold, but the staff were kind.", {"network.hidden": 8}, "fast"),
        ("菜很好吃，店员热情，价钱便宜。" * 20, {}, "fast"),
    ],
)
def test_the_default_suits_the_reviews(planted, monkeypatch, text, settings, preset):
    monkeypatch.setattr(_planning, "choose", lambda plan, situation: plan)
    data = read_files([planted / "train.csv"], None, [], Data())
    data = replace(data, train=replace(data.train, texts=(text,) * len(data.train)))
    assert _planning.resolve(make_plan("default", settings), data).preset == preset


def test_the_default_follows_the_teacher_or_the_description(planted, model):
    data = read_files([planted / "train.csv"], None, [], Data())
    assert _planning.resolve(make_plan("default", {"distil.teacher": str(model)}), data).preset == "student"
    described = replace(data, description=read_description("apps"))
    plan = _planning.resolve(make_plan("default"), described)
    assert (plan.preset, plan.config.decision.metric) == ("reader", "pair_f1")
    large = replace(described, unlabelled=[f"{row} " * 1000 for row in range(2000)])
    for rows, teacher in ((large, "reader"), (replace(large, description=None), "auto")):
        plan = _planning.resolve(make_plan("default"), rows)
        assert (plan.preset, plan.teacher) == ("student", teacher)
