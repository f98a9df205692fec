"""From a grid of cells, as in a CSV file or a sheet, to a table: find the header, and skip what is no row."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.tables._names import Hint, is_text_name, name_words, text_hint
from aspectkit.features.tables._prose import has_words, is_sentence
from aspectkit.features.tables._table import Row, Table, as_text, check_width, fold_name, unguarded
from aspectkit.support._console import note

Records = Callable[[], Iterator[Row]]

_NUMBER = re.compile(r"[-+]?[\d.]+")
_HEADING = re.compile(
    r"(^|_)(reviews?|comments?|texts?|feedback|answers?|responses?|remarks?|opinions?|column|q\d+)(_|$)"
    r"|[?:]$|的话$|留言|句子|建议$|描述$|原文|回答|原声|^列\d|^(您|请)"
)
_VERDICT = re.compile(
    r"\b(good|great|bad|nice|ok|okay|fine|excellent|awful|terrible|delicious|tasty|amazing|perfect|poor|not|very|too"
    r"|love[dy]?|lovely|best|worst|rude|slow)\b|[很太挺真差]|不[错好]|好[吃喝评]|难吃|一般|非常|还[行可不]"
)
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|summary|gesamt|summe|[合总總小共][计計]|汇总|共|(?P<mean>average|avg|mean|平均))"
    r"( (of )?(reviews|responses|rows|count|rating|score)|评?分|值)?[ :：]*"
    r"([\d.,]+ ?(条\w{0,2}|reviews|responses|rows)?)?"
)
_SUBHEADING = re.compile(r'open-ended response|\{"importid".*')  # SurveyMonkey's and Qualtrics'
_MOST_HEADERS = 4


def _filled(cells: list[Any]) -> list[int]:
    return [index for index, cell in enumerate(cells) if as_text(cell).strip()]


def _names(cells: list[Any]) -> list[str]:
    return [unguarded(as_text(cell).strip().lstrip("\ufeff")) for cell in cells]


def top_rows(source: str, records: Records) -> list[Row]:
    top = []
    for number, cells in islice(records(), 10_000):
        if filled := _filled(cells):
            check_width(source, len(filled))
            top.append((number, cells))
        if len(top) == 60:
            break
    if not top:
        raise InputError(f"{source}: the file is empty.")
    return top


def find_header(top: list[Row]) -> Row:
    """Titles come before it and have fewer cells. It may itself leave a column unnamed, as pandas does its index."""
    widest = max(len(_filled(cells)) for _, cells in top)
    above: list[Row] = []
    for row in top:
        filled = _filled(row[1])
        names = _names(row[1])
        if any(map(is_text_name, names)) and (len(filled) > 1 or filled != [0] or widest == 1):
            return row
        if len(filled) == widest or filled == list(range(1, widest)):
            looks_like_data = any(is_sentence(name) or _NUMBER.fullmatch(name) for name in names)
            return above[-1] if looks_like_data and above else row
        if len(filled) > widest / 2:
            above.append(row)
    return top[0]


def _is_heading(cell: str) -> bool:
    """Whether the first cell of a column of text is its name, and not its first review."""
    if is_text_name(cell):
        return True
    if is_sentence(cell):
        return False
    if _VERDICT.search(cell.casefold()) and not cell.endswith(("?", "？")):
        return text_hint(cell) == Hint.LIKELY and " " not in cell and cell.isascii()
    is_identifier = cell.isascii() and " " not in cell and cell[-1:].isalnum()
    return is_identifier or text_hint(cell) != Hint.NONE or bool(_HEADING.search(name_words(cell)))


def _longest(columns: list[list[str]]) -> int:
    return max(range(len(columns)), key=lambda index: sum(map(len, filter(has_words, set(columns[index])))))


def _is_data(first: list[str], columns: list[list[str]]) -> bool:
    """Whether the first row is one like those below it, whose cells are in `columns`."""
    if any(map(is_text_name, first)):
        return False
    if any(map(is_sentence, first)):
        return True
    text = _longest(columns)
    if _is_heading(first[text]) or not first[text]:
        return False
    return all(_comes_again(first[index], columns[index]) for index in range(len(first)) if index != text)


def _comes_again(cell: str, column: list[str]) -> bool:
    """A row's labels come again below it, and so does the form of its numbers, ids and dates. A name does not."""

    def forms(text: str) -> list[str]:
        return re.split("[,，;|]", re.sub(r"\d+", "0", text))

    below = {form for other in column for form in forms(other)}
    return bool(_NUMBER.fullmatch(cell)) or not below.isdisjoint(forms(cell))


def _made_up_names(source: str, number: int, columns: list[list[str]]) -> list[str]:
    """For a file without a header: a review on each row, alone, or with its id or its labels."""
    names = ["text"] * len(columns)
    if len(columns) == 2:
        other = 1 - _longest(columns)
        cells = columns[other]
        are_ids = len(set(cells)) == len(cells) and all(re.fullmatch(r"[\w-]*\d", cell[:50]) for cell in cells)
        if are_ids or not any(map(is_sentence, cells)):
            names[other] = "id" if are_ids else "labels"
    if names.count("text") > 1:
        raise InputError(
            f"{source}, row {number}: this looks like a review. Put a row of column names above it. "
            "If it is the header, name the reviews' column with --text-column."
        )
    note(f"{source}: row {number} looks like a review, not a header, so the columns are called {', '.join(names)}.")
    return names


