"""`aspectkit tune`: a search for better settings, and a check of the best on rows that the search never scored."""

import itertools
import platform
import re
import shutil
import time
import warnings
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import optuna
import tomlkit
from optuna.trial import FrozenTrial, TrialState

from aspectkit.errors import AspectkitError, InputError
from aspectkit.features.labels._schema import AspectSchema, Schema
from aspectkit.pipeline.commands import _study
from aspectkit.pipeline.commands._stored_run import data_digest, flattened, recipe_digest
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.models._kinds import kind_of_model
from aspectkit.pipeline.report._study_report import (
    PRESENT,
    RECHECK,
    best_settings,
    best_trial,
    verdict,
    write_study_report,
)
from aspectkit.pipeline.runtime._cluster import Cluster, in_order
from aspectkit.pipeline.settings._config import NOT_STORED, marked
from aspectkit.pipeline.settings._presets import Plan, merge, read_toml
from aspectkit.pipeline.tasks._choice import task_of
from aspectkit.pipeline.tasks.aspects._evaluation import compare_pair_f1
from aspectkit.pipeline.training._planning import resolve
from aspectkit.pipeline.training._train import train
from aspectkit.support._console import note, silenced
from aspectkit.support._outputs import OutputFiles
from aspectkit.support._storage import digest, locked

_TRIALS = ".trials"


@dataclass(frozen=True)
class Search:
    """The options of `tune`. The `held` keys are never searched."""

    trials: int | None
    minutes: float | None
    space: Path | None
    held: Collection[str]
    sampler: str
    pruner: str
    storage: str | None
    name: str


def search_space(file: Path | None, plan: Plan, schema: Schema, held: Collection[str] = ()) -> _study.Distributions:
    if file:
        return _study.read_space(read_toml(file), file, plan, held)
    spaces = {name: kind_of_model(schema, config).space(name) for name, config in plan.members.items()}
    table = {"members": spaces} if plan.config.members else spaces[plan.preset]
    return _study.read_space(table, f"the preset {plan.preset}", plan, held)


def _measure(plan: Plan, schema: Schema) -> tuple[str, str]:
    """The key and the name of the score that the model decides its labels for."""
    if isinstance(schema, AspectSchema) and plan.config.decision.metric == "pair_f1":
        return "pair_f1", "pair F1"
    card = task_of(schema).card
    return card.key, card.measure


def _for_trials(plan: Plan, data: TrainingData) -> Plan:
    """A trial trains one fold, unless the user has set `folds.count`. A part of the rows is left for the recheck."""
    count = plan.settings.get("folds", {}).get("count", 1)
    usual = task_of(data.train.schema).parts(len(data.train)) if count == 1 else count + 1
    parts = max(plan.config.folds.parts or usual, count + 1)
    return plan.changed({"jobs": 1, "cluster": None, "folds": {"count": count, "parts": parts}})


def _run_trial(plan: Plan, data: TrainingData, out: Path, cache: Path, trial: optuna.Trial) -> str:
    work = out / _TRIALS / str(trial.number)
    steps = itertools.count()

    def observe(f1: float) -> None:
        trial.report(f1, next(steps))
        if PRESENT not in trial.user_attrs and trial.should_prune():
            raise optuna.TrialPruned

    try:
        # Only the first trial tells of its stages; the others find those in the cache.
        with silenced(trial.number > 0):
            trained = train(data, plan.changed(trial.params), work, cache, observe=observe)
    except optuna.TrialPruned:
        _study.tell(trial, state=TrialState.PRUNED)
        return "pruned"
    except BaseException as error:
        _study.tell(trial, state=TrialState.FAIL)
        if type(error) is AspectkitError:  # such as a rate at which the loss blows up
            return f"failed, as {error}"
        raise
    finally:
        shutil.rmtree(work, ignore_errors=True)
    score = trained.diagnostics["score"][_measure(plan, data.train.schema)[0]]
    _study.tell(trial, score)
    return f"{score:.4f}"


def _recheck(plan: Plan, data: TrainingData, best: FrozenTrial, out: Path, cache: Path) -> dict[str, Any]:
    """The gain of the best settings over the present ones, both trained again for the fold after the trials' own."""
    note(f"Rechecking trial {best.number} against the present settings, on a fold that no trial was scored on")
    fold = plan.config.folds.count
    helds = []
    for name, settings in (("present", {}), ("best", best.params)):
        changed = plan.changed(merge(settings, {"folds.count": fold + 1}))
        with silenced():
            helds.append(train(data, changed, out / _TRIALS / name, cache, observe=lambda _: None, only_fold=fold).held)
    first, second = helds
    assert first and second and first.predicted is not None and second.predicted is not None
    schema = data.train.schema
    compare = compare_pair_f1 if _measure(plan, schema)[0] == "pair_f1" else task_of(schema).compare
    return compare(first.labels, first.predicted, second.predicted) | {"trial": best.number, "rows": len(first.labels)}


