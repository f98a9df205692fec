"""The task of giving each text a set of labels. Labels are a set array, and probabilities a ranking."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._ranked import (
    UNLABELLED,
    as_matrix,
    blank_ranking,
    holds,
    label_counts,
    scores_of,
    widened,
)
from aspectkit.features.labels._schema import LabelSchema
from aspectkit.features.text._mentions import check_marked, unmarked
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._presets import changed
from aspectkit.pipeline.tasks._held_out import PARTS, SUSPECTS, HeldOut, excerpt
from aspectkit.pipeline.tasks._task import Reader, Task
from aspectkit.pipeline.tasks.label_sets import _metrics
from aspectkit.pipeline.tasks.label_sets._card import LabelSetCard
from aspectkit.pipeline.tasks.label_sets._decision import LabelDecision, Rules, fit_decision
from aspectkit.pipeline.tasks.label_sets._output import LabelSetPredictions, label_values
from aspectkit.support._storage import digest

LabelCorpus = Corpus[LabelSchema]
_TENTH_FROM = 5000  # rows


class LabelSetTask(Task[LabelSchema]):
    card, predictions = LabelSetCard, LabelSetPredictions

    def check(self, name: str, config: Config) -> None:
        asked = {
            "a teacher": config.distil.teacher,
            "folds.merge": config.folds.merge,
            "upsample.enabled": config.upsample.enabled,
            "loss.kind = pr_auc": config.loss.kind == "pr_auc",
        }
        if refused := [what for what, value in asked.items() if value]:
            raise InputError(f"{refused[0]} is for aspects, and these are label sets.")

    def is_labelled(self, corpus: LabelCorpus) -> np.ndarray:
        return corpus.labels[:, 0] != UNLABELLED

    def class_counts(self, corpus: LabelCorpus) -> list[str]:
        counts = label_counts(corpus.labels, len(self.schema.labels))
        return [f"{label}: {count}" for label, count in zip(self.schema.labels, counts, strict=True)]

    def strata(self, corpus: LabelCorpus) -> tuple[Sequence[str], Any]:
        # A sentence's mentions share their context and often their type, so they stay in one fold.
        texts = list(map(unmarked, corpus.texts)) if self.schema.mentions else corpus.texts
        return texts, as_matrix(corpus.labels, len(self.schema.labels))

    def parts(self, rows: int) -> int:
        return 10 if rows >= _TENTH_FROM else PARTS

    def targets(self, corpus: LabelCorpus) -> np.ndarray:
        return corpus.labels

    def member_settings(self, config: Config, corpus: LabelCorpus) -> Config:
        keep = max(config.labels.keep, corpus.labels.shape[1])
        return changed(config, {"labels.keep": min(keep, len(self.schema.labels))})

    def fingerprint(self, recipe: str) -> str:
        return digest(recipe, self.schema.to_json())

    def stack(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        return widened(scores)

    def rules(self, config: Config, labelled: LabelCorpus, trained_on: LabelCorpus) -> Rules:
        one_path = config.labels.one_path
        if one_path is None:
            one_path = self.schema.mentions and self.schema.lineages.shape[1] > 1
        never_empty = bool((labelled.labels >= 0).any(1).all())
        return Rules(label_counts(trained_on.labels, len(self.schema.labels)), never_empty, one_path)

    def fit_decision(self, scores: np.ndarray, labels: np.ndarray, rules: Rules) -> LabelDecision:
        return fit_decision(scores, labels, self.schema, rules)

    def read_decision(self, entry: dict[str, Any], members: int) -> LabelDecision:
        decision = LabelDecision.from_json(entry, self.schema)
        sizes = {len(decision.biases), len(decision.rules.counts), len(self.schema.labels)}
        if len(decision.weights) != 2 * members or len(sizes) > 1:
            raise ValueError("the decision rule does not fit the schema")
        return decision

    def score(self, gold: np.ndarray, predicted: np.ndarray) -> float:
        return _metrics.micro_f1(gold, predicted)

    def resampled_scores(self, gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return _metrics.resampled(gold, predicted)

    def score_card(self, gold: np.ndarray, predicted: np.ndarray, probabilities: Any) -> dict[str, Any]:
        ranked = None if probabilities is None else probabilities["label"]
        return _metrics.score_card(self.schema, gold, predicted, ranked)

    def diagnostics(self, held: HeldOut, probabilities: np.ndarray, decision: LabelDecision) -> dict[str, Any]:
        return {"threshold": decision.threshold}

    def suspects(self, corpus: LabelCorpus, probabilities: np.ndarray) -> list[dict[str, Any]]:
        missing = np.where(holds(corpus.labels, probabilities["label"]), 0, probabilities["score"])
        highest = missing.max(1)
        return [
            {
                **excerpt(corpus, row),
                "given": "; ".join(self.schema.names(corpus.labels[row, None])[0]),
                "probability": float(highest[row]),
                "suggested": self.schema.labels[probabilities["label"][row, missing[row].argmax()]],
            }
            for row in (-highest).argsort(kind="stable")[:SUSPECTS]
            if highest[row] > 0.5
        ]

    def names(self) -> tuple[tuple[str, ...], tuple[int | str, ...]]:
        return (), label_values(self.schema)

    def check_text(self, text: str, place: str) -> None:
        if self.schema.mentions:
            check_marked(text, place)

    def silence(self, rows: int) -> np.ndarray:
        return blank_ranking(rows, 1)

    def given(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def probabilities_of(self, probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return scores_of(probabilities, labels)

    def evidence(self, texts: Sequence[str], labels: np.ndarray, read: Reader, decision: LabelDecision) -> np.ndarray:
        """A mention is its own evidence."""
        if not self.schema.mentions:
            return super().evidence(texts, labels, read, decision)
        evidence = []
        for row, place in np.argwhere(labels >= 0):
            start = texts[row].find("[[") + 2
            evidence.append((row, labels[row, place], start, texts[row].find("]]", start)))
        return np.array(evidence, dtype=np.int32).reshape(-1, 4)
