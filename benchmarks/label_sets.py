"""Each system for label sets on its test file: python benchmarks/label_sets.py [DATA-PRESET ...]"""

import json
from functools import partial
from pathlib import Path
from typing import Any

from common import ASPECTKIT, CACHE, DATA, WORK, aspectkit, assignments, chosen, measured, once, with_interval

FILES = {
    "reuters": ("reuters/train.jsonl.gz", "reuters/test.jsonl.gz"),
    "stackexchange": ("stackexchange/train.jsonl.gz", "stackexchange/test.jsonl.gz"),
    "wfb": ("entity_types/wfb_train.jsonl", "entity_types/wfb_test.jsonl"),
    "aapd": ("aapd/text_val", "aapd/text_test"),
    "figer": ("entity_types/figer_train_sample.jsonl", "entity_types/figer_test.jsonl"),
}
SYSTEMS = {
    "reuters": ["linear", "sgm", "attentionxml", "rbagc", "blend"],
    "stackexchange": ["linear", "attentionxml", "tree", "blend"],
    "wfb": ["linear", "wsabie", "k-wsabie"],
    "aapd": ["linear", "sgm"],
    "figer": ["linear", "wsabie"],
}
CHANGED = {
    "stackexchange-linear": ("linear", ["folds.count=1"]),
    "stackexchange-tree": ("attentionxml", ["tree.enabled=true", "training.epochs=6"]),
}
HERE = WORK / "labels"


def train(source: Path, out: Path, preset: str, settings: list[str], valid: Path | None = None) -> dict[str, float]:
    options = ["--preset", preset, "--cache", CACHE, *assignments(settings), *(("--valid", valid) if valid else ())]
    return measured(*ASPECTKIT, "train", source, "--out", out, *options)


def scored(model: Path, gold: Path) -> dict[str, Any]:
    aspectkit("predict", model, gold, "--out", out := model.with_name(f"{model.name}.jsonl"))
    return json.loads(aspectkit("evaluate", gold, out, "--json")) | {"labels": None}


def measure(data: str, system: str) -> dict[str, Any]:
    """A model that is already there is scored as it is."""
    model = HERE / f"{data}-{system}"
    if system == "blend":
        aspectkit("blend", *(HERE / f"{data}-{name}" for name in SYSTEMS[data][:-1] if name != "tree"), "--out", model)
    elif not model.is_dir():
        train(DATA / FILES[data][0], model, *CHANGED.get(model.name, (system, [])))
    return scored(model, DATA / FILES[data][1])


if __name__ == "__main__":
    print("| Data | System | Micro-F1 | Macro-F1 | Hamming loss | P@1 / 3 / 5 | nDCG@5 |", "|---" * 7 + "|", sep="\n")
    for name in chosen([f"{data}-{system}" for data, systems in SYSTEMS.items() for system in systems]):
        data, _, system = name.partition("-")
        card = once(f"labels-{name}", partial(measure, data, system))
        cells = (
            *(f"`{data}`", f"`{system}`", with_interval(card["micro_f1"], card["interval"])),
            *(f"{card['macro_f1']:.3f}", f"{card['hamming_loss']:.4f}"),
            *(" / ".join(f"{card[f'p@{k}']:.3f}" for k in (1, 3, 5)), f"{card['ndcg@5']:.3f}"),
        )
        print(f"| {' | '.join(cells)} |", flush=True)
