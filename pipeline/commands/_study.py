"""An Optuna study of settings: its search space, its rounds, and the choice of each trial.

A round is a study of its own in the same storage, named `NAME`, `NAME-2` and so on. Its trials share their data, fixed
settings and search space, so their scores compare.
"""

import inspect
import itertools
import re
import time
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from aspectkit.errors import InputError
from aspectkit.pipeline.commands._stored_run import flattened
from aspectkit.pipeline.report._study_report import PRESENT
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.support._console import note
from aspectkit.support._storage import check_stamp, stamp

Distributions = dict[str, BaseDistribution]

_REDRAWS = 30  # repeated settings in a row, after which the space counts as exhausted
_STORAGE_ERRORS = (SQLAlchemyError, ImportError, RuntimeError, AssertionError, optuna.exceptions.OptunaError)
_RANGE_KEYS = {"low", "high", "choices", "distribution"}


def _named(module: ModuleType, suffix: str, name: str) -> Any:
    """One of Optuna's classes. `tpe` and `TPESampler` are the same."""
    found = [full for full in dir(module) if re.fullmatch(f"(?!Base)[A-Z].*{suffix}", full)]
    classes = {full.removesuffix(suffix).lower(): full for full in found}
    if not (full := classes.get(name.lower().removesuffix(suffix.lower()))):
        raise InputError(f"Optuna has no {suffix.lower()} {name!r}. It has {', '.join(classes)}.")
    return getattr(module, full)


def make(module: ModuleType, suffix: str, text: str, **defaults: Any) -> Any:
    """A sampler or pruner from `NAME` or `NAME(KEY = VALUE, ...)`. It gets those of the `defaults` that it takes."""
    name, _, arguments = text.removesuffix(")").partition("(")
    kind = _named(module, suffix, name.strip())
    taken = {key: value for key, value in defaults.items() if key in inspect.signature(kind).parameters}
    try:
        return kind(**taken | tomllib.loads(f"given = {{{arguments}}}")["given"])
    except (TypeError, ValueError, ImportError) as error:
        raise InputError(f"--{suffix.lower()} {text}: {error}. Write it as NAME or NAME(KEY = VALUE, ...).") from None


def _distribution(entry: Any) -> BaseDistribution:
    arguments: dict[str, Any] = {"choices": entry} if isinstance(entry, list) else dict(entry)
    if name := arguments.pop("distribution", None):
        return _named(optuna.distributions, "Distribution", name)(**arguments)
    if "choices" in arguments:
        return CategoricalDistribution(**arguments)
    is_whole = all(isinstance(value, int) for value in arguments.values())
    return (IntDistribution if is_whole else FloatDistribution)(**arguments)


def read_space(table: Mapping[str, Any], source: object, plan: Plan, held: Collection[str] = ()) -> Distributions:
    """Without the `held` keys. Every choice and end of a range is checked, so that no trial fails on a setting."""
    space = {}
    for key, entry in flattened(table, _RANGE_KEYS).items():
        if key.partition(".")[0] in ("data", "folds") or key == "decision.metric":
            raise InputError(f"{source}: {key} changes what is scored, so trials could not be compared.")
        if key in held or re.sub(r"^members\.[^.]+\.", "", key) in held:
            note(f"{key} is held where --set puts it")
            continue
        try:
            space[key] = _distribution(entry)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{source}: {key} needs a list of choices, or a range such as {{low = 0.1, high = 1.0, log = true}} "
                f"({error})."
            ) from None
        fields = vars(space[key])
        for value in fields.get("choices") or (fields["low"], fields["high"]):
            plan.changed({key: value})
    if not space:
        raise InputError(f"{source}: no key is left to search. Name some in a --space file.")
    return space


def default_storage(out: Path) -> str:
    return URL.create("sqlite", database=str(out.resolve() / "study.db")).render_as_string()


def _opened(storage: str, name: str, identity: dict[str, str], attempts: int = 3) -> optuna.Study:
    try:
        study = optuna.create_study(storage=storage, study_name=name, direction="maximize", load_if_exists=True)
        if "aspectkit" not in study.user_attrs and not study.trials:
            study.set_user_attr("aspectkit", stamp("study") | identity)
        return study
    except _STORAGE_ERRORS as error:
        if attempts > 1:  # tuners that start together race to make the tables
            time.sleep(1)
            return _opened(storage, name, identity, attempts - 1)
        reason = str(error.__cause__ or error).partition("\n")[0]
        raise InputError(f"the study's storage cannot be opened ({reason}).") from None


