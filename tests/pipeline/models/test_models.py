"""Training models of aspects. What every model must do is in test_contract.py."""

import gc
import json
import shutil
import weakref

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from support import TINY, cli, options, refusal, shared, write_csv

import aspectkit
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.pipeline.encoders._encoder import Encoder
from aspectkit.pipeline.models._trainer import Trainer
from aspectkit.pipeline.nn._network import Network

LEARNS = TINY | {
    "folds.count": 1,
    "training.epochs": 14,
    "training.rate": 0.01,
    "training.batch": 8,
    "network.dropout": 0.05,
}
TEXTS = ["菜很好吃。店员冷漠。", "", "价钱昂贵", "😊", "　", "第一位客人。" * 30]


def test_windows_cover_every_word_and_fit_the_encoder(tiny_bert):
    bert = Encoder(str(tiny_bert), window=10)
    document = Segmenter("jieba").segment("菜很好吃。店员热情。味道很棒。" + "客人" * 20)
    windows = bert.windows(document)
    assert bert.tokenizer.decode(windows[0].pieces, False).replace(" ", "") == "[CLS]菜很好吃。店员热情。[SEP]"
    assert max(len(window.pieces) for window in windows) == 12
    assert set(np.concatenate([window.words for window in windows])) == {-1, *range(len(document.words))}


def test_only_the_top_layers_are_tuned_and_stored_for_each_fold(planted, tiny_bert, tmp_path):
    from safetensors.numpy import load_file

    settings = TINY | {"bert.model": str(tiny_bert), "bert.tune": 1, "training.max_steps": 5}
    aspectkit.fit(planted / "train.csv", preset="bert", settings=settings).save(tmp_path / "m")
    weights = load_file(tmp_path / "m" / "members" / "bert" / "network-0.safetensors")
    assert {name.split(".")[3] for name in weights if name.startswith("transformer.")} == {"1"}
    name = "encoder.layer.1.output.dense.weight"
    assert not np.array_equal(weights[f"transformer.{name}"], load_file(tiny_bert / "model.safetensors")[name])


def test_a_seed_repeats_and_an_interrupted_fold_goes_on(planted, tmp_path, monkeypatch):
    def train(name, code=0, **more):
        settings = TINY | {"folds.count": 1, "training.epochs": 4, "upsample.rare": 0.4} | more
        cli(
            "train",
            planted / "train.csv",
            "--out",
            tmp_path / name,
            "--preset",
            "competition",
            *options(settings),
            code=code,
        )
        return code or aspectkit.load(tmp_path / name).predict_proba(TEXTS).to_numpy()

    whole, step, steps = train("whole"), Trainer._step, []
    assert not np.array_equal(train("other", seed=1), whole)

    def stumble(self, *arguments):
        steps.append(self.state.epoch)
        if steps.count(2) == 2 and steps[-1] == 2:
            raise KeyboardInterrupt
        return step(self, *arguments)

    monkeypatch.setattr(Trainer, "_step", stumble)
    train("cut", code=130)
    done = len(steps)
    assert np.array_equal(train("cut"), whole)
    assert steps[done] == 2


def test_a_loss_that_is_not_finite_stops_with_a_message_and_the_last_checkpoint(planted, tmp_path, monkeypatch):
    loss, factors = Network.loss, iter([*[1] * 6, float("nan")])
    monkeypatch.setattr(Network, "loss", lambda self, batch: loss(self, batch) * next(factors, 1))
    train = ["train", planted / "train.csv", "--out", tmp_path / "m", *options(TINY)]
    assert "not finite at step 7" in cli(*train, code=1).err
    assert not (tmp_path / "m").exists()
    assert list(tmp_path.glob(".m.work/fast/fold-0/checkpoint.safetensors"))
    cli(*train)
    assert np.isfinite(aspectkit.load(tmp_path / "m").predict_proba(TEXTS)).all(axis=None)


def test_a_student_learns_from_its_teacher_what_its_labels_lack(model, planted, tmp_path):
    few = tmp_path / "few.csv"
    pd.read_csv(planted / "train.csv").head(12).to_csv(few, index=False)
    test, train = (
        pd.read_csv(planted / "test.csv"),
        ["train", few, "--unlabelled", planted / "new.csv", *options(LEARNS)],
    )
    cli(*train, "--out", tmp_path / "alone")
    cli(*train, "--out", tmp_path / "taught", "--teacher", model)
    alone, taught = (aspectkit.load(tmp_path / name).predict(test) == test.iloc[:, 4:] for name in ("alone", "taught"))
    assert taught.to_numpy().mean() > max(0.85, alone.to_numpy().mean())
    assert "--unlabelled" in refusal("train", few, "--out", tmp_path / "none", "--teacher", model, *options(TINY))


def test_an_encoders_int8_copy_is_freed_before_the_folds_start(planted, tiny_bert, monkeypatch):
    embed, fit, copies, alive = Encoder.embed, Trainer.fit, [], []

    def watched_embed(self, documents):
        copies.append(weakref.ref(self.quick))
        return embed(self, documents)

    def watched_fit(self, *arguments):
        gc.collect()
        alive.extend(copy() is not None for copy in copies)
        return fit(self, *arguments)

    monkeypatch.setattr(Encoder, "embed", watched_embed)
    monkeypatch.setattr(Trainer, "fit", watched_fit)
    settings = TINY | {"folds.count": 1, "bert.model": str(tiny_bert)}
    aspectkit.fit(planted / "train.csv", preset="xlm-r", settings=settings)
    assert set(alive) == {False}


