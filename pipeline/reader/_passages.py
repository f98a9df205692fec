"""Reviews cut into passages of a sentence or two, which the reader reads one at a time."""

import re
from itertools import pairwise

Span = tuple[int, int]

# In Latin letters. The sizes are those of the passages that the reader has learnt from.
_WHOLE = 225  # a review up to this size is one passage
_SHORTEST = 75  # a passage ends at the first full stop after this
_LONGEST = 195  # or else at the last clause that fits in this

_WIDE = re.compile("[\u2e80-\U0010ffff]")
_FULL_STOP = re.compile(r'[。！？!?.\n][\s"]*$')
_LINE = re.compile(r".{1,150}(?:\s+|$)|.{150}", re.DOTALL)


def size(text: str) -> int:
    """A Chinese, Japanese or Korean character says about as much as three letters."""
    return len(text) + 2 * len(_WIDE.findall(text))


def cut_passages(normal: str, spans: list[Span]) -> list[Span]:
    """Passages that cover a normalised text from the first of its clauses, `spans`, to its end."""
    if not spans:
        return []
    if size(normal) <= _WHOLE:
        return [(spans[0][0], len(normal))]
    bounds = [*(start for start, _ in spans), len(normal)]
    parts = [line.span() for start, end in pairwise(bounds) for line in _LINE.finditer(normal, start, end)]
    passages = parts[:1]
    for start, end in parts[1:]:
        first = passages[-1][0]
        is_complete = size(normal[first:start]) > _SHORTEST and _FULL_STOP.search(normal, first, start)
        if is_complete or size(normal[first:end]) > _LONGEST:
            passages.append((start, end))
        else:
            passages[-1] = (first, end)
    return passages
