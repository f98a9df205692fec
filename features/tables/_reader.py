"""The reader of files, which tells the format by the start and the name, and gives a `Table`."""

import re
from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.features.tables._decoding import TextFile, blocks, text_file
from aspectkit.features.tables._delimited import delimited_table, has_columns
from aspectkit.features.tables._html import html_table
from aspectkit.features.tables._joining import with_joined_text
from aspectkit.features.tables._json import json_table
from aspectkit.features.tables._lines import aligned_table, is_aapd_name, labelled_line_table, line_table
from aspectkit.features.tables._nested import unnested
from aspectkit.features.tables._parquet import parquet_table
from aspectkit.features.tables._table import Table
from aspectkit.features.tables._workbook import workbook_table
from aspectkit.features.tables._xml import xml_table

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".xml", ".parquet", *WORKBOOKS)

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]{0,40}encoding=["']([\w-]+)""")
_HTML = re.compile(r"(<\?xml[^>]*>\s*)?<(!doctype html|(html|head|body|meta|style|table)[\s>])", re.IGNORECASE)
_JSON = re.compile(r'(\[\s*)?\{\s*"[^"\n]*"\s*:')
_NO_TABLES = {
    "version https://git-lfs": "a Git LFS pointer. Fetch the file with `git lfs pull`",
    "/annex/objects/": "a git-annex pointer. Fetch the file with `git annex get`",
    "{\\rtf": "rich text. Save it as plain text",
    "MIME-Version:": "a web archive. Open it in a spreadsheet, and save it as .xlsx or CSV",
}


def kind_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem_of(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def open_table(path: Path, sheet: str | None = None, encoding: str | None = None, text: str | None = None) -> Table:
    """`text` is the name of the review column, if one is known. If it names several, a column joins them."""
    start = next(blocks(path), b"")
    if start.startswith(_WORKBOOK_STARTS):
        table = unnested(workbook_table(path, sheet, text), None)
    elif start.startswith(b"PAR1") and not start[4:5].isalnum():
        table = unnested(parquet_table(path), sheet)
    else:
        declared = _DECLARED_ENCODING.match(start)
        file = text_file(path, encoding or (declared[1].decode() if declared else None))
        table = _text_table(file, sheet, text)
    return with_joined_text(table, text)


def _text_table(file: TextFile, sheet: str | None, text: str | None) -> Table:
    kind = kind_of(file.path)
    start = file.start.lstrip()
    for mark, what in _NO_TABLES.items():
        if start.startswith(mark):
            raise InputError(f"{file.path}: this is no table, but {what}.")
    if table := aligned_table(file):
        return table
    if _HTML.match(start):
        return html_table(file, text)
    if kind == ".xml" or start.startswith("<?xml"):
        return xml_table(file, sheet)
    if kind in (".jsonl", ".ndjson", ".json") or _JSON.match(start):
        return json_table(file, sheet)
    if table := labelled_line_table(file):
        return table
    if (kind in (".txt", ".src") or is_aapd_name(file.path)) and not has_columns(file):
        return line_table(file)
    return unnested(delimited_table(file, text), sheet)
