"""Which field of a table's opinions is the aspect, and which the polarity."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.corpora._candidates import MAX_CLASSES, filled_rows, is_polarity_name, is_rating_name, label_of
from aspectkit.features.corpora._label_words import fold_label, holds_polarities, is_number, share_among
from aspectkit.features.corpora._layout import Layout
from aspectkit.features.corpora._records import Record
from aspectkit.features.corpora._reviews import LongRows
from aspectkit.features.tables._names import name_test
from aspectkit.features.tables._table import Table, as_text, fold_name

Review = tuple[str, list[Record]]  # a text, and its opinions
RowReader = Callable[[list[Any]], list[Record]]

_ASPECT = r"(.*_)?aspe[ck]t[eo]?s?(_?(categor(y|ies)|names?|terms?|types?|labels?|ids?))?|.*(方面|维度)(类别|名称)?"
is_aspect_name = name_test(_ASPECT)
# A name for the aspect of an opinion, which could as well be for a property of the whole review.
is_category_name = name_test(
    r"(.*_)?([ck]at[eé]gor\w{1,3}|subjects?|topics?|attributes?|features?|dimensions?|themes?|facets?|targets?|terms?)"
    rf"|entity|.*(主题|类别|属性|评价对象)|{_ASPECT}"
)
_NO_TARGET = {"", "null", "none"}
_MOST_FIELDS = 200
_SEARCHED_CHARACTERS = 5000


@dataclass
class Field:
    """`quoted` counts the values that stand in their review's text, and `varying` the reviews with several values."""

    name: str
    counts: Counter[str] = field(default_factory=Counter)
    quoted: int = 0
    varying: int = 0

    @property
    def is_quotation(self) -> bool:
        """As an opinion's target and its words are, unlike its category."""
        stated = sum(count for value, count in self.counts.items() if value not in _NO_TARGET)
        return self.quoted >= 0.8 * stated

    @property
    def holds_names(self) -> bool:
        names = [value for value in self.counts if any(map(str.isalpha, value)) and value[0] not in "[{("]
        return share_among(self.counts, set(names) - _NO_TARGET) > 0.3

    @property
    def holds_lists(self) -> bool:
        return any(value.startswith(("[", "{")) for value in self.counts)

    @property
    def holds_numbers(self) -> bool:
        return all(map(is_number, self.counts.keys() - {""}))


@dataclass(frozen=True)
class OpinionLayout:
    """`read` takes a row's cells to its records, whose `aspect` and `polarity` fields make an opinion."""

    description: str
    columns: tuple[int, ...]
    read: RowReader
    aspect: str = "1"
    polarity: str = "2"
    runner_up: str | None = None
    long: LongRows | None = None


@dataclass(frozen=True)
class Fields:
    """The chosen fields. `runner_up` is the next best for the aspect."""

    aspect: Field
    polarity: Field
    runner_up: str | None = None

    def laid_out(
        self, name: str, columns: Sequence[int], read: RowReader, long: LongRows | None = None
    ) -> OpinionLayout:
        description = f"{name}, with the aspect in {self.aspect.name!r} and its polarity in {self.polarity.name!r}"
        return OpinionLayout(
            description, tuple(columns), read, self.aspect.name, self.polarity.name, self.runner_up, long
        )


def profile(reviews: Sequence[Review]) -> list[Field]:
    fields: dict[str, Field] = {}
    for text, records in reviews:
        lowered = text[:_SEARCHED_CHARACTERS].lower()
        seen: dict[str, set[str]] = {}
        for record in records:
            for name, value in record.items():
                if name not in fields and len(fields) >= _MOST_FIELDS:
                    continue
                found = fields.setdefault(name, Field(name))
                label = label_of(value)
                found.counts[label] += 1
                found.quoted += label not in _NO_TARGET and as_text(value).strip().lower() in lowered
                seen.setdefault(name, set()).add(label)
        for name, labels in seen.items():
            fields[name].varying += len(labels) > 1
    return list(fields.values())


def named_fields(layout: Layout) -> tuple[str, str] | None:
    """From `--aspects ASPECT=POLARITY`."""
    if not layout.aspects or len(layout.aspects) > 1:
        return None
    aspect, _, polarity = layout.aspects[0].partition("=")
    return (aspect.strip(), polarity.strip()) if aspect and polarity else None


