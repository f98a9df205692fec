"""The split of the rows: which are held out and scored, and which only teach."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus, Source
from aspectkit.features.labels._folds import copy_groups, stratified_folds
from aspectkit.features.labels._schema import UNKNOWN
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.tasks._choice import task_of
from aspectkit.support._console import note

NEVER_HELD_OUT = -1
_FEWEST_HELD_OUT = 20  # of a person's rows; with fewer, a model's rows fit the decision
_MOST_STAND_INS = 600  # of a teacher's rows, which would otherwise teach


@dataclass(frozen=True)
class Split:
    """`fold_of` has the fold that holds out each of the `rows`. The last `taught` rows are a teacher's to label.

    `valid` has the validation rows that may be scored. A lone fold holds those out, and then they are among the `rows`.
    """

    rows: Corpus[Any]
    fold_of: np.ndarray
    taught: int
    valid: Corpus[Any] | None
    holds_out_valid: bool

    @property
    def is_taught(self) -> np.ndarray:
        return np.arange(len(self.rows)) >= len(self.rows) - self.taught

    @property
    def labelled(self) -> Corpus[Any]:
        return self.rows.take(np.flatnonzero(~self.is_taught))

    def with_probabilities(self, probabilities: np.ndarray, seed: int) -> "Split":
        """The teacher's. Its held-out rows get labels drawn by them: the likeliest would make a student too sure."""
        first = len(self.rows) - self.taught
        targets = np.concatenate([self.rows.weighted_targets()[:first], probabilities])
        labels = self.rows.labels.copy()
        if (self.fold_of[first:] != NEVER_HELD_OUT).any():
            draws = np.random.default_rng(seed).random((*probabilities.shape[:2], 1))
            labels[first:] = (probabilities.cumsum(-1)[..., :-1] <= draws).sum(-1)
        return replace(self, rows=replace(self.rows, labels=labels, targets=targets))


def labelled_rows(corpus: Corpus[Any]) -> Corpus[Any]:
    return corpus.take(np.flatnonzero(task_of(corpus.schema).is_labelled(corpus)))


def _without_copies(corpus: Corpus[Any], others: Corpus[Any], message: str) -> Corpus[Any]:
    if not (corpus and others):
        return corpus
    groups = copy_groups(*task_of(corpus.schema).strata(corpus + others))
    copies = np.isin(groups[: len(corpus)], groups[len(corpus) :])
    if copies.any():
        note(f"Warning: {copies.sum():,} of {len(corpus):,} {message}")
    return corpus.take(np.flatnonzero(~copies))


def validation_rows(data: TrainingData, trained_on: Corpus[Any]) -> Corpus[Any]:
    """Those that may be scored."""
    valid = labelled_rows(data.valid) if data.valid else trained_on.take([])
    if data.valid and not valid:
        raise InputError(f"{data.valid.file_name}: no row has a label.")
    if models := (~valid.by_person).sum():
        note(f"Warning: a model labelled {models:,} of {len(valid):,} validation rows, so those are not scored")
    valid = valid.take(np.flatnonzero(valid.by_person))
    return _without_copies(valid, trained_on, "validation rows repeat training rows, and are not scored")


def split_rows(data: TrainingData, taught: Sequence[str], config: Config) -> Split:
    """A person's labels are held out where there are enough, and a model's only stand in for them."""
    schema, settings = data.train.schema, config.folds
    task = task_of(schema)
    given = data.train + data.valid if data.valid and settings.join_valid else data.train
    labelled = labelled_rows(given)
    if not (labelled or taught):
        raise InputError(f"{given.file_name}: no row has a label.")
    if unused := len(given) - len(labelled):
        note(f"{unused:,} rows have no label at all, and serve only as unlabelled text")
    people, models = (labelled.take(np.flatnonzero(labelled.by_person == wanted)) for wanted in (True, False))
    valid = people.take([]) if settings.join_valid else validation_rows(data, people)
    models = _without_copies(models, people + valid, "model-labelled rows repeat a person's, and are left out")
    if taught:
        unknown = np.full((len(taught), len(schema.aspects)), UNKNOWN)
        sources = np.full(len(taught), Source.TEACHER)
        models += Corpus(schema, tuple(taught), unknown, ("the teacher",) * len(taught), sources=sources)

    if valid and settings.count == 1:
        fold_of = np.repeat([NEVER_HELD_OUT, 0, NEVER_HELD_OUT], [len(people), len(valid), len(models)])
        return Split(people + valid + models, fold_of, len(taught), valid, holds_out_valid=True)

    def parts(rows: int) -> int:
        return max(settings.parts or (1 if settings.count > 1 else task.parts(rows)), settings.count)

    rows = people + models
    if not models or len(people) * settings.count >= _FEWEST_HELD_OUT * parts(len(people)):
        scored, count = np.flatnonzero(rows.by_person), parts(len(people))
        if len(models) > len(taught):
            note(f"{len(models) - len(taught):,} model-labelled rows teach, and are never scored")
    else:
        scored = np.flatnonzero(~rows.by_person)
        count = max(parts(len(scored)), len(taught) * settings.count // _MOST_STAND_INS)
    candidates = rows.take(scored)
    folds = stratified_folds(*task.strata(candidates), count, config.seed, candidates.groups)
    fold_of = np.full(len(rows), NEVER_HELD_OUT)
    fold_of[scored] = np.where(folds < settings.count, folds, NEVER_HELD_OUT)
    return Split(rows, fold_of, len(taught), valid or None, holds_out_valid=False)
