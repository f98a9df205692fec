"""The trainer's choice of a checkpoint."""

import numpy as np
import pytest
import torch

from aspectkit.pipeline.models._model import Fold
from aspectkit.pipeline.models._trainer import Trainer, TrainingSet
from aspectkit.pipeline.nn._trainable import Trainable
from aspectkit.pipeline.settings._presets import validate

ROWS, EPOCHS = 64, 30


class Counter(Trainable):
    """All that it learns is how many steps it has taken."""

    def __init__(self, config):
        super().__init__(config)
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.steps = torch.nn.Buffer(torch.tensor(0))

    def loss(self, batch):
        self.steps += 1
        return self.weight


class Luck(TrainingSet):
    """After each step, each row's score is noise around 0."""

    def __init__(self, seed):
        self.fold = Fold("key", 0, np.array([0]), np.arange(ROWS), np.zeros(ROWS), np.zeros(ROWS))
        self.lengths = np.ones(ROWS)
        self.noise = np.random.default_rng(seed).normal(size=(EPOCHS + 1, ROWS))

    def batch(self, rows, copied, device, rng):
        return None

    def scores(self, network, rows):
        return self.noise[int(network.steps), rows]

    def measure(self, scores, rows):
        return scores.mean(), 0.0


def test_choosing_a_checkpoint_does_not_flatter_the_held_out_scores(tmp_path):
    config = validate({"training": {"epochs": EPOCHS, "batch": 1, "average": 0, "select": "f1"}})
    chosen, reported = [], []
    for seed in range(12):
        network, data = Counter(config), Luck(seed)
        trainer = Trainer(network, data)
        curve = trainer.fit(tmp_path / f"{seed}.safetensors", lambda share: None)
        scores = trainer.held_out_scores()
        assert (data.noise == scores).any(0).all()
        assert data.scores(network, data.fold.held).mean() == max(point["f1"] for point in curve)
        chosen.append(max(point["f1"] for point in curve))
        reported.append(scores.mean())
    assert np.mean(chosen) > 0.2
    assert np.mean(reported) == pytest.approx(0, abs=0.08)
