"""Our presets beside fastText and a linear SVM: python benchmarks/presets.py [ROW ...]

`competition` and `fast` start from nothing. `bert`, `best` and `student` build on the rows before them, whose caches
they reuse, so their times are for the work that is left.
"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

from common import (
    ASPECTKIT,
    CACHE,
    TEST,
    TEST_A,
    TRAIN,
    UNLABELLED,
    WORK,
    chosen,
    measured,
    once,
    one_test_file,
    score,
    with_interval,
)

ROWS = ("fasttext", "svm", "linear", "fast", "competition", "bert", "best", "student")


def held_out(model: Path) -> dict[str, Any]:
    diagnostics = json.loads((model / "diagnostics.json").read_text(encoding="utf-8"))
    errors = {key: diagnostics[key] for key in ("calibration_error", "calibration_error_before")}
    return {"held_out": diagnostics["score"]["macro_f1"], **errors}


def peer(name: str) -> dict[str, Any]:
    out = WORK / f"{name}.csv"
    return measured(sys.executable, Path(__file__).with_name("peers.py"), name, out) | score(out)


def trained(name: str, *options: object) -> dict[str, Any]:
    """As an analyst would: `train`, then `predict`."""
    model, out = WORK / name, WORK / f"{name}.csv"
    fit = measured(*ASPECTKIT, "train", TRAIN, "--unlabelled", UNLABELLED, "--out", model, *options)
    use = measured(*ASPECTKIT, "predict", model, TEST, "--out", out)
    cost = {"seconds": fit["seconds"] + use["seconds"], "gigabytes": max(fit["gigabytes"], use["gigabytes"])}
    return cost | score(out) | held_out(model)


def run(name: str) -> dict[str, Any]:
    out = WORK / name
    data = TRAIN.parent if name == "competition" else one_test_file()
    cost = measured(*ASPECTKIT, "run", data, "--preset", name, "--out", out, "--cache", CACHE)
    return cost | score(out / "submissions" / "submission_test.csv") | held_out(out / "cv_folds" / "model")


def measure(name: str) -> dict[str, Any]:
    if name in ("fasttext", "svm"):
        return peer(name)
    if name in ("fast", "student"):
        teaching = ["--teacher", WORK / "best", "--unlabelled", TEST_A]
        return trained(name, "--cache", CACHE, *(teaching if name == "student" else []))
    return run(name)


def main() -> None:
    print("| System | Test score | Held-out score | Calibration error | Minutes | Peak GB |\n|---|---|---|---|---|---|")
    for name in chosen(ROWS):
        row = once(f"preset-{name}", partial(measure, name))
        held = f"{row['held_out']:.3f} | {row['calibration_error']:.3f}" if "held_out" in row else " | "
        cost = f"{row['seconds'] / 60:.1f} | {row['gigabytes']:.1f}"
        print(f"| {name} | {with_interval(row['score'], row['interval'])} | {held} | {cost} |", flush=True)


if __name__ == "__main__":
    main()
