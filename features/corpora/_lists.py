"""How a cell spells a list: as JSON or Python does, with separators, or as a labelling tool exports it."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from aspectkit.features.tables._table import as_text, unguarded, written_value

SPACES = " \t\u3000"
_SEPARATORS = (";；", "|", "\n", "、", ",，")  # the first kind that a column holds is the one that it uses
_INSIDE_LABELS_TOO = (SPACES, "#")
_WRITTEN_LIST = re.compile(r"""\[.*\]|[({]['"].*[)}]|\(\(.*\)|\(\)|\{\}""", re.DOTALL)
_PRINTED_ARRAY = re.compile(r"\[('[^']*'\s+)+'[^']*'\]")
LISTS = (list, tuple, set, frozenset, np.ndarray)
_CHOICES = ("choices", "labels")  # Label Studio's keys
_MARKS = dict.fromkeys(("1", "1.", "1.0", "true"), True) | dict.fromkeys(("0", "0.", "0.0", "false"), False)


def structure(cell: Any) -> list[Any] | dict[Any, Any] | None:
    """A list or a mapping, or one written out as JSON, as Python or NumPy prints it, or as `[a, b]`."""
    if isinstance(cell, dict):
        return cell
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    if isinstance(cell, np.ndarray):
        return structure(cell.tolist())
    if isinstance(cell, list | tuple):
        return list(cell)
    if not isinstance(cell, str) or not _WRITTEN_LIST.fullmatch(text := cell.strip()):
        return None
    if _PRINTED_ARRAY.fullmatch(text):  # Python would join these words into one
        return re.findall(r"'([^']*)'", text)
    if isinstance(found := written_value(text), list | dict):
        return found
    return re.split("[,，]", text[1:-1]) if re.fullmatch(r"\[[^][]*\]", text) else None


def as_list(cell: Any) -> list[Any] | None:
    """The items of a list, Label Studio's choices, or the keys that are set in a mapping such as spaCy's `cats`."""
    found = structure(cell)
    if not isinstance(found, dict):
        return found
    for key in _CHOICES:
        if isinstance(found.get(key), LISTS):
            return as_list(found[key])
    if all(isinstance(value, int | float) and value in (0, 1) for value in found.values()):
        return [key for key, value in found.items() if value]
    return None


def _plain_texts(cells: Iterable[Any]) -> set[str]:
    texts = {cell.strip() for cell in cells if isinstance(cell, str)}
    return {text for text in texts if text and as_list(text) is None}


def plain_separators(cells: Iterable[Any]) -> str:
    """The marks that part the items of these cells, among those that are seldom part of a label."""
    texts = _plain_texts(cells)
    for marks in _SEPARATORS:
        if any(mark in text for text in texts for mark in marks):
            return marks
    return ""


def find_separators(cells: Iterable[Any]) -> str:
    """A space or `#` counts only where it parts labels that also stand alone, and leaves no more distinct ones."""
    texts = _plain_texts(cells)
    if marks := plain_separators(texts):
        return marks
    distinct = {}
    for marks in _INSIDE_LABELS_TOO:
        pieces = [set(split_cell(text, marks)) - {""} for text in texts]
        parted = {piece for found in pieces if len(found) > 1 for piece in found}
        labels = set().union(*pieces)
        if len(labels) <= len(texts) and not texts.isdisjoint(parted):
            distinct[marks] = len(labels)
    return min(distinct, key=distinct.__getitem__, default="")


def split_cell(cell: Any, separators: str) -> list[Any]:
    if (found := as_list(cell)) is not None:
        return found
    if isinstance(cell, str) and separators:
        return re.split(f"[{re.escape(separators)}]", cell)
    return [cell]


def items_of(cell: Any, separators: str) -> list[Any]:
    """As `split_cell`, but a blank cell has no item, and a separator at the end adds none."""
    items = split_cell(cell, separators)
    if as_list(cell) is None and not as_text(items[-1]).strip():
        return items[:-1]
    return items


def item_text(item: Any) -> str:
    """An item as a name. An escape in a written list may have left half an emoji, which no file can hold."""
    text = as_text(item).encode(errors="replace").decode()
    return unguarded(unicodedata.normalize("NFC", text).strip())


def span_labels(item: Any) -> list[Any]:
    """The labels of a marked span, doccano's `[start, end, label]` or Label Studio's object. Else the item itself."""
    if isinstance(item, dict) and {"start", "end"} <= item.keys():
        labels = item.get("labels", item.get("label", item))
        return labels if isinstance(labels, list) else [labels]
    if isinstance(item, list | tuple) and [type(part) for part in item] == [int, int, str]:
        return [item[2]]
    return [item]


def multi_hot(cell: Any) -> list[bool]:
    """The marks in `[1, 0, 0]`, `[1. 0. 0.]`, `1 0 0` or `100`. Any other cell has none."""
    text = as_text(cell).strip().strip("[]()").lower()
    words = list(text) if text.isdecimal() else re.findall(r"""[^\s,;|'"]+""", text)
    if len(words) < 2 or not all(word in _MARKS for word in words):
        return []
    return [_MARKS[word] for word in words]
