"""Parquet in and out, a batch of rows at a time."""

import datetime
import json
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.tables._table import Row, Table, as_text
from aspectkit.support._extras import require

MAX_ROW_GROUP_BYTES = 2 * 2**30

_ROWS_READ = 256
_ROWS_WRITTEN = 10_000


def arrow() -> Any:
    require("pyarrow.parquet", "parquet")
    return require("pyarrow", "parquet")


def parquet_table(path: Path) -> Table:
    pa = arrow()

    @contextmanager
    def opened() -> Iterator[Any]:
        try:
            with pa.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
                yield file
        except InputError:
            raise
        except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
            raise InputError(f"{path}: damaged, or not readable Parquet ({error}).") from None

    def rows() -> Iterator[Row]:
        number = 0
        with opened() as file:
            for batch in file.iter_batches(_ROWS_READ, use_threads=False):
                for cells in zip(*map(_cells, batch.columns), strict=True):
                    number += 1
                    yield number, list(cells)

    with opened() as file:
        names = tuple(file.schema_arrow.names)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if any(group.total_byte_size > MAX_ROW_GROUP_BYTES for group in groups):
            raise InputError(
                f"{path}: a row group unpacks to over {MAX_ROW_GROUP_BYTES >> 30} GB. Write it with smaller groups."
            )
    if not names:
        raise InputError(f"{path}: the file is empty.")
    return Table(str(path), names, rows)


def _cells(column: Any) -> list[Any]:
    pa = arrow()
    if pa.types.is_timestamp(column.type):  # pyarrow would import pandas for nanoseconds and for time zones
        moments = column.cast(pa.timestamp("us", column.type.tz), safe=False).view(pa.int64()).to_pylist()
        epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC if column.type.tz else None)
        return [None if moment is None else epoch + datetime.timedelta(microseconds=moment) for moment in moments]
    cells = column.to_pylist()
    if pa.types.is_floating(column.type):
        return [None if cell is None or math.isnan(cell) else cell for cell in cells]
    return cells


def _kind(cell: Any) -> str:
    if isinstance(cell, bool):
        return "bool"
    if isinstance(cell, int):
        return "int" if abs(cell) <= 2**53 else "long" if abs(cell) < 2**63 else "text"
    if isinstance(cell, float):
        return "float"
    if isinstance(cell, datetime.datetime):
        return {None: "time", datetime.timedelta(): "utc"}.get(cell.utcoffset(), "text")
    if isinstance(cell, datetime.date):
        return "date"
    return "list" if isinstance(cell, list) and all(isinstance(item, str) for item in cell) else "text"


def _column_type(kinds: set[str]) -> tuple[Any, Callable[[Any], Any]]:
    """The type that holds all these kinds of cell exactly, and how to make one of it from its JSON."""
    pa = arrow()
    types: list[tuple[set[str], Any, Callable[[Any], Any]]] = [
        ({"bool"}, pa.bool_(), bool),
        ({"int", "long"}, pa.int64(), int),
        ({"int", "float"}, pa.float64(), float),
        ({"date"}, pa.date32(), datetime.date.fromisoformat),
        ({"date", "time"}, pa.timestamp("us"), datetime.datetime.fromisoformat),
        ({"utc"}, pa.timestamp("us", "UTC"), datetime.datetime.fromisoformat),
        ({"list"}, pa.list_(pa.string()), list),
    ]
    for held, arrow_type, convert in types:
        if kinds and kinds <= held:
            return arrow_type, lambda cell: None if cell is None or cell == "" else convert(cell)  # noqa: B023
    return pa.string(), lambda cell: None if cell is None else as_text(cell)


@contextmanager
def parquet_writer(path: Path, names: Sequence[str]) -> Iterator[Callable[[Sequence[Any]], None]]:
    """A column's type is known only after its last cell, so the rows wait in a file of their own until then."""
    pa = arrow()
    kinds: list[set[str]] = [set() for _ in names]
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n", dir=path.parent) as waiting:

        def write(cells: Sequence[Any]) -> None:
            for seen, cell in zip(kinds, cells, strict=True):
                if cell is not None and cell != "":
                    seen.add(_kind(cell))
            waiting.write(json.dumps(list(cells), ensure_ascii=False, default=_plain) + "\n")

        yield write
        waiting.seek(0)
        types = [_column_type(seen) for seen in kinds]
        schema = pa.schema([(name, arrow_type) for name, (arrow_type, _) in zip(names, types, strict=True)])
        with pa.parquet.ParquetWriter(path, schema) as writer:
            while rows := [json.loads(line) for line in islice(waiting, _ROWS_WRITTEN)]:
                columns = zip(zip(*rows, strict=True), types, strict=True)
                arrays = [pa.array(map(convert, cells), arrow_type) for cells, (arrow_type, convert) in columns]
                writer.write_batch(pa.record_batch(arrays, schema=schema))


def _plain(cell: Any) -> str:
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else as_text(cell)
