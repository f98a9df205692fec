"""Flat `attentionxml` beside its tree, as labels grow: python benchmarks/label_scaling.py [1000|10000|100000]

The data are generated, and training stops after a few steps, so no score means anything. The peak memory of the whole
`train` command is set beside what one dense array would take.
"""

import json
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import chosen, once
from label_sets import HERE, train

from aspectkit.pipeline.runtime._allocator import tune_memory
from aspectkit.pipeline.system._saved_model import read_system

ROWS, HELD_OUT, PREDICTED, WORDS = 50_000, 50, 200, 2000
KINDS = ("flat", "tree")
SETTINGS = ["training.max_steps=10", "vectors.budget=200000"]


def generate(path: Path, rows: int, count: int) -> list[str]:
    """A row has two labels, each of which always brings the same six words."""
    rng = np.random.default_rng(rows)
    words = np.random.default_rng(0).integers(WORDS, size=(count, 6))
    sets = rng.permutation(2 * ROWS).reshape(ROWS, 2)[:rows] % count
    texts = [" ".join(f"w{word}" for word in words[labels].ravel()) for labels in sets]
    lines = (
        json.dumps({"text": text, "labels": [f"t{n}" for n in labels]})
        for text, labels in zip(texts, sets, strict=True)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines), encoding="utf-8")
    return texts


def trained(count: int, kind: str) -> dict[str, float]:
    folder, settings = HERE / f"scaling-{count}", [*SETTINGS, f"tree.enabled={str(kind == 'tree').lower()}"]
    generate(folder / "train.jsonl", ROWS, count)
    generate(folder / "valid.jsonl", HELD_OUT, count)
    return train(folder / "train.jsonl", folder / kind, "attentionxml", settings, folder / "valid.jsonl")


def milliseconds(count: int, kind: str) -> float:
    folder = HERE / f"scaling-{count}"
    system, texts = read_system(folder / kind, "cpu"), generate(folder / "new.jsonl", PREDICTED, count)
    system.probabilities(texts[:5])
    began = time.monotonic()
    system.probabilities(texts)
    return 1000 * (time.monotonic() - began) / len(texts)


if __name__ == "__main__":
    tune_memory()
    print("| Labels | Flat, ms a text | Tree | Flat, peak GB | Tree | Rows by labels, GB | Labels by labels |")
    print("|---" * 7 + "|")
    for size in map(int, chosen(["1000", "10000", "100000"])):
        costs = [once(f"label-scaling-{size}-{kind}", partial(trained, size, kind)) for kind in KINDS]
        figures = (*(milliseconds(size, kind) for kind in KINDS), *(cost["gigabytes"] for cost in costs))
        cells = " | ".join(f"{figure:.3g}" for figure in (*figures, 4e-9 * ROWS * size, 4e-9 * size**2))
        print(f"| {size:,} | {cells} |", flush=True)
