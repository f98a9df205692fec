"""Trains a plan: each member over the same folds, and then the decision that joins them."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._folds import stratified_folds
from aspectkit.features.text._profile import TextProfile
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.embedding._pretraining import open_segmenter
from aspectkit.pipeline.models._kinds import kind_of_model
from aspectkit.pipeline.models._model import Fold, Job, Model, Recipe
from aspectkit.pipeline.models.aspects._neural import NeuralModel
from aspectkit.pipeline.runtime._cluster import connect
from aspectkit.pipeline.runtime._sizing import choose_device
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._saved_model import save_model
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.tasks._choice import task_of
from aspectkit.pipeline.tasks._held_out import PARTS, HeldOut, row_keys
from aspectkit.pipeline.training._distillation import PassageTeaching, open_teaching
from aspectkit.pipeline.training._fold_jobs import FoldResult, run_folds
from aspectkit.pipeline.training._merging import merged
from aspectkit.pipeline.training.clauses._student import clause_student
from aspectkit.pipeline.training.clauses._taught import taught_student
from aspectkit.support._console import note
from aspectkit.support._storage import digest, digest_each, read_record, write_record

_NEVER_HELD_OUT = -1
_RECORD = "folds.json"


@dataclass(frozen=True)
class Trained:
    """`probabilities` are the held-out rows', calibrated. `valid` is a validation file that training has left alone."""

    system: System[Any]
    held: HeldOut
    diagnostics: dict[str, Any]
    probabilities: np.ndarray
    valid: Corpus[Any] | None = None

    def validation_card(self) -> dict[str, Any] | None:
        return self.system.card(self.valid) if self.valid else None

    def save(self, folder: Path) -> None:
        save_model(folder, self.system, self.held, self.diagnostics)


def as_begun(plan: Plan, work: Path) -> Plan:
    """With the recipes that the presets had when this folder was begun, so that its finished work is used."""
    if not (work / _RECORD).is_file():
        return plan
    begun = plan.of_edition(read_record(work / _RECORD, "folds").get("edition", 1))
    if begun.members != plan.members:
        note(f"An earlier release began {work}, so the preset keeps that recipe. Another --out gets the newest.")
    return begun


