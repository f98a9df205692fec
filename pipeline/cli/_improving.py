"""The commands of a competitor's loop: run, rank, tune and blend."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from aspectkit.pipeline.cli import _options as o


@o.reading_options("text_column id_column aspects classes blank encoding")
def run(
    data_dir: Annotated[Path | None, Argument(help="The data folder; the bundled sample if left out.")] = None,
    *,
    out: Annotated[Path, Option(help="Where cv_folds/, submissions/ and runs/ go.")] = Path(),
    minutes: o.Minutes = None,
    cache: o.Cache = None,
    cluster: o.Cluster = None,
    preset: o.Preset = None,
    config: o.ConfigFile = None,
    assignments: o.Assignments = None,
    **flags: Any,
) -> None:
    """Run every stage, from a data folder to submissions. A rerun skips what is finished, and every run is kept."""
    plan = o.plan_from("competition", preset, config, assignments, cluster, minutes, **flags)
    from aspectkit.pipeline.commands import _run

    _run.run(data_dir, out, plan, cache)


def leaderboard(
    folders: Annotated[list[Path] | None, Argument(help="Folders of runs and studies; this one if left out.")] = None,
    *,
    out: Annotated[Path | None, Option(help="The page; leaderboard.html in the first folder if left out.")] = None,
    as_json: o.Json = False,
) -> None:
    """Rank runs by their held-out score, and say which differences are more than luck."""
    from aspectkit.pipeline.commands._leaderboard import leaderboard_of
    from aspectkit.pipeline.report._leaderboard_report import print_leaderboard, write_leaderboard
    from aspectkit.support._console import note
    from aspectkit.support._outputs import OutputFiles

    folders = folders or [Path()]
    page = out or folders[0] / "leaderboard.html"
    board = leaderboard_of(folders)
    if as_json:
        print(json.dumps(board, ensure_ascii=False, indent=1))
    else:
        print_leaderboard(board)
    with OutputFiles(page).replacing() as (draft,):
        write_leaderboard(board, draft)
    note(f"Page: {page}")


@o.reading_options()
def tune(
    data: Annotated[Path, Argument(help="A labelled file, or a data folder as for `run`.")],
    *,
    out: Annotated[Path, Option(help="The folder of the study.")] = Path("tuning"),
    trials: Annotated[int | None, Option(min=0, help="How many trials to add (20 if no --minutes).")] = None,
    minutes: Annotated[float | None, Option(min=0, help="Start no trial after this long.")] = None,
    space: Annotated[Path | None, Option(help="A TOML file of the keys to search, for the preset's own.")] = None,
    sampler: Annotated[str, Option(help="One of Optuna's: tpe, random, gp, qmc, cmaes, grid and so on.")] = "tpe",
    pruner: Annotated[str, Option(help="One of Optuna's: median, hyperband, nop and so on.")] = "median",
    storage: Annotated[str | None, Option(help="An Optuna storage URL, for SQLite in --out.")] = None,
    study: Annotated[str, Option(help="The study's name in the storage.")] = "aspectkit",
    valid: o.Valid = None,
    unlabelled: o.Unlabelled = None,
    cache: o.Cache = None,
    cluster: o.Cluster = None,
    preset: o.Preset = None,
    config: o.ConfigFile = None,
    assignments: o.Assignments = None,
    **flags: Any,
) -> None:
    """Search for better settings with Optuna, and say whether the gain is more than luck. A rerun adds to the study."""
    default = "competition" if data.is_dir() else "default"
    plan = o.plan_from(default, preset, config, assignments, cluster, None, **flags)
    from aspectkit.pipeline.commands import _run, _stored_run, _tune
    from aspectkit.pipeline.data._data_folder import find_files
    from aspectkit.pipeline.training._data import read_for

    if data.is_dir():
        files = find_files(data)
        files = replace(files, valid=valid or files.valid, unlabelled=[*files.unlabelled, *(unlabelled or [])])
        rows = _run.read_folder(files, plan)
    else:
        rows = read_for(plan, [data], valid, unlabelled or [])
    held = _stored_run.flattened(o.plan_from(plan.preset, None, None, assignments).settings)
    trials = 20 if trials is None and minutes is None else trials
    _tune.tune(rows, out, plan, _tune.Search(trials, minutes, space, held, sampler, pruner, storage, study), cache)


@o.reading_options("text_column id_column sheet encoding")
def blend(
    sources: Annotated[list[Path] | None, Argument(help="Runs, saved models, or folders of probabilities.")] = None,
    *,
    out: Annotated[Path, Option(help="Where model/, cv_folds/ and submissions/ go.")],
    best: Annotated[bool, Option("--best", help="Choose the members from the leaderboard of these folders.")] = False,
    test: Annotated[list[Path] | None, Option(help="A file to answer, for the runs' own; may be repeated.")] = None,
    device: o.Device = "auto",
    **flags: Any,
) -> None:
    """Blend finished runs, and probabilities from other tools, by their out-of-fold rows."""
    from aspectkit.pipeline.commands import _blend

    settings = o.data_from(**flags)
    _blend.blend(sources or [], out, test or [], settings, device, best)
