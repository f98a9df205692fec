"""CSV and its relatives, read exactly."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice

from aspectkit.errors import InputError
from aspectkit.features.tables._decoding import MAX_LINE_CHARACTERS, TextFile
from aspectkit.features.tables._grid import grid_table
from aspectkit.features.tables._names import Hint, is_text_name, text_hint
from aspectkit.features.tables._prose import is_sentence
from aspectkit.features.tables._table import Row, Table
from aspectkit.support._console import note

# Lone surrogates cannot come out of a decoder, so they can stand in for something else.
_HIDDEN_RETURN = "\ud800"
_NO_SEPARATOR = "\ud801"
_BARE_RETURN = re.compile(r"\r(?!\r?\n|\Z)")
_SEPARATORS = ",\t;|"


def _top_rows(start: str, separator: str) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    reader = csv.reader(io.StringIO(start, newline=""), delimiter=separator)
    return [row for row in islice(reader, 100) if row]


def _separator(start: str) -> str:
    """The one that gives most rows the same number of cells."""
    if declared := re.match(r'"?sep=([^"\r\n])"?[\r\n]', start):
        return declared[1]
    # A lone "Reviews" on the first line heads the only column, unless it is a title above a real header.
    first_line = start.strip().splitlines()[0]
    scores = [(1.5 * is_text_name(first_line.strip('"')), 0, _NO_SEPARATOR)]
    for separator in _SEPARATORS:
        rows = _top_rows(start, separator)
        if not rows:
            continue
        width, count = Counter(map(len, rows)).most_common(1)[0]
        if any(_is_header(rows, position) for position in range(min(len(rows), 10))):
            scores.append((2.0, width, separator))
        elif width > 1 and count > len(rows) / 2:
            scores.append((round(count / len(rows), 1), width, separator))
    return max(scores)[2]


def _is_header(rows: list[list[str]], position: int) -> bool:
    """Whether a row names a column of reviews among others. "Full, content, and happy" has no such rows below it."""
    names = rows[position]
    if len(names) < 2 or not any(map(is_text_name, names)):
        return False
    below = [row for row in rows[position + 1 :] if row]
    return sum(len(row) > 1 for row in below) >= len(below) / 2


def has_columns(file: TextFile) -> bool:
    """Whether a .txt file is a table, and not a review on each line."""
    top = [line.strip() for line in file.start.splitlines()[:5]]
    if len(top) > 1 and "\t" in top[0] and "\t" in top[1]:
        return True
    if any(is_text_name(line.strip('"')) for line in top):
        return True
    for separator in _SEPARATORS:
        rows = _top_rows(file.start, separator)
        for position, names in enumerate(rows[:5]):
            below = rows[position + 1 :]
            is_even = len(names) > 1 and sum(len(row) == len(names) for row in below) >= 0.8 * len(below)
            # Only a header of one-word names may rest on a name that is merely likely.
            needed = Hint.USUAL if any(" " in name for name in names) or position else Hint.LIKELY
            if is_even and max(map(text_hint, names)) >= needed and not any(map(is_sentence, names)):
                return True
    return False


def _lines(file: TextFile) -> Iterator[str]:
    """Where rows end in a line feed, a bare carriage return is part of a review, even outside quotes."""
    ending = re.search(r"\r\r?\n|\n|\r", file.start)
    returns_end_rows = ending is not None and ending[0] == "\r"
    with file.open(newline="" if returns_end_rows else "\n") as text:
        if returns_end_rows:
            yield from text
        else:
            yield from (_BARE_RETURN.sub(_HIDDEN_RETURN, line) if "\r" in line else line for line in text)


def _is_misquoted(cell: str) -> bool:
    if not cell.startswith('"'):
        return False
    return len(cell) < 2 or not cell.endswith('"') or '"' in cell[1:-1].replace('""', "")


def _quotes_are_text(file: TextFile) -> bool:
    """Databases and scripts write tab-separated text with no quoting at all.

    That shows when every line is a whole row, and a cell starts with a quote that does not enclose it.
    """
    tabs = None
    misquoted = False
    for line in dropwhile(lambda line: "\t" not in line, _lines(file)):
        if not line.strip():
            continue
        tabs = tabs or line.count("\t")
        if line.count("\t") != tabs:
            return False
        if not misquoted and '"' in line:
            misquoted = any(map(_is_misquoted, line.rstrip("\r\n").split("\t")))
    return misquoted


def _swallowed_rows(cells: list[str], separator: str) -> int:
    """How many rows a stray quote has drawn into this one, as told by their running numbers."""
    if not (cells[0].isdecimal() and len(cells[0]) < 20):
        return 0
    lines = separator.join(cells).split("\n")
    for offset, line in enumerate(lines):
        if not line.startswith(f"{int(cells[0]) + offset}{separator}") or line.count(separator) < len(cells) - 1:
            return 0
    return len(lines) - 1


def delimited_table(file: TextFile, header_name: str | None = None) -> Table:
    """`header_name` is known to be a column's name."""
    path = file.path
    if not file.start.strip():
        raise InputError(f"{path}: the file is empty.")
    separator = _separator(file.start)
    unquoted = separator == "\t" and _quotes_are_text(file)
    if unquoted:
        note(f"{path}: every line is a whole row, so its quotes are read as text.")

    def records() -> Iterator[Row]:
        quoting = csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL
        reader = csv.reader(_lines(file), delimiter=separator, quoting=quoting, strict=True)  # type: ignore[arg-type]
        number = 0
        lines_read = 0
        try:
            for number, cells in enumerate(reader, 1):
                if reader.line_num > lines_read + 2 and _swallowed_rows(cells, separator) > 1:
                    raise InputError(
                        f"{path}, row {number}: a quote opens here and draws the next rows into its cell. "
                        "Save the file with its reviews in quotes, and the quotes in them doubled."
                    )
                lines_read = reader.line_num
                if number > 1 or not (cells and cells[0].startswith("sep=")):
                    yield number, [cell.replace(_HIDDEN_RETURN, "\r") for cell in cells]
        except csv.Error as error:
            cause = str(error).replace(_NO_SEPARATOR, "a line break")
            raise InputError(
                f"{path}, row {number + 1}: a quote is not closed, or is not doubled inside a cell ({cause})."
            ) from None

    return grid_table(str(path), records, header_name)
