"""What python-calamine does not tell of an xlsx file: how large its sheets are, and which cells hold errors."""

import re
import zipfile
from pathlib import Path
from typing import IO

from defusedxml import ElementTree

from aspectkit.errors import InputError

MAX_WORKBOOK_BYTES = 2 * 2**30
MAX_SHEET_CELLS = 100_000_000

_FILLED_CELL = rb'<(?:\w+:)?c [^<>]*?\br="%b"[^<>/]*>'
_PAST_Z = re.compile(_FILLED_CELL % rb"([A-Z]{2,3})\d+")
_ROW = re.compile(_FILLED_CELL % rb"[A-Z]+(\d{1,9})")
_ERROR_CELL = re.compile(
    rb'<(?:\w+:)?c (?=[^<>]*?\bt="e")[^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>/]*>\s*'
    rb"(?:<(?:\w+:)?f\b[^<>]*>(?:[^<]*</(?:\w+:)?f>)?\s*)?<(?:\w+:)?v>([^<]{1,20})<"
)
_OVERLAP = 2**16  # more than a cell with the longest formula


def _matches(sheet: IO[bytes], pattern: re.Pattern[bytes], clue: bytes = b"") -> set:
    """Blocks without `clue` are passed over."""
    sheet.seek(0)
    found = set()
    block = b""
    while fresh := sheet.read(2**22):
        block = block[-_OVERLAP:] + fresh
        if clue in block:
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


def _sheet_member(archive: zipfile.ZipFile, name: str) -> str | None:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in book.iterfind(".//{*}sheet"):
        for key, value in sheet.attrib.items():
            if sheet.get("name") == name and key.endswith("}id") and value in targets:
                return "xl/" + targets[value].removeprefix("/").removeprefix("xl/")
    return None


def error_cells(path: Path, name: str) -> dict[tuple[int, int], str]:
    """Texts such as `#REF!` by row and column, counted from 0. Other kinds of zipped workbook give none."""
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
        member = _sheet_member(archive, name) if "xl/_rels/workbook.xml.rels" in members else None
        if member not in members:
            return {}
        with archive.open(member) as sheet:
            found = _matches(sheet, _ERROR_CELL, clue=b't="e"')
    return {(int(row) - 1, _column_number(letters) - 1): text.decode(errors="replace") for letters, row, text in found}
