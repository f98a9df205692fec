"""A plain word tokenizer, for counting what reviews talk about."""

import re

import rjieba

_HAN = "\u3400-\u9fff"
_INDIC = "\u0900-\u0963\u0970-\u0dff"  # whose vowel signs are no letters to `re`
_RUN = re.compile(rf"([{_HAN}]+)|((?:[^\W\d_{_HAN}]|[{_INDIC}])+(?:'t\b)?)")


def words_of(text: str) -> list[str]:
    """`text` is in normal form. jieba sees only Chinese, since it would cut a word such as "atención" at its accent."""
    words: list[str] = []
    for chinese, other in _RUN.findall(text.lower().replace("’", "'")):
        words += rjieba.cut(chinese) if chinese else [other]
    return words
