"""The sheet of reviews in a workbook, with its cells as the sheet shows them."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from aspectkit.errors import InputError
from aspectkit.features.tables._grid import Records, grid_table, header_number
from aspectkit.features.tables._names import Hint, text_hint
from aspectkit.features.tables._table import Row, Table
from aspectkit.features.tables._xlsx import check_size, error_cells
from aspectkit.support._console import note

_EXACT_UP_TO = 2.0**53
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, ParseError, EOFError, KeyError, OSError, RuntimeError)


def workbook_table(path: Path, sheet_name: str | None, header_name: str | None = None) -> Table:
    """`header_name` is known to be a column's name."""
    is_zip = zipfile.is_zipfile(path)
    try:
        if is_zip:
            check_size(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheet = _chosen_sheet(path, book, sheet_name)
        errors = error_cells(path, sheet.name) if is_zip else {}
    except InputError:
        raise
    except (*_DAMAGE, ValueError) as error:
        raise InputError(
            f"{path}: damaged, locked with a password, or not a workbook ({error}). If it is an archive, unpack it."
        ) from None
    if errors:
        first = min(errors)
        note(f"Warning: {path} has {len(errors):,} error cells, the first {errors[first]} in row {first[0] + 1}.")
    records = _shown_rows(path, sheet, errors)
    if sheet.merged_cell_ranges:
        records = _filled_down(sheet, records, header_number(str(path), records))
    return grid_table(str(path), records, header_name)


def _chosen_sheet(path: Path, book: CalamineWorkbook, name: str | None) -> CalamineSheet:
    if name and name not in book.sheet_names:
        raise InputError(f"{path}: there is no sheet {name!r}. The sheets are {', '.join(book.sheet_names)}.")
    visible = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
    sheets = [sheet for sheet in map(book.get_sheet_by_name, [name] if name else visible) if sheet.start]
    if not sheets:
        raise InputError(f"{path}: empty.")
    if len(sheets) == 1:
        return sheets[0]
    hints = [max(text_hint(str(cell)) for row in sheet.to_python(nrows=10) for cell in row) for sheet in sheets]
    best = [sheet for sheet, hint in zip(sheets, hints, strict=True) if hint == max(hints) >= Hint.LIKELY] or sheets
    if len(best) > 1:
        names = " or ".join(repr(sheet.name) for sheet in best)
        raise InputError(f"{path}: the reviews could be on {names}. Name the --sheet.")
    skipped = ", ".join(f"{sheet.name!r} ({sheet.height:,} rows)" for sheet in sheets if sheet is not best[0])
    note(f"Warning: {path}: only the sheet {best[0].name!r} is read, and not {skipped}. --sheet names another.")
    return best[0]


def _first_column(sheet: CalamineSheet) -> int:
    """Its rows come from the top of the sheet, but only from the first column that is in use."""
    return sheet.start[1] if sheet.start else 0


def _shown_rows(path: Path, sheet: CalamineSheet, errors: dict[tuple[int, int], str]) -> Records:
    errors_by_row = defaultdict(list)
    for (row, column), text in errors.items():
        errors_by_row[row].append((column - _first_column(sheet), text))
    rounded_columns = set()

    def rounded(number: int, index: int, cell: float) -> str:
        """A sheet keeps 15 digits. The rest of a float's digits were never in the id."""
        if index not in rounded_columns:
            rounded_columns.add(index)
            note(
                f"Warning: {path}, row {number}: a long number, such as an id, has lost its digits after the 15th in "
                "the sheet. Export that column as text."
            )
        return f"{Decimal(f'{cell:.15g}'):f}"

    def records() -> Iterator[Row]:
        for number, cells in enumerate(sheet.iter_rows(), 1):
            for index, cell in enumerate(cells):
                if isinstance(cell, float) and abs(cell) > _EXACT_UP_TO:
                    cells[index] = rounded(number, index, cell)
            for index, text in errors_by_row.get(number - 1, ()):
                if 0 <= index < len(cells):
                    cells[index] = text
            yield number, cells

    return records


def _filled_down(sheet: CalamineSheet, records: Records, header: int) -> Records:
    """Below the header, a cell that is merged over several rows gives each of them its value."""
    merges = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        index = left - _first_column(sheet)
        if header <= top < bottom and 0 <= index < sheet.width:
            merges[top + 1].append((index, bottom + 1))

    def filled() -> Iterator[Row]:
        carried: dict[int, tuple[Any, int]] = {}  # for a column: the value, and the last row that gets it
        for number, cells in records():
            # A row that is nothing but the lower part of merged cells is no row of its own.
            if any(cell != "" for cell in cells):
                for index, (value, last) in carried.items():
                    if number <= last:
                        cells[index] = value
            for index, last in merges.get(number, ()):
                carried[index] = (cells[index], last)
            yield number, cells

    return filled
