import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, cli, options, refusal, shared

import aspectkit
from aspectkit.features.text import _ltp
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.text._text import MAX_SENTENCE_WORDS, clauses, normalise
from aspectkit.features.text._vocabulary import Vocabulary

SEGMENTED = "味道 很 好 ， 服务 热情 。\n上菜 很 快 ， 下次 还 来 。\n价格 不 贵 。\n" * 10


@pytest.fixture(scope="module")
def ltp_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ltp")
    (folder / "text.txt").write_text(SEGMENTED, encoding="utf-8")
    cli("segmenter", "train", folder / "text.txt", "--out", folder / "model")
    return folder / "model"


@pytest.fixture
def no_hub(monkeypatch):
    def refuse(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr("aspectkit.support._hub._answers", lambda endpoint: True)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)


@pytest.mark.parametrize("kind", ["jieba", "chars", "ltp"])
@given(
    text=st.text(st.sampled_from('等了45分钟，人均3.5元。wiFi快\n\r 　"體ＡİΣﬁ😊\u200b') | st.characters(), max_size=30)
)
def test_words_cover_the_text_and_offsets_fit_the_original(ltp_folder, kind, text):
    document = Segmenter.named(str(ltp_folder) if kind == "ltp" else kind).segment(text)
    assert len(document.text) == len(text)
    assert "".join(document.words) == "".join(document.text.lower().split())
    assert tuple(document.text.lower()[start:end] for start, end in document.offsets()) == document.words
    assert sum(document.sentences(), ()) == document.words


def test_script_and_width_are_folded():
    assert normalise("服務很好，ＷｉＦｉ１２８元") == "服务很好，WiFi128元"
    assert normalise('"好吃\n太贵 不来"') == " 好吃。太贵，不来 "


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("好  \r\n\n差", "好  。\n\n差"),
        ("好！\n差\n\n", "好！\n差\n\n"),
        ("好\u3000 差 ok", "好， 差 ok"),
        ("a\0\ud83d😊", "a  😊"),
        ("", ""),
    ],
)
def test_only_the_first_break_or_space_between_words_becomes_a_mark(text, expected):
    assert normalise(text) == expected


def test_clauses_and_sentences():
    text = "口味4 3.5分，服务差。Good food. Slow!"
    assert [text[start:end] for start, end in clauses(text)] == ["口味4 3.5分", "服务差", "Good food", "Slow"]
    segmenter = Segmenter("chars")
    assert segmenter.segment("好！！差。行").sentences() == [("好", "！", "！"), ("差", "。"), ("行",)]
    assert max(map(len, segmenter.segment("好" * 500).sentences())) == MAX_SENTENCE_WORDS


def test_a_user_dictionary():
    segmenter = Segmenter.named("jieba", ["WiFi", "", "  ", "霸王餐券 3 n"])
    assert "霸王餐券" in segmenter.segment("送了霸王餐券一张").words
    assert segmenter.segment("wi fi太慢").words[:2] == ("wi", "fi")


def test_rare_words_are_unk():
    vocabulary = Vocabulary.build([Segmenter("chars").segment("好" * 5 + "差" * 4)], 5)
    assert (vocabulary.words, vocabulary.counts, vocabulary.number("差")) == (("<unk>", "好"), (4, 5), 0)


def test_ltp_itself_opens_our_model_and_agrees(ltp_folder):
    from ltp import LTP

    text = "味道很好，下次还来。"
    words = Segmenter.named(str(ltp_folder)).segment(text).words
    assert list(words) == LTP(str(ltp_folder)).pipeline(text, tasks=["cws"]).cws
    assert " ".join(words) == "味道 很 好 ， 下次 还 来 。"


def test_the_default_ltp_model_comes_from_the_hub(ltp_folder, monkeypatch, capsys):
    monkeypatch.setattr("aspectkit.support._hub._answers", lambda endpoint: True)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: str(ltp_folder))
    assert str(Segmenter.named("auto")) == "ltp (LTP/legacy)"
    assert "commercial use is paid" in capsys.readouterr().err


def test_only_the_default_ltp_model_gives_way_to_jieba(no_hub, planted, tmp_path):
    train = ["train", planted / "train.csv", "--out", tmp_path / "m", "--preset", "linear", *options(TINY)]
    for name in ("ltp", "LTP/legacy", tmp_path / "missing"):
        assert "could not be downloaded" in refusal(*train, "--set", f"text.segmenter={name}")
    assert cli(*train, "--set", "text.segmenter=auto").err.count("Going on with jieba") == 1
    entry = json.loads((tmp_path / "m" / "manifest.json").read_text(encoding="utf-8"))["members"][0]["segmenter"]
    assert entry["kind"] == "jieba"
    assert "in place of LTP/legacy" in entry["origin"]


def test_a_model_carries_its_ltp_segmenter(ltp_folder, planted, tmp_path):
    fresh = aspectkit.fit(planted / "train.csv", preset="linear", settings=TINY | {"text.segmenter": str(ltp_folder)})
    fresh.save(tmp_path / "m")
    assert (tmp_path / "m" / "members" / "linear" / "ltp.bin").is_file()
    assert np.allclose(aspectkit.load(tmp_path / "m").predict_proba("菜很好吃"), fresh.predict_proba("菜很好吃"))


def test_neural_and_damaged_ltp_models_are_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"nerual": true}')
    with pytest.raises(aspectkit.InputError, match="perceptron"):
        _ltp.locate(str(tmp_path))
    (tmp_path / "config.json").write_text('{"nerual": false, "tasks": {"cws": "cws.bin"}}')
    (tmp_path / "cws.bin").write_text("no model")
    with pytest.raises(aspectkit.InputError, match=r"cws\.bin"):
        _ltp.locate(str(tmp_path))


def test_a_trained_segmenter_generalises(tmp_path):
    data = shared("segmentation")
    result = cli(
        "segmenter",
        "train",
        data / "ud_train.txt",
        "--valid",
        data / "ud_gsdsimp_dev.txt",
        "--epochs",
        2,
        "--out",
        tmp_path,
    )
    assert float(result.out.splitlines()[0].split()[-1]) > 0.85


def test_training_a_segmenter_prints_only_its_result(tmp_path, capfd):
    (tmp_path / "text.txt").write_text(SEGMENTED, encoding="utf-8")
    assert "LTP model" in cli("segmenter", "train", tmp_path / "text.txt", "--out", tmp_path / "model").out
    assert not capfd.readouterr().out


@pytest.mark.parametrize(
    "expected",
    [
        "好吃😋| |服务差😡| |太贵了💸",
        "味道很好[强][强]||服务太差",
        "味道不错| |人均80| |服务差",
        "服务员 态度 很差",
        "服务 不 好",
        "上菜 太 慢 了",
        "环境 很好| |服务 很差",
        "服务很好| |就是不好吃",
        "好吃| |服务差",
        "😋好吃",
        "等了 45 分钟",
        "wifi 太慢",
        "一家人很开心 👨‍👩‍👧| |就是太贵",
        "great food 😋| |rude staff",
        "I ❤️ this place",
    ],
)
def test_clauses_end_at_emoji_and_survive_spaces_between_words(expected):
    text = expected.replace("|", "")
    assert [text[start:end] for start, end in clauses(text)] == expected.split("|")[::2]
