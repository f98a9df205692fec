"""Metrics, folds, augmentation and the decision rule."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats.contingency import association
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_fscore_support

from aspectkit import InputError
from aspectkit.features.labels._augment import shuffled_words, upsampled_rows
from aspectkit.features.labels._folds import stratified_folds
from aspectkit.features.labels._schema import OFFICIAL, UNKNOWN, AspectSchema
from aspectkit.features.labels._statistics import correlation_order, cramers_v, one_hot
from aspectkit.features.vectors._batching import length_batches
from aspectkit.pipeline.tasks.aspects._decision import AspectDecision, AspectRules, fit_decision
from aspectkit.pipeline.tasks.aspects._metrics import calibration_error, confusion, macro_f1, pair_scores, score_card
from aspectkit.pipeline.tasks.aspects._task import AspectTask

TASK = AspectTask(OFFICIAL)


@given(seed=st.integers(0, 999), rows=st.integers(1, 12))
def test_the_score_is_scikit_learns(seed, rows):
    gold, predicted = np.random.default_rng(seed).integers(4, size=(2, rows, 2))
    expected = np.mean([f1_score(a, b, average="macro") for a, b in zip(gold.T, predicted.T, strict=True)])
    assert macro_f1(gold, predicted, 4) == pytest.approx(expected)


def test_the_score_card_is_scikit_learns_and_skips_unknown_labels():
    gold, predicted = np.random.default_rng(0).integers(4, size=(2, 80, 20))
    gold[:10, 0] = UNKNOWN
    entry = score_card(OFFICIAL, gold, predicted)["aspects"][OFFICIAL.aspects[0]]
    pair = gold[10:, 0], predicted[10:, 0]
    cells = [list(cell.values()) for cell in entry["classes"].values()]
    np.testing.assert_allclose(np.transpose(cells), precision_recall_fscore_support(*pair))
    assert entry["confusion"] == confusion_matrix(*pair).tolist()
    assert entry["interval"][0] < entry["macro_f1"] < entry["interval"][1]


def test_the_interval_holds_the_score_when_few_rows_have_the_rare_classes():
    gold = np.eye(20, dtype=int)
    card = score_card(OFFICIAL, gold, np.zeros_like(gold))
    assert card["interval"][0] <= card["macro_f1"] < card["interval"][1]


def test_the_paired_bootstrap():
    rng = np.random.default_rng(0)
    gold = rng.integers(4, size=(300, 3))
    rough, fine = (np.where(rng.random(gold.shape) < share, 0, gold) for share in (0.4, 0.2))
    better, same = TASK.compare(gold, rough, fine), TASK.compare(gold, rough, rough)
    assert better["interval"][0] > 0
    assert better["p_value"] < 0.01
    assert (same["interval"], same["p_value"]) == ([0, 0], 1)


def test_the_calibration_error_by_hand():
    probabilities = np.array([[[0.9, 0.1]]] * 4)
    assert calibration_error(probabilities, np.array([[0], [0], [1], [1]])) == pytest.approx(0.4)


@given(seed=st.integers(0, 999), count=st.integers(2, 5), rows=st.integers(10, 40))
def test_every_fold_has_rows_and_copies_stay_together(seed, count, rows):
    texts = [f"第{n}位。很好吃。" for n in range(rows)] + ["很好吃。第3位。", "第3位。很好吃。"]
    targets = one_hot(np.random.default_rng(seed).integers(4, size=(len(texts), 2)), 4)
    folds = stratified_folds(texts, targets, count, seed)
    assert set(folds) == set(range(count))
    assert folds[3] == folds[-1] == folds[-2]


def test_a_rare_class_is_shared_out_and_too_few_rows_are_refused():
    labels = np.zeros((100, 2), dtype=int)
    labels[:5, 1] = 1
    texts = [str(n) for n in range(100)]
    folds = stratified_folds(texts, one_hot(labels, 2), 5, 0)
    assert sorted(folds[:5]) == [0, 1, 2, 3, 4]
    assert np.bincount(folds).tolist() == [20] * 5
    with pytest.raises(InputError, match="at least 10"):
        stratified_folds(texts[:4], one_hot(labels[:4], 2), 5, 0)


def test_upsampling_and_shuffling():
    rng, labels = np.random.default_rng(0), np.array([[1], [2], [2], [2], [2], [0]])
    extra = upsampled_rows(labels, np.array([[False, True, True]]), copies=2, budget=7, rng=rng)
    assert np.bincount(labels[extra, 0]).tolist() == [0, 2, 5]
    orders = {tuple(shuffled_words(np.array([0, 2, 3]), rng)) for _ in range(20)}
    assert orders == {(0, 1, 2), (2, 0, 1)}


@given(st.lists(st.integers(0, 99), max_size=30))
def test_batches_hold_each_row_once_within_their_limits(lengths):
    lengths = np.array(lengths, dtype=int)
    batches = length_batches(lengths, 4, 80, np.random.default_rng(0))
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    assert all(len(b) == 1 or (len(b) <= 4 and len(b) * lengths[b].max() <= 80) for b in batches)


def test_related_aspects_are_neighbours_and_summaries_last():
    labels = np.random.default_rng(0).integers(3, size=(200, 5))
    labels[:150, 3], labels[:150, 2] = labels[:150, 1], labels[:150, 0]
    strength = cramers_v(one_hot(labels, 3))
    assert strength[1, 3] == pytest.approx(association(confusion_matrix(labels[:, 1], labels[:, 3])))
    order = correlation_order(strength, [0])
    assert order[-2:] == [2, 0]
    assert abs(order.index(1) - order.index(3)) == 1


@pytest.fixture(scope="module")
def members():
    """Labels, and two overconfident members, each of which knows one aspect."""
    rng = np.random.default_rng(0)
    logits = 1.5 * rng.normal(size=(3000, 2, 3)) + [2, -1.5, 0]
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(-1)
    knows = np.eye(2, dtype=bool)[:, None, :, None]
    return softmax(np.where(knows, 2 * logits, rng.normal(size=(2, *logits.shape))), -1), labels


def test_the_decision_blends_by_aspect_and_calibrates(members):
    scores, labels = members
    decision = fit_decision(scores, labels, AspectRules(np.ones((2, 3), bool), offsets=True))
    np.testing.assert_allclose(decision.weights, np.eye(2) / 2, atol=0.07)
    probabilities = decision.probabilities(scores)
    np.testing.assert_allclose(probabilities.mean(0), one_hot(labels, 3).mean(0), atol=0.005)
    assert calibration_error(probabilities, labels) < 0.025
    assert macro_f1(labels, decision.labels(probabilities), 3) > macro_f1(labels, probabilities.argmax(-1), 3)
    plain = fit_decision(scores, labels, AspectRules(decision.possible, offsets=False))
    assert np.array_equal(plain.probabilities(scores), probabilities)


def test_a_rows_own_label_never_shapes_its_reported_prediction(members):
    scores, labels = members[0][:, :300], members[1][:300]
    parts, possible = np.arange(300) % 3, np.ones((2, 3), bool)
    before, after = (
        TASK.cross_fit(scores, y, parts, AspectRules(possible, True)) for y in (labels, labels * (parts[:, None] != 0))
    )
    assert np.array_equal(before[0][parts == 0], after[0][parts == 0])
    assert np.array_equal(before[1][parts == 0], after[1][parts == 0])
    assert not np.allclose(before[0][parts == 1], after[0][parts == 1])


def test_pair_f1_worked_on_paper():
    schema = AspectSchema(("food", "service"), OFFICIAL.classes, OFFICIAL.meanings)
    gold = np.array([[3, 1], [0, 2], [UNKNOWN, 0]])
    predicted = np.array([[3, 3], [1, 0], [3, 3]])
    card = score_card(schema, gold, predicted)
    assert (card["pair_f1"], card["detection_f1"]) == pytest.approx((2 * 1 / 7, 2 * 2 / 7))


def test_a_decision_for_pair_f1_beats_one_for_macro_f1_at_it():
    rng = np.random.default_rng(0)
    scores = rng.dirichlet([3, 0.2, 0.05, 0.6], (3000, 20))
    labels = (scores.cumsum(-1) < rng.random((3000, 20, 1))).sum(-1)
    cards = {}
    for metric in ("macro_f1", "pair_f1"):
        decision = fit_decision(scores[None], labels, AspectRules(np.ones((20, 4), bool), True, metric))
        predicted = decision.labels(decision.probabilities(scores[None]))
        cards[metric] = pair_scores(confusion(labels, predicted, 4))["pair_f1"]
    assert cards["pair_f1"] > cards["macro_f1"]


def test_a_likely_mention_survives_where_long_reviews_nearly_always_have_it():
    rng = np.random.default_rng(0)
    scores = rng.dirichlet([0.1, 1, 1, 5], (1, 2000, 1))
    labels = (scores[0].cumsum(-1) < rng.random((2000, 1, 1))).sum(-1)
    short_review = np.array([[[0.2, 0.01, 0.01, 0.78]]])
    rules = (AspectRules(np.ones((1, 4), bool), True, favour_absent=favour) for favour in (True, False))
    stored = [fit_decision(scores, labels, rule).to_json() for rule in rules]
    blended = [fit_decision(scores, labels, AspectDecision.from_json(entry).rules) for entry in stored]
    assert [decision.labels(short_review).item() for decision in blended] == [0, 3]
