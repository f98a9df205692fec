"""The model that the folds of `fast` are merged into: one clause network, over the folds' word vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from aspectkit.features.labels._schema import AspectSchema
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.vectors._batching import length_batches
from aspectkit.features.vectors._clauses import ClauseBatch, ClauseInputs
from aspectkit.features.vectors._word_vectors import WordVectors
from aspectkit.pipeline.embedding._inputs import Embedders
from aspectkit.pipeline.models._model import Fold
from aspectkit.pipeline.models._trainer import TrainingSet
from aspectkit.pipeline.nn._clause_network import ClauseNetwork
from aspectkit.pipeline.runtime._sizing import choose_device
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.tasks.aspects._metrics import log_loss, macro_f1
from aspectkit.support._tensors import read_weights, write_weights

WEIGHTS = "clauses.safetensors"


def as_tensors(batch: ClauseBatch[np.ndarray], device: torch.device) -> ClauseBatch[torch.Tensor]:
    return ClauseBatch(*(torch.from_numpy(part).to(device) for part in batch))


@torch.inference_mode()
def probabilities(network: ClauseNetwork, inputs: ClauseInputs, rows: np.ndarray) -> np.ndarray:
    """[rows, A, C]"""
    batches = length_batches(np.diff(inputs.bounds)[rows], 2000, 20_000)
    scores = [network.scores(as_tensors(inputs.batch(rows[batch]), network.device)).exp().cpu() for batch in batches]
    return torch.cat(scores).numpy()[np.concatenate(batches).argsort()]


@dataclass(frozen=True)
class ClauseModel:
    config: Config
    segmenter: Segmenter
    words: WordVectors
    network: ClauseNetwork

    @classmethod
    def blank(cls, config: Config, segmenter: Segmenter, words: WordVectors, schema: AspectSchema) -> "ClauseModel":
        """Its first weights follow from the seed, and leave the caller's random numbers alone."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            size, width = words.table.shape
            network = ClauseNetwork(config, size, width, *schema.shape)
        return cls(config, segmenter, words, network)

    @classmethod
    def load(
        cls, folder: Path, config: Config, segmenter: Segmenter, schema: AspectSchema, device: str
    ) -> "ClauseModel":
        model = cls.blank(config, segmenter, WordVectors.load(folder), schema)
        model.network.restored(read_weights(folder / WEIGHTS), folder / WEIGHTS).to(choose_device(device))
        return model

    @property
    def embedders(self) -> Embedders:
        return Embedders(self.words, None, None, False)

    def inputs(self, texts: Sequence[str]) -> ClauseInputs:
        return ClauseInputs.of(texts, self.segmenter, self.words)

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        return probabilities(self.network, self.inputs(texts), np.arange(len(texts)))

    def save(self, folder: Path) -> None:
        self.words.save(folder)
        write_weights(folder / WEIGHTS, self.network.weights())


class ClauseSet(TrainingSet):
    def __init__(self, inputs: ClauseInputs, fold: Fold) -> None:
        self.inputs = inputs
        self.fold = fold
        self.lengths = np.ones(len(fold.targets))  # nothing is padded, and a batch should hold short and long texts

    def batch(
        self, rows: np.ndarray, copied: np.ndarray, device: torch.device, rng: np.random.Generator
    ) -> tuple[ClauseBatch[torch.Tensor], torch.Tensor]:
        return as_tensors(self.inputs.batch(rows), device), torch.from_numpy(self.fold.targets[rows]).to(device)

    def scores(self, network: ClauseNetwork, rows: np.ndarray) -> np.ndarray:
        return probabilities(network, self.inputs, rows)

    def measure(self, scores: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
        labels = self.fold.labels[rows]
        return macro_f1(labels, scores.argmax(-1), scores.shape[-1]), log_loss(scores, labels)
