"""Hugging Face encoders of other makes, and the ways that getting one goes wrong."""

import socket
import time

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
from aspectkit.pipeline.nn._transformer import Transformer, pool_windows
from aspectkit.support._hub import local_files_only

CPU = torch.device("cpu")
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
    cut = Transformer(str(tmp_path / "whole"), 2, 16, False, CPU)
    cut.save(tmp_path / "cut")
    opened = Transformer(str(tmp_path / "cut"), 2, 16, False, CPU)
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


def test_a_scale_for_each_piece_keeps_one_outlier_from_ruining_its_window(tiny_bert):
    document = Segmenter("chars").segment("菜很好吃。店员热情。")

    def opened(int8, scale_pieces):
        bert = Transformer(str(tiny_bert), None, 32, int8, CPU, scale_pieces=scale_pieces)
        # Real encoders have huge states at their first piece. These are the input of one layer's first product.
        outlier = torch.tensor([300.0] + [1.0] * (len(document.words) + 1))[:, None]
        layer = bert.model.encoder.layer[-1].intermediate
        layer.dense.weight.data *= 30
        layer.register_forward_pre_hook(lambda _, inputs: inputs[0] * outlier)
        return bert

    encoders = [opened(False, False), opened(True, False), opened(True, True)]
    exact, by_window, by_piece = (bert.embed([document])[0].astype(float) for bert in encoders)
    assert np.abs(by_piece - exact).mean() < np.abs(by_window - exact).mean() / 5
    assert len({bert.fingerprint for bert in encoders}) == 3
    assert encoders[2].unrounded().fingerprint == encoders[0].fingerprint
    assert np.array_equal(encoders[2].unrounded().embed([document])[0], exact)


def test_a_large_batch_read_in_parts_has_the_same_gradients(tiny_bert, monkeypatch):
    bert = Transformer(str(tiny_bert), None, 10, False, CPU)
    document = Segmenter("chars").segment("菜很好吃。店员热情。味道很棒。" * 3)

    def gradients():
        states = pool_windows(bert.model, bert.windows(document), len(document.words), CPU)
        return torch.autograd.grad(states[:, 0].sum(), bert.model.embeddings.word_embeddings.weight)[0]

    whole = gradients()
    monkeypatch.setattr("aspectkit.pipeline.nn._transformer._PIECES_WITH_GRADIENTS", 24)
    torch.testing.assert_close(gradients(), whole, atol=1e-3, rtol=1e-3)


def test_bin_weights_are_refused_with_the_way_to_convert_them(tiny_bert, tmp_path):
    transformers.AutoConfig.from_pretrained(tiny_bert).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(tiny_bert).save_pretrained(tmp_path)
    (tmp_path / "pytorch_model.bin").write_bytes(b"never opened")
    with pytest.raises(aspectkit.InputError, match="save_pretrained"):
        Transformer(str(tmp_path), None, 16, False, CPU)


def test_a_silent_hub_is_known_at_once(monkeypatch):
    monkeypatch.setattr("aspectkit.support._hub._SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        began = time.monotonic()
        with pytest.raises(aspectkit.InputError, match=r"HF_ENDPOINT.*--set bert\.model=FOLDER"):
            local_files_only("nobody/nothing", "bert.model")
    assert time.monotonic() - began < 30


def test_an_encoder_too_large_for_onnx_is_refused_first(planted, tiny_bert, tmp_path, monkeypatch):
    settings = TINY | {"bert.model": tiny_bert, "training.max_steps": 1}
    cli("train", planted / "train.csv", "--preset", "bert", "--out", tmp_path / "m", *options(settings))
    monkeypatch.setattr("aspectkit.pipeline.commands._export._MOST_ONNX_BYTES", 1000)
    assert "an ONNX file holds 2" in refusal("export", tmp_path / "m", "--out", tmp_path / "e")


def test_running_out_of_memory_gives_a_message(planted, tmp_path, monkeypatch):
    monkeypatch.setattr("aspectkit.pipeline.nn._network.Network.loss", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    assert "training.batch" in cli("train", planted / "train.csv", "--out", tmp_path / "m", *options(TINY), code=1).err


def test_a_new_model_predicts_without_the_processors_rounding(planted, tiny_bert, tmp_path, monkeypatch):
    settings = TINY | {"bert.model": str(tiny_bert), "folds.count": 1, "training.epochs": 1}
    model = aspectkit.fit(planted / "train.csv", preset="bert", settings=settings)
    model.save(tmp_path / "model")
    monkeypatch.delattr(torch.ao.quantization, "quantize_dynamic")
    texts = ["菜很好吃。店员冷漠。"]
    np.testing.assert_allclose(aspectkit.load(tmp_path / "model").predict_proba(texts), model.predict_proba(texts))
