"""`aspectkit analyse`: from an export to the report, by way of a model that is given, or trained here.

The output folder's hidden `.analysis` keeps what the model was trained from and what it has predicted. So a rerun
goes on from where one stopped, and a longer export costs only its new rows.
"""

from collections.abc import Sequence
from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.commands._memory import memory_of
from aspectkit.pipeline.commands._predict import Extras, write_predictions
from aspectkit.pipeline.commands._supervision import Supervision, model_for
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.report.findings._checking import unlearnt
from aspectkit.pipeline.report.findings._export import Breakdown, read_export
from aspectkit.pipeline.report.findings._html import Commands
from aspectkit.pipeline.report.findings._periods import Step
from aspectkit.pipeline.report.findings._report import Predicted, read_checked, text_choice, write_report
from aspectkit.pipeline.report.findings._sentences import Sentences
from aspectkit.pipeline.report.findings._sources import open_export
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._manifest import MANIFEST
from aspectkit.pipeline.system._saved_model import find_model
from aspectkit.support._outputs import OutputFiles
from aspectkit.support._storage import digest_files, locked

_RESULTS = ("predictions.csv", "report.html", "report.xlsx", "report.json")
_WORK = ".analysis"


def _refuse_conflicts(out: Path, supervision: Supervision, checked: Path | None) -> None:
    if out.is_file():
        raise InputError(f"{out}: this is a file; --out takes a folder.")
    if supervision.model and supervision.describe is not None:
        raise InputError("--model brings its own aspects, so --describe has nothing to add. Leave one out.")
    if checked and checked.resolve() in map(Path.resolve, supervision.labelled):
        raise InputError(f"{checked}: a model cannot be checked on rows that it learns from. Label another sample.")
    for name in supervision.results:
        if (out / name).exists() and not (out / _WORK).is_dir():
            raise InputError(f"{out}: left alone, as its {name} is from no earlier analysis. Choose another --out.")
    if supervision.model:
        find_model(supervision.model)


def _predict(model: Path, table: Table, text: int, file: Path, supervision: Supervision, work: Path) -> Predicted:
    settings, extras = Data(text_column=table.columns[text]), Extras(probabilities=True, evidence=True)
    device, cache = supervision.plan.config.device, supervision.cache or work / "cache"
    with memory_of(digest_files([find_model(model) / MANIFEST]), work) as memory:
        write_predictions(model, table, file, settings, extras, device, memory=memory, cache=cache)
    return Predicted.of(open_file(file, Data(encoding="utf-8-sig")), model, None, unchanged=True)


def analyse(
    sources: Sequence[Path],
    out: Path,
    supervision: Supervision,
    settings: Data,
    breakdown: Breakdown,
    checked: Path | None,
    language: str,
    step: Step | None,
) -> None:
    """All that can be wrong with the export is found before a model is trained or run."""
    _refuse_conflicts(out, supervision, checked)
    inputs = [*sources, checked, *supervision.labelled]
    output = OutputFiles(*(out / name for name in _RESULTS), inputs=inputs, earlier=(out / _WORK).is_dir())
    table, text = open_export(sources, settings)
    export = read_export(table, text, text_choice(table, text), breakdown)
    sample = read_checked(checked, export)
    corrections = [open_file(path, settings) for path in supervision.labelled]
    with locked(out / _WORK), output.replacing() as (predictions, *reports):
        model = model_for(export, table, supervision, out)
        sample = unlearnt(sample, model)
        predicted = _predict(model, table, text, predictions, supervision, out / _WORK)
        sentences = Sentences(predicted.analysis(export, sample, language, step, corrections), language)
        for report in reports:
            write_report(sentences, report, Commands.of(sources, model, out))
    print(f"Predictions: {out / _RESULTS[0]}")
    print(f"Report: {out / _RESULTS[1]}, with its tables in {_RESULTS[2]} and {_RESULTS[3]}\n")
    print(*sentences.headlines(), sep="\n")
