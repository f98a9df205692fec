"""`aspectkit analyse`: from an export to the report, by way of a model that is given, or trained here.

The output folder's hidden `.analysis` keeps what the model was trained from and what it has predicted. So a rerun
goes on from where one stopped, and a longer export costs only its new rows.
"""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.features.corpora._mentions import mention_table
from aspectkit.features.labels._description import Description, read_description, write_description
from aspectkit.features.tables._columns import text_column
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.commands._memory import memory_of
from aspectkit.pipeline.commands._predict import Extras, predict_file
from aspectkit.pipeline.data._loading import open_file, read_files
from aspectkit.pipeline.report.findings._checking import refuse_unfit
from aspectkit.pipeline.report.findings._export import Breakdown, Export, read_export
from aspectkit.pipeline.report.findings._report import (
    analyse_predictions,
    read_checked,
    text_choice,
    with_schema,
    write_report,
)
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._manifest import MANIFEST
from aspectkit.pipeline.system._saved_model import find_model
from aspectkit.support._console import note
from aspectkit.support._storage import digest, digest_files, locked, read_record, remove_drafts, write_record

_REPORTS = ("report.html", "report.xlsx", "report.json")
_PREDICTIONS = "predictions.csv"
_MODEL = "model"
_ASPECTS = "aspects.toml"
_WORK = ".analysis"


@dataclass(frozen=True)
class Supervision:
    """Where the model comes from. With labelled files, a given model is the teacher of a new one."""

    model: Path | None
    describe: str | None
    labelled: list[Path]
    plan: Plan
    cache: Path | None

    @property
    def trains(self) -> bool:
        return bool(self.labelled) or self.model is None

    @property
    def discovers(self) -> bool:
        return self.model is None and self.describe is None and not self.labelled

    @property
    def results(self) -> list[str]:
        return [_PREDICTIONS, *_REPORTS, *[_MODEL] * self.trains, *[_ASPECTS] * self.discovers]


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


def _discovered(export: Export, table: Table, file: Path) -> Description:
    """The file is the user's to edit, so it is written once."""
    from aspectkit.pipeline.labelling._discovery import discover_aspects

    if not file.is_file():
        discovery = discover_aspects(export.texts, table.source, table.columns)
        write_description(discovery.description, file, discovery.comments)
    description = read_description(file)
    note(f"Aspects found in the reviews: {', '.join(description.schema.aspects)}")
    note(f"To change them, edit {file} and run this again.")
    return description


def _train(export: Export, description: Description | None, supervision: Supervision, plan: Plan, out: Path) -> None:
    from aspectkit.pipeline.commands._train import train, train_from_description
    from aspectkit.pipeline.weak._brief import brief_of, read_true_labels

    settings = plan.config.data
    if description is None:
        data = read_files(supervision.labelled, None, [], settings)
        train(replace(data, unlabelled=export.texts), out, plan, supervision.cache)
        return
    labelled = read_true_labels(
        description, [open_file(path, settings) for path in supervision.labelled], None, settings
    )
    rated = list(zip(export.texts, export.stars.tolist(), strict=True))
    brief = brief_of(description, rated, str(export.choices["text"].column), labelled, export.source)
    train_from_description(brief, out, plan, supervision.cache)


def _trained_model(export: Export, description: Description | None, supervision: Supervision, out: Path) -> Path:
    """The export is no part of the recipe: a longer one is read by the same model, so that its figures compare."""
    folder = out / _MODEL
    ledger = out / _WORK / "analysis.json"
    plan = supervision.plan.taught_by(supervision.model) if supervision.model else supervision.plan
    teacher = [find_model(supervision.model) / MANIFEST] if supervision.model else []
    aspects = description and [asdict(aspect) for aspect in description.aspects]
    recipe = digest(digest_files([*supervision.labelled, *teacher]), aspects, plan.preset, supervision.plan.settings)
    if (folder / MANIFEST).is_file() and ledger.is_file() and read_record(ledger, "analysis")["recipe"] == recipe:
        note(f"The model in {folder} is used again. Delete it to train one on this export.")
        return folder
    _train(export, description, supervision, plan, folder)
    write_record(ledger, "analysis", {"recipe": recipe})
    return folder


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
    _refuse_losing(out, inputs, supervision.results)
    if checked and checked.resolve() in map(Path.resolve, supervision.labelled):
        raise InputError(f"{checked}: a model cannot be checked on rows that it learns from. Label another sample.")
    if supervision.model:
        find_model(supervision.model)
    description = None if supervision.describe is None else read_description(supervision.describe)
    table = mention_table(open_file(source, settings))
    text = text_column(table, settings.text_column)
    export = read_export(table, text, text_choice(table, text), breakdown)
    sample = read_checked(checked, export)
    with locked(out / _WORK):
        for name in _REPORTS:
            remove_drafts(out, name)
        if supervision.discovers:
            description = _discovered(export, table, out / _ASPECTS)
        model = _trained_model(export, description, supervision, out) if supervision.trains else supervision.model
        assert model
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
