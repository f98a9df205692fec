"""The training set of a network for aspects, with spliced statements and copies of rare and weak classes."""

import numpy as np
import torch

from aspectkit.features.labels._augment import shuffled_words, upsampled_rows
from aspectkit.features.labels._statements import Splicer
from aspectkit.features.labels._statistics import one_hot, priors
from aspectkit.pipeline.embedding._inputs import Inputs
from aspectkit.pipeline.models._model import Fold
from aspectkit.pipeline.models._trainer import TrainingSet
from aspectkit.pipeline.nn._batch import Batch
from aspectkit.pipeline.nn._network import Network
from aspectkit.pipeline.settings._config import Upsample
from aspectkit.pipeline.tasks.aspects._metrics import class_f1, confusion, log_loss, macro_f1

_WEAKNESS_SAMPLE = 1000  # training rows, on which the weak classes are found
_MOST_SPLICED = 3000  # rows in an epoch, so that written labels do not drown those of a large file


@torch.inference_mode()
def probabilities(network: Network, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
    """[rows, A, C]"""
    network.eval()
    batches = inputs.prediction_batches(rows)
    scores = [network.scores(inputs.batch(rows[batch], network.device)).float().exp().cpu() for batch in batches]
    return torch.cat(scores).numpy()[np.concatenate(batches).argsort()]


class AspectSet(TrainingSet):
    """After the reviews, `inputs` has the documents of the `splicer`."""

    def __init__(self, inputs: Inputs, fold: Fold, settings: Upsample, splicer: Splicer | None = None) -> None:
        self.inputs = inputs
        self.fold = fold
        self.settings = settings
        self.splicer = splicer
        self.priors = priors(fold.targets[fold.labelled])

    def epoch_rows(self, network: Network, averaged: Network, epoch: int, rng: np.random.Generator) -> np.ndarray:
        """The last epoch has the reviews as they are, which brings the classes' true shares back."""
        rows = np.concatenate([self.fold.training, self._copies(averaged, epoch, rng)])
        if self.splicer and epoch + 1 != network.config.training.epochs:
            self._epoch_inputs, self._targets = self._spliced(self.splicer, rng)
        else:
            self._epoch_inputs, self._targets = self.inputs, self.fold.targets
        self.lengths = self._epoch_inputs.lengths
        network.set_priors(torch.from_numpy(priors(self._targets[rows])))
        return rows

    def _spliced(self, splicer: Splicer, rng: np.random.Generator) -> tuple[Inputs, np.ndarray]:
        labels, targets = self.fold.labels, self.fold.targets.copy()
        passages = [[(row, 0, self.inputs.lengths[row])] for row in range(len(labels))]
        rows = self.fold.labelled
        share = min(self.settings.splice, _MOST_SPLICED / len(rows))
        for row in rows[rng.random(len(rows)) < share].tolist():
            passages[row], given = splicer.spliced(row, self.inputs.bounds[row], labels[row], rng)
            targets[row, list(given)] = one_hot(np.array(list(given.values())), targets.shape[-1])
        return self.inputs.spliced(passages), targets

    def batch(self, rows: np.ndarray, copied: np.ndarray, device: torch.device, rng: np.random.Generator) -> Batch:
        inputs = self._epoch_inputs
        pairs = zip(rows, copied & self.settings.shuffle, strict=True)
        orders = [shuffled_words(inputs.bounds[row], rng) if shuffled else None for row, shuffled in pairs]
        return inputs.batch(rows, device, self._targets, orders)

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
