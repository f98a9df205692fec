"""Real training steps of the `paper` preset, ELMo included, on 100 sample reviews: python benchmarks/paper_steps.py"""

import json
import shutil

from common import ASPECTKIT, WORK, assignments, measured, read_corpus, write_corpus
from safetensors.numpy import load_file

from aspectkit.pipeline.data._data_folder import SAMPLE

if __name__ == "__main__":
    folder = WORK / "paper"
    shutil.rmtree(folder, ignore_errors=True)
    rows = write_corpus(folder / "train.csv", read_corpus(SAMPLE / "train.csv").take(range(100)))
    settings = assignments(["folds.count=1", "elmo.max_steps=2", "elmo.batch_words=512", "training.max_steps=4"])
    cost = measured(*ASPECTKIT, "train", rows, "--preset", "paper", "--out", folder / "model", *settings)
    for name in ("elmo", "network-0"):
        weights = load_file(folder / "model" / "members" / "paper" / f"{name}.safetensors")
        print(f"{name}: {sum(array.size for array in weights.values()) / 1e6:.1f} million weights")
    print(json.loads((folder / "model" / "diagnostics.json").read_text(encoding="utf-8"))["curves"], cost)
