import os
import random
import shutil

import pytest
import torch
from hypothesis import settings
from support import SAMPLE, TINY, cli, options, tagged_rows, write_csv, write_jsonl

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"  # for the commands that the tests start

CLAUSES = {
    "口味": {"好评": ["菜很好吃", "味道很棒"], "差评": ["菜很难吃", "味道糟糕"]},
    "服务": {"好评": ["店员热情", "招待周到"], "差评": ["店员冷漠", "招待粗鲁"]},
    "价格": {"好评": ["价钱便宜", "收费实惠"], "差评": ["价钱昂贵", "收费离谱"]},
}


def planted_rows(count, seed):
    """An analyst's table, in which each label is given away by one clause."""
    rng = random.Random(seed)
    rows = [["门店", "日期", "星级", "评论", *CLAUSES]]
    for number in range(count):
        labels = [rng.choice(["好评", "差评", "未提及"]) for _ in CLAUSES]
        parts = [rng.choice(CLAUSES[a][label]) for a, label in zip(CLAUSES, labels, strict=True) if label != "未提及"]
        parts.append(f"第{seed}批{number}号客人")
        rng.shuffle(parts)
        day = f"2025-0{rng.randint(1, 6)}-15"
        rows.append([rng.choice("甲乙丙"), day, rng.randint(1, 5), "。".join(parts) + "。", *labels])
    return rows


@pytest.fixture(scope="session", autouse=True)
def reports_without_the_encoder():
    """Where it is installed, it would slow every report down, and make the result depend on the machine."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("aspectkit.pipeline.report.findings._problems.is_installed", lambda name: False)
        yield


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    write_csv(folder / "train.csv", planted_rows(160, 1))
    write_csv(folder / "test.csv", planted_rows(60, 2))
    write_csv(folder / "new.csv", [row[:4] for row in planted_rows(200, 3)])
    return folder


@pytest.fixture(scope="session")
def model(planted, tmp_path_factory):
    """A linear model of the planted table: quick to load, and right."""
    out = tmp_path_factory.mktemp("model") / "model"
    cli("train", planted / "train.csv", "--out", out, "--preset", "linear", *options(TINY))
    return out


@pytest.fixture(scope="session")
def tagged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagged")
    write_jsonl(folder / "train.jsonl", tagged_rows(200, 1))
    write_jsonl(folder / "test.jsonl", tagged_rows(50, 2))
    return folder


@pytest.fixture(scope="session")
def tag_model(tagged):
    cli("train", tagged / "train.jsonl", "--out", tagged / "model", *options(TINY))
    return tagged / "model"


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return out, cli("run", SAMPLE, "--out", out, *options(TINY))


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    characters = sorted({character for row in planted_rows(160, 1) for character in row[3]})
    vocabulary = {word: n for n, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters])}
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=len(vocabulary), max_position_embeddings=64, **sizes)).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert errors == []
