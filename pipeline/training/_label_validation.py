"""Cross-validation on label sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._ranked import UNLABELLED, as_matrix, label_counts
from aspectkit.features.text._mentions import unmarked
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.pipeline.embedding._pretraining import Pretraining
from aspectkit.pipeline.models._model import Model, Recipe
from aspectkit.pipeline.models.label_sets._linear import label_linear_recipe
from aspectkit.pipeline.models.label_sets._neural import label_neural_recipe
from aspectkit.pipeline.models.label_sets._wsabie import wsabie_recipe
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._presets import merge, validate
from aspectkit.pipeline.system._label_system import LabelSystem
from aspectkit.pipeline.tasks._held_out import HeldOut
from aspectkit.pipeline.tasks.label_sets._assessment import assess, suspects
from aspectkit.pipeline.tasks.label_sets._decision import Rules
from aspectkit.pipeline.training._cross_validation import CrossValidation, Trained
from aspectkit.support._console import note
from aspectkit.support._storage import digest

_TENTH_FROM = 5000  # rows


def _refuse_aspect_settings(config: Config) -> None:
    asked = {
        "a teacher": config.distil.teacher,
        "folds.merge": config.folds.merge,
        "upsample.enabled": config.upsample.enabled,
        "loss.kind = pr_auc": config.loss.kind == "pr_auc",
    }
    if found := [name for name, value in asked.items() if value]:
        raise InputError(f"{found[0]} is for aspects, and these are label sets.")


class LabelValidation(CrossValidation):
    def _is_labelled(self, corpus: Corpus[Any]) -> np.ndarray:
        return corpus.labels[:, 0] != UNLABELLED

    def _strata(self, corpus: Corpus[Any]) -> tuple[Sequence[str], Any, int]:
        # A sentence's mentions share their context and often their type, so they stay in one fold.
        texts = list(map(unmarked, corpus.texts)) if corpus.schema.mentions else corpus.texts
        return texts, as_matrix(corpus.labels, len(corpus.schema.labels)), 10 if len(corpus) >= _TENTH_FROM else 5

    def _lessons(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        for member in self.plan.members.values():
            _refuse_aspect_settings(member)
        if len(self.corpus) < 200:
            note(f"Warning: only {len(self.corpus)} labelled rows. Expect a rough model.")
        return list(self.corpus.texts), self.corpus.labels, self.corpus.labels

    def _recipe(self, config: Config, segmenter: Segmenter) -> tuple[Config, Recipe]:
        schema = self.corpus.schema
        keep = max(config.labels.keep, self.labels.shape[1])
        config = validate(merge(config.model_dump(), {"labels.keep": min(keep, len(schema.labels))}))
        if config.model == "linear":
            recipe = label_linear_recipe(schema, self.texts, segmenter, config)
        elif (config := self._sized(config)).model == "wsabie":
            recipe = wsabie_recipe(schema, self.texts, segmenter, config)
        else:
            pretraining = Pretraining(self.data.all_text(), segmenter, config, self.cache)
            recipe = label_neural_recipe(schema, self.texts, pretraining)
        return config, Recipe(digest(recipe.fingerprint, schema.to_json()), recipe.learner, recipe.assemble)

    def _conclude(self, members: dict[str, Model], held: HeldOut, corpus: Corpus[Any]) -> Trained:
        schema, one_path = corpus.schema, self.plan.config.labels.one_path
        # A validation file that is only held out teaches no label.
        taught = self.labels if self.plan.config.folds.join_valid else self.data.train.labels
        counts, never_empty = label_counts(taught, len(schema.labels)), bool((self.labels >= 0).any(1).all())
        if one_path is None:
            one_path = schema.mentions and schema.lineages.shape[1] > 1
        assessment = assess(held, schema, list(members), Rules(counts, never_empty, one_path))
        system = LabelSystem(self.plan.preset, schema, self.data.text_column, members, assessment.decision)
        diagnostics = assessment.diagnostics | {"suspects": suspects(corpus, assessment.probabilities)}
        return Trained(system, held, diagnostics, assessment.probabilities)
