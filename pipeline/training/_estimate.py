"""What a run will take, from the arithmetic in it and this machine's rate of matrix multiplication."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import torch

from aspectkit.elmo._options import SIZES
from aspectkit.errors import AspectkitError
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.runtime._sizing import choose_device, is_chinese, sized
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.support._console import note

# From the runs in docs/benchmarks.md: the share of that rate which each kind of work reaches, and the seconds that a
# word takes in the stages that multiply no matrices.
_LSTM_SHARE, _TRANSFORMER_SHARE, _INT8_SHARE = 0.33, 0.7, 1.8
_SKIP_GRAM_SECONDS, _LINEAR_SECONDS, _LABEL_SECONDS = 7e-6, 5e-5, 1e-8
_BERT_WIDTH, _BERT_LAYERS = 768, 12  # the base size is assumed, but for MiniLM


@dataclass(frozen=True)
class Words:
    """How many are labelled, pretrained on, predicted afterwards, and of the predicted ones cached."""

    labelled: float
    pretraining: float
    predicted: float
    cached: float


def matmul_rate() -> float:
    """Operations a second, in fp32 on all threads."""
    matrix, times = torch.ones(768, 768), []
    for _ in range(8):
        began = time.perf_counter()
        torch.mm(matrix, matrix)
        times.append(time.perf_counter() - began)
    return 2 * 768**3 / min(times)


def elmo_operations(size: str) -> int:
    """For one word, in the LSTMs."""
    options = SIZES[size]
    return 2 * options.layers * 2 * options.width * options.cell * (8 + options.projected)


def network_operations(config: Config, width: int, aspects: int) -> int:
    """For one word, forwards."""
    network, hidden = config.network, config.network.hidden or 0
    inputs = min(width, network.projection)
    projection = 2 * width * inputs * (width > inputs)
    lstms = 16 * hidden * (inputs + hidden + (network.layers - 1) * 3 * hidden)
    keys = config.decoder.attention_width if network.head == "decoder" else 1
    return projection + lstms + 4 * hidden * aspects * (keys + 1)


def _cost(config: Config, words: Words, rows: int, aspects: int, label_sets: bool, rate: float) -> tuple[float, float]:
    """Seconds, and bytes on disk. For label sets, `aspects` counts the labels."""
    training, elmo, bert, folds = config.training, config.elmo, config.bert, config.folds.count
    if config.model != "neural":
        return (_LABEL_SECONDS * aspects if label_sets else _LINEAR_SECONDS) * words.labelled * folds, 0
    aspects = min(aspects, config.labels.sample) if label_sets else aspects
    assert training.epochs and training.batch and elmo.size and elmo.epochs
    epochs = min(training.epochs, (training.max_steps or 1e12) * training.batch / rows)
    # A step costs three forward passes, and the held-out rows are scored after each epoch.
    passes = folds * (words.labelled * (2.6 * epochs + 0.4) * (1 + config.upsample.enabled / 5) + words.predicted)
    if config.folds.merge and folds > 1:
        passes += words.labelled * (3 * folds + 2 * epochs) - (folds - 1) * words.predicted
    passes *= 2 if config.loss.r_drop else 1
    seconds, operations, width, cached, weights = 0.0, 0.0, 0, 0, 0.0
    if config.vectors.enabled:
        seconds += _SKIP_GRAM_SECONDS * min(config.vectors.budget, 40 * words.pretraining)
        width += config.vectors.width
    if elmo.enabled:
        read = 0 if elmo.folder else min(elmo.epochs * words.pretraining, (elmo.max_steps or 1e12) * elmo.batch_words)
        operations += elmo_operations(elmo.size) * (4 * read + words.labelled + words.predicted) / _LSTM_SHARE
        cached += 2 * SIZES[elmo.size].width
        weights += 8 * elmo_operations(elmo.size)  # with the optimiser's moments, in the checkpoint
    if bert.enabled:
        size, layers = (384, 6) if "MiniLM" in str(bert.model) else (_BERT_WIDTH, _BERT_LAYERS)
        each = 24 * size**2 * min(bert.layers or layers, layers)
        share = _INT8_SHARE if bert.int8 and not bert.tune else _TRANSFORMER_SHARE
        operations += 1.5 * each * (passes if bert.tune else words.labelled + words.predicted) / share
        width, cached = width + size * bool(bert.tune), cached + size * (not bert.tune)
        weights += 3 * each * (2 * folds + 4 if bert.tune else 1)
    operations += network_operations(config, width + cached, aspects) * passes / _LSTM_SHARE
    return seconds + operations / rate, weights + 2 * cached * (words.labelled + words.cached)


def _free_space(folder: Path) -> int:
    """With the vectors that an earlier run has cached there, which need no room again."""
    existing = next(place for place in (folder.resolve(), *folder.resolve().parents) if place.exists())
    return shutil.disk_usage(existing).free + sum(file.stat().st_size for file in folder.glob("*-vectors-*/*.npy"))


def announce(plan: Plan, data: TrainingData, cache: Path, predicted: int = 0, cached: int = 0) -> None:
    """Show the estimate, and refuse a disk that is too small. `predicted` and `cached` count test characters."""
    texts, rate = data.all_text(), matmul_rate()
    labelled = sum(map(len, data.train.texts)) + (plan.config.distil.characters if plan.config.distil.teacher else 0)
    predicted += sum(map(len, data.valid.texts)) if data.valid else 0
    word = 1.5 if is_chinese(texts) else 5
    words = Words(labelled / word, sum(map(len, texts)) / word, predicted / word, cached / word)
    rows, schema = len(data.train) * 4 // 5 + 1, data.train.schema
    aspects = len(schema.labels if data.label_sets else schema.aspects)
    costs = [
        _cost(sized(member, rows, texts, data.label_sets), words, rows, aspects, data.label_sets, rate)
        for member in plan.members.values()
    ]
    seconds, needed = map(sum, zip(*costs, strict=True))
    duration = f"{seconds / 3600:.1f} hours" if seconds > 7200 else f"{max(seconds / 60, 1):.0f} min"
    elsewhere = plan.config.cluster or choose_device(plan.config.device).type == "cuda"
    scope = " on this machine's CPU alone" if elsewhere else ""
    scope += ", besides the teacher" if plan.config.distil.teacher else ""
    note(f"Estimate, if nothing is finished yet: about {duration}{scope}, and {needed / 1e9 + 0.1:.1f} GB of disk")
    if needed > (free := _free_space(cache)):
        raise AspectkitError(
            f"{cache}: this needs about {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. "
            "Free some space, or put --cache on another disk."
        )
