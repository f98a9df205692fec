"""The training set of a network for label sets, and how such a network ranks labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from aspectkit.features.labels._ranked import NO_LABEL, holds, label_counts, rank
from aspectkit.pipeline.embedding._inputs import Inputs
from aspectkit.pipeline.models._model import Fold
from aspectkit.pipeline.models._trainer import TrainingSet
from aspectkit.pipeline.nn._batch import Batch
from aspectkit.pipeline.nn._network import LabelNetwork, decodes
from aspectkit.pipeline.nn._sgm import SgmHead
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.tasks.label_sets._metrics import rough_scores

FEWEST_EPOCHS = 10  # on 25,000 rows, the held-out loss was still falling after six
_CELLS = 2**19  # of rows, labels and words at once: few enough to stay in the processor's cache


def top_labels(score: Callable[[Tensor], Tensor], count: int, step: int, keep: int, device: torch.device) -> np.ndarray:
    """A ranking by `score`, which takes label numbers and gives [B, labels]. It is asked for `step` at a time."""
    scores, labels = [], []
    for part in torch.arange(count, device=device).split(max(step, 1)):
        scores.append(score(part).float())
        labels.append(part.expand(len(scores[-1]), -1))
        if sum(found.shape[1] for found in scores) >= 16 * keep:
            best, places = torch.cat(scores, 1).topk(keep, sorted=False)
            scores, labels = [best], [torch.cat(labels, 1).gather(1, places)]
    return rank(torch.cat(labels, 1).cpu().numpy(), torch.cat(scores, 1).sigmoid().cpu().numpy(), keep)


@dataclass(frozen=True)
class Beam:
    """The best nodes of the level above, as a ranking of every row, and a set array of each node's `children`."""

    nodes: np.ndarray
    children: np.ndarray

    def candidates(self, nodes: np.ndarray) -> np.ndarray:
        return np.where(nodes[..., None] < 0, NO_LABEL, self.children[nodes]).reshape(len(nodes), -1)


def _rank_batch(network: LabelNetwork, batch: Batch, keep: int, beam: Beam | None) -> np.ndarray:
    encoded, head = network.encode(batch), network.head
    if isinstance(head, SgmHead):
        # Those in the best sequence come first, and the rest follow by their probabilities.
        decoded = head.decode(encoded)
        given = torch.zeros(len(decoded.labels), head.count + 1, device=network.device)
        scores = (given.scatter(1, decoded.labels + 1, 1)[:, 1:] + decoded.probabilities) / 2
        return rank(np.arange(head.count), scores.cpu().numpy(), keep)
    if beam is None:
        step = max(_CELLS // encoded.mask.numel(), 64)
        return top_labels(lambda labels: head(encoded, labels)[..., 0], head.count, step, keep, network.device)
    labels = beam.candidates(beam.nodes["label"])
    own = head(encoded, torch.from_numpy(labels.clip(0)).long().to(network.device))[..., 0].sigmoid().cpu().numpy()
    return rank(labels, own * beam.nodes["score"].repeat(beam.children.shape[1], 1), keep)


@torch.inference_mode()
def rank_rows(network: LabelNetwork, inputs: Inputs, rows: np.ndarray, keep: int, beam: Beam | None) -> np.ndarray:
    """Below the top of a tree, a node's score is the product along its path."""
    network.eval()
    batches = inputs.prediction_batches(rows, min(64, _CELLS // network.count + 1) if decodes(network.config) else 64)
    rankings = [
        _rank_batch(network, inputs.batch(own, network.device), keep, beam and replace(beam, nodes=beam.nodes[own]))
        for own in (rows[batch] for batch in batches)
    ]
    return np.concatenate(rankings)[np.concatenate(batches).argsort()]


@dataclass
class LabelTrainingSet(TrainingSet):
    """`sets` are every row's, among `count` labels or nodes. In a tree, `parents` are its sets at the level above."""

    config: Config
    inputs: Inputs
    fold: Fold
    sets: np.ndarray
    count: int
    keep: int
    beam: Beam | None = None
    parents: np.ndarray | None = None

    @property
    def lengths(self) -> np.ndarray:  # type: ignore[override]
        return self.inputs.lengths

    @cached_property
    def _counts(self) -> np.ndarray:
        return label_counts(self.sets[self.fold.training], self.count)

    @cached_property
    def _probabilities(self) -> np.ndarray:
        """Of each label's being drawn for a step. Commoner ones are likelier to be mistaken for the true ones."""
        roots, wanted = np.sqrt(self._counts + 1), self.config.labels.sample
        return np.ones(self.count) if self.count <= wanted else (wanted * roots / roots.sum()).clip(max=1)

    def _sampled(self, sets: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A drawn label weighs the inverse of its probability, so the expected loss is that over all the labels."""
        probabilities = self._probabilities.copy()
        probabilities[sets[sets >= 0]] = 1
        labels = np.flatnonzero(rng.random(self.count) < probabilities)
        return labels, 1 / probabilities[labels]

    def _below_beam(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The children of the true nodes above, and then of the best wrong ones."""
        assert self.beam and self.parents is not None
        true, best = self.parents[rows], self.beam.nodes[rows]
        nodes = np.hstack([true, np.where(holds(true, best["label"]), NO_LABEL, best["label"])])
        priorities = np.hstack([np.full(true.shape, 2.0), best["score"]])
        labels = self.beam.candidates(rank(nodes, priorities, max(best.shape[1], (true >= 0).sum(1).max()))["label"])
        return labels.clip(0), labels >= 0

    def batch(self, rows: np.ndarray, copied: np.ndarray, device: torch.device, rng: np.random.Generator) -> Batch:
        batch, sets = self.inputs.batch(rows, device), self.sets[rows]
        if decodes(self.config):
            ranks = self._counts[sets] if self.config.sgm.order == "frequency" else self._shuffled[rows]
            return replace(batch, targets=torch.tensor(rank(sets, ranks, sets.shape[1])["label"].copy(), device=device))
        labels, weights = self._below_beam(rows) if self.beam else self._sampled(sets, rng)
        return replace(
            batch,
            targets=torch.tensor(sets, device=device),
            labels=torch.tensor(labels, dtype=torch.long, device=device),
            weights=torch.tensor(weights, dtype=torch.float32, device=device),
        )

    @cached_property
    def _shuffled(self) -> np.ndarray:
        return np.random.default_rng(self.fold.seed).random(self.sets.shape)

    def scores(self, network: LabelNetwork, rows: np.ndarray) -> np.ndarray:
        return rank_rows(network, self.inputs, rows, self.keep, self.beam)

    def measure(self, scores: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
        return rough_scores(self.sets[rows], scores)