def _fail_killed_trials(study: optuna.Study, tuner: str, is_private: bool) -> None:
    """We hold our folder's lock, so a trial that it left running was killed. Other tuners end their own."""
    for trial in study.get_trials(states=[TrialState.RUNNING]):
        if is_private or trial.user_attrs.get("tuner") == tuner:
            study.tell(trial.number, state=TrialState.FAIL)


def _within_budget(trials: Iterator[optuna.Trial], search: Search) -> Iterator[tuple[optuna.Trial, optuna.Trial]]:
    deadline = time.monotonic() + 60 * (float("inf") if search.minutes is None else search.minutes)
    trials = itertools.islice(trials, search.trials)
    while time.monotonic() < deadline and (trial := next(trials, None)):
        yield trial, trial


def _settings_file(out: Path, studied: bool, number: int = 1) -> tuple[Path, OutputFiles]:
    """`best.toml` is there to be edited. Once it has been, the best settings go to `best-2.toml`, and so on."""
    path = out / ("best.toml" if number == 1 else f"best-{number}.toml")
    try:
        return path, OutputFiles(path, earlier=studied)
    except InputError:
        if not studied:
            raise
        note(f"{path} has been changed, and is kept")
        return _settings_file(out, studied, number + 1)


def _write_best(study: optuna.Study, plan: Plan, output: OutputFiles) -> None:
    given = {key: value for key, value in plan.settings.items() if key not in marked(NOT_STORED)}
    with output.replacing() as (draft,):
        draft.write_text(tomlkit.dumps(merge({"preset": plan.preset}, given, best_settings(study))), encoding="utf-8")


def tune(data: TrainingData, out: Path, plan: Plan, search: Search, cache: Path | None) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    cache, storage = cache or out / "cache", search.storage or _study.default_storage(out)
    studied = (out / "study.db").exists() or (out / ".lock").exists()
    best_file, settings = _settings_file(out, studied)
    report = OutputFiles(out / "report.html", earlier=studied)
    plan = resolve(plan, data)
    trial_plan, measure = _for_trials(plan, data), _measure(plan, data.train.schema)[1]
    space = search_space(search.space, plan, data.train.schema, search.held)
    identity = {"data": data_digest(data), "settings": recipe_digest(trial_plan), "search space": digest(space)}
    members = {name: config.model_dump() for name, config in plan.members.items()}
    present = flattened(plan.config.model_dump() | {"members": members})
    tuner = digest(platform.node(), str(out.resolve()))

    with locked(out), warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        warnings.filterwarnings("ignore", "Some regimes for parameter")  # of importances, from few trials
        study, before = _study.open_round(storage, search.name, identity | {"measure": measure})
        _fail_killed_trials(study, tuner, is_private=not search.storage)
        study.pruner = _study.make(optuna.pruners, "Pruner", search.pruner, n_startup_trials=3, n_warmup_steps=2)
        address = plan.config.cluster
        cluster = Cluster(address, out, plan.config.device, plan.config.jobs) if address else None

        known = [present, best_settings(before)] if before else [present]
        trials = _within_budget(_study.new_trials(study, space, known, search.sampler, plan.config.seed, tuner), search)
        work = partial(_run_trial, trial_plan, data, out, cache)
        # The first trial runs here and alone, and fills the cache for the others.
        first, others = in_order(work, itertools.islice(trials, 1), None), in_order(work, trials, cluster)
        with cluster or nullcontext():
            for trial, outcome in itertools.chain(first, others):
                tried = "(the present settings)" if PRESENT in trial.user_attrs else trial.params
                note(f"Trial {trial.number} {tried}: {outcome}")
                _write_best(study, plan, settings)

        if not (best := best_trial(study)):
            raise AspectkitError("no trial has finished, so there are no best settings yet. Run more trials.")
        if PRESENT not in best.user_attrs and study.user_attrs.get(RECHECK, {}).get("trial") != best.number:
            study.set_user_attr(RECHECK, _recheck(trial_plan, data, best, out, cache))
        _write_best(study, plan, settings)
        shutil.rmtree(out / _TRIALS, ignore_errors=True)
        with report.replacing() as (draft,):
            write_study_report(study, _study.stored_rounds(storage, re.escape(search.name)), draft)
    print(*verdict(study), sep="\n")
    print(f"Settings: {best_file}\nReport: {out / 'report.html'}")
