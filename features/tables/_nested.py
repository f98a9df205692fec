"""Nested records, from JSON, XML or a table's cells, to a row for each review, with columns such as `author.name`."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.tables._names import PARENT, Hint, name_words, text_hint
from aspectkit.features.tables._prose import is_phrase, is_verdict
from aspectkit.features.tables._table import Table, as_text, fold_name, record_table, written_value

Values = Callable[[], Iterator[tuple[int, Any]]]  # with the number of each one's row or line
KeyPath = tuple[str, ...]

SAMPLE = 100
OWN_TEXT = "#text"  # the key of an XML element's text, beside those of its attributes
_DEEPEST = 8
_ENVELOPES = ("node", "review", "data")  # around each item of a list
_LIST_NAME = re.compile(
    r"(^|_)(reviews?|comments?|feedback|data|items?|results|records|rows|list|entry|edges|nodes)(_|$)|评[论价]|数据"
)
_REVIEWS_NAME = re.compile(r"(^|_)(reviews(_(data|list|review|edges|items|nodes))?|review_list)$|评[论价]列表$")
_LABELS_NAME = re.compile(r"(.*_)?(labels?|opinions?|aspects?|annotations?|sentiments|cats|tags|topics|gold|标签)")
# What a shop and its reviews may both have.
_SHARED_NAME = re.compile(r"^(id|name|title)$|rating|star|score|review|comment|text|content|date|time|评分|星|时间")


def _merged(value: Any) -> Any:
    """A list such as Google Play's `[{"userComment": {...}}, {"developerComment": {...}}]` is one object."""
    if not isinstance(value, list) or not all(isinstance(item, dict) and len(item) == 1 for item in value):
        return value
    merged = {key: part for item in value for key, part in item.items() if isinstance(part, dict)}
    return merged if 0 < len(merged) == len(value) and merged.keys().isdisjoint(_ENVELOPES) else value


def list_items(value: Any) -> list[Any] | None:
    """The items of a list, or of an object whose keys are its items' ids."""
    if not isinstance(value := _merged(value), dict):
        return value if isinstance(value, list) else None
    if not value or not all(isinstance(item, dict) for item in value.values()):
        return None
    first, *others = value.values()
    are_alike = len(others) > 0 and all(2 * len(first.keys() & item) > len(first) for item in others)
    are_names = are_alike and (len(value) > 20 or all(text_hint(key) == Hint.NONE for key in value))
    if are_names or all(re.search(r"\d", key) for key in value):
        return [{"id": key} | item for key, item in value.items()]
    return None


def _leaves(name: str, value: Any, depth: int = _DEEPEST) -> dict[str, Any]:
    """The columns for one value. One that is wrapped, as in Apple's `{"label": "5"}`, keeps its wrapper's name."""
    if not isinstance(value := _merged(value), dict) or not depth:
        return {name: value}
    if value.keys() == {"year", "month", "day"}:
        return {name: "{year}-{month}-{day}".format_map(value)}
    plain = [key for key, part in value.items() if not isinstance(part, dict | list)]
    own = OWN_TEXT if OWN_TEXT in plain else "label" if plain == ["label"] else "value"
    columns: dict[str, Any] = {}
    for key, part in value.items():
        columns |= _leaves(name if key == own and name else f"{name}.{key}".lstrip("."), part, depth - 1)
    return columns


def _has_text(entry: Any, depth: int = _DEEPEST) -> bool:
    """Whether it is an object with a sentence's tokens, or with a key outside its lists that is named for reviews."""
    if not isinstance(entry, dict):
        return False
    texts = (name for name, value in _leaves("", entry, depth).items() if isinstance(value, str))
    return "tokens" in entry or any(text_hint(name) >= Hint.LIKELY for name in texts)


def _holds_prose(value: Any, depth: int = _DEEPEST) -> bool:
    if isinstance(value, dict | list) and depth:
        parts = value.values() if isinstance(value, dict) else value
        return _has_text(value) or any(_holds_prose(part, depth - 1) for part in islice(parts, SAMPLE))
    return isinstance(value, str) and is_phrase(value)


def _lists_in(entry: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, list[Any]]]:
    if isinstance(entry, dict) and len(path) < _DEEPEST:
        for key, value in entry.items():
            if (items := list_items(value)) is None:
                yield from _lists_in(value, (*path, key))
            else:
                yield (*path, key), items


