"""Which columns of a labelled table are aspects."""

import re
from collections import Counter

from aspectkit.errors import InputError
from aspectkit.features.corpora._candidates import (
    MAX_CLASSES,
    Counts,
    count_labels,
    free_columns,
    is_bookkeeping_name,
    is_polarity_name,
    is_rating_name,
)
from aspectkit.features.corpora._label_words import (
    KNOWN,
    fold_label,
    holds_polarities,
    is_absent,
    is_flag,
    notation,
    share_among,
)
from aspectkit.features.labels._schema import OFFICIAL
from aspectkit.features.tables._table import Table, fold_name

_DATE = re.compile(r"\d{4}[-/.年]\d.*")
_ROWS_TO_TELL_A_FLAG = 30
_RUNNERS_UP = 3


def find_aspects(table: Table, taken: set[int | None]) -> tuple[str, ...]:
    return choose_aspects(table, taken)[0]


def choose_aspects(table: Table, taken: set[int | None]) -> tuple[tuple[str, ...], list[str]]:
    """The columns that share a small set of labels, and a description of each runner-up. `taken` are left out."""
    names = table.columns
    official = {index for index, name in enumerate(names) if fold_name(name) in OFFICIAL.aspects}
    if len(official) == len(OFFICIAL.aspects):
        return OFFICIAL.aspects, []
    counts = count_labels(table, free_columns(table, taken))
    counts = _without_copied_gold(table, counts)
    filled = {index: found for index, found in counts.items() if set(found) - {""}}
    doubted = {index: found for index, found in filled.items() if is_bookkeeping_name(names[index])}
    plain = {index: found for index, found in filled.items() if index not in doubted}

    chosen = _leading_columns(table, plain, doubted)
    labels = {label for index in chosen for label in counts[index]}
    chosen |= {index for index, found in plain.items() if _is_alike(found, labels)}
    chosen |= {index for index, found in doubted.items() if _overrules_its_name(names[index], found, labels)}
    chosen |= official
    if not chosen:
        raise InputError(
            f"{table.source}: no column looks like labels, or several unlike ones do. Name them with --aspects, or "
            f"with --labels for label sets. The columns are {', '.join(names)}."
        )
    if unnamed := [index + 1 for index in sorted(chosen) if not names[index]]:
        raise InputError(
            f"{table.source}: column {unnamed[0]} holds labels and has no name. If the header takes two rows, join "
            "them into one, with a name for each aspect. Or name the aspects with --aspects."
        )
    # An empty column in the midst of the aspects is an aspect that nobody mentioned.
    midst = range(min(chosen), max(chosen))
    empty = counts.keys() - filled.keys()
    chosen |= {index for index in empty if index in midst and not is_bookkeeping_name(names[index])}

    aspects = tuple(fold_name(names[index]) if index in official else names[index] for index in sorted(chosen))
    others = {index: found for index, found in filled.items() if index not in chosen}
    return aspects, _runners_up(table, others, labels)


def _without_copied_gold(table: Table, counts: Counts) -> Counts:
    """Predictions for a long table keep its polarity column, beside a column that names the new columns."""
    names = {fold_label(name) for name in table.columns}
    for index, found in counts.items():
        if not holds_polarities(found) and share_among(found, names - {fold_label(table.columns[index])}) > 0.5:
            return {other: counts[other] for other in counts if not is_polarity_name(table.columns[other])}
    return counts


def _leading_columns(table: Table, plain: Counts, doubted: Counts) -> set[int]:
    """The columns that say which labels this table uses. The names of the `doubted` ones speak against them."""
    if chosen := _polarity_columns(table, plain):
        return chosen
    unrated = {index: found for index, found in doubted.items() if not is_rating_name(table.columns[index])}
    if len(chosen := _polarity_columns(table, unrated)) > 1:  # such as food_score and service_score
        return chosen
    return _coded_columns(table, plain) or _own_label_columns(plain)


