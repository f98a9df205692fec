"""A vector for every word of every review, on disk in fp16, memory-mapped and keyed by content.

A cache is a folder of shards. `NAME.npy` holds the vectors of some reviews end to end, and `NAME.json`, written
after it, lists their keys and lengths. A shard without its list does not count.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from aspectkit.errors import AspectkitError
from aspectkit.features.text._text import Document
from aspectkit.support._console import note, progress
from aspectkit.support._storage import digest, new_file, read_record, write_record

_MAX_SHARDS = 400  # for one call, since each shard holds a file open while it is mapped


class Embedder(Protocol):
    """A frozen model that gives each word of a review a vector, whatever other reviews it is shown."""

    @property
    def name(self) -> str: ...

    @property
    def width(self) -> int: ...

    @property
    def fingerprint(self) -> str: ...

    @property
    def words_at_once(self) -> int:
        """How many `embed` is best given, and so how much work an interruption can lose."""

    def embed(self, documents: Sequence[Document]) -> list[np.ndarray]:
        """One fp16 array [words, width] for each document."""


@dataclass
class CachedVectors:
    """The vectors of a list of documents. Handing this to another process copies no vectors."""

    places: list[tuple[Path, int, int]]
    _maps: dict[Path, np.ndarray] = field(default_factory=dict)

    def __getitem__(self, row: int) -> np.ndarray:
        path, start, end = self.places[row]
        if path not in self._maps:
            self._maps[path] = np.load(path, mmap_mode="r", allow_pickle=False)
        return self._maps[path][start:end]

    def __getstate__(self) -> dict[str, Any]:
        return {"places": self.places, "_maps": {}}


def embedded(embedder: Embedder, documents: Sequence[Document]) -> list[np.ndarray]:
    """Their vectors, with no cache."""
    runs = _runs(dict(enumerate(documents)), embedder.words_at_once)
    return [vectors for run in runs for vectors in embedder.embed(list(run.values()))]


def cached(root: Path, embedder: Embedder, documents: Sequence[Document]) -> CachedVectors:
    """Embed and store the documents that the cache under `root` lacks."""
    folder = root / f"{embedder.name.lower()}-vectors-{embedder.fingerprint}"
    folder.mkdir(parents=True, exist_ok=True)
    keys = [digest(document.text, document.words) for document in documents]
    places = _index(folder, embedder.width)
    missing = {key: document for key, document in zip(keys, documents, strict=True) if key not in places}
    if missing:
        _fill(folder, embedder, missing)
        places = _index(folder, embedder.width)
    else:
        note(f"{embedder.name} vectors: all {len(keys):,} texts are cached")
    return CachedVectors([places[key] for key in keys])


def _index(folder: Path, width: int) -> dict[str, tuple[Path, int, int]]:
    places = {}
    for listing in sorted(folder.glob("*.json")):
        record, shard, start = read_record(listing, "vector-cache"), listing.with_suffix(".npy"), 0
        if not shard.is_file() or shard.stat().st_size < 2 * width * sum(record["lengths"]):
            continue
        for key, length in zip(record["keys"], record["lengths"], strict=True):
            places[key] = (shard, start, start + length)
            start += length
    return places


def _fill(folder: Path, embedder: Embedder, missing: dict[str, Document]) -> None:
    total = sum(len(document.words) for document in missing.values())
    needed, free = 2 * embedder.width * total, shutil.disk_usage(folder).free
    note(f"{embedder.name} vectors: {len(missing):,} texts to cache, {needed / 1e9:.2f} GB")
    if needed > free:
        raise AspectkitError(f"{folder}: the cache needs {needed / 1e9:.1f} GB and {free / 1e9:.1f} GB is free.")
    done = 0
    with progress(f"{embedder.name} vectors", total) as report:
        for shard in _runs(missing, max(embedder.words_at_once, total // _MAX_SHARDS)):
            vectors: list[np.ndarray] = []
            for step in _runs(shard, embedder.words_at_once):
                vectors += embedder.embed(list(step.values()))
                done += sum(len(document.words) for document in step.values())
                report(done)
            name = digest(list(shard))
            with new_file(folder / f"{name}.npy") as draft, draft.open("wb") as file:
                np.save(file, np.concatenate(vectors))
            listing = {"keys": list(shard), "lengths": [len(block) for block in vectors]}
            write_record(folder / f"{name}.json", "vector-cache", listing)


def _runs(documents: dict[Any, Document], words: int) -> list[dict[Any, Document]]:
    """Consecutive documents, about `words` words at a time."""
    runs: list[dict[Any, Document]] = []
    size = words
    for key, document in documents.items():
        if size >= words:
            runs.append({})
            size = 0
        runs[-1][key] = document
        size += len(document.words)
    return runs
