"""The parts of the reader that need no encoder."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aspectkit.features.labels._description import Aspect
from aspectkit.features.text._text import clauses
from aspectkit.pipeline.reader._cues import Cues, matches
from aspectkit.pipeline.reader._head import Head
from aspectkit.pipeline.reader._reading import LAYERS, WIDTH, Passages, Reading
from aspectkit.pipeline.reader._tuning import Features, fit_correction


@given(
    st.lists(st.sampled_from(["很好吃", "，", "。", "nice", " ", ". ", "\n", "😡", "x" * 200, "长" * 170]), max_size=30)
)
def test_passages_are_short_and_drop_nothing(parts):
    text = "".join(parts)
    passages = Passages.of([text])
    first = clauses(text)[0][0] if clauses(text) else len(text)
    assert sum(map(len, passages.texts)) == len(text) - first
    assert all(len(passage.rstrip()) <= 225 for passage in passages.texts)


def test_a_description_is_cut_into_phrases_and_terms():
    cues = Cues.of(Aspect("HOTEL#FACILITIES", {}, "such as the pool, gym and wifi", ("lift",)))
    assert cues.phrases == ("hotel facilities", "the pool", "gym", "wifi", "lift")
    assert cues.terms == ("hotel", "facilities", "pool", "gym", "wifi")


def test_a_short_word_matches_only_itself_and_no_word_is_a_pattern():
    cues = Cues.of(Aspect("promotion", {}, "", ("ad", "c++", "廣告")))
    text = "Ad add bad c++ 广告ad"
    offsets = np.array([(0, 2), (3, 6), (7, 10), (11, 14), (15, 17), (17, 19)])
    assert matches([cues], text, offsets)[0, :, 0].tolist() == [1, 0, 0, 1, 1, 1]


def test_padding_changes_no_verdict():
    torch.manual_seed(0)
    head = Head().eval()
    pieces, queries = torch.randn(1, 7, LAYERS, WIDTH), torch.randn(1, 5, 8, LAYERS, WIDTH) / WIDTH**0.5
    found, is_piece, is_aspect = torch.zeros(1, 5, 7, 2), torch.arange(7)[None] < 4, torch.arange(5)[None] < 3
    padded = head(pieces, queries, found, is_piece, is_aspect)[0]
    alone = head(pieces[:, :4], queries[:, :3], found[:, :3, :4], is_piece[:, :4], is_aspect[:, :3])[0]
    assert torch.allclose(padded[:, :3], alone, atol=1e-5)


def test_a_review_has_the_mention_of_its_surest_passage_and_each_class_its_own_evidence():
    probabilities = np.array([[[0.9, 0.1, 0, 0]], [[0.2, 0, 0, 0.8]]], dtype=np.float32)
    reading = Reading(2, np.array([1, 1]), probabilities, np.array([[[0, 4]], [[5, 9]]]), np.eye(2, dtype=np.float32))
    assert reading.pooled()[:, 0] == pytest.approx(np.array([[1, 0, 0, 0], [0.2, 0.8 / 9, 0, 6.4 / 9]]), abs=1e-6)
    assert reading.evidence()[1, 0, [1, 3]].tolist() == [[0, 4], [5, 9]]


def test_labels_correct_the_reader_where_they_disagree_with_it():
    kinds = np.arange(60) % 2
    features = Features(np.log(np.full((60, 1, 4), [0.7, 0.1, 0.1, 0.1])), np.eye(2, dtype=np.float32)[kinds, None])
    targets = np.eye(4)[3 * kinds, None]
    assert (features.probabilities(fit_correction(features, targets)).argmax(-1)[:, 0] == 3 * kinds).all()
    assert not fit_correction(features, 0 * targets).any()
