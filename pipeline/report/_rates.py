"""Adds up a file of predictions, in one pass, by aspect, by other columns and by month."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._aspect_columns import find_aspects
from aspectkit.features.corpora._label_words import KNOWN, fold_label, map_labels
from aspectkit.features.corpora._mentions import mention_table
from aspectkit.features.labels._schema import ABSENT, NEGATIVE, OFFICIAL, AspectSchema
from aspectkit.features.tables._columns import id_column, text_column
from aspectkit.features.tables._dates import find_date_column, month_reader
from aspectkit.features.tables._table import Table, as_text
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.report._label_rates import as_aspects
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._saved_model import read_schema
from aspectkit.pipeline.tasks._choice import require_aspects
from aspectkit.pipeline.tasks.aspects._output import evidence_columns, probability_cells, probability_columns, schema_in
from aspectkit.pipeline.tasks.label_sets._evaluation import is_predicted
from aspectkit.support._console import note

MAX_GROUPS = 50_000
OVERALL = ("", "")
MENTION, COMPLAINT = 0, 1
Group = tuple[str, str]  # a column and a value in it
_EXAMPLES, _EXCERPT, _AUTOMATIC_COLUMNS = 5, 120, 3


@dataclass(frozen=True)
class Breakdown:
    by: Sequence[str] | None = None
    date_column: str | None = None
    date_format: str | None = None


@dataclass
class Tally:
    """For each group and month ("" if undated): the reviews, and the expected mentions and complaints [2, A]."""

    source: str
    schema: AspectSchema
    calibrated: bool
    has_evidence: bool
    columns: list[str]
    label_sets: bool = False
    counts: dict[Group, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    sums: dict[Group, dict[str, np.ndarray]] = field(default_factory=lambda: defaultdict(dict))
    examples: dict[tuple[Group, int], list[tuple[float, str]]] = field(default_factory=lambda: defaultdict(list))

    @property
    def has_complaints(self) -> bool:
        return NEGATIVE in self.schema.meanings

    def total(self, group: Group, months: Sequence[str] | None = None) -> tuple[int, np.ndarray]:
        kept = [month for month in self.sums[group] if months is None or month in months]
        empty = np.zeros((2, len(self.schema.aspects)))
        return sum(self.counts[group][month] for month in kept), sum((self.sums[group][m] for m in kept), empty)

    def add_example(self, group: Group, aspect: int, probability: float, clause: str) -> None:
        kept = self.examples[group, aspect]
        if all(clause != other for _, other in kept):
            full = len(kept) >= (_EXAMPLES if group == OVERALL else 2)
            (heapq.heappushpop if full else heapq.heappush)(kept, (probability, clause))


def _schema_of(table: Table, taken: set[int | None]) -> AspectSchema:
    """From the names of the probability columns, or failing those from the labels."""
    if schema := schema_in(table):
        return schema
    aspects = find_aspects(table, taken)
    columns = [table.index(aspect) for aspect in aspects]
    spellings = Counter(as_text(cells[column]) for _, cells in table.rows() for column in columns)
    mapping = map_labels(spellings, set(aspects) <= set(OFFICIAL.aspects))
    return AspectSchema(aspects, mapping.classes, mapping.meanings)


def _label_reader(table: Table, schema: AspectSchema) -> Callable[[int, list[Any]], np.ndarray]:
    columns = [table.index(aspect) for aspect in schema.aspects]
    numbers = {word: schema.meanings.index(meaning) for word, meaning in KNOWN.items() if meaning in schema.meanings}
    numbers |= {"": ABSENT} | {fold_label(word): number for number, word in enumerate(schema.classes)}

    def read(number: int, cells: list[Any]) -> np.ndarray:
        labels = [numbers.get(fold_label(as_text(cells[column]))) for column in columns]
        if None in labels:
            column = columns[labels.index(None)]
            raise InputError(f"{table.source}, row {number}, column {table.columns[column]!r}: not a known label.")
        return np.eye(len(schema.classes))[np.array(labels)]

    return read


def _grouping_columns(table: Table, schema: AspectSchema, taken: set[int | None]) -> list[int]:
    """The first few columns whose values repeat, such as shop, city or stars."""
    ours = tuple(f"{aspect}_" for aspect in schema.aspects)
    taken = taken | {table.find(aspect) for aspect in schema.aspects}
    return [
        index
        for index, (name, cells) in enumerate(zip(table.columns, table.sample, strict=True))
        if name and index not in taken and not name.startswith(ours) and any(cells)
        if len(set(cells)) <= 0.9 * len(cells) and max(map(len, cells)) <= 80
    ][:_AUTOMATIC_COLUMNS]


def tally(path: Path, settings: Data, breakdown: Breakdown, model: Path | None = None) -> Tally:
    table = mention_table(open_file(path, settings))
    schema = None
    if label_sets := is_predicted(table):
        table, schema = as_aspects(table)
    elif model:
        schema = require_aspects(read_schema(model), f"{model}: this model gives label sets, and {path} has aspects.")
    try:
        text: int | None = text_column(table, settings.text_column)
    except InputError:
        if settings.text_column:
            raise
        text = None  # the rates need no reviews
    date = table.index(breakdown.date_column) if breakdown.date_column else find_date_column(table)
    taken = {text, date, id_column(table)}
    schema = schema or _schema_of(table, taken)
    by = [table.index(name) for name in breakdown.by] if breakdown.by else _grouping_columns(table, schema, taken)
    by = list(dict.fromkeys(by))
    odds = [index for name in probability_columns(schema) if (index := table.find(name)) is not None]
    clauses = [table.find(name) for name in evidence_columns(schema)[::3]]
    calibrated = len(odds) == len(probability_columns(schema))
    result = Tally(
        path.name, schema, calibrated, None not in clauses, [table.columns[index] for index in by], label_sets
    )
    if not calibrated:
        note("Warning: no probabilities here, so labels are counted, which overstates rare classes.")
        note("For calibrated rates, run `aspectkit predict` with --probabilities --evidence.")
    note(f"Groups: {', '.join(result.columns) or 'none'}. Dates: {'none' if date is None else table.columns[date]}")
    month_of = None if date is None else month_reader(table, date, breakdown.date_format)
    labels_of, negative = _label_reader(table, schema), np.array(schema.meanings) == NEGATIVE
    for number, cells in table.rows():
        if calibrated:
            shares = np.reshape(probability_cells(table, number, cells, odds), schema.shape)
        else:
            shares = labels_of(number, cells)
        amounts = np.array([1 - shares[:, ABSENT], shares @ negative])
        month = month_of(number, cells[date]) if month_of and date is not None else ""
        groups = [OVERALL, *((table.columns[index], as_text(cells[index]).strip()) for index in by)]
        for group in groups:
            result.counts[group][month] += 1
            result.sums[group][month] = result.sums[group].get(month, 0) + amounts
        if len(result.counts) > MAX_GROUPS:
            raise InputError(f"{path}: over {MAX_GROUPS:,} groups. Choose --by columns whose values repeat.")
        focus = amounts[COMPLAINT if result.has_complaints else MENTION]
        for aspect in np.flatnonzero(focus > 0.5).tolist():
            column = text if clauses[aspect] is None else clauses[aspect]
            if column is not None and (clause := as_text(cells[column]).strip()):
                for group in groups:
                    result.add_example(group, aspect, focus[aspect], clause[:_EXCERPT] + "…" * (len(clause) > _EXCERPT))
    if not result.counts:
        raise InputError(f"{path}: there is a header but no rows.")
    return result
