"""Removal of all that is a person's from a model's folder: quotes, ids, local paths, phone numbers and addresses."""

import re
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from aspectkit.pipeline.tasks._held_out import ARRAYS, DIAGNOSTICS, QUOTING
from aspectkit.support._storage import read_arrays, read_json, write_arrays, write_json

_CONTACT = re.compile(r"(\d\D{0,3}){7}|\w ?@|@ ?\w")  # seven digits make the shortest phone number
_LOCAL_PATH = re.compile(r"^[/~.]|\\|:|/.*/")  # a name on the hub has one slash at most
_PATH_KEYS = ("model", "encoder", "folder", "dictionary", "teacher", "segmenter", "origin")


def _without_contacts(words: list[str]) -> list[str]:
    """Each keeps its place, which is the row of its weights."""
    return [f"<removed {row}>" if _CONTACT.search(word) else word for row, word in enumerate(words)]


def _clean_words(file: Path) -> None:
    stored = read_json(file)
    if isinstance(stored, list):
        clean: Any = _without_contacts(stored)
    elif file.name == "vocabulary.json":
        clean = stored | {"words": _without_contacts(stored["words"])}
    else:
        clean = dict(zip(_without_contacts(list(stored)), stored.values(), strict=True))
    if clean != stored:
        write_json(file, clean)


def clean_files(folder: Path) -> None:
    for name in ("vocabulary.json", "ngrams.json", "terms.json"):
        for file in folder.glob(f"members/*/{name}"):
            _clean_words(file)
    if (folder / DIAGNOSTICS).is_file():
        write_json(folder / DIAGNOSTICS, read_json(folder / DIAGNOSTICS) | {key: [] for key in QUOTING})
    if (folder / ARRAYS).is_file():
        arrays = read_arrays(folder / ARRAYS)
        write_arrays(folder / ARRAYS, **arrays | {"ids": np.arange(len(arrays["ids"])).astype(str)})


def clean_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """A local path becomes its last name. The model holds its own copy of all that it needs from there."""
    names: dict[str, str] = {}

    def cleaned(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: cleaned(inner, name) for name, inner in value.items()}
        is_named = key in _PATH_KEYS and isinstance(value, str) and value
        if is_named and (_LOCAL_PATH.search(value) or Path(value).exists()):
            return names.setdefault(value, PureWindowsPath(value).name or "folder")  # which parts at either slash
        return value

    members, choice = [cleaned(member) for member in manifest["members"]], manifest["choice"]
    for path, name in names.items():
        choice = [line.replace(path, name) for line in choice]
    return manifest | {"members": members, "choice": choice}
