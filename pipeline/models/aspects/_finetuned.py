"""A fine-tuned Hugging Face encoder: one set of frozen weights, and for each fold its adapters and its head."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aspectkit.features.labels._schema import AspectSchema
from aspectkit.features.labels._statistics import priors
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.vectors._batching import length_batches
from aspectkit.pipeline.models._encoders import (
    CORE_RATE,
    core_seconds,
    count_pieces,
    keeps_lower_states,
    look_up,
    stored_bytes,
    trains_in_int8,
)
from aspectkit.pipeline.models._model import Fold, Job, Recipe, Workload, network_files, with_folds
from aspectkit.pipeline.models._trainer import Trainer
from aspectkit.pipeline.nn._finetuned import PIECES_AT_ONCE, FinetunedNetwork, Review, ReviewBatch, name_words
from aspectkit.pipeline.nn._transformer import Transformer
from aspectkit.pipeline.runtime._sizing import choose_device, is_chinese
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._search_space import Space
from aspectkit.pipeline.tasks.aspects._metrics import log_loss, macro_f1
from aspectkit.support._storage import digest
from aspectkit.support._tensors import read_weights, write_weights
from aspectkit.support._threads import one_core_each

_ENCODER = "encoder"
_WEIGHTS = "network.safetensors"
_REVIEWS_AT_ONCE = 64


def _open_encoder(config: Config, folder: Path | None = None) -> Transformer:
    source = str(folder or config.bert.model)
    return Transformer(source, config.bert.layers, config.bert.window, False, torch.device("cpu"))


def _reviews(texts: Sequence[str], segmenter: Segmenter, encoder: Transformer) -> list[Review]:
    empty = [np.array(encoder.splitter.encode("").ids or [0], dtype=np.int32)]
    documents = segmenter.segment_all(texts)
    return [[window.pieces for window in encoder.windows(document)] or empty for document in documents]


def _lengths(reviews: Sequence[Review]) -> np.ndarray:
    return np.array([sum(map(len, review)) for review in reviews])


def _probabilities(networks: Sequence[FinetunedNetwork], reviews: Sequence[Review]) -> np.ndarray:
    """The networks' mean, [N, A, C]."""

    @torch.inference_mode()
    def read(rows: np.ndarray) -> np.ndarray:
        batch = networks[0].lowered([reviews[row] for row in rows], torch.float32)
        return torch.stack([network(batch).exp() for network in networks]).mean(0).cpu().numpy()

    for network in networks:
        network.eval()
    batches = length_batches(_lengths(reviews), _REVIEWS_AT_ONCE, PIECES_AT_ONCE)
    scores = np.concatenate(one_core_each(read, batches, networks[0].device))
    return scores[np.concatenate(batches).argsort()]


def _lowered(network: FinetunedNetwork, reviews: Sequence[Review]) -> list[Review]:
    def read(rows: np.ndarray) -> Sequence[Review]:
        return network.lowered([reviews[row] for row in rows], torch.float16)

    batches = length_batches(_lengths(reviews), _REVIEWS_AT_ONCE, PIECES_AT_ONCE)
    lowered = [review for batch in one_core_each(read, batches, network.device) for review in batch]
    return [lowered[place] for place in np.concatenate(batches).argsort()]


@dataclass(frozen=True)
class FinetunedModel:
    config: Config
    segmenter: Segmenter
    encoder: Transformer
    networks: list[FinetunedNetwork]

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        return _probabilities(self.networks, _reviews(texts, self.segmenter, self.encoder))

    def save(self, folder: Path) -> None:
        self.encoder.save(folder / _ENCODER)
        for file, network in zip(network_files(folder, self.config), self.networks, strict=True):
            write_weights(file, network.weights())


class _Lesson:
    def __init__(self, reviews: Sequence[Review], fold: Fold) -> None:
        self.reviews = reviews
        self.fold = fold
        self.lengths = _lengths(reviews)

    def epoch_rows(self, network: Any, averaged: Any, epoch: int, rng: np.random.Generator) -> np.ndarray:
        return self.fold.training

    def batch(self, rows: np.ndarray, copied: np.ndarray, device: torch.device, rng: np.random.Generator) -> Any:
        targets = torch.from_numpy(self.fold.targets[rows]).to(device)
        return ReviewBatch([self.reviews[row] for row in rows], targets)

    def held_out_scores(self, network: FinetunedNetwork) -> np.ndarray:
        return _probabilities([network], [self.reviews[row] for row in self.fold.held])

    def evaluate(self, network: FinetunedNetwork) -> tuple[float, float]:
        scores = self.held_out_scores(network)
        gold = self.fold.labels[self.fold.held]
        return macro_f1(gold, scores.argmax(-1), scores.shape[-1]), log_loss(scores, gold)


