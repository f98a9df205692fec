"""The columns that could hold the reviews, weighed by what they hold, with their names as a hint."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from aspectkit.features.tables._names import Hint, is_text_name, text_hint
from aspectkit.features.tables._plain_text import review_text
from aspectkit.features.tables._prose import has_words, is_phrase
from aspectkit.features.tables._table import Table

MOST_VERDICTS = 6  # a column with no more different cells holds labels, whatever its name
_NEAR = 2.5  # where no name helps, a column wins with this many times the prose of the next
_FAR = 5  # and this many times the prose casts doubt on another's name
_ASIDE = re.compile(r"comment|留言", re.IGNORECASE)  # labelling tools add such a column, and it stays empty


@dataclass(frozen=True)
class Candidate:
    """A column, with how much prose it holds. A cell that repeats another adds nothing."""

    index: int
    name: str
    hint: Hint
    is_empty: bool
    wordings: int  # how many different cells have words
    per_cell: float = 0  # characters of prose for each filled cell
    per_row: float = 0  # the same, with blanks counted
    in_phrases: bool = False  # whether most cells are phrases or sentences


def _measured(index: int, name: str, cells: Sequence[str]) -> Candidate:
    filled = [cell for cell in map(str.strip, cells) if cell]
    distinct = set(filter(has_words, set(filled)))
    column = Candidate(index, name, text_hint(name), not filled, len(distinct))
    length = sum(map(len, distinct)) / max(len(distinct), 1)
    single_words = sum(cell.isascii() and cell.isalnum() for cell in distinct)
    if len(distinct) < min(len(filled) / 2, 13) or length < 4 or single_words > 0.9 * len(distinct):
        return column
    # A review has a row for each of its aspects in some files, so a few repeats cost nothing.
    per_cell = length * min(1, 4 * len(distinct) / len(filled))
    in_phrases = sum(map(is_phrase, distinct)) >= len(distinct) / 2
    return replace(column, per_cell=per_cell, per_row=per_cell * len(filled) / len(cells), in_phrases=in_phrases)


def text_candidates(table: Table) -> list[Candidate]:
    """The columns that hold prose or are named for it, the likeliest first."""
    candidates: dict[object, Candidate] = {}
    for index, name in enumerate(table.columns):
        cells = table.sample[index]
        column = _measured(
            index, name, cells if any(map(str.strip, cells)) or not is_text_name(name) else table.filled(index)
        )
        if column.per_cell and column.hint == Hint.LIKELY:
            # Of `textOriginal` and `textDisplay`, which is the same in HTML, the first stands for both.
            candidates.setdefault(tuple(" ".join(review_text(cell).split()) for cell in cells), column)
        elif column.per_cell or column.hint >= Hint.LIKELY:
            candidates[index] = column
    return sorted(candidates.values(), key=lambda column: (-column.hint, -column.per_row, column.name))


def plausible_columns(table: Table) -> list[Candidate]:
    """Those that a person could take for the reviews. There should be just one."""
    candidates = text_candidates(table)
    usual = [column for column in candidates if column.hint == Hint.USUAL]
    likely = [column for column in candidates if column.hint == Hint.LIKELY]
    written = [column for column in candidates if column.hint >= Hint.NONE and column.in_phrases]

    if named := [column for column in usual if column.per_cell]:
        return named + _far_longer(written, named, _FAR)
    if usual and not written:
        return _named_without_prose(usual, candidates)
    # A usual name may head verdicts or stars beside the real reviews. But an empty or terse `text` may be the reviews.
    doubted = [column for column in usual if column.is_empty and not _ASIDE.search(column.name)]
    doubted += [column for column in usual if column.wordings > MOST_VERDICTS]
    if any(column in written for column in likely):
        named = [column for column in likely if column in written or column.wordings > MOST_VERDICTS]
        return doubted + named + _far_longer(written, named, _NEAR)
    return doubted + (_longest(candidates) or likely)


def _far_longer(written: list[Candidate], named: list[Candidate], ratio: float) -> list[Candidate]:
    longest = max(column.per_cell for column in named)
    return [column for column in written if column not in named and column.per_row > ratio * longest]


def _named_without_prose(usual: list[Candidate], candidates: list[Candidate]) -> list[Candidate]:
    """Reviews may all be a word or two, or missing. A column of numbers is the last resort."""
    wordy = [column for column in usual if column.wordings]
    empty = [column for column in usual if column.is_empty]
    minor = [column for column in _longest(candidates) if column.in_phrases]
    if wordy and minor and minor[0].per_row >= 20:  # such as 好评 under 评价, and the reviews under 备注
        return wordy + minor
    return wordy or empty or minor or usual


def _longest(candidates: list[Candidate]) -> list[Candidate]:
    """Where no name helps: the column with the most prose, and those near it."""
    possible = [column for column in candidates if column.hint != Hint.UNLIKELY and column.per_row]
    most = max((column.per_row for column in possible), default=0)
    near = [column for column in possible if _NEAR * column.per_row > most]
    written = [column for column in possible if column.hint != Hint.MINOR and column.in_phrases]
    # A title or a shop's name gives way to sentences of a like length. A far longer title does not, but is in doubt.
    return [column for column in near if column in written] or near + written
