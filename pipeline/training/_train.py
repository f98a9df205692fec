"""The entry to training: a teacher labels, the folds learn, a student learns from them, and a decision is fitted."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.text._profile import TextProfile
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.models._kinds import kind_of_model
from aspectkit.pipeline.models.aspects._clauses import ClauseModel
from aspectkit.pipeline.models.aspects._neural import NeuralModel
from aspectkit.pipeline.runtime._sizing import choose_device
from aspectkit.pipeline.settings._config import NOT_STORED, marked
from aspectkit.pipeline.settings._presets import Plan, make_plan
from aspectkit.pipeline.system._manifest import MANIFEST
from aspectkit.pipeline.system._saved_model import find_model, read_aspect_system, save_model
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.tasks._choice import task_of
from aspectkit.pipeline.tasks._held_out import ARRAYS, PARTS, HeldOut, row_keys
from aspectkit.pipeline.tasks.aspects._decision import AspectDecision
from aspectkit.pipeline.training._cross_validation import Fitted, Observer, checked_jobs, cross_validate
from aspectkit.pipeline.training._estimate import show_estimate
from aspectkit.pipeline.training._planning import resolve
from aspectkit.pipeline.training._split import NEVER_HELD_OUT, Split, labelled_rows, split_rows, validation_rows
from aspectkit.pipeline.training.student._student import Distillation
from aspectkit.pipeline.training.student._teacher import Teacher, leading, like_labelled, unseen_reviews
from aspectkit.support._console import note
from aspectkit.support._storage import digest_files, write_record

_FOR_THE_READER = ("device", "seed", "bert", "reader")  # the settings that reach it when it is only the teacher


@dataclass(frozen=True)
class Trained:
    """A system with the account of it. `probabilities` are those of the `held` rows, calibrated.

    `valid` has the validation rows that were scored apart from those, and `valid_scores` the members' scores for them.
    """

    system: System[Any]
    plan: Plan
    diagnostics: dict[str, Any]
    held: HeldOut | None = None
    probabilities: np.ndarray | None = None
    valid: Corpus[Any] | None = None
    valid_scores: np.ndarray | None = None

    def validation_card(self) -> dict[str, Any] | None:
        return self.diagnostics.get("validation")

    def save(self, folder: Path) -> None:
        save_model(folder, self.system, self.held, self.diagnostics)


def _open_teacher(data: TrainingData, plan: Plan, work: Path, cache: Path) -> Teacher | None:
    """The saved model that the settings name; or else the reader, where only it can read the description."""
    config, folder = plan.config, None
    if config.distil.teacher:
        source = find_model(Path(config.distil.teacher))
        system = read_aspect_system(source, config.device, "teaching", exact=False)
        if system.schema != data.train.schema:
            raise InputError(f"{source}: the teacher was trained on other aspects or labels than these.")
        held = HeldOut.load(source) if (source / ARRAYS).is_file() else None
        folder = cache / f"teacher-{digest_files([source / MANIFEST])}"
    elif data.description and config.model != "reader":
        settings = {key: value for key, value in plan.settings.items() if key in _FOR_THE_READER}
        reader = train(replace(data, valid=None), make_plan("reader", settings), work / "teacher", cache)
        system, held = reader.system, reader.held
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
    is_taught = np.arange(len(split.rows)) >= len(split.rows) - split.taught
    shuffled = np.random.default_rng(folds.config.seed).permutation(np.flatnonzero(~kept_out & ~is_taught))
    labelled, taught = split.rows.take(shuffled), split.rows.take(np.flatnonzero(~kept_out & is_taught))
    student = Distillation(folds, labelled, unseen, teacher, taught).student(member.keys, folder)
    scores = student.scores(split.rows.take(held).texts) if lone else member.scores
    return replace(member, model=student, scores=scores)


def _assessed(
    data: TrainingData, plan: Plan, split: Split, rows: np.ndarray, members: dict[str, Fitted], teacher: Teacher | None
) -> Trained:
    """Fits the decision on the held-out `rows`, and says what their score measures."""
    task, corpus = task_of(data.train.schema), split.rows.take(rows)
    labelled = split.rows.take(np.arange(len(split.rows) - split.taught))
    keys = row_keys(corpus.texts)
    seen = row_keys([*labelled_rows(data.train).texts, *(data.valid.texts if data.valid else ())])
    held = HeldOut(
        task.stack([member.scores for member in members.values()]),
        corpus.labels,
        split.fold_of[rows] if len(set(split.fold_of[rows])) > 1 else np.arange(len(rows)) % PARTS,
        keys,
        np.array([(corpus.ids and corpus.ids[place]) or str(row) for place, row in enumerate(rows)]),
        np.union1d(seen, teacher.seen) if teacher else seen,
    )
    # A validation file that is only held out teaches no label.
    trained_on = split.rows.take(np.flatnonzero(split.fold_of != 0)) if split.holds_out_valid else split.rows
    rules = task.rules(plan.config, labelled or corpus, trained_on)
    if data.description:  # whatever a few labelled rows lack, the reader knows
        rules = replace(rules, possible=np.ones_like(rules.possible))
    assessment = task.assess(held, list(members), rules)

    if not corpus.by_person.all():  # a student that is fitted to agree with a checked teacher is as checked as that
        checked = bool(teacher and teacher.checked and labelled.by_person.all())
        measures = "nothing" if checked else "agreement"
    elif teacher and not split.holds_out_valid and np.isin(keys, teacher.seen).any():
        checked, measures = True, "nothing"  # the teacher has passed these rows' labels on
    else:
        shipped = all(len(member.keys) == 1 or not isinstance(member.model, ClauseModel) for member in members.values())
        checked, measures = True, "model" if shipped else "folds"
    diagnostics = assessment.diagnostics | {
        "checked": checked,
        "measures": measures,
        "suspects": task.suspects(corpus, assessment.probabilities) if rows[0] < len(labelled) else [],
        "examples": task.examples(corpus, assessment.labels) if rows[0] < len(labelled) else [],
        "by_length": task.scores_by_length(corpus, assessment.labels),
        "curves": {name: member.curves for name, member in members.items()},
    }
    models = {name: member.model for name, member in members.items()}
    profile = TextProfile.of(split.rows.texts if len(labelled) < 200 else labelled.texts)
    system = System(
        plan.preset, corpus.schema, data.text_column, models, assessment.decision, checked, profile, plan.choice
    )
    return Trained(system, plan, diagnostics, replace(held, predicted=assessment.labels), assessment.probabilities)


def _validated(trained: Trained, valid: Corpus[Any] | None) -> Trained:
    """With the score of the system itself, as it is shipped."""
    if not valid:
        return trained
    system = trained.system
    scores = system.scores(valid.texts)
    probabilities = system.calibrated(scores, valid.texts)
    card = system.task.score_card(valid.labels, system.decision.labels(probabilities), probabilities)
    return replace(trained, diagnostics=trained.diagnostics | {"validation": card}, valid=valid, valid_scores=scores)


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
    return _validated(trained, validation_rows(data, data.train.take([])))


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
    if config.model == "reader" and not config.members and len(labelled) < 2 * config.folds.count:
        return _untrained(data, plan, cache)

    for name, member in plan.members.items():
        task.check(name, member)
        choose_device(member.device)
    teacher = _open_teacher(data, plan, work, cache)
    unseen = []
    if teacher or any(member.merges_into_clauses for member in plan.members.values()):
        unseen = unseen_reviews(
            data.unlabelled, [*labelled.texts, *(data.valid.texts if data.valid else ())], config.seed
        )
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

    settings = {key: value for key, value in plan.settings.items() if key not in marked(NOT_STORED)}
    given = slice(len(split.rows) - split.taught)
    record = {"ids": split.rows.ids and split.rows.ids[given], "folds": split.fold_of[given].tolist()}
    write_record(work / "folds.json", "folds", record | {"preset": plan.preset, "settings": settings})
    if teacher:
        split = split.with_probabilities(teacher.review_probabilities(taught), config.seed)
    numbers = range(config.folds.count) if only_fold is None else [only_fold]
    held, members = cross_validate(jobs, split, numbers, work, deadline, observe)
    for name, member in members.items():
        if member.model.config.merges_into_clauses and not observe and time.monotonic() < deadline:
            members[name] = _with_student(member, split, held, teacher, unseen, work / name / "student")

    trained = _assessed(data, plan, split, held, members, teacher)
    if split.holds_out_valid:
        return replace(trained, diagnostics=trained.diagnostics | {"validation": trained.diagnostics["score"]})
    return trained if observe else _validated(trained, split.valid)
