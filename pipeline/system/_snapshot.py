"""A snapshot of a model's files, which outlives any change to its folder."""

import mmap
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aspectkit.pipeline.system._manifest import MANIFEST, model_files, peek_manifest, write_manifest
from aspectkit.pipeline.system._saved_model import model_output


def _contents(path: Path) -> Any:
    """A mapping takes no memory, and outlives its file. On Windows it would keep the folder from being replaced."""
    if os.name == "nt" or not path.stat().st_size:
        return path.read_bytes()
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


@dataclass(frozen=True)
class Snapshot:
    files: dict[str, Any]  # by name, as bytes or mapped

    @classmethod
    def of(cls, folder: Path) -> "Snapshot":
        paths = model_files(folder) | {MANIFEST: folder / MANIFEST}
        return cls({name: _contents(path) for name, path in paths.items()})

    def __getstate__(self) -> dict[str, Any]:
        return {"files": {name: bytes(contents) for name, contents in self.files.items()}}

    def save(self, folder: Path) -> None:
        with model_output(folder).replacing() as draft:
            for name, contents in self.files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(contents)
            write_manifest(draft, peek_manifest(draft))
