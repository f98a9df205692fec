"""The entailment model that judges polarity for a description."""

import numpy as np
import pandas as pd
import pytest
import torch
from support import TINY, refusal
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

import aspectkit
from aspectkit.errors import InputError
from aspectkit.pipeline.models import _encoders
from aspectkit.pipeline.settings._presets import make_plan
from aspectkit.pipeline.weak import _judging, _student
from aspectkit.pipeline.weak._entailment import Judge

DESCRIPTION = '[aspects."口味"]\nwords = ["好吃", "难吃"]\n[aspects."服务"]\nwords = ["店员"]'
QUESTIONS = [("菜很好吃", "好"), ("店员冷漠", "好"), ("难吃", "店员很好")]
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def entailment_model(tiny_bert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("entailment")
    labels = dict(enumerate(["contradiction", "ENTAILMENT", "neutral"]))
    torch.manual_seed(0)
    settings = AutoConfig.from_pretrained(tiny_bert, id2label=labels, initializer_range=0.3)
    AutoModelForSequenceClassification.from_config(settings).save_pretrained(folder)
    AutoTokenizer.from_pretrained(tiny_bert).save_pretrained(folder)
    return folder


def test_it_gives_the_models_odds_of_entailment_and_reads_nothing_twice(entailment_model, tmp_path, monkeypatch):
    model = AutoModelForSequenceClassification.from_pretrained(entailment_model)
    tokenizer = AutoTokenizer.from_pretrained(entailment_model)
    chances = [model(**tokenizer(*question, return_tensors="pt")).logits.softmax(1)[0, 1] for question in QUESTIONS]
    odds = Judge(str(entailment_model), CPU, tmp_path).log_odds(QUESTIONS, "")
    np.testing.assert_allclose(odds, torch.stack(chances).logit().detach(), atol=0.25)
    assert np.ptp(odds) > 0.5
    monkeypatch.delattr(Judge, "_tokenise")
    assert (Judge(str(entailment_model), CPU, tmp_path).log_odds(QUESTIONS, "") == odds).all()


class WordJudge:
    """Stands in for a model that can read."""

    def __init__(self):
        self.asked = []

    def log_odds(self, questions, title):
        self.asked += questions
        signs = {"The review is positive.": ("好吃", "热情"), "The review is negative.": ("难吃", "冷漠")}
        return np.array([8.0 if any(word in text for word in signs[claim]) else -8.0 for text, claim in questions])


@pytest.fixture
def fit(tiny_bert, planted, tmp_path):
    (description := tmp_path / "aspects.toml").write_text(DESCRIPTION, encoding="utf-8")
    quick = {"folds.count": 1, "folds.merge": False, "training.epochs": 5, "training.rate": 0.01, "training.batch": 16}
    reviews = pd.read_csv(planted / "new.csv").drop(columns="星级")
    settings = TINY | quick | {"vectors.encoder": str(tiny_bert)}
    return lambda **more: aspectkit.fit(describe=description, unlabelled=reviews, settings=settings | more)


def test_the_student_learns_the_judges_polarities_from_a_sample(fit, monkeypatch):
    judge = WordJudge()
    monkeypatch.setattr(_student, "_open_judge", lambda *_: judge)
    monkeypatch.setattr(_judging, "_WORDS_TO_READ", 10_000)
    labels = fit().predict(["第3批客人。店员冷漠。菜很好吃。", "第4批客人。菜很难吃。店员热情。"])
    assert labels[["口味", "服务"]].to_numpy().tolist() == [["positive", "negative"], ["negative", "positive"]]
    assert 0 < len(judge.asked) < 10_000 / 8


def test_a_judge_that_is_no_entailment_model_is_refused(tiny_bert, planted, tmp_path):
    settings = ["--set", f"vectors.encoder={tiny_bert}", "--set", f"distil.judge={tiny_bert}"]
    command = ["train", "--describe", "apps", "--unlabelled", planted / "new.csv", "--out", tmp_path / "m"]
    assert "no entailment model" in refusal(*command, *settings)


def test_only_the_default_judge_is_passed_over_where_it_cannot_be_had(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))

    def opened(settings):
        config = make_plan("fast", {"vectors.encoder": _encoders.ENGLISH} | settings).config
        return _student._open_judge(config, tmp_path)

    assert opened({"distil.judge": ""}) is opened({"vectors.encoder": "other"}) is None
    assert not capsys.readouterr().err
    assert opened({}) is None
    assert "--set distil.judge=FOLDER" in " ".join(capsys.readouterr().err.split())
    with pytest.raises(InputError, match="cannot be downloaded"):
        opened({"distil.judge": "some/model"})
