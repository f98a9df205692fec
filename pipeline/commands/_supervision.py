"""The model of an analysis: the one given, or one made from labels or a description."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._description import Description, read_description
from aspectkit.features.labels._schema import OFFICIAL
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.reader._model import DESCRIPTION, ReaderModel
from aspectkit.pipeline.report.findings._export import Export
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._manifest import MANIFEST, peek_manifest
from aspectkit.pipeline.system._saved_model import find_model, read_configs, read_schema, read_system
from aspectkit.support._console import note
from aspectkit.support._outputs import OutputFiles, is_ours
from aspectkit.support._storage import digest, digest_files, read_record, write_record

WORK = ".analysis"
_MODEL = "model"
_ASPECTS = "aspects.toml"
_SAMPLE_SIZE = 200  # reviews by which an export is recognised
_SHORTEST_IN_SAMPLE = 12  # characters; any two exports share some shorter reviews
_SHARED = 0.1  # of the sample, in a later export of the same reviews


@dataclass(frozen=True)
class Supervision:
    """Where the model comes from. With labelled files, a given model is the start of a new one."""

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

    def cache_in(self, out: Path) -> Path:
        return self.cache or out / WORK / "cache"


def _review_keys(texts: Sequence[str]) -> list[str]:
    return sorted({digest(text)[:12] for text in texts if len(text) >= _SHORTEST_IN_SAMPLE})


def _discovered(export: Export, table: Table, file: Path, is_same_export: bool, encoder: str | None) -> Description:
    """The file is the user's to edit, so it is written once for an export."""
    from aspectkit.pipeline.discovery._discovery import discover_aspects

    if file.is_file() and not is_same_export and not is_ours(file):
        raise InputError(
            f"{file}: you have edited these aspects for other reviews. Give --describe {file} to use them, "
            "or another --out to find new ones."
        )
    if not (file.is_file() and is_same_export):
        discover_aspects(export.texts, table.source, table.columns, encoder=encoder).write(OutputFiles(file))
    description = read_description(file)
    note(f"Aspects: {', '.join(description.schema.aspects)}. To change them, edit {file} and run this again.")
    return description


def _description_in(model: Path) -> Description | None:
    """That of a reader which no label has tuned. Such a one is tuned itself, where any other model teaches."""
    folder = find_model(model)
    files = list(folder.glob(f"members/*/{DESCRIPTION}"))
    if not files or peek_manifest(folder)["checked"]:
        return None
    return replace(read_description(files[0]), official=read_schema(folder) == OFFICIAL)


def _recipe(supervision: Supervision, plan: Plan, description: Description | None) -> str:
    """The export is no part of it: a longer one is read by the same model, so that its figures compare."""
    config = plan.config
    teacher = [find_model(Path(config.distil.teacher)) / MANIFEST] if config.distil.teacher else []
    dictionary = [Path(config.text.dictionary)] if config.text.dictionary else []
    files = [*supervision.labelled, *teacher, *filter(Path.is_file, dictionary)]
    aspects = description and [asdict(aspect) for aspect in description.aspects]
    return digest(digest_files(files), aspects, plan.preset, supervision.plan.settings)


def _own_model(folder: Path, ledger: dict[str, Any]) -> bool:
    """Whether the folder holds the model that the ledger names. No other model is ever replaced."""
    if not (folder / MANIFEST).is_file():
        return False
    if ledger.get("model") == digest_files([folder / MANIFEST]):
        return True
    if ledger and "model" not in ledger and not (kept := folder.with_suffix(".earlier")).exists():
        folder.rename(kept)
        note(f"{folder} is from an earlier release, and is kept as {kept.name}")
        return False
    raise InputError(
        f"{folder}: left alone, as there is no record that this analysis made it. "
        f"Read with it through --model {folder}, or move or delete it."
    )


def model_for(export: Export, table: Table, supervision: Supervision, out: Path) -> Path:
    """The folder of the model that reads this export."""
    if supervision.model and not supervision.trains:
        return supervision.model
    from aspectkit.pipeline.commands._train import train
    from aspectkit.pipeline.training._data import read_for
    from aspectkit.pipeline.training._split import labelled_rows

    folder, file = out / _MODEL, out / WORK / "analysis.json"
    ledger = read_record(file, "analysis") if file.is_file() else {}
    has_model = _own_model(folder, ledger)
    keys, earlier = _review_keys(export.texts), ledger.get("reviews", [])
    is_same_export = len(set(keys).intersection(earlier)) >= _SHARED * len(earlier)

    plan = supervision.plan
    description: Description | None
    if supervision.discovers:
        description = _discovered(export, table, out / _ASPECTS, is_same_export, plan.config.vectors.encoder)
    elif supervision.describe is not None:
        description = read_description(supervision.describe)
    else:
        description = _description_in(supervision.model) if supervision.model else None
    if supervision.model and not description:
        plan = plan.changed({"distil.teacher": str(supervision.model)})
    recipe = _recipe(supervision, plan, description)
    if has_model and is_same_export and ledger["recipe"] == recipe:
        note(f"The model in {folder} is used again. Delete it to make one for this export.")
        write_record(file, "analysis", ledger | {"reviews": keys[:_SAMPLE_SIZE]})
        return folder

    data = read_for(plan, supervision.labelled, description=description)
    if supervision.model and not labelled_rows(data.train):
        return supervision.model
    column = data.text_column if supervision.labelled else str(export.choices["text"].column)
    cache = supervision.cache_in(out) if description else supervision.cache  # only the reader's vectors are kept
    train(replace(data, unlabelled=export.texts, text_column=column), folder, plan, cache)
    made = {"recipe": recipe, "model": digest_files([folder / MANIFEST]), "reviews": keys[:_SAMPLE_SIZE]}
    write_record(file, "analysis", made)
    return folder


def kinds_for(export: Export, model: Path, cache: Path, device: str) -> np.ndarray | None:
    """[N, KINDS], if the model is a reader. It then reads every review into the `cache`, where prediction finds it."""
    if not any(config.model == "reader" for config in read_configs(model)):
        return None
    from aspectkit.pipeline.encoders._cost import count_pieces
    from aspectkit.pipeline.reader._network import reading_seconds

    minutes = reading_seconds(count_pieces(list(set(export.texts)))) / 60
    note(f"Estimate, if no review has been read yet: about {max(minutes, 1):.0f} min")
    members = read_system(model, device).members.values()
    return next(member for member in members if isinstance(member, ReaderModel)).kinds(export.texts, cache)