def _is_figure(cell: str) -> bool:
    return cell[:1].isdigit() and not has_words(cell)


def _is_further_header(cells: list[str], names: list[str], columns: list[list[str]]) -> bool:
    """Survey tools put questions and field ids under the names. Such a row has no number or date where others do."""
    typed = [
        index for index, column in enumerate(columns) if any(column) and all(map(_is_figure, filter(None, column)))
    ]
    if len(cells) != len(names) or not typed or any(_is_figure(cells[index]) for index in typed):
        return False
    for cell, name, column in zip(cells, names, columns, strict=True):
        is_name = is_text_name(cell) or _SUBHEADING.fullmatch(cell.lower()) or name_words(cell) == name_words(name)
        if is_name and cell and cell not in column:
            return True
    is_worded = all(has_words(cells[index]) for index in typed)
    return is_worded and len(typed) > 1 and _is_heading(cells[_longest(columns)])


def _is_total(cells: list[Any], width: int) -> bool:
    """A review may be the one word "Average" too, but then its row has a date, or at least no blank cell."""
    first = next(filter(None, cells), "")
    if not isinstance(first, str) or not (total := _TOTAL.fullmatch(first[:40].strip().lower())):
        return False
    figures = [cell for cell in _names(cells) if cell.strip("-")][1:]
    are_figures = all(re.search(r"\d", figure) and not is_sentence(figure) for figure in figures)
    is_sparse = len(figures) < width - 1 and all(map(_NUMBER.fullmatch, figures))
    return width > 1 and are_figures and (is_sparse or not total["mean"])


def grid_table(source: str, records: Records, header_name: str | None = None) -> Table:
    """`header_name` is known to be a column's name, whatever it looks like."""
    top = top_rows(source, records)
    start, header = find_header(top)
    names = _names(header)
    used = {index for number, cells in top if number >= start for index in _filled(cells)}
    kept = [index for index in range(len(names)) if names[index] or index in used]
    first = [names[index] for index in kept]
    below = [_names(cells) for number, cells in top if number > start and cells != header]
    columns = [[cells[index] for cells in below if index < len(cells)] for index in kept]
    is_named = header_name is not None and fold_name(header_name) in map(fold_name, first)
    if not is_named and _is_data(first, columns):
        whole_columns = [[cell, *column] for cell, column in zip(first, columns, strict=True)]
        made_up = _made_up_names(source, start, whole_columns)
        return Table(source, tuple(made_up), lambda: _rows(source, records, start - 1, len(names), kept, None))
    lower = [_names(cells) for number, cells in top if number > start and len(cells) == len(names)]
    body = [list(column) for column in zip(*lower[min(_MOST_HEADERS, len(lower) // 2) : -1], strict=True)]
    for number, cells in [row for row in top if row[0] > start][:_MOST_HEADERS]:
        if not _is_further_header(_names(cells), names, body):
            break
        note(f"{source}: row {number} is more of the header, and no review.")
        start = number
    return Table(source, tuple(first), lambda: _rows(source, records, start, len(names), kept, names))


def _repeats_header(place: str, cells: list[Any], names: list[str]) -> bool:
    """Files that were joined end to end have their header again, often after a byte order mark."""
    again = [name.strip('"') for name in _names(cells)]
    if len(names) == 1:
        return again == names and (is_text_name(names[0]) or cells[0].startswith("\ufeff"))
    if again != names and sorted(again) == sorted(names) and any(map(is_text_name, names)):
        raise InputError(f"{place}: the header comes again, with its columns in another order. Give the parts apart.")
    return again == names


def _rows(
    source: str, records: Records, start: int, width: int, kept: list[int], names: list[str] | None
) -> Iterator[Row]:
    """The rows after row `start`, with the cells in the `kept` ones of `width` columns."""
    dropped = sorted(set(range(width)) - set(kept))
    header_cells = set(names or ())
    for number, cells in records():
        if number <= start or not cells:
            continue
        if len(kept) > 1 and (not any(as_text(cell).strip() for cell in cells) or _is_total(cells, len(kept))):
            continue
        may_be_header = isinstance(cells[0], str) and cells[0].strip('\ufeff" ') in header_cells
        if names and may_be_header and _repeats_header(f"{source}, row {number}", cells, names):
            continue
        if len(cells) == width and not dropped:
            yield number, cells
            continue
        strays = _filled([cells[index] for index in dropped if index < len(cells)] + cells[width:])
        if len(cells) <= kept[-1] or strays:
            raise InputError(
                f"{source}, row {number}: {len(cells)} cells under a header of {len(kept)} columns. "
                "Look there for a missing cell, a stray one, or a review whose commas or line breaks lack quotes."
            )
        yield number, [cells[index] for index in kept]
