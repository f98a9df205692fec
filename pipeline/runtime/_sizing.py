"""The device, and the defaults of the settings that depend on it and on the data."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from aspectkit.errors import InputError
from aspectkit.features.text._language import CHINESE, language_of
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._presets import merge, validate

if TYPE_CHECKING:
    import torch


def choose_device(name: str = "auto") -> "torch.device":
    import torch

    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise InputError(f"device {name!r}: choose auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device {name}: torch sees no such GPU. Set device=cpu.")
    return device


def sized(config: Config, rows: int, texts: Sequence[str], fewest_epochs: int = 4) -> Config:
    """`rows` is how many one network trains on, and `texts` is all the text at hand."""
    gpu = choose_device(config.device).type == "cuda"
    batch = config.training.batch or (16 if rows < 20_000 else 32 if rows < 50_000 else 64)
    steps = math.ceil(rows / batch)
    size = config.elmo.size or ("small" if gpu else "cpu")
    tune = config.bert.tune if config.bert.tune is not None else "all" if gpu else 0
    words = sum(map(len, texts)) / 1.5
    small = config.network.head == "rbagc" and not gpu
    english = "sentence-transformers/all-MiniLM-L6-v2" if small else "google-bert/bert-base-uncased"
    choices = {
        "training.batch": batch,
        "training.epochs": min(max(round(config.training.steps / steps), fewest_epochs), 30),
        "training.decay_every": max(round(400 / steps), 1),
        "network.hidden": 256 if gpu else 64,
        "elmo.size": size,
        "elmo.epochs": 10 if gpu else min(max(round(200_000 / (words + 1)), 2), 10),
        "elmo.rate": 4e-3 if size == "cpu" else 1e-3,
        "bert.model": "google-bert/bert-base-chinese" if language_of(texts) == CHINESE else english,
        "bert.tune": tune,
        "bert.layers": None if tune else 8,
    }
    return validate(merge(choices, config.model_dump(exclude_none=True)))
