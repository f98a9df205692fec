import pytest

from aspectkit.features.tables._ratings import rating_column, stars
from aspectkit.features.tables._table import table_of


@pytest.mark.parametrize(
    "cells",
    [
        [1, 4.0, "5", ""],
        ["1,0", "3.5", "５", "0"],
        ["1.00E+00", "4e+00", "5.000000e+00", ""],
        [2, 8, 10, None],
        [10, 40, 50, 0],
        [20, 80, 100, "n/a"],
        ["1星", "四星", "5颗星", "无"],
        ["1.0 out of 5 stars", "Rated 4 out of 5", "5 stars", "-"],
        [0, 8, 10, None],
        ["Rated 1 stars out of five stars", "Mit 4 von fünf Sternen bewertet", "Note : 5 étoiles sur cinq", ""],
        ["5つ星のうち1.0", "별표 5개 만점에 4개를 받았습니다.", "获得了 5 颗星（最高 5 颗星）", "暂无"],
        ["ONE", "FOUR", "FIVE", "STAR_RATING_UNSPECIFIED"],
        ["1 - Very poor", "4 - Good", "5 - Excellent", "-99"],
        ["bubble_10", "bubble_40", "bubble_50", ""],
        ["2/10", "8 / 10", "5/5", "11/10"],
        ["★☆☆☆☆", "★★★★", "⭐️⭐️⭐️⭐️⭐️", ""],
    ],
)
def test_every_scale_becomes_one_to_five(cells):
    table = table_of("t", ["text", "Rating"], [["Fine", cell] for cell in cells])
    assert rating_column(table) == 1
    assert stars(table, 1) == [1, 4, 5, None]


def test_a_stray_value_does_not_set_the_scale():
    table = table_of("t", ["stars"], [[5]] * 200 + [[55]])
    assert stars(table, 0) == [5] * 200 + [None]


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ({"totalScore": 4.4, "stars": 5, "rating_count": 30}, "stars"),
        ({"口味评分": 4, "评论用户星级": 40, "店铺评分": 4.5}, "评论用户星级"),
        ({"food_rating": 4, "service_rating": 3}, None),
        ({"rating": 4, "review_rating": 3}, "review_rating"),
        ({"ratings.food": 4, "ratings.overall": 3, "place.rating": 4}, "ratings.overall"),
        ({"anything": "★★★", "useful": 3}, "anything"),
        ({"overall": -1, "score": 0.93, "rating": "good"}, None),
    ],
)
def test_the_rating_is_the_reviewers_own(columns, name):
    index = rating_column(table_of("t", list(columns), [list(columns.values())]))
    assert (None if index is None else list(columns)[index]) == name
