"""Memory of the exported `fast` model as the file grows: python benchmarks/prediction_size.py [ROWS ...]

The rows are the unlabelled reviews over and over, each made different by a number, with a shop and a date.
"""

from functools import partial
from itertools import cycle, islice

from common import ASPECTKIT, UNLABELLED, WORK, aspectkit, chosen, measured, once

from aspectkit.features.tables._decoding import read_lines
from aspectkit.features.tables._writers import table_writer

MODEL = WORK / "size" / "model"


def measure(rows: int) -> dict[str, float]:
    source, reviews = WORK / "size" / f"{rows}.csv", read_lines(UNLABELLED)
    with table_writer(source, ["shop", "date", "review"]) as write:
        for number, text in enumerate(islice(cycle(reviews), rows)):
            write([f"shop {number % 200}", f"2025-{number % 12 + 1:02}-01", f"{text}{number}"])
    return measured(*ASPECTKIT, "predict", MODEL, source, "--out", source.with_suffix(".out.csv"), "--probabilities")


if __name__ == "__main__":
    aspectkit("export", WORK / "fast", "--out", MODEL)
    print("| Rows | Peak GB |\n|---|---|")
    for size in chosen(["50000", "500000"]):
        row = once(f"size-{size}", partial(measure, int(size)))
        print(f"| {int(size):,} | {row['gigabytes']:.2f} |", flush=True)
