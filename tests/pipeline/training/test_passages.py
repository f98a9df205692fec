"""A teacher with a frozen encoder teaches a clause network through passages."""

import numpy as np
import pandas as pd
import pytest
from support import TINY, cli, options

import aspectkit
from aspectkit.pipeline.data._loading import read_files
from aspectkit.pipeline.models.aspects._clauses import ClauseModel
from aspectkit.pipeline.nn._transformer import Transformer
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.settings._presets import make_plan
from aspectkit.pipeline.system._saved_model import read_system
from aspectkit.pipeline.training._distillation import open_teaching
from aspectkit.pipeline.training._passages import (
    cut_passages,
    gives_passages,
    label_passages,
    passage_texts,
    quickest_member,
    whole_reviews,
)
from aspectkit.pipeline.training._planning import resolve

LEARNS = TINY | {"training.epochs": 14, "training.rate": 0.01, "training.batch": 8}
TEXTS = ['"菜很好吃，店员冷漠。价钱昂贵"', "", "。。", "😊", "店員熱情\n第１批 价钱便宜！", "soup, 3.5 stars. Not bad"]


@pytest.fixture(scope="module")
def teacher(planted, tiny_bert, tmp_path_factory):
    """One member reads passages from its vectors, and the other from their text."""
    folder = tmp_path_factory.mktemp("teacher") / "model"
    members = {"members.xlm-r": False, "members.linear": {}, "bert.model": str(tiny_bert)}
    aspectkit.fit(planted / "train.csv", preset="best", settings=LEARNS | members).save(folder)
    return folder


def teach(teacher, planted, folder):
    pd.read_csv(planted / "train.csv").head(12).to_csv(folder / "few.csv", index=False)
    inputs = [folder / "few.csv", "--unlabelled", planted / "new.csv", "--teacher", teacher]
    cli("train", *inputs, "--cache", folder / "cache", "--out", folder / "student", *options(LEARNS))
    return aspectkit.load(folder / "student")


@pytest.fixture(scope="module")
def taught(teacher, planted, tmp_path_factory):
    """The student's folder, and the reviews that the encoder has read."""
    folder, embed, read = tmp_path_factory.mktemp("taught"), Transformer.embed, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Transformer, "embed", lambda self, documents: read.extend(documents) or embed(self, documents))
        teach(teacher, planted, folder)
    return folder, read


def test_each_cut_uses_every_clause_once():
    texts = [f"第{row}道菜，很香{row}。还会再来{row}" for row in range(50)]
    passages = cut_passages(texts, np.random.default_rng(0))
    joined = "\n".join(passage_texts(passages, texts))
    assert {joined.count(f"第{row}道菜，") for row in range(50)} == {6}
    assert sum(len(set(passage[:, 0])) > 1 for passage in passages) > len(passages) / 2
    assert cut_passages(["", "。"], np.random.default_rng(0)) == []


def test_a_review_in_runs_is_labelled_as_it_is_whole(teacher, tmp_path):
    system = read_system(teacher, "cpu", exact=False)
    system.members["rbagc"] = system.members["rbagc"].with_networks(system.members["rbagc"].networks[:1])
    whole, in_runs = whole_reviews(TEXTS)[0], np.array([[0, 0, 6], [0, 6, 11], [0, 11, len(TEXTS[0])]])
    labelled = label_passages(system, TEXTS, [whole, in_runs], tmp_path)
    np.testing.assert_allclose(labelled, system.probabilities(TEXTS[:1] * 2), atol=1e-4)


def test_a_passage_has_the_labels_of_its_own_clauses(teacher, tmp_path):
    system, texts = read_system(teacher, "cpu", exact=False), ["菜很好吃。店员冷漠。", "价钱昂贵。菜很难吃。"]
    passages = [np.array([[0, 0, 5], [1, 0, 5]]), np.array([[1, 5, 10], [0, 5, 10]])]
    assert passage_texts(passages, texts) == ["菜很好吃。\n价钱昂贵。", "菜很难吃。\n店员冷漠。"]
    labels = system.decision.labels(label_passages(system, texts, passages, tmp_path))
    assert np.array_equal(labels, system.labels(passage_texts(passages, texts)))


