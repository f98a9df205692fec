"""Predictions of label sets."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np

from aspectkit.features.corpora._label_columns import LABELS, RANKED_COLUMN, joined
from aspectkit.features.labels._ranked import blank_ranking
from aspectkit.features.labels._schema import LabelSchema
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.tasks._predictions import Part, Predictions, gold_name

_ALWAYS_RANKED = 10


def label_values(schema: LabelSchema) -> tuple[int | str, ...]:
    """The labels for Python, in the type that they were given in."""
    return tuple(map(int, schema.labels)) if schema.integers else schema.labels


class LabelSetPredictions(Predictions):
    """`labels` is a set array, and `probabilities` a ranking."""

    schema: LabelSchema

    @staticmethod
    def earlier_columns(table: Table) -> set[int]:
        names = (RANKED_COLUMN, "evidence") if table.find(RANKED_COLUMN) is not None else ()
        return {index for name in names if (index := table.find(name)) is not None}

    def without_probabilities(self) -> Self:
        shown = (self.labels >= 0).sum(1, keepdims=True).clip(_ALWAYS_RANKED)
        ranking = self.probabilities.copy()
        ranking[np.arange(ranking.shape[1]) >= shown] = blank_ranking(1, 1)[0]
        return replace(self, probabilities=ranking)

    def columns(self) -> tuple[list[str], list[str]]:
        return [LABELS], [RANKED_COLUMN] if self.evidence is None else [RANKED_COLUMN, "evidence"]

    def to_answers(self) -> list[dict[str, Any]]:
        names = self.schema.labels
        answers: list[dict[str, Any]] = []
        for chosen, pairs in zip(self.schema.names(self.labels), self.probabilities.tolist(), strict=True):
            ranked = [[names[label], float(f"{score:.5g}")] for label, score in pairs if label >= 0]
            answers.append({"labels": chosen, "ranked": ranked} | ({} if self.evidence is None else {"evidence": {}}))
        for row, label, quote in self.quotes():
            answers[row]["evidence"][names[label]] = quote
        for *place, weight in () if self.attention_weights is None else self.attention_weights.tolist():
            row, label, start, end = map(int, place)
            if quote := answers[row]["evidence"].get(names[label]):
                quote.setdefault("attention", []).append(self.quote(row, start, end) | {"weight": round(weight, 3)})
        return answers

    def to_rows(self, as_lists: bool = False) -> list[list[Any]]:
        rows = [list(answer.values()) for answer in self.to_answers()]
        return rows if as_lists else [[joined(labels), *others] for labels, *others in rows]

    def to_frame(self, part: Part) -> Any:
        import pandas as pd

        values = label_values(self.schema)
        if part == "labels":
            sets = [[values[label] for label in row if label >= 0] for row in self.labels.tolist()]
            return pd.Series(sets, dtype=object).to_frame("labels")
        if part == "probabilities":
            rows, places = np.nonzero(self.probabilities["label"] >= 0)
            ranked = [(values[label], float(f"{score:.5g}")) for label, score in self.probabilities[rows, places]]
            return pd.DataFrame(ranked, rows, ["label", "probability"])
        quotes = list(self.quotes())
        cells = [(values[label], *quote.values()) for _, label, quote in quotes]
        return pd.DataFrame(cells, [row for row, *_ in quotes], ["label", "start", "end", "clause"])


def in_sentences(table: Table, names: list[str], answers: Iterator[list[Any]]) -> Iterator[list[Any]]:
    """A table of sentences, with each mention's `answers` put inside it. Its own labels are kept as gold."""
    column = table.index("mentions")

    def answered(mention: dict[str, Any], cells: list[Any]) -> dict[str, Any]:
        kept = {gold_name(LABELS, mention): mention[LABELS]} if mention.get(LABELS) else {}
        return mention | kept | dict(zip(names, cells, strict=True))

    for _, cells in table.rows():
        mentions = list(map(answered, cells[column], islice(answers, len(cells[column]))))
        yield [*cells[:column], mentions, *cells[column + 1 :]]
