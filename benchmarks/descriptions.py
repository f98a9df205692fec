"""Models from a description, beside zero-shot NLI and SetFit: python benchmarks/descriptions.py [ROW ...]

The unlabelled text is that of the training file, and for fsauor of test A too. The NLI model is so slow that it reads
only the test file's first rows, on which ours is then scored as well.
"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import (
    ASPECTKIT,
    DATA,
    TEST,
    TEST_A,
    TRAIN,
    WORK,
    aspectkit,
    chosen,
    measured,
    once,
    read_corpus,
    write_corpus,
)

SCRIPTS = Path(__file__).parent
HERE = WORK / "descriptions"
DOMAINS = DATA / "domains"
# For each: the description, the unlabelled files, the test file, and how many of its rows the NLI model reads.
DATA_SETS = {
    "fsauor": ("restaurants", [TRAIN, TEST_A], TEST, 15),
    "semeval14": (
        SCRIPTS / "descriptions" / "semeval14.toml",
        [DOMAINS / "semeval14" / "train.xml"],
        DOMAINS / "semeval14" / "test.xml",
        150,
    ),
    "cars": (
        SCRIPTS / "descriptions" / "cars.toml",
        [DOMAINS / "cars" / "train.csv"],
        DOMAINS / "cars" / "test.csv",
        80,
    ),
}
ROWS = [f"{name}-{system}" for system in ("none", "nli") for name in DATA_SETS] + ["fsauor-250", "fsauor-setfit"]
SETFIT = ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 20)
SCORES = ("macro_f1", "pair_f1", "detection_f1")


def scores(gold: Path, predictions: Path) -> dict[str, Any]:
    card = json.loads(aspectkit("evaluate", gold, predictions, "--json"))
    return {key: card[key] for key in ("rows", *SCORES)}


def few_labels() -> Path:
    train = read_corpus(TRAIN)
    return write_corpus(HERE / "250.csv", train.take(np.random.default_rng(0).permutation(len(train))[:250]))


def ours(name: str, system: str) -> dict[str, Any]:
    description, unlabelled, test, _ = DATA_SETS[name]
    model = HERE / f"{name}-{system}"
    files = [few_labels()] if system == "250" else []
    options = [part for file in unlabelled for part in ("--unlabelled", file)]
    cost = measured(*ASPECTKIT, "train", *files, "--describe", description, *options, "--out", model)
    use = measured(*ASPECTKIT, "predict", model, test, "--out", out := model.with_suffix(".csv"))
    return scores(test, out) | cost | {"predicting": use["seconds"]}


def nli(name: str) -> dict[str, Any]:
    description, _, test, count = DATA_SETS[name]
    part = write_corpus(HERE / f"{name}-part.csv", read_corpus(test).take(np.arange(count)))
    use = measured(sys.executable, SCRIPTS / "nli_peer.py", description, part, out := HERE / f"{name}-nli.csv")
    aspectkit("predict", HERE / f"{name}-none", part, "--out", own := HERE / f"{name}-part-none.csv")
    return scores(part, out) | use | {"seconds": 0, "predicting": use["seconds"], "ours": scores(part, own)}


def setfit() -> dict[str, Any]:
    out = HERE / "fsauor-setfit.csv"
    cost = measured(sys.executable, SCRIPTS / "setfit_peer.py", few_labels(), TEST, out, *SETFIT)
    return scores(TEST, out) | cost | json.loads(out.with_suffix(".json").read_text(encoding="utf-8"))


def measure(name: str, system: str) -> dict[str, Any]:
    if system == "setfit":
        return setfit()
    return nli(name) if system == "nli" else ours(name, system)


def main() -> None:
    print("| Row | Test rows | Macro-F1 | Pair F1 | Detection F1 | Minutes | Peak GB | Reviews a second |")
    print("|---" * 8 + "|")
    for name in chosen(ROWS):
        row = once(f"described-{name}", partial(measure, *name.split("-")))
        cells = [f"{row[key]:.3f}" + (f" (ours {row['ours'][key]:.3f})" if "ours" in row else "") for key in SCORES]
        cells += [f"{row['seconds'] / 60:.1f}", f"{row['gigabytes']:.1f}", f"{row['rows'] / row['predicting']:.2f}"]
        print(f"| {name} | {row['rows']} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