def open_round(storage: str, name: str, identity: dict[str, str]) -> tuple[optuna.Study, optuna.Study | None]:
    """The round that has this identity, which is made if there is none; and the round before it."""
    before, changed = None, []
    for number in itertools.count(1):
        study = _opened(storage, name if number == 1 else f"{name}-{number}", identity)
        stored = check_stamp(study.user_attrs.get("aspectkit"), "study", f"study {study.study_name!r}")
        if all(stored.get(what) == identity[what] for what in identity):
            break
        before, changed = study, [what for what in identity if stored.get(what, identity[what]) != identity[what]]
    if before and not study.trials:
        note(f"A new round, {study.study_name}, as the last had other {' and '.join(changed)}. Its trials are kept.")
    return study, before


def stored_rounds(storage: str, name: str = ".*") -> list[optuna.Study]:
    """Those of aspectkit's studies whose name fits the pattern."""
    try:
        names = [found for found in optuna.get_all_study_names(storage) if re.fullmatch(rf"{name}(-\d+)?", found)]
        studies = [optuna.load_study(study_name=found, storage=storage) for found in names]
    except _STORAGE_ERRORS as error:
        raise InputError(f"the study's storage cannot be opened ({type(error).__name__}).") from None
    rounds = [study for study in studies if "aspectkit" in study.user_attrs]
    return sorted(rounds, key=lambda study: (len(study.study_name), study.study_name))


def _within(space: Distributions, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the settings that the space could have drawn."""
    inside = {}
    for key in filter(settings.__contains__, space):
        with suppress(TypeError, ValueError):
            optuna.create_trial(params={key: settings[key]}, distributions={key: space[key]}, value=0)
            inside[key] = settings[key]
    return inside


def tell(trial: optuna.Trial, score: float | None = None, state: TrialState | None = None) -> None:
    with suppress(RuntimeError):  # a sampler that has run out calls `Study.stop`, which only `optimize` allows
        trial.study.tell(trial, score, state)


def _draw(trial: optuna.Trial, space: Distributions) -> None:
    """Unlike `Study.ask(space)`, this lets the sampler be chosen once the trial has its number."""
    for key, distribution in space.items():
        kind = type(distribution).__name__.removesuffix("Distribution").lower()
        try:
            getattr(trial, f"suggest_{kind}")(key, **vars(distribution))
        except (ImportError, ValueError) as error:
            raise InputError(f"--sampler: it cannot draw {key} ({error}).") from None


def new_trials(
    study: optuna.Study, space: Distributions, known: Sequence[Mapping[str, Any]], sampler: str, seed: int, tuner: str
) -> Iterator[optuna.Trial]:
    """First the `known` settings, of which the first are the present ones; then settings that no trial has had."""
    grid = {key: vars(distribution).get("choices") for key, distribution in space.items()}
    repeats = 0
    for attempt in itertools.count():
        study.sampler = make(optuna.samplers, "Sampler", sampler, search_space=grid)
        trial = study.ask()
        trial.set_user_attr("tuner", tuner)
        earlier = [t for t in study.get_trials(deepcopy=False)[: trial.number] if t.state != TrialState.FAIL]
        # Seeded by the trial's number, since a sampler with one seed would repeat its first trials after a restart.
        own_seed = (seed * 100_003 + trial.number) % 2**32
        if not isinstance(study.sampler, optuna.samplers.GridSampler) or repeats:  # a grid's seed is its order
            study.sampler = make(optuna.samplers, "Sampler", "random" if repeats else sampler, seed=own_seed)
        fixed = _within(space, known[len(earlier)]) if len(earlier) < len(known) and attempt <= len(earlier) else {}
        study.sampler = optuna.samplers.PartialFixedSampler(fixed, study.sampler)
        if is_present := not earlier and not attempt:
            trial.set_user_attr(PRESENT, True)
        # A present value that lies outside the space is not drawn, and so stays.
        _draw(trial, {key: space[key] for key in fixed} if is_present else space)
        repeats = repeats + 1 if trial.params in [other.params for other in earlier] else 0
        if not repeats:
            yield trial
            continue
        tell(trial, state=TrialState.FAIL)
        if repeats == _REDRAWS:
            return note("The search space has no untried settings left.")
