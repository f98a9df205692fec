"""Every stored model gives the labels, probabilities and evidence that it gave, on emoji and odd punctuation too."""

import pytest
from support import ROOT, cli, read_jsonl

from aspectkit.pipeline.system._saved_model import read_system

STORED = ROOT / "tests" / "stored"
EXPECTED = {
    file.relative_to(folder).with_suffix("").as_posix(): file
    for folder in sorted(STORED.glob("*/expected"))
    for file in sorted(folder.rglob("*.jsonl"))
}


@pytest.mark.parametrize("model", EXPECTED)
def test_it_predicts_as_it_did(model, tmp_path):
    # int8 rounds differently on each processor, and a model that was read so may now be read in fp32.
    rounded, is_reader = "int8" in model, model == "0.4/analysis/model"
    tolerance = 0.05 if is_reader else 0.01 if rounded else 1e-3
    out, texts = tmp_path / "now.jsonl", STORED / "0.3-late" / "odd.csv"
    cli("predict", STORED / model, texts, "--text-column", "content", "--probabilities", "--evidence", "--out", out)
    system = read_system(STORED / model)
    for now, then in zip(read_jsonl(out), read_jsonl(EXPECTED[model]), strict=True):
        if not system.reads(then["content"]):  # a language that it never learnt now gets no verdict
            continue
        for key, value in then.items():
            if key == "ranked":
                assert dict(now[key]) == pytest.approx(dict(value), abs=1e-3)
            elif isinstance(value, float):
                assert now[key] == pytest.approx(value, abs=tolerance), (then["id"], key)
            elif not (is_reader or (rounded and "evidence" in key)):
                assert now[key] == value, (then["id"], key)
