"""Clauses inside a stretch without punctuation, where reviewers put an emoji or a space for a comma.

A space may just as well stand between the words of one clause, as in `服务 不 好`. Parts of speech tell the two apart.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

_HAN = "[\u3400-\u9fff]"
_EMOJI = rf"(?:[\u2600-\u27bf\u2b00-\u2bff\ufe0f\U0001f000-\U0001faff]|\[{_HAN}{{1,4}}\])"
_ANY_HAN = re.compile(_HAN)
_GAP = re.compile(rf"\s*+(?P<emoji>{_EMOJI}(?:\s*+{_EMOJI})*+)\s*+|\s++")
_TWO_LETTERS = re.compile(rf"{_HAN}|\w\w")
_LONGEST_WORDS = 6  # characters; a longer run between spaces is a phrase, and is not tagged
# The first letters of jieba's tags.
_PREDICATES, _MODIFIERS, _PARTICLES = "avilzm", "dpc", "uy"
_NOUNS = {"vn": "n", "an": "n"}  # verbs and adjectives that are used as nouns
_ADVERBS = ("很", "超", "有点")  # which jieba tags otherwise


@lru_cache(maxsize=20_000)
def _tags(run: str) -> str:
    """A letter for each word."""
    import rjieba

    return "".join("d" if word in _ADVERBS else _NOUNS.get(tag, tag[0]) for word, tag in rjieba.tag(run))


def _parts_clauses(before: str, after: str) -> bool:
    """Whether the space between these two runs of characters stands for a comma."""
    if not (_ANY_HAN.search(before) and _ANY_HAN.search(after)):
        return False
    if before[-1].isdigit() and after[0].isdigit():
        return False
    if len(before) > _LONGEST_WORDS:
        return True
    left = _tags(before)
    right = _tags(after[:_LONGEST_WORDS])
    if left[-1] in _MODIFIERS or right[0] in _PARTICLES:
        return False
    if left == "v":  # a subject as often as a predicate
        return right[0] not in "ad"
    return len(before) > 3 or before[-1].isdigit() or any(tag in _PREDICATES for tag in left)


def phrases(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The (start, end) offsets of the clauses in `text[start:end]`, which has no space at either end."""
    gaps = list(_GAP.finditer(text, start, end))
    run_start = start
    worded = False
    for number, gap in enumerate(gaps):
        before = text[run_start : gap.start()]
        after = text[gap.end() : gaps[number + 1].start() if number + 1 < len(gaps) else end]
        worded = worded or bool(_TWO_LETTERS.search(before))
        if after and (worded if gap["emoji"] else _parts_clauses(before, after)):
            yield start, gap.end("emoji") if gap["emoji"] else gap.start()
            start = gap.end()
            worded = False
        run_start = gap.end()
    yield start, end
