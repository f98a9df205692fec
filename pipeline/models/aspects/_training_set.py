"""The training set of a network for aspects, with the upsampling of rare and weak classes."""

import numpy as np
import torch

from aspectkit.features.labels._augment import shuffled_words, upsampled_rows
from aspectkit.features.labels._statistics import priors
from aspectkit.pipeline.embedding._inputs import Inputs
from aspectkit.pipeline.models._model import Fold
from aspectkit.pipeline.models._trainer import TrainingSet
from aspectkit.pipeline.nn._batch import Batch
from aspectkit.pipeline.nn._network import Network
from aspectkit.pipeline.settings._config import Upsample
from aspectkit.pipeline.tasks.aspects._metrics import class_f1, confusion, log_loss, macro_f1

_WEAKNESS_SAMPLE = 1000  # training rows, on which the weak classes are found


@torch.inference_mode()
def probabilities(network: Network, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
    """[rows, A, C]"""
    network.eval()
    batches = inputs.prediction_batches(rows)
    scores = [network.scores(inputs.batch(rows[batch], network.device)).float().exp().cpu() for batch in batches]
    return torch.cat(scores).numpy()[np.concatenate(batches).argsort()]


class AspectSet(TrainingSet):
    def __init__(self, inputs: Inputs, fold: Fold, settings: Upsample) -> None:
        self.inputs, self.fold, self.settings, self.lengths = inputs, fold, settings, inputs.lengths
        self.priors = priors(fold.targets[fold.labelled])

    def epoch_rows(self, network: Network, averaged: Network, epoch: int, rng: np.random.Generator) -> np.ndarray:
        rows = np.concatenate([self.fold.training, self._copies(averaged, epoch, rng)])
        network.set_priors(torch.from_numpy(priors(self.fold.targets[rows])))
        return rows

    def batch(self, rows: np.ndarray, copied: np.ndarray, device: torch.device, rng: np.random.Generator) -> Batch:
        pairs = zip(rows, copied & self.settings.shuffle, strict=True)
        orders = [shuffled_words(self.inputs.bounds[row], rng) if shuffled else None for row, shuffled in pairs]
        return self.inputs.batch(rows, device, self.fold.targets, orders)

    def scores(self, network: Network, rows: np.ndarray) -> np.ndarray:
        return probabilities(network, self.inputs, rows)

    def measure(self, scores: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
        gold = self.fold.labels[rows]
        return macro_f1(gold, self._decide(scores), scores.shape[-1]), log_loss(scores, gold)

    def _decide(self, scores: np.ndarray) -> np.ndarray:
        """Half the log prior comes off each class, which stands in for the offsets that are fitted after training."""
        return (scores / np.sqrt(self.priors)).argmax(-1)

    def _copies(self, network: Network, epoch: int, rng: np.random.Generator) -> np.ndarray:
        """This epoch's extra rows. Weakness is judged on training rows, so the held-out ones shape no batch."""
        settings, rows, labels = self.settings, self.fold.labelled, self.fold.labels
        if not settings.enabled:
            return np.empty(0, dtype=int)
        cells = self.priors < settings.rare
        if epoch >= 2 and settings.weak:
            sample = rng.permutation(rows)[: max(_WEAKNESS_SAMPLE, len(rows) // 10)]
            predicted = self._decide(probabilities(network, self.inputs, sample))
            cells |= class_f1(confusion(labels[sample], predicted, cells.shape[1])) < settings.weak
        return rows[upsampled_rows(labels[rows], cells, settings.copies, int(settings.most * len(rows)), rng)]
