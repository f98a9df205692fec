"""Trains a plan: each member over the same folds, and then the decision that joins them."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._folds import stratified_folds
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.embedding._pretraining import open_segmenter
from aspectkit.pipeline.models._model import Fold, Model, Recipe
from aspectkit.pipeline.runtime._cluster import connect
from aspectkit.pipeline.runtime._sizing import choose_device, sized
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._saved_model import AnySystem, save_model
from aspectkit.pipeline.tasks._held_out import HeldOut, row_keys, stacked
from aspectkit.pipeline.training._fold_jobs import FoldResult, run_folds
from aspectkit.support._console import note
from aspectkit.support._storage import digest, digest_each, write_record

PARTS = 5
_NEVER_HELD_OUT = -1
# These cannot change a fold's result, or reach its key through the data and the features that they lead to.
_NOT_IN_KEY: dict[str, Any] = {
    **dict.fromkeys(("jobs", "cluster", "members", "folds", "decision"), True),
    **dict.fromkeys(("data", "text", "vectors", "elmo", "distil"), True),
    "bert": {"model"},
    "labels": {"one_path"},
}


@dataclass(frozen=True)
class Trained:
    """`probabilities` are the held-out rows', calibrated. `valid` is a validation file that training has left alone."""

    system: AnySystem
    held: HeldOut
    diagnostics: dict[str, Any]
    probabilities: np.ndarray
    valid: Corpus[Any] | None = None

    def validation_card(self) -> dict[str, Any] | None:
        return self.system.card(self.valid) if self.valid else None

    def save(self, folder: Path) -> None:
        save_model(folder, self.system, self.held, self.diagnostics)


