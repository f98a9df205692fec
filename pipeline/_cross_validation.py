"""Trains a plan: each member over the same folds, and then the decision that joins them."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features._console import note
from aspectkit.features._corpus import Corpus
from aspectkit.features._folds import stratified_folds
from aspectkit.features._label_stats import one_hot
from aspectkit.features._schema import UNKNOWN
from aspectkit.features._segmenter import Segmenter
from aspectkit.features._storage import digest, digest_each, write_record
from aspectkit.pipeline._cluster import connect
from aspectkit.pipeline._config import Config
from aspectkit.pipeline._decision import possible_classes
from aspectkit.pipeline._distillation import taught_rows
from aspectkit.pipeline._fold_jobs import FoldResult, run_folds
from aspectkit.pipeline._held_out import HeldOut, assess, row_keys, suspects
from aspectkit.pipeline._loading import TrainingData
from aspectkit.pipeline._merging import merged
from aspectkit.pipeline._metrics import score_card
from aspectkit.pipeline._presets import Plan
from aspectkit.pipeline._pretraining import Pretraining, open_segmenter
from aspectkit.pipeline._saved_model import save_model
from aspectkit.pipeline._sizing import choose_device, sized
from aspectkit.pipeline._system import System
from aspectkit.pipeline.models._linear import linear_recipe
from aspectkit.pipeline.models._model import Fold, Model, Recipe
from aspectkit.pipeline.models._neural import NeuralModel, neural_recipe

_NEVER_HELD_OUT = -1
_PARTS = 5
# These cannot change a fold's result, or reach its key through the data and the features that they lead to.
_NOT_IN_KEY: dict[str, Any] = {
    **dict.fromkeys(("jobs", "cluster", "members", "folds", "decision"), True),
    **dict.fromkeys(("data", "text", "vectors", "elmo", "distil"), True),
    "bert": {"model"},
}


@dataclass(frozen=True)
class Trained:
    """`probabilities` are the held-out rows', calibrated."""

    system: System
    held: HeldOut
    diagnostics: dict[str, Any]
    probabilities: np.ndarray

    def validation_card(self, data: TrainingData, plan: Plan) -> dict[str, Any] | None:
        """The ensemble's score on the validation file, if training has left that file's labels alone."""
        if not data.valid or plan.config.folds.count == 1 or plan.config.folds.join_valid:
            return None
        valid = _labelled_rows(data.valid)
        return score_card(valid.schema, valid.labels, self.system.labels(valid.texts))

    def save(self, folder: Path) -> None:
        save_model(folder, self.system, self.held, self.diagnostics)


def _labelled_rows(corpus: Corpus) -> Corpus:
    rows = np.flatnonzero((corpus.labels != UNKNOWN).any(1))
    if not len(rows):
        raise InputError(f"{corpus.places[0].rpartition(', row')[0]}: no row has a label.")
    if len(rows) < len(corpus):
        note(f"{len(corpus) - len(rows):,} rows have no label at all, and serve only as unlabelled text")
    return corpus.take(rows)


def _split(data: TrainingData, config: Config) -> tuple[Corpus, np.ndarray]:
    """The rows that the folds share, and the fold that holds each out."""
    corpus, count = _labelled_rows(data.train), config.folds.count
    if data.valid and (config.folds.join_valid or count == 1):
        trained, corpus = len(corpus), corpus + _labelled_rows(data.valid)
        if not config.folds.join_valid:
            return corpus, np.where(np.arange(len(corpus)) < trained, _NEVER_HELD_OUT, 0)
    targets = one_hot(corpus.labels, len(corpus.schema.classes))
    folds = stratified_folds(corpus.texts, targets, count if count > 1 else _PARTS, config.seed)
    return corpus, np.where(folds < count, folds, _NEVER_HELD_OUT)


def _warn_of_thin_labels(corpus: Corpus) -> None:
    mentions = (corpus.labels > 0).sum(0)
    if len(corpus) < 200:
        note(
            f"Warning: only {len(corpus)} labelled reviews. Expect a rough model; it takes a few hundred to be useful."
        )
    if never := [aspect for aspect, count in zip(corpus.schema.aspects, mentions, strict=True) if not count]:
        note(f"Warning: no training review mentions {', '.join(never)}, so the model never will.")


