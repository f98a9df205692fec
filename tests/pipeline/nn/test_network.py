"""The formulas, each against a case worked by hand or written out the slow way."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch import nn

from aspectkit.pipeline.models._trainer import evaluates, learning_rate
from aspectkit.pipeline.nn._attention import make_attention
from aspectkit.pipeline.nn._batch import Batch, Encoded
from aspectkit.pipeline.nn._decoder import DecoderHead, GlobalEmbedding
from aspectkit.pipeline.nn._encoder import BiLstmEncoder
from aspectkit.pipeline.nn._losses import PrAucLoss
from aspectkit.pipeline.nn._network import Network
from aspectkit.pipeline.settings._config import Decoder, Loss, Training
from aspectkit.pipeline.settings._presets import make_plan
from aspectkit.pipeline.training._fold_jobs import _default_jobs, _free_gpu

VARIANTS = [
    {"network.head": "attention"},
    *({"decoder.attention": kind} for kind in ("additive", "dot", "general", "concat")),
    *({"decoder.feed": feed} for feed in ("greedy", "beam")),
    {"decoder.teacher_forcing": True, "loss.surrogate": "hinge"},
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def network(settings):
    config = make_plan("competition", {"network.hidden": 6, "network.projection": 10} | settings).config
    return Network(config, 5, [2, 0, 1], 4)


def batch():
    return Batch(torch.randn(2, 9, 5), torch.tensor([9, 4]), torch.eye(4)[torch.randint(4, (2, 3))])


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_scores_ignore_padding_neighbours_and_gold_labels(settings):
    net, both = network(settings).eval(), batch()
    alone = net.scores(Batch(both.vectors[1:, :4], both.lengths[1:]))
    torch.testing.assert_close(net.scores(both)[1:], alone, atol=1e-5, rtol=0)
    torch.testing.assert_close(alone.exp().sum(-1), torch.ones(1, 3))


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_every_weight_gets_a_gradient(settings):
    net = network(settings)
    net.loss(batch()).backward()
    assert [name for name, weight in net.named_parameters() if weight.grad is None] == []


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_no_tensor_is_left_behind_on_the_cpu(settings):
    net, given = network(settings).to("meta"), batch()
    moved = Batch(given.vectors.to("meta"), given.lengths.to("meta"), given.targets.to("meta"))
    net.loss(moved).backward()
    assert all(weight.grad.is_meta for weight in net.parameters())
    assert net.eval().scores(moved).shape == (2, 3, 4)


def test_workers_take_a_gpu_each(tmp_path, monkeypatch):
    taken = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", taken.append)
    with _free_gpu(tmp_path, 2):
        for _ in range(2):
            with _free_gpu(tmp_path, 2):
                pass
    assert taken == [0, 1, 1]
    assert [_default_jobs(5, torch.device(name)) for name in ("cuda", "cuda:1")] == [2, 1]


def test_the_encoder_equals_a_packed_bidirectional_lstm():
    encoder, both = BiLstmEncoder(5, network({"network.residual": False}).config.network).eval(), batch()
    usual = nn.LSTM(10, 6, 2, batch_first=True, bidirectional=True)
    usual.load_state_dict(
        {
            name.replace("l0", f"l{depth}") + suffix: weight
            for suffix, stack in (("", encoder.ahead), ("_reverse", encoder.behind))
            for depth, lstm in enumerate(stack)
            for name, weight in lstm.state_dict().items()
        }
    )
    packed = nn.utils.rnn.pack_padded_sequence(encoder.projection(both.vectors), both.lengths, True)
    expected, found = nn.utils.rnn.pad_packed_sequence(usual(packed)[0], True)[0], encoder(both.vectors, both.lengths)
    torch.testing.assert_close(found.states[found.mask], expected[found.mask])


def test_additive_attention_has_parameters_for_each_step():
    attention, states, state = make_attention("additive", 4, 3, steps=2), torch.randn(1, 5, 4), torch.randn(1, 1, 4)
    for step, keys in enumerate(attention.keys(states)):
        own = attention.key(states)[..., 3 * step : 3 * step + 3]
        expected = torch.tanh(attention.queries[step](state) + own) @ attention.vectors[step]
        torch.testing.assert_close(attention(step, keys, state)[:, 0], expected)


def test_the_global_embedding():
    mix = GlobalEmbedding(1)
    mix.gate.weight.data = torch.tensor([[math.log(3), 0.0]])  # H = sigmoid(ln 3) = 3/4
    assert mix(torch.tensor([1.0]), torch.tensor([5.0])).item() == pytest.approx(0.25 * 1 + 0.75 * 5)


def test_a_wide_beam_finds_the_most_probable_sequence():
    encoded, order = Encoded(3 * torch.randn(4, 6, 8), torch.ones(4, 6, dtype=torch.bool)), [1, 2, 0]
    beam = DecoderHead(8, order, 3, Decoder(feed="beam", beam=27), 0.0).eval()
    beam.labels.data *= 20
    forced = DecoderHead(8, order, 3, Decoder(feed="greedy", teacher_forcing=True), 0.0)
    forced.load_state_dict(beam.state_dict())
    forced.polarity.eval()
    paths = [torch.eye(3)[list(path)].expand(4, 3, 3) for path in itertools.product(range(3), repeat=3)]
    scores = torch.stack([forced(encoded, path) for path in paths])
    best = (scores * torch.stack(paths)).sum((2, 3)).argmax(0)
    torch.testing.assert_close(beam(encoded, None), scores[best, torch.arange(4)], atol=1e-5, rtol=0)


def test_the_pr_auc_loss_by_hand():
    loss = PrAucLoss(1, 2, Loss(anchors=1, surrogate="hinge"))  # alpha = 1/2, pi = 1/2, b = 0
    loss.multipliers.data.fill_(2)
    scores, targets = torch.tensor([[[0.5, -1.0]], [[0.0, 1.0]]]), torch.eye(2)[:, None]
    # Class 0 has L+ = 0.25 and L- = 0.5: 2 * 0.25 + 0.5 - 0.5 = 0.5. Class 1 has L+ = L- = 0: -0.5.
    value = loss.lagrangian(scores, targets)
    assert value.item() == pytest.approx(0.0)
    value.backward()
    # Descent raises the multiplier of the broken constraint and lowers that of the kept one.
    assert loss.multipliers.grad.flatten().tolist() == pytest.approx([-0.125 / 2, 0.25 / 2])
    unknown = loss.lagrangian(torch.cat([scores, torch.ones(1, 1, 2)]), torch.cat([targets, torch.zeros(1, 1, 2)]))
    assert unknown.item() == pytest.approx(value.item())
    loss.multipliers.data = torch.tensor([[[-1.0], [99.0]]])
    loss.project()
    assert loss.multipliers.flatten().tolist() == [0, 10]


def test_the_published_schedule():
    settings = make_plan("paper").config.training
    rates = [learning_rate(settings, epoch, 1641 * (epoch + 1)) for epoch in (0, 1, 2, 11)]
    assert np.allclose(rates, [1e-3, 8e-4, 6.4e-4, 1e-4])
    assert [evaluates(settings, 4, 7000, False), evaluates(settings, 4, 8205, True)] == [False, True]
    assert [evaluates(settings, 5, 8300, False), evaluates(settings, 5, 9846, True)] == [True, False]
    assert evaluates(Training(), 9, 1234, True)
