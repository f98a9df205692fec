"""The columns that could hold the reviews, weighed by what they hold, with their names as a hint."""

import re
from dataclasses import dataclass

from aspectkit.features.tables._names import Hint, text_hint
from aspectkit.features.tables._plain_text import review_text
from aspectkit.features.tables._prose import Prose, has_words, measure_prose
from aspectkit.features.tables._table import Table

MOST_VERDICTS = 6  # a column with no more different cells holds labels, whatever its name
_NEAR = 2.5  # where no name helps, a column wins with this many times the prose of the next
_FAR = 5  # and this many times the prose casts doubt on another's name
_ASIDE = re.compile(r"comment|留言", re.IGNORECASE)  # labelling tools add such a column, and it stays empty


@dataclass(frozen=True)
class Candidate:
    index: int
    name: str
    hint: Hint
    prose: Prose
    is_empty: bool
    wordings: int  # how many different cells have words


def _is_same_text(table: Table, index: int, other: Candidate) -> bool:
    """As `textOriginal` is beside `textDisplay`, which has HTML."""
    cells = zip(table.sample[index], table.sample[other.index], strict=True)
    return other.hint == Hint.LIKELY and all(review_text(a).split() == review_text(b).split() for a, b in cells)


def text_candidates(table: Table) -> list[Candidate]:
    """The columns that hold prose or are named for it, the likeliest first."""
    candidates: list[Candidate] = []
    for index, name in enumerate(table.columns):
        hint = text_hint(name)
        cells = table.sample[index]
        if hint == Hint.USUAL and not any(map(str.strip, cells)):
            cells = table.filled(index)
        prose = measure_prose(cells)
        if prose.per_cell and hint == Hint.LIKELY and any(_is_same_text(table, index, other) for other in candidates):
            continue
        if prose.per_cell or hint >= Hint.LIKELY:
            is_empty = not any(map(str.strip, cells))
            wordings = sum(map(has_words, set(cells)))
            candidates.append(Candidate(index, name, hint, prose, is_empty, wordings))
    return sorted(candidates, key=lambda column: (-column.hint, -column.prose.per_row, column.name))


def plausible_columns(table: Table) -> list[Candidate]:
    """Those that a person could take for the reviews. There should be just one."""
    candidates = text_candidates(table)
    usual = [column for column in candidates if column.hint == Hint.USUAL]
    likely = [column for column in candidates if column.hint == Hint.LIKELY]
    written = [column for column in candidates if column.hint >= Hint.NONE and column.prose.in_phrases]

    if named := [column for column in usual if column.prose.per_cell]:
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
    longest = max(column.prose.per_cell for column in named)
    return [column for column in written if column not in named and column.prose.per_row > ratio * longest]


def _named_without_prose(usual: list[Candidate], candidates: list[Candidate]) -> list[Candidate]:
    """Reviews may all be a word or two, or missing. A column of numbers is the last resort."""
    wordy = [column for column in usual if column.wordings]
    empty = [column for column in usual if column.is_empty]
    minor = [column for column in _longest(candidates) if column.prose.in_phrases]
    if wordy and minor and minor[0].prose.per_row >= 20:  # such as 好评 under 评价, and the reviews under 备注
        return wordy + minor
    return wordy or empty or minor or usual


def _longest(candidates: list[Candidate]) -> list[Candidate]:
    """Where no name helps: the column with the most prose, and those near it."""
    possible = [column for column in candidates if column.hint != Hint.UNLIKELY and column.prose.per_row]
    most = max((column.prose.per_row for column in possible), default=0)
    near = [column for column in possible if _NEAR * column.prose.per_row > most]
    written = [column for column in possible if column.hint != Hint.MINOR and column.prose.in_phrases]
    # A title or a shop's name gives way to sentences of a like length. A far longer title does not, but is in doubt.
    return [column for column in near if column in written] or near + written
