"""Labels as people type them, and the classes that they stand for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from aspectkit.features.labels._schema import (
    MEANINGS,
    NEGATIVE,
    NEUTRAL,
    NOT_MENTIONED,
    OFFICIAL,
    POSITIVE,
    UNKNOWN,
    AspectSchema,
)
from aspectkit.features.tables._table import unguarded
from aspectkit.features.text._text import normalise

_SPELLINGS = {
    NOT_MENTIONED: "-2|未提及|未提到|没提到|没有提及|未涉及|不涉及|无|"
    "not mentioned|unmentioned|none|absent|n/a|na|null|nan|-|/",
    NEGATIVE: "-1|差评|负面|负向|负|消极|差|不好|不满|不满意|negative|neg|bad",
    NEUTRAL: "0|中评|中性|中立|中|一般|neutral|neu|ok",
    POSITIVE: "1|好评|正面|正向|正|积极|好|满意|positive|pos|good",
}
KNOWN = {word: meaning for meaning, words in _SPELLINGS.items() for word in words.split("|")}
# Praise and complaint at once. It is a class of its own, however rare.
CONFLICT = {"conflict", "conflicted", "conflicting", "mixed", "矛盾", "冲突", "褒贬不一"}
_ALL_KNOWN = KNOWN.keys() | CONFLICT
_NO = {"0", "no", "n", "false", "否"}
YES = {"1", "yes", "y", "true", "是", "有", "x", "√", "✓"}
_NUMBER = re.compile(r"[+-]?\d{1,9}([.,]0*)?")
_SHEET_ERROR = re.compile(r"#(REF!|N/A|VALUE!|DIV/0!|NAME\?|NULL!|NUM!|SPILL!|CALC!|ERROR!)|Err:\d{3}", re.IGNORECASE)


@lru_cache(maxsize=4096)
def fold_label(word: str) -> str:
    """One spelling for `1.0`, `+1` and `１`, for `−1` and `-1`, and for letter case and script."""
    word = re.sub("[−–—‐]", "-", unicodedata.normalize("NFKC", word)).strip().removeprefix("'")
    if _NUMBER.fullmatch(word):
        return str(int(re.split("[.,]", word)[0]))
    return " ".join(normalise(" ".join(word.replace("_", " ").split()).replace(" ", "_")).lower().split("_")).strip()


def is_number(label: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", label))


def is_sheet_error(cell: str) -> bool:
    """What a spreadsheet shows where a formula has failed."""
    return bool(_SHEET_ERROR.fullmatch(cell.strip()))


def is_absent(label: str) -> bool:
    """Whether a folded label is a blank, or a word for "not mentioned"."""
    return not label or KNOWN.get(label) == NOT_MENTIONED


def is_polarity(label: str) -> bool:
    """Whether a folded label is a known word or number, other than those for "not mentioned"."""
    return label in CONFLICT or KNOWN.get(label, NOT_MENTIONED) != NOT_MENTIONED


def share_among(counts: Counter[str], labels: Container[str]) -> float:
    """The share of a column's filled cells that are among `labels`."""
    filled = counts.total() - counts[""]
    among = sum(count for label, count in counts.items() if label and label in labels)
    return among / max(filled, 1)


def notation(counts: Counter[str]) -> Literal["words", "signed", "unsigned"] | None:
    """How a column writes known labels, if it does. Numbers without a minus may as well be counts or flags."""
    if share_among(counts, _ALL_KNOWN) < 0.7:
        return None
    if any(is_polarity(label) and not is_number(label) for label in counts):
        return "words"
    if "-1" in counts or "-2" in counts:
        return "signed"
    return "unsigned" if "0" in counts or "1" in counts else None


def holds_polarities(counts: Counter[str]) -> bool:
    return notation(counts) in ("words", "signed")


def is_flag(labels: set[str]) -> bool:
    return labels - {""} <= _NO | YES


