"""The one student: its teacher, its passages and its trainer."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from support import TINY, cli, options, refusal

import aspectkit
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import OFFICIAL, AspectSchema
from aspectkit.features.labels._statistics import one_hot
from aspectkit.pipeline.data._loading import read_files
from aspectkit.pipeline.models.aspects._clause_model import ClauseModel
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._saved_model import read_diagnostics, read_system
from aspectkit.pipeline.training.student._phrases import written_phrases, written_statements
from aspectkit.pipeline.training.student._student import Distillation
from aspectkit.pipeline.training.student._teacher import Teacher, cut_passages, like_labelled, passage_texts

LEARNS = TINY | {"training.epochs": 14, "training.rate": 0.01, "training.batch": 8}
TEXTS = ['"菜很好吃，店员冷漠。价钱昂贵"', "", "。。", "😊", "店員熱情\n第１批 价钱便宜！", "soup, 3.5 stars. Not bad"]


@pytest.fixture(scope="module")
def blend(planted, tiny_bert, tmp_path_factory):
    """One member reads passages from its vectors, and the other from their text."""
    folder = tmp_path_factory.mktemp("teacher") / "model"
    members = {"members.xlm-r": False, "members.linear": {}, "bert.model": str(tiny_bert), "folds.count": 1}
    aspectkit.fit(planted / "train.csv", preset="best", settings=LEARNS | members).save(folder)
    return folder


@pytest.fixture(scope="module")
def teacher(blend, tmp_path_factory):
    system = read_system(blend, "cpu")
    return Teacher(system.members, system.decision, tmp_path_factory.mktemp("cache"))


def teach(blend, planted, folder):
    pd.read_csv(planted / "train.csv").head(12).to_csv(folder / "few.csv", index=False)
    inputs = [folder / "few.csv", "--unlabelled", planted / "new.csv", "--teacher", blend]
    said = cli("train", *inputs, "--cache", folder / "cache", "--out", folder / "student", *options(LEARNS))
    return aspectkit.load(folder / "student"), said


@pytest.fixture(scope="module")
def taught(blend, planted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    return folder, *teach(blend, planted, folder)


def test_each_cut_uses_every_clause_once():
    texts = [f"第{row}道菜，很香{row}。还会再来{row}" for row in range(50)]
    passages = cut_passages(texts, 4, np.random.default_rng(0))
    joined = "\n".join(passage_texts(passages, texts))
    assert {joined.count(f"第{row}道菜，") for row in range(50)} == {4}
    assert sum(len(set(passage[:, 0])) > 1 for passage in passages) > len(passages) / 2
    assert cut_passages(["", "。"], 4, np.random.default_rng(0)) == []


def test_short_reviews_are_joined_to_the_length_of_the_labelled_ones():
    assert like_labelled(["ab", "cdefg", "hij", "k"], ["12345"] * 20) == ["cdefg", "ab\nhij", "k"]


def test_a_review_in_runs_is_labelled_as_it_is_whole(teacher):
    in_runs = np.array([[0, 0, 6], [0, 6, 11], [0, 11, len(TEXTS[0])]])
    whole = teacher.review_probabilities(TEXTS[:1])
    np.testing.assert_allclose(teacher.passage_probabilities(TEXTS, [in_runs]), whole, atol=2e-3)


def test_a_passage_has_the_labels_of_its_own_clauses(teacher):
    texts = ["菜很好吃。店员冷漠。", "价钱昂贵。菜很难吃。"]
    passages = [np.array([[0, 0, 5], [1, 0, 5]]), np.array([[1, 5, 10], [0, 5, 10]])]
    joined = passage_texts(passages, texts)
    assert joined == ["菜很好吃。\n价钱昂贵。", "菜很难吃。\n店员冷漠。"]
    read = teacher.passage_probabilities(texts, passages), teacher.review_probabilities(joined)
    assert np.array_equal(read[0].argmax(-1), read[1].argmax(-1))


def test_odd_reviews_make_passages_too(teacher):
    passages = cut_passages(TEXTS, 3, np.random.default_rng(0))
    np.testing.assert_allclose(teacher.passage_probabilities(TEXTS, passages).sum(-1), 1, atol=1e-5)


def test_the_encoder_reads_no_passage(teacher):
    texts = ["菜很好吃。店员冷漠。价钱实惠。", "价钱昂贵。菜很难吃。招待周到。"]
    teacher.review_probabilities(texts)
    cached = set(teacher.cache.rglob("*"))
    teacher.passage_probabilities(texts, cut_passages(texts, 3, np.random.default_rng(0)))
    assert cached
    assert set(teacher.cache.rglob("*")) == cached


def test_the_quickest_member_of_a_blend_teaches_alone(teacher, planted):
    rows, quickest = read_files([planted / "test.csv"], None, [], Data()).train, teacher.quickest_member()
    assert list(quickest.members) == ["rbagc"]
    assert (quickest.review_probabilities(rows.texts).argmax(-1) == rows.labels).mean() > 0.85
    assert quickest.quickest_member() is None


class Contrary:
    """A teacher's member that takes cold staff for praise of the staff, and sees nothing else."""

    def __init__(self, config, schema):
        self.config, self.schema = config, schema

    def scores(self, texts, cache=None):
        labels = np.zeros((len(texts), 3), dtype=int)
        labels[["冷漠" in text for text in texts], 1] = self.schema.meanings.index("positive")
        return one_hot(labels, len(self.schema.classes))


