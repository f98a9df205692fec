"""Commands that make models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from aspectkit.errors import InputError
from aspectkit.pipeline.cli import _options as o


def run(
    data_dir: Annotated[Path | None, Argument(help="The data folder; the bundled sample if left out.")] = None,
    *,
    out: Annotated[Path, Option(help="Where cv_folds/ and submissions/ go.")] = Path(),
    minutes: o.Minutes = None,
    cache: o.Cache = None,
    cluster: o.Cluster = None,
    preset: o.Preset = None,
    config: o.ConfigFile = None,
    assignments: o.Assignments = None,
    text_column: o.TextColumn = None,
    id_column: o.IdColumn = None,
    aspects: o.Aspects = None,
    classes: o.Classes = None,
    blank: o.Blank = None,
    encoding: o.Encoding = None,
) -> None:
    """Run every stage, from a data folder to submissions. A rerun skips what is finished."""
    flags = {"text_column": text_column, "id_column": id_column, "aspects": aspects, "classes": classes}
    plan = o.plan_from(
        "competition", preset, config, assignments, cluster, minutes, **flags, blank=blank, encoding=encoding
    )
    from aspectkit.pipeline.commands import _run

    _run.run(data_dir, out, plan, cache)


def train(
    files: Annotated[list[Path] | None, Argument(metavar="[TRAIN]...", help="Labelled files.")] = None,
    *,
    out: Annotated[Path, Option(help="The folder of the new model.")],
    valid: o.Valid = None,
    unlabelled: o.Unlabelled = None,
    describe: o.Describe = None,
    teacher: Annotated[Path | None, Option(help="A saved model to distil, through the unlabelled reviews.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show how the files are read, and stop.")] = False,
    minutes: o.Minutes = None,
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
    """Train a model on reviews labelled by aspect, on texts with label sets, or from a description."""
    flags = {"text_column": text_column, "id_column": id_column, "aspects": aspects, "classes": classes}
    flags |= {"labels": labels, "separator": separator}
    plan = o.plan_from(
        "default", preset, config, assignments, cluster, minutes, **flags, blank=blank, sheet=sheet, encoding=encoding
    )
    if teacher:
        plan = plan.changed({"distil.teacher": str(teacher)})
    if not files and describe is None and not plan.config.distil.teacher:
        raise InputError("give a labelled file to train on, or --describe ASPECTS, or a --teacher with --unlabelled.")
    from aspectkit.features.labels._description import read_description
    from aspectkit.pipeline.tasks._choice import task_of
    from aspectkit.pipeline.training._data import read_for

    description = None if describe is None else read_description(describe)
    data = read_for(plan, files or [], valid, unlabelled or [], description)
    if dry_run:
        schema = data.train.schema
        print(*task_of(schema).class_counts(data.train) if files else schema.aspects, sep="\n")
        return
    from aspectkit.pipeline.commands import _train

    _train.train(data, out, plan, cache)
