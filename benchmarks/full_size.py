"""Every stage on data of the official shape, and on a tenth of it: python benchmarks/full_size.py [tenth|whole]

The reviews are recombined sentences, so no score means anything. Reading, segmenting, caching, the held-out rows and
the submission are done in full, for one fold. Pretraining and training stop after a few steps.
"""

import shutil
from functools import partial
from itertools import islice

from common import ASPECTKIT, WORK, assignments, chosen, measured, once, recombined

from aspectkit.features.labels._schema import OFFICIAL
from aspectkit.features.tables._writers import table_writer

FILES = {"trainingset": 105_000, "validationset": 15_000, "testb": 200_000}
SHARES = {"tenth": 10, "whole": 1}
SETTINGS = ["text.segmenter=jieba", "folds.count=1", "folds.join_valid=true"]


def measure(size: str) -> dict[str, float]:
    folder, share, rows = WORK / "full" / size, SHARES[size], recombined(0)
    shutil.rmtree(folder, ignore_errors=True)
    for name, count in FILES.items():
        path = folder / "data" / f"sentiment_analysis_{name}.csv"
        with table_writer(path, ["id", "content", *OFFICIAL.aspects], guard=False) as write:
            for number, (text, labels) in enumerate(islice(rows, count // share)):
                write([number, text, *([None] * len(labels) if name == "testb" else labels)])
    caps = {"elmo.max_steps": 100, "training.max_steps": 20, "vectors.budget": 1_000_000}
    settings = assignments([*SETTINGS, *(f"{key}={cap // share}" for key, cap in caps.items())])
    cost = measured(*ASPECTKIT, "run", folder / "data", "--out", folder / "out", *settings)
    cost["disk"] = sum(file.stat().st_size for file in (folder / "out").rglob("*") if file.is_file()) / 1e9
    shutil.rmtree(folder)
    return cost


if __name__ == "__main__":
    print("| Size | Minutes | Peak GB | Disk GB |\n|---|---|---|---|")
    for name in chosen(list(SHARES)):
        row = once(f"full-{name}", partial(measure, name))
        print(f"| {name} | {row['seconds'] / 60:.1f} | {row['gigabytes']:.1f} | {row['disk']:.1f} |", flush=True)
