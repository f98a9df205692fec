"""The `fast` preset's score against the number of labelled rows: python benchmarks/learning_curve.py [ROWS ...]

A row is one network, not five. The rows left out are still given as unlabelled text, so only the labels differ.
"""

from functools import partial
from typing import Any

import numpy as np
from common import (
    CACHE,
    TEST,
    TRAIN,
    UNLABELLED,
    WORK,
    aspectkit,
    chosen,
    once,
    read_corpus,
    score,
    with_interval,
    write_corpus,
)


def measure(rows: int) -> dict[str, Any]:
    corpus, folder = read_corpus(TRAIN), WORK / "curve" / str(rows)
    part = write_corpus(folder / "train.csv", corpus.take(np.random.default_rng(0).permutation(len(corpus))[:rows]))
    text = ("--unlabelled", UNLABELLED, "--unlabelled", TRAIN)
    one_network = ("--set", "folds.count=1", "--set", "folds.merge=false")
    aspectkit("train", part, *text, "--out", folder / "model", "--cache", CACHE, *one_network)
    aspectkit("predict", folder / "model", TEST, "--out", folder / "predictions.csv")
    return score(folder / "predictions.csv")


if __name__ == "__main__":
    print("| Labelled rows | Test score |\n|---|---|")
    for size in chosen(["250", "500", "1000", "2850"]):
        row = once(f"curve-{size}", partial(measure, int(size)))
        print(f"| {int(size):,} | {with_interval(row['score'], row['interval'])} |", flush=True)
