"""The reader's scores from a description, and its peers': python benchmarks/descriptions.py [ROW ...]

A row is a data set and a number of labelled rows, which are drawn from its training file five times; or a peer. The NLI
model is so slow that it reads only the test file's first rows, on which the reader is then scored as well.
"""

import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import CACHE, DATA, TEST, TRAIN, WORK, aspectkit, chosen, measured, once, read_corpus, write_corpus

from aspectkit.features.labels._description import read_description
from aspectkit.pipeline.settings._presets import make_plan
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.training._data import read_for
from aspectkit.pipeline.training._train import train

SCRIPTS = Path(__file__).parent
HERE = WORK / "descriptions"
PLAIN = ("restaurants", "hotels", "courses", "apps")
# For each: the description, the training file and the test file.
DATA_SETS = {
    **{name: [DATA / "plain" / name / file for file in ("aspects.toml", "train.csv", "test.csv")] for name in PLAIN},
    **{
        name: [
            SCRIPTS / "descriptions" / f"{name}.toml",
            *(DATA / "domains" / name / f"{part}.{kind}" for part in ("train", "test")),
        ]
        for name, kind in (("semeval14", "xml"), ("cars", "csv"))
    },
    "fsauor": ["restaurants", TRAIN, TEST],
}
ROWS = [
    *(f"{name}-0" for name in DATA_SETS),
    *(f"{name}-{count}" for count in (10, 50) for name in PLAIN),
    *("fsauor-10", "fsauor-250", "semeval14-nli", "fsauor-nli", "fsauor-setfit"),
]
NLI_ROWS = {"semeval14": 150, "fsauor": 15}
SETFIT = ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 20)
SCORES = ("macro_f1", "pair_f1", "detection_f1")
DRAWS = 5


def draw(name: str, count: int, seed: int) -> Path:
    rows = read_corpus(DATA_SETS[name][1])
    return write_corpus(HERE / "drawn.csv", rows.take(np.random.default_rng(seed).permutation(len(rows))[:count]))


def reader(name: str, labelled: list[Path]) -> System:
    plan = make_plan("default")
    data = read_for(plan, labelled, description=read_description(DATA_SETS[name][0]))
    with tempfile.TemporaryDirectory() as work:
        return train(data, plan, Path(work), CACHE).system


def reader_scores(name: str, system: System, test: Path, cache: Path | None) -> dict[str, Any]:
    gold = read_for(make_plan("default"), [test], description=read_description(DATA_SETS[name][0])).train
    began = time.monotonic()
    predictions = system.predict(gold.texts, cache=cache)
    card = system.task.score_card(gold.labels, predictions.labels, predictions.probabilities)
    return {key: card[key] for key in ("rows", *SCORES)} | {"predicting": time.monotonic() - began}


def ours(name: str, count: int) -> dict[str, Any]:
    cards = []
    for seed in range(DRAWS if count else 1):
        system = reader(name, [draw(name, count, seed)] if count else [])
        cards.append(reader_scores(name, system, DATA_SETS[name][2], CACHE))
    means = {key: float(np.mean([card[key] for card in cards])) for key in SCORES}
    return means | {"rows": cards[0]["rows"], "draws": cards}


def peer_scores(gold: Path, predictions: Path) -> dict[str, Any]:
    card = json.loads(aspectkit("evaluate", gold, predictions, "--json"))
    return {key: card[key] for key in ("rows", *SCORES)}


def nli(name: str) -> dict[str, Any]:
    """Neither's time includes loading its model."""
    description, _, test = DATA_SETS[name]
    part = write_corpus(HERE / f"{name}-part.csv", read_corpus(test).take(np.arange(NLI_ROWS[name])))
    measured(sys.executable, SCRIPTS / "nli_peer.py", description, part, out := HERE / f"{name}-nli.csv")
    timing = json.loads(out.with_suffix(".json").read_text(encoding="utf-8"))
    return peer_scores(part, out) | timing | {"ours": reader_scores(name, reader(name, []), part, None)}


def setfit() -> dict[str, Any]:
    out = HERE / "fsauor-setfit.csv"
    measured(sys.executable, SCRIPTS / "setfit_peer.py", draw("fsauor", 250, 0), TEST, out, *SETFIT)
    return peer_scores(TEST, out) | json.loads(out.with_suffix(".json").read_text(encoding="utf-8"))


def measure(name: str, system: str) -> dict[str, Any]:
    if system == "setfit":
        return setfit()
    return nli(name) if system == "nli" else ours(name, int(system))


def main() -> None:
    print("| Row | Test rows | Macro-F1 | Pair F1 | Detection F1 | Seconds to predict |")
    print("|---" * 6 + "|")
    for name in chosen(ROWS):
        row = once(f"reader-{name}", partial(measure, *name.split("-")))
        cells = [
            "; ".join(f"{one[key]:.3f}" for one in (row, row.get("ours", {})) if key in one)
            for key in (*SCORES, "predicting")
        ]
        print(f"| {name} | {row['rows']} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
