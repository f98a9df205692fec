"""Whether `suggest` beats random choice: python benchmarks/labelling.py [SEED ...]

For each seed the training file is cut into 400 labelled rows, a pool of 1,650 and 800 rows to score on. Then 250 rows
of the pool get their labels: those that `suggest` picks, random ones, or random ones with as much text as its picks.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from common import CACHE, TRAIN, UNLABELLED, WORK, chosen, once, read_corpus, write_corpus

from aspectkit.features.tables._reader import open_table
from aspectkit.pipeline.commands._suggest import suggest_file
from aspectkit.pipeline.data._loading import read_files
from aspectkit.pipeline.runtime._allocator import tune_memory
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.settings._presets import make_plan
from aspectkit.pipeline.tasks.aspects._metrics import macro_f1
from aspectkit.pipeline.training._train import train
from aspectkit.support._console import silenced

FIRST, ADDED, SCORED = 400, 250, 800


def simulate(seed: int) -> dict[str, float]:
    data, folder = read_files([TRAIN], None, [UNLABELLED, TRAIN], Data()), WORK / "labelling" / str(seed)
    corpus = read_corpus(TRAIN)
    first, scored, pool = np.split(np.random.default_rng(seed).permutation(len(corpus)), [FIRST, FIRST + SCORED])
    plan = make_plan("fast", {"folds.count": 1, "folds.merge": False, "training.epochs": 12})

    def score(name: str, added: np.ndarray) -> float:
        rows = replace(data, train=corpus.take([*first, *added]))
        trained = train(rows, plan, folder / name, CACHE)
        trained.save(folder / name / "model")
        held = corpus.take(scored)
        return macro_f1(held.labels, trained.system.labels(held.texts), len(corpus.schema.classes))

    result, workbook = {"before": score("before", pool[:0])}, folder / "next.xlsx"
    workbook.unlink(missing_ok=True)
    suggest_file(folder / "before", write_corpus(folder / "pool.csv", corpus.take(pool)), workbook, ADDED, Data())
    picked = np.array([corpus.ids.index(cells[0]) for _, cells in open_table(workbook).rows()])
    lengths = np.array([len(text) for text in corpus.texts])
    as_much = pool[: np.searchsorted(lengths[pool].cumsum(), lengths[picked].sum())]
    choices = {"suggested": picked, "random": pool[:ADDED], "random, as much text": as_much}
    return result | {name: score(name, added) for name, added in choices.items()} | {"its rows": len(as_much)}


if __name__ == "__main__":
    tune_memory()
    with silenced():
        runs = [once(f"labelling-{seed}", partial(simulate, int(seed))) for seed in chosen(["0", "1", "2"])]
    print(
        "| Rows added | "
        + " | ".join(f"Run {n + 1}" for n in range(len(runs)))
        + " | Mean |\n|---|---|"
        + "---|" * len(runs)
    )
    for name in runs[0]:
        values = [run[name] for run in runs]
        print(f"| {name} | " + " | ".join(f"{value:.3g}" for value in (*values, np.mean(values))) + " |")
