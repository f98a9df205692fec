"""Merges the folds into one clause network."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from aspectkit.features.labels._corpus import Corpus
from aspectkit.pipeline.models._model import Fold, with_folds
from aspectkit.pipeline.models._trainer import Trainer
from aspectkit.pipeline.models.aspects._clauses import WEIGHTS, ClauseLesson, ClauseModel
from aspectkit.pipeline.models.aspects._neural import NeuralModel
from aspectkit.pipeline.nn._clause_network import ClauseNetwork
from aspectkit.pipeline.settings._config import LATER, Config
from aspectkit.pipeline.settings._presets import changed
from aspectkit.pipeline.training._distillation import choose_unlabelled
from aspectkit.pipeline.training._fold_jobs import fitting, is_finished
from aspectkit.pipeline.training.clauses._lessons import clause_lessons, labelled_lessons, review_lessons
from aspectkit.support._console import note, progress
from aspectkit.support._storage import digest, digest_each
from aspectkit.support._tensors import read_weights, write_weights

_EPOCHS = 5
_FEWEST_STEPS = 300
_MOST_UNLABELLED_CHARACTERS = 2_500_000
_MOST_ADDED_CHARACTERS = 2_500_000
_MOST_CHECKED = 500
_LESSONS_SHARE = 0.5  # of the time


def steps_like(folds: Config, labelled: int, times: float) -> float:
    """So many `times` the steps that a fold takes on these `labelled` rows."""
    training = folds.training
    assert training.epochs and training.batch
    return max(times * min(training.epochs * labelled / training.batch, training.max_steps or math.inf), _FEWEST_STEPS)


def checked_rows(count: int, rng: np.random.Generator) -> np.ndarray:
    """A few of the first `count` lessons. They are not trained on, and show whether the student is still learning."""
    return rng.permutation(count)[: min(count // 10 + 1, _MOST_CHECKED)]


@torch.no_grad()
def standardise_like(folds: NeuralModel, network: ClauseNetwork) -> None:
    width = len(network.mean)
    network.mean.copy_(folds.networks[0].mean[:width])
    network.scale.copy_(folds.networks[0].scale[:width])


def text_and_key(folds: NeuralModel, corpus: Corpus, unlabelled: Sequence[str]) -> tuple[list[str], str]:
    """The unlabelled reviews to learn from, and a fingerprint of all that the folds teach."""
    config = folds.config
    unlabelled = choose_unlabelled(corpus, unlabelled, _MOST_UNLABELLED_CHARACTERS, config.seed, long_first=False)
    texts = digest_each([*corpus.texts, *unlabelled])
    teachers = [*folds.network_digests, folds.embedders.fingerprint]
    return unlabelled, digest(teachers, config.training.without(LATER), texts, corpus.weighted_targets())


def _schedule(folds: Config, labelled: int, rows: int) -> Config:
    """Three times a fold's steps. They are cheaper, and start from nothing."""
    schedule = {
        "epochs": _EPOCHS,
        "batch": math.ceil(_EPOCHS * rows / steps_like(folds, labelled, 3)),
        "max_steps": None,
        "rate": 5e-3,
        "decay": 0.65,
        "decay_every": 1,
        "average": 0.997,
        "evaluate_every": None,
        "select": "loss",
    }
    return changed(folds, {"training": schedule})


def _teach(
    student: ClauseModel,
    folds: NeuralModel,
    corpus: Corpus,
    unlabelled: Sequence[str],
    key: str,
    folder: Path,
    report: Callable[[float], None],
) -> list[dict[str, float]]:
    config = folds.config
    assert config.training.epochs
    rng = np.random.default_rng(config.seed)
    added = min(config.training.epochs * sum(map(len, corpus.texts)) // 3 + 1, _MOST_ADDED_CHARACTERS)
    labelled = labelled_lessons(folds, corpus)
    report(0.1 * _LESSONS_SHARE)
    reviews = review_lessons(folds, corpus, unlabelled, added, rng)
    report(0.4 * _LESSONS_SHARE)
    lessons = reviews + labelled + clause_lessons(folds, labelled, corpus, unlabelled, rng)

    held = checked_rows(len(reviews.texts), rng)
    training = np.setdiff1d(np.arange(len(lessons.texts)), held)
    fold = Fold(key, config.seed, training, held, lessons.targets.argmax(-1), lessons.targets)
    network = student.network
    network.config = _schedule(config, len(corpus), len(training))
    standardise_like(folds, network)
    trainer = Trainer(network, ClauseLesson(student.inputs(lessons.texts), fold))
    checkpoint = folder / "checkpoint.safetensors"
    return trainer.fit(checkpoint, lambda share: report(_LESSONS_SHARE + (1 - _LESSONS_SHARE) * share))


def clause_student(folds: NeuralModel, corpus: Corpus, unlabelled: Sequence[str], folder: Path) -> ClauseModel:
    """`corpus` is all that the folds have been trained on."""
    config = folds.config
    assert folds.embedders.words
    student = ClauseModel.blank(with_folds(config, 1), folds.segmenter, folds.embedders.words, corpus.schema)
    student.network.to(folds.networks[0].device)
    unlabelled, key = text_and_key(folds, corpus, unlabelled)
    if is_finished(key, folder):
        note("The folds are already merged")
        student.network.load_weights(read_weights(folder / WEIGHTS))
    else:
        with fitting(key, folder) as curve, progress("Teaching the clause network", 1) as report:
            curve += _teach(student, folds, corpus, unlabelled, key, folder, report)
            write_weights(folder / WEIGHTS, student.network.weights())
    student.network.eval()
    return student