def review_list(source: str, entries: Sequence[Any], part: str | None, is_document: bool = False) -> KeyPath | None:
    """The keys that lead from each entry to its list of reviews. None if the entries are the reviews themselves."""
    lists: dict[KeyPath, list[Any]] = {}
    for entry in entries:
        for path, items in _lists_in(entry):
            lists.setdefault(path, []).extend(items[:SAMPLE])
    has_text = any(_has_text(entry, 1 if is_document else _DEEPEST) for entry in entries)
    found = []
    for path, items in lists.items():
        if (name := ".".join(path)) == part:
            return path
        is_named = (_REVIEWS_NAME if has_text else _LIST_NAME).search(name_words(name))
        is_grid = any(isinstance(item, list) for item in items)
        is_possible = (is_named or not has_text) if is_document else (is_named and not is_grid)
        if is_possible and not re.search("repl(y|ies)", name) and _holds_prose(items):
            found.append(path)
    found = [path for path in found if any(map(_has_text, lists[path]))] or found
    if len(found) > 1:
        names = " or ".join(repr(".".join(path)) for path in found[:10])
        raise InputError(f"{source}: the reviews could be under {names}. Name one with --sheet.")
    return next(iter(found), None)


def items_at(entry: Any, path: KeyPath) -> list[Any]:
    for key in path:
        entry = entry.get(key) if isinstance(entry, dict) else None
    return list_items(entry) or ([entry] if entry else [])


def _reviews_in(entry: Any, path: KeyPath) -> Iterator[Any]:
    """The reviews of a shop or a page, each with the plain values of that, such as the shop's name."""
    if not isinstance(entry, dict):
        yield entry
        return
    plain = {key: value for key, value in _leaves("", entry, 2).items() if not isinstance(value, list | dict)}
    plain.pop(".".join(path), None)
    for item in items_at(entry, path):
        review = item if isinstance(item, dict) else {path[-1]: item}
        own = set(map(fold_name, review))
        shared = {key for key in plain if fold_name(key) in own or _SHARED_NAME.search(name_words(key))}
        yield {f"{PARENT}{key}" if key in shared else key: value for key, value in plain.items()} | review


def _holds_labels(key: str, objects: list[dict[str, Any]]) -> bool:
    """`{"food": "positive"}` stays one cell, which is read as opinions or as a set of labels."""
    values = [value for found in objects for value in found.values() if not isinstance(value, list)]
    return bool(_LABELS_NAME.fullmatch(name_words(key))) or all(map(is_verdict, filter(None, map(as_text, values))))


def _flattened(entry: Any, opened: set[str]) -> Any:
    """What Label Studio keeps under `data` are the user's own columns, which keep their names."""
    if not isinstance(entry, dict) or not opened:
        return entry
    record: dict[str, Any] = {}
    for key, value in entry.items():
        if key not in opened:
            record[key] = value
        elif key == "data" and isinstance(value, dict):
            record |= {f"data.{name}" if name in entry else name: cell for name, cell in value.items()}
        elif value:
            record |= _leaves(key, value)
    return record


def nested_table(source: str, values: Values, part: str | None = None) -> Table:
    """`part` names the list to read, where there are several."""
    sample = [value for _, value in islice(values(), SAMPLE) if isinstance(value, dict)]
    if path := review_list(source, sample, part):
        return nested_table(source, lambda: ((n, one) for n, entry in values() for one in _reviews_in(entry, path)))
    objects: dict[str, list[dict[str, Any]]] = {}
    for entry in sample:
        for key, value in entry.items():
            if isinstance(value := _merged(value), dict):
                objects.setdefault(key, []).append(value)
    opened = {
        key for key, found in objects.items() if not _holds_labels(key, found) and not any(map(list_items, found))
    }
    return record_table(source, lambda: ((number, _flattened(entry, opened)) for number, entry in values()))


def unnested(table: Table, part: str | None) -> Table:
    """The table itself, unless its reviews are in cells that hold lists or objects, or spell them out."""
    sample = [cells for _, cells in islice(table.rows(), SAMPLE)]
    nested = set()
    for index, name in enumerate(table.columns):
        if text_hint(name) >= Hint.LIKELY or _LIST_NAME.search(name_words(name)):
            values = [written_value(cells[index]) for cells in sample if cells[index]]
            structures = [value for value in values if isinstance(value, list | dict)]
            if len(structures) > len(values) / 2 and _holds_prose(structures):
                nested.add(index)

    def records() -> Iterator[tuple[int, Any]]:
        for number, cells in table.rows():
            values = (written_value(cell) if index in nested else cell for index, cell in enumerate(cells))
            yield number, dict(zip(table.columns, values, strict=True))

    return nested_table(table.source, records, part) if nested else table
