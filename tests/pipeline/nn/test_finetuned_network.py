import numpy as np
import pytest
import torch
from torch import nn
from transformers import AutoConfig, AutoModel

from aspectkit.features.labels._schema import MEANINGS, AspectSchema
from aspectkit.pipeline.encoders import _kernels
from aspectkit.pipeline.encoders._adapters import Adapted, use_int8
from aspectkit.pipeline.encoders._deberta import skip_far_positions
from aspectkit.pipeline.nn import _transformer
from aspectkit.pipeline.nn._finetuned import FinetunedNetwork, QueryHead, ReviewBatch
from aspectkit.pipeline.settings._presets import make_plan

SCHEMA = AspectSchema(("FOOD#PRICES", "drinks prices", "service"), ("", "-", "0", "+"), MEANINGS)
SIZES = {"vocab_size": 40, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 48}


RELATIVE = {"relative_attention": True, "position_buckets": 16, "pos_att_type": ["c2p", "p2c"], "share_att_key": True}


def encoder(family="bert"):
    torch.manual_seed(0)
    settings = SIZES | (RELATIVE if family == "deberta-v2" else {})
    return AutoModel.from_config(AutoConfig.for_model(family, pad_token_id=1, **settings)).eval()


def network(pretrained, tune="all"):
    made = FinetunedNetwork(make_plan("auto", {"bert.tune": tune, "network.dropout": 0}).config, SCHEMA, pretrained)
    for weight in made.parameters():
        if weight.requires_grad:
            nn.init.normal_(weight, std=0.2)
    return made


def batch():
    rng = np.random.default_rng(0)
    reviews = [[rng.integers(4, 40, size) for size in sizes] for sizes in ([9], [12, 11, 3], [2], [10, 12])]
    return ReviewBatch(reviews, torch.eye(4)[rng.integers(0, 4, (4, 3))])


def gradient(made, given=None):
    made.zero_grad()
    made.loss(given or batch()).backward()
    return torch.cat([weight.grad.flatten() for weight in made.parameters() if weight.grad is not None])


@pytest.mark.parametrize("vnni", [False, True])
def test_int8_gives_nearly_the_outputs_and_gradients_of_fp32(vnni, monkeypatch):
    if not (_kernels.has_vnni() if vnni else _kernels.has_int8()):
        pytest.skip("this processor lacks these instructions")
    monkeypatch.setattr(_kernels, "has_vnni", lambda: vnni)
    torch.manual_seed(0)
    layer = Adapted(nn.Linear(64, 48).requires_grad_(False), 4)
    nn.init.normal_(layer.up, std=0.1)
    sizes = torch.tensor([1e-3, 1.0, 0.0, 300.0])[:, None]  # a loud piece must not drown a quiet one
    inputs = (torch.randn(4, 64) * sizes).requires_grad_()
    pull = torch.randn(4, 48) * sizes
    results = []
    for int8 in (False, True):
        use_int8(layer, int8)
        outputs = layer(inputs)
        results.append((outputs, *torch.autograd.grad(outputs, (inputs, layer.down), pull)))
    for exact, rounded in zip(*results, strict=True):
        assert ((exact - rounded).norm(dim=1) <= 0.03 * exact.norm(dim=1)).all()
    assert not torch.equal(results[0][0], results[1][0])


@pytest.mark.parametrize("family", ["bert", "mpnet", "xlm-roberta", "deberta-v2", "modernbert", "albert"])
def test_an_encoder_learns_in_int8_and_ignores_its_neighbours(family):
    made = network(encoder(family))
    reviews = batch().reviews
    torch.testing.assert_close(torch.cat([made([review]) for review in reviews]), made(reviews), atol=1e-4, rtol=1e-4)
    exact = gradient(made)
    use_int8(made, True)
    assert torch.cosine_similarity(exact, gradient(made), 0) > 0.98


@pytest.mark.parametrize("family", ["bert", "roberta", "mpnet", "xlm-roberta", "deberta-v2", "modernbert"])
def test_the_frozen_layers_states_give_the_same_scores_and_gradients(family):
    made = network(encoder(family), tune=1)
    whole = batch()
    lower = ReviewBatch(made.lower_states(whole.reviews), whole.targets)
    assert lower.reviews[1][2].shape == ((3,) if family == "modernbert" else (3, 32))
    torch.testing.assert_close(made(lower.reviews), made(whole.reviews), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(gradient(made, lower), gradient(made), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("length", [1, 2, 7, 9, 16, 17, 60])
def test_deberta_gives_the_same_states_without_its_far_positions(length):
    model = encoder("deberta-v2")
    for weight in model.parameters():
        nn.init.normal_(weight, std=0.5)
    pieces = torch.randint(4, 40, (3, length))
    whole = model(pieces).last_hidden_state
    skip_far_positions(model)
    sizes = []
    model.encoder.layer[0].attention.self.key_proj.register_forward_hook(lambda *call: sizes.append(call[2].shape[1]))
    torch.testing.assert_close(model(pieces).last_hidden_state, whole, atol=1e-4, rtol=1e-4)
    assert sizes == [length, 2 * min(length, 16)]


def test_networks_share_the_frozen_weights_and_store_none_of_them():
    pretrained = encoder()
    names = list(pretrained.state_dict())
    first = network(pretrained, tune=1)
    second = network(pretrained, tune=1)
    frozen = [{id(weight) for weight in made.parameters() if not weight.requires_grad} for made in (first, second)]
    assert frozen[0] == frozen[1] == set(map(id, pretrained.parameters()))
    assert list(pretrained.state_dict()) == names
    stored = [name for name in first.weights() if name.startswith("encoder")]
    assert len(stored) == 12
    assert all(".layer.1." in name and name.endswith((".up", ".down")) for name in stored)


def test_a_large_batch_is_read_in_parts_with_the_same_gradient(monkeypatch):
    made = network(encoder())
    whole = gradient(made)
    monkeypatch.setattr(_transformer, "PIECES_AT_ONCE", 24)
    sizes = []
    made.encoder.embeddings.register_forward_hook(lambda _, inputs, output: sizes.append(output[..., 0].numel()))
    torch.testing.assert_close(gradient(made), whole, atol=1e-5, rtol=1e-3)
    assert max(sizes) <= 24


def test_it_trains_under_autocast_as_on_a_gpu():
    made = network(encoder())
    with torch.autocast("cpu", torch.bfloat16):
        loss = made.loss(batch())
    loss.backward()
    assert loss.item() == pytest.approx(made.loss(batch()).item(), rel=0.05)


def test_aspects_that_share_a_word_share_a_part():
    parts = QueryHead(8, SCHEMA).parts
    assert (parts @ parts.T).tolist() == [[3, 1, 0], [1, 3, 0], [0, 0, 2]]


def test_the_head_starts_at_the_priors():
    head = QueryHead(8, SCHEMA)
    priors = torch.tensor([[0.9, 0.02, 0.03, 0.05], [0.4, 0.3, 0.1, 0.2], [0.25] * 4])
    head.start_from(torch.randn(3, 8), priors)
    torch.testing.assert_close(head(torch.zeros(1, 5, 8), torch.ones(1, 5, dtype=torch.bool))[0].exp(), priors)
