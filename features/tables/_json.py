"""JSON in its common shapes, and JSON Lines."""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.tables._decoding import TextFile
from aspectkit.features.tables._grid import grid_table
from aspectkit.features.tables._names import Hint, name_words, text_hint
from aspectkit.features.tables._table import Table, record_table, table_of

Values = Callable[[], Iterator[tuple[int, Any]]]

_DEEPEST = 5  # levels of objects in which reviews are looked for
_SAMPLE = 100
_LIST_NAME = re.compile(r"(.*_)?(reviews|comments|data|items|results|records|rows|list)|评论(列表)?|评价(列表)?|数据")
_SPACE = re.compile(r"[\s\ufeff]*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Python writes a missing value as NaN, and scrapers leave tabs in strings.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, strict=False)


def json_table(file: TextFile, part: str | None = None) -> Table:
    """`part` is the key of the list to read, in a document that has several."""
    source = str(file.path)
    if _has_a_value_a_line(file):
        return _table_of_values(source, lambda: _line_values(file))
    values = _parse(file.whole(), source, 1)
    if len(values) == 1:
        return _document_table(source, values[0], part)
    return _table_of_values(source, lambda: enumerate(values, 1))


def _parse(text: str, source: str, line: int) -> list[Any]:
    """The values that follow each other in the text. Half an emoji, left by a cut, becomes U+FFFD."""
    values = []
    position = 0
    try:
        while (position := _after_space(text, position)) < len(text):
            value, position = _DECODER.raw_decode(text, position)
            values.append(value)
        if _SURROGATE_ESCAPE.search(text):
            values = _DECODER.decode(_SURROGATE.sub("\ufffd", json.dumps(values, ensure_ascii=False)))
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise InputError(f"{source}, line {line}: not valid JSON ({getattr(error, 'msg', error)}).") from None
    return values


def _after_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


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


@lru_cache(maxsize=4096)
def _is_text_key(key: str) -> bool:
    return text_hint(key) >= Hint.LIKELY


def _has_text(entry: Any) -> bool:
    """Whether it is an object with a review of its own, or with a sentence's tokens."""
    if not isinstance(entry, dict):
        return False
    return "tokens" in entry or any(isinstance(value, str) and _is_text_key(key) for key, value in entry.items())


def _holds_text(entry: Any, depth: int = _DEEPEST) -> bool:
    """Whether it, or an object inside it, has a review."""
    if not isinstance(entry, dict) or not depth:
        return False
    return _has_text(entry) or any(_holds_text(value, depth - 1) for value in entry.values())


def _lists_in(entry: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    """Each list that may be one of reviews, with the keys that lead to it."""
    if not isinstance(entry, dict) or len(path) >= _DEEPEST:
        return
    for key, value in entry.items():
        if not isinstance(value, list):
            yield from _lists_in(value, (*path, key))
        elif value and (_LIST_NAME.fullmatch(name_words(key)) or any(map(_holds_text, value[:_SAMPLE]))):
            yield (*path, key), value


def _document_table(source: str, document: Any, part: str | None) -> Table:
    if isinstance(document, dict) and not _has_text(document):
        if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
            return _table_of_values(source, lambda: enumerate([document["columns"], *document["data"]]))
        if table := _columnar_table(source, document):
            return table
        if entries := _wrapped_list(source, document, part):
            document = entries
        elif len(document) > 1 and all(isinstance(entry, dict) for entry in document.values()):
            document = [{"id": key} | entry for key, entry in document.items()]
    entries = document if isinstance(document, list) else [document]
    return _table_of_values(source, lambda: enumerate(entries, 1))


def _columnar_table(source: str, document: dict[str, Any]) -> Table | None:
    """A list for each column, or an object from row numbers to cells, which is what pandas writes by default."""
    if all(isinstance(column, dict) for column in document.values()):
        keys = list(dict.fromkeys(key for column in document.values() for key in column))
        by_row = any(map(_is_text_key, document)) or all(map(str.isdigit, keys))
        if not by_row or any(map(_is_text_key, keys)) or any(len(column) != len(keys) for column in document.values()):
            return None
        columns = [[column[key] for key in keys] for column in document.values()]
    elif all(isinstance(column, list) for column in document.values()):
        columns = list(document.values())
    else:
        return None
    has_strings = any(isinstance(cell, str) for column in columns for cell in column[:_SAMPLE])
    if len(set(map(len, columns))) != 1 or not has_strings or "tokens" in document:
        return None
    return table_of(source, list(document), [list(cells) for cells in zip(*columns, strict=True)])


def _wrapped_list(source: str, document: dict[str, Any], part: str | None) -> list[Any] | None:
    lists = {".".join(path): entries for path, entries in _lists_in(document)}
    if part in lists:
        return lists[part]
    with_text = {path: entries for path, entries in lists.items() if any(map(_holds_text, entries[:_SAMPLE]))}
    lists = with_text or lists
    if len(lists) > 1:
        names = " or ".join(map(repr, islice(lists, 10)))
        raise InputError(f"{source}: the reviews could be under {names}. Name one with --sheet.")
    return next(iter(lists.values()), None)


def _table_of_values(source: str, values: Values) -> Table:
    sample = [value for _, value in islice(values(), _SAMPLE)]
    if sample and all(isinstance(value, list) for value in sample):
        if any(isinstance(cell, dict) for cell in sample[0][:1]):  # pages of results, or files that were joined
            return _table_of_objects(
                source, lambda: ((n, entry) for n, page in _lists(source, values) for entry in page)
            )
        return grid_table(source, lambda: _lists(source, values))
    if sample and all(isinstance(value, str | None) for value in sample):
        return Table(source, ("text",), lambda: ((number, [value]) for number, value in values()))
    return _table_of_objects(source, values)


def _lists(source: str, values: Values) -> Iterator[tuple[int, list[Any]]]:
    for number, value in values():
        if not isinstance(value, list):
            raise InputError(f"{source}, row {number}: expected a list, as in the rows above.")
        yield number, value


def _table_of_objects(source: str, values: Values) -> Table:
    sample = [value for _, value in islice(values(), _SAMPLE)]
    if any(map(_has_text, sample)):
        return record_table(source, values)
    paths = {
        path
        for entry in sample
        for path, entries in _lists_in(entry)
        if _LIST_NAME.fullmatch(name_words(path[-1])) and any(map(_holds_text, entries[:_SAMPLE]))
    }

    def records() -> Iterator[tuple[int, Any]]:
        for number, entry in values():
            for record in _reviews_in(entry, *paths) if len(paths) == 1 else [entry]:
                yield number, _flattened(record)

    return record_table(source, records)


def _reviews_in(entry: Any, path: tuple[str, ...]) -> Iterator[Any]:
    """The reviews of a shop or a page, each with the plain values of that, such as the shop's name."""
    if not isinstance(entry, dict):
        yield entry
        return
    plain = {key: value for key, value in entry.items() if not isinstance(value, list | dict)}
    for key in path:
        entry = entry.get(key) if isinstance(entry, dict) else None
    for review in entry if isinstance(entry, list) else []:
        if isinstance(review, dict):
            review = {f"parent_{key}" if key in review else key: value for key, value in plain.items()} | review
        yield review


def _flattened(entry: Any, depth: int = _DEEPEST) -> Any:
    """With the object that holds the review spread into columns, such as `review.text`.

    What Label Studio keeps under `data` are the user's own columns, which keep their names.
    """
    if not isinstance(entry, dict) or not depth:
        return entry
    record: dict[str, Any] = {}
    for key, value in entry.items():
        if isinstance(value, dict) and key == "data":
            record |= {f"data.{name}" if name in entry else name: cell for name, cell in value.items()}
        elif _holds_text(value):
            record |= {f"{key}.{name}": cell for name, cell in _flattened(value, depth - 1).items()}
        else:
            record[key] = value
    return record
