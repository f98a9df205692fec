"""A system saved as a folder: `manifest.json`, and a folder under `members` for each member. See docs/formats.md."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.labels._schema import Schema, schema_from_json
from aspectkit.features.text._profile import TextProfile
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.pipeline.models._kinds import kind_of_model
from aspectkit.pipeline.models._model import Model
from aspectkit.pipeline.models.aspects._clause_model import WEIGHTS, ClauseModel
from aspectkit.pipeline.models.onnx._exported import RECORD, ExportedModel
from aspectkit.pipeline.reader._exported import ExportedNetwork
from aspectkit.pipeline.reader._model import ReaderModel
from aspectkit.pipeline.settings._config import NOT_STORED, Config
from aspectkit.pipeline.settings._presets import merge, validate
from aspectkit.pipeline.system._manifest import MANIFEST, peek_manifest, read_manifest, write_manifest
from aspectkit.pipeline.system._migrate import migrate_diagnostics
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.tasks._choice import require_aspects, task_of
from aspectkit.pipeline.tasks._held_out import ARRAYS, DIAGNOSTICS, QUOTING, HeldOut, read_rows, rows_file
from aspectkit.support._outputs import OutputFolder
from aspectkit.support._storage import digest_files, read_record, sha256, write_record


def model_output(folder: Path, inputs: Iterable[Path | None] = ()) -> OutputFolder:
    """Refuses any folder but a new one, or an earlier model with nothing of the user's in it."""
    if is_model := (folder / MANIFEST).is_file():
        read_record(folder / MANIFEST, "model")
    if rows_file(folder).exists():
        read_record(rows_file(folder), "rows")
    places = [place for path in inputs if path for place in (path, *_model_folders(path))]
    return OutputFolder(folder, inputs=places, parts=[MANIFEST, ARRAYS, DIAGNOSTICS, "members/*"] * is_model)


@contextmanager
def new_model(folder: Path, held: HeldOut | None, diagnostics: dict[str, Any]) -> Iterator[Path]:
    """Yield a draft, for the members and then the manifest. The rows' quotes and ids go beside the folder."""
    with model_output(folder).replacing() as draft:
        if held:
            held.save(draft)
        write_record(draft / DIAGNOSTICS, "diagnostics", diagnostics)
        yield draft
    if held:
        rows = {"held_out": sha256(folder / ARRAYS), "ids": held.ids.tolist()}
        write_record(rows_file(folder), "rows", rows | {key: diagnostics.get(key, []) for key in QUOTING})
    else:
        rows_file(folder).unlink(missing_ok=True)


def save_model(folder: Path, system: System[Any], held: HeldOut | None, diagnostics: dict[str, Any]) -> None:
    with new_model(folder, held, diagnostics) as draft:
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


def _model_folders(path: Path) -> list[Path]:
    return [folder for folder in (path, path / "model", path / "cv_folds" / "model") if (folder / MANIFEST).is_file()]


def find_model(path: Path) -> Path:
    """A model's folder, or the output folder of `run`, which holds one."""
    if found := _model_folders(path):
        return found[0]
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
        profile = TextProfile(**manifest["profile"]) if manifest["profile"] else None
        checked, choice = manifest["checked"], tuple(manifest["choice"])
        return System(manifest["preset"], schema, manifest["text_column"], members, decision, checked, profile, choice)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AssertionError, RuntimeError) as error:
        raise InputError(f"{folder}: the model is damaged ({type(error).__name__}: {error}).") from None


def labelled_keys(path: Path) -> set[str]:
    """The `digest` of each review whose true labels the model has seen."""
    folder = find_model(path)
    if (folder / ARRAYS).is_file():
        return {key.decode() for key in HeldOut.load(folder).labelled}
    if ARRAYS in peek_manifest(folder).get("files", [ARRAYS]):
        raise InputError(f"{folder}: its {ARRAYS} has been removed, so nothing tells which reviews it has learnt from.")
    return set()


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


@lru_cache(maxsize=1)
def _opened(folder: Path, device: str, fingerprint: str) -> System[Any]:
    return read_system(folder, device)


def read_schema(path: Path) -> Schema:
    return schema_from_json(peek_manifest(find_model(path))["schema"])


def read_configs(path: Path) -> list[Config]:
    """Of the members."""
    return [validate(entry["config"]) for entry in peek_manifest(find_model(path))["members"] if "config" in entry]


def read_diagnostics(folder: Path) -> dict[str, Any]:
    """With the quotes, where they still lie beside the model."""
    if not (folder / DIAGNOSTICS).is_file():
        raise InputError(f"{folder}: this model's {DIAGNOSTICS} has been removed, so there is nothing to report.")
    diagnostics = migrate_diagnostics(read_record(folder / DIAGNOSTICS, "diagnostics"), peek_manifest(folder))
    rows = read_rows(folder)
    return diagnostics | {key: rows.get(key, diagnostics.get(key, [])) for key in QUOTING}


def _read_member(folder: Path, entry: dict[str, Any], schema: Schema, device: str, exact: bool) -> Model:
    if entry.get("external"):
        raise InputError(
            f"{folder}: this blend holds another tool's probabilities, so it cannot predict. "
            "Name the file with `blend --test`."
        )
    if not re.fullmatch(r"[\w-]+", entry["name"]):
        raise ValueError(f"a member is named {entry['name']!r}")
    place = folder / "members" / entry["name"]
    config = validate(merge(entry["config"], {} if exact else {"bert.exact": False}))
    segmenter = Segmenter.load(place, entry["segmenter"])
    if (place / WEIGHTS).is_file():
        return ClauseModel.load(place, config, segmenter)
    if (place / RECORD).is_file() and config.model == "reader":
        return ReaderModel.load(place, config, segmenter, ExportedNetwork(place))
    if (place / RECORD).is_file():
        return ExportedModel(place, config, segmenter)
    return kind_of_model(schema, config).load(place, config, segmenter, schema, device)
