"""An SQLite store of the replies that have been paid for. See docs/formats.md."""

import json
import sqlite3
import threading
from pathlib import Path
from typing import Any

from aspectkit.errors import InputError
from aspectkit.support._storage import check_stamp, stamp

FILE_NAME = ".aspectkit-replies.db"


class ReplyStore:
    """JSON values by key. Each is on the disk when `put` returns. Threads and processes may share the file."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / FILE_NAME
        self._lock = threading.Lock()
        try:
            self._connection = sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)
        except sqlite3.Error as error:
            raise InputError(f"{self.path}: replies cannot be kept here ({error}).") from None
        self._execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT)")
        self._execute("INSERT OR IGNORE INTO entries VALUES ('format', ?)", json.dumps(stamp("replies")))
        check_stamp(self.get("format"), "replies", self.path)

    def close(self) -> None:
        self._connection.close()

    def get(self, key: str) -> Any:
        rows = self._execute("SELECT value FROM entries WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else None

    def put(self, key: str, value: Any) -> None:
        self._execute("INSERT OR REPLACE INTO entries VALUES (?, ?)", key, json.dumps(value))

    def _execute(self, statement: str, *values: str) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise InputError(f"{self.path}: this store of replies is damaged or cannot be written ({error}).") from None
