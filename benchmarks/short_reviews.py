"""How a model of the 20 aspects reads very short and very long reviews: python benchmarks/short_reviews.py [MODEL]"""

import csv
import gzip
import sys
from pathlib import Path
from typing import Any

import numpy as np
from common import DATA, TEST, WORK, read_corpus

from aspectkit.features.labels._statements import written_lines
from aspectkit.features.text._text import sentences
from aspectkit.pipeline.system._saved_model import read_system
from aspectkit.pipeline.system._system import System

CASES = DATA.parent / "cases"
MOST_OTHERS = 2


def read_rows(path: Path) -> list[dict[str, str]]:
    opener: Any = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def mentions(system: System, texts: list[str]) -> list[dict[str, str]]:
    """For each text, the labels of the aspects that it mentions."""
    schema = system.schema
    rows = system.labels(texts)
    return [{schema.aspects[aspect]: schema.classes[row[aspect]] for aspect in np.flatnonzero(row)} for row in rows]


def holds(case: dict[str, str], mentioned: dict[str, str]) -> bool:
    aspects = case["any_of_these_aspects"].split()
    if not aspects:
        return not mentioned
    right = any(mentioned.get(aspect, "-2") in case["any_of_these_labels"].split() for aspect in aspects)
    return right and len(mentioned) <= 1 + MOST_OTHERS


def phrases(system: System, file: Path) -> None:
    """Those that the model has been taught word for word are left out."""
    taught = {text for text, _, _ in written_lines(system.schema, "phrases")}
    cases = [case for case in read_rows(file) if case["text"] not in taught]
    predicted = mentions(system, [case["text"] for case in cases])
    failed = [case["text"] for case, mentioned in zip(cases, predicted, strict=True) if not holds(case, mentioned)]
    print(
        f"| Phrases of {file.name} that hold | {len(cases) - len(failed)} of {len(cases)} (not {', '.join(failed)}) |"
    )


def stars(system: System) -> None:
    rows = read_rows(DATA / "meituan" / "reviews.csv.gz")
    for count, longest, label, verdict in (
        (5, 10, "1", "praise"),
        (5, 10, "-1", "a complaint"),
        (1, 20, "-1", "a complaint"),
    ):
        texts = [row["评论用户内容"].strip() for row in rows if row["评论用户星级"] == f"{count}0"]
        texts = [text for text in texts if 0 < len(text) <= longest]
        share = np.mean([label in mentioned.values() for mentioned in mentions(system, texts)])
        print(f"| Of {len(texts):,} {count}-star reviews of up to {longest} characters, with {verdict} | {share:.1%} |")


def long_review(system: System) -> None:
    """The file's rows, and its complaint at ten places in the longest of them."""
    complaint, *padded = (row["content"] for row in read_rows(CASES / "long_review.csv"))
    padding = sentences(padded[-1].replace(complaint, ""))
    places = np.linspace(0, len(padding), 10, dtype=int)
    moved = ["".join([*padding[:place], complaint, *padding[place:]]) for place in places]
    alone, *others = mentions(system, [complaint, *padded, *moved])
    found = sum(mentioned.get("service_waiters_attitude") == "-1" for mentioned in others)
    print(f"| Of {len(others)} long texts, with the complaint | {found} |")
    print(f"| Of those, with just the labels that it has alone | {others.count(alone)} |")


def main() -> None:
    system = read_system(Path(sys.argv[1]) if sys.argv[1:] else WORK / "fast", "cpu")
    print("| Figure | |\n|---|---|")
    phrases(system, CASES / "short_reviews.csv")
    phrases(system, Path(__file__).with_name("short_phrases.csv"))
    stars(system)
    long_review(system)
    test = read_corpus(TEST)
    card = system.task.score_card(test.labels, system.labels(test.texts), None)
    print(f"| Test score | {card['macro_f1']:.3f} |")


if __name__ == "__main__":
    main()
