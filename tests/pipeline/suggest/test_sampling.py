from aspectkit.pipeline.suggest import _sampling
from aspectkit.pipeline.suggest._sampling import draw_distinct, spread_order


def test_a_draw_keeps_to_both_limits_and_a_larger_one_extends_it(monkeypatch):
    monkeypatch.setattr(_sampling, "_BATCH", 70)
    reviews = [(f"review {number:03}", number) for number in range(300)]
    drawn = list(draw_distinct([pair for text, row in reviews for pair in [(text, row), (text, -1)]] * 2, 40).items())
    assert len(drawn) == 40
    assert list(draw_distinct(reversed(reviews), 10).items()) == drawn[:10]
    assert list(draw_distinct(reviews, 40, characters=75).items()) == drawn[:7]
    assert 100 < sum(number for _, number in drawn) / 40 < 200


def test_a_small_topic_gets_more_than_its_share():
    texts = [f"very good {'!' * n}" for n in range(280)] + [f"no parking {n}" for n in range(20)]
    order = spread_order(texts)
    assert sorted(order) == list(range(300))
    assert sum(number >= 280 for number in order[:30]) >= 5
