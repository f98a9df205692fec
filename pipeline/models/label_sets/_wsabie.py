"""WSABIE models of label sets, on the linear models' features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aspectkit.features.labels._ranked import mean_ranking
from aspectkit.features.labels._schema import LabelSchema
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.vectors._terms import Terms
from aspectkit.pipeline.models._model import Fold, Job, Recipe, network_files, with_folds
from aspectkit.pipeline.models._trainer import Trainer, TrainingSet
from aspectkit.pipeline.models.label_sets import _linear
from aspectkit.pipeline.models.label_sets._training_set import FEWEST_EPOCHS, top_labels
from aspectkit.pipeline.nn._wsabie import SparseBatch, Wsabie
from aspectkit.pipeline.runtime._sizing import choose_device
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._search_space import Space
from aspectkit.pipeline.tasks.label_sets._metrics import rough_scores
from aspectkit.support._tensors import read_weights, write_weights

_WEIGHTS = "network.safetensors"
_ROWS_AT_ONCE, _LABELS_AT_ONCE = 128, 1024
# WARP only orders the labels; this puts most of their scores below even odds, and calibration does the rest.
_SHIFT = 3.0


def _batch(matrix: Any, device: torch.device, sets: np.ndarray | None = None) -> SparseBatch:
    starts, columns = (torch.tensor(part, dtype=torch.long, device=device) for part in (matrix.indptr, matrix.indices))
    values = torch.tensor(matrix.data, dtype=torch.float32, device=device)
    return SparseBatch(starts, columns, values, None if sets is None else torch.tensor(sets, device=device))


@torch.inference_mode()
def _rank(network: Wsabie, matrix: Any) -> np.ndarray:
    def score(batch: SparseBatch, labels: torch.Tensor) -> torch.Tensor:
        return network.scores(batch, labels) - _SHIFT

    count, keep, device = len(network.eval().labels), network.config.labels.keep, network.device
    parts = (_batch(matrix[n : n + _ROWS_AT_ONCE], device) for n in range(0, matrix.shape[0], _ROWS_AT_ONCE))
    return np.concatenate([top_labels(partial(score, part), count, _LABELS_AT_ONCE, keep, device) for part in parts])


def _read(file: Path, config: Config, terms: Terms, schema: LabelSchema, device: str) -> Wsabie:
    with torch.random.fork_rng(devices=[]):
        network = Wsabie(config, len(terms.weights), len(schema.labels), config.wsabie.neighbours)
    return network.restored(read_weights(file), file).to(choose_device(device))


@dataclass(frozen=True)
class WsabieModel:
    config: Config
    segmenter: Segmenter
    terms: Terms
    networks: list[Wsabie]

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        matrix = self.terms.matrix(texts)
        return mean_ranking([_rank(network, matrix) for network in self.networks])

    def save(self, folder: Path) -> None:
        self.terms.save(folder)
        for file, network in zip(network_files(folder, self.config), self.networks, strict=True):
            write_weights(file, network.weights())


class _SparseSet(TrainingSet):
    def __init__(self, matrix: Any, fold: Fold) -> None:
        self.matrix = matrix
        self.fold = fold
        self.lengths = np.ones(matrix.shape[0], dtype=int)  # nothing is padded, so any rows can share a batch

    def batch(self, rows: np.ndarray, copied: np.ndarray, device: torch.device, rng: np.random.Generator) -> Any:
        return _batch(self.matrix[rows], device, self.fold.labels[rows])

    def scores(self, network: Wsabie, rows: np.ndarray) -> np.ndarray:
        return _rank(network, self.matrix[rows])

    def measure(self, scores: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
        return rough_scores(self.fold.labels[rows], scores)


@dataclass(frozen=True)
class _Learner:
    config: Config
    count: int
    matrix: Any

    def fit(self, fold: Fold, folder: Path, report: Callable[[float], None]) -> tuple[np.ndarray, list[Any]]:
        config, fits = self.config, sorted({0, self.config.wsabie.neighbours})
        networks: list[Wsabie] = []
        for number, neighbours in enumerate(fits):
            torch.manual_seed(fold.seed)
            network = Wsabie(config, self.matrix.shape[1], self.count, neighbours).to(choose_device(config.device))
            if networks:
                network.follow(networks[0])
            trainer = Trainer(network, _SparseSet(self.matrix, fold))
            curve = trainer.fit(
                folder / f"checkpoint-{number}.safetensors",
                lambda share, number=number: report((number + share) / len(fits)),  # type: ignore[misc]
            )
            networks.append(network)
        write_weights(folder / _WEIGHTS, network.weights())
        return trainer.held_out_scores(), curve


def recipe(job: Job) -> Recipe:
    config = job.sized(FEWEST_EPOCHS)
    terms, matrix = Terms.fit(job.texts, job.segmenter, job.schema.mentions, config.linear.ngrams)

    def assemble(folders: Sequence[Path]) -> WsabieModel:
        networks = [_read(folder / _WEIGHTS, config, terms, job.schema, config.device) for folder in folders]
        return WsabieModel(with_folds(config, len(networks)), job.segmenter, terms, networks)

    return Recipe(config, "", _Learner(config, len(job.schema.labels), matrix), assemble)


def load(folder: Path, config: Config, segmenter: Segmenter, schema: LabelSchema, device: str) -> WsabieModel:
    terms = Terms.load(folder, segmenter, schema.mentions)
    networks = [_read(file, config, terms, schema, device) for file in network_files(folder, config)]
    return WsabieModel(config, segmenter, terms, networks)


def space(preset: str) -> Space:
    return {
        "training.rate": {"low": 2e-3, "high": 5e-2, "log": True},
        "wsabie.norm": {"low": 0.5, "high": 4.0, "log": True},
        "network.dropout": {"low": 0.0, "high": 0.6},
    }


check, cost = _linear.check, _linear.cost