class CrossValidation(ABC):
    """`work` receives the fold ids and a folder for each member; `cache` receives what needs no labels."""

    def __init__(self, plan: Plan, data: TrainingData, work: Path, cache: Path) -> None:
        self.plan, self.data, self.work, self.cache = plan, data, work, cache
        self.corpus, self.fold_of, self.valid = self._split()
        minutes = plan.config.folds.minutes
        self.deadline = math.inf if minutes is None else time.monotonic() + 60 * minutes
        # Before anything slow, so that a missing segmenter, GPU or cluster stops the run at once.
        if plan.config.cluster:
            connect(plan.config.cluster)
        self.segmenters = {text: open_segmenter(text) for text in dict.fromkeys(m.text for m in plan.members.values())}
        for member in plan.members.values():
            choose_device(member.device)
        self.texts, self.labels, self.targets = self._lessons()

    @abstractmethod
    def _is_labelled(self, corpus: Corpus[Any]) -> np.ndarray: ...

    @abstractmethod
    def _strata(self, corpus: Corpus[Any]) -> tuple[Sequence[str], Any, int]:
        """The texts whose copies stay together, what the folds share out, and one in how many rows one fold holds."""

    @abstractmethod
    def _lessons(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The texts to train on, the corpus's first, with their labels and targets as a `Fold` has them."""

    @abstractmethod
    def _recipe(self, config: Config, segmenter: Segmenter) -> tuple[Config, Recipe]: ...

    @abstractmethod
    def _conclude(self, members: dict[str, Model], held: HeldOut, corpus: Corpus[Any]) -> Trained:
        """`corpus` is the held-out rows."""

    def _labelled_rows(self, corpus: Corpus[Any]) -> Corpus[Any]:
        rows = np.flatnonzero(self._is_labelled(corpus))
        if not len(rows):
            raise InputError(f"{corpus.places[0].rpartition(', row')[0]}: no row has a label.")
        if len(rows) < len(corpus):
            note(f"{len(corpus) - len(rows):,} rows have no label at all, and serve only as unlabelled text")
        return corpus.take(rows)

    def _split(self) -> tuple[Corpus[Any], np.ndarray, Corpus[Any] | None]:
        """The rows that the folds share, the fold that holds each out, and any validation rows besides."""
        config, count = self.plan.config, self.plan.config.folds.count
        corpus, valid = self._labelled_rows(self.data.train), self.data.valid and self._labelled_rows(self.data.valid)
        if valid and (config.folds.join_valid or count == 1):
            trained, corpus, valid = len(corpus), corpus + valid, None
            if not config.folds.join_valid:
                return corpus, np.where(np.arange(len(corpus)) < trained, _NEVER_HELD_OUT, 0), None
        texts, targets, parts = self._strata(corpus)
        folds = stratified_folds(texts, targets, count if count > 1 else parts, config.seed, corpus.groups)
        return corpus, np.where(folds < count, folds, _NEVER_HELD_OUT), valid

    def _sized(self, config: Config) -> Config:
        """From the number of folds, not the size of one, so that all folds have the same settings."""
        held = int((self.fold_of != _NEVER_HELD_OUT).sum())
        return sized(config, len(self.texts) - held // config.folds.count, self.data.all_text(), self.data.label_sets)

    def _fit_member(
        self, name: str, numbers: Sequence[int], deadline: float, observe: Callable[[float], None] | None
    ) -> tuple[Recipe, dict[int, FoldResult]]:
        config = self.plan.members[name]
        segmenter = self.segmenters[config.text]
        config, recipe = self._recipe(config, segmenter)
        settings = config.for_fingerprint(_NOT_IN_KEY)
        key = digest(settings, segmenter.fingerprint, recipe.fingerprint, digest_each(self.texts), self.targets)
        folds = {}
        for number in numbers:
            held = np.flatnonzero(self.fold_of == number)
            training, seed = np.setdiff1d(np.arange(len(self.texts)), held), 1000 * config.seed + number
            folds[number] = Fold(digest(key, seed, held), seed, training, held, self.labels, self.targets, observe)
        return recipe, run_folds(recipe.learner, folds, self.work / name, config, deadline)

    def _fit_members(
        self, observe: Callable[[float], None] | None
    ) -> tuple[list[int], dict[str, tuple[Recipe, dict[int, FoldResult]]]]:
        """Each member has an equal share of the time left. The folds that count are those that all have finished."""
        fitted, numbers = {}, list(range(count := self.plan.config.folds.count))
        for position, name in enumerate(self.plan.members):
            now = time.monotonic()
            deadline = now + (self.deadline - now) / (len(self.plan.members) - position)
            fitted[name] = self._fit_member(name, numbers, deadline, observe)
            numbers = list(fitted[name][1])
        if len(numbers) < count:
            note(f"Out of time: going on with {len(numbers)} of {count} folds. A run with more time adds the others.")
        return numbers, fitted

    def run(self, observe: Callable[[float], None] | None = None) -> Trained:
        write_record(self.work / "folds.json", "folds", {"ids": self.corpus.ids, "folds": self.fold_of.tolist()})
        numbers, fitted = self._fit_members(observe)
        rows = np.flatnonzero(np.isin(self.fold_of, numbers))
        corpus, fold_of, members, curves, scores = self.corpus.take(rows), self.fold_of[rows], {}, {}, []
        in_row_order = fold_of.argsort(kind="stable").argsort()
        for name, (recipe, results) in fitted.items():
            members[name] = recipe.assemble([results[number].folder for number in numbers])
            curves[name] = [results[number].curve for number in numbers]
            scores.append(np.concatenate([results[number].scores for number in numbers])[in_row_order])
        parts = fold_of if len(numbers) > 1 else np.arange(len(corpus)) % PARTS
        ids = np.array(corpus.ids or [str(row) for row in rows])
        trained = self._conclude(
            members, HeldOut(stacked(scores), corpus.labels, parts, row_keys(corpus.texts), ids), corpus
        )
        return replace(trained, diagnostics=trained.diagnostics | {"curves": curves}, valid=self.valid)
