"""A fine-tuned Hugging Face encoder: one set of frozen weights, and for each fold its adapters and its head."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aspectkit.features.labels._schema import AspectSchema
from aspectkit.features.labels._statistics import priors
from aspectkit.features.text._language import CHINESE, language_of
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.vectors._batching import length_batches
from aspectkit.features.vectors._cache import cached
from aspectkit.pipeline.encoders._adapters import use_int8
from aspectkit.pipeline.encoders._catalogue import is_multilingual
from aspectkit.pipeline.encoders._cost import CORE_RATE, core_seconds, count_pieces, keeps_lower_states, stored_bytes
from aspectkit.pipeline.encoders._encoder import CPU, Encoder, open_model
from aspectkit.pipeline.encoders._finding import find, read_settings
from aspectkit.pipeline.models._model import Fold, Job, Recipe, Workload, network_files, with_folds
from aspectkit.pipeline.models._trainer import Trainer, TrainingSet
from aspectkit.pipeline.models.aspects._pieces import CachedStates, LowerLayers, Reviews, as_pieces
from aspectkit.pipeline.nn._finetuned import FinetunedNetwork, Review, ReviewBatch, name_words
from aspectkit.pipeline.nn._transformer import PIECES_AT_ONCE
from aspectkit.pipeline.runtime._allocator import release_memory
from aspectkit.pipeline.runtime._sizing import choose_device
from aspectkit.pipeline.runtime._workers import cores
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._search_space import Space
from aspectkit.pipeline.tasks.aspects._metrics import log_loss, macro_f1
from aspectkit.support._storage import digest
from aspectkit.support._tensors import read_weights, write_weights
from aspectkit.support._threads import one_core_each

_ENCODER = "encoder"
_WEIGHTS = "network.safetensors"
_REVIEWS_AT_ONCE = 64
_STEPS_BETWEEN_RELEASES = 40  # batches of many sizes leave holes in the heap, which grow by gigabytes


def _open_encoder(config: Config, folder: Path | None = None) -> Encoder:
    """The network chooses its own kernels, and needs no vector for each word."""
    return Encoder.of(config.bert.model_copy(update={"int8": False, "split_pieces": False}), CPU, folder)


def _lengths(reviews: Sequence[Review]) -> np.ndarray:
    return np.array([sum(map(len, review)) for review in reviews])


def _probabilities(networks: Sequence[FinetunedNetwork], reviews: Sequence[Review]) -> np.ndarray:
    """The networks' mean, [N, A, C]."""

    @torch.inference_mode()
    def read(rows: np.ndarray) -> np.ndarray:
        batch = networks[0].lower_states([reviews[row] for row in rows])
        return torch.stack([network(batch).exp() for network in networks]).mean(0).cpu().numpy()

    for network in networks:
        network.eval()
    batches = length_batches(_lengths(reviews), _REVIEWS_AT_ONCE, PIECES_AT_ONCE)
    scores = np.concatenate(one_core_each(read, batches, networks[0].device))
    return scores[np.concatenate(batches).argsort()]


@dataclass(frozen=True)
class FinetunedModel:
    config: Config
    segmenter: Segmenter
    encoder: Encoder
    networks: list[FinetunedNetwork]

    @property
    def multilingual(self) -> bool:
        return is_multilingual(self.config.bert.model)

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        return _probabilities(self.networks, as_pieces(self.segmenter.segment_all(texts), self.encoder))

    def save(self, folder: Path) -> None:
        self.encoder.save(folder / _ENCODER)
        for file, network in zip(network_files(folder, self.config), self.networks, strict=True):
            write_weights(file, network.weights())