def test_only_the_quickest_member_of_a_blend_reads_further(teacher, planted, tmp_path):
    data = read_files([planted / "train.csv"], None, [planted / "new.csv"], Data())
    config = make_plan("fast", {"distil.characters": 500}).taught_by(teacher).config
    teaching = open_teaching(data.train, data.unlabelled, config, tmp_path)
    sizes = [sum(map(len, texts)) for texts in (teaching.texts, teaching.labelled, teaching.further)]
    assert sizes == pytest.approx([500, 500, 1000], abs=40)
    assert not set(teaching.texts) & set(teaching.further)
    quickest = quickest_member(teaching.teacher)
    assert list(quickest.members) == ["rbagc"]
    assert (quickest.labels(data.train.texts) == data.train.labels).mean() > 0.9
    assert [len(passages) > 0 for passages in teaching.passages()] == [True, True]


def test_odd_reviews_make_passages_too(teacher, tmp_path):
    passages = [*whole_reviews(TEXTS), *cut_passages(TEXTS, np.random.default_rng(0))]
    labelled = label_passages(read_system(teacher, "cpu", exact=False), TEXTS, passages, tmp_path)
    np.testing.assert_allclose(labelled.sum(-1), 1, atol=1e-5)


def test_the_student_is_a_clause_network_that_has_learnt_what_its_labels_lack(taught, planted):
    student, test = aspectkit.load(taught[0] / "student"), pd.read_csv(planted / "test.csv")
    assert isinstance(student._system.members["fast"], ClauseModel)
    assert (student.predict(test) == test.iloc[:, 4:]).to_numpy().mean() > 0.9


def test_the_encoder_reads_each_review_once_and_no_passage(taught, planted):
    assert 0 < len(taught[1]) == len(set(taught[1])) <= 12 + len(pd.read_csv(planted / "new.csv"))


def test_a_rerun_needs_no_reading_and_gives_the_same_student(taught, teacher, planted, monkeypatch):
    first = aspectkit.load(taught[0] / "student").predict_proba(TEXTS)
    monkeypatch.setattr("aspectkit.pipeline.training._distillation.label_passages", None)
    assert teach(teacher, planted, taught[0]).predict_proba(TEXTS).equals(first)


def test_its_export_scores_the_same_in_any_company(taught, tmp_path):
    cli("export", taught[0] / "student", "--out", tmp_path / "exported")
    exported, expected = aspectkit.load(tmp_path / "exported"), aspectkit.load(taught[0] / "student")
    texts = [f"{text}，第{row}位客人"[: 3 + row] for row, text in enumerate(TEXTS * 12)] + TEXTS
    np.testing.assert_allclose(exported.predict_proba(texts), expected.predict_proba(texts), atol=1e-5)
    alone = np.vstack([exported.predict_proba(text) for text in TEXTS])
    np.testing.assert_allclose(alone, expected.predict_proba(TEXTS), atol=1e-5)


@pytest.mark.parametrize(
    ("preset", "settings", "edition", "student"),
    [
        ("fast", {}, 5, "passages"),
        ("fast", {}, 4, "same"),
        ("fast", {"folds.student": "same"}, 5, "same"),
        ("fast", {"folds.student": "clauses"}, 4, "clauses"),
        ("competition", {}, 5, "same"),
        ("best", {"members.fast": {}}, 5, "same"),
    ],
)
def test_earlier_runs_and_other_presets_keep_their_student(teacher, planted, preset, settings, edition, student):
    plan = make_plan(preset, settings).taught_by(teacher).of_edition(edition)
    members = resolve(plan, read_files([planted / "train.csv"], None, [], Data())).members
    assert {member.folds.student for member in members.values()} == {student}


def test_an_exported_teacher_gives_no_passages(teacher, tmp_path):
    cli("export", teacher, "--out", tmp_path / "exported", "--no-int8")
    assert (gives_passages(teacher), gives_passages(tmp_path / "exported")) == (True, False)


@pytest.mark.parametrize(("preset", "settings"), [("linear", {}), ("bert", {"bert.tune": 1}), ("auto", {})])
def test_without_a_frozen_encoder_a_teacher_gives_no_passages(planted, tiny_bert, tmp_path, preset, settings):
    settings = TINY | {"folds.count": 1, "training.max_steps": 2, "bert.model": str(tiny_bert)} | settings
    aspectkit.fit(planted / "train.csv", preset=preset, settings=settings).save(tmp_path / "teacher")
    plan = make_plan("fast").taught_by(tmp_path / "teacher")
    assert resolve(plan, read_files([planted / "train.csv"], None, [], Data())).config.folds.student == "same"