@dataclass(frozen=True)
class _Learner:
    """Each process opens the encoder for itself, as sending it would take a gigabyte a copy."""

    config: Config
    schema: AspectSchema
    reviews: Sequence[Review]
    names: Sequence[Review]

    def _new_network(self, fold: Fold) -> FinetunedNetwork:
        pretrained = _open_encoder(self.config).model
        torch.manual_seed(fold.seed)
        network = FinetunedNetwork(self.config, self.schema, pretrained).to(choose_device(self.config.device))
        with torch.no_grad():
            names = torch.stack([states.mean(0) for states in network.states(self.names)])
        network.head.start_from(names, torch.from_numpy(priors(fold.targets[fold.training])))
        return network

    def fit(self, fold: Fold, folder: Path, report: Callable[[float], None]) -> tuple[np.ndarray, list[Any]]:
        network = self._new_network(fold)
        network.use_int8(network.device.type == "cpu" and trains_in_int8(self.config.bert))
        keep = keeps_lower_states(self.config.bert, _lengths(self.reviews).sum())
        lesson = _Lesson(_lowered(network, self.reviews) if keep else self.reviews, fold)
        curve = Trainer(network, lesson).fit(folder / "checkpoint.safetensors", report)
        # Prediction is in fp32, so that a review scores the same in any batch and on any processor.
        network.use_int8(False)
        write_weights(folder / _WEIGHTS, network.weights())
        return _Lesson(self.reviews, fold).held_out_scores(network), curve


def _networks(
    files: Sequence[Path], config: Config, schema: AspectSchema, encoder: Transformer, device: str
) -> list[FinetunedNetwork]:
    with torch.random.fork_rng(devices=[]):
        blanks = {file: FinetunedNetwork(config, schema, encoder.model) for file in files}
    return [blank.restored(read_weights(file), file).to(choose_device(device)) for file, blank in blanks.items()]


def check(job: Job) -> None:
    look_up(job.sized().bert.model)


def recipe(job: Job) -> Recipe:
    config = job.sized()
    encoder = _open_encoder(config)
    language = "zh" if is_chinese(job.texts) else "en"
    titles = [" ".join(name_words(job.schema.title(aspect, language))) for aspect in job.schema.aspects]
    names = _reviews(titles, job.segmenter, encoder)
    learner = _Learner(config, job.schema, _reviews(job.texts, job.segmenter, encoder), names)

    def assemble(folders: Sequence[Path]) -> FinetunedModel:
        networks = _networks([folder / _WEIGHTS for folder in folders], config, job.schema, encoder, config.device)
        return FinetunedModel(with_folds(config, len(networks)), job.segmenter, encoder, networks)

    return Recipe(config, digest(encoder.fingerprint, job.schema.aspects, titles), learner, assemble)


def load(folder: Path, config: Config, segmenter: Segmenter, schema: AspectSchema, device: str) -> FinetunedModel:
    encoder = _open_encoder(config, folder.resolve() / _ENCODER)
    networks = _networks(network_files(folder, config), config, schema, encoder, device)
    return FinetunedModel(config, segmenter, encoder, networks)


def cost(job: Job, words: Workload) -> tuple[float, float]:
    config = job.sized()
    training = config.training
    assert training.epochs and training.batch
    pieces = count_pieces(job.texts)
    rows = min(training.epochs * job.rows, (training.max_steps or np.inf) * training.batch)
    predicted = pieces * words.predicted / max(words.labelled, 1)
    seconds = config.folds.count * core_seconds(config.bert, pieces, pieces * rows / len(job.texts), predicted)
    return seconds * CORE_RATE / words.rate, stored_bytes(config.bert)


def space(preset: str) -> Space:
    return {
        "bert.rate": {"low": 3e-4, "high": 2e-3, "log": True},
        "training.rate": {"low": 7e-4, "high": 5e-3, "log": True},
        "network.dropout": {"low": 0.0, "high": 0.3},
    }
