"""Which columns sort reviews into groups, such as shops, and which gives the product's version."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.tables._dates import is_time_name
from aspectkit.features.tables._joining import JOINER
from aspectkit.features.tables._names import PARENT, is_business_name, is_site_name, name_words
from aspectkit.features.tables._people import holds_people
from aspectkit.features.tables._prose import is_data, is_quantity, is_verdict
from aspectkit.features.tables._table import Table

MAX_GROUPS = 50_000
_MOST_COLUMNS = 3
_MOST_MINOR_GROUPS = 30
_MOST_SLICES = 500  # each costs a pass over the reviews

_AREA = re.compile(r"(^|_)(city|region|area|district|state|country|province|brand)(_|id|$)|城市|地区|区域|省|品牌")
_MEASURE = re.compile(
    r"(^|_)(stars?|ratings?|scores?|rate|grade|sentiment|polarity|recommend[a-z]*|count|num|votes?|likes?|helpful[a-z]*"
    r"|useful|funny|cool|thumbs|price|amount|total|age|length|year|quarter|week|reply|response|url|link|title|gold"
    r"|verified|since|ago|unnamed|index|idx)(_|$)|(^|_)(review|comment|order|row)_?(id|no)$|^(id|kinds)$|^(is|has)_"
    r"|^是否|星|评分|打分|总分|分数|情感|[赞论复览片人次]数|点赞|数量|价格|人均|金额|年份|季度|回复|链接|标题|序号|(评论|评价|订单)_?(id|编号|号)"
)
_VERSION = re.compile(r"(^|_)(version|ver|release|build)(_|$)|版本")
_PLATFORM = re.compile(r"(^|_)(os|ios|android|device|browser|sdk|api|schema|code)(_|$)|系统")
_NUMBER = re.compile(r"[+-]?[\d.,]+%?")


@dataclass(frozen=True)
class Grouping:
    """`codes` gives each review's place in `names`, which has the largest group first."""

    column: str
    names: list[str]
    codes: np.ndarray


def grouping_of(column: str, cells: Sequence[str]) -> Grouping:
    """Names that differ only in letter case, width, spacing or a closing full stop are one group."""
    numbers: dict[str, int] = {}
    names: list[str] = []
    known = {}
    for cell in dict.fromkeys(cells):
        name = " ".join(cell.split())
        key = unicodedata.normalize("NFKC", name).casefold().rstrip(".。")
        if key not in numbers:
            numbers[key] = len(names)
            names.append(name)
        known[cell] = numbers[key]
    codes = np.fromiter(map(known.__getitem__, cells), np.int64, len(cells))
    order = np.argsort(-np.bincount(codes), kind="stable")
    return Grouping(column, [names[code] for code in order], order.argsort()[codes])


def refuse_too_many(groupings: Sequence[Grouping], source: str) -> None:
    if sum(len(grouping.names) for grouping in groupings) > MAX_GROUPS:
        raise InputError(f"{source}: over {MAX_GROUPS:,} groups. Choose --by columns whose values repeat.")


def _is_version(name: str) -> bool:
    """The product's, and not its platform's."""
    return bool(_VERSION.search(name_words(name))) and not _PLATFORM.search(name_words(name)) and not is_time_name(name)


def version_column(table: Table) -> int | None:
    """Of several, the one that is filled most often."""
    versions = [index for index, name in enumerate(table.columns) if _is_version(name)]
    filled = {index: sum(any(map(str.isdigit, cell)) for cell in table.sample[index]) for index in versions}
    return max(filter(filled.get, filled), key=filled.__getitem__, default=None)


def possible_groups(table: Table, taken: Collection[int | None]) -> list[int]:
    """The columns that are worth reading whole: no stars, times, ids of reviews or prose."""
    parts = {part for index in taken if index is not None for part in table.columns[index].split(JOINER)}
    columns = []
    for index, name in enumerate(table.columns):
        is_measure = _MEASURE.search(name_words(name)) and name != f"{PARENT}title"
        if not name or name in parts or is_measure or _is_version(name) or is_time_name(name):
            continue
        if max(map(len, table.sample[index]), default=0) <= (200 if is_business_name(name) else 80):
            columns.append(index)
    return columns


def _only_slices(grouping: Grouping, values: np.ndarray) -> bool:
    """Whether each group has a range of the values to itself, as "Recommended" has of the stars."""
    known = [values[(grouping.codes == code) & ~np.isnan(values)] for code, name in enumerate(grouping.names) if name]
    ranges = sorted(np.quantile(part, [0.1, 0.9]).tolist() for part in known if len(part))
    return len(ranges) > 1 and all(lower[1] < higher[0] for lower, higher in pairwise(ranges))


def _rank(grouping: Grouping, measures: Sequence[np.ndarray]) -> int | None:
    """Businesses come first, then areas, then other words, then other numbers. None is for what is no grouping."""
    names = [name for name in grouping.names if name]
    reviews = len(grouping.codes)
    is_area = bool(_AREA.search(name_words(grouping.column)))
    if not names or not 1 < len(grouping.names) <= min(0.9 * reviews, MAX_GROUPS):
        return None
    if holds_people(grouping.column, names, is_place=is_area or is_site_name(grouping.column)):
        return None
    judging = [name for name in names if is_verdict(name) or is_data(name)]
    if len(judging) > 0.7 * len(names) and not all(map(str.isdigit, names)):
        return None
    if is_business_name(grouping.column):
        return 0
    if is_area:
        return 1
    if len(names) > max(12, reviews / 5) or sum(map(is_quantity, names)) > 0.7 * len(names):
        return None
    if len(names) <= _MOST_SLICES and any(_only_slices(grouping, values) for values in measures):
        return None
    if not all(map(_NUMBER.fullmatch, names)):
        return 2
    # Counts start at 0, and ratings end at 5 or 10. Such numbers may be shops, but only the user can say so.
    is_code = all(name.isdigit() for name in names) and "0" not in names
    return 3 if is_code and not set(names) <= {"1", "2", "3", "4", "5", "10", "20", "30", "40", "50"} else None


def _is_same_split(first: Grouping, second: Grouping) -> bool:
    pairs = np.unique(first.codes * len(second.names) + second.codes)
    return len(pairs) == len(first.names) == len(second.names)


def choose_groups(groupings: Sequence[Grouping], measures: Sequence[np.ndarray]) -> tuple[list[Grouping], str | None]:
    """The groupings to report on, and the column that came next. `measures` are the reviews' stars and days."""
    ranked = [(rank, grouping) for grouping in groupings if (rank := _rank(grouping, measures)) is not None]
    # Of a shop's id and its name, the name is shown.
    ranked.sort(key=lambda entry: (entry[0], bool(re.search("(id|no|编号)$", name_words(entry[1].column)))))
    chosen: list[Grouping] = []
    passed_over = []
    for rank, grouping in ranked:
        is_minor = rank == 3 or (rank == 2 and len(grouping.names) > _MOST_MINOR_GROUPS)
        room = MAX_GROUPS - sum(len(other.names) for other in chosen)
        is_full = len(chosen) == _MOST_COLUMNS or len(grouping.names) > room
        if is_full or (chosen and is_minor) or any(_is_same_split(grouping, other) for other in chosen):
            passed_over.append(grouping.column)
        else:
            chosen.append(grouping)
    return chosen, next(iter(passed_over), None)
