"""The opinions in one cell, as records. A record's fields have names, or else positions from 1."""

import re
from collections.abc import Callable
from typing import Any

from aspectkit.features.corpora._lists import as_list, span_labels, split_cell, structure
from aspectkit.features.tables._table import as_text

Record = dict[str, Any]
CellReader = Callable[[Any], list[Record]]

_BRACKETED = re.compile(r"[{(]([^{}()]*)[})]")
_BETWEEN_BRACKETS = " \t\r\n;；,，|[]"
_MARKS = "#:：=,，|("
_WORD_MARKS = "_- "
_LONGEST_TAG = 200


def _numbered(*fields: Any) -> Record:
    return {str(position): field for position, field in enumerate(fields, 1)}


def tuples(cell: Any) -> list[Record]:
    """`[["food", "positive"], ...]`, longer tuples, objects, or one object of parallel lists."""
    found = structure(cell)
    if found is None:
        return [_numbered(cell)]
    if isinstance(found, dict):
        return _object_records(found)
    return [_record(item) for item in found]


def _record(item: Any) -> Record:
    found = structure(item)
    if isinstance(found, dict):
        return {str(key): value for key, value in found.items()}
    return _numbered(item) if found is None else _numbered(*found)


def _object_records(found: dict[Any, Any]) -> list[Record]:
    lists = {str(key): as_list(value) for key, value in found.items() if not isinstance(value, str)}
    columns = {key: items for key, items in lists.items() if items is not None}
    if len(columns) < len(found) or len({len(items) for items in columns.values()}) > 1:
        return [_record(found)]
    return [dict(zip(columns, fields, strict=True)) for fields in zip(*columns.values(), strict=True)]


def mapping(cell: Any) -> list[Record]:
    """`{"food": "positive", "service": "negative"}`. A value may be a list of polarities."""
    found = structure(cell)
    if not isinstance(found, dict):
        return [_numbered(cell)]
    given = {aspect: value for aspect, value in found.items() if as_text(value).strip()}
    return [_numbered(aspect, polarity) for aspect, value in given.items() for polarity in split_cell(value, "")]


def tags(cell: Any, separators: str, spaced: bool = False) -> list[Record]:
    """`food:positive; service:negative` or `{FOOD#Positive};{SERVICE#Negative}`, in a string or a list.

    With `spaced`, a tag may also be `food_positive`, `food-positive` or `food positive`.
    """
    items = _bracketed(cell) or split_cell(cell, separators)
    found = [as_text(label).strip() for item in items for label in span_labels(item)]
    return [_tag_record(tag, spaced) for tag in found if tag]


def _bracketed(cell: Any) -> list[str]:
    if not isinstance(cell, str) or isinstance(structure(cell), dict):
        return []
    outside = _BRACKETED.sub("", cell)
    return [] if outside.strip(_BETWEEN_BRACKETS) else _BRACKETED.findall(cell)


def _tag_record(tag: str, spaced: bool) -> Record:
    """The polarity follows the last mark, as an aspect's own name may hold marks: `FOOD#QUALITY#positive`."""
    if len(tag) > _LONGEST_TAG:
        return _numbered(tag)
    marks = _MARKS + _WORD_MARKS if spaced else _MARKS
    cut = max(tag.rfind(mark) for mark in marks)
    if cut > 0 and tag[cut] == "-" and tag[cut - 1] in marks:  # the minus of -1
        cut -= 1
    if cut <= 0:
        return _numbered(tag)
    aspect = tag[:cut].strip().rstrip(marks).strip()
    polarity = tag[cut + 1 :].strip().removesuffix(")")
    return _numbered(aspect, polarity)
