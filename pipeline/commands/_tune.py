"""`aspectkit tune`: an Optuna study whose trials train on cached features and are scored on held-out rows."""

import itertools
import platform
import shutil
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import optuna
import tomlkit
from optuna.trial import TrialState
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from aspectkit.errors import AspectkitError, InputError
from aspectkit.features.labels._schema import Schema
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.models._kinds import kind_of_model
from aspectkit.pipeline.report._study_report import is_study_report, write_study_report
from aspectkit.pipeline.runtime._cluster import Cluster, in_order
from aspectkit.pipeline.settings._config import NOT_IN_STUDY, NOT_STORED, marked
from aspectkit.pipeline.settings._presets import EDITION, Plan, merge
from aspectkit.pipeline.settings._search_space import Space, draw, read_space
from aspectkit.pipeline.tasks._choice import task_of
from aspectkit.pipeline.training._cross_validation import CrossValidation
from aspectkit.pipeline.training._planning import resolve
from aspectkit.support._console import note, silenced
from aspectkit.support._storage import check_stamp, digest, digest_each, locked, stamp, write_text

_REDRAWS = 30
_TRIALS = ".trials"


@dataclass(frozen=True)
class Budget:
    trials: int | None
    minutes: float | None


def _create_study(storage: str, name: str, identity: dict[str, str], attempts: int = 3) -> optuna.Study:
    try:
        study = optuna.create_study(storage=storage, study_name=name, direction="maximize", load_if_exists=True)
        if "aspectkit" not in study.user_attrs and not study.trials:
            study.set_user_attr("aspectkit", stamp("study") | identity | {"edition": EDITION})
        return study
    except (SQLAlchemyError, ImportError, RuntimeError, AssertionError, optuna.exceptions.OptunaError) as error:
        if attempts > 1:  # tuners that start together race to make the tables
            time.sleep(1)
            return _create_study(storage, name, identity, attempts - 1)
        reason = str(error.__cause__ or error).partition("\n")[0]
        raise InputError(f"the study's storage cannot be opened ({reason}).") from None


def _identity(plan: Plan, data: TrainingData, space: Space) -> dict[str, str]:
    labelled = data.train + data.valid if data.valid else data.train
    settings = digest(plan.preset, {k: v for k, v in plan.settings.items() if k not in marked(NOT_IN_STUDY)})
    return {
        "search space": digest(space),
        "data": digest(digest_each([*labelled.texts, *data.unlabelled, *data.pretraining_only]), labelled.labels),
        # What `auto` chooses depends on the machine, and trials with another encoder would not compare.
        "settings": digest(settings, plan.chosen, *plan.partner.values()) if plan.chosen else settings,
    }


def _open_study(
    storage: str, name: str, asked: Plan, data: TrainingData, space: Space, out: Path
) -> tuple[optuna.Study, Plan]:
    """With the plan as it was resolved when the study began."""
    with silenced():
        newest = resolve(asked, data)
    study = _create_study(storage, name, _identity(newest, data, space))
    stored = check_stamp(study.user_attrs.get("aspectkit"), "study", f"study {name!r}")
    plan = resolve(asked.of_edition(stored.get("edition", 1)), data)
    identity = _identity(plan, data, space)
    if changed := [what for what in identity if stored[what] != identity[what]]:
        raise InputError(
            f"study {name!r} was begun with other {' and '.join(changed)}, so its trials cannot be compared with new "
            "ones. Choose another --out or --study."
        )
    # We hold this folder's lock, so a trial that it left running was killed. Other tuners' trials are theirs to end.
    for trial in study.get_trials(states=[TrialState.RUNNING]):
        if trial.user_attrs.get("tuner") in (None, _tuner(out)) or storage == _default_storage(out):
            study.tell(trial.number, state=TrialState.FAIL)
    return study, plan


def _tuner(out: Path) -> str:
    return digest(platform.node(), str(out.resolve()))


def _default_storage(out: Path) -> str:
    return URL.create("sqlite", database=str(out.resolve() / "study.db")).render_as_string()


def _new_trial(study: optuna.Study, space: Space, seed: int, out: Path) -> optuna.Trial | None:
    """One whose settings no trial has had, if the space has any left."""
    for attempt in range(_REDRAWS):
        trial = study.ask()
        trial.set_user_attr("tuner", _tuner(out))
        # Seeded by the trial's number, since a sampler with one seed would repeat its first trials after a restart.
        sampler = optuna.samplers.RandomSampler if attempt else optuna.samplers.TPESampler
        study.sampler = sampler(seed=(seed * 100_003 + trial.number) % 2**32)
        settings, earlier = draw(trial, space), study.get_trials(deepcopy=False)[: trial.number]
        if settings not in [other.params for other in earlier if other.state != TrialState.FAIL]:
            return trial
        study.tell(trial, state=TrialState.FAIL)
    return None


