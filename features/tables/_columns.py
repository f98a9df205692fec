"""The choice of the columns of reviews and ids, and the reading of the reviews."""

import re
from collections.abc import Iterator
from shlex import quote
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.tables._joining import JOINER, is_joined, text_parts
from aspectkit.features.tables._names import name_words
from aspectkit.features.tables._plain_text import review_text
from aspectkit.features.tables._prose import has_words, is_data
from aspectkit.features.tables._table import Table, as_text
from aspectkit.features.tables._text_candidates import MOST_VERDICTS, plausible_columns, text_candidates
from aspectkit.features.text._text import MAX_CHARACTERS

ID_NAME = re.compile(r"(review_?|comment_?|row_?|评论_?|点评_?)?(id|编号|編號)|index|idx|no\.?|序号|序號")
_RARER_ID = re.compile(r"(sentence|content|text|post|doc|document)_?id|uuid|guid")
_PART_ROWS = 2000
_PART_CHARACTERS = 400_000


def _holds_no_reviews(cells: list[str]) -> bool:
    """Whether filled cells are only numbers, or a few short verdicts over and over."""
    are_verdicts = len(cells) >= 20 and len(set(cells)) <= MOST_VERDICTS and max(map(len, cells)) <= 8
    return are_verdicts or (bool(cells) and not any(map(has_words, cells)))


def _unless_lists(table: Table, column: int) -> int:
    cells = table.filled(column)
    if sum(map(is_data, cells)) > len(cells) / 2:
        name = table.columns[column]
        raise InputError(
            f"{table.source}: the cells of {name!r} are lists or objects, and not reviews. Give each review a row of "
            f"its own, or name the reviews' column with --text-column. The columns are {', '.join(table.columns)}."
        )
    return column


def text_column(table: Table, named: str | None = None, remembered: str | None = None) -> int:
    """By the user's word, by the name that training saw, or else by what the columns hold and are called."""
    if named:
        parts = text_parts(table, named)  # several mean the column that `with_joined_text` made of them
        missing = [part for part in parts if table.find(part) is None and table.find(JOINER.join(parts)) is None]
        return table.index(missing[0] if missing else JOINER.join(parts))
    if len(table.columns) == 1:
        return _unless_lists(table, 0)
    known = table.find(remembered) if remembered else None
    if known is not None and not _holds_no_reviews(table.filled(known)):
        return known
    joined = [index for index, name in enumerate(table.columns) if is_joined(table, name)]
    plausible = joined or [column.index for column in plausible_columns(table)]
    if len(plausible) == 1:
        return _unless_lists(table, plausible[0])
    if known is not None:
        return known
    names = [table.columns[index] for index in plausible]
    if names:
        cause = f"the reviews could be in {' or '.join(map(repr, names))}"
        remedy = f"Name one with --text-column, or several to be joined: --text-column {quote(','.join(names))}."
    else:
        cause = "no column looks like reviews"
        remedy = "Name it with --text-column."
    raise InputError(f"{table.source}: {cause}. {remedy} The columns are {', '.join(table.columns)}.")


def _id_candidates(table: Table) -> list[int]:
    """The likeliest first. A column that mostly repeats, such as a shop's number under `id`, goes last."""
    ranks = {}
    for index, name in enumerate(table.columns):
        folded = name_words(name)
        is_usual = bool(ID_NAME.fullmatch(folded))
        if not is_usual and not _RARER_ID.fullmatch(folded):
            continue
        cells = table.sample[index]
        repeats = len(set(cells) - {""}) < len(cells) / 2
        if is_usual or not repeats:
            ranks[index] = (repeats, folded != "id", not is_usual, not folded.endswith("id"), folded)
    return sorted(ranks, key=ranks.__getitem__)


def id_column(table: Table, named: str | None = None) -> int | None:
    if named:
        return table.index(named)
    return next(iter(_id_candidates(table)), None)


def _choice(table: Table, chosen: int, others: list[int]) -> str:
    runner_up = next((f" (runner-up: {table.columns[index]!r})" for index in others if index != chosen), "")
    return f"column {table.columns[chosen]!r}{runner_up}"


def text_rivals(table: Table, text: int) -> list[int]:
    """The other columns that could hold the reviews, the likeliest first."""
    parts = table.columns[text].split(JOINER)
    others = [column.index for column in text_candidates(table) if column.in_phrases]
    return [index for index in others if index != text and table.columns[index] not in parts]


def text_choice(table: Table, text: int) -> str:
    """For the user to check, as in "column 'text' (runner-up: 'title')"."""
    return _choice(table, text, text_rivals(table, text))


def id_choice(table: Table, named: str | None = None) -> str | None:
    """Like `text_choice`. None if there are no ids."""
    chosen = id_column(table, named)
    return None if chosen is None else _choice(table, chosen, _id_candidates(table))


def checked_review(cell: object, place: str) -> str:
    text = as_text(cell)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{place}: the review has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}.")
    return text


def reviews(table: Table, column: int) -> Iterator[str]:
    for number, cells in table.rows():
        yield checked_review(
            review_text(cells[column]), f"{table.source}, row {number}, column {table.columns[column]!r}"
        )


def parts_of(table: Table, column: int) -> Iterator[tuple[list[list[Any]], list[str]]]:
    """Rows with the plain text of their reviews, a bounded amount at a time."""
    rows = []
    texts = []
    size = 0
    for _, cells in table.rows():
        rows.append(cells)
        texts.append(review_text(cells[column]))
        size += len(texts[-1])
        if len(rows) >= _PART_ROWS or size >= _PART_CHARACTERS:
            yield rows, texts
            rows = []
            texts = []
            size = 0
    if rows:
        yield rows, texts
