"""Hugging Face encoders of other makes, their vectors and their precision."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from support import TINY, cli, options, refusal
from tokenizers import Tokenizer, models, pre_tokenizers

import aspectkit
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.text._text import Document
from aspectkit.features.text._windows import cut_windows
from aspectkit.pipeline.encoders._encoder import Encoder
from aspectkit.pipeline.encoders._kernels import has_int8
from aspectkit.pipeline.nn._transformer import pool_windows

SIZES = {
    "vocab_size": 200,
    "hidden_size": 16,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}
IDS = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
MAKES = {
    "modernbert": IDS | {"cls_token_id": 2, "sep_token_id": 3},
    "qwen3": IDS | {"num_key_value_heads": 2, "head_dim": 8},
    "longformer": IDS | {"attention_window": [8, 8, 8], "max_position_embeddings": 64},
}


@pytest.mark.parametrize("make", MAKES)
def test_an_encoder_with_lists_by_layer_is_cut_saved_and_opened(make, tiny_bert, tmp_path):
    settings = transformers.AutoConfig.for_model(make, **SIZES, **MAKES[make])
    transformers.AutoModel.from_config(settings).save_pretrained(tmp_path / "whole")
    transformers.AutoTokenizer.from_pretrained(tiny_bert).save_pretrained(tmp_path / "whole")
    cut = Encoder(str(tmp_path / "whole"), 2, window=16)
    cut.save(tmp_path / "cut")
    opened = Encoder(str(tmp_path / "cut"), 2, window=16)
    documents = [Segmenter("chars").segment("菜很好吃。")]
    assert opened.model.config.num_hidden_layers == 2
    assert np.array_equal(opened.embed(documents)[0], cut.embed(documents)[0])


def test_a_piece_that_spans_words_is_cut_between_them():
    pieces = ["<unk>", "▁", "很好", "太贵了", "很", "好", "太", "贵", "了", "，", "▁ok"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 0))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    document = Document("很好，太贵了 ok", ("很", "好", "，", "太", "贵", "了", "ok"))
    (released,), (split,) = (cut_windows(document, tokenizer, 32, flag) for flag in (False, True))
    assert set(released.words) == {0, 1, 2, 5, 6}
    assert [pieces[piece] for piece in split.pieces] == ["▁", "很", "好", "，", "太", "贵", "了", "▁ok"]
    assert split.words.tolist() == [0, 0, 1, 2, 3, 4, 5, 6]


@pytest.mark.skipif(not has_int8(), reason="this processor reads in fp32")
def test_in_int8_one_outlier_does_not_ruin_its_window(tiny_bert):
    document = Segmenter("chars").segment("菜很好吃。店员热情。")
    rounded = Encoder(str(tiny_bert))
    # Real encoders have huge states at their first piece. These are the input of one layer's first product.
    outlier = torch.tensor([300.0] + [1.0] * (len(document.words) + 1))[:, None]
    layer = rounded.model.encoder.layer[-1].intermediate
    layer.dense.weight.data *= 30
    layer.register_forward_pre_hook(lambda _, inputs: inputs[0] * outlier)
    exact, near = (bert.embed([document])[0].astype(float) for bert in (rounded.unrounded(), rounded))
    assert 0 < np.abs(near - exact).mean() < 0.003
    assert rounded.fingerprint != rounded.unrounded().fingerprint


TEXTS = ["菜很好吃", "店员热情", "", "价钱昂贵。" * 40, "味道很棒。招待周到", "😊"]


def test_a_text_has_the_same_vector_alone_and_in_company(tiny_bert):
    encoder = Encoder(str(tiny_bert))
    together = encoder.encode(TEXTS)
    assert np.array_equal(together, np.concatenate([encoder.encode([text]) for text in TEXTS]))
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-3)
    assert encoder.encode([]).shape == (0, 32)


@pytest.mark.parametrize(
    ("stored", "pooled"),
    [
        (None, lambda states: states.mean(0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
    ],
)
def test_a_sentence_is_pooled_as_its_encoder_says(stored, pooled, tiny_bert, tmp_path):
    folder = shutil.copytree(tiny_bert, tmp_path / "bert")
    if stored:
        (folder / "1_Pooling").mkdir()
        (folder / "1_Pooling" / "config.json").write_text(json.dumps(stored))
    inputs = transformers.AutoTokenizer.from_pretrained(folder)("菜很好吃", return_tensors="pt")
    expected = pooled(transformers.AutoModel.from_pretrained(folder)(**inputs).last_hidden_state[0]).detach()
    found = Encoder(str(folder), int8=False).encode(["菜很好吃"])[0]
    np.testing.assert_allclose(found, expected / expected.norm(), atol=1e-3)


def test_a_large_batch_read_in_parts_has_the_same_gradients(tiny_bert, monkeypatch):
    bert = Encoder(str(tiny_bert), window=10)
    bert.model.requires_grad_(True)
    document = Segmenter("chars").segment("菜很好吃。店员热情。味道很棒。" * 3)

    def gradients():
        states = pool_windows(bert.model, bert.windows(document), len(document.words))
        return torch.autograd.grad(states[:, 0].sum(), bert.model.embeddings.word_embeddings.weight)[0]

    whole = gradients()
    monkeypatch.setattr("aspectkit.pipeline.nn._transformer.PIECES_AT_ONCE", 24)
    torch.testing.assert_close(gradients(), whole, atol=1e-3, rtol=1e-3)


def test_bin_weights_are_refused_with_the_way_to_convert_them(tiny_bert, tmp_path):
    transformers.AutoConfig.from_pretrained(tiny_bert).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(tiny_bert).save_pretrained(tmp_path)
    (tmp_path / "pytorch_model.bin").write_bytes(b"never opened")
    with pytest.raises(aspectkit.InputError, match="save_pretrained"):
        Encoder(str(tmp_path))


def test_an_encoder_too_large_for_onnx_is_refused_first(planted, tiny_bert, tmp_path, monkeypatch):
    settings = TINY | {"bert.model": tiny_bert, "training.max_steps": 1}
    cli("train", planted / "train.csv", "--preset", "bert", "--out", tmp_path / "m", *options(settings))
    monkeypatch.setattr("aspectkit.pipeline.models.onnx._writing._MOST_BYTES", 1000)
    assert "an ONNX file holds 2" in refusal("export", tmp_path / "m", "--out", tmp_path / "e")


def test_running_out_of_memory_gives_a_message(planted, tmp_path, monkeypatch):
    monkeypatch.setattr("aspectkit.pipeline.nn._network.Network.loss", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    assert "training.batch" in cli("train", planted / "train.csv", "--out", tmp_path / "m", *options(TINY), code=1).err


def test_a_new_model_predicts_without_the_processors_rounding(planted, tiny_bert, tmp_path, monkeypatch):
    settings = TINY | {"bert.model": str(tiny_bert), "folds.count": 1, "training.epochs": 1}
    model = aspectkit.fit(planted / "train.csv", preset="bert", settings=settings)
    model.save(tmp_path / "model")
    loaded, texts = aspectkit.load(tmp_path / "model"), ["菜很好吃。店员冷漠。"]
    monkeypatch.setattr("aspectkit.pipeline.encoders._adapters.Int8Matrix", None)
    np.testing.assert_allclose(loaded.predict_proba(texts), model.predict_proba(texts))
