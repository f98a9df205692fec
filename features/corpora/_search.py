"""What the finders of layouts share: samples of a table, and the form of their answer."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from aspectkit.features.corpora._candidates import (
    filled_rows,
    label_of,
)
from aspectkit.features.corpora._fields import (
    Field,
    Fields,
    choose_fields,
    is_polarity_field,
    profile,
)
from aspectkit.features.corpora._label_words import is_number
from aspectkit.features.corpora._layout import Layout
from aspectkit.features.corpora._records import Record
from aspectkit.features.corpora._reviews import LongRows
from aspectkit.features.tables._table import Table, as_text

RowReader = Callable[[list[Any]], list[Record]]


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
        return choose_fields(self.table.source, fields, self.layout, paired)


def laid_out(
    description: str, columns: Sequence[int], read: RowReader, fields: Fields, long: LongRows | None = None
) -> OpinionLayout:
    aspect = fields.aspect.name
    polarity = fields.polarity.name
    description += f", with the aspect in {aspect!r} and its polarity in {polarity!r}"
    return OpinionLayout(description, tuple(columns), read, aspect, polarity, fields.runner_up, long)
