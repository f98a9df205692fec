"""The command `train`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from aspectkit.pipeline.cli import _options as o


@o.reading_options()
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
    **flags: Any,
) -> None:
    """Train a model on reviews labelled by aspect, on texts with label sets, or from a description."""
    plan = o.plan_from("default", preset, config, assignments, cluster, minutes, **flags)
    if teacher:
        plan = plan.changed({"distil.teacher": str(teacher)})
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
