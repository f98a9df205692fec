"""The formulas behind label sets, against scikit-learn and cases worked on paper."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics

from aspectkit.features.labels._folds import stratified_folds
from aspectkit.features.labels._ranked import as_matrix, mean_ranking, rank, set_array
from aspectkit.features.labels._schema import LabelSchema
from aspectkit.features.labels._tree import build_tree, children_of, label_graph
from aspectkit.features.text._mentions import mention_terms
from aspectkit.pipeline.models._model import Fold
from aspectkit.pipeline.models.label_sets._linear import _Svms
from aspectkit.pipeline.models.label_sets._training_set import LabelTrainingSet, top_labels
from aspectkit.pipeline.nn._batch import Batch
from aspectkit.pipeline.nn._losses import symmetric_kl
from aspectkit.pipeline.nn._network import LabelNetwork
from aspectkit.pipeline.nn._wsabie import SparseBatch, Wsabie, warp
from aspectkit.pipeline.settings._presets import make_plan
from aspectkit.pipeline.tasks.label_sets._decision import LabelDecision, Rules, fit_decision
from aspectkit.pipeline.tasks.label_sets._metrics import score_card

SCHEMA = LabelSchema(tuple("abcdefg"))
SETS = st.lists(st.integers(0, 6), unique=True, max_size=5)


def network(preset, count=3, **settings):
    torch.manual_seed(0)
    config = make_plan(preset, {"network": {"hidden": 4, "projection": 8}} | settings, "labels").config
    return LabelNetwork(config, 5, count, 0).eval()


def batch():
    return Batch(torch.randn(2, 8, 5), torch.tensor([8, 3]))


@given(st.lists(st.tuples(SETS, SETS, st.permutations(range(7))), min_size=2, max_size=8))
def test_the_metrics_are_those_of_scikit_learn(rows):
    gold, predicted, ranked = map(set_array, zip(([0, 1], [1], range(7)), *rows, strict=True))
    card = score_card(SCHEMA, gold, predicted, ranked)
    true, said = (as_matrix(sets, 7).toarray() for sets in (gold, predicted))
    present = (true + said).any(0)
    for mean in ("micro", "macro"):
        expected = metrics.precision_recall_fscore_support(
            true[:, present], said[:, present], average=mean, zero_division=0
        )
        assert [card[f"{mean}_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(expected[:3])
    assert card["hamming_loss"] == pytest.approx(metrics.hamming_loss(true[:, present], said[:, present]))
    assert card["exact_match"] == pytest.approx(metrics.accuracy_score(true, said))
    for k in (1, 3, 5):
        assert card[f"ndcg@{k}"] == pytest.approx(metrics.ndcg_score(true, -ranked.argsort(1), k=k))
        top = as_matrix(ranked[:, :k], 7).toarray()
        assert card[f"p@{k}"] == pytest.approx(metrics.precision_score(true, top, average="samples"))


def test_scores_by_level_and_by_count():
    schema = LabelSchema(("/a", "/a/b", "/c"))
    card = score_card(schema, set_array([[0, 1], [2]]), set_array([[0], [2]]), None)
    assert [entry["micro_f1"] for entry in card["by_level"].values()] == [1, 0]
    assert {size: entry["micro_recall"] for size, entry in card["by_count"].items()} == {"1": 1, "2": 0.5}


def test_the_mean_of_rankings_counts_a_missing_label_as_zero():
    first, second = (rank(np.array(labels), np.array([[0.8, 0.2]]), 2) for labels in ([5, 7], [7, 9]))
    assert mean_ranking([first, second]).tolist() == [[(7, 0.5), (5, pytest.approx(0.4))]]


def test_labels_scored_in_parts_rank_as_all_at_once():
    scores = torch.randn(3, 500)
    found = top_labels(lambda labels: scores[:, labels], 500, 30, 4, torch.device("cpu"))
    assert found["label"].tolist() == scores.topk(4)[1].tolist()


def test_output_stays_on_the_best_labels_path():
    schema = LabelSchema(("/a", "/a/x", "/a/y", "/b", "/b/z"))
    decision = LabelDecision(schema, Rules(np.ones(5), True, True), np.zeros(2), np.zeros(5), 0.5)
    scores = [[0.9, 0.8, 0.7, 0, 0], [0.9, 0, 0, 0.8, 0.7], [0, 0, 0, 0.2, 0.3], [0.9, 0.4, 0, 0, 0]]
    found = schema.names(decision.labels(rank(np.arange(5), np.array(scores), 5)))
    assert found == [["/a", "/a/x"], ["/a"], ["/b", "/b/z"], ["/a"]]


def test_the_decision_calibrates_and_never_gives_an_untaught_label():
    rng = np.random.default_rng(0)
    chances = rng.beta(0.5, 1.5, (3000, 7))
    gold = set_array([np.flatnonzero(row) for row in rng.random(chances.shape) < chances])
    scores = np.stack(
        [rank(np.arange(7), found, 7) for found in (chances / (8 - 7 * chances), rng.random(chances.shape))]
    )
    decision = fit_decision(scores, gold, SCHEMA, Rules(np.array([9] * 6 + [0]), False, False))
    ranking = decision.probabilities(scores)[:, :6]
    assert 6 not in ranking["label"]
    assert np.abs(ranking["score"] - np.take_along_axis(chances, ranking["label"], 1)).mean() < 0.02
    assert 0.25 <= decision.threshold <= 0.45


def test_the_tree_is_balanced_and_groups_like_labels():
    rng = np.random.default_rng(0)
    family = rng.permutation(64) // 16
    features = sparse.csr_matrix(np.eye(4)[family] @ [[3, 1, 0, 0], [3, 0, 1, 0], [0, 0, 0, 3], [0, 0.5, 0, 3]])
    tree = build_tree(features, sparse.eye(64, format="csr"), 4, 2, 0)
    assert [np.bincount(level).tolist() for level in tree] == [[16] * 4, [4] * 16, [1] * 64]
    assert len(set(zip(tree[0], family, strict=True))) == 4
    assert children_of(tree[0], tree[1]).tolist() == np.arange(16).reshape(4, 4).tolist()


def test_the_graph_worked_on_paper():
    labels = as_matrix(set_array([[0, 1], [0], [0], [0, 2], [2]]), 4)
    neighbours, weights = label_graph(labels, 2, directed=True)
    assert neighbours.tolist() == [[0, 1], [1, 0], [2, 0], [3, -1]]
    assert weights.tolist() == [[1, 0.25], [1, 1], [1, 0.5], [1, 0]]
    assert label_graph(labels, 3, directed=False)[1][0] == pytest.approx([1, 1 / 2, 1 / 8**0.5])


def test_nothing_is_dense_in_rows_and_labels():
    count, rng = 10_000, np.random.default_rng(0)
    sets = rng.integers(count, size=(count, 2))
    features = as_matrix(sets, count)
    stratified_folds(list("abcdefghi"), features[:9], 2, 0)  # these import what they need
    build_tree(features[:9, :9], features[:9, :9], 4, None, 0)
    tracemalloc.start()
    stratified_folds([f"text {n}" for n in range(count)], features, 5, 0)
    label_graph(features, 8, False)
    build_tree(features, features, 64, None, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < count * count / 4


def test_sampled_labels_weigh_as_all_of_them():
    config, sets = make_plan("attentionxml", {"labels.sample": 10}, "labels").config, set_array([[0], [0, 7], [3]])
    data = LabelTrainingSet(config, None, Fold("", 0, np.arange(3), np.arange(0), sets, sets), sets, 50, 5)
    rng = np.random.default_rng(0)
    draws = [data._sampled(sets[1:2], rng) for _ in range(2000)]
    assert all({0, 7} <= set(labels) and len(labels) < 30 for labels, _ in draws)
    np.testing.assert_allclose(np.mean([np.bincount(*draw, 50) for draw in draws], 0), 1, atol=0.2)


@pytest.mark.parametrize("preset", ["attentionxml", "rbagc", "lsan", "magnet", "textcnn"])
def test_a_label_scores_the_same_among_any_others(preset):
    net = network(preset, 5)
    net.head.prepare(as_matrix(set_array([[0, 1], [1, 4], [2]]), 5))
    encoded, own = net.encode(batch()), torch.tensor([[4, 0], [1, 1]])
    every = net.head(encoded, torch.arange(5))
    torch.testing.assert_close(net.head(encoded, own), every.gather(1, own[..., None]))
    torch.testing.assert_close(net.head(encoded, own[0]), every[:, own[0]])


@pytest.mark.parametrize(("graph", "moves"), [(True, True), (False, False)])
def test_only_the_graph_lets_a_label_feel_its_neighbour(graph, moves):
    net = network("rbagc", graph={"enabled": graph, "attention": False})
    net.head.prepare(as_matrix(set_array([[0, 1], [2]]), 3))
    net.head(net.encode(batch()), torch.tensor([0])).sum().backward()
    assert net.head.vectors.each.grad.any(1).tolist() == [True, moves, False]


@pytest.mark.parametrize("embedding", ["learnt", "fixed", "off"])
def test_a_wide_beam_finds_the_most_probable_sequence(embedding):
    net = network("sgm", decoder={"beam": 40}, sgm={"global_embedding": embedding})
    with torch.no_grad():
        net.head.most_labels.fill_(4)
        net.head.output[2].weight *= 6
        net.head.output[2].bias[3] -= 2
    encoded = net.encode(batch())
    orders = [list(order) for size in range(4) for order in itertools.permutations(range(3), size)]

    def chance(order):
        steps = net.head(encoded, torch.tensor(set_array([order] * 2)).long())
        return steps[:, range(len(order) + 1), [*order, 3]].sum(1)

    chances = torch.stack(list(map(chance, orders)))
    torch.testing.assert_close(chances.exp().sum(0), torch.ones(2))  # so the mask leaves no room for a repeat
    assert [row[row >= 0].tolist() for row in net.head.decode(encoded).labels] == [orders[n] for n in chances.argmax(0)]


def test_the_fixed_global_embedding():
    head = network("sgm", sgm={"global_embedding": "fixed", "weight": 0.6}).head
    fed = head._embed(torch.tensor([0]), torch.tensor([[0.5, 0.5, 0, 0]]).log())
    torch.testing.assert_close(fed[0], 0.7 * head.labels[0] + 0.3 * head.labels[1])


def test_warp_worked_on_paper():
    drawn = torch.tensor([[-5, 9, -5, 1.5], [-5, -5, -5, -5]])
    wrong = torch.tensor([[True, False, True, True], [True] * 4])
    # The third wrong draw is within the margin, so about 9 / 3 labels outrank the true one.
    assert warp(torch.tensor([2.0, 2.0]), drawn, wrong, torch.tensor([9, 9])).tolist() == pytest.approx(
        [0.5 * 11 / 6, 0]
    )


def test_the_kernel_hides_all_but_a_labels_nearest_features():
    config = make_plan("k-wsabie", {"wsabie.width": 4}).config
    first, second = Wsabie(config, 6, 3, 0).eval(), Wsabie(config, 6, 3, 2).eval()
    second.follow(first)
    rows = SparseBatch(torch.tensor([0, 3, 3, 6]), torch.tensor([0, 2, 5, 1, 2, 4]), torch.arange(1.0, 7))
    dense = torch.tensor([[1.0, 0, 2, 0, 0, 3], [0] * 6, [0, 4, 5, 0, 6, 0]])
    products = first.features @ first.labels.T
    torch.testing.assert_close(first.scores(rows, torch.arange(3)), dense @ products)
    seen = products >= products.topk(2, 0)[0][1]
    torch.testing.assert_close(second.scores(rows, torch.arange(3)), dense @ (products * seen))
    with torch.no_grad():
        first.features *= 1000
    first.after_step()
    assert first.features.norm(dim=1).max().item() == pytest.approx(config.wsabie.norm)


def test_a_chain_hands_on_its_verdicts():
    svms = _Svms(sparse.csr_matrix([[2.0, 0], [0, 2], [0, 0]]), np.array([-1.0, -1]))
    scores = svms.rank(sparse.csr_matrix([[1.0], [0]]), 2)["score"]
    assert (scores > 0.5).tolist() == [[True, True], [False, False]]


def test_r_drop_worked_on_paper():
    divergence = symmetric_kl(torch.tensor([0.5, 0.5]).log(), torch.tensor([0.75, 0.25]).log())
    assert divergence.item() == pytest.approx(math.log(3) / 8)


def test_a_mentions_features():
    terms = set(mention_terms("She left the [[University of Texas]] in 1950"))
    assert {"head=university", "word=texas", "shape=Aaa aa Aaa", "trigram=^un", "left=the", "right=in"} <= terms