def test_the_trainer_learns_what_its_teacher_says_and_does_so_once(planted, tmp_path, monkeypatch):
    settings = TINY | {"folds.count": 1, "folds.merge": False}
    system = aspectkit.fit(planted / "train.csv", preset="fast", settings=settings, verbose=False)._system
    folds, schema = system.members["fast"], system.schema
    contrary = Contrary(folds.config, schema)
    texts = tuple(pd.read_csv(planted / "new.csv")["评论"])
    taught = Corpus(schema, texts, np.full((len(texts), 3), -1), texts, targets=contrary.scores(texts))
    distillation = Distillation(folds, taught.take([]), (), Teacher({"contrary": contrary}), taught)

    unseen = pd.read_csv(planted / "test.csv")["评论"].tolist()
    scores = distillation.student(["key"], tmp_path).scores(unseen)
    assert np.array_equal(scores.argmax(-1), contrary.scores(unseen).argmax(-1))
    monkeypatch.setattr(Distillation, "examples", None)
    assert np.array_equal(distillation.student(["key"], tmp_path).scores(unseen), scores)
    with pytest.raises(TypeError):
        distillation.student(["another key"], tmp_path)


def test_the_student_has_learnt_what_its_few_labels_lack(taught, planted):
    student, test = taught[1], pd.read_csv(planted / "test.csv")
    assert isinstance(student._system.members["student"], ClauseModel)
    assert (student.predict(test) == test.iloc[:, 4:]).to_numpy().mean() > 0.9


def test_agreement_with_a_checked_teacher_is_not_shown_as_a_score(taught):
    diagnostics = read_diagnostics(taught[0] / "student")
    assert (diagnostics["checked"], diagnostics["measures"], diagnostics["suspects"]) == (True, "nothing", [])


def test_a_rerun_needs_no_reading_and_gives_the_same_student(taught, blend, planted, monkeypatch):
    monkeypatch.setattr(Teacher, "_calibrated", lambda self, scores: None if self.decision else scores[0])
    assert teach(blend, planted, taught[0])[0].predict_proba(TEXTS).equals(taught[1].predict_proba(TEXTS))


def test_its_export_scores_the_same_in_any_company(taught, tmp_path):
    cli("export", taught[0] / "student", "--out", tmp_path / "exported")
    exported, expected = aspectkit.load(tmp_path / "exported"), taught[1]
    texts = [f"{text}，第{row}位客人"[: 3 + row] for row, text in enumerate(TEXTS * 12)] + TEXTS
    np.testing.assert_allclose(exported.predict_proba(texts), expected.predict_proba(texts), atol=1e-5)
    alone = np.vstack([exported.predict_proba(text) for text in TEXTS])
    np.testing.assert_allclose(alone, expected.predict_proba(TEXTS), atol=1e-5)


