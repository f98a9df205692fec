"""Cross-validation: each member of a plan is fitted on the same folds."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.features.labels._corpus import Corpus
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.embedding._pretraining import open_segmenter
from aspectkit.pipeline.models._kinds import kind_of_model
from aspectkit.pipeline.models._model import Fold, Job, Model, Recipe
from aspectkit.pipeline.runtime._cluster import connect
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._migrate import migrate_fold
from aspectkit.pipeline.tasks._choice import task_of
from aspectkit.pipeline.training._fold_jobs import FoldResult, run_folds
from aspectkit.pipeline.training._split import Split
from aspectkit.support._console import note
from aspectkit.support._storage import digest, digest_each

Observer = Callable[[float], None]


@dataclass(frozen=True)
class Fitted:
    """A member as its folds' ensemble. `scores` are those of the held-out rows, in the rows' order."""

    model: Model
    scores: np.ndarray
    curves: list[Any]
    keys: list[str]


def checked_jobs(plan: Plan, data: TrainingData, rows: Corpus[Any], held_out: int, cache: Path) -> dict[str, Job]:
    """One for each member, which has refused all that it would refuse later. `held_out` counts over all folds."""
    task = task_of(rows.schema)
    if plan.config.cluster:
        connect(plan.config.cluster)
    # From the number of folds, not the size of one, so that all folds have the same settings.
    size = len(rows) - held_out // plan.config.folds.count
    all_text, segmenter_for = data.all_text(), lru_cache(open_segmenter)
    jobs = {}
    for name, member in plan.members.items():
        config = task.member_settings(member, rows)
        segmenter = segmenter_for(config.text)
        jobs[name] = Job(config, rows.schema, segmenter, rows.texts, size, all_text, cache, data.description)
        kind_of_model(rows.schema, config).check(jobs[name])
    return jobs


def _fit_member(
    job: Job, split: Split, numbers: Sequence[int], folder: Path, deadline: float, observe: Observer | None
) -> tuple[Recipe, dict[int, FoldResult]]:
    task = task_of(job.schema)
    targets = task.targets(split.rows)
    recipe = kind_of_model(job.schema, job.config).recipe(job)
    inputs = (job.segmenter.fingerprint, task.fingerprint(recipe.fingerprint), digest_each(job.texts), targets)
    settings, of_inputs = recipe.config.for_fold(), digest(*inputs)
    folds = {}
    for number in numbers:
        held = np.flatnonzero(split.fold_of == number)
        training = np.setdiff1d(np.arange(len(job.texts)), held)
        seed = 1000 * job.config.seed + number
        key = digest(settings, of_inputs, seed, held)
        folds[number] = Fold(key, seed, training, held, split.rows.labels, targets, observe, settings)
        migrate_fold(folder / f"fold-{number}", folds[number], recipe.config, inputs)
    return recipe, run_folds(recipe, folds, folder, deadline)


def cross_validate(
    jobs: dict[str, Job], split: Split, wanted: Sequence[int], work: Path, deadline: float, observe: Observer | None
) -> tuple[np.ndarray, dict[str, Fitted]]:
    """With the numbers of the rows that were held out. Each member has an equal share of the time that is left."""
    numbers, finished = list(wanted), {}
    for position, (name, job) in enumerate(jobs.items()):
        now = time.monotonic()
        share = (deadline - now) / (len(jobs) - position)
        finished[name] = _fit_member(job, split, numbers, work / name, now + share, observe)
        numbers = list(finished[name][1])
    if len(numbers) < len(wanted):
        note(f"Out of time: going on with {len(numbers)} of {len(wanted)} folds. A run with more time adds the others.")

    held = np.flatnonzero(np.isin(split.fold_of, numbers))
    in_row_order = split.fold_of[held].argsort(kind="stable").argsort()
    members = {}
    for name, (recipe, results) in finished.items():
        folds = [results[number] for number in numbers]
        model = recipe.assemble([fold.folder for fold in folds])
        scores = np.concatenate([fold.scores for fold in folds])[in_row_order]
        members[name] = Fitted(model, scores, [fold.curve for fold in folds], [fold.key for fold in folds])
    return held, members
