"""From a file of predictions to the report, as a page, a workbook or JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._mentions import mention_table
from aspectkit.features.labels._schema import AspectSchema
from aspectkit.features.tables._columns import id_column, text_column, text_rivals
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.report.findings._analysis import Analysis
from aspectkit.pipeline.report.findings._checking import read_checked, read_exclusions
from aspectkit.pipeline.report.findings._export import Breakdown, Choice, Export, read_export
from aspectkit.pipeline.report.findings._html import write_html
from aspectkit.pipeline.report.findings._label_sets import as_aspects
from aspectkit.pipeline.report.findings._periods import Calendar, Step
from aspectkit.pipeline.report.findings._sentences import Sentences
from aspectkit.pipeline.report.findings._summary import summarise
from aspectkit.pipeline.report.findings._verdicts import column_of, read_verdicts, schema_of_labels, without_predictions
from aspectkit.pipeline.report.findings._workbook import write_workbook
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._saved_model import labelled_keys, read_schema
from aspectkit.pipeline.tasks._choice import require_aspects
from aspectkit.pipeline.tasks._predictions import READ
from aspectkit.pipeline.tasks.aspects._output import schema_in
from aspectkit.pipeline.tasks.label_sets._evaluation import is_predicted
from aspectkit.support._console import note
from aspectkit.support._outputs import is_ours
from aspectkit.support._storage import write_json


@dataclass(frozen=True)
class Options:
    """What the user said about the export and its report."""

    settings: Data = field(default_factory=Data)
    breakdown: Breakdown = field(default_factory=Breakdown)
    checked: Path | None = None
    language: str = "en"
    step: Step | None = None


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


def _schema(table: Table, model: Path | None, text_name: str | None) -> AspectSchema:
    if model:
        refusal = f"{model}: this model gives label sets, and {table.source} has aspects."
        return require_aspects(read_schema(model), refusal)
    return schema_in(table) or schema_of_labels(table, {_text_if_any(table, text_name), id_column(table)})


def _export(table: Table, options: Options) -> Export:
    text = _text_if_any(table, options.settings.text_column)
    if text is None:
        note("Warning: no one column holds the reviews, so every row counts as one. --text-column names it.")
    return read_export(table, text, text_choice(table, text), options.breakdown)


def read_analysis(
    path: Path, options: Options, model: Path | None, export: Export | None = None, corrections: Sequence[Table] = ()
) -> Analysis:
    """From a file of predictions. Given the `export` that they are of, the file is taken to be fresh from the model."""
    table = mention_table(open_file(path, options.settings if export is None else Data(encoding="utf-8-sig")))
    label_sets = is_predicted(table)
    unchanged = export is not None or label_sets or is_ours(path)
    table, schema = as_aspects(table) if label_sets else (table, _schema(table, model, options.settings.text_column))
    export = export or _export(without_predictions(table, schema), options)
    if cells := column_of(table, READ, export):
        export = export.only(np.array(cells) != "no")
        note(f"{export.unread:,} reviews are in a language that the model cannot read, and count in no figure.")
    verdicts = read_verdicts(table, schema, export, label_sets, unchanged)
    checked = None
    if options.checked:
        learnt = labelled_keys(model) if model else ()
        checked = read_checked(open_file(options.checked, Data()), export, verdicts, learnt)
    titles = [schema.title(aspect, options.language) for aspect in schema.aspects]
    calendar = Calendar(export.days, options.step)
    return Analysis(export, verdicts, titles, calendar, checked, read_exclusions(corrections, export))


def write_report(sentences: Sentences, out: Path, commands: dict[str, str]) -> None:
    """In the format that the name asks for."""
    if out.suffix.lower() == ".json":
        write_json(out, summarise(sentences))
    elif out.suffix.lower() == ".xlsx":
        write_workbook(sentences, out)
    else:
        write_html(sentences, out, commands)
