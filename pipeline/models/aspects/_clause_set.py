"""The training set of a clause network."""

import numpy as np
import torch

from aspectkit.features.vectors._clauses import ClauseBatch, ClauseInputs
from aspectkit.pipeline.models._model import Fold
from aspectkit.pipeline.models._trainer import TrainingSet
from aspectkit.pipeline.nn._clause_network import ClauseNetwork
from aspectkit.pipeline.tasks.aspects._metrics import log_loss, macro_f1


def as_tensors(batch: ClauseBatch[np.ndarray], device: torch.device) -> ClauseBatch[torch.Tensor]:
    return ClauseBatch(*(torch.from_numpy(part).to(device) for part in batch))


class ClauseSet(TrainingSet):
    def __init__(self, inputs: ClauseInputs, fold: Fold) -> None:
        self.inputs = inputs
        self.fold = fold
        self.lengths = np.ones(len(fold.targets))  # nothing is padded, and a batch should hold short and long texts

    def batch(
        self, rows: np.ndarray, copied: np.ndarray, device: torch.device, rng: np.random.Generator
    ) -> tuple[ClauseBatch[torch.Tensor], torch.Tensor]:
        return as_tensors(self.inputs.batch(rows), device), torch.from_numpy(self.fold.targets[rows]).to(device)

    @torch.inference_mode()
    def scores(self, network: ClauseNetwork, rows: np.ndarray) -> np.ndarray:
        return network.eval().scores(as_tensors(self.inputs.batch(rows), network.device)).exp().cpu().numpy()

    def measure(self, scores: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
        labels = self.fold.labels[rows]
        return macro_f1(labels, scores.argmax(-1), scores.shape[-1]), log_loss(scores, labels)
