"""`aspectkit analyse`: from an export to the report, by way of a model that is given, or trained here.

The output folder's hidden `.analysis` keeps what the model was trained from and what it has predicted. So a rerun
goes on from where one stopped, and a longer export costs only its new rows.
"""

from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.features.corpora._mentions import mention_table
from aspectkit.features.tables._columns import text_column
from aspectkit.pipeline.commands._memory import memory_of
from aspectkit.pipeline.commands._predict import Extras, predict_file
from aspectkit.pipeline.commands._supervision import Supervision, model_for
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.report.findings._checking import refuse_unfit
from aspectkit.pipeline.report.findings._export import Breakdown, read_export
from aspectkit.pipeline.report.findings._report import (
    analyse_predictions,
    read_checked,
    text_choice,
    with_schema,
    write_report,
)
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._manifest import MANIFEST
from aspectkit.pipeline.system._saved_model import find_model
from aspectkit.support._storage import digest_files, locked, remove_drafts

_REPORTS = ("report.html", "report.xlsx", "report.json")
_PREDICTIONS = "predictions.csv"
_WORK = ".analysis"


def _refuse_losing(out: Path, inputs: list[Path], results: list[str]) -> None:
    """Other files may lie in the folder, but none of the user's may bear the name of a result."""
    if out.is_file():
        raise InputError(f"{out}: this is a file; --out takes a folder.")
    for name in results:
        result = out / name
        if result.exists() and any(path.exists() and result.samefile(path) for path in inputs):
            raise InputError(f"{result}: this is an input, and would be lost. Choose another --out.")
        if result.exists() and not (out / _WORK).is_dir():
            raise InputError(f"{out}: left alone, as its {name} is from no earlier analysis. Choose another --out.")


def _predict(model: Path, source: Path, out: Path, settings: Data, device: str) -> None:
    extras = Extras(probabilities=True, evidence=True)
    with memory_of(digest_files([find_model(model) / MANIFEST]), out / _WORK) as memory:
        predict_file(model, source, out / _PREDICTIONS, settings, extras, device, None, memory)


def analyse(
    source: Path,
    out: Path,
    supervision: Supervision,
    settings: Data,
    breakdown: Breakdown,
    checked: Path | None,
    language: str,
) -> None:
    """All that can be wrong with the export is found before a model is trained or run."""
    if supervision.model and supervision.describe is not None:
        raise InputError("--model brings its own aspects, so --describe has nothing to add. Leave one out.")
    inputs = [path for path in (source, checked, supervision.model, *supervision.labelled) if path]
    _refuse_losing(out, inputs, [_PREDICTIONS, *_REPORTS, *supervision.results])
    if checked and checked.resolve() in map(Path.resolve, supervision.labelled):
        raise InputError(f"{checked}: a model cannot be checked on rows that it learns from. Label another sample.")
    if supervision.model:
        find_model(supervision.model)
    table = mention_table(open_file(source, settings))
    text = text_column(table, settings.text_column)
    export = read_export(table, text, text_choice(table, text), breakdown)
    sample = read_checked(checked, export)
    with locked(out / _WORK):
        for name in _REPORTS:
            remove_drafts(out, name)
        model = model_for(export, table, supervision, out)
        refuse_unfit(sample, model)
        settings = settings.model_copy(update={"text_column": table.columns[text]})
        _predict(model, source, out, settings, supervision.plan.config.device)
        given = open_file(out / _PREDICTIONS, Data(encoding="utf-8-sig"))
        predictions, schema = with_schema(given, model, None)
        analysis = analyse_predictions(predictions, schema, export, sample, language, predictions is not given)
        for name in _REPORTS:
            write_report(analysis, out / name, language)
    print(f"Predictions: {out / _PREDICTIONS}")
    print(f"Report: {out / _REPORTS[0]}, with its tables in {_REPORTS[1]} and {_REPORTS[2]}")
