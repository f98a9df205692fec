import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import SAMPLE, cli, options, refusal, shared

from aspectkit.elmo import _pretrain
from aspectkit.elmo._allennlp import read_allennlp, write_allennlp
from aspectkit.elmo._bilm import BiLM, ProjectedLstm
from aspectkit.elmo._characters import character_ids
from aspectkit.elmo._embedder import Elmo
from aspectkit.elmo._folder import open_bilm
from aspectkit.elmo._options import Options
from aspectkit.features.tables._decoding import read_lines
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.text._vocabulary import Vocabulary
from aspectkit.features.vectors._cache import cached

CPU = torch.device("cpu")
SMALL = Options(8, 8, ((1, 4), (3, 8)), highways=1, projected=False)
SENTENCES = [["味道", "很", "好"], ["慢"], ["一" * 20, "wifi", "😊"]]


def test_we_give_allennlps_layers():
    folder = shared("elmo")
    sentences = json.loads((folder / "sentences.json").read_text(encoding="utf-8"))
    expected = np.load(folder / "expected_layers.npz")
    for number, layers in enumerate(Elmo(open_bilm(folder), None, CPU).layers(sentences)):
        assert np.array_equal(character_ids(sentences[number]), expected[f"char_ids_{number}"])
        np.testing.assert_allclose(layers, expected[f"sentence_{number}"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("shape", [SMALL, replace(SMALL, cell=12, projected=True)])
def test_an_export_reads_back(tmp_path, shape):
    model = BiLM(shape)
    write_allennlp(model, tmp_path)
    ours, theirs = (Elmo(m, None, CPU).layers(SENTENCES) for m in (model, read_allennlp(tmp_path)))
    np.testing.assert_allclose(np.concatenate(ours, 1), np.concatenate(theirs, 1), atol=1e-5)


@pytest.mark.parametrize("onednn", [True, False])
def test_the_frozen_lstm_is_the_trained_one(onednn, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: onednn)
    lstm, inputs = ProjectedLstm(replace(SMALL, cell=12, cell_clip=0.5, projection_clip=0.1)), 3 * torch.randn(4, 9, 8)
    with torch.no_grad():
        torch.testing.assert_close(lstm.frozen()(inputs), lstm(inputs))


def test_a_direction_never_sees_the_words_ahead_of_it():
    first, second = Elmo(BiLM(SMALL), None, CPU).layers([["菜", "很", "好"], ["菜", "很", "差"]])
    np.testing.assert_allclose(first[:, :2, :8], second[:, :2, :8], atol=1e-6)
    assert not np.allclose(first[2, 0, 8:], second[2, 0, 8:], atol=1e-6)


def test_the_cache_is_keyed_by_content(tmp_path, monkeypatch):
    elmo, jieba = Elmo(BiLM(SMALL), None, CPU), Segmenter("jieba")
    documents = jieba.segment_all(["很好吃。不贵", "", "太慢了"])
    cold = cached(tmp_path, elmo, documents)
    assert isinstance(cold[0], np.memmap)
    assert cold[0].dtype == np.float16
    np.testing.assert_allclose(cold[0], elmo.embed(documents[:1])[0], atol=2e-3)
    asked, embed = [], elmo.embed
    monkeypatch.setattr(elmo, "embed", lambda batch: asked.extend(batch) or embed(batch))
    changed = [jieba.segment("很难吃。不贵"), Segmenter("chars").segment("很好吃。不贵")]
    warm = cached(tmp_path, elmo, [*changed, *documents])
    assert asked == changed
    assert np.array_equal(warm[2], cold[0])
    assert cached(tmp_path, Elmo(elmo.model, [1, 0, 0], CPU), documents).places[0][0].parent != cold.places[0][0].parent


def test_pretraining_learns_and_resumes_to_the_same_weights(tmp_path, monkeypatch):
    documents = Segmenter("jieba").segment_all(read_lines(SAMPLE / "unlabelled.txt")[:80])
    schedule = _pretrain.Schedule(epochs=6, max_steps=None, batch_words=128, rate=0.03, negatives=32, seed=0)
    job = documents, Vocabulary.build(documents, 2), SMALL, schedule
    whole = _pretrain.pretrain(*job, tmp_path / "whole", CPU)
    perplexities = json.loads((tmp_path / "whole" / "elmo.json").read_text())["perplexities"]
    assert perplexities[-1] < 0.9 * perplexities[0]

    write, steps = _pretrain.write_checkpoint, []

    def write_and_stop(*arguments):
        write(*arguments)
        steps.append(arguments[-1]["step"])
        if steps[-1] == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(_pretrain, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(_pretrain, "write_checkpoint", write_and_stop)
    with pytest.raises(KeyboardInterrupt):
        _pretrain.pretrain(*job, tmp_path / "cut", CPU)
    resumed = _pretrain.pretrain(*job, tmp_path / "cut", CPU)
    assert steps == list(range(1, len(steps) + 1))
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)


def test_the_commands_and_a_run_on_an_allennlp_folder(tmp_path, planted):
    settings = options({"text.segmenter": "jieba", "elmo.max_steps": 2})
    pretrain = ["elmo", "pretrain", planted / "new.csv", "--out", tmp_path / "elmo", *settings]
    assert "held-out perplexity" in cli(*pretrain).err
    assert "already pretrained" in cli(*pretrain).err
    cli("elmo", "export", tmp_path / "elmo", "--out", tmp_path / "allennlp")
    cli("elmo", "embed", tmp_path / "allennlp", planted / "train.csv", "--out", tmp_path / "cache", *settings)
    short = {"elmo.folder": tmp_path / "allennlp", "vectors.enabled": False, "folds.count": 1, "training.max_steps": 2}
    result = cli("run", planted, "--out", tmp_path, "--cache", tmp_path / "cache", *settings, *options(short))
    assert "all 160 texts are cached" in result.err
    assert "pretraining" not in result.err
    assert "would be lost" in refusal("elmo", "export", tmp_path / "elmo", "--out", planted)
