"""The layouts that give a review's labels as opinions, each an aspect with its polarity. One finder for each."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.corpora import _records
from aspectkit.features.corpora._candidates import (
    free_columns,
    is_output_name,
    is_polarity_name,
    is_rating_name,
    label_of,
)
from aspectkit.features.corpora._fields import Fields, OpinionLayout, RowReader, Search, is_category_name, named_fields
from aspectkit.features.corpora._label_words import is_absent, is_flag, is_number, is_polarity
from aspectkit.features.corpora._layout import Layout
from aspectkit.features.corpora._lists import (
    as_list,
    find_separators,
    items_of,
    plain_separators,
    split_cell,
    structure,
)
from aspectkit.features.corpora._long import in_long_table, repeats_reviews_by_aspect
from aspectkit.features.corpora._records import CellReader, Record
from aspectkit.features.tables._table import Table, as_text, fold_name

_OPINIONS_NAME = re.compile(r"opinions?|labels?|aspects?|annotations?|标签")
_MOST_POLARITY_LISTS = 3  # each is compared with every other column
_NUMBERED_NAME = re.compile(r"(\D+)(\d{1,2})")
_POLARITY_COLUMN_NAME = re.compile(r"(.+?)(_?(aspects?|categories|topics|tags|方面|标签|维度))?")


def find_opinions(table: Table, text: int | None, layout: Layout) -> OpinionLayout | None:
    """None if the table is rather one with a column for each aspect, or of label sets."""
    free = [index for index in free_columns(table, [text]) if not is_output_name(table.columns[index])]
    named = [table.find(name) for name in layout.aspects or ()]
    if len(named) == 1 and named[0] is not None:
        return _in_one_column(Search(table, text, layout, [named[0]]), insisted=True)
    if named and None not in named:
        return None
    search = Search(table, text, layout, free)
    if not named and _has_aspect_columns(search):
        return in_long_table(search) if repeats_reviews_by_aspect(search) else None
    for finder in (_in_one_column, _in_parallel_lists, _in_numbered_columns, _under_polarities, in_long_table):
        if found := finder(search):
            return found
    if fields := named_fields(layout):
        raise InputError(
            f"{table.source}: --aspects names {fields[0]!r} and {fields[1]!r}, which are neither two columns nor two "
            f"fields of the opinions in one. The columns are {', '.join(table.columns)}."
        )
    return None


def _has_aspect_columns(search: Search) -> bool:
    names = [search.table.columns[index] for index in search.polarity_columns]
    return sum(not is_polarity_name(name) and not is_rating_name(name) for name in names) > 1


def _in_one_column(search: Search, insisted: bool = False) -> OpinionLayout | None:
    """Tuples, objects, a mapping or tags. Of several such columns, one of categories beats one of quoted terms."""
    found = [opinions for column in search.worded if (opinions := _cell_opinions(search, column, insisted))]
    found = [opinions for opinions in found if not opinions[1].aspect.is_quotation] or found
    if len(found) > 1:
        names = [search.table.columns[opinions.columns[0]] for opinions, _ in found]
        raise InputError(
            f"{search.table.source}: the opinions could be in {names[0]!r} or in {names[1]!r}. "
            "Name that column with --aspects."
        )
    return found[0][0] if found else None


def _cell_opinions(search: Search, column: int, insisted: bool) -> tuple[OpinionLayout, Fields] | None:
    name = search.table.columns[column]
    cells = search.cells(column)
    expected = insisted or bool(_OPINIONS_NAME.fullmatch(fold_name(name)))
    separators = search.layout.separator or find_separators(cells)
    spaced = partial(_records.tags, separators=separators, spaced=True)
    readers: list[tuple[str, CellReader]] = [("tags", partial(_records.tags, separators=separators))]
    if any(len(spaced(cell)) > 1 for cell in cells):  # else "very good" would be an opinion on "very"
        readers.append(("tags", spaced))
    if any(structure(cell) is not None for cell in cells):
        readers = [("mappings", _records.mapping), ("tuples", _records.tuples), *readers]
    for kind, read_cell in readers:
        records = [record for cell in cells for record in read_cell(cell)]
        if not records or sum(len(record) > 1 for record in records) < 0.7 * len(records):
            continue
        read = _reading_column(read_cell, column)
        is_pairs = all(len(record) <= 2 for record in records)
        paired = is_pairs and (expected if kind == "tuples" else insisted and kind == "mappings")
        fields = search.choose(search.profile(search.samples[column], read), paired)
        if fields and kind == "tuples" and not (is_pairs and fields.polarity.name == "2"):
            return fields.laid_out(f"tuples in column {name!r}", [column], read), fields
        if fields and fields.polarity.name == "2":
            return OpinionLayout(f"{kind} of aspect and polarity in column {name!r}", (column,), read), fields
    return None


def _reading_column(read_cell: CellReader, column: int) -> RowReader:
    return lambda cells: read_cell(cells[column])


def _in_parallel_lists(search: Search) -> OpinionLayout | None:
    """A list of aspects in one column, and a list of as many polarities in another."""
    for column, separators in islice(_polarity_lists(search), _MOST_POLARITY_LISTS):
        rows = search.samples[column]
        columns = [other for other in search.worded if _runs_parallel(rows, column, other, separators)]
        read = partial(_read_lists, search.table, columns, separators)
        if fields := search.choose(search.profile(rows, read)):
            columns = [search.table.index(found.name) for found in (fields.aspect, fields.polarity)]
            return fields.laid_out("parallel lists", columns, partial(_read_lists, search.table, columns, separators))
    return None


def _polarity_lists(search: Search) -> Iterator[tuple[int, str]]:
    """Each column that may hold lists of polarities, with its separators."""
    for column in search.worded:
        cells = search.cells(column)
        separators = search.layout.separator or plain_separators(cells)
        if not _holds_lists(cells, separators):
            continue
        items = [item for cell in cells for item in items_of(cell, separators)]
        if search.holds_polarities(items) or is_polarity_name(search.table.columns[column]):
            yield column, separators


def _holds_lists(cells: Sequence[Any], separators: str) -> bool:
    return any(as_list(cell) is not None or len(items_of(cell, separators)) > 1 for cell in cells)


def _runs_parallel(rows: Sequence[list[Any]], column: int, other: int, separators: str) -> bool:
    alike = sum(len(items_of(cells[column], separators)) == len(items_of(cells[other], separators)) for cells in rows)
    return alike >= 0.7 * len(rows) and _holds_lists([cells[other] for cells in rows], separators)


def _read_lists(table: Table, columns: Sequence[int], separators: str, cells: list[Any]) -> list[Record]:
    lists = {table.columns[column]: items_of(cells[column], separators) for column in columns}
    if len({len(items) for items in lists.values()}) > 1:
        return [{"lists of unequal length": [as_text(cells[column]) for column in columns]}]
    return [dict(zip(lists, fields, strict=True)) for fields in zip(*lists.values(), strict=True)]


def _in_numbered_columns(search: Search) -> OpinionLayout | None:
    """`aspect1`, `polarity1`, `aspect2`, `polarity2` and so on."""
    slots: dict[str, dict[str, int]] = {}
    for column in search.free:
        if match := _NUMBERED_NAME.fullmatch(fold_name(search.table.columns[column])):
            slots.setdefault(match[2], {})[match[1].rstrip("_.")] = column
    filled = [slot for _, slot in sorted(slots.items()) if len(slot) > 1]
    if not filled or not (any(map(is_category_name, filled[0])) or named_fields(search.layout)):
        return None
    # The first columns may go without a number, as in `aspect`, `polarity`, `aspect2`, `polarity2`.
    first = {name: found for name in filled[0] if (found := search.table.find(name)) is not None}
    if len(first) > 1:
        filled.insert(0, first)

    def read(cells: list[Any]) -> list[Record]:
        return [{name: cells[column] for name, column in slot.items()} for slot in filled]

    rows = [cells for _, cells in islice(search.table.rows(), 500)]
    fields = search.choose(search.profile(rows, read))
    columns = [column for slot in filled for column in slot.values()]
    return fields.laid_out("numbered columns", columns, read) if fields else None


def _under_polarities(search: Search) -> OpinionLayout | None:
    """A column for each polarity, which lists the aspects."""
    polarities = {}
    for column in search.worded:
        match = _POLARITY_COLUMN_NAME.fullmatch(fold_name(search.table.columns[column])[:100])
        if match and is_polarity(label_of(match[1])) and not is_number(match[1]):
            polarities[column] = match[1]
    cells = [cell for column in polarities for cell in search.cells(column)]
    separators = search.layout.separator or find_separators(cells)
    aspects = Counter(label_of(item) for cell in cells for item in split_cell(cell, separators))
    are_names = not is_flag(set(aspects)) and not any(map(is_number, aspects))
    if len(polarities) < 2 or not are_names or len(aspects) > aspects.total() / 3:
        return None

    def read(cells: list[Any]) -> list[Record]:
        items = [(item, word) for column, word in polarities.items() for item in split_cell(cells[column], separators)]
        return [{"1": item, "2": word} for item, word in items if not is_absent(label_of(item))]

    names = ", ".join(repr(search.table.columns[column]) for column in polarities)
    return OpinionLayout(f"the aspects listed under {names}", tuple(polarities), read)