def is_polarity_field(found: Field, layout: Layout) -> bool:
    if layout.classes:
        return share_among(found.counts, set(map(fold_label, layout.classes))) >= 0.7
    return holds_polarities(found.counts)


@dataclass(frozen=True)
class Search:
    """`free` are the columns in which opinions may be."""

    table: Table
    text: int | None
    layout: Layout
    free: list[int]

    @cached_property
    def samples(self) -> dict[int, list[list[Any]]]:
        return filled_rows(self.table, self.worded)

    @cached_property
    def worded(self) -> list[int]:
        """The free columns, less those that begin with numbers alone, as thousands of 0/1 columns may."""
        samples = {index: set(self.table.sample[index]) - {""} for index in self.free}
        return [index for index, cells in samples.items() if not cells or not all(map(is_number, cells))]

    @cached_property
    def polarity_columns(self) -> list[int]:
        return [index for index in self.free if self.holds_polarities(self.table.sample[index])]

    def cells(self, column: int) -> list[Any]:
        return [cells[column] for cells in self.samples.get(column, ())]

    def holds_polarities(self, items: Sequence[Any]) -> bool:
        return is_polarity_field(Field("", Counter(map(label_of, items))), self.layout)

    def profile(self, rows: Sequence[list[Any]], read: RowReader) -> list[Field]:
        return profile([("" if self.text is None else as_text(cells[self.text]), read(cells)) for cells in rows])

    def choose(self, fields: Sequence[Field], paired: bool = False) -> Fields | None:
        """None if these are no opinions. In `paired` records the second field is the polarity, whatever it holds."""
        if named := named_fields(self.layout):
            by_name = {fold_name(found.name): found for found in fields}
            aspect, polarity = (by_name.get(fold_name(name)) for name in named)
            return Fields(aspect, polarity) if aspect and polarity else None
        polarities = _polarity_fields(fields, self.layout, paired)
        aspects = _aspect_fields([found for found in fields if found not in polarities])
        if not polarities or not aspects:
            return None
        aspect, *rivals = aspects
        is_tied = rivals and _doubts(rivals[0]) == _doubts(aspect) and len(rivals[0].counts) < 2 * len(aspect.counts)
        if len(polarities) > 1 or is_tied:
            role, (first, second, *_) = ("polarity", polarities) if len(polarities) > 1 else ("aspect", aspects)
            raise InputError(
                f"{self.table.source}: each opinion's {role} could be in {first.name!r} or in {second.name!r}. "
                f'Name the aspect and the polarity, as in --aspects "{aspect.name}={polarities[0].name}".'
            )
        return Fields(aspect, polarities[0], rivals[0].name if rivals else None)


def _polarity_fields(fields: Sequence[Field], layout: Layout, paired: bool) -> list[Field]:
    """Those that fit equally well. Labels of the user's own are recognised by their field's name alone."""
    known = _varying([found for found in fields if is_polarity_field(found, layout)])
    if known:
        return [found for found in known if is_polarity_name(found.name)] or known
    few = [found for found in fields if 0 < len(found.counts.keys() - {""}) <= MAX_CLASSES + 1]
    if paired:
        return [found for found in few if found.name == "2"]
    if not any(is_category_name(found.name) for found in fields):
        return []
    named = [found for found in few if is_polarity_name(found.name)]
    rated = [found for found in few if is_rating_name(found.name) and found.varying]
    return _varying(named + rated)


def _aspect_fields(fields: Sequence[Field]) -> list[Field]:
    """The likeliest first."""
    filled = [found for found in fields if found.counts.keys() - _NO_TARGET and not holds_polarities(found.counts)]
    hinted = [found for found in filled if is_category_name(found.name) and (found.holds_names or found.holds_numbers)]
    fitting = hinted or [found for found in filled if found.holds_names]
    return sorted(_varying(fitting), key=lambda found: (_doubts(found), len(found.counts), found.name))


def _varying(fields: list[Field]) -> list[Field]:
    """A field that never changes within a review describes the review, and not one of its opinions."""
    return [found for found in fields if found.varying] or fields


def _doubts(found: Field) -> tuple[bool, bool, bool]:
    return not found.holds_names, found.is_quotation, bool(re.search("term|target", fold_name(found.name)))
