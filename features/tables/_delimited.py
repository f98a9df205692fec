"""CSV and its relatives, read exactly."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.features.tables._columns import is_text_name
from aspectkit.features.tables._decoding import MAX_LINE_CHARACTERS, open_text
from aspectkit.features.tables._grid import grid_table
from aspectkit.features.tables._table import Row, Table

# Lone surrogates cannot come out of a decoder, so they can stand in for something else.
_HIDDEN_RETURN, _NO_SEPARATOR = "\ud800", "\ud801"
_BARE_RETURN = re.compile(r"\r(?!\r?\n|\Z)")


def _separator(start: str) -> str:
    """The one that gives most rows the same number of cells."""
    if declared := re.match(r'"?sep=(.)"?[\r\n]', start):
        return declared[1]
    # A lone "Reviews" on the first line heads the only column, unless it is a title above a real header.
    merits = [(1.5 * is_text_name(start.strip().splitlines()[0].strip('"')), 0, _NO_SEPARATOR)]
    for separator in ",\t;|":
        rows = [row for row in islice(csv.reader(io.StringIO(start, newline=""), delimiter=separator), 100) if row]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        if any(len(row) > 1 and any(map(is_text_name, row)) for row in rows[:10]):
            merits.append((2.0, width, separator))
        elif width > 1 and count > len(rows) / 2:
            merits.append((round(count / len(rows), 1), width, separator))
    return max(merits)[2]


def delimited_table(path: Path, encoding: str) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    with open_text(path, encoding, newline="") as file:
        start = file.read(2**18)
    if not start.strip():
        raise InputError(f"{path}: the file is empty.")
    separator = _separator(start)
    # Where rows end in a line feed, a bare carriage return is part of a review, even outside quotes.
    ending = re.search(r"\r*\n|\r", start)
    returns_end_rows = ending is not None and ending[0] == "\r"

    def records() -> Iterator[Row]:
        number = 0
        with open_text(path, encoding, newline="" if returns_end_rows else "\n") as file:
            lines = file if returns_end_rows else (_BARE_RETURN.sub(_HIDDEN_RETURN, line) for line in file)
            try:
                for number, cells in enumerate(csv.reader(lines, delimiter=separator, strict=True), 1):
                    if number > 1 or not (cells and cells[0].startswith("sep=")):
                        yield number, [cell.replace(_HIDDEN_RETURN, "\r") for cell in cells]
            except csv.Error as error:
                cause = str(error).replace(_NO_SEPARATOR, "a line break")
                raise InputError(
                    f"{path}, row {number + 1}: a quote is not closed, or is not doubled inside a cell ({cause})."
                ) from None

    return grid_table(str(path), records)
