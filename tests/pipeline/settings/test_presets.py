"""What a preset resolves to today, and for the runs and settings of earlier releases."""

import pytest

from aspectkit.pipeline.settings._presets import EDITION, make_plan
from aspectkit.pipeline.training._cross_validation import as_begun
from aspectkit.support._storage import write_record

EARLIER_MEMBERS = ["bert", "competition", "linear"]


def test_best_blends_two_encoders():
    members = make_plan("best").members
    assert list(members) == ["rbagc", "xlm-r"]
    assert members["rbagc"].bert.scale_pieces
    assert members["xlm-r"].bert.scale_pieces


@pytest.mark.parametrize("edition", range(1, 4))
def test_a_released_run_of_best_keeps_its_members_and_their_rounding(edition, tmp_path):
    write_record(tmp_path / "folds.json", "folds", {"ids": [], "folds": [], "edition": edition})
    members = as_begun(make_plan("best"), tmp_path).members
    assert list(members) == EARLIER_MEMBERS
    assert members["bert"].network.head == "attention"
    assert "scale_pieces" not in members["bert"].for_fingerprint()["bert"]


def test_settings_that_name_the_member_bert_get_the_blend_that_they_were_written_for():
    named = make_plan("best", {"members.bert.bert.model": "folder"}).members
    assert list(named) == EARLIER_MEMBERS
    assert named["bert"].bert.model == "folder"
    assert list(make_plan("best", {"members.bert": False}).members) == ["competition", "linear"]


def test_the_other_released_members_can_still_be_set_and_taken_out():
    members = make_plan("best", {"members.competition.training.rate": 0.5, "members.linear": False}).members
    assert members["competition"].training.rate == 0.5
    assert "linear" not in members
    assert "competition" not in make_plan("best", {"members.competition": False}).members


@pytest.mark.parametrize("preset", ["competition", "paper"])
def test_the_published_recipe_is_the_same_in_every_edition(preset):
    fingerprints = [make_plan(preset, edition=edition).config.for_fingerprint() for edition in range(1, EDITION + 1)]
    assert all(fingerprint == fingerprints[0] for fingerprint in fingerprints)


@pytest.mark.parametrize("edition", [3, EDITION])
def test_best_on_label_sets_keeps_its_own_members(edition):
    assert list(make_plan("best", kind="labels", edition=edition).members) == ["attentionxml", "rbagc", "linear"]
