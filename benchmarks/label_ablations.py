"""Each paper's ablations and baselines: python benchmarks/label_ablations.py [ROW ...]

No test file is read. The documents are a subset of `reuters`'s training file, cut to their first words: some to train
on, and others held out. The mentions are `wfb`'s training file, scored by cross-validation.
"""

import gzip
import json
import random
from functools import partial
from pathlib import Path
from typing import Any

from common import CACHE, DATA, WORK, chosen, once
from label_sets import FILES

import aspectkit
from aspectkit.pipeline.runtime._allocator import tune_memory
from aspectkit.pipeline.system._saved_model import read_diagnostics

TRAINED, SCORED, WORDS = 2500, 1500, 50
SHORT = {"folds.count": 1, "training.epochs": 10, "vectors.budget": 6_000_000}
HERE = WORK / "label_ablations"
DOCUMENTS: dict[str, tuple[str, dict[str, Any]]] = {
    **{name: (name, {}) for name in ("linear", "chains", "textcnn", "cnn-rnn", "lsan", "magnet", "sgm")},
    "sgm-fixed": ("sgm", {"sgm.global_embedding": "fixed"}),
    "sgm-no_global": ("sgm", {"sgm.global_embedding": "off"}),
    "sgm-no_mask": ("sgm", {"sgm.mask": False}),
    "sgm-no_order": ("sgm", {"sgm.order": "random"}),
    "attentionxml": ("attentionxml", {}),
    "attentionxml-no_names": ("attentionxml", {"labels.names": False}),
    "attentionxml-published": ("attentionxml", {"labels.names": False, "labels.own_outputs": False}),
    "attentionxml-pooled": ("attentionxml", {"network.head": "pooled"}),
    "attentionxml-tree": ("attentionxml", {"tree": {"enabled": True, "width": 8, "beam": 4}}),
    "rbagc": ("rbagc", {}),
    "rbagc-no_graph": ("rbagc", {"graph.enabled": False}),
    "rbagc-no_attention": ("rbagc", {"graph.attention": False}),
    "rbagc-no_r_drop": ("rbagc", {"loss.r_drop": 0}),
    "rbagc-directed": ("rbagc", {"graph.directed": True, "graph.neighbours": 8}),
}
MENTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "types-linear": ("linear", {}),
    "types-wsabie": ("wsabie", {}),
    "types-k-wsabie": ("k-wsabie", {}),
    "types-any_path": ("wsabie", {"labels.one_path": False}),
    "types-top_level": ("wsabie", {"data.depth": 1}),
}


def subset() -> list[Path]:
    """The rows to train on, those to score, and all the rows as text for the word vectors."""
    with gzip.open(DATA / FILES["reuters"][0], "rt", encoding="utf-8") as file:
        rows = [row | {"text": " ".join(row["text"].split()[:WORDS])} for row in map(json.loads, file)]
    random.Random(0).shuffle(rows)
    parts = {"train": rows[:TRAINED], "scored": rows[TRAINED : TRAINED + SCORED], "text": rows[TRAINED + SCORED :]}
    HERE.mkdir(parents=True, exist_ok=True)
    for name, part in parts.items():
        if not (path := HERE / f"{name}.jsonl").is_file():
            path.write_text("".join(json.dumps(row) + "\n" for row in part), encoding="utf-8")
    return [HERE / f"{name}.jsonl" for name in parts]


def measure(name: str) -> dict[str, Any]:
    preset, settings = (DOCUMENTS | MENTIONS)[name]
    if name in MENTIONS:
        model = aspectkit.fit(DATA / FILES["wfb"][0], preset=preset, settings=settings, verbose=False)
    else:
        train, scored, text = subset()
        files: dict[str, Any] = {"valid": scored, "unlabelled": text, "cache": CACHE}
        model = aspectkit.fit(train, preset=preset, settings=SHORT | settings, verbose=False, **files)
    model.save(HERE / name)
    return read_diagnostics(HERE / name)["score"]


if __name__ == "__main__":
    tune_memory()
    print(
        "| Row | Micro-F1 | Macro-F1 | P@1 | Micro-F1 by level, or by 1, 2, 3 labels a row |",
        "|---" * 5 + "|",
        sep="\n",
    )
    for row in chosen([*DOCUMENTS, *MENTIONS]):
        card = once(f"label-ablation-{row}", partial(measure, row))
        parts = " / ".join(
            f"{entry['micro_f1']:.3f}" for entry in list((card["by_level"] or card["by_count"]).values())[:3]
        )
        print(f"| {row} | {card['micro_f1']:.3f} | {card['macro_f1']:.3f} | {card['p@1']:.3f} | {parts} |", flush=True)
