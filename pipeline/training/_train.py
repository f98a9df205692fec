"""The entry to training: a teacher labels, the folds learn, a student learns from them, and a decision is fitted."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.text._profile import TextProfile
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.models._kinds import kind_of_model
from aspectkit.pipeline.models.aspects._neural import NeuralModel
from aspectkit.pipeline.runtime._sizing import choose_device
from aspectkit.pipeline.settings._presets import Plan, make_plan
from aspectkit.pipeline.system._manifest import MANIFEST
from aspectkit.pipeline.system._saved_model import find_model, read_aspect_system
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.tasks._choice import task_of
from aspectkit.pipeline.tasks._held_out import ARRAYS, HeldOut, row_keys
from aspectkit.pipeline.tasks.aspects._decision import AspectDecision
from aspectkit.pipeline.training._cross_validation import Fitted, Observer, checked_jobs, cross_validate
from aspectkit.pipeline.training._estimate import show_estimate
from aspectkit.pipeline.training._planning import resolve
from aspectkit.pipeline.training._split import NEVER_HELD_OUT, Split, labelled_rows, split_rows, validation_rows
from aspectkit.pipeline.training._trained import Trained, assessed, validated
from aspectkit.pipeline.training.student._student import Distillation
from aspectkit.pipeline.training.student._teacher import Teacher, leading, like_labelled, unseen_reviews
from aspectkit.support._console import note
from aspectkit.support._storage import digest_files, write_record

__all__ = ["Trained", "train"]

# The user's settings that also reach a teacher which is trained here.
_FOR_ANY_TEACHER = ("device", "seed", "jobs", "bert", "vectors", "decision")


def _open_teacher(data: TrainingData, plan: Plan, work: Path, cache: Path) -> Teacher | None:
    """The saved model that the settings name, or the one that the plan trains first."""
    config, folder = plan.config, None
    if config.distil.teacher:
        source = find_model(Path(config.distil.teacher))
        system = read_aspect_system(source, config.device, "teaching", exact=False)
        if system.schema != data.train.schema:
            raise InputError(f"{source}: the teacher was trained on other aspects or labels than these.")
        held = HeldOut.load(source) if (source / ARRAYS).is_file() else None
        folder = cache / f"teacher-{digest_files([source / MANIFEST])}"
    elif plan.teacher:
        settings = {key: value for key, value in plan.settings.items() if key in _FOR_ANY_TEACHER}
        first = train(replace(data, valid=None), make_plan(plan.teacher, settings), work / "teacher", cache)
        system, held = first.system, first.held
    else:
        return None
    assert isinstance(system.decision, AspectDecision)
    # Without its held-out rows, a checked teacher may have seen any label.
    seen = held.labelled if held else row_keys(data.train.texts if system.checked else ())
    vectors = cache if config.merges_into_clauses else None  # only passages read them again
    return Teacher(system.members, system.decision, vectors, folder, system.checked, seen)


def _with_student(
    member: Fitted, split: Split, held: np.ndarray, teacher: Teacher | None, unseen: list[str], folder: Path
) -> Fitted:
    """A lone fold's held-out rows teach the student nothing either, so there it is scored itself."""
    folds = member.model
    assert isinstance(folds, NeuralModel)
    lone = len(member.keys) == 1
    kept_out = np.isin(np.arange(len(split.rows)), held) & lone
    shuffled = np.random.default_rng(folds.config.seed).permutation(np.flatnonzero(~kept_out & ~split.is_taught))
    labelled, taught = split.rows.take(shuffled), split.rows.take(np.flatnonzero(~kept_out & split.is_taught))
    student = Distillation(folds, labelled, unseen, teacher, taught).student(member.keys, folder)
    scores = student.scores(split.rows.take(held).texts) if lone else member.scores
    return replace(member, model=student, scores=scores)


def _untrained(data: TrainingData, plan: Plan, cache: Path) -> Trained:
    """The reader as it comes, for a description with too few labelled rows to fill the folds."""
    if labelled := len(labelled_rows(data.train)):
        note(f"Warning: {labelled} labelled rows are too few to tune the reader. Label {2 * plan.config.folds.count}.")
    schema = data.train.schema
    job = checked_jobs(plan, data, data.train.take([]), 0, cache)[plan.preset]
    model, decision = kind_of_model(schema, job.config).untrained(job)  # type: ignore[attr-defined]
    profile = TextProfile.of(data.unlabelled) if data.unlabelled else None
    system = System(plan.preset, schema, data.text_column, {plan.preset: model}, decision, False, profile)
    trained = Trained(system, plan, {"checked": False, "measures": "nothing"})
    return validated(trained, validation_rows(data, data.train.take([])))


def train(
    data: TrainingData,
    plan: Plan,
    work: Path,
    cache: Path | None = None,
    *,
    tests: Sequence[int] = (),
    on_start: Callable[[Plan], None] | None = None,
    observe: Observer | None = None,
    only_fold: int | None = None,
) -> Trained:
    """`work` keeps the folds, from which a rerun goes on, and `cache` all that needs no labels.

    `tests` has the characters of each file that will be labelled afterwards, for the estimate. `on_start` is called
    once nothing is left to refuse. A trial of a study has `observe` watch its F1, and trains nothing but its folds.
    """
    cache = cache or work / "cache"
    plan = resolve(plan, data)
    config, task = plan.config, task_of(data.train.schema)
    deadline = time.monotonic() + 60 * (math.inf if config.folds.minutes is None else config.folds.minutes)
    labelled = labelled_rows(data.train)
    if data.description and config.model == "reader" and not config.members and len(labelled) < 2 * config.folds.count:
        return _untrained(data, plan, cache)

    for name, settings in plan.members.items():
        task.check(name, settings)
        choose_device(settings.device)
    teacher = _open_teacher(data, plan, work, cache)
    known = [*labelled.texts, *(data.valid.texts if data.valid else ())]
    distils = teacher or any(member.merges_into_clauses for member in plan.members.values())
    unseen = unseen_reviews(data.unlabelled, known, config.seed) if distils else []
    if teacher and not unseen:
        raise InputError("a teacher needs reviews that are not in the labelled file. Give some with --unlabelled.")
    taught = leading(like_labelled(unseen, labelled.texts), config.distil.characters) if teacher else []
    split = split_rows(data, taught, config)
    jobs = checked_jobs(plan, data, split.rows, int((split.fold_of != NEVER_HELD_OUT).sum()), cache)
    if not (teacher or data.description):
        task.warn_of_thin_labels(split.rows)
    if not observe:
        show_estimate(plan, list(jobs.values()), [*tests, sum(map(len, split.valid.texts)) if split.valid else 0])
    if on_start:
        on_start(plan)

    record = {"ids": split.labelled.ids, "folds": split.fold_of[~split.is_taught].tolist()}
    write_record(work / "folds.json", "folds", record)
    if teacher:
        split = split.with_probabilities(teacher.review_probabilities(taught), config.seed)
    numbers = range(config.folds.count) if only_fold is None else [only_fold]
    held, members = cross_validate(jobs, split, numbers, work, deadline, observe)
    for name, member in members.items():
        if member.model.config.merges_into_clauses and not observe and time.monotonic() < deadline:
            members[name] = _with_student(member, split, held, teacher, unseen, work / name / "student")

    trained = assessed(data, plan, split, held, members, teacher)
    return trained if observe or split.holds_out_valid else validated(trained, split.valid)
