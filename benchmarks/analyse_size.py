"""Time, memory and the page's size of `analyse` as the export grows: python benchmarks/analyse_size.py [ROWS ...]

`meituan` is that export as it is saved. The others repeat its rows for more shops and users, each text made different.
"""

import csv
import gzip
import shutil
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from common import ASPECTKIT, DATA, WORK, chosen, measured, once

from aspectkit.features.tables._writers import table_writer

EXPORT = DATA / "meituan" / "reviews.csv.gz"
HERE = WORK / "analyse"


def grown(size: int) -> Path:
    with gzip.open(EXPORT, "rt", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    source = HERE / f"{size}.csv"
    with table_writer(source, list(rows[0]), guard=False) as write:
        for number, row in enumerate(islice(cycle(rows), size)):
            turn = number // len(rows)
            changes = {
                name: f"{row[name]}{turn:02}"
                for name in ("评论店铺", "评论用户id", "评论用户内容")
                if row[name].strip()
            }
            write(list((row | changes).values()))
    return source


def measure(name: str) -> dict[str, float]:
    source = EXPORT if name == "meituan" else grown(int(name))
    shutil.rmtree(out := HERE / name, ignore_errors=True)
    cost = measured(*ASPECTKIT, "analyse", source, "--model", WORK / "fast", "--out", out)
    return cost | {"page": (out / "report.html").stat().st_size / 1e6}


if __name__ == "__main__":
    print("| Rows | Minutes | Peak GB | Page, MB |\n|---|---|---|---|")
    for size in chosen(["meituan", "100000", "500000"]):
        row = once(f"analyse-{size}", partial(measure, size))
        print(f"| {size} | {row['seconds'] / 60:.1f} | {row['gigabytes']:.1f} | {row['page']:.1f} |", flush=True)
