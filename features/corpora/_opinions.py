"""A table's opinions to one label for each review and aspect."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._candidates import MAX_ASPECTS, refuse_sheet_errors
from aspectkit.features.corpora._fields import OpinionLayout
from aspectkit.features.corpora._label_words import CONFLICT, LabelMap, fold_label, is_absent
from aspectkit.features.corpora._layout import Layout
from aspectkit.features.corpora._lists import item_text
from aspectkit.features.corpora._part import Encoded, Pair, Part
from aspectkit.features.corpora._records import Record
from aspectkit.features.corpora._reviews import LongRows, read_reviews
from aspectkit.features.labels._schema import ABSENT, NEGATIVE, NEUTRAL, OFFICIAL, POSITIVE, UNKNOWN
from aspectkit.features.tables._columns import id_column
from aspectkit.features.tables._table import Table, as_text, fold_name

_POLARITY_AS_ASPECT = re.compile(r"((polarity|sentiment)[_#:])?(positive|negative|neutral|conflict)")
_LONGEST_NAME = 100
_SHOWN = 3


@dataclass(frozen=True)
class Opinion:
    """`key` is the aspect's folded name. A malformed opinion has a `fault`, which says what was written."""

    row: int
    aspect: str
    key: str
    label: str
    fault: str = ""


@dataclass(frozen=True)
class OpinionPart(Part):
    """`opinions` has None for a review that nobody has labelled. `is_restricted` if the user named the aspects."""

    opinions: list[list[Opinion] | None]
    long: LongRows | None
    is_restricted: bool

    def spellings(self) -> Counter[str]:
        labels = Counter(opinion.label for opinion in _each(self.opinions) if not opinion.fault)
        labels[""] += 1  # an aspect without an opinion is as good as a blank
        return labels

    def encode(self, mapping: LabelMap, blank: str) -> Encoded:
        columns = {fold_name(aspect): column for column, aspect in enumerate(self.aspects)}
        numbers = {"": ABSENT if blank == "absent" else UNKNOWN} | mapping.numbers
        precedence = _precedence(mapping)
        labels = np.full((len(self.opinions), len(columns)), ABSENT, dtype=np.int64)
        surplus: set[Pair] = set()
        malformed: list[Opinion] = []
        disputed = 0
        for row, opinions in enumerate(self.opinions):
            votes: dict[str, Counter[int]] = {}
            for opinion in opinions or ():
                number = numbers.get(fold_label(opinion.label))
                if number is not None and not opinion.fault:
                    votes.setdefault(opinion.key, Counter())[number] += 1
                    continue
                malformed.append(opinion)
                if opinion.key and opinion.label:
                    surplus.add((row, opinion.key, opinion.label if number is None else number))
                if opinion.key in columns:
                    labels[row, columns[opinion.key]] = UNKNOWN
            if opinions is None or (not votes and any(not opinion.key for opinion in opinions)):
                labels[row] = UNKNOWN
            for key, counts in votes.items():
                stated = {number: count for number, count in counts.items() if number > ABSENT} or counts
                labels[row, columns[key]] = min(stated, key=lambda number: (-stated[number], precedence[number]))
                if len(stated) > 1:
                    disputed += 1
                    surplus.update((row, key, number) for number in stated if number > ABSENT)
        account = self._left_out(malformed, mapping)
        if disputed:
            account.append(
                f"{self.table.source}: {disputed:,} time(s), a review has two polarities for one aspect. Its label is "
                "the more frequent one, and in a tie negative goes before positive, and that before neutral"
            )
        return Encoded(self.aspects, labels, frozenset(surplus), tuple(account))

    def _left_out(self, malformed: Sequence[Opinion], mapping: LabelMap) -> list[str]:
        """A few are named and left out. Many mean that the file was misunderstood."""
        if not malformed:
            return []
        faults = [opinion.fault or f"{opinion.label!r} for {opinion.aspect!r}" for opinion in malformed]
        first_rows = {fault: opinion.row for fault, opinion in zip(faults[::-1], malformed[::-1], strict=True)}
        counts = Counter(faults)
        named = [f"{fault} ({count:,} x, from row {first_rows[fault]})" for fault, count in counts.most_common(_SHOWN)]
        listing = "; ".join(named) + ("; ..." if len(counts) > _SHOWN else "")
        total = len(_each(self.opinions))
        if len(malformed) > max(2, total / 10):
            raise InputError(
                f"{self.table.source}: {len(malformed):,} of {total:,} opinions are malformed: {listing}. Each needs "
                f"an aspect and one of the labels {', '.join(filter(None, mapping.classes))}. Correct them, or list "
                "all your labels with --classes."
            )
        return [f"{self.table.source}: {len(malformed):,} malformed label(s) left out: {listing}"]


