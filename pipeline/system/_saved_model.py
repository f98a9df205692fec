"""A system as a folder: `manifest.json`, and a folder under `members` for each member. See docs/formats.md."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._schema import Schema, schema_from_json
from aspectkit.features.text._profile import TextProfile
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.pipeline.models._kinds import kind_of_model
from aspectkit.pipeline.models._model import Model
from aspectkit.pipeline.models.onnx._exported import RECORD, ExportedModel
from aspectkit.pipeline.settings._config import NOT_STORED, Config
from aspectkit.pipeline.settings._presets import merge, validate
from aspectkit.pipeline.system._manifest import MANIFEST, read_manifest, write_manifest
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.tasks._choice import require_aspects, task_of
from aspectkit.pipeline.tasks._held_out import ARRAYS, DIAGNOSTICS, HeldOut
from aspectkit.support._storage import digest_files, new_folder, read_record, refuse_foreign_folder, write_record


def refuse_replacing(folder: Path, teacher: str | None = None, cache: Path | None = None) -> None:
    """Only an earlier model, with nothing of the user's beside it and no input in it, may be replaced by a new one."""
    if teacher and find_model(Path(teacher)).resolve() == folder.resolve():
        raise InputError(f"{folder}: this is also the teacher, which would be lost. Choose another --out.")
    if cache and cache.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{cache}: --cache is inside {folder}, which the new model replaces. Put it elsewhere.")
    if is_model := (folder / MANIFEST).is_file():
        read_record(folder / MANIFEST, "model")
    refuse_foreign_folder(folder, "a saved model", *(MANIFEST, "members", ARRAYS, DIAGNOSTICS) * is_model)


def save_model(folder: Path, system: System[Any], held: HeldOut, diagnostics: dict[str, Any]) -> None:
    refuse_replacing(folder)
    with new_folder(folder) as draft:
        held.save(draft)
        write_record(draft / DIAGNOSTICS, "diagnostics", diagnostics)
        _write_system(system, draft)


def _write_system(system: System[Any], folder: Path) -> None:
    members = []
    for name, member in system.members.items():
        place = folder / "members" / name
        place.mkdir(parents=True)
        member.save(place)
        config = member.config.without(NOT_STORED)
        members.append({"name": name, "segmenter": member.segmenter.save(place), "config": config})
    manifest = {
        "preset": system.preset,
        "schema": system.schema.to_json(),
        "text_column": system.text_column,
        "members": members,
        "decision": system.decision.to_json(),
        "checked": system.checked,
        "profile": system.profile and asdict(system.profile),
        "choice": system.choice,
    }
    write_manifest(folder, manifest)


def find_model(path: Path) -> Path:
    """A model's folder, or the output folder of `run`, which holds one."""
    for folder in (path, path / "model", path / "cv_folds" / "model"):
        if (folder / MANIFEST).is_file():
            return folder
    raise InputError(f"{path}: not a saved model (no {MANIFEST}). Make one with `aspectkit train` or `aspectkit run`.")


def read_aspect_system(path: Path, device: str, purpose: str, exact: bool = True) -> System:
    require_aspects(read_schema(path), f"{path}: this model gives label sets, and {purpose} is for models of aspects.")
    return read_system(path, device, exact)


def read_system(path: Path, device: str = "auto", exact: bool = True) -> System[Any]:
    """Without `exact`, a frozen encoder runs as it did in training, whatever `bert.exact` says."""
    folder = find_model(path)
    manifest = read_manifest(folder)
    try:
        schema = schema_from_json(manifest["schema"])
        members = {entry["name"]: _read_member(folder, entry, schema, device, exact) for entry in manifest["members"]}
        decision = task_of(schema).read_decision(manifest["decision"], len(members))
        profile = TextProfile(**manifest["profile"]) if manifest.get("profile") else None
        checked = manifest.get("checked", True)
        choice = tuple(manifest.get("choice", ()))
        return System(manifest["preset"], schema, manifest["text_column"], members, decision, checked, profile, choice)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AssertionError, RuntimeError) as error:
        raise InputError(f"{folder}: the model is damaged ({type(error).__name__}: {error}).") from None


def labelled_keys(path: Path) -> set[str]:
    """The `digest` of each review whose true labels the model has seen."""
    held = HeldOut.load(find_model(path))
    return {key.decode() for key in (held.keys if held.labelled is None else held.labelled)}


class Portable:
    """A saved system that goes to another process as its path, and is opened there once."""

    def __init__(self, system: System[Any], folder: Path, device: str) -> None:
        self.fingerprint = digest_files([folder / MANIFEST])
        self._system, self._folder, self._device = system, folder.resolve(), device

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_system": None}

    @property
    def system(self) -> System[Any]:
        return self._system or _opened(self._folder, self._device, self.fingerprint)

    def labels(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        return self.system.labels(texts, cache)


@lru_cache(maxsize=1)
def _opened(folder: Path, device: str, fingerprint: str) -> System[Any]:
    return read_system(folder, device)


def read_schema(path: Path) -> Schema:
    return schema_from_json(read_record(find_model(path) / MANIFEST, "model")["schema"])


def read_configs(path: Path) -> list[Config]:
    """Of the members."""
    return [validate(entry["config"]) for entry in read_record(find_model(path) / MANIFEST, "model")["members"]]


def is_exported(path: Path) -> bool:
    """In any member."""
    return any(find_model(path).glob(f"members/*/{RECORD}"))


def _read_member(folder: Path, entry: dict[str, Any], schema: Schema, device: str, exact: bool) -> Model:
    if not re.fullmatch(r"[\w-]+", entry["name"]):
        raise ValueError(f"a member is named {entry['name']!r}")
    place = folder / "members" / entry["name"]
    config = validate(merge(entry["config"], {} if exact else {"bert.exact": False}))
    segmenter = Segmenter.load(place, entry["segmenter"])
    if (place / RECORD).is_file():
        return ExportedModel(place, config, segmenter)
    return kind_of_model(schema, config).load(place, config, segmenter, schema, device)
