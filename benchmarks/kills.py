"""SIGKILL at random points of every stage: python benchmarks/kills.py [KILLS]

A small run on the bundled sample is killed once in each stage, started again each time, and at last left to finish.
It must train no finished fold again, and end with the files of an undisturbed run. Then the same in a new folder.
"""

import random
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from common import ASPECTKIT, WORK, assignments

HERE = WORK / "kills"
SETTINGS = ["text.segmenter=jieba", "folds.count=3", "jobs=2", "elmo.max_steps=30", "vectors.budget=400000"]
SETTINGS += ["network.hidden=16", "network.projection=32", "training.epochs=3"]
# Each stage, and the line of output after which it begins, whether the stage before has run or been skipped.
STAGES = {
    "ELMo pretraining": "Vocabulary:",
    "skip-gram": "ELMo pretraining: done|ELMo: already",
    "caching": "Skip-gram vectors:",
    "folds": "ELMo vectors: (done|all)",
    "decision and saving": r"competition.*(done in|3 of 3)",
    "prediction": "Calibration error",
}


def start(out: Path) -> subprocess.Popen:
    command = [*ASPECTKIT, "run", "--out", str(out), *assignments(SETTINGS)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def wait_for(process: subprocess.Popen, pattern: str) -> float:
    if not any(re.match(pattern, line) for line in process.stdout):
        sys.exit(f"the run ended before {pattern!r}")
    return time.monotonic()


def finished_folds(out: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in out.glob("cv_folds/*/fold-*/fold.json")}


def results(out: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in (*out.glob("submissions/*"), out / "cv_folds" / "oof.csv")}


def main(wanted: int) -> None:
    shutil.rmtree(HERE, ignore_errors=True)
    with start(HERE / "undisturbed") as process:
        times = [wait_for(process, pattern) for pattern in (*STAGES.values(), "Submission: .*testa")]
        process.communicate()
    rng, kills, rounds = random.Random(0), Counter(), 0
    while kills.total() < wanted:
        rounds += 1
        out, seen = HERE / str(rounds), {}
        for position, (stage, pattern) in enumerate(STAGES.items()):
            with start(out) as process:
                wait_for(process, pattern)
                time.sleep(rng.uniform(0, times[position + 1] - times[position]))
                process.kill()
            kills[stage] += process.returncode == -signal.SIGKILL
            seen = finished_folds(out) | seen
        with start(out) as process:
            output = process.communicate()[0]
        if process.returncode or results(out) != results(HERE / "undisturbed"):
            sys.exit(f"{out} did not end as the undisturbed run:\n{output}")
        if not seen.items() <= finished_folds(out).items():
            sys.exit(f"{out}: a finished fold was trained again")
    print(f"{kills.total()} kills in {rounds} runs, each of which ended as the undisturbed one: {dict(kills)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30)
