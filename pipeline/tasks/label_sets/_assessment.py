"""The decision for label sets, with an honest account of it from the held-out rows."""

from typing import Any

import numpy as np

from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._ranked import NO_LABEL, blank_ranking, holds
from aspectkit.features.labels._schema import LabelSchema
from aspectkit.pipeline.tasks._held_out import SUSPECTS, Assessment, HeldOut, excerpt
from aspectkit.pipeline.tasks.label_sets._decision import LabelDecision, Rules, fit_decision
from aspectkit.pipeline.tasks.label_sets._metrics import micro_f1, score_card


def _cross_fit(scores: np.ndarray, held: HeldOut, schema: LabelSchema, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """A ranking and label sets for each part of the rows, from a decision fitted on the other parts."""
    ranking = blank_ranking(*scores.shape[1:])
    predicted = np.full((len(ranking), schema.lineages.shape[1] if rules.one_path else ranking.shape[1]), NO_LABEL)
    for part in np.unique(held.parts):
        own = held.parts == part
        decision = fit_decision(scores[:, ~own], held.labels[~own], schema, rules)
        ranking[own] = decision.probabilities(scores[:, own])
        predicted[own] = decision.labels(ranking[own])
    return ranking, predicted


def assess(held: HeldOut, schema: LabelSchema, names: list[str], rules: Rules) -> Assessment[LabelDecision]:
    ranking, predicted = _cross_fit(held.scores, held, schema, rules)
    alone = [_cross_fit(one[None], held, schema, rules)[1] for one in held.scores] if names[1:] else [predicted]
    decision = fit_decision(held.scores, held.labels, schema, rules)
    diagnostics = {
        "score": score_card(schema, held.labels, predicted, ranking["label"]),
        "threshold": decision.threshold,
        "members": {
            name: {"micro_f1": micro_f1(held.labels, own), "weight": float(weight)}
            for name, own, weight in zip(names, alone, decision.weights, strict=False)
        },
    }
    return Assessment(decision, ranking, diagnostics)


def suspects(corpus: Corpus[LabelSchema], ranking: np.ndarray) -> list[dict[str, Any]]:
    """The labels that the model, which never trained on their rows, is surest are missing; one a row."""
    lacking = np.where(holds(corpus.labels, ranking["label"]), 0, ranking["score"])
    places, chances = lacking.argmax(1), lacking.max(1)
    return [
        {
            **excerpt(corpus, row),
            "given": "; ".join(corpus.schema.names(corpus.labels[row, None])[0]),
            "probability": float(chances[row]),
            "suggested": corpus.schema.labels[ranking["label"][row, places[row]]],
        }
        for row in (-chances).argsort(kind="stable")[:SUSPECTS]
        if chances[row] > 0.5
    ]