class CrossValidation:
    """Making one checks a resolved plan, and `run` does the work.

    `work` receives the fold ids and a folder for each member; `cache` receives what needs no labels.
    """

    def __init__(self, plan: Plan, data: TrainingData, work: Path, cache: Path) -> None:
        self.plan, self.data, self.work, self.cache = plan, data, work, cache
        self.task = task_of(data.train.schema)
        self.corpus, self.fold_of, self.valid = self._split()
        minutes = plan.config.folds.minutes
        self.deadline = math.inf if minutes is None else time.monotonic() + 60 * minutes
        for name, member in plan.members.items():
            self.task.check(name, member)
            choose_device(member.device)
        if plan.config.cluster:
            connect(plan.config.cluster)
        self.teaching = open_teaching(self.corpus, data.unlabelled, plan.config, cache)
        self.pseudo_labelled = data.train.take(np.flatnonzero(self._is_pseudo_labelled(data.train)))
        self.texts = [*self.corpus.texts, *self.pseudo_labelled.texts, *(self.teaching.texts if self.teaching else ())]
        self.jobs = self._jobs()
        for job in self.jobs.values():
            kind_of_model(job.schema, job.config).check(job)
        if data.train.targets is None:
            self.task.warn_of_thin_labels(self.corpus)

    def _is_pseudo_labelled(self, corpus: Corpus[Any]) -> np.ndarray:
        return ~self.task.is_labelled(corpus) & (corpus.targets is not None and corpus.targets.any((1, 2)))

    def _labelled_rows(self, corpus: Corpus[Any]) -> Corpus[Any]:
        rows = np.flatnonzero(self.task.is_labelled(corpus))
        if not len(rows):
            raise InputError(f"{corpus.places[0].rpartition(', row')[0]}: no row has a label.")
        if unused := len(corpus) - len(rows) - self._is_pseudo_labelled(corpus).sum():
            note(f"{unused:,} rows have no label at all, and serve only as unlabelled text")
        return corpus.take(rows)

    def _split(self) -> tuple[Corpus[Any], np.ndarray, Corpus[Any] | None]:
        """The rows that the folds share, the fold that holds each out, and any validation rows besides."""
        settings = self.plan.config.folds
        corpus = self._labelled_rows(self.data.train)
        valid = self.data.valid and self._labelled_rows(self.data.valid)
        if valid and settings.join_valid:
            corpus, valid = corpus + valid, None
        elif valid and settings.count == 1:
            return corpus + valid, np.repeat([_NEVER_HELD_OUT, 0], [len(corpus), len(valid)]), None
        usual = settings.count if settings.count > 1 else self.task.parts(len(corpus))
        parts = max(settings.parts or usual, settings.count)
        folds = stratified_folds(*self.task.strata(corpus), parts, self.plan.config.seed, corpus.groups)
        return corpus, np.where(folds < settings.count, folds, _NEVER_HELD_OUT), valid

    def _jobs(self) -> dict[str, Job]:
        # From the number of folds, not the size of one, so that all folds have the same settings.
        rows = len(self.texts) - int((self.fold_of != _NEVER_HELD_OUT).sum()) // self.plan.config.folds.count
        all_text = self.data.all_text()
        segmenter_for = lru_cache(open_segmenter)
        jobs = {}
        for name, member in self.plan.members.items():
            config = self.task.member_settings(member, self.corpus)
            segmenter = segmenter_for(config.text)
            jobs[name] = Job(config, self.corpus.schema, segmenter, self.texts, rows, all_text, self.cache)
        return jobs

    @cached_property
    def supervised(self) -> Corpus[Any]:
        """The rows of `texts`: the labelled ones, and after those the ones that are never held out."""
        rows = self.corpus + self.pseudo_labelled if self.pseudo_labelled else self.corpus
        return rows + self.teaching.pseudo_labels() if self.teaching else rows

    def fit_member(
        self, name: str, numbers: Sequence[int], deadline: float, observe: Callable[[float], None] | None
    ) -> tuple[Recipe, dict[int, FoldResult]]:
        job = self.jobs[name]
        targets = self.task.targets(self.supervised)
        recipe = kind_of_model(job.schema, job.config).recipe(job)
        features = self.task.fingerprint(recipe.fingerprint)
        key = digest(
            recipe.config.for_fingerprint(), job.segmenter.fingerprint, features, digest_each(job.texts), targets
        )
        folds = {}
        for number in numbers:
            held = np.flatnonzero(self.fold_of == number)
            training = np.setdiff1d(np.arange(len(job.texts)), held)
            seed = 1000 * job.config.seed + number
            folds[number] = Fold(
                digest(key, seed, held), seed, training, held, self.supervised.labels, targets, observe
            )
        return recipe, run_folds(recipe, folds, self.work / name, deadline)

    def _fit_members(
        self, observe: Callable[[float], None] | None
    ) -> tuple[list[int], dict[str, tuple[Recipe, dict[int, FoldResult]]]]:
        """Each member has an equal share of the time left. The folds that count are those that all have finished."""
        count = self.plan.config.folds.count
        numbers = list(range(count))
        fitted = {}
        for position, name in enumerate(self.jobs):
            now = time.monotonic()
            deadline = now + (self.deadline - now) / (len(self.jobs) - position)
            fitted[name] = self.fit_member(name, numbers, deadline, observe)
            numbers = list(fitted[name][1])
        if len(numbers) < count:
            note(f"Out of time: going on with {len(numbers)} of {count} folds. A run with more time adds the others.")
        return numbers, fitted

    def _merged(self, name: str, model: Model) -> Model:
        folds = model.config.folds
        if not (isinstance(model, NeuralModel) and folds.merge) or time.monotonic() > self.deadline:
            return model
        if model.config.merges_into_clauses:
            # A lone fold's held-out rows teach the student no label either.
            unseen = np.flatnonzero((self.fold_of == 0) & (folds.count == 1))
            taught = self.supervised.take(np.setdiff1d(np.arange(len(self.texts)), unseen))
            folder = self.work / name / "clauses"
            if isinstance(self.teaching, PassageTeaching):
                return taught_student(model, taught, self.data.unlabelled, self.teaching, folder)
            return clause_student(model, taught, self.data.unlabelled, folder)
        if folds.count == 1:
            return model
        return merged(model, self.corpus, self.data.unlabelled, self.work / name / "merged", self.cache)

    def run(self, observe: Callable[[float], None] | None = None) -> Trained:
        record = {"ids": self.corpus.ids, "folds": self.fold_of.tolist(), "edition": self.plan.edition}
        write_record(self.work / _RECORD, "folds", record)
        numbers, fitted = self._fit_members(observe)
        rows = np.flatnonzero(np.isin(self.fold_of, numbers))
        in_row_order = self.fold_of[rows].argsort(kind="stable").argsort()
        members, curves, scores = {}, {}, []
        for name, (recipe, results) in fitted.items():
            members[name] = self._merged(name, recipe.assemble([results[number].folder for number in numbers]))
            curves[name] = [results[number].curve for number in numbers]
            scores.append(np.concatenate([results[number].scores for number in numbers])[in_row_order])

        corpus = self.corpus.take(rows)
        checked = self.data.checked
        parts = self.fold_of[rows] if len(numbers) > 1 else np.arange(len(rows)) % PARTS
        ids = np.array(corpus.ids or [str(row) for row in rows])
        labelled = row_keys([*self.corpus.texts, *(self.valid.texts if self.valid else ())] if checked else [])
        held = HeldOut(self.task.stack(scores), corpus.labels, parts, row_keys(corpus.texts), ids, labelled)
        # A validation file that is only held out teaches no label.
        trained_on = self.corpus if self.plan.config.folds.join_valid else self.data.train
        assessment = self.task.assess(held, list(members), self.task.rules(self.plan.config, self.corpus, trained_on))
        diagnostics = assessment.diagnostics | {
            "checked": checked,
            "suspects": self.task.suspects(corpus, assessment.probabilities),
            "by_length": self.task.scores_by_length(corpus, assessment.labels),
            "curves": curves,
        }
        profile = TextProfile.of(self.corpus.texts)
        plan, column = self.plan, self.data.text_column
        system = System(plan.preset, corpus.schema, column, members, assessment.decision, checked, profile, plan.choice)
        return Trained(system, held, diagnostics, assessment.probabilities, self.valid)
