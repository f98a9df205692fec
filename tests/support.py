"""What several test files need."""

import csv
import io
import json
import os
import random
import socket
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest

from aspectkit.pipeline.cli._main import main
from aspectkit.pipeline.data._data_folder import SAMPLE

__all__ = ["SAMPLE"]

ROOT = Path(__file__).resolve().parents[1]
COMMAND = [sys.executable, "-m", "aspectkit"]
MARKUP = "<script>document.title='ran'</script><img src=x>"

# Small enough to train in seconds.
TINY = {
    "jobs": 1,
    "folds.count": 2,
    "text.segmenter": "jieba",
    "text.min_count": 2,
    "vectors.width": 24,
    "vectors.budget": 100_000,
    "elmo.size": "cpu",
    "elmo.max_steps": 4,
    "network.hidden": 16,
    "network.projection": 32,
    "training.epochs": 2,
}


TOPICS = {
    "汤": ["soup", "broth"],
    "wait": ["queue", "slow"],
    "price; fees": ["bill", "costly"],
    "staff": ["waiter", "rude"],
    "=noise": ["loud", "music"],
    "parking": ["car", "garage"],
}


def tagged_rows(count, seed):
    """Texts in which each tag is given away by a clause."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        labels = rng.sample(list(TOPICS), rng.choice([1, 1, 2, 3]))
        clauses = [f"the {rng.choice(TOPICS[label])} again" for label in labels] + [f"visit {seed} {number}"]
        rng.shuffle(clauses)
        rows.append({"id": f"r{number}", "shop": rng.choice("AB"), "text": ", ".join(clauses), "labels": labels})
    return rows


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def options(settings):
    words = {key: str(value).lower() if isinstance(value, bool) else value for key, value in settings.items()}
    return [part for key, value in words.items() for part in ("--set", f"{key}={value}")]


def shared(relative):
    path = ROOT.parent / "shared" / "data" / relative
    if not path.exists():
        assert not os.environ.get("CI"), f"CI must have ../shared/data/{relative}"
        pytest.skip(f"needs ../shared/data/{relative}")
    return path


@dataclass
class Outcome:
    code: int
    out: str
    err: str


def cli(*arguments, code=0):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ending:
        main([str(argument) for argument in arguments])
    assert ending.value.code == code, err.getvalue()
    return Outcome(ending.value.code, out.getvalue(), err.getvalue())


def refusal(*arguments):
    return cli(*arguments, code=2).err


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def folder_contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def read_records(path):
    header, *rows = read_csv(path)
    return [dict(zip(header, row, strict=True)) for row in rows]


def write_csv(path, rows, encoding="utf-8", **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path
