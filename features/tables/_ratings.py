"""The column of star ratings, and its cells on one scale of 1 to 5."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from aspectkit.features.tables._names import is_business_name, is_site_name, name_words
from aspectkit.features.tables._table import Table, as_text
from aspectkit.support._console import note

_LONGEST_RATING = 60
_FEWEST_FOR_A_SCALE = 4  # a site with fewer ratings has the scale of the whole file
_BY_CHANCE = 1e-4  # a run of ratings up to 5 that is less likely than this was out of 5
_STARS = r"stars?|sterne?n?|sterren|estrel+as?|étoiles?|stell[ae]|зв[её]зд\w*"
_RATING = (
    rf"({_STARS}|ratings?|score|rate|overall|grade|nps|bewertung|nota|note|calificación|valoración|оценка|評価|[평별]점)"
    r"(_value)?"
)
_RATING_NAME = re.compile(rf"(^|_){_RATING}(_|$)|星级?$|星級|评分|評分|打分|总分|分数")
_OVERALL_NAME = re.compile(
    rf"((reviews?|reviewer|user|customer|overall|total|star)_?)*{_RATING}"
    r"|(评论|评价|用户|顾客|总体|综合|整体|总)*(星级?|星級|评分|評分|打分|总分|分数)"
)
# Ratings of something else than this visit, and figures that only sound like ratings.
_OTHER_NAME = re.compile(
    r"(^|_)(avg|average|mean|aggregate|count|num|number|votes?|id|date|helpful[a-z]*|sentiment|confidence|p|max|best"
    r"|worst|parent|shop|store|business|company|hotel|restaurant|place|product)(_|$)|平均|人数|数量|店铺|商家|商户|酒店|门店"
)
_IN_STARS = re.compile(rf"\b({_STARS})\b|[★⭐星별]")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:e\+\d\d?)?")
_STAR_SIGNS = re.compile(r"([★⭐🌟]{1,5})[☆✩]{0,4}")
_NUMBER_WORDS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5}
_NUMBER_WORDS |= {"一": 1, "二": 2, "两": 2, "三": 3, "四": 4, "五": 5}
_NUMBER_WORD = re.compile(r"\b(?:one|two|three|four|five)\b|[一二两三四五](?=[颗顆星分]|$)")


class _Rating(NamedTuple):
    value: float
    scale: int | None  # if the cell states it
    in_stars: bool


@lru_cache(maxsize=4096)
def _rating(cell: str) -> _Rating | None:
    """In any language, a rating is a few words around one number, or around that and its scale."""
    if len(cell) > _LONGEST_RATING:
        return None
    text = unicodedata.normalize("NFKC", cell).strip().casefold().replace("\ufe0f", "")
    if match := _STAR_SIGNS.fullmatch(text):
        return _Rating(len(match[1]), 5, True)
    text = _NUMBER_WORD.sub(lambda word: str(_NUMBER_WORDS[word[0]]), text)
    numbers = sorted(float(number.replace(",", ".")) for number in _NUMBER.findall(text))
    in_stars = bool(_IN_STARS.search(text))
    if len(numbers) == 2 and numbers[1] in (5, 10, 100):
        return _Rating(numbers[0], int(numbers[1]), in_stars)
    return _Rating(numbers[0], None, in_stars) if len(numbers) == 1 and numbers[0] <= 100 and text[0] != "-" else None


def _is_average(table: Table, column: int) -> bool:
    """A shop's average has decimals, and is the same in all its reviews."""
    cells = table.sample[column]
    if not any((rating := _rating(cell)) and rating.value % 1 for cell in cells):
        return False
    names = map(name_words, table.columns)
    named = (index for index, name in enumerate(names) if is_business_name(name) or name in ("name", "title"))
    shops = [[""] * len(cells), *(table.sample[index] for index in named if index != column)]
    return any(len(set(zip(shop, cells, strict=True))) == len(set(shop)) <= len(cells) / 2 for shop in shops)


