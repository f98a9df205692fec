"""The last epochs of a network that has learnt from a teacher, in which its few true labels have their say."""

import math
from pathlib import Path

import numpy as np

from aspectkit.pipeline.models._trainer import Trainer
from aspectkit.pipeline.models.aspects._lesson import AspectLesson
from aspectkit.pipeline.nn._network import Network
from aspectkit.pipeline.settings._presets import changed

_BATCH = 16
_MOST_STEPS = 1000


class _TrueLesson(AspectLesson):
    def epoch_rows(self, network: Network, averaged: Network, epoch: int, rng: np.random.Generator) -> np.ndarray:
        """With as many of the teacher's rows, or the network would forget the aspects and lengths that these lack."""
        true = self.fold.labelled
        taught = np.setdiff1d(self.fold.training, true)
        return np.concatenate([true, rng.permutation(taught)[: len(true)]])


def learn_true_labels(network: Network, lesson: AspectLesson, folder: Path) -> None:
    config = network.config
    steps = 2 * len(lesson.fold.labelled) / _BATCH
    epochs = min(config.training.true_epochs, math.ceil(_MOST_STEPS / steps))
    schedule = {"epochs": epochs, "batch": _BATCH, "schedule": "linear", "average": 0.0, "select": "last"}
    network.config = changed(config, {"training": schedule})
    trainer = Trainer(network, _TrueLesson(lesson.inputs, lesson.fold, lesson.settings))
    trainer.fit(folder / "checkpoint-true.safetensors", lambda share: None)
    network.config = config
