"""The model of an analysis: the one given, or one trained from labels or a description."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from aspectkit.features.labels._description import Description, read_description, write_description
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.data._loading import open_file, read_files
from aspectkit.pipeline.report.findings._export import Export
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._manifest import MANIFEST
from aspectkit.pipeline.system._saved_model import find_model
from aspectkit.support._console import note
from aspectkit.support._storage import digest, digest_files, read_record, write_record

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
        return [_MODEL] * self.trains + [_ASPECTS] * self.discovers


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


def model_for(export: Export, table: Table, supervision: Supervision, out: Path) -> Path:
    """The folder of the model that reads this export."""
    if supervision.model and not supervision.trains:
        return supervision.model
    description = None if supervision.describe is None else read_description(supervision.describe)
    if supervision.discovers:
        description = _discovered(export, table, out / _ASPECTS)
    return _trained_model(export, description, supervision, out)
