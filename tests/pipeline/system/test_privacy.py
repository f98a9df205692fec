"""A model that is shared holds nothing of a person."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support import ROOT, TINY, cli, options

import aspectkit
from aspectkit.pipeline.system._saved_model import read_diagnostics
from aspectkit.pipeline.tasks._held_out import HeldOut

PHONE = "13812345678"


def holding(folder, secret):
    spellings = [secret.encode(), secret.encode("utf-32-le")]
    files = (file for file in folder.rglob("*") if file.is_file())
    return [file.name for file in files if any(spelling in file.read_bytes() for spelling in spellings)]


@pytest.mark.parametrize("preset", ["linear", "bert"])
def test_quotes_ids_paths_and_phone_numbers_stay_out_of_a_model(planted, tiny_bert, tmp_path, preset):
    rows = pd.read_csv(planted / "train.csv")
    rows["评论"] += np.where(rows.index % 3, "", f"请联系{PHONE}")
    rows["口味"] = rows["口味"].where(rows.index % 10 > 0, "差评")
    rows.assign(id=[f"customer-{row}" for row in rows.index]).to_csv(tmp_path / "private.csv", index=False)
    (tmp_path / "words.txt").write_text("很好吃", encoding="utf-8")
    paths = {"text.dictionary": tmp_path / "words.txt", "bert.model": tiny_bert}
    cli("train", tmp_path / "private.csv", "--preset", preset, "--out", tmp_path / "m", *options(TINY | paths))

    quote = read_diagnostics(tmp_path / "m")["suspects"][0]["text"]
    for secret in (quote, PHONE, "customer-", "private.csv", str(tmp_path), str(tiny_bert)):
        assert holding(tmp_path / "m", secret) == [], secret
    assert HeldOut.load(tmp_path / "m").ids[0] == "customer-0"
    shutil.move(tmp_path / "m", tmp_path / "shared")
    assert read_diagnostics(tmp_path / "shared")["suspects"] == []
    cli("report", tmp_path / "shared", "--out", tmp_path / "report.html")


def test_an_earlier_model_is_saved_and_exported_clean(tmp_path):
    earlier = ROOT / "tests" / "stored" / "0.3-late" / "models" / "passages"
    quote = read_diagnostics(earlier)["suspects"][0]["text"].strip('"')[:12]
    assert holding(earlier, quote) == ["diagnostics.json"]
    aspectkit.load(earlier).save(tmp_path / "saved")
    cli("export", earlier, "--out", tmp_path / "exported")
    for name in ("saved", "exported"):
        assert holding(tmp_path / name, quote) == []
        before, after = (
            aspectkit.load(folder).predict_proba("菜很好吃，有点贵") for folder in (earlier, tmp_path / name)
        )
        np.testing.assert_allclose(after, before, atol=1e-5)
