"""`aspectkit tune`: an Optuna study whose trials train on cached features and are scored on held-out rows."""

import itertools
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import optuna
import tomlkit
from optuna.trial import TrialState
from sqlalchemy.exc import SQLAlchemyError

from aspectkit.errors import AspectkitError, InputError
from aspectkit.features._console import note, silenced
from aspectkit.features._storage import check_stamp, digest, digest_each, locked, stamp, write_text
from aspectkit.pipeline._cross_validation import CrossValidation
from aspectkit.pipeline._loading import TrainingData
from aspectkit.pipeline._presets import Plan, merge
from aspectkit.pipeline._search_space import Space, draw
from aspectkit.pipeline.report._study_report import write_study_report

_REDRAWS = 30


@dataclass(frozen=True)
class Budget:
    trials: int | None
    minutes: float | None


def _open_study(storage: str, name: str, identity: dict[str, str], out: Path) -> optuna.Study:
    try:
        study = optuna.create_study(storage=storage, study_name=name, direction="maximize", load_if_exists=True)
    except (SQLAlchemyError, ImportError, RuntimeError) as error:
        reason = str(error.__cause__ or error).partition("\n")[0]
        raise InputError(f"the study's storage cannot be opened ({reason}).") from None
    if "aspectkit" not in study.user_attrs and not study.trials:
        study.set_user_attr("aspectkit", stamp("study") | identity)
    stored = check_stamp(study.user_attrs.get("aspectkit"), "study", f"study {name!r}")
    if changed := [what for what in identity if stored[what] != identity[what]]:
        raise InputError(
            f"study {name!r} was begun with other {' and '.join(changed)}, so its trials cannot be compared with new "
            "ones. Choose another --out or --study."
        )
    # We hold this folder's lock, so a trial that it left running was killed. Other tuners' trials are theirs to end.
    for trial in study.get_trials(states=[TrialState.RUNNING]):
        if trial.user_attrs.get("tuner") in (None, _tuner(out)) or storage == _default_storage(out):
            study.tell(trial.number, state=TrialState.FAIL)
    return study


def _tuner(out: Path) -> str:
    import platform

    return digest(platform.node(), str(out.resolve()))


def _default_storage(out: Path) -> str:
    return f"sqlite:///{out.resolve() / 'study.db'}"


def _new_trial(study: optuna.Study, space: Space, seed: int, out: Path) -> optuna.Trial | None:
    """One whose settings no trial has had, if the space has any left."""
    for attempt in range(_REDRAWS):
        trials = study.get_trials(deepcopy=False)
        # Seeded by the trial's number, since a sampler with one seed would repeat its first trials after a restart.
        sampler = optuna.samplers.RandomSampler if attempt else optuna.samplers.TPESampler
        study.sampler = sampler(seed=(seed * 100_003 + len(trials)) % 2**32)
        trial = study.ask()
        trial.set_user_attr("tuner", _tuner(out))
        if draw(trial, space) not in [other.params for other in trials if other.state != TrialState.FAIL]:
            return trial
        study.tell(trial, state=TrialState.FAIL)
    return None


def _run_trial(study: optuna.Study, trial: optuna.Trial, plan: Plan, data: TrainingData, out: Path, cache: Path) -> str:
    steps = itertools.count()

    def observe(f1: float) -> None:
        trial.report(f1, next(steps))
        if trial.should_prune():
            raise optuna.TrialPruned

    try:
        # Only the first trial tells of its stages; the others find those in the cache.
        with silenced(trial.number > 0):
            trained = CrossValidation(plan, data, out / "trial", cache).run(observe)
    except optuna.TrialPruned:
        study.tell(trial, state=TrialState.PRUNED)
        return "pruned"
    except BaseException as error:
        study.tell(trial, state=TrialState.FAIL)
        if type(error) is AspectkitError:  # such as a rate at which the loss blows up
            return f"failed, as {error}"
        raise
    study.tell(trial, score := trained.diagnostics["score"]["macro_f1"])
    return f"{score:.4f}"


def tune(
    data: TrainingData,
    out: Path,
    plan: Plan,
    space: Space,
    budget: Budget,
    storage: str | None,
    name: str,
    cache: Path | None,
) -> None:
    """A trial trains one fold, unless the user has set `folds.count`."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    labelled = data.train + data.valid if data.valid else data.train
    identity = {
        "search space": digest(space),
        "data": digest(digest_each([*labelled.texts, *data.unlabelled, *data.pretraining_only]), labelled.labels),
        "settings": digest(plan.preset, {k: v for k, v in plan.settings.items() if k not in ("jobs", "device")}),
    }
    deadline = time.monotonic() + 60 * (float("inf") if budget.minutes is None else budget.minutes)
    with locked(out), warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        study = _open_study(storage or _default_storage(out), name, identity, out)
        study.pruner = optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2)
        for _ in itertools.count() if budget.trials is None else range(budget.trials):
            if time.monotonic() >= deadline:
                break
            if not (trial := _new_trial(study, space, plan.config.seed, out)):
                note("The search space has no untried settings left.")
                break
            tried = plan.changed(merge({"folds.count": 1}, plan.settings, trial.params, {"jobs": 1}))
            outcome = _run_trial(study, trial, tried, data, out, cache or out / "cache")
            note(f"Trial {trial.number} {trial.params}: {outcome}")
            _write_best(study, plan, out)
        if not _write_best(study, plan, out):
            raise AspectkitError("no trial has finished, so there are no best settings yet. Run more trials.")
        write_study_report(study, out / "report.html")
    print(f"Best of the study: trial {study.best_trial.number}, macro-F1 {study.best_value:.4f} on its held-out rows")
    print(f"Settings: {out / 'best.toml'}\nReport: {out / 'report.html'}")


def _write_best(study: optuna.Study, plan: Plan, out: Path) -> bool:
    if finished := bool(study.get_trials(states=[TrialState.COMPLETE])):
        write_text(out / "best.toml", tomlkit.dumps(merge({"preset": plan.preset}, plan.settings, study.best_params)))
    return finished
