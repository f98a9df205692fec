"""The size of an xlsx file's sheets, which python-calamine tells only after it has loaded them."""

import re
import zipfile
from pathlib import Path
from typing import IO

from aspectkit.errors import InputError

MAX_WORKBOOK_BYTES = 2 * 2**30
MAX_SHEET_CELLS = 100_000_000

_FILLED_CELL = rb'<(?:\w+:)?c [^<>]*?\br="%b"[^<>/]*>'
_PAST_Z = re.compile(_FILLED_CELL % rb"([A-Z]{2,3})\d+")
_ROW = re.compile(_FILLED_CELL % rb"[A-Z]+(\d{1,9})")
_OVERLAP = 2**10  # more than a cell's tag


def _matches(sheet: IO[bytes], pattern: re.Pattern[bytes]) -> set[bytes]:
    sheet.seek(0)
    found = set()
    block = b""
    while fresh := sheet.read(2**22):
        block = block[-_OVERLAP:] + fresh
        found.update(pattern.findall(block))
    return found


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))


def check_size(path: Path) -> None:
    """A sheet is read as a full grid, so one stray cell far from the rest would take all the memory there is."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path}: unpacks to over {MAX_WORKBOOK_BYTES >> 30} GB. Save it as CSV.")
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                last = max(_matches(sheet, _PAST_Z), key=_column_number, default=b"")
                columns = _column_number(last)
                if columns << 20 <= MAX_SHEET_CELLS:  # a sheet has at most 2**20 rows
                    continue
                rows = max(map(int, _matches(sheet, _ROW)), default=0)
            if rows * columns > MAX_SHEET_CELLS:
                raise InputError(
                    f"{path}: a sheet reaches column {last.decode()} and row {rows:,}, which is over the limit of "
                    f"{MAX_SHEET_CELLS:,} cells. Delete any stray cell there, or save it as CSV."
                )