def flag_of(cell: str) -> bool | None:
    """Whether a cell of a 0/1 column is set, or None if it cannot be one. A dash or n/a is not set."""
    label = fold_label(cell)
    is_blank = KNOWN.get(label) == NOT_MENTIONED and not is_number(label)
    return label in YES if is_blank or is_flag({label}) else None


@dataclass(frozen=True)
class LabelMap:
    """`numbers` takes a folded label to its class. A label that it lacks is an error."""

    classes: tuple[str, ...]
    meanings: tuple[str, ...]
    numbers: dict[str, int]


def _guess_meanings(counts: Counter[str], official: bool) -> dict[str, str]:
    """A meaning for each folded label that counts as a class; "" for a class of the user's own."""
    labels = set(counts) - {""}
    if official and all(map(is_number, labels & KNOWN.keys())) and labels & KNOWN.keys():
        return {word: KNOWN[word] for word in OFFICIAL.classes}
    if is_flag(labels) and not (labels & {"0", "1"} and "" in counts and "0" in labels):
        return {label: NOT_MENTIONED if label in _NO else "" for label in labels}
    marks = {label: count for label, count in counts.items() if label and KNOWN.get(label) != NOT_MENTIONED}
    own = {label for label in marks if label not in KNOWN}
    if sum(marks[label] for label in own) < sum(marks.values()) / 4:
        # Among known labels, a rare stranger is a slip and a common one is a class.
        common = max(4, sum(marks.values()) / 50)
        own = {label for label in own if marks[label] >= common or label in CONFLICT}
    if any(map(is_number, own)):  # a scale of its own, such as 1 to 5, where 1 is no praise
        return {label: "" if is_number(label) else KNOWN.get(label, "") for label in labels & (own | KNOWN.keys())}
    return {label: KNOWN.get(label, "") for label in labels & (own | KNOWN.keys())}


def map_onto(schema: AspectSchema, given: Mapping[str, str] | None = None) -> LabelMap:
    """A model's own labels, and other words by their meanings. One that it has no class for, as "mixed", is unknown."""
    by_meaning = {meaning: number for number, meaning in enumerate(schema.meanings) if meaning}
    numbers = dict.fromkeys(CONFLICT, UNKNOWN)
    numbers |= {word: by_meaning[meaning] for word, meaning in KNOWN.items() if meaning in by_meaning}
    own = {fold_label(word): number for number, word in enumerate(schema.classes) if word}
    for word, meaning in (given or {}).items():
        own[fold_label(word)] = by_meaning.get(meaning, own.get(fold_label(word), UNKNOWN))
    return LabelMap(schema.classes, schema.meanings, numbers | own)


def map_labels(spellings: Counter[str], official: bool, given: Mapping[str, str] | None = None) -> LabelMap:
    """From the count of each spelling. Labels that mean the same are one class, named by the commonest of them."""
    counts: Counter[str] = Counter()
    shown: dict[str, str] = {}
    for spelling, count in spellings.most_common():
        if is_sheet_error(spelling):
            continue
        label = fold_label(spelling)
        counts[label] += count
        shown.setdefault(label, label if is_number(label) else unguarded(spelling.strip()))
    if given:
        meanings = {fold_label(word): "" if meaning == "other" else meaning for word, meaning in given.items()}
        shown = {fold_label(word): word for word in given} | shown
    else:
        meanings = _guess_meanings(counts, official)
    by_count = sorted(meanings, key=lambda label: (-counts[label], label))
    groups = [(meaning, [label for label in by_count if meanings[label] == meaning]) for meaning in MEANINGS]
    own = [label for label in meanings if not meanings[label]]
    own.sort(key=lambda label: (float(label) if is_number(label) else float("inf"), label))
    groups = [groups[0], *(group for group in groups[1:] if group[1]), *(("", [label]) for label in own)]
    return LabelMap(
        tuple(shown.get(labels[0], labels[0]) if labels else "" for _, labels in groups),
        tuple(meaning for meaning, _ in groups),
        {label: number for number, (_, labels) in enumerate(groups) for label in labels},
    )
