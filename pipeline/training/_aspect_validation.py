"""Cross-validation on aspects."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import UNKNOWN
from aspectkit.features.labels._statistics import one_hot
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.pipeline.embedding._pretraining import Pretraining
from aspectkit.pipeline.models._model import Model, Recipe
from aspectkit.pipeline.models.aspects._linear import linear_recipe
from aspectkit.pipeline.models.aspects._neural import NeuralModel, neural_recipe
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.tasks._held_out import HeldOut, assess, suspects
from aspectkit.pipeline.tasks.aspects._decision import possible_classes
from aspectkit.pipeline.training._cross_validation import PARTS, CrossValidation, Trained
from aspectkit.pipeline.training._distillation import taught_rows
from aspectkit.pipeline.training._merging import merged
from aspectkit.support._console import note


def _warn_of_thin_labels(corpus: Corpus) -> None:
    mentions = (corpus.labels > 0).sum(0)
    if len(corpus) < 200:
        note(
            f"Warning: only {len(corpus)} labelled reviews. Expect a rough model; it takes a few hundred to be useful."
        )
    if never := [aspect for aspect, count in zip(corpus.schema.aspects, mentions, strict=True) if not count]:
        note(f"Warning: no training review mentions {', '.join(never)}, so the model never will.")


class AspectValidation(CrossValidation):
    def _is_labelled(self, corpus: Corpus[Any]) -> np.ndarray:
        return (corpus.labels != UNKNOWN).any(1)

    def _strata(self, corpus: Corpus[Any]) -> tuple[Sequence[str], Any, int]:
        return corpus.texts, one_hot(corpus.labels, len(corpus.schema.classes)), PARTS

    def _lessons(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        for name, member in self.plan.members.items():
            if member.model == "wsabie" or member.network.head == "sgm" or member.linear.chain or member.tree.enabled:
                raise InputError(
                    f"{name}, as set, is for label sets, and this table was read as aspects. "
                    "Name its label column with --labels, or choose another --preset."
                )
        _warn_of_thin_labels(corpus := self.corpus)
        taught, targets = taught_rows(corpus, self.data.unlabelled, self.plan.config, self.cache)
        labels = np.concatenate([corpus.labels, np.full(targets.shape[:2], UNKNOWN)])
        return [*corpus.texts, *taught], labels, np.concatenate([one_hot(corpus.labels, targets.shape[-1]), targets])

    def _recipe(self, config: Config, segmenter: Segmenter) -> tuple[Config, Recipe]:
        schema = self.corpus.schema
        if config.model == "linear":
            if config.distil.teacher:
                raise InputError("a linear model cannot learn from a teacher. Use --preset fast.")
            return config, linear_recipe(schema, self.texts, segmenter, config)
        pretraining = Pretraining(self.data.all_text(), segmenter, config := self._sized(config), self.cache)
        return config, neural_recipe(schema, self.texts, pretraining)

    def _merged(self, name: str, model: Model) -> Model:
        folds = model.config.folds
        if not (isinstance(model, NeuralModel) and folds.merge and folds.count > 1) or time.monotonic() > self.deadline:
            return model
        return merged(model, self.corpus, self.data.unlabelled, self.work / name / "merged", self.cache)

    def _conclude(self, members: dict[str, Model], held: HeldOut, corpus: Corpus[Any]) -> Trained:
        plan, schema = self.plan, corpus.schema
        members = {name: self._merged(name, model) for name, model in members.items()}
        possible = possible_classes(self.corpus.labels, len(schema.classes))
        assessment = assess(held, schema, list(members), possible, plan.config.decision.offsets)
        system = System(plan.preset, schema, self.data.text_column, members, assessment.decision)
        diagnostics = assessment.diagnostics | {"suspects": suspects(corpus, assessment.probabilities)}
        return Trained(system, held, diagnostics, assessment.probabilities)
