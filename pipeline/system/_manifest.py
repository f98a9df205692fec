"""A saved model's manifest, which lists the hash of every other file, so that a damaged or mixed folder is known."""

from pathlib import Path
from typing import Any

from aspectkit.errors import InputError
from aspectkit.pipeline.system._migrate import migrate_manifest
from aspectkit.pipeline.system._privacy import clean_files, clean_manifest
from aspectkit.pipeline.tasks._held_out import ARRAYS, DIAGNOSTICS
from aspectkit.support._storage import is_clutter, read_record, sha256, stamp, write_record

MANIFEST = "manifest.json"
_OPTIONAL = (ARRAYS, DIAGNOSTICS)


def model_files(folder: Path) -> dict[str, Path]:
    """By their names in the manifest. Hidden files are the file manager's."""
    paths = [*(folder / name for name in _OPTIONAL), *sorted((folder / "members").rglob("[!.]*"))]
    return {path.relative_to(folder).as_posix(): path for path in paths if path.is_file() and not is_clutter(path)}


def write_manifest(folder: Path, fields: dict[str, Any]) -> None:
    """After all the other files, from which it first removes what is a person's."""
    clean_files(folder)
    hashes = {name: sha256(path) for name, path in model_files(folder).items()}
    write_record(
        folder / MANIFEST, "model", clean_manifest(migrate_manifest(fields)) | stamp("model") | {"files": hashes}
    )


def peek_manifest(folder: Path) -> dict[str, Any]:
    """In today's form, without a look at the other files."""
    try:
        return migrate_manifest(read_record(folder / MANIFEST, "model"))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder}: the model is damaged ({type(error).__name__}: {error}).") from None


def read_manifest(folder: Path) -> dict[str, Any]:
    """Refuses a folder whose files are not the ones that were saved. Before format 3, none were listed."""
    root = folder.resolve()
    for entry in folder.rglob("*"):
        if entry.is_symlink() and not entry.resolve().is_relative_to(root):
            raise InputError(f"{entry}: a link that leads out of the model's folder, which is never followed.")
    manifest = peek_manifest(folder)
    if not isinstance(hashes := manifest.get("files"), dict):
        return manifest
    present = model_files(folder)
    for name in sorted(hashes.keys() | present.keys()):
        if name not in hashes:
            raise InputError(f"{folder / name}: this file is no part of the model. Take it out of the folder.")
        intact = sha256(present[name]) == hashes[name] if name in present else name in _OPTIONAL
        if not intact:
            advice = (
                "Delete it, as prediction does not need it" if name in _OPTIONAL else "Copy or train the model again"
            )
            raise InputError(f"{folder / name}: missing or damaged, or from another model. {advice}.")
    return manifest
