"""What a file of predictions says of each review."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._aspect_columns import find_aspects
from aspectkit.features.corpora._label_words import KNOWN, fold_label, map_labels
from aspectkit.features.labels._schema import ABSENT, NEGATIVE, OFFICIAL, POSITIVE, AspectSchema
from aspectkit.features.tables._table import Row, Table, as_text, fold_name
from aspectkit.pipeline.report.findings._export import Export
from aspectkit.pipeline.tasks.aspects._output import CHECKED, AspectPredictions, evidence_columns, probability_columns
from aspectkit.support._console import note

MEASURES = ("mention", "praise", "complaint")
_ROWS_AT_ONCE = 2000
_OVERALL = re.compile(
    r"others_.*|dish_recommendation|(.*_)?overall(_experience)?|((restaurant|hotel|laptop)#)?general|(总体|整体|再次消费).{0,3}"
)


@dataclass(frozen=True)
class Verdicts:
    """`chances` has [reviews, aspects] for each of MEASURES. `spans` has each clause's start and end, or 0 and 0."""

    schema: AspectSchema
    chances: dict[str, np.ndarray]
    spans: np.ndarray
    calibrated: bool
    model_checked: bool = True
    label_sets: bool = False

    @cached_property
    def are_overall(self) -> np.ndarray:
        """Which aspects, such as "would come again", sum up a visit and name nothing that could be fixed."""
        return np.array([bool(_OVERALL.fullmatch(fold_name(name))) for name in self.schema.aspects])

    @property
    def measure(self) -> str:
        """What the findings count. Labels without a polarity can only be mentioned."""
        return "complaint" if NEGATIVE in self.schema.meanings else "mention"


def measures_of(probabilities: np.ndarray, meanings: tuple[str, ...]) -> dict[str, np.ndarray]:
    """From [..., classes], of which the first is "not mentioned"."""
    return {
        "mention": 1 - probabilities[..., ABSENT],
        "praise": probabilities[..., np.array(meanings) == POSITIVE].sum(-1),
        "complaint": probabilities[..., np.array(meanings) == NEGATIVE].sum(-1),
    }


def schema_of_labels(table: Table, taken: set[int | None]) -> AspectSchema:
    aspects = find_aspects(table, taken)
    columns = [table.index(aspect) for aspect in aspects]
    spellings = Counter(as_text(cells[column]) for _, cells in table.rows() for column in columns)
    mapping = map_labels(spellings, set(aspects) <= set(OFFICIAL.aspects))
    return AspectSchema(aspects, mapping.classes, mapping.meanings)


def without_predictions(table: Table, schema: AspectSchema) -> Table:
    """The columns that were there before a model read the file."""
    names = (*schema.aspects, *probability_columns(schema), *evidence_columns(schema), CHECKED)
    added = set(map(fold_name, names))
    kept = [index for index, name in enumerate(table.columns) if fold_name(name) not in added]

    def rows() -> Iterator[Row]:
        for number, cells in table.rows():
            yield number, [cells[index] for index in kept]

    return Table(table.source, tuple(table.columns[index] for index in kept), rows)


def _label_reader(table: Table, schema: AspectSchema) -> Callable[[Table], np.ndarray]:
    columns = [table.index(aspect) for aspect in schema.aspects]
    numbers = {word: schema.meanings.index(meaning) for word, meaning in KNOWN.items() if meaning in schema.meanings}
    numbers[""] = ABSENT
    numbers |= {fold_label(word): number for number, word in enumerate(schema.classes)}

    def label(number: int, cells: list[Any], column: int) -> int:
        if (word := fold_label(as_text(cells[column]))) not in numbers:
            raise InputError(f"{table.source}, row {number}, column {table.columns[column]!r}: not a known label.")
        return numbers[word]

    def read(part: Table) -> np.ndarray:
        labels = [[label(number, cells, column) for column in columns] for number, cells in part.rows()]
        return np.eye(len(schema.classes), dtype=np.float32)[labels]

    return read


def _probability_reader(table: Table, schema: AspectSchema) -> Callable[[Table], np.ndarray] | None:
    """None if the table lacks a probability that cannot be worked out. That of "not mentioned" is what is left."""
    if None not in map(table.find, probability_columns(schema)):
        return lambda part: AspectPredictions.from_table(part, schema).probabilities
    mentions = AspectSchema(schema.aspects, schema.classes[1:], schema.meanings[1:])
    if None in map(table.find, probability_columns(mentions)):
        return None

    def read(part: Table) -> np.ndarray:
        probabilities = AspectPredictions.from_table(part, mentions).probabilities
        rest = 1 - probabilities.sum(-1, keepdims=True)
        return np.concatenate([rest.clip(0), probabilities], -1)

    return read


def _span(text: str, clause: str) -> tuple[int, int]:
    """The clause is looked for, since a spreadsheet's guard or an edit may have moved it."""
    clause = clause.removeprefix("'")
    start = text.find(clause)
    return (start, start + len(clause)) if start >= 0 else (0, 0)


def read_verdicts(table: Table, schema: AspectSchema, export: Export, label_sets: bool) -> Verdicts:
    """`table` has the export's rows, in their order."""
    read = _probability_reader(table, schema)
    calibrated = read is not None
    if read is None:
        note("Warning: no probabilities here, so labels are counted, which overstates rare classes.")
        note("For calibrated rates, run `aspectkit predict` with --probabilities --evidence.")
        read = _label_reader(table, schema)
    clauses = [table.find(name) for name in evidence_columns(schema)[::3]]
    quoted = [(aspect, column) for aspect, column in enumerate(clauses) if column is not None]
    shape = (len(export), len(schema.aspects))
    chances = {measure: np.zeros(shape, np.float32) for measure in MEASURES}
    spans = np.zeros((*shape, 2), np.int32)
    counted = set(export.positions.tolist())
    rows = (row for position, row in enumerate(table.rows()) if position in counted)
    for start in range(0, len(export), _ROWS_AT_ONCE):
        part = list(islice(rows, _ROWS_AT_ONCE))
        probabilities = read(Table(table.source, table.columns, part.__iter__))
        for measure, values in measures_of(probabilities, schema.meanings).items():
            chances[measure][start : start + len(part)] = values.clip(0, 1)
        for review, (_, cells) in enumerate(part, start):
            for aspect, column in quoted:
                if cells[column]:
                    spans[review, aspect] = _span(export.texts[review], as_text(cells[column]))
    return Verdicts(schema, chances, spans, calibrated, table.find(CHECKED) is None, label_sets)