def _new_trials(study: optuna.Study, space: Space, seed: int, out: Path, budget: Budget) -> Iterator[optuna.Trial]:
    deadline = time.monotonic() + 60 * (float("inf") if budget.minutes is None else budget.minutes)
    for _ in itertools.count() if budget.trials is None else range(budget.trials):
        if time.monotonic() >= deadline:
            return
        if not (trial := _new_trial(study, space, seed, out)):
            note("The search space has no untried settings left.")
            return
        yield trial


def _run_trial(plan: Plan, data: TrainingData, out: Path, cache: Path, trial: optuna.Trial) -> str:
    study, work = trial.study, out / _TRIALS / str(trial.number)
    fixed = {"jobs": 1, "cluster": None, "folds.merge": False}
    plan = plan.changed(merge({"folds.count": 1}, plan.settings, trial.params, fixed))
    steps = itertools.count()

    def observe(f1: float) -> None:
        trial.report(f1, next(steps))
        if trial.should_prune():
            raise optuna.TrialPruned

    try:
        # Only the first trial tells of its stages; the others find those in the cache.
        with silenced(trial.number > 0):
            trained = CrossValidation(plan, data, work, cache).run(observe)
    except optuna.TrialPruned:
        study.tell(trial, state=TrialState.PRUNED)
        return "pruned"
    except BaseException as error:
        study.tell(trial, state=TrialState.FAIL)
        if type(error) is AspectkitError:  # such as a rate at which the loss blows up
            return f"failed, as {error}"
        raise
    finally:
        shutil.rmtree(work, ignore_errors=True)
    study.tell(trial, score := trained.diagnostics["score"][trained.system.task.card.key])
    return f"{score:.4f}"


def _refuse_users_files(out: Path) -> None:
    """A study replaces its own settings and report, and nobody else's."""
    report, settings = out / "report.html", out / "best.toml"
    if report.exists() and not is_study_report(report):
        raise InputError(f"{report}: this is no study's report, so it is left alone. Choose another --out.")
    studied = report.exists() or (out / "study.db").exists() or (out / _TRIALS).exists()
    if settings.exists() and not studied:
        raise InputError(f"{settings}: no study wrote this, so it is left alone. Choose another --out.")


def search_space(file: Path | None, plan: Plan, schema: Schema) -> Space:
    defaults = {name: kind_of_model(schema, config).space(name) for name, config in plan.members.items()}
    return read_space(file, plan, defaults)


def tune(
    data: TrainingData,
    out: Path,
    plan: Plan,
    space_file: Path | None,
    budget: Budget,
    storage: str | None,
    name: str,
    cache: Path | None,
) -> None:
    """A trial trains one fold, unless the user has set `folds.count`."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    _refuse_users_files(out)
    with silenced():
        space = search_space(space_file, resolve(plan, data), data.train.schema)
    with locked(out), warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        study, plan = _open_study(storage or _default_storage(out), name, plan, data, space, out)
        study.pruner = optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2)
        cluster = (
            Cluster(plan.config.cluster, out, plan.config.device, plan.config.jobs) if plan.config.cluster else None
        )
        trials = ((trial, trial) for trial in _new_trials(study, space, plan.config.seed, out, budget))
        work = partial(_run_trial, plan, data, out, cache or out / "cache")
        # The first trial runs here and alone, and fills the cache for the others.
        first, others = in_order(work, itertools.islice(trials, 1), None), in_order(work, trials, cluster)
        for trial, outcome in itertools.chain(first, others):
            note(f"Trial {trial.number} {trial.params}: {outcome}")
            _write_best(study, plan, out)
        shutil.rmtree(out / _TRIALS, ignore_errors=True)
        if not _write_best(study, plan, out):
            raise AspectkitError("no trial has finished, so there are no best settings yet. Run more trials.")
        write_study_report(study, out / "report.html", measure := task_of(data.train.schema).card.measure)
    print(f"Best of the study: trial {study.best_trial.number}, {measure} {study.best_value:.4f} on its held-out rows")
    print(f"Settings: {out / 'best.toml'}\nReport: {out / 'report.html'}")


def _write_best(study: optuna.Study, plan: Plan, out: Path) -> bool:
    if finished := bool(study.get_trials(states=[TrialState.COMPLETE])):
        settings = {key: value for key, value in plan.settings.items() if key not in marked(NOT_STORED)}
        write_text(out / "best.toml", tomlkit.dumps(merge({"preset": plan.preset}, settings, study.best_params)))
    return finished
