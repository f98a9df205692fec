"""One suite that every preset of both tasks passes, with a few variants of their settings."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support import TINY, cli, read_jsonl, refusal

import aspectkit
from aspectkit.pipeline.settings._presets import LABEL_PRESETS, PRESETS

pytestmark = pytest.mark.filterwarnings("ignore:.*language that the model cannot read")  # some of TEXTS

LEARNS = TINY | {"folds.count": 1, "training.rate": 0.01, "training.batch": 8, "network.dropout": 0.05}
ONLY_BERT = {"vectors.enabled": False, "bert.window": 12}
DECODER = {"training.rate": 0.005, "training.epochs": 20, "elmo.max_steps": 40}
TREE = {"tree.enabled": True, "tree.width": 4, "tree.beam": 2}
ASPECTS = {name: (name, {}) for name in PRESETS if name not in ("reader", "student")} | {
    "competition": ("competition", DECODER),
    "paper": ("paper", DECODER | {"training.decay_every": 5, "elmo.negatives": 64, "elmo.batch_words": 512}),
    "bert": ("bert", ONLY_BERT),
    "auto": ("auto", {"bert.window": 12, "bert.rate": 0.003, "training.epochs": 22}),
    "best": ("best", {"bert.window": 12}),
    "unlike members": ("best", {"training.epochs": 2, "members.bert.bert.window": 12, "members.linear": {}}),
    "rbagc": ("rbagc", {"bert.window": 12}),
    "xlm-r": ("xlm-r", {"bert.window": 12}),
    "top layer of bert": (
        "bert",
        ONLY_BERT
        | {"bert.tune": 1, "network.head": "decoder", "upsample.enabled": True, "upsample.rare": 0.4}
        | {"training.epochs": 24},
    ),
    "all of bert": ("bert", {"bert.tune": "all"}),
}
LABEL_SETS = {name: (name, {}) for name in LABEL_PRESETS} | {
    "best": ("best", {"folds.count": 2, "training.epochs": 3, "network.encoder": "none", "bert.tune": 1}),
    "wsabie": ("wsabie", {"folds.count": 3, "training.rate": 0.003}),
    "k-wsabie": ("k-wsabie", {"folds.count": 3, "training.rate": 0.003}),
    "tree": ("attentionxml", TREE),
    "sampled labels": ("attentionxml", {"labels.sample": 3, "labels.names": False, "labels.own_outputs": False}),
    "directed graph in a tree": ("rbagc", TREE | {"graph.directed": True, "graph.neighbours": 3, "training.epochs": 6}),
}
TEXTS = ["菜很好吃。店员冷漠。", "", "价钱昂贵", "😊", "　", "第一位客人。" * 30]
TEXTS += ["the soup again, the waiter again", "the car again", "汤", "visit 1 2, " * 40 + "the bill again"]


def over(**tasks):
    cases = [(task, name) for task, names in tasks.items() for name in names]
    return pytest.mark.parametrize("fitted", cases, indirect=True, ids=" ".join)


every_model = over(aspects=ASPECTS, labels=LABEL_SETS)
models_of_aspects = over(aspects=ASPECTS)
models_of_label_sets = over(labels=LABEL_SETS)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The models so far, and the cache that they share."""
    return {}, tmp_path_factory.mktemp("cache")


@pytest.fixture
def fitted(request, trained, planted, tagged, tiny_bert):
    models, cache = trained
    task, name = request.param
    if request.param not in models:
        file, cases, defaults = {
            "aspects": (planted / "train.csv", ASPECTS, {"training.epochs": 14}),
            "labels": (tagged / "train.jsonl", LABEL_SETS, {"training.epochs": 12, "bert.window": 24}),
        }[task]
        preset, settings = cases[name]
        settings = LEARNS | defaults | settings | {"bert.model": str(tiny_bert)}
        models[request.param] = aspectkit.fit(file, preset=preset, settings=settings, cache=cache)
    return models[request.param]


def texts_for(model):
    """The models of label sets have learnt English, and refuse a batch that is mostly Chinese."""
    return TEXTS if model.aspects else [TEXTS[0], "", "😊", "　", *TEXTS[6:]]


