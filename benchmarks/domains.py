"""`auto` beside `linear`, `fast` and SetFit in five domains: python benchmarks/domains.py [DOMAIN-SYSTEM ...]

Each row trains on the domain's training file as it is saved, with no further option, and is scored on its test file.
A row of `auto` takes up to an hour on two cores. A finished row is not run again, and one of ours that was
stopped goes on, though its minutes then count only the rest.
"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

from common import ASPECTKIT, DATA, WORK, aspectkit, chosen, measured, once

SUFFIXES = {"semeval16": "xml", "semeval16_es": "xml", "semeval14": "xml", "cars": "csv", "hotels": "txt"}
SYSTEMS = ("linear", "fast", "auto", "setfit")
ROWS = [f"{domain}-{system}" for system in SYSTEMS for domain in SUFFIXES]


def ours(preset: str, train: Path, test: Path, out: Path) -> dict[str, Any]:
    model = out.with_suffix("")
    fit = measured(*ASPECTKIT, "train", train, "--preset", preset, "--out", model)
    use = measured(*ASPECTKIT, "predict", model, test, "--out", out)
    return {
        "seconds": fit["seconds"] + use["seconds"],
        "gigabytes": max(fit["gigabytes"], use["gigabytes"]),
        "choice": json.loads((model / "manifest.json").read_text(encoding="utf-8"))["choice"],
    }


def measure(domain: str, system: str) -> dict[str, Any]:
    train, test = (DATA / "domains" / domain / f"{split}.{SUFFIXES[domain]}" for split in ("train", "test"))
    out = WORK / "domains" / f"{domain}-{system}.csv"
    out.parent.mkdir(parents=True, exist_ok=True)
    if system == "setfit":
        row = measured(sys.executable, Path(__file__).with_name("setfit_peer.py"), train, test, out)
    else:
        row = ours(system, train, test, out)
    card = json.loads(aspectkit("evaluate", test, out, "--json"))
    return row | {key: card[key] for key in ("pair_f1", "detection_f1")}


def main() -> None:
    print("| Domain | System | Pair F1 | Detection F1 | Minutes | Peak GB |\n|---|---|---|---|---|---|")
    for name in chosen(ROWS):
        domain, system = name.split("-")
        row = once(f"domain-{name}", partial(measure, domain, system))
        scores = f"{row['pair_f1']:.3f} | {row['detection_f1']:.3f}"
        print(f"| {domain} | {system} | {scores} | {row['seconds'] / 60:.1f} | {row['gigabytes']:.1f} |", flush=True)


if __name__ == "__main__":
    main()
