"""What the benchmarks share: where things are, measured commands, and rows that are run once."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from aspectkit.features.corpora._labelled import read_labelled
from aspectkit.features.corpora._layout import Layout
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.tables._reader import open_table
from aspectkit.features.tables._writers import table_writer
from aspectkit.features.text._text import sentences
from aspectkit.support._storage import write_json

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("BENCHMARK_DATA", ROOT.parent / "shared" / "data"))
WORK = Path(os.environ.get("BENCHMARK_WORK", ROOT / "benchmarks" / "work"))
CACHE = WORK / "cache"
TRAIN, TEST, UNLABELLED = (DATA / "fsauor" / name for name in ("train.csv", "test.csv", "unlabelled.txt.gz"))
TEST_A = DATA / "fsauor" / "testa.csv"
ASPECTKIT = (sys.executable, "-m", "aspectkit")


def measured(*command: object) -> dict[str, float]:
    """Wall seconds, and the peak memory of all the command's processes, with shared pages counted once."""
    began, peak = time.monotonic(), 0
    process = psutil.Popen([str(part) for part in command], stdout=sys.stderr)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(p.memory_full_info().pss for p in [process, *process.children(recursive=True)]))
        with contextlib.suppress(psutil.TimeoutExpired):
            # A look at the memory takes a tenth of a second from the command, so a long one gets fewer.
            process.wait(1 if time.monotonic() - began < 120 else 3)
    if process.returncode:
        sys.exit(f"failed: {command}")
    return {"seconds": time.monotonic() - began, "gigabytes": peak / 1e9}


def aspectkit(*arguments: object) -> str:
    return subprocess.run([*ASPECTKIT, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def one_test_file() -> Path:
    """The competition's folder with test A as unlabelled text: pretraining is the same, and less is predicted."""
    folder = WORK / "data"
    folder.mkdir(parents=True, exist_ok=True)
    for link, target in {p.name: p for p in (TRAIN, TEST, UNLABELLED)}.items() | {("unlabelled.csv", TEST_A)}:
        if not (folder / link).is_symlink():
            (folder / link).symlink_to(target.resolve())
    return folder


def assignments(settings: Sequence[str]) -> list[str]:
    return [part for setting in settings for part in ("--set", setting)]


def score(predictions: Path, gold: Path = TEST) -> dict[str, Any]:
    card = json.loads(aspectkit("evaluate", gold, predictions, "--json"))
    return {"score": card["macro_f1"], "interval": card["interval"]}


def once(name: str, work: Callable[[], Any]) -> Any:
    """The stored result of this row, if it has one. Delete the file under `results` to run it again."""
    file = WORK / "results" / f"{name}.json"
    if not file.is_file():
        write_json(file, work())
    return json.loads(file.read_text(encoding="utf-8"))


def chosen(rows: Sequence[str]) -> list[str]:
    """The rows named on the command line, or all."""
    if unknown := set(sys.argv[1:]) - set(rows):
        sys.exit(f"no such row: {', '.join(sorted(unknown))}. The rows are {', '.join(rows)}.")
    return sys.argv[1:] or list(rows)


def read_corpus(path: Path) -> Corpus:
    return read_labelled([open_table(path)], Layout()).corpora[0]


def changed_model(run: Path, out: Path, section: str, **settings: object) -> Path:
    """A copy of the run's model that predicts with other settings."""
    shutil.copytree(run / "cv_folds" / "model", out, dirs_exist_ok=True)
    manifest = json.loads((out / "manifest.json").read_text(encoding="utf-8"))
    manifest["members"][0]["config"][section] |= settings
    write_json(out / "manifest.json", manifest)
    return out


def recombined(seed: int) -> Iterator[tuple[str, list[str]]]:
    """Endless reviews of the official length, with labels that mean nothing.

    Each has the labels and the number of sentences of a training review, and sentences drawn from all of those.
    """
    corpus = read_corpus(TRAIN)
    rng = np.random.default_rng(seed)
    split = [sentences(text) for text in corpus.texts]
    pool = [sentence for parts in split for sentence in parts]
    while True:
        row = rng.integers(len(split))
        text = "".join(pool[index] for index in rng.integers(len(pool), size=len(split[row])))
        yield text, [corpus.schema.classes[n] for n in corpus.labels[row]]


def write_corpus(path: Path, corpus: Corpus) -> Path:
    with table_writer(path, ["id", "content", *corpus.schema.aspects], guard=False) as write:
        for row, (text, labels) in enumerate(zip(corpus.texts, corpus.labels, strict=True)):
            write([corpus.ids[row] if corpus.ids else row, text, *(corpus.schema.classes[n] for n in labels)])
    return path


def with_interval(value: float, interval: Sequence[float], sign: str = "") -> str:
    return f"{value:{sign}.3f} ({interval[0]:{sign}.3f} to {interval[1]:{sign}.3f})"