def table(model, texts):
    """A row of probabilities for each text."""
    frame = model.predict_proba(texts)
    if model.aspects:
        return frame.to_numpy()
    frame = frame.pivot(columns="label", values="probability")
    return frame.reindex(range(len(texts)), columns=model.classes).fillna(0).to_numpy()


@every_model
def test_it_learns_the_planted_task(fitted, planted, tagged):
    if fitted.aspects:
        test = pd.read_csv(planted / "test.csv")
        score = (fitted.predict(test) == test[list(fitted.aspects)]).to_numpy().mean()
    else:
        test = pd.DataFrame(read_jsonl(tagged / "test.jsonl"))
        pairs = [(set(a), set(b)) for a, b in zip(fitted.predict(test)["labels"], test["labels"], strict=True)]
        score = sum(2 * len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)
    assert score > 0.9


@every_model
def test_a_moved_model_scores_the_same(fitted, tmp_path):
    texts = texts_for(fitted)
    fitted.save(tmp_path / "a")
    shutil.move(tmp_path / "a", tmp_path / "b")
    moved = aspectkit.load(tmp_path / "b")
    np.testing.assert_allclose(table(moved, texts), table(fitted, texts), atol=1e-6 if fitted.aspects else 1e-5)


@every_model
def test_a_text_scores_alone_as_in_any_batch(fitted):
    texts = texts_for(fitted)
    together = table(fitted, texts)
    tolerance = 2e-4 if fitted.aspects else 5e-4
    assert np.isfinite(together).all()
    np.testing.assert_allclose(table(fitted, texts[::-1])[::-1], together, atol=tolerance)
    np.testing.assert_allclose(np.vstack([table(fitted, [text]) for text in texts]), together, atol=tolerance)


@every_model
def test_traditional_characters_score_as_simplified(fitted):
    assert np.array_equal(table(fitted, ["店員熱情，第１批"]), table(fitted, ["店员热情，第1批"]))


@models_of_aspects
def test_empty_text_mentions_nothing(fitted):
    assert (fitted.predict(["", "　", None, '""']) == "未提及").all(axis=None)
    assert fitted.predict([]).shape == (0, 3)


@models_of_aspects
def test_the_end_of_a_long_review_counts(fitted):
    good, bad = (
        fitted.predict_proba("第一位客人。" * 400 + end)["口味", "差评"][0] for end in ("菜很好吃。", "菜很难吃。")
    )
    assert bad == good if fitted._system.preset == "paper" else bad > good  # the published system stops at 600 words


@models_of_aspects
def test_an_export_scores_as_its_source_or_is_refused(fitted, tmp_path):
    fitted.save(tmp_path / "a")
    if fitted._system.preset in ("linear", "competition", "paper"):
        assert "nothing to export" in refusal("export", tmp_path / "a", "--out", tmp_path / "b")
        return
    cli("export", tmp_path / "a", "--out", tmp_path / "b", "--no-int8")
    exported, expected = aspectkit.load(tmp_path / "b"), aspectkit.load(tmp_path / "a").predict_proba(TEXTS)
    shutil.rmtree(tmp_path / "a")
    # A frozen encoder's vectors pass through fp16 in torch, and not in the export.
    tolerance = 5e-3 if fitted._system.preset in ("bert", "rbagc", "xlm-r", "best") else 1e-5
    np.testing.assert_allclose(exported.predict_proba(TEXTS), expected, atol=tolerance)
    alone = np.vstack([exported.predict_proba(text) for text in TEXTS])
    np.testing.assert_allclose(alone, exported.predict_proba(TEXTS), atol=1e-5)


@models_of_label_sets
def test_empty_text_has_no_labels(fitted):
    assert fitted.predict(["", "　", None])["labels"].tolist() == [[], [], []]
    assert fitted.predict([]).shape == (0, 1)
    assert fitted.predict_proba([]).shape == (0, 2)


@models_of_label_sets
def test_the_evidence_is_the_telling_clause(fitted):
    found = fitted.evidence("visit 1 7, the garage again, the rude again").set_index("label")["clause"]
    assert found.to_dict() == {"parking": "the garage again", "staff": "the rude again"}
