"""Predictions of aspects, and the names of their columns."""

import re
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._label_words import KNOWN, flag_of, fold_label, is_number
from aspectkit.features.labels._schema import NOT_MENTIONED, AspectSchema
from aspectkit.features.tables._table import Table, as_text
from aspectkit.features.tables._writers import label_cell
from aspectkit.pipeline.tasks._predictions import Part, Predictions

CHECKED = "model_checked"  # a column of "no", after the predictions of a model that no true label has scored
_DECIMAL = re.compile(r"\d\.\d+([eE]-\d+)?")


def probability_columns(schema: AspectSchema) -> list[str]:
    return [f"{aspect}_p_{name}" for aspect in schema.aspects for name in schema.class_names]


def probability_cells(table: Table, number: int, cells: list[Any], columns: list[int]) -> list[float]:
    values = []
    for column in columns:
        try:
            value = float(cells[column])
        except (TypeError, ValueError):
            value = float(text) if _DECIMAL.fullmatch(text := as_text(cells[column]).replace(",", ".")) else -1
        if not 0 <= value <= 1:
            raise InputError(
                f"{table.source}, row {number}, column {table.columns[column]!r}: {as_text(cells[column])!r} is not a "
                "probability from 0 to 1."
            )
        values.append(value)
    return values


def evidence_columns(schema: AspectSchema) -> list[str]:
    return [f"{aspect}_evidence{part}" for aspect in schema.aspects for part in ("", "_start", "_end")]


def _adds_up(table: Table, aspect: str, names: list[str]) -> bool:
    """Whether these classes' probabilities leave nothing for another class, in the first rows."""
    columns = [table.index(f"{aspect}_p_{name}") for name in names]
    rows = islice(table.rows(), len(table.sample[0]))
    return all(sum(probability_cells(table, number, cells, columns)) > 0.98 for number, cells in rows)


def _absent_class(table: Table, aspect: str, names: list[str]) -> str:
    """The class "not mentioned", wherever its column stands, or "" if it has none."""
    known = [name for name in names if KNOWN.get(fold_label(name)) == NOT_MENTIONED]
    if known or not _adds_up(table, aspect, names):
        return next(iter(known), "")
    flags = [flag_of(name) for name in names]
    if flags in ([True, False], [False, True]):
        return names[flags.index(False)]
    # A word of the user's own: it is the one label that comes without evidence.
    if (evidence := table.find(f"{aspect}_evidence")) is not None:
        pairs = zip(table.sample[table.index(aspect)], table.sample[evidence], strict=True)
        bare = {label for label, clause in pairs if not clause} & set(names)
        if len(bare) == 1:
            return bare.pop()
    if names == sorted(names):
        raise InputError(
            f'{table.source}: any of the labels {", ".join(names)} could mean "not mentioned". Give the model that '
            "predicted them, with --model."
        )
    return names[0]


def schema_in(table: Table) -> AspectSchema | None:
    """From the names of the probability columns, in any order, if the table has one for each label that it holds."""
    classes: dict[str, list[str]] = {}
    for name in table.columns:
        if (match := re.fullmatch("(.+)_p_(.+)", name)) and table.find(match[1]) is not None:
            classes.setdefault(match[1], []).append(match[2])
    if not classes:
        return None
    fullest = max(classes, key=lambda aspect: len(classes[aspect]))
    names = classes[fullest]
    labels = {fold_label(label) for aspect in classes for label in table.sample[table.index(aspect)]}
    if any(KNOWN.get(label, NOT_MENTIONED) != NOT_MENTIONED for label in labels - set(map(fold_label, names))):
        return None
    absent = _absent_class(table, fullest, names)
    others = [name for name in names if name != absent]
    # On a scale of the user's own, such as 1 to 5, and in a 0/1 column, 1 is no praise.
    is_scale = fold_label(absent) == "0" or any(is_number(name) and name not in KNOWN for name in others)
    meanings = ["" if is_scale and is_number(name) else KNOWN.get(fold_label(name), "") for name in others]
    return AspectSchema(tuple(classes), (absent, *others), (NOT_MENTIONED, *meanings))


