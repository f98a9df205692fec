"""Exported models. That each kind scores as its source is in test_contract.py."""

import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from support import ROOT, TINY, cli, options, refusal
from transformers import AutoConfig, AutoModel

import aspectkit
from aspectkit.pipeline.models.onnx._exported import open_session
from aspectkit.pipeline.models.onnx._writing import States, write_encoder
from aspectkit.pipeline.reader._network import ADAPTED_LAYERS, SHIPPED, signature
from aspectkit.pipeline.system._saved_model import read_system
from aspectkit.support._tensors import read_weights

WITHOUT_TORCH = """
import sys
class Missing:
    def find_spec(self, name, *_):
        if name in ("torch", "transformers", "gensim", "sklearn", "pandas", "h5py", "onnx"):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Missing())
from aspectkit.pipeline.cli._main import main
main()
"""


@pytest.fixture(scope="module")
def pair(planted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    cli(
        "train",
        planted / "train.csv",
        "--preset",
        "fast",
        "--out",
        folder / "source",
        *options(TINY | {"network.layers": 2, "folds.merge": False}),
    )
    cli("export", folder / "source", "--out", folder / "exported")
    return folder / "source", folder / "exported"


def test_a_bilstm_gives_the_same_file_without_torch(pair, planted, tmp_path):
    cli("predict", pair[0], planted / "new.csv", "--out", tmp_path / "a.csv")
    arguments = ["predict", pair[1], planted / "new.csv", "--out", tmp_path / "b.csv"]
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH, *arguments], check=True)
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()


def test_a_clause_network_needs_neither_torch_nor_an_export(planted, tmp_path):
    stored = ROOT / "tests" / "stored" / "0.3-late" / "models" / "fast"
    cli("export", stored, "--out", tmp_path / "copy")
    assert not list((tmp_path / "copy").rglob("*.onnx"))
    cli("predict", tmp_path / "copy", planted / "new.csv", "--out", tmp_path / "a.csv")
    arguments = ["predict", stored, planted / "new.csv", "--out", tmp_path / "b.csv"]
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH.replace('"onnx"', '"onnxruntime"'), *arguments], check=True)
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()


def test_onnx_runtime_is_told_to_send_no_telemetry_before_it_is_imported(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    script = "import os, aspectkit.pipeline; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "1"


def test_a_very_long_review_scores_as_in_the_source(pair):
    texts = ["菜很难吃", "今天下雨。" * 150 + "店员冷漠。", "", "菜很好吃。" * 900]
    source, exported = (aspectkit.load(folder).predict_proba(texts) for folder in pair)
    np.testing.assert_allclose(exported, source, atol=1e-4)


def test_worker_processes_write_the_same_file(pair, planted, tmp_path, monkeypatch):
    predict = ["predict", pair[1], planted / "new.csv", "--probabilities", "--evidence", "--out"]
    monkeypatch.setattr("aspectkit.features.tables._columns._PART_ROWS", 30)
    cli(*predict, tmp_path / "here.csv")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr("aspectkit.pipeline.commands._predict._ROWS_A_WORKER", 50)
    monkeypatch.setattr("aspectkit.pipeline.system._system.System.scores", None)  # in this process alone
    cli(*predict, tmp_path / "there.csv")
    assert (tmp_path / "here.csv").read_bytes() == (tmp_path / "there.csv").read_bytes()


def test_an_export_reports_and_blends_like_any_model(pair, model, tmp_path):
    cli("report", pair[1], "--out", tmp_path / "r.html")
    cli("blend", pair[1], model, "--out", tmp_path / "blend")
    assert aspectkit.load(tmp_path / "blend").predict("菜很难吃")["口味"][0] == "差评"


def test_bert_in_int8_is_near_its_source_and_owes_nothing_to_other_reviews(planted, tiny_bert, tmp_path):
    settings = TINY | {"bert.model": str(tiny_bert), "bert.int8": False, "folds.count": 1}
    source = aspectkit.fit(planted / "train.csv", preset="bert", settings=settings)
    source.save(tmp_path / "a")
    cli("export", tmp_path / "a", "--out", tmp_path / "b")
    graph = onnx.load(tmp_path / "b" / "members" / "bert" / "bert-0.onnx").graph
    assert "DynamicQuantizeMatMul" in {node.op_type for node in graph.node}
    texts, exported = ["菜很好吃。店员冷漠。", "价钱昂贵" * 40], aspectkit.load(tmp_path / "b")
    np.testing.assert_allclose(exported.predict_proba(texts), source.predict_proba(texts), atol=0.02)
    np.testing.assert_allclose(exported.predict_proba(texts)[:1], exported.predict_proba(texts[0]), atol=1e-5)


def test_int8_keeps_the_small_channels_beside_a_huge_one(tmp_path):
    from transformers import BertConfig, BertModel

    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 256}
    bert, pieces = (
        BertModel(BertConfig(vocab_size=50, initializer_range=0.2, **sizes)).eval(),
        torch.randint(50, (2, 1, 20)),
    )
    with torch.no_grad():
        norm, wide = bert.encoder.layer[0].attention.output.LayerNorm, bert.encoder.layer[0].intermediate.dense
        norm.bias[0], wide.weight[:, 0] = 300, 0
        bert.encoder.layer[0].output.dense.bias[0] = -300
        expected = bert(pieces[1]).last_hidden_state.numpy()
    write_encoder(States([bert]), tmp_path / "bert.onnx", [pieces[0].numpy()])
    found = open_session(tmp_path / "bert.onnx").run(None, {"pieces": pieces[1].numpy()})[0]
    assert np.abs(found - expected).mean() < 0.08


