"""The one training loop for every network."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from aspectkit.errors import AspectkitError
from aspectkit.features.vectors._batching import length_batches
from aspectkit.pipeline.models._model import Fold
from aspectkit.pipeline.nn._trainable import Trainable
from aspectkit.pipeline.settings._config import Training
from aspectkit.support._tensors import Weights, read_checkpoint, write_checkpoint
from aspectkit.support._threads import mixed_precision

_WORDS_A_ROW = 600  # a batch of longer reviews has fewer rows, which bounds its memory
_WARMUP_STEPS = 40  # of the stepwise schedule
_WARMUP_SHARE = 0.08  # of the linear one
_BLOCKS = 8  # of held-out rows, which go to each half in turn


def learning_rate(settings: Training, epoch: int, step: int) -> float:
    """`epoch` counts from 0 and `step` from 1."""
    rate = settings.rate * settings.decay ** (epoch // (settings.decay_every or 1))
    return max(rate, min(settings.floor, settings.rate)) * min(step / _WARMUP_STEPS, 1.0)


def linear_rate(settings: Training, done: float) -> float:
    """`done` is the share of the training that lies before the middle of this step."""
    return settings.rate * min(done / _WARMUP_SHARE, (1 - done) / (1 - _WARMUP_SHARE))


def evaluates(settings: Training, epoch: int, step: int, ends_epoch: bool) -> bool:
    if settings.evaluate_every is None or epoch < settings.early_epochs:
        return ends_epoch
    return step % settings.evaluate_every == 0


class TrainingSet(Protocol):
    """A fold's rows as a network takes them, and how it is scored: all that depends on the kind of labels and input."""

    fold: Fold
    lengths: np.ndarray  # of every row, so that a batch holds rows alike

    def epoch_rows(self, network: Any, averaged: Any, epoch: int, rng: np.random.Generator) -> np.ndarray:
        """The fold's training rows, and then any copies of them."""
        return self.fold.training

    def batch(self, rows: np.ndarray, copied: np.ndarray, device: torch.device, rng: np.random.Generator) -> Any:
        """What the network's `loss` takes."""

    def scores(self, network: Any, rows: np.ndarray) -> np.ndarray: ...

    def measure(self, scores: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
        """The F1 and log loss of these rows' scores."""


def _halves(count: int) -> list[np.ndarray]:
    """Positions, in alternate blocks: the halves of a sorted file are alike, and adjacent copies stay together."""
    blocks = np.array_split(np.arange(count), _BLOCKS)
    return [np.concatenate(blocks[first::2]) for first in (0, 1)]


@contextmanager
def _no_denormals() -> Iterator[None]:
    """Gradients that fade through an LSTM become denormal numbers, which slow a CPU down."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@dataclass
class _State:
    """With the weights and the optimiser, all that a rerun needs to go on after the last whole epoch."""

    epoch: int = 0
    step: int = 0
    best: dict[str, float] = field(default_factory=dict)  # by part of the held-out rows
    curve: list[dict[str, float]] = field(default_factory=list)


class Trainer:
    """Keeps the weights that are best on all the held-out rows, and those that are best on each half of them."""

    def __init__(self, network: Trainable, data: TrainingSet) -> None:
        self.network = network
        self.data = data
        self.fold = data.fold
        self.settings = network.config.training
        self.device = network.device
        self.averaged = copy.deepcopy(network) if self.settings.average else network
        self.optimiser = torch.optim.AdamW(
            network.parameter_groups(), weight_decay=self.settings.weight_decay, fused=True
        )
        self.state = _State()
        self.best: dict[str, Weights] = {}
        held = len(self.fold.held)
        self.halves = _halves(held) if held > 1 and self.settings.select != "last" else []

    @_no_denormals()
    def fit(self, checkpoint: Path, report: Callable[[float], None]) -> list[dict[str, float]]:
        """Leave the network with its best weights, and return the training curve. `report` gets the share done."""
        settings, network, fold = self.settings, self.network, self.fold
        assert settings.epochs and settings.batch
        self._resume(checkpoint)
        state, losses = self.state, []
        while state.epoch < settings.epochs and state.step != settings.max_steps:
            # Seeded by epoch, so that a resumed run repeats an undisturbed one.
            rng = np.random.default_rng([fold.seed, state.epoch])
            torch.manual_seed(int(rng.integers(2**31)))
            with self._precision():
                rows = self.data.epoch_rows(network, self.averaged, state.epoch, rng)
            batches = length_batches(self.data.lengths[rows], settings.batch, settings.batch * _WORDS_A_ROW, rng)
            for number, batch in enumerate(batches, 1):
                inputs = self.data.batch(rows[batch], batch >= len(fold.training), self.device, rng)
                losses.append(self._step(inputs, self._rate(state.epoch + (number - 0.5) / len(batches))))
                epochs = state.epoch + number / len(batches)
                last = epochs == settings.epochs or state.step == settings.max_steps
                if last or evaluates(settings, state.epoch, state.step, number == len(batches)):
                    self._evaluate(epochs, float(np.mean(losses)))
                    losses = []
                report(max(epochs / settings.epochs, state.step / (settings.max_steps or math.inf)))
                if last:
                    break
            state.epoch += 1
            groups = {"live": network.weights(), "averaged": self.averaged.weights(), **self.best}
            write_checkpoint(checkpoint, fold.key, groups, self.optimiser, asdict(state))
        network.load_weights(self.best["all"])
        return state.curve

    def held_out_scores(self) -> np.ndarray:
        """After `fit`. Each half is scored by the weights that the other half chose, so no choice flatters it."""
        network, held = self.network, self.fold.held
        if not self.halves:
            return self.data.scores(network, held)
        scores = []
        for number, half in enumerate(self.halves):
            network.load_weights(self.best[f"half-{1 - number}"])
            scores.append(self.data.scores(network, held[half]))
        network.load_weights(self.best["all"])
        return np.concatenate(scores)[np.concatenate(self.halves).argsort()]

    def _precision(self) -> torch.autocast:
        return mixed_precision(self.device, on_cpu=self.network.bf16_on_cpu)

    def _resume(self, checkpoint: Path) -> None:
        if saved := read_checkpoint(checkpoint, self.fold.key, self.optimiser):
            groups, state = saved
            self.network.load_weights(groups.pop("live"))
            self.averaged.load_weights(groups.pop("averaged"))
            self.best, self.state = groups, _State(**state)

    def _rate(self, epochs: float) -> float:
        """For the next step, whose middle lies this many epochs into the training."""
        settings, state = self.settings, self.state
        if settings.schedule == "stepwise":
            return learning_rate(settings, state.epoch, state.step + 1)
        assert settings.epochs
        done = max(epochs / settings.epochs, (state.step + 0.5) / (settings.max_steps or math.inf))
        return linear_rate(settings, done)

    def _step(self, batch: Any, rate: float) -> float:
        network, state = self.network.train(), self.state
        state.step += 1
        for group in self.optimiser.param_groups:
            group["lr"] = group["lr_scale"] * rate
        with self._precision():
            loss = network.loss(batch)
        self.optimiser.zero_grad()
        loss.backward()
        if not (loss + torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)).isfinite():
            raise AspectkitError(
                f"the loss is not finite at step {state.step}; the checkpoint of the last whole epoch is kept. "
                "Lower training.rate and run again."
            )
        self.optimiser.step()
        network.after_step()
        if self.averaged is not network:
            with torch.no_grad():
                weight = max(1 - self.settings.average, 9 / (state.step + 8))
                torch._foreach_lerp_(list(self.averaged.parameters()), list(network.parameters()), weight)
        return loss.item()

    def _evaluate(self, epochs: float, training_loss: float) -> None:
        held, state = self.fold.held, self.state
        scores = self.data.scores(self.averaged, held)
        parts = {"all": np.arange(len(held))} | {f"half-{number}": half for number, half in enumerate(self.halves)}
        measures = {name: self.data.measure(scores[part], held[part]) for name, part in parts.items()}
        weights = {name: tensor.detach().cpu().clone() for name, tensor in self.averaged.weights().items()}
        for part, (f1, loss) in measures.items():
            score = {"f1": f1, "loss": -loss, "last": epochs}[self.settings.select]
            if part not in state.best or score > state.best[part]:
                state.best[part] = score
                self.best[part] = weights
        f1, loss = measures["all"]
        point = {"step": state.step, "epoch": epochs, "training_loss": training_loss, "held_out_loss": loss, "f1": f1}
        state.curve.append(point)
        if self.fold.observe:
            self.fold.observe(f1)