class CrossValidation:
    """`work` receives the fold ids and a folder for each member; `cache` receives what needs no labels."""

    def __init__(self, plan: Plan, data: TrainingData, work: Path, cache: Path) -> None:
        self.plan, self.data, self.work, self.cache = plan, data, work, cache
        self.corpus, self.fold_of = _split(data, plan.config)
        minutes = plan.config.folds.minutes
        self.deadline = math.inf if minutes is None else time.monotonic() + 60 * minutes
        # Before anything slow, so that a missing segmenter, GPU or cluster stops the run at once.
        if plan.config.cluster:
            connect(plan.config.cluster)
        self.segmenters = {text: open_segmenter(text) for text in dict.fromkeys(m.text for m in plan.members.values())}
        for member in plan.members.values():
            choose_device(member.device)
        _warn_of_thin_labels(self.corpus)
        taught, targets = taught_rows(self.corpus, data.unlabelled, plan.config, cache)
        self.texts = [*self.corpus.texts, *taught]
        self.labels = np.concatenate([self.corpus.labels, np.full(targets.shape[:2], UNKNOWN)])
        self.targets = np.concatenate([one_hot(self.corpus.labels, targets.shape[-1]), targets])

    def _recipe(self, config: Config, segmenter: Segmenter) -> tuple[Config, Recipe]:
        schema = self.corpus.schema
        if config.model == "linear":
            if config.distil.teacher:
                raise InputError("a linear model cannot learn from a teacher. Use --preset fast.")
            return config, linear_recipe(schema, self.texts, segmenter, config)
        texts, held = self.data.all_text(), int((self.fold_of != _NEVER_HELD_OUT).sum())
        # From the number of folds, not the size of one, so that all folds have the same settings.
        config = sized(config, len(self.texts) - held // config.folds.count, texts)
        return config, neural_recipe(schema, self.texts, Pretraining(texts, segmenter, config, self.cache))

    def _fit_member(
        self, name: str, numbers: Sequence[int], deadline: float, observe: Callable[[float], None] | None
    ) -> tuple[Recipe, dict[int, FoldResult]]:
        config = self.plan.members[name]
        segmenter = self.segmenters[config.text]
        config, recipe = self._recipe(config, segmenter)
        settings = config.model_dump(mode="json", exclude=_NOT_IN_KEY)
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

    def _merged(self, name: str, model: Model) -> Model:
        folds = model.config.folds
        if not (isinstance(model, NeuralModel) and folds.merge and folds.count > 1) or time.monotonic() > self.deadline:
            return model
        return merged(model, self.corpus, self.data.unlabelled, self.work / name / "merged", self.cache)

    def run(self, observe: Callable[[float], None] | None = None) -> Trained:
        plan, schema = self.plan, self.corpus.schema
        write_record(self.work / "folds.json", "folds", {"ids": self.corpus.ids, "folds": self.fold_of.tolist()})
        numbers, fitted = self._fit_members(observe)
        rows = np.flatnonzero(np.isin(self.fold_of, numbers))
        corpus, fold_of, members, curves = self.corpus.take(rows), self.fold_of[rows], {}, {}
        scores = np.zeros((len(fitted), len(corpus), *schema.shape), dtype=np.float32)
        for position, (name, (recipe, results)) in enumerate(fitted.items()):
            members[name] = self._merged(name, recipe.assemble([results[number].folder for number in numbers]))
            curves[name] = [results[number].curve for number in numbers]
            for number in numbers:
                scores[position, fold_of == number] = results[number].scores
        parts = fold_of if len(numbers) > 1 else np.arange(len(corpus)) % _PARTS
        ids = np.array(corpus.ids or [str(row) for row in rows])
        held = HeldOut(scores, corpus.labels, parts, row_keys(corpus.texts), ids)
        possible = possible_classes(self.corpus.labels, len(schema.classes))
        assessment = assess(held, schema, list(members), possible, plan.config.decision.offsets)
        system = System(plan.preset, schema, self.data.text_column, members, assessment.decision)
        diagnostics = assessment.diagnostics | {
            "curves": curves,
            "suspects": suspects(corpus, assessment.probabilities),
        }
        return Trained(system, held, diagnostics, assessment.probabilities)