def test_nothing_is_exported_over_its_source_or_twice(pair, tmp_path):
    assert "would be lost" in refusal("export", pair[0], "--out", pair[0])
    assert "has been exported" in refusal("export", pair[1], "--out", tmp_path / "again")


@pytest.mark.parametrize(("family", "tune"), [("bert", "all"), ("deberta-v2", 1)])
def test_a_fine_tuned_model_is_exported_with_its_adapters(family, tune, planted, tiny_bert, tmp_path):
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    relative = {"relative_attention": True, "position_buckets": 16, "pos_att_type": ["c2p", "p2c"]}
    settings = AutoConfig.for_model(family, vocab_size=200, **sizes, **relative)
    AutoModel.from_config(settings).save_pretrained(shutil.copytree(tiny_bert, tmp_path / "bert"))
    training = {"folds.count": 2, "jobs": 1, "training.max_steps": 6, "training.rate": 0.05, "bert.rate": 0.05}
    source = aspectkit.fit(
        planted / "train.csv",
        preset="auto",
        settings=training | {"bert.model": str(tmp_path / "bert"), "bert.tune": tune},
    )
    source.save(tmp_path / "a")
    cli("export", tmp_path / "a", "--out", tmp_path / "b", "--no-int8")
    texts = ["菜很好吃。店员冷漠。", "", "😊", "价钱昂贵。" * 40]
    np.testing.assert_allclose(
        aspectkit.load(tmp_path / "b").predict_proba(texts), source.predict_proba(texts), atol=1e-4
    )


def test_the_reader_is_exported_with_its_adapters_and_evidence(tiny_bert, tmp_path):
    """On a shallow stand-in for its encoder, since the real one takes gigabytes to export."""
    encoder = AutoModel.from_config(AutoConfig.for_model("bert", vocab_size=200, num_hidden_layers=ADAPTED_LAYERS + 1))
    signature(SimpleNamespace(model=encoder.requires_grad_(False))).copy_(read_weights(SHIPPED)["signature"])
    encoder.save_pretrained(shutil.copytree(tiny_bert, tmp_path / "encoder"))
    settings = options({"vectors.encoder": tmp_path / "encoder", "bert.int8": "false"})
    (tmp_path / "aspects.toml").write_text('[aspects."口味"]\n[aspects."服务"]\n[aspects."价格"]\n', encoding="utf-8")
    cli("train", "--describe", tmp_path / "aspects.toml", "--out", tmp_path / "a", *settings)
    cli("export", tmp_path / "a", "--out", tmp_path / "b", "--no-int8")
    texts = ["菜很好吃。店员冷漠。", "", "好", "价钱昂贵。" * 40]
    source, exported = (read_system(tmp_path / name, "cpu").predict(texts, evidence=True) for name in "ab")
    np.testing.assert_allclose(exported.probabilities, source.probabilities, atol=2e-3)
    assert np.array_equal(exported.evidence, source.evidence)


def test_a_network_that_is_damaged_or_reaches_outside_its_folder_is_refused(pair, tmp_path):
    """By ONNX Runtime itself: whoever changes a file can change the manifest's hashes too."""
    folder = shutil.copytree(pair[1] / "members" / "fast", tmp_path / "member")
    file = folder / "network-0.onnx"
    open_session(file)
    network = onnx.load(file)
    weights = max(network.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    (tmp_path / "outside").write_bytes(weights.raw_data)
    (folder / "inside").write_bytes(weights.raw_data)
    cut = file.read_bytes()[:-100]
    onnx.external_data_helper.set_external_data(weights, "inside")
    weights.ClearField("raw_data")
    file.write_bytes(network.SerializeToString())
    open_session(file)
    weights.external_data[0].value = "../outside"
    for content in (network.SerializeToString(), cut):
        file.write_bytes(content)
        with pytest.raises(aspectkit.InputError, match=r"network-0\.onnx: missing or damaged"):
            open_session(file)
