"""A random draw from a stream of reviews, in bounded memory."""

import hashlib
import heapq
import math
from collections.abc import Iterable
from typing import TypeVar

Row = TypeVar("Row")


def draw_distinct(
    reviews: Iterable[tuple[str, Row]], count: int, characters: float = math.inf
) -> list[tuple[str, Row]]:
    """Different texts, each with its first row: at most `count`, and as many as fit in `characters`.

    The order is that of the texts' hashes. So the rows' order plays no part, and a larger draw extends a smaller one.
    """
    drawn: dict[str, Row] = {}
    heap: list[tuple[int, str]] = []
    size = 0
    cutoff = -(2**64)
    for text, row in reviews:
        key = -int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())
        if key <= cutoff or text in drawn or not text.strip():
            continue
        heapq.heappush(heap, (key, text))
        drawn[text] = row
        size += len(text)
        while len(heap) > count or size > characters:
            cutoff, dropped = heapq.heappop(heap)
            del drawn[dropped]
            size -= len(dropped)
    return [(text, drawn[text]) for _, text in sorted(heap, reverse=True)]
