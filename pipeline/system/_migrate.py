"""Migrations: what earlier releases stored goes in, and today's form comes out. No other module knows the past.

Each looks at the keys that are there, not at a version, so it leaves today's files as they are.
"""

from pathlib import Path
from typing import Any

from aspectkit.pipeline.models._model import FOLD_RECORD, Fold
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._presets import merge
from aspectkit.support._storage import digest, read_record, stamp, write_json

# What a network is like whose manifest is too old to say.
_UNSTATED = {"bert.split_pieces": False, "folds.usual_clauses": None, "folds.counts_repeats": False}
# Settings that only said how a network was trained.
_REMOVED = ("folds.student", "distil.judge", "training.true_epochs", "bert.quick", "bert.scale_pieces")
# Before fold format 3, a fold's hash covered these settings, and any others that were not at their default.
_ALWAYS_HASHED = {
    "bert": "enabled layers tune rate window int8",
    "network": "head projection hidden layers residual dropout",
    "decoder": "feed beam teacher_forcing order attention attention_width label_width",
    "loss": "kind anchors surrogate cross_entropy multiplier_rate multiplier_cap",
    "training": "epochs steps max_steps batch rate decay decay_every floor weight_decay average early_epochs "
    "evaluate_every select",
    "upsample": "enabled rare weak copies most shuffle",
    "linear": "c ngrams",
}


def _migrate_settings(stored: dict[str, Any]) -> dict[str, Any]:
    settings = merge(_UNSTATED, stored)
    if "neighbours" not in stored["folds"]:
        bert = settings["bert"]
        settings["folds"]["neighbours"] = stored["folds"].get("student") == "passages"
        # An encoder that was read with one int8 scale for a whole window is now read in fp32.
        bert["exact"] = bert.get("exact", False) or not bert.get("scale_pieces", False)
    for section, key in (name.split(".") for name in _REMOVED):
        settings.get(section, {}).pop(key, None)
    return settings


def migrate_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    members = [
        member | {"config": _migrate_settings(member["config"])} if "config" in member else member
        for member in manifest["members"]
    ]
    return {"checked": True, "profile": None, "choice": []} | manifest | {"members": members}


def migrate_diagnostics(diagnostics: dict[str, Any], manifest: dict[str, Any]) -> dict[str, Any]:
    """Before model format 4, nothing said what the held-out score measures."""
    configs = [member["config"] for member in manifest["members"] if "config" in member]
    if not manifest["checked"] or any(config["distil"]["teacher"] for config in configs):
        measures = "nothing"
    else:
        measures = "folds" if any(config["folds"]["merge"] for config in configs) else "model"
    return {"checked": manifest["checked"], "measures": measures} | diagnostics


def _as_once_hashed(config: Config) -> dict[str, Any]:
    defaults, hashed = Config().for_fold(), {}
    for name, section in config.for_fold().items():
        if not isinstance(section, dict):
            hashed[name] = section
            continue
        always = _ALWAYS_HASHED.get(name, "").split()
        if kept := {key: value for key, value in section.items() if key in always or value != defaults[name][key]}:
            hashed[name] = kept
    return hashed


def migrate_fold(folder: Path, fold: Fold, config: Config, inputs: tuple[Any, ...]) -> None:
    """Give today's key to a fold that an earlier release finished from the same settings and `inputs`."""
    if not (file := folder / FOLD_RECORD).is_file() or (record := read_record(file, "fold"))["key"] == fold.key:
        return
    if "settings" not in record:
        key = digest(digest(_as_once_hashed(config), *inputs), fold.seed, fold.held)
    elif merge(Config().for_fold(), record["settings"]) == fold.settings:  # it lacks only settings that came later
        key = digest(record["settings"], digest(*inputs), fold.seed, fold.held)
    else:
        return
    if record["key"] == key:
        write_json(file, record | stamp("fold") | {"key": fold.key, "settings": fold.settings})