def test_an_encoder_teaches_in_int8_and_predicts_in_fp32(planted, tiny_bert, tmp_path, monkeypatch):
    train = ["train", planted / "train.csv", "--unlabelled", planted / "new.csv", *options(TINY | {"folds.count": 1})]
    cli(*train, "--preset", "bert", "--set", f"bert.model={tiny_bert}", "--out", tmp_path / "teacher")
    embed, rounded = Encoder.embed, []
    monkeypatch.setattr(Encoder, "embed", lambda self, texts: rounded.append(self.int8) or embed(self, texts))
    cli(*train, "--teacher", tmp_path / "teacher", "--out", tmp_path / "student")
    assert set(rounded) == {True}
    aspectkit.load(tmp_path / "teacher").predict("菜很好吃")
    assert rounded[-1] is False


def test_paper_reads_rare_words_as_one_and_stops_at_its_limit(planted, tmp_path):
    settings = TINY | {"folds.count": 1, "elmo.size": "cpu", "text.max_words": 6, "text.min_count": 5}
    aspectkit.fit(planted / "train.csv", preset="paper", settings=settings).save(tmp_path / "m")
    model = aspectkit.load(tmp_path / "m")
    start = "店员冷漠。店员冷漠。"
    texts = ["店员鲸鱼", "店员沙漠", "店员冷漠", start + "菜很好吃", start + "价钱昂贵"]
    rare, other_rare, common, long, other_long = model.predict_proba(texts).to_numpy()
    np.testing.assert_allclose(rare, other_rare, atol=1e-6)
    np.testing.assert_allclose(long, other_long, atol=1e-6)
    assert np.abs(rare - common).max() > 1e-5
    with safe_open(tmp_path / "m" / "members" / "paper" / "network-0.safetensors", "np") as weights:
        assert not [name for name in weights.keys() if "polarity" in name]  # noqa: SIM118


@pytest.mark.parametrize("preset", ["linear", "fast", "competition"])
def test_thin_labels_train_with_a_warning(tmp_path, preset):
    rows = [
        ["text", "taste", "noise", "price"],
        *([f"第{n}次来，很好吃", n % 2, -2, -2 + 3 * (n == 0)] for n in range(12)),
    ]
    train, valid = write_csv(tmp_path / "a.csv", rows), write_csv(tmp_path / "b.csv", [rows[0], ["难吃", -1, -2, -2]])
    result = cli(
        "train",
        train,
        "--valid",
        valid,
        "--out",
        tmp_path / "m",
        "--preset",
        preset,
        *options(TINY | {"folds.count": 5}),
    )
    assert "only 12 labelled reviews" in result.err
    assert "no training review mentions noise" in result.err
    assert aspectkit.load(tmp_path / "m").predict("很吵")["noise"][0] == -2


@pytest.mark.parametrize(("file", "rows", "aspects"), [("asap/train_sample.csv", 100, 18), ("mams/val.xml", 400, 8)])
def test_public_files_train_as_they_are(tmp_path, file, rows, aspects):
    cli("train", shared(file), "--preset", "linear", "--out", tmp_path / "m", *options(TINY))
    cli("predict", tmp_path / "m", shared(file), "--out", tmp_path / "p.csv")
    card = json.loads(cli("evaluate", shared(file), tmp_path / "p.csv", "--json").out)
    assert (card["rows"], len(card["aspects"]), len(card["classes"])) == (rows, aspects, 4)
    assert card["macro_f1"] > 0.4  # one label for all rows gives about 0.2


def damage_weights(folder):
    weights = folder / "members" / "competition" / "network-1.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])


def damage_unlisted_weights(folder):
    """The first formats listed no hashes."""
    damage_weights(folder)
    manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
    (folder / "manifest.json").write_text(json.dumps(manifest | {"files": None}), encoding="utf-8")


def raise_version(folder):
    manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
    (folder / "manifest.json").write_text(json.dumps(manifest | {"version": 99}), encoding="utf-8")


def link_weights_out(folder):
    weights = folder / "members" / "competition" / "network-1.safetensors"
    weights.symlink_to(weights.rename(folder.parent / "outside"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (damage_weights, r"network-1\.safetensors: missing or damaged, or from another"),
        (damage_unlisted_weights, r"network-1\.safetensors: missing or damaged \("),
        (raise_version, "Upgrade aspectkit"),
        (link_weights_out, "leads out of"),
    ],
)
def test_damaged_and_newer_models_are_refused(change, message, finished_run, tmp_path):
    folder = shutil.copytree(finished_run[0] / "cv_folds" / "model", tmp_path / "m")
    change(folder)
    with pytest.raises(aspectkit.InputError, match=message):
        aspectkit.load(folder)


def test_statements_are_spliced_in_with_their_labels_until_the_last_epoch(monkeypatch):
    texts = [f"第{row}次来吃饭。坐了{row * 7}分钟就走了。" for row in range(60)]
    frame = pd.DataFrame({"content": texts, "environment_noise": [-1, 1] + [-2] * 58, "dish_taste": [1, -1] * 30})
    batches, loss = [], Network.loss
    monkeypatch.setattr(Network, "loss", lambda network, batch: batches.append(batch) or loss(network, batch))
    settings = TINY | {"folds.count": 1, "folds.merge": False, "training.batch": 100}
    aspectkit.fit(frame, preset="fast", settings=settings, verbose=False)
    spliced, plain = batches
    complaints = [batch.targets[:, 0, 1] == 1 for batch in batches]
    assert complaints[0].sum() > 5 > complaints[1].sum()
    assert spliced.lengths[complaints[0]].median() > plain.lengths.max()
    assert spliced.targets[:, 1].sum(0).equal(plain.targets[:, 1].sum(0))
