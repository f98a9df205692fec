"""The sheet of reviews in a workbook."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import IO

from aspectkit.errors import InputError
from aspectkit.features.tables._columns import is_text_name
from aspectkit.features.tables._grid import grid_table
from aspectkit.features.tables._table import Table

MAX_WORKBOOK_BYTES = 2 * 2**30
MAX_SHEET_CELLS = 100_000_000

_FILLED_CELL = rb'<(?:\w+:)?c [^>]*?\br="%b"[^>/]*>'
_PAST_Z, _ROW = re.compile(_FILLED_CELL % rb"([A-Z]{2,3})\d+"), re.compile(_FILLED_CELL % rb"[A-Z]+(\d+)")


def _matches(sheet: IO[bytes], pattern: re.Pattern[bytes]) -> set[bytes]:
    sheet.seek(0)
    found, block = set(), b""
    while fresh := sheet.read(2**22):
        block = block[-200:] + fresh
        found.update(pattern.findall(block))
    return found


def _check_size(path: Path) -> None:
    """A sheet is read as a full grid, so one stray cell far from the rest would take all the memory there is."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path}: unpacks to over {MAX_WORKBOOK_BYTES >> 30} GB. Save it as CSV.")
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                last = max(_matches(sheet, _PAST_Z), key=lambda letters: (len(letters), letters), default=b"")
                columns = sum((letter - ord("@")) * 26**place for place, letter in enumerate(last[::-1]))
                if columns << 20 <= MAX_SHEET_CELLS:  # a sheet has at most 2**20 rows
                    continue
                rows = max(map(int, _matches(sheet, _ROW)))
            if rows * columns > MAX_SHEET_CELLS:
                raise InputError(
                    f"{path}: a sheet reaches column {last.decode()} and row {rows:,}, which is over the limit of "
                    f"{MAX_SHEET_CELLS:,} cells. Delete any stray cell there, or save it as CSV."
                )


def workbook_table(path: Path, sheet: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if sheet and sheet not in book.sheet_names:
            raise InputError(f"{path}: there is no sheet {sheet!r}. The sheets are {', '.join(book.sheet_names)}.")
        visible = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
        sheets = [found for name in ([sheet] if sheet else visible) if (found := book.get_sheet_by_name(name)).start]
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: damaged, locked with a password, or not a workbook ({error}).") from None
    if len(sheets) > 1:
        tops = [found.to_python(nrows=10) for found in sheets]
        named = [s for s, top in zip(sheets, tops, strict=True) if any(is_text_name(str(c)) for r in top for c in r)]
        sheets = named or sheets
    if len(sheets) != 1:
        names = " or ".join(repr(found.name) for found in sheets)
        raise InputError(f"{path}: " + (f"the reviews could be on {names}. Name the --sheet." if names else "empty."))
    return grid_table(str(path), lambda: enumerate(map(list, sheets[0].iter_rows()), 1))
