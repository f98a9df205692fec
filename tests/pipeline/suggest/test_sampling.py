from aspectkit.pipeline.suggest._sampling import draw_distinct
from aspectkit.pipeline.suggest._spread import spread_order


def test_a_draw_keeps_to_both_limits_and_a_larger_one_extends_it():
    reviews = [(f"review {number:03}", number) for number in range(300)]
    drawn = draw_distinct(reviews * 2, 40)
    assert len({text for text, _ in drawn}) == 40
    assert draw_distinct(reversed(reviews), 10) == drawn[:10]
    assert draw_distinct(reviews, 40, characters=75) == drawn[:7]
    assert 100 < sum(number for _, number in drawn) / 40 < 200


def test_a_small_topic_gets_more_than_its_share():
    texts = [f"very good {'!' * n}" for n in range(280)] + [f"no parking {n}" for n in range(20)]
    order = spread_order(texts)
    assert sorted(order) == list(range(300))
    assert sum(number >= 280 for number in order[:30]) >= 5