def rating_column(table: Table) -> int | None:
    """The reviewer's overall rating. None if there is none, or only several that rate a part each."""
    overall = []
    others = []
    for index, name in enumerate(table.columns):
        words = name_words(name)
        cells = [cell for cell in table.sample[index] if cell.strip()]
        ratings = [rating for cell in cells if (rating := _rating(cell))]
        is_label = any(cell.startswith("-") and cell[1:2].isdigit() for cell in cells if cell != "-99")
        if _OTHER_NAME.search(words) or is_label or len(ratings) <= 0.7 * len(cells):
            continue
        if max(rating.value for rating in ratings) < 1 or _is_average(table, index):
            continue
        if _OVERALL_NAME.fullmatch(name_words(name.rpartition(".")[2])):
            overall.append(index)
        elif _RATING_NAME.search(words) or all(rating.in_stars for rating in ratings):
            others.append(index)
    if overall:
        return min(overall, key=lambda index: _precedence(table.columns[index]))
    return others[0] if len(others) == 1 else None


def _precedence(name: str) -> tuple[int, bool, bool, bool, str]:
    """Where both are given, the reviewer's is `review_rating` or `stars`, and the shop's `rating` or `totalScore`."""
    words = name_words(name)
    return name.count("."), "review" not in words, not re.search("star|星", words), "rating" not in words, words


def _scale(values: Sequence[float]) -> int:
    """The smallest scale that holds the ratings, a stray one in a hundred aside."""
    top = sorted(values)[len(values) * 99 // 100] if values else 0
    return next(scale for scale in (5, 10, 50, 100) if top <= scale)


def _start_out_of_five(values: Sequence[float], months: Sequence[str]) -> int:
    """How many ratings at the start are from before a larger scale came in."""
    start = next((place for place, value in enumerate(values) if value > 5), 0)
    if start and (early := months[:start].count(months[start])) <= _FEWEST_FOR_A_SCALE:
        start -= early  # so few, in the month of the change, may as well be low ratings on the new scale
    low_share = sum(value <= 5 for value in values[start:]) / max(len(values) - start, 1)
    # Over so many reviews, the top of their scale is no rare rating.
    is_topped = values[:start].count(5) > start / 10
    return start if is_topped and max(low_share, 0.5) ** start < _BY_CHANCE else 0


def _scales(values: Mapping[int, float], sites: Sequence[object], days: Mapping[int, str]) -> dict[int, int]:
    """For each row of `values`. Each site has its own scale, and may have changed it."""
    usual = _scale(list(values.values()))
    by_site: dict[object, list[int]] = {}
    for row in values:
        by_site.setdefault(sites[row], []).append(row)
    scales: dict[int, int] = {}
    for rows in by_site.values():
        own = _scale([values[row] for row in rows]) if len(rows) >= _FEWEST_FOR_A_SCALE else usual
        scales |= dict.fromkeys(rows, own)
        dated = sorted(filter(days.get, rows), key=days.__getitem__) if own > 5 else []
        for run in (dated, dated[::-1]):
            start = _start_out_of_five([values[row] for row in run], [days[row][:7] for row in run])
            scales |= dict.fromkeys(run[:start], 5)
    return scales


def stars(table: Table, column: int, days: Mapping[int, str] | None = None) -> list[int | None]:
    """For each row 1 to 5, or None where it has no rating. `days` has rows' dates, by their positions."""
    site_columns = [index for index, name in enumerate(table.columns) if is_site_name(name)]
    ratings = []
    sites = []
    for _, cells in table.rows():
        ratings.append(_rating(as_text(cells[column])))
        sites.append(tuple(as_text(cells[index]) for index in site_columns))
    unstated = {row: rating.value for row, rating in enumerate(ratings) if rating and not rating.scale}
    scales = _scales(unstated, sites, days or {})
    if len(used := sorted(set(scales.values()))) > 1:
        note(f"The ratings' scale differs by site or by date: they are out of {' and '.join(map(str, used))}.")
    return [
        _on_five(rating.value, rating.scale or scales[row]) if rating else None for row, rating in enumerate(ratings)
    ]


def _on_five(value: float, scale: int) -> int | None:
    """Halves are rounded up. Sites that count stars write 0 for no rating, but scales of 10 and 100 start at 0."""
    if value > scale or (value == 0 and scale in (5, 50)):
        return None
    return max(1, math.floor(value * 5 / scale + 0.5))
