"""What a model has said of each text, kept so that a longer export costs only its new rows."""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from aspectkit.errors import AspectkitError
from aspectkit.support._storage import FORMATS, digest


class Memory:
    """By text, not by place, since new reviews may come first in a file, or anywhere."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._database.execute("CREATE TABLE IF NOT EXISTS cells (text TEXT PRIMARY KEY, cells BLOB)")
        self._earlier = self._database.execute("SELECT ifnull(max(rowid), 0) FROM cells").fetchone()[0]
        self._used: set[int] = set()
        self.recalled = 0  # rows that an earlier run had predicted

    def _find(self, text: str) -> tuple[int, bytes] | None:
        return self._database.execute("SELECT rowid, cells FROM cells WHERE text = ?", [digest(text)]).fetchone()

    def unknown(self, texts: Sequence[str]) -> list[str]:
        return [text for text in dict.fromkeys(texts) if self._find(text) is None]

    def keep(self, texts: Sequence[str], rows: Sequence[list[Any]]) -> None:
        packed = [zlib.compress(json.dumps(cells, ensure_ascii=False).encode(), 1) for cells in rows]
        with self._database:
            entries = zip(map(digest, texts), packed, strict=True)
            self._database.executemany("INSERT OR IGNORE INTO cells VALUES (?, ?)", entries)

    def recall(self, text: str) -> list[Any]:
        entry = self._find(text)
        assert entry is not None
        self._used.add(entry[0])
        self.recalled += entry[0] <= self._earlier
        return json.loads(zlib.decompress(entry[1]))

    def forget_unused(self) -> None:
        """The evidence of a review that has left the export leaves the file too."""
        unused = [row for row in self._database.execute("SELECT rowid FROM cells") if row[0] not in self._used]
        with self._database:
            self._database.executemany("DELETE FROM cells WHERE rowid = ?", unused)
        if unused:
            self._database.execute("VACUUM")


@contextmanager
def memory_of(fingerprint: str, folder: Path) -> Iterator[Memory]:
    """One model's. That of any other model is deleted."""
    path = folder / f"{digest(FORMATS['prediction'], fingerprint)}.sqlite"
    for other in set(folder.glob("*.sqlite")) - {path}:
        other.unlink()
    try:
        with closing(sqlite3.connect(path)) as database:
            yield (memory := Memory(database))
            memory.forget_unused()
    except (sqlite3.DatabaseError, zlib.error) as error:
        raise AspectkitError(f"{path}: {error}. If the disk has room, delete this file and run again.") from None
