"""Files of predicted aspects against a gold file."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._answers import answers_part
from aspectkit.features.corpora._labelled import find_text, lacking_from, map_parts, read_part
from aspectkit.features.corpora._layout import Layout, model_labelled
from aspectkit.features.corpora._opinions import OpinionPart
from aspectkit.features.corpora._part import Encoded, Pair, Part
from aspectkit.features.labels._schema import ABSENT, UNKNOWN, AspectSchema
from aspectkit.features.tables._table import Table, fold_name
from aspectkit.pipeline.tasks._bootstrap import bootstrap_weights, gain
from aspectkit.pipeline.tasks._matching import Matched, matching_rows
from aspectkit.pipeline.tasks.aspects._metrics import macro_f1, resampled
from aspectkit.support._console import note


def read_matched(gold: Table, tables: Sequence[Table], layout: Layout) -> Matched:
    truth = read_part(gold, find_text(gold, layout, needed=False), layout)
    parts = [answers_part(truth, table, layout) for table in tables]
    mapping = map_parts([truth, *parts], layout)
    schema = AspectSchema(truth.aspects, mapping.classes, mapping.meanings)
    expected = truth.encode(mapping, layout.blank)
    if (expected.labels == UNKNOWN).all():
        raise InputError(f"{gold.source}: no row has a label. The gold file comes first, and the predictions second.")
    for line in (*expected.account, *model_labelled(gold)):
        note(line)

    answers = []
    for part in parts:
        given = part.encode(mapping, layout.blank)
        rows = _answering_rows(truth, part, given)
        answer = given.take(rows)
        missing = np.flatnonzero((answer.labels == UNKNOWN).all(1) & (expected.labels != UNKNOWN).any(1))
        if len(missing) and schema.classes[ABSENT]:
            raise InputError(f"{part.reviews.places[rows[missing[0]]]}: this row has no predictions.")
        for line in (*given.account, *_differences(truth, part)):
            note(line)
        answers.append(answer)
    labels = [answer.arranged(schema.aspects).clip(ABSENT) for answer in answers]
    scores = _pair_scores(expected, answers[0], isinstance(truth, OpinionPart))
    return Matched(truth.reviews.corpus(schema, expected.labels), labels, file_scores=scores)


def _answering_rows(truth: Part, part: Part, given: Encoded) -> list[int]:
    """The row of `part` for each gold review. `predict` answers every row of a long table, and so a review twice."""
    source = part.table.source
    predicted = part.reviews.corpus(None, given.labels)
    long = truth.long if isinstance(truth, OpinionPart) else None
    if long is None or len(part.reviews) != len(long.rows):
        return matching_rows(truth.reviews.corpus(None, np.empty(0)), predicted, source)
    rows = matching_rows(long.rows.corpus(None, np.empty(0)), predicted, source)
    for first, *others in long.members:
        for other in others:
            if long.rows.texts[other].strip() and (given.labels[rows[other]] != given.labels[rows[first]]).any():
                raise InputError(
                    f"{predicted.places[rows[other]]}: this is the review of row {part.reviews.numbers[rows[first]]} "
                    "again, with other predictions."
                )
    return [rows[members[0]] for members in long.members]


def _differences(truth: Part, part: Part) -> list[str]:
    source = part.table.source
    lines = []
    if lacking := lacking_from(part.aspects, truth.aspects):
        lines.append(f"{source} has no predictions for {', '.join(lacking)}, so every mention of those is missed")
    if further := lacking_from(truth.aspects, part.aspects):
        lines.append(f"The gold file has no opinion on {', '.join(further)}, so every predicted mention is false")
    return lines


def _pair_scores(expected: Encoded, answer: Encoded, lists_all: bool) -> dict[str, float]:
    """Against the gold file's own pairs. If it `lists_all` opinions, any other aspect is not mentioned."""
    gold = expected.pairs()
    gold_mentions = {pair[:2] for pair in gold}
    columns = {fold_name(aspect): column for column, aspect in enumerate(expected.aspects)}
    known = expected.labels != UNKNOWN
    labelled = known.any(1)

    def is_scored(pair: Pair) -> bool:
        row, aspect, _ = pair
        if aspect in columns:
            return known[row, columns[aspect]] or (row, aspect) in gold_mentions
        return lists_all and labelled[row]

    predicted = set(filter(is_scored, answer.pairs()))
    return {"pair_f1": _f1(gold, predicted), "detection_f1": _f1(gold_mentions, {pair[:2] for pair in predicted})}


def _f1(gold: set[Any], predicted: Collection[Any]) -> float:
    return 2 * len(gold.intersection(predicted)) / max(len(gold) + len(predicted), 1)


def aspect_gains(schema: AspectSchema, gold: np.ndarray, first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """The second's gain in macro-F1 for each aspect that has gold labels, by paired bootstrap."""
    classes = len(schema.classes)
    gains = resampled(gold, second, classes) - resampled(gold, first, classes)
    by_aspect = {}
    for number in np.flatnonzero((gold != UNKNOWN).any(0)):
        before, after = (macro_f1(gold[:, [number]], labels[:, [number]], classes) for labels in (first, second))
        by_aspect[schema.aspects[number]] = gain(before, after, gains[:, number])
    return by_aspect


def compare_pair_f1(gold: np.ndarray, first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """The second's gain in pair F1, by paired bootstrap."""
    wanted, predicted = gold > ABSENT, np.stack([first, second])
    hits = (wanted & (predicted == gold)).sum(-1)
    pairs = wanted.sum(-1) + ((predicted > ABSENT) & (gold != UNKNOWN)).sum(-1)

    def scores(weights: np.ndarray) -> np.ndarray:
        return 2 * (hits @ weights) / (pairs @ weights).clip(1)

    samples = np.stack([scores(weights) for weights in bootstrap_weights(len(gold))])
    before, after = scores(np.ones(len(gold))).tolist()
    return gain(before, after, samples[:, 1] - samples[:, 0])
