"""From a grid of cells, as in a CSV file or a sheet, to a table: find the header, and skip what is no row."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.tables._columns import is_text_name
from aspectkit.features.tables._table import Row, Table, as_text

_SENTENCE = re.compile(r".*[，。！].*|.{80,}|(\S+ ){3,}\S+[.!]", re.DOTALL)
_NUMBER = re.compile(r"[-+]?[\d.]+")


def _filled(cells: list[Any]) -> list[int]:
    return [index for index, cell in enumerate(cells) if as_text(cell).strip()]


def _header(top: list[Row]) -> Row:
    """Titles come before it and have fewer cells. It may itself leave a column unnamed, as pandas does its index."""
    widest = max(len(_filled(cells)) for _, cells in top)
    above: list[Row] = []
    for row in top:
        filled, names = _filled(row[1]), [as_text(cell).strip() for cell in row[1]]
        if any(map(is_text_name, names)) and (len(filled) > 1 or filled != [0] or widest == 1):
            return row
        if len(filled) == widest or filled == list(range(1, widest)):
            looks_like_data = any(_SENTENCE.fullmatch(name) or _NUMBER.fullmatch(name) for name in names)
            return above[-1] if looks_like_data and above else row
        if len(filled) > widest / 2:
            above.append(row)
    return top[0]


def grid_table(source: str, records: Callable[[], Iterator[Row]]) -> Table:
    top = list(islice(((number, cells) for number, cells in islice(records(), 10_000) if _filled(cells)), 60))
    if not top:
        raise InputError(f"{source}: the file is empty.")
    start, header = _header(top)
    names = [as_text(cell).strip().lstrip("\ufeff") for cell in header]
    used = {index for number, cells in top if number >= start for index in _filled(cells)}
    kept = [index for index in range(len(names)) if names[index] or index in used]
    if len(kept) == 1 and _SENTENCE.fullmatch(names[kept[0]]):
        start, names[kept[0]] = start - 1, "text"
    elif any(_SENTENCE.fullmatch(name) for name in names) and not any(map(is_text_name, names)):
        raise InputError(f"{source}, row {start}: this looks like a review. Put a row of column names above it.")
    dropped = sorted(set(range(len(names))) - set(kept))

    def rows() -> Iterator[Row]:
        for number, cells in records():
            blank = not any(as_text(cell).strip() for cell in cells)
            if number <= start or (blank and (len(kept) > 1 or not cells)) or (cells == header and len(kept) > 1):
                continue
            strays = _filled([cells[index] for index in dropped if index < len(cells)] + cells[len(names) :])
            if len(cells) <= kept[-1] or strays:
                raise InputError(
                    f"{source}, row {number}: {len(cells)} cells under a header of {len(kept)} columns. "
                    "Look there for a missing cell, a stray one, or a review whose commas or line breaks lack quotes."
                )
            yield number, [cells[index] for index in kept]

    return Table(source, tuple(names[index] for index in kept), rows)
