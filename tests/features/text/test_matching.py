"""Backward maximum matching."""

import re
from itertools import pairwise

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from aspectkit.features.text._matching import Matcher
from aspectkit.features.text._text import normalise


def cut(vocabulary, texts):
    words, numbers, bounds = Matcher(vocabulary).cut(texts)
    assert len(set(words)) == len(words) == len(set(numbers.tolist()))
    return [[words[number] for number in numbers[start:end]] for start, end in pairwise(bounds)]


def test_the_longest_word_wins_and_other_scripts_stay_whole():
    texts = ["服務員不好吃惊 WiFi3.5元👍👍", "", "\u2028 ", '"服务"']
    first = ["服务员", "不好", "吃惊", "wifi3.5", "元", "👍", "👍"]
    assert cut(["<unk>", "服务", "服务员", "不好", "不好吃", "吃惊", "wi", "元👍"], texts) == [first, [], [], ["服务"]]


def test_a_suffix_that_is_no_word_gives_way():
    assert cut(["一塌糊涂", "塌糊"], ["就塌糊涂"]) == [["就", "塌糊", "涂"]]
    assert cut(["不难", "难吃"], ["不难吃"]) == [["不", "难吃"]]
    assert cut([], ["好吃"]) == [["好", "吃"]]
    assert cut(["好吃"], []) == []


@seed(0)
@settings(max_examples=200, deadline=None)
@given(st.lists(st.text("好不吃菜", min_size=1, max_size=5)), st.lists(st.text("好不吃菜， \n", max_size=30)))
def test_it_agrees_with_a_regular_expression(vocabulary, texts):
    pattern = "|".join([*(word[::-1] for word in sorted(vocabulary, key=len, reverse=True)), r"\S"])
    backwards = [re.findall(pattern, normalise(text)[::-1]) for text in texts]
    assert cut(vocabulary, texts) == [[word[::-1] for word in reversed(words)] for words in backwards]
