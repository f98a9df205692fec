"""Which columns of a labelled table are aspects."""

import re
from collections import Counter

from aspectkit.errors import InputError
from aspectkit.features.corpora._label_words import KNOWN, fold_label, is_flag, is_number
from aspectkit.features.labels._schema import NOT_MENTIONED, OFFICIAL
from aspectkit.features.tables._columns import is_metadata_name
from aspectkit.features.tables._table import Table, as_text, fold_name

MAX_CLASSES = 20
SUGGESTIONS = "suggested_labels"  # marks a workbook from `suggest`
_ADDED = re.compile(r"(.+)_(gold(_\d+)?|evidence(_start|_end)?|p_.+)")
_DATE = re.compile(r"\d{4}[-/.年]\d.*")


def _share(counts: Counter[str], labels: set[str]) -> float:
    """How many of a column's filled cells are among `labels`."""
    return sum(counts[label] for label in labels if label) / max(counts.total() - counts[""], 1)


def _count_labels(table: Table, columns: list[int]) -> dict[int, Counter[str]]:
    """Columns with too many different cells to be labels drop out on the way."""
    counts: dict[int, Counter[str]] = {index: Counter() for index in columns}
    for _, cells in table.rows():
        for index, found in list(counts.items()):
            found[fold_label(as_text(cells[index])[:100])] += 1
            if len(found) > 3 * MAX_CLASSES:
                del counts[index]
    return counts


def find_aspects(table: Table, taken: set[int | None]) -> tuple[str, ...]:
    """The columns that share a small set of label words. `taken` are the review and id columns."""
    names = table.columns
    official = {fold_name(name) for name in names} & set(OFFICIAL.aspects)
    if len(official) == len(OFFICIAL.aspects):
        return OFFICIAL.aspects
    if table.sparse:
        return names[1:]
    added = {name for name in names if (match := _ADDED.fullmatch(name)) and match[1] in names} | {SUGGESTIONS}
    free = [i for i, name in enumerate(names) if i not in taken and name not in added and not is_metadata_name(name)]
    counts = _count_labels(table, free)
    filled = {index: found for index, found in counts.items() if set(found) - {""}}
    chosen = _sentiment_columns(filled) or _own_label_columns(filled)
    labels = {label for index in chosen for label in counts[index]}
    chosen |= {index for index in filled if len(filled[index]) > 1 and _is_alike(filled[index], labels)}
    chosen |= {index for index, name in enumerate(names) if fold_name(name) in official}
    if not chosen:
        raise InputError(
            f"{table.source}: no column looks like labels, or several unlike ones do. Name them with --aspects, or "
            f"with --labels for label sets. The columns are {', '.join(names)}."
        )
    # An empty column in the midst of the aspects is an aspect that nobody mentioned.
    chosen |= {index for index in counts if index not in filled and min(chosen) < index < max(chosen)}
    return tuple(fold_name(names[i]) if fold_name(names[i]) in official else names[i] for i in sorted(chosen))


def _is_alike(found: Counter[str], labels: set[str]) -> bool:
    return _share(found, labels) > 0.5 and not (is_flag(set(found)) and "" not in found and not is_flag(labels))


def _sentiment_columns(counts: dict[int, Counter[str]]) -> set[int]:
    """Columns of known label words; where some hold words and some numbers, the larger kind."""
    known = {index: found for index, found in counts.items() if _share(found, set(KNOWN)) >= 0.7}
    # Beside real sentiment columns, one that is always 0 or 1 is a flag such as "member".
    flags = {index for index, found in known.items() if is_flag(set(found)) and "" not in found and found.total() >= 30}
    telling = {
        index: {label for label in found if label in KNOWN and (is_number(label) or KNOWN[label] != NOT_MENTIONED)}
        for index, found in known.items()
        if index not in flags
    }
    numeric = {index for index, labels in telling.items() if labels and all(map(is_number, labels))}
    worded = {index for index, labels in telling.items() if labels} - numeric
    return max(worded, numeric, key=len)


def _own_label_columns(counts: dict[int, Counter[str]]) -> set[int]:
    """The largest group of columns with the same few words, or the only column that has few words."""
    few = {
        index: found
        for index, found in counts.items()
        if 1 < len(found) <= min(MAX_CLASSES, found.total() / 2)
        and all(len(label) <= 30 and not _DATE.fullmatch(label) for label in found)
    }
    groups = [{other for other in few if _share(few[other], set(found)) > 0.5} for found in few.values()]
    largest = max(groups, key=len, default=set())
    return largest if len(largest) > 1 or len(few) == 1 else set()
