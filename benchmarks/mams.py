"""Polarity accuracy for the gold categories of MAMS: python benchmarks/mams.py [val|test]

Settings are chosen on `val`; `test` is for the final figure.
"""

import numpy as np
from common import CACHE, DATA, WORK, aspectkit, assignments, chosen, once, read_corpus, with_interval
from scipy.stats import binomtest

from aspectkit import load

MAMS, MODEL = DATA / "mams", WORK / "mams"
SETTINGS = ["vectors.enabled=false"]


def main() -> None:
    train = ("train", MAMS / "train.xml", "--preset", "bert", "--out", MODEL, "--cache", CACHE)
    once("mams", lambda: aspectkit(*train, *assignments(SETTINGS)))
    for split in chosen(["val", "test"]):
        gold = read_corpus(MAMS / f"{split}.xml")
        probabilities = load(MODEL).predict_proba(gold.texts).to_numpy().reshape(len(gold), *gold.schema.shape)
        right = (probabilities[..., 1:].argmax(-1) + 1 == gold.labels)[gold.labels > 0]
        interval = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
        print(f"{split}: accuracy {with_interval(float(np.mean(right)), interval)} on {len(right)} categories")


if __name__ == "__main__":
    main()
