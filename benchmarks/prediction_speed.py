"""`predict` with `fast` models beside fastText: python benchmarks/prediction_speed.py [MODEL ...]

Both go from file to file over 50,000 reviews of the official length that share no clause, on all cores. Ours is the
whole command. The twenty fastText models are loaded beforehand, and their worker processes segment with rjieba and
predict. The two take turns five times, and the medians count.
"""

import csv
import multiprocessing
import random
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import median

import rjieba
from common import TEST, TRAIN, WORK, aspectkit, read_corpus, score
from peers import fasttext_models, spaced

from aspectkit.features.tables._writers import table_writer
from aspectkit.features.text._text import clauses

HERE, ROWS, TURNS = WORK / "speed", 50_000, 5
models = []  # the workers inherit them


def fresh_reviews(texts: Sequence[str]) -> Iterator[str]:
    """Each has a real review's punctuation. A clause is the start of a real one, run on with ends until it is new."""
    rng = random.Random(0)
    spans = [clauses(text) for text in texts]
    pool = [rjieba.cut(text[start:end]) for text, own in zip(texts, spans, strict=True) for start, end in own]
    starts = ["".join(words[: len(words) // 2]) for words in pool]
    ends = ["".join(words[len(words) // 2 :]) for words in pool]
    seen = set()
    while True:
        row = rng.randrange(len(texts))
        review = ""
        last_end = 0
        for start, end in spans[row]:
            clause = rng.choice(starts) + rng.choice(ends)
            while clause in seen:
                clause += rng.choice(ends)
            seen.add(clause)
            review += texts[row][last_end:start] + clause
            last_end = end
        yield review + texts[row][last_end:]


def label(rows: list[list[str]]) -> list[list[str]]:
    texts = [spaced(text) for _, text in rows]
    columns = [[best.removeprefix("__label__") for (best,) in model.predict(texts)[0]] for model in models]
    return [[*row, *labels] for row, labels in zip(rows, zip(*columns, strict=True), strict=True)]


def fasttext_seconds(source: Path) -> float:
    with multiprocessing.get_context("fork").Pool() as pool:
        began = time.monotonic()
        with source.open(encoding="utf-8-sig", newline="") as file, (HERE / "fasttext.csv").open("w") as out:
            rows = islice(csv.reader(file), 1, None)
            for part in pool.imap(label, iter(lambda: list(islice(rows, 1000)), [])):
                csv.writer(out).writerows(part)
        return time.monotonic() - began


def own_seconds(model: Path, source: Path) -> float:
    """Not by `measured`, whose looks at the memory would take time from one side alone."""
    began = time.monotonic()
    aspectkit("predict", model, source, "--out", HERE / "out.csv")
    return time.monotonic() - began


def main() -> None:
    train = read_corpus(TRAIN)
    with table_writer(source := HERE / "reviews.csv", ["id", "content"], guard=False) as write:
        for row in enumerate(islice(fresh_reviews(train.texts), ROWS)):
            write(row)
    models.extend(fasttext_models(list(map(spaced, train.texts)), train.labels))
    print("| Model | Reviews a second | fastText's | Ratio | Test score |")
    print("|---" * 5 + "|")
    for model in map(Path, sys.argv[1:]) if sys.argv[1:] else [WORK / "fast"]:
        aspectkit("predict", model, TEST, "--out", HERE / "test.csv")
        turns = [(own_seconds(model, source), fasttext_seconds(source)) for _ in range(TURNS)]
        ours, theirs = map(median, zip(*turns, strict=True))
        ratios = sorted(peer / own for own, peer in turns)
        speeds = f"{ROWS / ours:,.0f} | {ROWS / theirs:,.0f} | {theirs / ours:.2f}x"
        speeds += f" ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        print(f"| {model.name} | {speeds} | {score(HERE / 'test.csv')['score']:.3f} |", flush=True)


if __name__ == "__main__":
    main()
