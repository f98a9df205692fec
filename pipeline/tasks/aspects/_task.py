"""The task of giving each aspect a class. Labels are [N, A] class numbers, and probabilities [N, A, C]."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import ABSENT, UNKNOWN, AspectSchema
from aspectkit.features.labels._statistics import cramers_v, one_hot
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.tasks._held_out import SUSPECTS, HeldOut, excerpt
from aspectkit.pipeline.tasks._task import Task
from aspectkit.pipeline.tasks.aspects import _metrics
from aspectkit.pipeline.tasks.aspects._card import AspectCard
from aspectkit.pipeline.tasks.aspects._decision import AspectDecision, AspectRules, fit_decision, possible_classes
from aspectkit.pipeline.tasks.aspects._output import AspectPredictions, class_values
from aspectkit.pipeline.tasks.aspects._summary import summary_clause
from aspectkit.support._console import note

_EXAMPLES = 3  # of each confusion


class AspectTask(Task[AspectSchema]):
    card, predictions = AspectCard, AspectPredictions

    def check(self, name: str, config: Config) -> None:
        if config.network.head == "sgm" or config.linear.chain or config.tree.enabled:
            raise InputError(
                f"{name}, as set, is for label sets, and this table was read as aspects. "
                "Name its label column with --labels, or choose another --preset."
            )

    def is_labelled(self, corpus: Corpus) -> np.ndarray:
        return (corpus.labels != UNKNOWN).any(1)

    def class_counts(self, corpus: Corpus) -> list[str]:
        names = self.schema.class_names
        return [
            f"{aspect}: " + ", ".join(f"{(labels == number).sum()} x {name}" for number, name in enumerate(names))
            for aspect, labels in zip(self.schema.aspects, corpus.labels.T, strict=True)
        ]

    def warn_of_thin_labels(self, corpus: Corpus) -> None:
        super().warn_of_thin_labels(corpus)
        mentions = (corpus.labels > ABSENT).sum(0)
        if never := [aspect for aspect, count in zip(self.schema.aspects, mentions, strict=True) if not count]:
            note(f"Warning: no training review mentions {', '.join(never)}, so the model never will.")

    def strata(self, corpus: Corpus) -> tuple[Sequence[str], Any]:
        return corpus.texts, one_hot(corpus.labels, len(self.schema.classes))

    def targets(self, corpus: Corpus) -> np.ndarray:
        return corpus.weighted_targets()

    def stack(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack(scores)

    def rules(self, config: Config, labelled: Corpus, trained_on: Corpus) -> AspectRules:
        possible = possible_classes(labelled.labels, len(self.schema.classes))
        if trained_on.targets is not None:  # a teacher's rows teach classes that few true labels may lack
            possible |= trained_on.targets.sum(0) >= 1
        # What long reviews nearly always mention, short ones often do not, and the clause network is made for both.
        favour_absent = not config.merges_into_clauses
        return AspectRules(possible, config.decision.offsets, config.decision.metric, favour_absent)

    def fit_decision(self, scores: np.ndarray, labels: np.ndarray, rules: AspectRules) -> AspectDecision:
        return fit_decision(scores, labels, rules)

    def read_decision(self, entry: dict[str, Any], members: int) -> AspectDecision:
        decision = AspectDecision.from_json(entry)
        if decision.weights.shape != (members, len(self.schema.aspects)) or decision.offsets.shape != self.schema.shape:
            raise ValueError("the decision rule does not fit the schema")
        return decision

    def score(self, gold: np.ndarray, predicted: np.ndarray) -> float:
        return _metrics.macro_f1(gold, predicted, len(self.schema.classes))

    def resampled_scores(self, gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return _metrics.nan_mean(_metrics.resampled(gold, predicted, len(self.schema.classes)))

    def score_card(self, gold: np.ndarray, predicted: np.ndarray, probabilities: Any) -> dict[str, Any]:
        return _metrics.score_card(self.schema, gold, predicted)

    def diagnostics(self, held: HeldOut, probabilities: np.ndarray, decision: AspectDecision) -> dict[str, Any]:
        return {
            "macro_f1_without_offsets": self.score(held.labels, probabilities.argmax(-1)),
            "log_loss": _metrics.log_loss(probabilities, held.labels),
            "calibration_error": _metrics.calibration_error(probabilities, held.labels),
            "calibration_error_before": _metrics.calibration_error(held.scores.mean(0), held.labels),
            "association": cramers_v(one_hot(held.labels, len(self.schema.classes))).round(4).tolist(),
        }

    def suspects(self, corpus: Corpus, probabilities: np.ndarray) -> list[dict[str, Any]]:
        of_given = np.where(corpus.labels == UNKNOWN, 1, self.probabilities_of(probabilities, corpus.labels))
        names = self.schema.class_names
        suspects = []
        for row in of_given.min(1).argsort()[:SUSPECTS]:
            aspect = of_given[row].argmin()
            given = corpus.labels[row, aspect]
            suggested = probabilities[row, aspect].argmax()
            if given not in (suggested, UNKNOWN):
                cell = {"aspect": self.schema.aspects[aspect], "given": names[given], "suggested": names[suggested]}
                suspects.append(excerpt(corpus, row) | cell | {"probability": float(of_given[row, aspect])})
        return suspects

    def examples(self, corpus: Corpus, predicted: np.ndarray) -> list[dict[str, Any]]:
        """The shortest reviews of each aspect's largest confusions, since those are the quickest to judge."""
        names = self.schema.class_names
        shortest_first = np.argsort([len(text) for text in corpus.texts], kind="stable")
        gold, predicted = corpus.labels[shortest_first], predicted[shortest_first]
        examples = []
        for number, counts in enumerate(_metrics.confusion(gold, predicted, len(names))):
            for given, suggested in _metrics.largest_confusions(counts):
                rows = shortest_first[(gold[:, number] == given) & (predicted[:, number] == suggested)]
                cell = {"aspect": self.schema.aspects[number], "given": names[given], "suggested": names[suggested]}
                examples += [excerpt(corpus, row) | cell for row in rows[:_EXAMPLES]]
        return examples

    def names(self) -> tuple[tuple[str, ...], tuple[int | str, ...]]:
        return self.schema.aspects, class_values(self.schema)

    def silence(self, rows: int) -> np.ndarray:
        return one_hot(np.full((rows, len(self.schema.aspects)), ABSENT), len(self.schema.classes)).astype(float)

    def given(self, labels: np.ndarray) -> np.ndarray:
        return np.where(labels == ABSENT, -1, np.arange(labels.shape[1]))

    def probabilities_of(self, probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.take_along_axis(probabilities, labels.clip(0)[..., None], -1)[..., 0]

    def best_clauses(
        self, words: list[str], alone: np.ndarray, labels: np.ndarray, decision: AspectDecision
    ) -> list[int]:
        best = super().best_clauses(words, alone, labels, decision)
        for number in map(self.schema.aspects.index, self.schema.overall[:1]):
            if decision.quotes_summary and labels[number] != ABSENT:
                best[number] = summary_clause(words, alone[:, number], labels[number])
        return best
