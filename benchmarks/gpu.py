"""Runs every CUDA path on the bundled sample, and compares it with the CPU: python benchmarks/gpu.py [DEVICE]

It reads local files alone: its encoder is a small one with random weights. Each model is trained on the device and on
the CPU with the same settings. The first must give the same probabilities on both, and score about as the second.
With `cpu` for DEVICE, it checks only itself.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from transformers import BertConfig, BertModel, BertTokenizer

import aspectkit
from aspectkit.pipeline.data._data_folder import SAMPLE

MOST_PROBABILITY_GAP = 0.02  # cuDNN multiplies in TF32
MOST_SCORE_GAP = 0.1  # training repeats on no two devices, and few rows are held out
SMALL = {
    "text.segmenter": "jieba",
    "folds.count": 1,
    "training.epochs": 3,
    "network.hidden": 32,
    "vectors.budget": 200_000,
    "elmo": {"size": "cpu", "epochs": 1, "max_steps": 20},
    "bert": {"tune": 0, "layers": 2, "int8": False},
}
ASPECTS, TOPICS = SAMPLE / "train.csv", SAMPLE / "topics.jsonl"
# By name: the labelled file, the preset, and further settings.
MODELS: dict[str, tuple[Path, str, dict[str, Any]]] = {
    "fast, two folds merged": (ASPECTS, "fast", {"folds.count": 2}),
    "competition": (ASPECTS, "competition", {}),
    "projected ELMo, beam search": (
        ASPECTS,
        "competition",
        {"elmo.size": "small", "elmo.max_steps": 3, "decoder.feed": "beam"},
    ),
    "frozen encoder": (ASPECTS, "bert", {}),
    "tuned encoder": (ASPECTS, "bert", {"bert.tune": "all", "training.batch": 64}),
    "adapters in every layer": (ASPECTS, "auto", {"bert.tune": "all"}),
    "adapters over cached layers": (ASPECTS, "auto", {"bert.tune": 1}),
    "sgm": (TOPICS, "sgm", {}),
    "label tree": (TOPICS, "attentionxml", {"tree.enabled": True, "tree.width": 4}),
    "rbagc": (TOPICS, "rbagc", {}),
    "k-wsabie": (TOPICS, "k-wsabie", {}),
}


def write_encoder(folder: Path) -> str:
    characters = sorted(set(ASPECTS.read_text(encoding="utf-8")))
    vocabulary = {word: n for n, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters])}
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 128}
    BertModel(BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(folder)
    return str(folder)


def probabilities(folder: Path, device: str) -> pd.DataFrame:
    model = aspectkit.load(folder, device=device)
    frame = model.predict_proba(pd.read_csv(SAMPLE / "test.csv"))
    return frame if model.aspects else frame.pivot(columns="label", values="probability")


def held_out_score(folder: Path) -> float:
    card = json.loads((folder / "diagnostics.json").read_text(encoding="utf-8"))["score"]
    return card.get("micro_f1", card["macro_f1"])


def compare_model(name: str, device: str, encoder: str, work: Path) -> str:
    file, preset, settings = MODELS[name]
    folders = [work / name / part for part in ("device", "cpu")]
    for folder, place in zip(folders, (device, "cpu"), strict=True):
        chosen = SMALL | {"bert.model": encoder, "device": place} | settings
        aspectkit.fit(file, preset=preset, settings=chosen, cache=work / place, verbose=False).save(folder)
    gap = np.nanmax((probabilities(folders[0], device) - probabilities(folders[0], "cpu")).abs())
    ours, theirs = map(held_out_score, folders)
    outcome = f"probabilities within {gap:.1g}; held-out score {ours:.3f} against {theirs:.3f}"
    assert gap < MOST_PROBABILITY_GAP and abs(ours - theirs) < MOST_SCORE_GAP, outcome
    return outcome


def pretrain_under_torchrun(device: str, work: Path) -> str:
    processes = max(torch.cuda.device_count(), 1)
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [
        "-m",
        "aspectkit",
        "elmo",
        "pretrain",
        SAMPLE / "unlabelled.txt",
        "--size",
        "cpu",
        "--out",
        work / "elmo",
    ]
    settings = ["--set", f"device={device}", "--set", "elmo.max_steps=20", "--set", "text.segmenter=jieba"]
    subprocess.run([*launch, f"--nproc-per-node={processes}", *command, *settings], check=True, capture_output=True)
    return f"{processes} process(es)"


def passes(name: str, check: Callable[..., str], *arguments: Any) -> bool:
    """One failure does not hide the others."""
    began = time.monotonic()
    try:
        outcome = check(*arguments)
    except Exception as error:
        outcome = f"FAILED: {type(error).__name__}: {error}"
    print(f"| {name} | {outcome} | {time.monotonic() - began:.0f} |", flush=True)
    return not outcome.startswith("FAILED")


def main(device: str = "cuda") -> None:
    if device != "cpu" and not torch.cuda.is_available():
        sys.exit("torch sees no GPU.")
    warnings.filterwarnings("error", "RNN module weights are not part of single contiguous chunk")
    print("| Path | Result | Seconds |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        encoder = write_encoder(work / "encoder")
        results = [passes(name, compare_model, name, device, encoder, work) for name in MODELS]
        results.append(passes("ELMo under torchrun", pretrain_under_torchrun, device, work))
    sys.exit(not all(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
