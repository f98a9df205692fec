"""Trains a plan: each member over the same folds, and then the decision that joins them."""

from collections.abc import Callable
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
from aspectkit.pipeline._config import Config
from aspectkit.pipeline._decision import possible_classes
from aspectkit.pipeline._distillation import taught_rows
from aspectkit.pipeline._fold_jobs import FoldResult, default_jobs, run_folds
from aspectkit.pipeline._held_out import HeldOut, assess, row_keys, suspects
from aspectkit.pipeline._loading import TrainingData
from aspectkit.pipeline._metrics import score_card
from aspectkit.pipeline._presets import Plan
from aspectkit.pipeline._pretraining import Pretraining, open_segmenter
from aspectkit.pipeline._saved_model import save_model
from aspectkit.pipeline._sizing import choose_device, sized
from aspectkit.pipeline._system import System
from aspectkit.pipeline.models._linear import linear_recipe
from aspectkit.pipeline.models._model import Fold, Recipe
from aspectkit.pipeline.models._neural import neural_recipe

_NEVER_HELD_OUT = -1
_PARTS = 5
# These cannot change a fold's result, or reach its key through the data and the features that they lead to.
_NOT_IN_KEY: dict[str, Any] = {
    **dict.fromkeys(("jobs", "members", "data", "text", "vectors", "elmo", "folds", "decision", "distil"), True),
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
        self.held = np.flatnonzero(self.fold_of != _NEVER_HELD_OUT)
        # Before anything slow, so that a missing segmenter or GPU stops the run at once.
        self.segmenters = {text: open_segmenter(text) for text in dict.fromkeys(m.text for m in plan.members.values())}
        for member in plan.members.values():
            choose_device(member.device)
        _warn_of_thin_labels(self.corpus)
        taught, targets = taught_rows(self.corpus, data.unlabelled, plan.config, cache)
        self.texts = [*self.corpus.texts, *taught]
        self.labels = np.concatenate([self.corpus.labels, np.full(targets.shape[:2], UNKNOWN)])
        self.targets = np.concatenate([one_hot(self.corpus.labels, targets.shape[-1]), targets])

    def _recipe(self, config: Config, segmenter: Segmenter) -> tuple[Config, Recipe]:
        data, schema = self.data, self.corpus.schema
        if config.model == "linear":
            if config.distil.teacher:
                raise InputError("a linear model cannot learn from a teacher. Use --preset fast.")
            return config, linear_recipe(schema, self.texts, segmenter, config)
        texts = [*data.train.texts, *(data.valid.texts if data.valid else ()), *data.unlabelled, *data.pretraining_only]
        # From the number of folds, not the size of one, so that all folds have the same settings.
        config = sized(config, len(self.texts) - len(self.held) // config.folds.count, texts)
        return config, neural_recipe(schema, self.texts, Pretraining(texts, segmenter, config, self.cache))

    def fit_member(self, name: str, observe: Callable[[float], None] | None = None) -> tuple[Recipe, list[FoldResult]]:
        config = self.plan.members[name]
        segmenter = self.segmenters[config.text]
        config, recipe = self._recipe(config, segmenter)
        settings = config.model_dump(mode="json", exclude=_NOT_IN_KEY)
        key = digest(settings, segmenter.fingerprint, recipe.fingerprint, digest_each(self.texts), self.targets)
        folds = []
        for number in range(config.folds.count):
            held = np.flatnonzero(self.fold_of == number)
            training, seed = np.setdiff1d(np.arange(len(self.texts)), held), 1000 * config.seed + number
            folds.append(Fold(digest(key, seed, held), seed, training, held, self.labels, self.targets, observe))
        jobs = config.jobs or (1 if choose_device(config.device).type == "cuda" else default_jobs(len(folds)))
        return recipe, run_folds(name, recipe.learner, folds, self.work / name, min(jobs, len(folds)))

    def run(self, observe: Callable[[float], None] | None = None) -> Trained:
        plan, schema, corpus = self.plan, self.corpus.schema, self.corpus.take(self.held)
        write_record(self.work / "folds.json", "folds", {"ids": self.corpus.ids, "folds": self.fold_of.tolist()})
        members, curves, fold_of = {}, {}, self.fold_of[self.held]
        scores = np.zeros((len(plan.members), len(corpus), *schema.shape), dtype=np.float32)
        for position, name in enumerate(plan.members):
            recipe, results = self.fit_member(name, observe)
            members[name] = recipe.assemble([result.folder for result in results])
            curves[name] = [result.curve for result in results]
            for number, result in enumerate(results):
                scores[position, fold_of == number] = result.scores
        parts = fold_of if plan.config.folds.count > 1 else np.arange(len(corpus)) % _PARTS
        ids = np.array(corpus.ids or [str(row) for row in self.held])
        held = HeldOut(scores, corpus.labels, parts, row_keys(corpus.texts), ids)
        possible = possible_classes(self.corpus.labels, len(schema.classes))
        assessment = assess(held, schema, list(members), possible, plan.config.decision.offsets)
        system = System(plan.preset, schema, self.data.text_column, members, assessment.decision)
        diagnostics = assessment.diagnostics | {
            "curves": curves,
            "suspects": suspects(corpus, assessment.probabilities),
        }
        return Trained(system, held, diagnostics, assessment.probabilities)
