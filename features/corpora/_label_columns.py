"""Where a table keeps its label sets: in one column of lists, or in 0/1 columns."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from aspectkit.errors import InputError
from aspectkit.features.corpora._aspect_columns import find_aspects
from aspectkit.features.corpora._candidates import (
    MAX_ASPECTS,
    count_labels,
    free_columns,
    is_bookkeeping_name,
    is_output_name,
)
from aspectkit.features.corpora._label_words import KNOWN, flag_of, fold_label
from aspectkit.features.corpora._layout import Layout
from aspectkit.features.corpora._lists import SPACES, as_list, find_separators, multi_hot, split_cell
from aspectkit.features.corpora._opinion_layouts import find_opinions
from aspectkit.features.tables._columns import id_column, text_column
from aspectkit.features.tables._table import Table, as_text, fold_name
from aspectkit.features.tables._writers import guarded
from aspectkit.features.text._mentions import is_marked

LABELS, RANKED_COLUMN = "labels", "ranked"  # the columns that `predict` adds
_USUAL = re.compile(
    r"labels?|tags?|topics?|categor(y|ies)|types|terms|accept|cats|.*(标签|標籤|类别|類別|分类|主题|话题)"
)


def joined(labels: Sequence[str]) -> str:
    """A label set for a spreadsheet's cell. It is JSON only where `a; b` could be misread."""
    text = "; ".join(labels)
    plain = guarded(text) == text and not text.startswith("[") and not any(";" in label for label in labels)
    return text if plain else json.dumps(labels, ensure_ascii=False)


def _list_column(table: Table, free: list[int], plain: list[int]) -> int | None:
    listed = [index for index in free if _holds_lists(table.sample[index])]
    named = [index for index in free if _USUAL.fullmatch(fold_name(table.columns[index]))]
    found = [index for index in listed if index in named] or listed or named
    if table.find(LABELS) in found:
        return table.find(LABELS)
    if len(found) > 1:
        found = [index for index in found if _has_sets(table.sample[index])]
    if len(found) != 1:  # then any column with cells such as `taste; wait`, whatever its name
        found = [i for i in plain if not _has_verdicts(table.sample[i]) and _combines_labels(table.sample[i])]
    return found[0] if len(found) == 1 else None


def _holds_lists(cells: Sequence[str]) -> bool:
    """Label Studio writes a single choice bare, and several as an object."""
    filled = [cell for cell in cells if cell]
    if any(cell.startswith('{"choices"') for cell in filled):
        return True
    return bool(filled) and all(as_list(cell) is not None for cell in filled)


def _sets_in(cells: Sequence[str]) -> list[frozenset[str]]:
    separators = find_separators(cells).strip(SPACES)
    return [frozenset(as_text(label).strip() for label in split_cell(cell, separators)) for cell in cells]


def _has_sets(cells: Sequence[str]) -> bool:
    """Whether the cells combine labels, or are each one class with a long name, such as "very good"."""
    if any(len(multi_hot(cell)) > 2 and cell.startswith("0") for cell in cells):
        return True
    sets = set(_sets_in(cells))
    shared = Counter(label for labels in sets for label in labels)
    return any(as_list(cell) is not None for cell in cells) or max(shared.values(), default=0) > 1


def _combines_labels(cells: Sequence[str]) -> bool:
    """Whether most of the items that the cells join also stand alone, as labels do and clauses do not."""
    sets = [labels - {""} for labels in _sets_in(cells)]
    alone = {label for labels in sets if len(labels) == 1 for label in labels}
    combined = [label for labels in sets if len(labels) > 1 for label in labels]
    return sum(label in alone for label in combined) > len(combined) / 2


def _has_verdicts(cells: Sequence[str]) -> bool:
    return sum(fold_label(cell) in KNOWN for cell in cells) > sum(map(bool, cells)) / 2


def _is_mostly_flags(cells: Counter[str]) -> bool:
    """A rare stranger is a slip, which reading will point out. A verdict, however rare, makes the column an aspect."""
    strangers = [cell for cell in cells if flag_of(cell) is None]
    filled = sum(count for cell, count in cells.items() if cell.strip())
    return sum(cells[cell] for cell in strangers) < filled / 10 and not any(fold_label(c) in KNOWN for c in strangers)


def find_label_columns(table: Table, layout: Layout) -> tuple[str, ...]:
    """The list column, or the 0/1 columns; or nothing, if the table is to be read as aspects."""
    if layout.labels and (layout.aspects or layout.classes):
        raise InputError("--labels is for label sets, and --aspects and --classes are for aspects. Give one kind.")
    if layout.labels or layout.aspects or layout.classes:
        return tuple(layout.labels or ())
    text = None
    with suppress(InputError):
        text = text_column(table, layout.text_column)
    marked = text is not None and all(map(is_marked, table.sample[text]))
    prefers = layout.prefer == "labels"
    if not prefers and not marked and find_opinions(table, text, layout):
        return ()
    names = table.columns
    taken = {text, id_column(table, layout.id_column)}
    free = [index for index in free_columns(table, taken) if not is_output_name(names[index])]
    plain = [index for index in free if not is_bookkeeping_name(names[index])]
    listed = _list_column(table, free, plain)
    if listed is None and not prefers and len(free) <= MAX_ASPECTS:
        return ()
    aspects: set[int] = set()
    with suppress(InputError):
        aspects = set(map(table.index, find_aspects(table, taken)))
    if listed is not None and (marked or _beats_aspects(table, listed, aspects, prefers)):
        return (names[listed],)
    counts = count_labels(table, plain) if prefers or len(aspects) > MAX_ASPECTS else {}
    flags = [index for index, found in counts.items() if _is_mostly_flags(found)]
    return tuple(names[index] for index in flags) if len(flags) > 1 and aspects <= set(flags) else ()


def _beats_aspects(table: Table, listed: int, aspects: set[int], prefers: bool) -> bool:
    if not aspects:
        return True
    # One column of a few words that are no verdicts, such as a site's name, is no rival to sets named `labels`.
    weak = len(aspects) == 1 and listed == table.find(LABELS) and not _has_verdicts(table.sample[min(aspects)])
    alone = weak or aspects == {listed}
    if prefers and alone:
        return True
    return (prefers or alone) and _has_sets(table.sample[listed])
