"""The sheet of reviews in a workbook, with its cells as the sheet shows them."""

import re
import zipfile
import zlib
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from aspectkit.errors import InputError
from aspectkit.features.tables._grid import find_header, grid_table, top_rows
from aspectkit.features.tables._names import Hint, is_text_name, text_hint
from aspectkit.features.tables._prose import is_sentence
from aspectkit.features.tables._table import Table, rows_of
from aspectkit.support._console import note

MAX_WORKBOOK_BYTES = 2 * 2**30
MAX_SHEET_CELLS = 100_000_000

_FILLED_CELL = rb'<(?:\w+:)?c [^<>]*?\br="%b"[^<>/]*>'
_EXACT_UP_TO = 2.0**53
_LOST_DIGITS = "a long number, such as an id, has lost its digits after the 15th. Export that column as text."
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError)


def workbook_table(path: Path, sheet_name: str | None, header_name: str | None = None) -> Table:
    """`header_name` is known to be a column's name."""
    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheet = _chosen_sheet(path, book, sheet_name)
    except InputError:
        raise
    except (*_DAMAGE, ValueError) as error:
        raise InputError(
            f"{path}: damaged, locked with a password, or not a workbook ({error}). If it is an archive, unpack it."
        ) from None
    _, margin = sheet.start or (0, 0)  # the empty columns on the left
    rows = _shown_rows(path, sheet, margin)
    if _has_merges(path) and sheet.merged_cell_ranges:
        header, _ = find_header(top_rows(str(path), rows_of(rows)))
        is_own = [any(cell != "" for cell in cells) for cells in rows]  # and not just the lower part of merged cells
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            for row in range(top + 1, min(bottom + 1, len(rows))):
                if top >= header and is_own[row] and 0 <= left - margin < sheet.width:
                    rows[row][left - margin] = rows[top][left - margin]
    return grid_table(str(path), rows_of(rows), header_name)


def _furthest(archive: zipfile.ZipFile, sheet: str, reference: bytes) -> bytes:
    """The highest column or row of a filled cell: whichever the pattern `reference` captures."""
    found = {b""}
    block = b""
    with archive.open(sheet) as file:
        for fresh in iter(partial(file.read, 2**22), b""):
            block = block[-1000:] + fresh  # a cell's tag may straddle two blocks
            found.update(re.findall(_FILLED_CELL % reference, block))
    return max(found, key=lambda name: (len(name), name))


def _check_size(path: Path) -> None:
    """A sheet is read as a full grid, so one stray cell far from the rest would take all the memory there is."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path}: unpacks to over {MAX_WORKBOOK_BYTES >> 30} GB. Save it as CSV.")
        for sheet in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            last = _furthest(archive, sheet, rb"([A-Z]{2,3})\d+")  # up to column Z, no sheet has rows enough
            columns = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(last)))
            rows = int(_furthest(archive, sheet, rb"[A-Z]+(\d{1,9})")) if columns << 20 > MAX_SHEET_CELLS else 0
            if rows * columns > MAX_SHEET_CELLS:
                raise InputError(
                    f"{path}: a sheet reaches column {last.decode()} and row {rows:,}, which is over the limit of "
                    f"{MAX_SHEET_CELLS:,} cells. Delete any stray cell there, or save it as CSV."
                )


def _has_merges(path: Path) -> bool:
    """python-calamine cannot tell the merged cells of an OpenDocument file."""
    return not zipfile.is_zipfile(path) or not zipfile.Path(path, "content.xml").exists()


def _chosen_sheet(path: Path, book: CalamineWorkbook, name: str | None) -> CalamineSheet:
    if name and name not in book.sheet_names:
        raise InputError(f"{path}: there is no sheet {name!r}. The sheets are {', '.join(book.sheet_names)}.")
    visible = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
    names = [name] if name else visible
    sheets = [book.get_sheet_by_name(title, load_merged_cells=_has_merges(path)) for title in names]
    sheets = [sheet for sheet in sheets if sheet.start]
    if not sheets:
        raise InputError(f"{path}: empty.")
    if len(sheets) == 1:
        return sheets[0]
    tops = [[str(cell) for row in sheet.to_python(nrows=10) for cell in row] for sheet in sheets]
    named = [(sheet, top) for sheet, top in zip(sheets, tops, strict=True) if max(map(text_hint, top)) >= Hint.LIKELY]
    # A summary may have a cell "Total reviews", but none of their sentences.
    best = [sheet for sheet, top in named if any(map(is_text_name, top)) or any(map(is_sentence, top))]
    best = best or [sheet for sheet, _ in named] or sheets
    if len(best) > 1:
        rivals = " or ".join(repr(sheet.name) for sheet in best)
        raise InputError(f"{path}: the reviews could be on {rivals}. Name the --sheet.")
    skipped = ", ".join(f"{sheet.name!r} ({sheet.height:,} rows)" for sheet in sheets if sheet is not best[0])
    note(f"{path}: the reviews are on the sheet {best[0].name!r}, and not on {skipped}. --sheet names another.")
    return best[0]


def _shown_rows(path: Path, sheet: CalamineSheet, margin: int) -> list[list[Any]]:
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    first_rows: dict[str, int] = {}  # of each fault
    for number, cells in enumerate(rows, 1):
        del cells[:margin]
        for index, cell in enumerate(cells):
            if isinstance(cell, CellError):
                cells[index] = cell.value
                first_rows.setdefault(f"a cell shows the error {cell.value}, as others below it may.", number)
            elif isinstance(cell, float) and abs(cell) > _EXACT_UP_TO:
                cells[index] = f"{Decimal(f'{cell:.15g}'):f}"  # the float's further digits were never in the id
                first_rows.setdefault(_LOST_DIGITS, number)
    for fault, number in first_rows.items():
        note(f"Warning: {path}, row {number}: {fault}")
    return rows