def class_values(schema: AspectSchema) -> tuple[Any, ...]:
    """The labels for Python: integers if all are, with NaN for the blank where they were given so; else strings."""
    numbers = tuple(map(label_cell, schema.classes))
    if schema.integers:
        return tuple(np.nan if number is None else number for number in numbers)
    return numbers if all(isinstance(number, int) for number in numbers) else schema.classes


class AspectPredictions(Predictions):
    """`labels` is [N, A] class numbers, and `probabilities` [N, A, C]."""

    schema: AspectSchema

    @classmethod
    def from_table(cls, table: Table, schema: AspectSchema) -> Self:
        """A file's probabilities, with the most probable classes as labels."""
        columns = [table.index(name) for name in probability_columns(schema)]
        rows = (probability_cells(table, number, cells, columns) for number, cells in table.rows())
        probabilities = np.fromiter(rows, (np.float32, len(columns))).reshape(-1, *schema.shape)
        return cls(
            schema, table.find(CHECKED) is None, [""] * len(probabilities), probabilities.argmax(-1), probabilities
        )

    @staticmethod
    def earlier_columns(table: Table) -> set[int]:
        names = {CHECKED}
        for column in table.columns:
            probabilities = [name for name in table.columns if name.startswith(f"{column}_p_")]
            evidence = [f"{column}_evidence{part}" for part in ("", "_start", "_end")]
            names.update(probabilities if len(probabilities) > 1 else ())
            names.update(evidence if evidence[-1] in table.columns else ())
        return {index for index, name in enumerate(table.columns) if name in names}

    def without_probabilities(self) -> Self:
        return replace(self, probabilities=self.probabilities[..., :0])

    def columns(self) -> tuple[list[str], list[str]]:
        probabilities = probability_columns(self.schema) if self.probabilities.shape[-1] else []
        evidence = [] if self.evidence is None else evidence_columns(self.schema)
        return list(self.schema.aspects), probabilities + evidence + ([] if self.checked else [CHECKED])

    def to_rows(self, as_lists: bool = False) -> list[list[Any]]:
        words = np.array(list(map(label_cell, self.schema.classes)), dtype=object)
        probabilities = self.probabilities.astype(np.float32).astype(float).round(5)
        evidence = np.full((*self.labels.shape, 0 if self.evidence is None else 3), None)
        for row, aspect, quote in self.quotes():
            evidence[row, aspect] = quote["text"], quote["start"], quote["end"]
        unchecked = np.full((len(self.texts), 0 if self.checked else 1), "no", dtype=object)
        parts = (words[self.labels], probabilities, evidence, unchecked)
        return np.hstack([part.reshape(len(self.texts), -1) for part in parts]).tolist()

    def to_answers(self) -> list[dict[str, Any]]:
        schema = self.schema

        def verdict(label: int, calibrated: list[float]) -> dict[str, Any]:
            probabilities = dict(zip(schema.class_names, calibrated, strict=False)) or None
            meaning = schema.meanings[label] or "other"
            return {"label": schema.classes[label], "meaning": meaning, "probabilities": probabilities}

        rows = zip(self.labels.tolist(), self.probabilities.tolist(), strict=True)
        verdicts = [list(map(verdict, *row)) for row in rows]
        for row, aspect, quote in self.quotes():
            verdicts[row][aspect]["evidence"] = quote
        return [{"aspects": dict(zip(schema.aspects, row, strict=True))} for row in verdicts]

    def to_frame(self, part: Part) -> Any:
        import pandas as pd

        aspects = list(self.schema.aspects)
        classes = class_values(self.schema)
        if part == "labels":
            return pd.DataFrame(np.array(classes)[self.labels], columns=aspects)
        if part == "probabilities":
            columns = pd.MultiIndex.from_product([aspects, classes], names=["aspect", "label"])
            return pd.DataFrame(self.probabilities.reshape(len(self.texts), len(columns)), columns=columns)
        quotes = list(self.quotes())
        cells = [(aspects[aspect], classes[self.labels[row, aspect]], *quote.values()) for row, aspect, quote in quotes]
        return pd.DataFrame(cells, [row for row, *_ in quotes], ["aspect", "label", "start", "end", "clause"])