def test_a_score_on_rows_that_the_teacher_has_learnt_is_not_shown(model, planted, tmp_path):
    teaching = ("--teacher", model, "--unlabelled", planted / "new.csv", *options(TINY | {"folds.merge": False}))
    for name, measures in (("train.csv", "nothing"), ("test.csv", "model")):
        cli("train", planted / name, *teaching, "--out", tmp_path / "student")
        assert read_diagnostics(tmp_path / "student")["measures"] == measures


def test_the_validation_score_is_the_shipped_network_s_own(planted, tmp_path):
    valid, rows = tmp_path / "valid.csv", pd.read_csv(planted / "test.csv")
    rows.assign(评论=rows["评论"] + "下次带朋友来。").to_csv(valid, index=False)
    cli("train", planted / "train.csv", "--valid", valid, "--preset", "fast", "--out", tmp_path / "m", *options(TINY))
    cli("predict", tmp_path / "m", valid, "--out", tmp_path / "p.csv")
    shipped = json.loads(cli("evaluate", valid, tmp_path / "p.csv", "--json").out)["macro_f1"]
    diagnostics = read_diagnostics(tmp_path / "m")
    assert diagnostics["measures"] == "folds"
    assert diagnostics["validation"]["macro_f1"] == pytest.approx(shipped)


def test_a_teacher_needs_unlabelled_reviews(model, planted, tmp_path):
    assert "--unlabelled" in refusal("train", planted / "train.csv", "--teacher", model, "--out", tmp_path / "m")


def test_the_reader_teaches_a_student_from_a_description_alone(planted, tmp_path):
    (tmp_path / "a.toml").write_text('[aspects."口味"]\n[aspects."服务"]\n[aspects."价格"]\n', encoding="utf-8")
    described = {"describe": tmp_path / "a.toml", "unlabelled": planted / "new.csv", "verbose": False}
    reader = aspectkit.fit(**described)
    student = aspectkit.fit(**described, preset="student", settings=TINY | {"folds.count": 1})
    test = pd.read_csv(planted / "test.csv")["评论"]
    assert isinstance(student._system.members["student"], ClauseModel)
    assert not student._system.checked
    assert (student.predict(test) == reader.predict(test)).to_numpy().mean() > 0.8


def test_the_written_phrases_leave_out_the_checks_and_fit_any_schema():
    texts, labels, _ = written_phrases(OFFICIAL)
    assert not {"服务👎", "环境不佳", "服务", "难吃", "不会再来", "没吃饱"} & set(texts)
    row, aspect = texts.index("卫生👎"), OFFICIAL.aspects.index("environment_cleaness")
    assert labels.joined([row]).argmax(-1).tolist() == [int(place == aspect) for place in range(20)]
    assert written_phrases(AspectSchema(("engine",), ("", "bad"), ("not mentioned", "negative")))[0] == []


def test_no_written_line_holds_a_phrase_that_serves_as_a_check():
    checks = {"难吃", "太贵了", "不会再来", "没吃饱", "吵死了", "停车难", "不宽敞", "菜半天不上", "服务员爱理不理"}
    texts = written_phrases(OFFICIAL)[0] + written_statements(OFFICIAL)[0]
    assert not checks & {clause for text in texts for clause in re.split(r"\W", text)}


def test_a_bare_noun_is_taught_as_no_mention():
    texts, labels, _ = written_phrases(OFFICIAL)
    assert not labels.mentions[[texts.index("口味"), texts.index("服务方面")]].any()


@pytest.mark.parametrize(("segmenter", "matches"), [("jieba", True), ("chars", False)])
def test_the_student_matches_its_own_words_unless_a_segmenter_was_chosen(planted, segmenter, matches):
    settings = TINY | {"folds.count": 1, "text.segmenter": segmenter}
    model = aspectkit.fit(planted / "train.csv", preset="fast", settings=settings, verbose=False)
    assert model._system.members["fast"].config.folds.matches_words == matches
