"""The interfaces that every kind of model shares: a job, its recipe, one fold's fit, and the folds' ensemble."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from aspectkit.features.labels._description import Description
from aspectkit.features.labels._schema import UNKNOWN
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.pipeline.runtime._sizing import sized
from aspectkit.pipeline.settings._config import Config

FOLD_RECORD = "fold.json"


@dataclass(frozen=True)
class Fold:
    """One fit. `labels` [N, A] and `targets` [N, A, C] cover all rows; a teacher's rows have targets but no labels.

    For label sets, both are the same set array.
    """

    key: str  # changes with anything that could change the result
    seed: int
    training: np.ndarray
    held: np.ndarray
    labels: np.ndarray
    targets: np.ndarray
    observe: Callable[[float], None] | None = None  # gets each evaluation's F1, and may raise
    settings: dict[str, Any] = field(default_factory=dict)  # for its record

    @property
    def labelled(self) -> np.ndarray:
        return self.training[(self.labels[self.training] != UNKNOWN).any(1)]


class Learner(Protocol):
    """Holds the features of all rows, and is sent to the processes that fit the folds."""

    def fit(self, fold: Fold, folder: Path, report: Callable[[float], None]) -> tuple[np.ndarray, list[Any]]:
        """Write the weights into `folder`. Return the held-out rows' scores, and the training curve."""


class Model(Protocol):
    @property
    def config(self) -> Config: ...

    @property
    def segmenter(self) -> Segmenter: ...

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        """The mean of the folds' probabilities before calibration: [N, A, C], or a ranking. A `cache` saves time."""

    def save(self, folder: Path) -> None:
        """Write all but the config and the segmenter, which go into the manifest."""


def network_files(folder: Path, config: Config) -> list[Path]:
    return [folder / f"network-{number}.safetensors" for number in range(config.folds.count)]


def with_folds(config: Config, count: int) -> Config:
    """The settings of a model that has this many networks."""
    return config.model_copy(update={"folds": config.folds.model_copy(update={"count": count})})


@dataclass(frozen=True)
class Job:
    """One member to train on `texts`, of which a fold takes about `rows`. `all_text` is for pretraining."""

    config: Config
    schema: Any
    segmenter: Segmenter
    texts: Sequence[str]
    rows: int
    all_text: Sequence[str]
    cache: Path
    description: Description | None = None

    def sized(self, fewest_epochs: int = 4) -> Config:
        return sized(self.config, self.rows, self.all_text, fewest_epochs)


@dataclass(frozen=True)
class Recipe:
    """`config` is the job's, as it will be trained. `assemble` takes the folders of the fitted folds."""

    config: Config
    fingerprint: str
    learner: Learner
    assemble: Callable[[Sequence[Path]], Model]
    uses_gpu: bool = True


@dataclass(frozen=True)
class Workload:
    """Words that are labelled, pretrained on, predicted afterwards and cached; and this CPU's operations a second."""

    labelled: float
    pretraining: float
    predicted: float
    cached: float
    rate: float
