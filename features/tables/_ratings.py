"""The column of star ratings, and its cells on one scale of 1 to 5."""

import math
import re
import unicodedata
from typing import Any, NamedTuple

from aspectkit.features.tables._names import name_words
from aspectkit.features.tables._table import Table, as_text

_LONGEST_RATING = 40
_RATING_NAME = re.compile(r"(^|_)(stars?|ratings?|score|rate|overall|grade)(_|$)|星级?$|星級|评分|評分|打分|总分|分数")
_OVERALL_NAME = re.compile(
    r"((reviews?|reviewer|user|customer|overall|total|star)_?)*(stars?|ratings?|score|rate|overall|grade)(_value)?"
    r"|(评论|评价|用户|顾客|总体|综合|整体|总)*(星级?|星級|评分|評分|打分|总分|分数)"
)
# Ratings of something else than this visit, and figures that only sound like ratings.
_OTHER_NAME = re.compile(
    r"(^|_)(avg|average|mean|count|num|number|votes?|id|date|helpful[a-z]*|sentiment|confidence|p"
    r"|shop|store|business|hotel|restaurant|place|product)(_|$)|平均|人数|数量|店铺|商家|商户|酒店|门店"
)
_NUMBER = r"(\d{1,3}(?:[.,]\d{1,3})?)"
_RATING = re.compile(
    rf"(?:rated |sml-str|irr-star)?{_NUMBER}(?: ?(?:/|out of|of|von|de|sur) ?(5|10|100)(?:\.0)?)?"
    r" ?(stars?|颗?星级?|顆?星|★|⭐|分|points?)?(?: rating)?"
)
_SCIENTIFIC = re.compile(r"\d(\.\d+)?e\+0+[012]")
_STAR_SIGNS = re.compile(r"([★⭐🌟]{1,5})[☆✩]{0,4}")
_WORDS = re.compile(r"(one|two|three|four|five|[一二三四五两])(?: stars?|颗?星级?|顆?星)?")
_WORD_VALUES = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5}
_WORD_VALUES |= {"一": 1, "二": 2, "两": 2, "三": 3, "四": 4, "五": 5}


class _Rating(NamedTuple):
    value: float
    scale: int | None  # if the cell states it
    in_stars: bool


def _rating(cell: Any) -> _Rating | None:
    text = as_text(cell).strip()
    if len(text) > _LONGEST_RATING:
        return None
    text = unicodedata.normalize("NFKC", text).casefold().replace("\ufe0f", "")
    if match := _STAR_SIGNS.fullmatch(text):
        return _Rating(len(match[1]), 5, True)
    if match := _WORDS.fullmatch(text):
        return _Rating(_WORD_VALUES[match[1]], 5, match[1] != text)
    if _SCIENTIFIC.fullmatch(text):
        return _Rating(float(text), None, False)
    if match := _RATING.fullmatch(text):
        value = float(match[1].replace(",", "."))
        scale = int(match[2]) if match[2] else None
        return _Rating(value, scale, match[3] not in (None, "分", "point", "points"))
    return None


def rating_column(table: Table) -> int | None:
    """The reviewer's overall rating. None if there is none, or only several that rate a part each."""
    overall = []
    others = []
    for index, name in enumerate(table.columns):
        words = name_words(name)
        cells = [cell for cell in table.sample[index] if cell.strip()]
        ratings = [rating for cell in cells if (rating := _rating(cell)) and rating.value <= 100]
        is_label = any(cell.startswith("-") and cell[1:2].isdigit() for cell in cells)
        if _OTHER_NAME.search(words) or is_label or len(ratings) <= 0.7 * len(cells):
            continue
        if max(rating.value for rating in ratings) < 1:
            continue
        if _OVERALL_NAME.fullmatch(words):
            overall.append(index)
        elif _RATING_NAME.search(words) or all(rating.in_stars for rating in ratings):
            others.append(index)
    if overall:
        # Exports that have both call the reviewer's rating `stars`, and the shop's own `totalScore`.
        return min(overall, key=lambda index: _precedence(table.columns[index]))
    return others[0] if len(others) == 1 else None


def _precedence(name: str) -> tuple[bool, bool, str]:
    words = name_words(name)
    return not re.search("star|星", words), "rating" not in words, words


def _scale(values: list[float]) -> int:
    """The smallest scale that holds the ratings, a stray one in a hundred aside."""
    top = sorted(values)[len(values) * 99 // 100] if values else 0
    if top <= 5:
        return 5
    if top <= 10:
        return 10
    return 50 if top <= 50 else 100


def stars(table: Table, column: int) -> list[int | None]:
    """For each row 1 to 5, or None where it has no rating. Sites write 0 for none. Halves are rounded up."""
    ratings = [_rating(cells[column]) for _, cells in table.rows()]
    usual_scale = _scale([rating.value for rating in ratings if rating and not rating.scale and rating.value <= 100])
    return [_on_five(rating, usual_scale) if rating else None for rating in ratings]


def _on_five(rating: _Rating, usual_scale: int) -> int | None:
    scale = rating.scale or usual_scale
    if not 0 < rating.value <= scale:
        return None
    return max(1, math.floor(rating.value * 5 / scale + 0.5))
