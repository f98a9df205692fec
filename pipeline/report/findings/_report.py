"""From a file of predictions to the report, as a page, a workbook or JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._mentions import mention_table
from aspectkit.features.labels._schema import AspectSchema
from aspectkit.features.tables._columns import id_column, text_column, text_rivals
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.report.findings._analysis import Analysis
from aspectkit.pipeline.report.findings._checking import Sample, check, read_sample, unlearnt
from aspectkit.pipeline.report.findings._corrections import read_exclusions
from aspectkit.pipeline.report.findings._export import Breakdown, Choice, Export, read_export
from aspectkit.pipeline.report.findings._html import Commands, write_html
from aspectkit.pipeline.report.findings._label_sets import as_aspects
from aspectkit.pipeline.report.findings._periods import Calendar, Step
from aspectkit.pipeline.report.findings._sentences import Sentences
from aspectkit.pipeline.report.findings._summary import summarise
from aspectkit.pipeline.report.findings._verdicts import column_of, read_verdicts, schema_of_labels, without_predictions
from aspectkit.pipeline.report.findings._workbook import write_workbook
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._saved_model import read_schema
from aspectkit.pipeline.tasks._choice import require_aspects
from aspectkit.pipeline.tasks._predictions import READ
from aspectkit.pipeline.tasks.aspects._output import schema_in
from aspectkit.pipeline.tasks.label_sets._evaluation import is_predicted
from aspectkit.support._console import note
from aspectkit.support._outputs import is_ours
from aspectkit.support._storage import write_json


def text_choice(table: Table, text: int | None) -> Choice:
    if text is None:
        return Choice([])
    rivals = (table.columns[column] for column in text_rivals(table, text))
    return Choice([table.columns[text]], next(rivals, None))


def _text_if_any(table: Table, named: str | None) -> int | None:
    """Rates need no text."""
    try:
        return text_column(table, named)
    except InputError:
        if named:
            raise
        return None


def read_checked(path: Path | None, export: Export) -> Sample | None:
    return read_sample(open_file(path, Data()), export) if path else None


@dataclass(frozen=True)
class Predicted:
    """A file of predictions, with label sets in the shape of aspects. It is `unchanged` if it is as it was written."""

    table: Table
    schema: AspectSchema
    label_sets: bool
    unchanged: bool

    @classmethod
    def of(cls, table: Table, model: Path | None, text_name: str | None, unchanged: bool) -> "Predicted":
        if is_predicted(table):
            return cls(*as_aspects(table), label_sets=True, unchanged=True)
        if model:
            refusal = f"{model}: this model gives label sets, and {table.source} has aspects."
            schema = require_aspects(read_schema(model), refusal)
        else:
            schema = schema_in(table) or schema_of_labels(table, {_text_if_any(table, text_name), id_column(table)})
        return cls(table, schema, label_sets=False, unchanged=unchanged)

    def analysis(
        self, export: Export, sample: Sample | None, language: str, step: Step | None, corrections: Sequence[Table] = ()
    ) -> Analysis:
        if cells := column_of(self.table, READ, export):
            is_read = np.array(cells) != "no"
            export, sample = export.only(is_read), sample and sample.within(is_read)
            note(f"{export.unread:,} reviews are in a language that the model cannot read, and count in no figure.")
        verdicts = read_verdicts(self.table, self.schema, export, self.label_sets, self.unchanged)
        titles = [self.schema.title(aspect, language) for aspect in self.schema.aspects]
        checked = check(sample, verdicts, titles) if sample else None
        calendar = Calendar(export.days, step)
        return Analysis(export, verdicts, titles, calendar, checked, read_exclusions(corrections, export))


def read_analysis(
    path: Path,
    settings: Data,
    breakdown: Breakdown,
    model: Path | None = None,
    checked: Path | None = None,
    language: str = "en",
    step: Step | None = None,
) -> Analysis:
    predicted = Predicted.of(mention_table(open_file(path, settings)), model, settings.text_column, is_ours(path))
    if checked and predicted.label_sets:
        raise InputError(f"--checked corrects the rates of aspects, and {path} has label sets.")
    own = without_predictions(predicted.table, predicted.schema)
    text = _text_if_any(own, settings.text_column)
    if text is None:
        note("Warning: no one column holds the reviews, so every row counts as one. --text-column names it.")
    export = read_export(own, text, text_choice(own, text), breakdown)
    sample = read_checked(checked, export)
    if model:
        sample = unlearnt(sample, model)
    return predicted.analysis(export, sample, language, step)


def write_report(sentences: Sentences, out: Path, commands: Commands) -> None:
    """In the format that the name asks for."""
    if out.suffix.lower() == ".json":
        write_json(out, summarise(sentences))
    elif out.suffix.lower() == ".xlsx":
        write_workbook(sentences, out)
    else:
        write_html(sentences, out, commands)
