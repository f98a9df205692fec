"""What holds for the clause network whatever its weights are."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from aspectkit.features.labels._schema import OFFICIAL
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.vectors._clauses import ClauseInputs
from aspectkit.features.vectors._word_vectors import WordVectors
from aspectkit.pipeline.models.aspects._clause_model import ClauseModel
from aspectkit.pipeline.models.aspects._clause_set import as_tensors
from aspectkit.pipeline.nn._clause_network import ClauseNetwork
from aspectkit.pipeline.settings._config import Config

WORDS = ("<unk>", "服务", "很", "差", "不", "好", "今天", "下雨", "😋")
PLAIN = Config.model_validate({"folds": {"usual_clauses": None, "neighbours": False}})


@pytest.fixture(scope="module")
def clause_model():
    table = np.random.default_rng(0).normal(size=(len(WORDS), 8)).astype(np.float32)
    torch.manual_seed(0)
    network = ClauseNetwork(PLAIN, WordVectors(WORDS, table), *OFFICIAL.shape)
    return ClauseModel.of(PLAIN, Segmenter("jieba"), WordVectors(WORDS, table), network)


def test_the_place_of_a_clause_changes_nothing(clause_model):
    padding = ["今天下雨。"] * 300
    scores = clause_model.scores(["".join([*padding[:at], "服务很差。", *padding[at:]]) for at in (0, 150, 300)])
    np.testing.assert_allclose(scores[1:], scores[:2], atol=1e-4)


def test_a_review_scores_the_same_in_any_company(clause_model):
    texts = ["服务很差", "", "。。", "好😋😋今天下雨", "服务不好" * 40]
    alone = np.concatenate([clause_model.scores([text]) for text in texts])
    np.testing.assert_allclose(clause_model.scores(texts), alone, atol=1e-5)
    np.testing.assert_allclose(alone.sum(-1), 1, atol=1e-5)


def test_spaces_between_words_part_no_clause_but_a_comma_does(clause_model):
    spaced, plain, parted = clause_model.scores(["服务 很 差", "服务很差", "服务，很差"])
    np.testing.assert_allclose(spaced, plain, atol=1e-6)
    assert np.abs(parted - plain).max() > 1e-4


def test_only_in_a_very_long_review_must_a_clause_be_surer(clause_model):
    config = Config.model_validate({"folds": {"usual_clauses": 20, "neighbours": False, "counts_repeats": False}})
    doubting = replace(clause_model, config=config)
    texts = ["服务很差。" + "今天下雨。" * count for count in (0, 19, 40, 400)] + [""]
    before, after = (model.scores(texts) for model in (clause_model, doubting))
    np.testing.assert_allclose(after[[0, 1, 4]], before[[0, 1, 4]], atol=1e-6)
    assert (after[2:4, :, 0] > before[2:4, :, 0] + 0.1).all()
    np.testing.assert_allclose(doubting.scores(texts[2:3])[0], after[2], atol=1e-5)


def test_what_a_long_review_says_again_and_again_is_not_doubted(clause_model):
    config = Config.model_validate({"folds": {"neighbours": False}})
    model = replace(clause_model, config=config)
    part = "服务很差。今天下雨。不好。很好。"
    once, usual, long, pasted = model.scores([part, part * 10, part * 37, part * 120])
    np.testing.assert_allclose(long, usual, atol=1e-3)
    np.testing.assert_allclose(pasted, once, atol=1e-5)


@pytest.fixture(scope="module")
def spelt(clause_model):
    """With neighbours that are heard, and characters that move their words."""
    words = WordVectors((*WORDS, "服", "务"), np.random.default_rng(1).normal(size=(11, 8)).astype(np.float32))
    torch.manual_seed(0)
    network = ClauseNetwork(Config(), words, *OFFICIAL.shape).eval()
    with torch.no_grad():
        network.neighbours.hear.weight.normal_(0, 0.3)
        network.character_shifts[1:].normal_()
        network.scale.uniform_(0.5, 2)
    return network, words, ClauseModel.of(network.config, clause_model.segmenter, network.moved(words), network)


def test_a_clause_hears_its_neighbours_but_no_other_review(spelt):
    texts = ["服务，很差，下雨", "服务，下雨，很差", "", "好", "。。", "今天下雨，不好"]
    model = spelt[-1]
    alone = np.concatenate([model.scores([text]) for text in texts])
    np.testing.assert_allclose(model.scores(texts), alone, atol=1e-5)
    assert np.abs(alone[0] - alone[1]).max() > 1e-3


def test_numpy_predicts_as_the_network_learnt_with_the_characters_moves_in_the_word_vectors(spelt):
    network, words, model = spelt
    texts = ["服务，差，不", "好😋今天下雨", "", "。。", "今天下雨" * 12] * 8
    batch = ClauseInputs.of(texts, model.segmenter, words).batch(np.arange(len(texts)))
    learnt = network.scores(as_tensors(batch, network.device)).exp().detach()
    np.testing.assert_allclose(model.scores(texts), learnt, atol=1e-5)
    assert np.abs(replace(model, words=words).scores(texts) - learnt.numpy()).max() > 1e-3
