"""Merges the folds into one clause network."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import AspectSchema
from aspectkit.pipeline.models._model import Fold, with_folds
from aspectkit.pipeline.models._trainer import Trainer
from aspectkit.pipeline.models.aspects._clauses import WEIGHTS, ClauseLesson, ClauseModel
from aspectkit.pipeline.models.aspects._neural import NeuralModel
from aspectkit.pipeline.nn._spelt_network import SpeltNetwork
from aspectkit.pipeline.settings._config import LATER, Config
from aspectkit.pipeline.settings._presets import changed
from aspectkit.pipeline.training._distillation import choose_unlabelled
from aspectkit.pipeline.training._fold_jobs import fitting, is_finished
from aspectkit.pipeline.training.clauses._lessons import Lessons, clause_lessons, labelled_lessons, review_lessons
from aspectkit.support._console import note, progress
from aspectkit.support._storage import digest, digest_each
from aspectkit.support._tensors import read_weights, write_weights

_EPOCHS = 5
_FEWEST_STEPS = 300
_MOST_UNLABELLED_CHARACTERS = 2_500_000
_MOST_ADDED_CHARACTERS = 2_500_000
_MOST_CHECKED = 500
_LESSONS_SHARE = 0.5  # of the time
_WITH_PASSAGES = {"rate": 1e-2, "schedule": "linear", "weight_decay": 0.1, "average": 0.0, "select": "last"}


def _schedule(folds: Config, labelled: int, rows: int) -> Config:
    """Three times a fold's steps. They are cheaper, and start from nothing."""
    training = folds.training
    assert training.epochs and training.batch
    steps = min(training.epochs * labelled / training.batch, training.max_steps or math.inf)
    schedule = {
        "epochs": _EPOCHS,
        "batch": math.ceil(_EPOCHS * rows / max(3 * steps, _FEWEST_STEPS)),
        "max_steps": None,
        "rate": 5e-3,
        "decay": 0.65,
        "decay_every": 1,
        "average": 0.997,
        "evaluate_every": None,
        "select": "loss",
    }
    return changed(folds, {"training": schedule | (_WITH_PASSAGES if folds.folds.student == "passages" else {})})


def _teach(
    student: ClauseModel,
    folds: NeuralModel,
    corpus: Corpus,
    unlabelled: Sequence[str],
    passages: Corpus | None,
    key: str,
    folder: Path,
    report: Callable[[float], None],
) -> list[dict[str, float]]:
    config = folds.config
    assert config.training.epochs
    rng = np.random.default_rng(config.seed)
    labelled = labelled_lessons(folds, corpus)
    report(0.1 * _LESSONS_SHARE)
    if passages:
        reviews = Lessons(list(passages.texts), passages.weighted_targets())
        known = Lessons(list(corpus.texts), corpus.weighted_targets())
    else:
        added = min(config.training.epochs * sum(map(len, corpus.texts)) // 3 + 1, _MOST_ADDED_CHARACTERS)
        reviews = review_lessons(folds, corpus, unlabelled, added, rng)
        known = labelled
    report(0.4 * _LESSONS_SHARE)
    lessons = reviews + known + clause_lessons(folds, labelled, corpus, unlabelled, rng)

    # These rows are not trained on, and show whether the student is still getting nearer to the folds.
    held = rng.permutation(len(reviews.texts))[: min(len(reviews.texts) // 10 + 1, _MOST_CHECKED)]
    training = np.setdiff1d(np.arange(len(lessons.texts)), held)
    fold = Fold(key, config.seed, training, held, lessons.targets.argmax(-1), lessons.targets)
    network = student.network
    network.config = _schedule(config, len(corpus), len(training))
    width = student.words.table.shape[1]
    with torch.no_grad():
        network.mean.copy_(folds.networks[0].mean[:width])
        network.scale.copy_(folds.networks[0].scale[:width])
    trainer = Trainer(network, ClauseLesson(student.inputs(lessons.texts), fold))
    checkpoint = folder / "checkpoint.safetensors"
    return trainer.fit(checkpoint, lambda share: report(_LESSONS_SHARE + (1 - _LESSONS_SHARE) * share))


def _spelt(student: ClauseModel, schema: AspectSchema) -> SpeltNetwork:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(student.config.seed)
        return SpeltNetwork(student.config, student.words, *schema.shape)


def clause_student(
    folds: NeuralModel, corpus: Corpus, unlabelled: Sequence[str], folder: Path, passages: Corpus | None = None
) -> ClauseModel:
    """`corpus` is all that the folds have been trained on. A teacher's `passages` replace the folds' own reviews."""
    config = folds.config
    assert folds.embedders.words
    student = ClauseModel.blank(with_folds(config, 1), folds.segmenter, folds.embedders.words, corpus.schema)
    learner = _spelt(student, corpus.schema) if passages else student.network
    learner.to(folds.networks[0].device)
    unlabelled = choose_unlabelled(corpus, unlabelled, _MOST_UNLABELLED_CHARACTERS, config.seed, long_first=False)
    texts = digest_each([*corpus.texts, *unlabelled])
    teachers = [*folds.network_digests, folds.embedders.fingerprint]
    taught = [digest_each(passages.texts), passages.targets] if passages else []
    key = digest(teachers, config.training.without(LATER), texts, corpus.weighted_targets(), *taught)
    if is_finished(key, folder):
        note("The folds are already merged")
        learner.load_weights(read_weights(folder / WEIGHTS))
    else:
        with fitting(key, folder) as curve, progress("Teaching the clause network", 1) as report:
            learning = replace(student, network=learner)
            curve += _teach(learning, folds, corpus, unlabelled, passages, key, folder, report)
            write_weights(folder / WEIGHTS, learner.weights())
    if isinstance(learner, SpeltNetwork):
        student.network.to(learner.device).load_weights(learner.weights())
        student = replace(student, words=learner.moved(student.words))
    student.network.eval()
    return student
