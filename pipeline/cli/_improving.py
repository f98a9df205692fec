"""Commands that search for settings and join models."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from aspectkit.pipeline.cli import _options as o


def tune(
    data: Annotated[Path, Argument(help="A labelled file, or a data folder as for `run`.")],
    *,
    out: Annotated[Path, Option(help="The folder of the study.")] = Path("tuning"),
    trials: Annotated[int | None, Option(min=0, help="How many trials to add (20 if no --minutes).")] = None,
    minutes: Annotated[float | None, Option(min=0, help="Start no trial after this long.")] = None,
    space: Annotated[Path | None, Option(help="A TOML file of the keys to search, for the preset's own.")] = None,
    storage: Annotated[str | None, Option(help="An Optuna storage URL, for SQLite in --out.")] = None,
    study: Annotated[str, Option(help="The study's name in the storage.")] = "aspectkit",
    valid: o.Valid = None,
    unlabelled: o.Unlabelled = None,
    cache: o.Cache = None,
    cluster: o.Cluster = None,
    preset: o.Preset = None,
    config: o.ConfigFile = None,
    assignments: o.Assignments = None,
    text_column: o.TextColumn = None,
    id_column: o.IdColumn = None,
    aspects: o.Aspects = None,
    classes: o.Classes = None,
    labels: o.Labels = None,
    separator: o.Separator = None,
    blank: o.Blank = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Search for the best settings with Optuna. A rerun adds to the study."""
    flags = {"text_column": text_column, "id_column": id_column, "aspects": aspects, "classes": classes}
    flags |= {"labels": labels, "separator": separator, "blank": blank, "sheet": sheet, "encoding": encoding}
    plan = o.plan_from("competition" if data.is_dir() else "fast", preset, config, assignments, cluster, None, **flags)
    from aspectkit.pipeline.commands import _tune
    from aspectkit.pipeline.data import _data_folder, _loading

    if data.is_dir():
        files = _data_folder.find_files(data)
        files = replace(files, valid=valid or files.valid, unlabelled=[*files.unlabelled, *(unlabelled or [])])
        rows = _loading.read_folder(files, plan.config.data)
    else:
        rows = _loading.read_files([data], valid, unlabelled or [], plan.config.data)
    budget = _tune.Budget(20 if trials is None and minutes is None else trials, minutes)
    _tune.tune(rows, out, plan, space, budget, storage, study, cache)


def blend(
    sources: Annotated[list[Path], Argument(help="Finished runs, saved models, or folders of probabilities.")],
    *,
    out: Annotated[Path, Option(help="Where model/ and submissions/ go.")],
    test: Annotated[list[Path] | None, Option(help="A file to write a submission for; may be repeated.")] = None,
    device: o.Device = "auto",
    text_column: o.TextColumn = None,
    id_column: o.IdColumn = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Blend finished runs, and probabilities from other tools, by their out-of-fold rows."""
    from aspectkit.pipeline.commands import _blend

    settings = o.data_from(text_column=text_column, id_column=id_column, sheet=sheet, encoding=encoding)
    _blend.blend(sources, out, test or [], settings, device)
