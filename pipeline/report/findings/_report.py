"""From a file of predictions to the report, as a page, a workbook or JSON."""

from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.features.corpora._mentions import mention_table
from aspectkit.features.labels._schema import AspectSchema
from aspectkit.features.tables._columns import id_column, text_column, text_rivals
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.report.findings._analysis import Analysis
from aspectkit.pipeline.report.findings._checking import Sample, check, read_sample, refuse_unfit
from aspectkit.pipeline.report.findings._export import Breakdown, Choice, Export, read_export
from aspectkit.pipeline.report.findings._html import write_html
from aspectkit.pipeline.report.findings._label_sets import as_aspects
from aspectkit.pipeline.report.findings._summary import summarise
from aspectkit.pipeline.report.findings._themes import find_themes
from aspectkit.pipeline.report.findings._verdicts import read_verdicts, schema_of_labels, without_predictions
from aspectkit.pipeline.report.findings._wording import Wording
from aspectkit.pipeline.report.findings._workbook import write_workbook
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._saved_model import read_schema
from aspectkit.pipeline.tasks._choice import require_aspects
from aspectkit.pipeline.tasks.aspects._output import schema_in
from aspectkit.pipeline.tasks.label_sets._evaluation import is_predicted
from aspectkit.support._console import note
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


def with_schema(table: Table, model: Path | None, text_name: str | None) -> tuple[Table, AspectSchema]:
    if is_predicted(table):
        return as_aspects(table)
    if model:
        refusal = f"{model}: this model gives label sets, and {table.source} has aspects."
        return table, require_aspects(read_schema(model), refusal)
    return table, schema_in(table) or schema_of_labels(table, {_text_if_any(table, text_name), id_column(table)})


def read_checked(path: Path | None, export: Export) -> Sample | None:
    return read_sample(open_file(path, Data()), export) if path else None


def analyse_predictions(
    table: Table, schema: AspectSchema, export: Export, sample: Sample | None, language: str, label_sets: bool
) -> Analysis:
    verdicts = read_verdicts(table, schema, export, label_sets)
    titles = [schema.title(aspect, language) for aspect in schema.aspects]
    checked = check(sample, verdicts, titles) if sample else None
    return Analysis(export, verdicts, titles, find_themes(export, verdicts), checked)


def read_analysis(
    path: Path,
    settings: Data,
    breakdown: Breakdown,
    model: Path | None = None,
    checked: Path | None = None,
    language: str = "en",
) -> Analysis:
    given = mention_table(open_file(path, settings))
    table, schema = with_schema(given, model, settings.text_column)
    label_sets = table is not given
    if checked and label_sets:
        raise InputError(f"--checked corrects the rates of aspects, and {path} has label sets.")
    own = without_predictions(table, schema)
    text = _text_if_any(own, settings.text_column)
    if text is None:
        note("Warning: no one column holds the reviews, so every row counts as one. --text-column names it.")
    export = read_export(own, text, text_choice(own, text), breakdown)
    sample = read_checked(checked, export)
    if model:
        refuse_unfit(sample, model)
    return analyse_predictions(table, schema, export, sample, language, label_sets)


def write_report(analysis: Analysis, out: Path, language: str) -> None:
    """In the format that the name asks for."""
    wording = Wording(language, analysis.verdicts.measure)
    if out.suffix.lower() == ".json":
        write_json(out, summarise(analysis))
    elif out.suffix.lower() == ".xlsx":
        write_workbook(analysis, out, wording)
    else:
        write_html(analysis, out, wording)
