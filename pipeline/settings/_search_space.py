"""The settings that `tune` searches: a list of choices for a key, or a table with `low`, `high` and maybe `log`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aspectkit.errors import InputError
from aspectkit.pipeline.settings._presets import Plan, read_toml

Space = dict[str, Any]

_NETWORK: Space = {
    "training.rate": {"low": 7e-4, "high": 5e-3, "log": True},
    "training.weight_decay": {"low": 1e-3, "high": 0.3, "log": True},
    "network.dropout": {"low": 0.05, "high": 0.45},
}
_DECODER: Space = _NETWORK | {
    "loss.cross_entropy": {"low": 0.2, "high": 3.0, "log": True},
    "upsample.copies": [1, 2, 3],
}
_BY_PRESET: dict[str, Space] = {
    "competition": _DECODER,
    "paper": _DECODER,
    "fast": _NETWORK | {"network.hidden": [48, 64, 96]},
    "bert": _NETWORK | {"network.projection": [128, 192, 256]},
    "sgm": _NETWORK | {"sgm.global_embedding": ["learnt", "fixed", "off"]},
    "attentionxml": _NETWORK | {"network.hidden": [64, 96, 128]},
    "rbagc": _NETWORK | {"loss.r_drop": {"low": 0.2, "high": 4.0, "log": True}, "graph.directed": [False, True]},
}


def network_space(preset: str) -> Space:
    return _BY_PRESET.get(preset, _NETWORK)


def _flatten(table: dict[str, Any], prefix: str = "") -> Space:
    space: Space = {}
    for key, value in table.items():
        nested = isinstance(value, dict) and not value.keys() & {"low", "high"}
        space |= _flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return space


def _extremes(key: str, entry: Any, source: object) -> list[Any]:
    if isinstance(entry, list) and entry and all(isinstance(choice, str | int | float) for choice in entry):
        return entry
    if isinstance(entry, dict) and entry.keys() - {"log"} == {"low", "high"}:
        low, high = entry["low"], entry["high"]
        if all(type(end) in (int, float) for end in (low, high)) and low < high and (low > 0 or not entry.get("log")):
            return [low, high]
    raise InputError(
        f"{source}: {key} needs a list of choices, or a range such as {{low = 0.1, high = 1.0, log = true}}."
    )


def read_space(file: Path | None, plan: Plan, defaults: Mapping[str, Space]) -> Space:
    """`defaults` are by member. Every choice and end of a range is tried, so that no trial fails on a setting."""
    if file:
        space = _flatten(read_toml(file))
    elif plan.config.members:
        space = {f"members.{name}.{key}": entry for name in plan.members for key, entry in defaults[name].items()}
    else:
        space = defaults[plan.preset]
    if not space:
        raise InputError(f"{file}: there is no key to search.")
    for key, entry in space.items():
        if key.partition(".")[0] in ("data", "folds"):
            raise InputError(f"{file}: {key} changes which rows are scored, so trials could not be compared.")
        for value in _extremes(key, entry, file):
            plan.changed({key: value})
    return space


def draw(trial: Any, space: Space) -> dict[str, Any]:
    def one(key: str, entry: Any) -> Any:
        if isinstance(entry, list):
            return trial.suggest_categorical(key, entry)
        suggest = trial.suggest_int if type(entry["low"]) is type(entry["high"]) is int else trial.suggest_float
        return suggest(key, entry["low"], entry["high"], log=bool(entry.get("log")))

    return {key: one(key, entry) for key, entry in space.items()}
