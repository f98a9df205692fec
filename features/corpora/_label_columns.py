"""Where a table keeps its label sets, in one list column or in 0/1 columns, and how its cells spell them."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._aspect_columns import find_aspects
from aspectkit.features.corpora._label_words import KNOWN, flag_of, fold_label
from aspectkit.features.corpora._labelled import MAX_ASPECTS, Layout
from aspectkit.features.tables._columns import id_column, is_metadata_name, text_column
from aspectkit.features.tables._table import Table, as_text, fold_name
from aspectkit.features.tables._writers import guarded
from aspectkit.features.text._mentions import is_marked

LABELS, RANKED_COLUMN = "labels", "ranked"  # the columns that `predict` adds
_USUAL = re.compile(r"labels?|tags?|topics?|categor(y|ies)|types|terms|.*(标签|標籤|类别|類別|分类|主题|话题)")
_NOT_LABELS = re.compile(r"tokens|mentions|ranked|evidence|attention|.*_gold(_\d+)?")
_SEPARATORS = (";；", "|", "\n", "、", ",，")  # the first kind that a column holds is the one that it uses
_SPACES = " \t\u3000"
_WRITTEN_LIST = re.compile(r"""\[.*\]|[({]['"].*[)}]|\(\)""", re.DOTALL)
_PRINTED_ARRAY = re.compile(r"\[('[^']*'\s+)+'[^']*'\]")
_LISTS = (list, tuple, set, frozenset, np.ndarray)


def as_list(cell: Any) -> list[Any] | None:
    """A list, or one written out as JSON, as Python or NumPy prints it, or as `[a, b]`."""
    if isinstance(cell, _LISTS):
        return sorted(cell, key=str) if isinstance(cell, set | frozenset) else list(cell)
    if not isinstance(cell, str) or not _WRITTEN_LIST.fullmatch(text := cell.strip()):
        return None
    if _PRINTED_ARRAY.fullmatch(text):  # Python would join these words into one
        return re.findall(r"'([^']*)'", text)
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(found := parse(text), _LISTS):
                return as_list(found)
    return re.split("[,，]", text[1:-1]) if re.fullmatch(r"\[[^][]*\]", text) else None


def find_separators(cells: Iterable[Any]) -> str:
    """A space counts only where it parts labels that also stand alone, and leaves no more distinct ones."""
    texts = {cell.strip() for cell in cells if isinstance(cell, str) and as_list(cell) is None} - {""}
    for marks in _SEPARATORS:
        if any(mark in text for text in texts for mark in marks):
            return marks
    parted = Counter(word for text in texts if len(words := text.split()) > 1 for word in words)
    distinct = len(set(parted) | {text for text in texts if len(text.split()) == 1})
    return _SPACES if distinct <= len(texts) and not texts.isdisjoint(parted) else ""


def split_cell(cell: Any, separators: str) -> list[Any]:
    if (found := as_list(cell)) is not None:
        return found
    if isinstance(cell, str) and separators:
        return re.split(f"[{re.escape(separators)}]", cell)
    return [cell]


def joined(labels: Sequence[str]) -> str:
    """A label set for a spreadsheet's cell. It is JSON only where `a; b` could be misread."""
    text = "; ".join(labels)
    plain = guarded(text) == text and not text.startswith("[") and not any(";" in label for label in labels)
    return text if plain else json.dumps(labels, ensure_ascii=False)


def _list_column(table: Table, free: list[int]) -> int | None:
    listed = [i for i in free if any(table.sample[i]) and all(as_list(c) is not None for c in table.sample[i] if c)]
    named = [index for index in free if _USUAL.fullmatch(fold_name(table.columns[index]))]
    found = [index for index in listed if index in named] or listed or named
    return table.find(LABELS) if table.find(LABELS) in found else found[0] if len(found) == 1 else None


def _has_sets(cells: Sequence[str]) -> bool:
    """Whether the cells combine labels, or are each one class with a long name, such as "very good"."""
    separators = find_separators(cells).strip(_SPACES)
    sets = {frozenset(as_text(label).strip() for label in split_cell(cell, separators)) for cell in cells}
    shared = Counter(label for labels in sets for label in labels)
    return any(as_list(cell) is not None for cell in cells) or max(shared.values(), default=0) > 1


def _has_verdicts(cells: Sequence[str]) -> bool:
    return sum(fold_label(cell) in KNOWN for cell in cells) > sum(map(bool, cells)) / 2


def _is_mostly_flags(cells: Counter[str]) -> bool:
    """A rare stranger is a slip, which reading will point out. A verdict, however rare, makes the column an aspect."""
    strangers = [cell for cell in cells if flag_of(cell) is None]
    filled = sum(count for cell, count in cells.items() if cell.strip())
    return sum(cells[cell] for cell in strangers) < filled / 10 and not any(fold_label(c) in KNOWN for c in strangers)


def _flag_columns(table: Table, free: list[int]) -> list[int]:
    counts: dict[int, Counter[str]] = {i: Counter() for i in free if not is_metadata_name(table.columns[i])}
    for _, cells in table.rows():
        for index, found in counts.items():
            found[as_text(cells[index])] += 1
    return [index for index, found in counts.items() if _is_mostly_flags(found)]


def find_label_columns(table: Table, layout: Layout) -> tuple[str, ...]:
    """The list column, or the 0/1 columns; or nothing, if the table is to be read as aspects."""
    if layout.labels and (layout.aspects or layout.classes):
        raise InputError("--labels is for label sets, and --aspects and --classes are for aspects. Give one kind.")
    if layout.labels or layout.aspects or layout.classes or table.sparse:
        return tuple(layout.labels or ())
    taken, marked = {id_column(table, layout.id_column)}, False
    with suppress(InputError):
        taken.add(text := text_column(table, layout.text_column))
        marked = all(map(is_marked, table.sample[text]))
    names, prefers = table.columns, layout.prefer == "labels"
    free = [i for i, name in enumerate(names) if i not in taken and not _NOT_LABELS.fullmatch(fold_name(name))]
    listed = _list_column(table, free)
    if listed is None and not prefers and len(free) <= MAX_ASPECTS:
        return ()
    aspects: set[int] = set()
    with suppress(InputError):
        aspects = set(map(table.index, find_aspects(table, taken)))
    if listed is not None:
        # One column of a few words that are no verdicts, such as a site's name, is no rival to sets named `labels`.
        alone = aspects == {listed} or (
            len(aspects) == 1 and listed == table.find(LABELS) and not _has_verdicts(table.sample[min(aspects)])
        )
        if marked or not aspects or (prefers and alone) or ((prefers or alone) and _has_sets(table.sample[listed])):
            return (names[listed],)
    flags = _flag_columns(table, free) if prefers or len(aspects) > MAX_ASPECTS else []
    return tuple(names[index] for index in flags) if len(flags) > 1 and aspects <= set(flags) else ()