def _each(opinions: Sequence[list[Opinion] | None]) -> list[Opinion]:
    return [opinion for found in opinions for opinion in found or ()]


def _precedence(mapping: LabelMap) -> dict[int, tuple[int, int]]:
    """Which class wins a tie. A complaint is what a reader can least afford to lose."""
    order = {NEGATIVE: 1, POSITIVE: 2, NEUTRAL: 3}
    ranks = {UNKNOWN: (5, 0)}
    for number, (word, meaning) in enumerate(zip(mapping.classes, mapping.meanings, strict=True)):
        ranks[number] = (0 if fold_label(word) in CONFLICT else order.get(meaning, 4), number)
    return ranks


def opinion_part(
    table: Table, text: int | None, found: OpinionLayout, layout: Layout, only: Sequence[str] | None
) -> OpinionPart:
    """With `only`, the opinions on other aspects are ignored."""
    opinions = _by_row(table, found, layout)
    if found.long:
        reviews = found.long.reviews
        opinions = [_each([opinions[row] for row in rows]) for rows in found.long.members]
    else:
        reviews = read_reviews(table, text, id_column(table, layout.id_column))
    aspects = tuple(only) if only else _aspects_of(_each(opinions))
    if only:
        keys = {"", *map(fold_name, only)}
        opinions = [given and [opinion for opinion in given if opinion.key in keys] for given in opinions]
    if len(aspects) > MAX_ASPECTS:
        raise InputError(
            f"{table.source}: the opinions are {found.description}. They name {len(aspects):,} different aspects, and "
            f"the limit is {MAX_ASPECTS}. Are these the words of the reviews, rather than categories? "
            'Name the aspect and the polarity with --aspects "ASPECT=POLARITY".'
        )
    account = [f"Opinions: {found.description}"]
    if found.runner_up:
        account.append(f"Runner-up for the aspect: {found.runner_up!r}")
    if found.long:
        account.append(f"{table.source}: {len(found.long.rows):,} rows are of {len(reviews):,} reviews")
    return OpinionPart(table, reviews, aspects, found.columns, tuple(account), opinions, found.long, bool(only))


def _by_row(table: Table, found: OpinionLayout, layout: Layout) -> list[list[Opinion] | None]:
    refuse_sheet_errors(table, found.columns)
    rows = list(table.rows())
    # Where opinions are real lists, an empty one says "none", so a missing one must mean "not labelled".
    has_lists = any(isinstance(cells[column], list) for _, cells in rows for column in found.columns)
    skips_blanks = not found.long and (has_lists or layout.blank == "unknown")
    # A wide table that was melted has a row for every review and aspect, and its blanks are blank labels.
    melted = found.long is not None and found.long.is_grid
    opinions: list[list[Opinion] | None] = []
    for number, cells in rows:
        if not any(as_text(cells[column]).strip() for column in found.columns):
            opinions.append(None if skips_blanks else [])
            continue
        read = [_opinion(number, record, found, melted) for record in found.read(cells)]
        opinions.append([opinion for opinion in read if opinion])
    return opinions


def _opinion(row: int, record: Record, found: OpinionLayout, allows_blank: bool) -> Opinion | None:
    """None for a record that says that there is no opinion."""
    fields = (record.get(found.aspect), record.get(found.polarity))
    aspect = item_text(fields[0])
    label = item_text(fields[1])
    nameless = is_absent(fold_label(aspect[:_LONGEST_NAME]))
    if found.aspect in record and nameless and is_absent(fold_label(label[:_LONGEST_NAME])):
        return None
    written = item_text(record if found.aspect not in record else [fields[0], fields[1]])[:80]
    is_plain = not any(isinstance(value, list | tuple | dict) for value in fields)
    if nameless or not is_plain or max(len(aspect), len(label)) > _LONGEST_NAME or aspect.startswith(("[", "{")):
        return Opinion(row, "", "", "", written)
    key = fold_name(aspect)
    is_sound = key and (label or allows_blank) and not _POLARITY_AS_ASPECT.fullmatch(key)
    return Opinion(row, aspect, key, label, "" if is_sound else written)


def _aspects_of(opinions: Sequence[Opinion]) -> tuple[str, ...]:
    """Sorted, so that the order of the rows changes nothing. Of `Food` and `food`, the commoner spelling is kept."""
    spellings = Counter((opinion.key, opinion.aspect) for opinion in opinions if not opinion.fault)
    names: dict[str, str] = {}
    for key, aspect in sorted(spellings, key=lambda spelling: (-spellings[spelling], spelling)):
        names.setdefault(key, aspect)
    if names.keys() <= set(OFFICIAL.aspects):
        return tuple(aspect for aspect in OFFICIAL.aspects if aspect in names)
    return tuple(sorted(names.values()))