def _polarity_columns(table: Table, counts: Counts) -> set[int]:
    """Columns of known labels. Where some hold words and some numbers, the larger kind."""
    worded = {index for index, found in counts.items() if notation(found) == "words"}
    signed = {index for index, found in counts.items() if notation(found) == "signed"}
    if signed:
        labels = {label for index in signed for label in counts[index]}
        signed |= {index for index, found in counts.items() if _is_never_negative(found, labels)}
    if worded and len(worded) == len(signed):
        raise _two_readings(table, worded, signed)
    return max(worded, signed, key=len)


def _is_never_negative(found: Counter[str], labels: set[str]) -> bool:
    """An aspect that nobody criticised, unlike a flag, a count of votes or an annotator's number."""
    if notation(found) != "unsigned" or _is_plain_flag(found):
        return False
    strangers = sum(count for label, count in found.items() if label and label not in labels and label not in KNOWN)
    slips = max(1, (found.total() - found[""]) / 10) if "" in found else 0
    return strangers <= slips


def _is_plain_flag(found: Counter[str]) -> bool:
    """Always 0 or 1, as a column "member" is."""
    return is_flag(set(found)) and "" not in found and found.total() >= _ROWS_TO_TELL_A_FLAG


def _coded_columns(table: Table, counts: Counts) -> set[int]:
    """Columns of 0, 1 and perhaps a few higher numbers."""
    unsigned = {index for index, found in counts.items() if notation(found) == "unsigned"}
    flags = {index for index in unsigned if _is_plain_flag(counts[index])}
    coded = unsigned - flags
    if not coded or len(flags) < max(2, len(coded)):
        return coded
    if all(share_among(counts[index], {"0", "1"}) >= 0.9 for index in coded):
        return unsigned
    raise _two_readings(table, flags, coded)


def _own_label_columns(counts: Counts) -> set[int]:
    """The largest group of columns with the same few words, or the only column that has few words."""
    few = {index: found for index, found in counts.items() if _has_few_words(found)}
    vocabularies = dict.fromkeys(map(frozenset, few.values()))
    groups = [{index for index in few if share_among(few[index], words) > 0.5} for words in vocabularies]
    largest = max(groups, key=len, default=set())
    return largest if len(largest) > 1 or len(few) == 1 else set()


def _has_few_words(found: Counter[str]) -> bool:
    classes = [label for label in found if label and not is_absent(label)]
    if len(classes) > MAX_CLASSES or not 1 < len(found) <= found.total() / 2:
        return False
    return all(len(label) <= 30 and not _DATE.fullmatch(label) for label in found)


def _is_alike(found: Counter[str], labels: set[str]) -> bool:
    if len(found) < 2 or share_among(found, labels) <= 0.5:
        return False
    if is_flag(set(found)) and "" not in found:
        return is_flag(labels)
    is_count = all(label.isdigit() for label in found)
    return not (is_count and labels & {"-1", "-2"}) or set(found) <= labels


def _overrules_its_name(name: str, found: Counter[str], labels: set[str]) -> bool:
    """A column called "restaurant" or "brand" is an aspect if it holds the same label words as the aspects do."""
    if is_rating_name(name) and not any(map(is_absent, found)):
        return False  # a verdict on every review as a whole
    telling = {label for label in found if not label.isdigit() and (label == "-2" or not is_absent(label))}
    return bool(telling) and not is_flag(telling) and share_among(found, labels) >= 0.9


def _runners_up(table: Table, others: Counts, labels: set[str]) -> list[str]:
    near = [index for index, found in others.items() if _has_few_words(found)]
    near.sort(key=lambda index: (-share_among(others[index], labels | KNOWN.keys()), table.columns[index]))
    described = []
    for index in near[:_RUNNERS_UP]:
        values = [label or "blank" for label, _ in others[index].most_common()]
        more = ", ..." if len(values) > 4 else ""
        described.append(f"{table.columns[index]!r} ({', '.join(values[:4])}{more})")
    return described


def _two_readings(table: Table, first: set[int], second: set[int]) -> InputError:
    one = ",".join(table.columns[index] for index in sorted(first))
    other = ",".join(table.columns[index] for index in sorted(second))
    return InputError(
        f"{table.source}: the aspects could be {one} or {other}, whose labels are written differently. "
        "Name the aspects with --aspects."
    )
