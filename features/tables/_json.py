"""JSON in its common shapes, and JSON Lines."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.tables._decoding import TextFile
from aspectkit.features.tables._grid import grid_table
from aspectkit.features.tables._names import Hint, text_hint
from aspectkit.features.tables._nested import SAMPLE, Values, items_at, list_items, nested_table, review_list
from aspectkit.features.tables._table import Table, table_of

_VALUE_START = re.compile(r"[^\s\ufeff]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Python writes a missing value as NaN, and scrapers leave tabs in strings.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, strict=False)


def json_table(file: TextFile, part: str | None = None) -> Table:
    """`part` is the key of the list to read, in a document that has several."""
    source = str(file.path)
    if _has_a_value_a_line(file):
        return _table_of_values(source, lambda: _line_values(file), part)
    values = _parse(file.whole(), source, 1)
    if len(values) == 1:
        return document_table(source, values[0], part)
    return _table_of_values(source, lambda: enumerate(values, 1), part)


def _parse(text: str, source: str, line: int) -> list[Any]:
    """The values that follow each other in the text. Half an emoji, left by a cut, becomes U+FFFD."""
    values = []
    position = 0
    try:
        while start := _VALUE_START.search(text, position):
            value, position = _DECODER.raw_decode(text, start.start())
            values.append(value)
        if _SURROGATE_ESCAPE.search(text):
            values = _DECODER.decode(_SURROGATE.sub("\ufffd", json.dumps(values, ensure_ascii=False)))
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise InputError(f"{source}, line {line}: not valid JSON ({getattr(error, 'msg', error)}).") from None
    return values


def _has_a_value_a_line(file: TextFile) -> bool:
    first, _, rest = re.sub(r"\r\n?", "\n", file.start).strip().partition("\n")
    if not rest:  # one line, or one that outruns the start: only its name tells
        return file.is_long and ".json" not in file.path.suffixes
    try:
        _parse(first, "", 1)
    except InputError:
        return False
    return True


def _line_values(file: TextFile) -> Iterator[tuple[int, Any]]:
    source = str(file.path)
    with file.open() as text:
        for number, line in enumerate(text, 1):
            for value in _parse(line.rstrip(), source, number):
                yield number, value


def document_table(source: str, document: Any, part: str | None) -> Table:
    """One value that holds all the reviews, however they are wrapped."""
    if isinstance(document, dict):
        if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
            return _table_of_values(source, lambda: enumerate([document["columns"], *document["data"]]))
        if table := _columnar_table(source, document):
            return table
        if len(document) > 1 and all(_is_shop(key, value) for key, value in document.items()) and part not in document:
            document = [{"name": key, "reviews": value} for key, value in document.items()]
        elif list_items(document) is None and (path := review_list(source, [document], part, is_document=True)):
            document = items_at(document, path)
    entries = items_at(document, ())
    return _table_of_values(source, lambda: enumerate(entries, 1), part)


def _is_shop(key: str, value: Any) -> bool:
    """Whether a key is a proper name, such as `Harbour Cafe` and unlike `train`, over a list."""
    return isinstance(value, list) and text_hint(key) < Hint.LIKELY and not re.fullmatch("[A-Za-z][a-z_]*", key)


def _columnar_table(source: str, document: dict[str, Any]) -> Table | None:
    """A list for each column, or an object from row numbers to cells, which is what pandas writes by default."""
    columns = list(document.values())
    if columns and all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        keys = list(columns[0])
        is_by_row = max(map(text_hint, document)) >= Hint.LIKELY or all(map(str.isdigit, keys))
        if is_by_row and all(text_hint(key) < Hint.LIKELY for key in keys):
            columns = [[column[key] for key in keys] for column in columns]
    if not all(isinstance(column, list) for column in columns):
        return None
    has_strings = any(isinstance(cell, str) for column in columns for cell in column[:SAMPLE])
    if len(set(map(len, columns))) != 1 or not has_strings or "tokens" in document:
        return None
    return table_of(source, list(document), [list(cells) for cells in zip(*columns, strict=True)])


def _table_of_values(source: str, values: Values, part: str | None = None) -> Table:
    def lists() -> Iterator[tuple[int, list[Any]]]:
        for number, value in values():
            if not isinstance(value, list):
                raise InputError(f"{source}, row {number}: expected a list, as in the rows above.")
            yield number, value

    sample = [value for _, value in islice(values(), SAMPLE)]
    if sample and all(isinstance(value, list) for value in sample):
        if any(isinstance(cell, dict) for cell in sample[0][:1]):  # pages of results, or files that were joined
            return nested_table(source, lambda: ((number, entry) for number, page in lists() for entry in page))
        return grid_table(source, lists)
    if sample and all(isinstance(value, str | None) for value in sample):
        return Table(source, ("text",), lambda: ((number, [value]) for number, value in values()))
    return nested_table(source, values, part)
