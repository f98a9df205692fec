"""Writers of CSV, JSONL, Parquet and xlsx, a row at a time. Text stays text."""

import csv
import datetime
import gzip
import io
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from aspectkit.errors import InputError
from aspectkit.features.tables._parquet import arrow, parquet_writer
from aspectkit.features.tables._reader import kind_of
from aspectkit.features.tables._table import as_text
from aspectkit.support._storage import new_file

XLSX_ROWS = 1_048_575
XLSX_COLUMNS = 16_384
XLSX_CHARACTERS = 32_767
WriteRow = Callable[[Sequence[Any]], object]

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_HARMLESS = re.compile(r"\s*[+-]?(\d[\d,]*(\.\d*)?|\.\d+)([eE][+-]?\d+)?%?\s*|[+-]+")  # a number, or signs alone


def label_cell(word: str) -> Any:
    """A label as a cell's value: a number if it is a plain one, and nothing if it is the blank."""
    return int(word) if re.fullmatch(r"0|-?[1-9]\d{0,8}", word) else word or None


def guarded(text: str) -> str:
    """With a leading apostrophe if a spreadsheet would run it."""
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def check_output_name(path: Path) -> None:
    kind = kind_of(path)
    if kind not in (".csv", ".tsv", ".jsonl") and path.suffix.lower() not in (".xlsx", ".parquet"):
        raise InputError(
            f"{path}: the name must end in .csv, .tsv, .jsonl (each with or without .gz), .xlsx or .parquet."
        )
    if kind == ".parquet":
        arrow()  # a missing extra is found before the work


@contextmanager
def table_writer(
    path: Path,
    columns: Sequence[str],
    *,
    guard: bool = True,
    bom: bool = True,
    choices: Mapping[int, Sequence[str]] | None = None,
) -> Iterator[WriteRow]:
    """The file appears when the block ends well.

    In a CSV file, `guard` disarms formulas. In a workbook, `choices` become drop-downs.
    """
    check_output_name(path)
    kind = kind_of(path)
    writer: AbstractContextManager[WriteRow]
    keys = [name or f"Unnamed: {index}" for index, name in enumerate(columns)]
    with new_file(path) as draft:
        if kind == ".xlsx":
            writer = _workbook(draft, path, columns, choices or {})
        elif kind == ".parquet":
            writer = parquet_writer(draft, keys)
        else:
            binary = gzip.open(draft, "wb") if path.suffix.lower() == ".gz" else draft.open("wb")  # noqa: SIM115
            # Excel needs the byte order mark to see that a CSV file is UTF-8.
            file = io.TextIOWrapper(binary, "utf-8-sig" if bom and kind != ".jsonl" else "utf-8", newline="")
            writer = _json_lines(file, keys) if kind == ".jsonl" else _delimited(file, columns, kind, guard)
        with writer as write:
            yield write


@contextmanager
def _json_lines(file: IO[str], keys: Sequence[str]) -> Iterator[WriteRow]:
    encoder = json.JSONEncoder(ensure_ascii=False, default=as_text)
    with file:
        yield lambda cells: file.write(encoder.encode(dict(zip(keys, cells, strict=True))) + "\n")


@contextmanager
def _delimited(file: IO[str], columns: Sequence[str], kind: str, guard: bool) -> Iterator[WriteRow]:
    # `csv` quotes a bare carriage return only if its own line ending has one. So it writes CRLF, and this LF.
    line_feeds = SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n"))
    writer = csv.writer(line_feeds, delimiter="\t" if kind == ".tsv" else ",")

    def field(cell: Any) -> str:
        return guarded(cell) if guard and isinstance(cell, str) else as_text(cell)

    with file:
        writer.writerow(map(field, columns))
        yield lambda cells: writer.writerow([cell if type(cell) is int else field(cell) for cell in cells])


@contextmanager
def _workbook(
    draft: Path, path: Path, columns: Sequence[str], choices: Mapping[int, Sequence[str]]
) -> Iterator[WriteRow]:
    import xlsxwriter

    if len(columns) > XLSX_COLUMNS:
        raise InputError(f"{path}: a sheet holds {XLSX_COLUMNS:,} columns. Write .csv or .jsonl instead.")
    book = xlsxwriter.Workbook(draft, {"constant_memory": True, "remove_timezone": True, "use_zip64": True})
    sheet = book.add_worksheet("reviews")
    row = 0
    moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
    day = book.add_format({"num_format": "yyyy-mm-dd"})
    # A sheet to be filled in must be readable as it opens.
    wrapped = book.add_format({"text_wrap": True, "valign": "top"}) if choices else None
    for index in range(len(columns) if choices else 0):
        sheet.set_column(index, index, 50 if min(choices) - 2 <= index < min(choices) else 14)
    sheet.freeze_panes(1, 0)

    def write(cells: Sequence[Any]) -> None:
        nonlocal row
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                sheet.write_boolean(row, column, cell)
            elif isinstance(cell, int | float) and math.isfinite(cell) and abs(cell) < 1e15:
                sheet.write_number(row, column, cell)
            elif isinstance(cell, datetime.date) and cell.year >= 1900:  # Excel has no earlier dates
                sheet.write_datetime(row, column, cell, moment if isinstance(cell, datetime.datetime) else day)
            elif (text := as_text(cell)) and write_text_cell(sheet, row, column, text, wrapped):
                raise InputError(
                    f"{path}, row {row + 1}, column {columns[column]!r}: a sheet holds {XLSX_ROWS:,} rows, and a cell "
                    f"{XLSX_CHARACTERS:,} characters. Write .csv or .jsonl instead."
                )
        row += 1

    try:
        write(columns)
        yield write
        lists = book.add_worksheet("choices") if choices else None
        for position, (column, words) in enumerate(choices.items()):
            assert lists is not None
            # From a hidden sheet, since a list typed into the rule cannot hold commas or 256 characters.
            for offset, word in enumerate(words):
                cell = label_cell(word)
                (lists.write_number if isinstance(cell, int) else lists.write_string)(position, offset, cell)
            source = xlsxwriter.utility.xl_range_abs(position, 0, position, len(words) - 1)
            sheet.data_validation(1, column, row - 1, column, {"validate": "list", "source": f"=choices!{source}"})
            lists.hide()
    finally:
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


def write_text_cell(sheet: Any, row: int, column: int, text: str, style: Any) -> int:
    """Non-zero if it does not fit."""
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take this for its own markup
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text, style)
