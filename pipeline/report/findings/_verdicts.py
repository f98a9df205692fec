"""What a file of predictions says of each review."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._aspect_columns import find_aspects
from aspectkit.features.corpora._label_words import KNOWN, fold_label, map_labels
from aspectkit.features.labels._schema import ABSENT, NEGATIVE, OFFICIAL, POSITIVE, AspectSchema
from aspectkit.features.tables._table import Table, as_text, fold_name
from aspectkit.pipeline.report.findings._export import Export
from aspectkit.pipeline.tasks._predictions import READ
from aspectkit.pipeline.tasks.aspects._output import CHECKED, AspectPredictions, evidence_columns, probability_columns
from aspectkit.support._console import note

MEASURES = ("mention", "praise", "complaint")
_ROWS_AT_ONCE = 2000
KINDS_COLUMN = "kinds"
KINDS = ("fault", "request", "question", "praise")
_NEVER_CHOSEN = 0.02  # no label of a model tuned for macro-F1 was less likely, in 600,000


@dataclass(frozen=True)
class Verdicts:
    """`labels` is [reviews, aspects], and so are the `probabilities` of each of MEASURES, which give the rates.

    `spans` has each clause's start and end, or 0 and 0. `kinds` is [reviews, KINDS].
    """

    schema: AspectSchema
    labels: np.ndarray
    probabilities: dict[str, np.ndarray]
    spans: np.ndarray
    kinds: np.ndarray | None
    calibrated: bool
    model_checked: bool = True
    label_sets: bool = False

    @cached_property
    def are_overall(self) -> np.ndarray:
        """Which aspects, such as "would come again", sum up a visit and name nothing that could be fixed."""
        return np.array([name in self.schema.overall for name in self.schema.aspects])

    @cached_property
    def complains(self) -> np.ndarray:
        """Whether each review more likely than not criticises some aspect."""
        return self.probabilities["complaint"].max(1) > 0.5

    def is_of(self, measure: str) -> np.ndarray:
        """Whether each class is of this measure."""
        return measures_of(np.eye(len(self.schema.classes)), self.schema.meanings)[measure] > 0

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
    names = (*schema.aspects, *probability_columns(schema), *evidence_columns(schema), CHECKED, READ, KINDS_COLUMN)
    added = set(map(fold_name, names))
    return table.reshaped([index for index, name in enumerate(table.columns) if fold_name(name) in added])


def _label_reader(table: Table, schema: AspectSchema) -> Callable[[Table], np.ndarray]:
    columns = [table.index(aspect) for aspect in schema.aspects]
    numbers = {word: schema.meanings.index(meaning) for word, meaning in KNOWN.items() if meaning in schema.meanings}
    numbers[""] = ABSENT
    numbers |= {fold_label(word): number for number, word in enumerate(schema.classes)}
    fold = cache(fold_label)

    def label(number: int, cells: list[Any], column: int) -> int:
        if (word := fold(as_text(cells[column]))) not in numbers:
            raise InputError(f"{table.source}, row {number}, column {table.columns[column]!r}: not a known label.")
        return numbers[word]

    def read(part: Table) -> np.ndarray:
        return np.array([[label(number, cells, column) for column in columns] for number, cells in part.rows()])

    return read


def _probabilities(part: Table, mentions: AspectSchema) -> np.ndarray:
    """That of "not mentioned" is what the classes of `mentions` leave."""
    given = AspectPredictions.from_table(part, mentions).probabilities
    return np.concatenate([(1 - given.sum(-1, keepdims=True)).clip(0), given], -1)


def _span(text: str, clause: str, offset: str) -> tuple[int, int]:
    """The clause at its offset, or the nearest like it, since a spreadsheet's guard or an edit may have moved it."""
    clause = clause if clause in text else clause.removeprefix("'")
    start = text.find(clause, int(offset) if offset.isdecimal() else 0)
    start = start if start >= 0 else text.find(clause)
    return (start, start + len(clause)) if start >= 0 else (0, 0)


def _edited(labels: np.ndarray, probabilities: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Labels that a person has changed. A model's own need not be the likeliest, but agrees with its evidence."""
    own = np.take_along_axis(probabilities, labels[..., None], -1)[..., 0]
    belies_evidence = (spans[..., 1] > 0) == (labels == ABSENT)
    return (own < probabilities.max(-1)) & ((own < _NEVER_CHOSEN) | (belies_evidence & spans.any()))


def column_of(table: Table, name: str, export: Export) -> list[str] | None:
    """Its cell for each review."""
    if (column := table.find(name)) is None:
        return None
    cells = [as_text(row[column]) for _, row in table.rows()]
    return [cells[position] for position in export.positions.tolist()]


def _kinds(cells: list[str] | None) -> np.ndarray | None:
    """None unless the column is one that `analyse` wrote."""
    if cells is None or not {kind for cell in set(cells) for kind in cell.split(";")} <= {"", *KINDS}:
        return None
    return np.array([[kind in cell for kind in KINDS] for cell in cells])


def read_verdicts(table: Table, schema: AspectSchema, export: Export, label_sets: bool, unchanged: bool) -> Verdicts:
    """`table` has the export's rows, in their order. Unless it is `unchanged`, its labels may have been corrected."""
    read_labels = _label_reader(table, schema)
    mentions = AspectSchema(schema.aspects, schema.classes[1:], schema.meanings[1:])
    calibrated = None not in map(table.find, probability_columns(mentions))
    if not calibrated:
        note("Warning: no probabilities here, so labels are counted, which overstates rare classes.")
        note("For calibrated rates, run `aspectkit predict` with --probabilities --evidence.")
    evidence = list(map(table.find, evidence_columns(schema)))
    quoted = [(a, column, evidence[3 * a + 1]) for a, column in enumerate(evidence[::3]) if column is not None]
    shape = (len(export), len(schema.aspects))
    labels, spans = np.zeros(shape, np.int8), np.zeros((*shape, 2), np.int32)
    measures = {measure: np.zeros(shape, np.float32) for measure in MEASURES}
    counted = set(export.positions.tolist())
    rows = (row for position, row in enumerate(table.rows()) if position in counted)
    edits = 0
    for start in range(0, len(export), _ROWS_AT_ONCE):
        part = Table(table.source, table.columns, list(islice(rows, _ROWS_AT_ONCE)).__iter__)
        here = slice(start, start + _ROWS_AT_ONCE)
        for review, (_, cells) in enumerate(part.rows(), start):
            for aspect, clause, offset in quoted:
                if cells[clause]:
                    at = "" if offset is None else as_text(cells[offset])
                    spans[review, aspect] = _span(export.texts[review], as_text(cells[clause]), at)
        labels[here] = read_labels(part)
        probabilities = np.eye(len(schema.classes))[labels[here]]
        if calibrated:
            estimates = _probabilities(part, mentions)
            edited = _edited(labels[here], estimates, spans[here]) & (not unchanged)
            probabilities = np.where(edited[..., None], probabilities, estimates)
            edits += int(edited.sum())
        for measure, values in measures_of(probabilities, schema.meanings).items():
            measures[measure][here] = values.clip(0, 1)
    if edits:
        note(f"{edits:,} labels disagree with their probabilities, as edited ones do. They count as they are written.")
    kinds = _kinds(column_of(table, KINDS_COLUMN, export))
    is_checked = table.find(CHECKED) is None
    return Verdicts(schema, labels, measures, spans, kinds, calibrated, is_checked, label_sets)
