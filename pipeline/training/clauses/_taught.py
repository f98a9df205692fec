"""Teaches one clause network from a teacher's passages. The folds add only what it needs for very short reviews."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import UNKNOWN
from aspectkit.pipeline.models._model import Fold, with_folds
from aspectkit.pipeline.models._trainer import Trainer
from aspectkit.pipeline.models.aspects._clauses import WEIGHTS, ClauseLesson, ClauseModel
from aspectkit.pipeline.models.aspects._neural import NeuralModel
from aspectkit.pipeline.nn._spelt_network import SpeltNetwork
from aspectkit.pipeline.settings._presets import changed
from aspectkit.pipeline.training._distillation import PassageTeaching
from aspectkit.pipeline.training._fold_jobs import fitting, is_finished
from aspectkit.pipeline.training.clauses._lessons import Lessons, clause_lessons, labelled_lessons, shortest_usual
from aspectkit.pipeline.training.clauses._student import checked_rows, standardise_like, steps_like, text_and_key
from aspectkit.support._console import note, progress
from aspectkit.support._storage import digest, digest_each
from aspectkit.support._tensors import read_weights, write_weights

_EPOCHS = 3
_SCHEDULE = {
    "epochs": _EPOCHS,
    "rate": 6e-3,
    "schedule": "linear",
    "max_steps": None,
    "weight_decay": 0.1,
    "average": 0.0,
    "select": "last",
}
_LAST_EPOCH = {"epochs": 1, "batch": 32, "rate": 1e-3}
_LESSONS_SHARE = 0.25  # of the time


def _as_lessons(rows: Corpus) -> Lessons:
    return Lessons(list(rows.texts), rows.weighted_targets())


@dataclass(frozen=True)
class _Course:
    """What a teacher gives: whole `reviews`, and `passages`. The `labelled` rows and the `folds` add to those."""

    reviews: Lessons
    passages: Lessons
    labelled: Corpus
    folds: NeuralModel
    unlabelled: Sequence[str]

    def lessons(self, rng: np.random.Generator) -> Lessons:
        read = labelled_lessons(self.folds, self.labelled)
        short = clause_lessons(self.folds, read, self.labelled, self.unlabelled, rng)
        return self.reviews + self.passages + _as_lessons(self.labelled) + short


def _teach(
    student: ClauseModel, course: _Course, steps: float, key: str, folder: Path, report: Callable[[float], None]
) -> list[dict[str, float]]:
    network, rng = student.network, np.random.default_rng(student.config.seed)
    lessons = course.lessons(rng)
    held = checked_rows(len(course.reviews.texts) + len(course.passages.texts), rng)
    training = np.setdiff1d(np.arange(len(lessons.texts)), held)
    fold = Fold(key, student.config.seed, training, held, lessons.targets.argmax(-1), lessons.targets)
    inputs = student.inputs(lessons.texts)
    standardise_like(course.folds, network)

    batch = math.ceil(_EPOCHS * len(training) / steps)
    network.config = changed(student.config, {"training": _SCHEDULE | {"batch": batch}})
    trainer = Trainer(network, ClauseLesson(inputs, fold))
    checkpoint = folder / "checkpoint.safetensors"
    curve = trainer.fit(checkpoint, lambda share: report(_LESSONS_SHARE + (1 - _LESSONS_SHARE) * share))

    if course.reviews.texts:  # passages and clauses are shorter than real reviews, so those have the last word
        network.config = changed(network.config, {"training": _LAST_EPOCH})
        last = ClauseLesson(inputs, replace(fold, training=np.arange(len(course.reviews.texts))))
        Trainer(network, last).fit(folder / "checkpoint-last.safetensors", lambda share: None)
    return curve


def taught_student(
    folds: NeuralModel, corpus: Corpus, unlabelled: Sequence[str], teaching: PassageTeaching, folder: Path
) -> ClauseModel:
    """`corpus` is all that the folds have been trained on."""
    config, words = with_folds(folds.config, 1), folds.embedders.words
    assert words
    labelled = corpus.take(np.flatnonzero((corpus.labels != UNKNOWN).any(1)))
    unlabelled, of_folds = text_and_key(folds, labelled, unlabelled)
    reviews = _as_lessons(teaching.reviews(shortest_usual(labelled)))
    passages = sum(map(_as_lessons, teaching.passages()), Lessons([], reviews.targets[:0]))
    key = digest(of_folds, digest_each(reviews.texts + passages.texts), reviews.targets, passages.targets)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        learner = SpeltNetwork(config, words, *corpus.schema.shape).to(folds.networks[0].device)

    if is_finished(key, folder):
        note("The clause network is already taught")
        learner.load_weights(read_weights(folder / WEIGHTS))
    else:
        learning = ClauseModel(config, folds.segmenter, words, learner)
        course = _Course(reviews, passages, labelled, folds, unlabelled)
        with fitting(key, folder) as curve, progress("Teaching the clause network", 1) as report:
            curve += _teach(learning, course, steps_like(config, len(corpus), 1.5), key, folder, report)
            write_weights(folder / WEIGHTS, learner.weights())

    student = ClauseModel.blank(config, folds.segmenter, learner.moved(words), corpus.schema)
    student.network.to(learner.device).eval().load_weights(learner.weights())
    return student
