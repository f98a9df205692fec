"""Storage: atomic writes, locks, fingerprints and the versions of stored formats."""

import glob
import hashlib
import json
import os
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from aspectkit.errors import InputError

# The newest version of each stored format. Raising one takes a migration for the older versions.
# Version 2 of a model, its diagnostics and its folds only adds label sets, so version 1 is read as it is.
# Version 3 of a model only adds keys and kinds of member, so the earlier ones are too.
# Version 4 of a model holds no quoted rows, ids or paths, and version 3 of a fold adds its settings.
FORMATS = {
    "model": 5,
    "diagnostics": 2,
    "folds": 1,
    "fold": 3,
    "rows": 1,
    "checkpoint": 1,
    "elmo": 1,
    "word-vectors": 1,
    "onnx": 1,
    "vector-cache": 1,
    "prediction": 2,
    "report": 1,
    "analysis": 1,
    "run": 2,
    "study": 2,
    "replies": 1,
    "receipt": 1,
}
# What Finder, Explorer and Office leave in a folder, and aspectkit's own locks and drafts.
_CLUTTER = (".DS_Store", "._*", "[Dd]esktop.ini", "Thumbs.db", "~$*", ".lock", ".*.draft")


def is_clutter(path: Path) -> bool:
    """Whether a file is neither a result nor the user's work."""
    return any(map(path.match, _CLUTTER))


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: Any) -> str:
    """A short fingerprint of arrays, bytes and values that JSON can write."""
    state = hashlib.blake2b(digest_size=12)
    for part in parts:
        if isinstance(part, np.ndarray):
            part = part.tobytes()
        elif not isinstance(part, bytes):
            part = json.dumps(part, sort_keys=True, default=str).encode()
        state.update(len(part).to_bytes(8, "little"))
        state.update(part)
    return state.hexdigest()


def digest_each(items: Iterable[Any]) -> str:
    return digest([digest(item) for item in items])


def digest_files(paths: Iterable[Path]) -> str:
    hashes = []
    for path in sorted(paths):
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "blake2b").digest())
    return digest(*hashes)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a draft to write; it takes the place of `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """`new_file` for a folder that is not there yet. If another command makes it meanwhile, that one stands."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        if not path.exists():
            draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def locked(path: Path, shown: Path | None = None) -> Iterator[None]:
    """Keep other aspectkit processes out of a folder, which errors call `shown`. The lock ends with the process."""
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"{shown or path}: another aspectkit command is working here. Wait, or choose another --out."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def workspace(result: Path) -> Iterator[Path]:
    """A locked, hidden folder beside `result`. It outlasts an interruption, so that a rerun can go on from it."""
    folder = result.resolve().with_name(f".{result.resolve().name}.work")
    with locked(folder, result):
        remove_drafts(folder.parent, glob.escape(result.name))
        try:
            yield folder
        except BaseException:
            if [path.name for path in folder.iterdir()] == [".lock"]:
                shutil.rmtree(folder, ignore_errors=True)
            raise
    shutil.rmtree(folder, ignore_errors=True)


def remove_drafts(folder: Path, name: str = "*") -> None:
    """Clear away what a killed command was writing. The caller holds the lock that keeps live ones out."""
    for draft in folder.glob(f".{name}.*.draft"):
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def write_text(path: Path, text: str) -> None:
    with new_file(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: missing or damaged ({error}).") from None


def stamp(kind: str) -> dict[str, Any]:
    return {"format": f"aspectkit-{kind}", "version": FORMATS[kind]}


def check_stamp(record: Any, kind: str, where: object) -> dict[str, Any]:
    if not isinstance(record, dict) or record.get("format") != f"aspectkit-{kind}":
        raise InputError(f"{where}: not an aspectkit {kind} file.")
    version = record.get("version")
    if not isinstance(version, int) or version > FORMATS[kind]:
        raise InputError(
            f"{where}: {kind} format {version} is newer than this release reads ({FORMATS[kind]}). Upgrade aspectkit."
        )
    return record


def write_record(path: Path, kind: str, fields: dict[str, Any]) -> None:
    write_json(path, stamp(kind) | fields)


def read_record(path: Path, kind: str) -> dict[str, Any]:
    return check_stamp(read_json(path), kind, path)


def write_arrays(path: Path, **arrays: Any) -> None:
    with new_file(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: missing or damaged ({error}).") from None