class _ReviewSet(TrainingSet):
    def __init__(self, reviews: Reviews, lengths: np.ndarray, fold: Fold) -> None:
        self.reviews = reviews
        self.lengths = lengths
        self.fold = fold
        self._steps = itertools.count(1)

    def batch(self, rows: np.ndarray, copied: np.ndarray, device: torch.device, rng: np.random.Generator) -> Any:
        if next(self._steps) % _STEPS_BETWEEN_RELEASES == 0:
            release_memory()
        targets = torch.from_numpy(self.fold.targets[rows]).to(device)
        return ReviewBatch([self.reviews[row] for row in rows], targets)

    def scores(self, network: FinetunedNetwork, rows: np.ndarray) -> np.ndarray:
        return _probabilities([network], [self.reviews[row] for row in rows])

    def measure(self, scores: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
        gold = self.fold.labels[rows]
        return macro_f1(gold, scores.argmax(-1), scores.shape[-1]), log_loss(scores, gold)


@dataclass(frozen=True)
class _Learner:
    """Each process opens the encoder for itself, as sending it would take a gigabyte a copy.

    If the reviews and names are states, the weights of the frozen layers are never touched, and stay on disk.
    """

    config: Config
    schema: AspectSchema
    reviews: Reviews
    lengths: np.ndarray
    names: Sequence[Review]

    def _new_network(self, fold: Fold) -> FinetunedNetwork:
        pretrained = open_model(find(str(self.config.bert.model)), self.config.bert.layers, dtype="auto")
        torch.manual_seed(fold.seed)
        network = FinetunedNetwork(self.config, self.schema, pretrained).to(choose_device(self.config.device))
        network.layers_after(self.names[0]).float()
        with torch.no_grad():
            names = torch.stack([states.mean(0) for states in network.states(self.names)])
        network.head.start_from(names, torch.from_numpy(priors(fold.targets[fold.training])))
        return network

    def fit(self, fold: Fold, folder: Path, report: Callable[[float], None]) -> tuple[np.ndarray, list[Any]]:
        network = self._new_network(fold)
        use_int8(network.layers_after(self.names[0]), self.config.bert.int8)
        trainer = Trainer(network, _ReviewSet(self.reviews, self.lengths, fold))
        curve = trainer.fit(folder / "checkpoint.safetensors", report)
        # Prediction is in fp32, so that a review scores the same in any batch and on any processor.
        use_int8(network, False)
        write_weights(folder / _WEIGHTS, network.weights())
        return trainer.held_out_scores(), curve


def _blank_network(config: Config, schema: AspectSchema, encoder: Encoder) -> FinetunedNetwork:
    with torch.random.fork_rng(devices=[]):
        return FinetunedNetwork(config, schema, encoder.model)


def _networks(
    files: Sequence[Path], config: Config, schema: AspectSchema, encoder: Encoder, device: str
) -> list[FinetunedNetwork]:
    blanks = {file: _blank_network(config, schema, encoder) for file in files}
    return [blank.restored(read_weights(file), file).to(choose_device(device)) for file, blank in blanks.items()]


def check(job: Job) -> None:
    read_settings(find(str(job.sized().bert.model)))


def recipe(job: Job) -> Recipe:
    config = job.sized()
    encoder = _open_encoder(config)
    language = "zh" if language_of(job.texts) == CHINESE else "en"
    titles = [" ".join(name_words(job.schema.title(aspect, language))) for aspect in job.schema.aspects]
    names = as_pieces(job.segmenter.segment_all(titles), encoder)
    documents = job.segmenter.segment_all(job.texts)
    pieces = as_pieces(documents, encoder)
    learner = _Learner(config, job.schema, pieces, _lengths(pieces), names)
    network = _blank_network(config, job.schema, encoder).to(choose_device(config.device)).eval()
    if network.top and keeps_lower_states(learner.lengths.sum()):
        names = list(network.lower_states(names))
        states = CachedStates(pieces, cached(job.cache, LowerLayers(encoder, network), documents))
        learner = replace(learner, reviews=states, names=names)

    def assemble(folders: Sequence[Path]) -> FinetunedModel:
        encoder = _open_encoder(config)  # anew, so that this process holds none while the workers hold theirs
        networks = _networks([folder / _WEIGHTS for folder in folders], config, job.schema, encoder, config.device)
        return FinetunedModel(with_folds(config, len(networks)), job.segmenter, encoder, networks)

    return Recipe(config, digest(encoder.fingerprint, job.schema.aspects, titles), learner, assemble)


def load(folder: Path, config: Config, segmenter: Segmenter, schema: AspectSchema, device: str) -> FinetunedModel:
    encoder = _open_encoder(config, folder / _ENCODER)
    networks = _networks(network_files(folder, config), config, schema, encoder, device)
    return FinetunedModel(config, segmenter, encoder, networks)


def cost(job: Job, words: Workload) -> tuple[float, float]:
    config = job.sized()
    training = config.training
    assert training.epochs and training.batch
    pieces = count_pieces(job.texts)
    rows = min(training.epochs * job.rows, (training.max_steps or np.inf) * training.batch)
    predicted = pieces * words.predicted / max(words.labelled, 1)
    seconds = core_seconds(config.bert, config.folds.count, pieces, pieces * rows / len(job.texts), predicted)
    # Small batches gain little from a core that multiplies large matrices more quickly.
    return seconds * max(CORE_RATE / words.rate, 1 / cores()), stored_bytes(config.bert, pieces)


def space(preset: str) -> Space:
    return {
        "bert.rate": {"low": 3e-4, "high": 2e-3, "log": True},
        "training.rate": {"low": 7e-4, "high": 5e-3, "log": True},
        "network.dropout": {"low": 0.0, "high": 0.3},
    }
