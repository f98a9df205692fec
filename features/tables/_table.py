"""A table of any origin: named columns, and rows that can be streamed as often as needed."""

import ast
import datetime
import json
import re
import sys
import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

from aspectkit.errors import InputError

MAX_COLUMNS = 5000
SAMPLE_ROWS = 500
_SEPARATORS = re.compile(r"(?:[\s_\ufeff\u200b]|-(?!\d))+")  # but not the minus in taste_p_-1
_LONGEST_PYTHON = 100_000  # characters; Python's parser needs a hundred times the memory of its input
Row = tuple[int, list[Any]]  # the row's number as a spreadsheet shows it, and a cell for each column


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    try:
        return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, list | dict) else str(cell)
    except RecursionError:
        raise InputError("a cell holds lists or objects that are nested hundreds deep.") from None


def unguarded(name: str) -> str:
    """A name or a label without the apostrophe that keeps a spreadsheet from running it."""
    return name[1:] if name.startswith(("'=", "'+", "'-", "'@")) else name


def written_value(cell: Any) -> Any:
    """The list or object that a cell spells out as JSON or Python does, or else the cell itself."""
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(("[", "{", "(")):
        return cell
    for parse in (json.loads, ast.literal_eval) if len(text) <= _LONGEST_PYTHON else (json.loads,):
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, OverflowError),
            warnings.catch_warnings(action="ignore"),  # of a stray backslash
        ):
            if isinstance(value := parse(text), list | tuple | set | dict):
                # Through JSON, tuples and sets become lists, and half an emoji, which no file can hold, a "?".
                return json.loads(json.dumps(value, ensure_ascii=False, default=sorted).encode(errors="replace"))
    return cell


@lru_cache(maxsize=2 * MAX_COLUMNS)
def fold_name(name: str) -> str:
    """Column names that differ only in case, width or separators are the same name."""
    return _SEPARATORS.sub("_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


def check_width(source: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{source}: {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


@dataclass(frozen=True)
class Table:
    source: str
    columns: tuple[str, ...]
    rows: Callable[[], Iterator[Row]]

    def __post_init__(self) -> None:
        check_width(self.source, len(self.columns))
        seen = set()
        for name in self.columns:
            if fold_name(name) in seen:
                raise InputError(f"{self.source}: two columns are named {name!r}. Rename one.")
            seen |= {fold_name(name)} - {""}

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first cells of each column, as text."""
        rows = [cells for _, cells in islice(self.rows(), SAMPLE_ROWS)]
        return [[as_text(cells[index]) for cells in rows] for index in range(len(self.columns))]

    def read(self, columns: Sequence[int | None]) -> tuple[list[int], list[list[str]]]:
        """The rows' numbers, and these columns whole, as text. The column None is blank."""
        numbers = []
        texts: dict[int, list[str]] = {column: [] for column in columns if column is not None}
        for number, cells in self.rows():
            numbers.append(number)
            for column, kept in texts.items():
                kept.append(sys.intern(str(as_text(cells[column]))))
        return numbers, [[""] * len(numbers) if column is None else texts[column] for column in columns]

    def refuse_empty(self) -> None:
        if next(self.rows(), None) is None:
            raise InputError(f"{self.source}: there is a header but no rows.")

    def filled(self, index: int) -> list[str]:
        """The first filled cells of a column, however far down they begin, as in an export that is sorted by it."""
        if sampled := list(filter(str.strip, self.sample[index])):
            return sampled
        texts = (as_text(cells[index]) for _, cells in self.rows())
        return list(islice(filter(str.strip, texts), SAMPLE_ROWS))

    def reshaped(
        self, dropped: Collection[int | None], added: Sequence[str] = (), new: Callable[[Row], Any] = lambda _: ()
    ) -> "Table":
        """Without the `dropped` columns, and with `added` ones, whose cells `new` makes from each row."""
        kept = [index for index in range(len(self.columns)) if index not in dropped]

        def rows() -> Iterator[Row]:
            for number, cells in self.rows():
                yield number, [*(cells[index] for index in kept), *new((number, cells))]

        return Table(self.source, (*(self.columns[index] for index in kept), *added), rows)

    def find(self, name: str) -> int | None:
        if name in self.columns:
            return self.columns.index(name)
        return next((i for i, column in enumerate(self.columns) if fold_name(column) == fold_name(name) != ""), None)

    def index(self, name: str) -> int:
        if (found := self.find(name)) is None:
            raise InputError(f"{self.source}: there is no column {name!r}. The columns are {', '.join(self.columns)}.")
        return found


def rows_of(rows: Sequence[list[Any]]) -> Callable[[], Iterator[Row]]:
    """Each pass has its own copy of the cells, which it may change."""
    return lambda: enumerate(map(list, rows), 1)


def table_of(source: str, columns: Sequence[str], rows: Sequence[list[Any]]) -> Table:
    return Table(source, tuple(columns), rows_of(rows))


def record_table(source: str, records: Callable[[], Iterator[tuple[int, Any]]]) -> Table:
    """From numbered dictionaries, with a column for each key that any of them has."""
    columns: dict[str, Any] = {}
    for number, record in records():
        if not isinstance(record, dict):
            raise InputError(f'{source}, row {number}: expected an object, such as {{"text": "..."}}.')
        columns.update(record)
        check_width(source, len(columns))
    if not columns:
        raise InputError(f"{source}: the file is empty.")
    names = tuple(columns)
    return Table(source, names, lambda: ((number, list(map(record.get, names))) for number, record in records()))


def frame_table(frame: Any, source: str = "DataFrame") -> Table:
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return table_of(source, [str(column) for column in frame.columns], cells)
