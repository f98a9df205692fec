"""Backward maximum matching: Chinese cut into the longest words of a vocabulary, for many texts at once.

A segmenter makes a Python string of every word, which must then be looked up. This makes one of each distinct word.
It goes from the end, since that cuts `不难吃` after the negation, so the arrays here hold the text reversed.
"""

import re
import sys
from collections.abc import Sequence

import numpy as np

from aspectkit.features.text._text import normalise

_CHINESE_WORD = re.compile("[\u3400-\u9fff]{2,}")
_OTHER_WORD = re.compile(r"[^\u3400-\u9fff，。\W]+(?:\.\d+)?")  # in this order, most characters fail early
_CHARACTERS = sys.maxunicode + 1  # a single character's number is its code point, and all others come after
_SPACES = list(map(ord, " \r\n\u2028\u2029"))  # those that the normal form keeps
_SLOTS_AN_EDGE = 16
_SHARED = -1  # a slot that several edges fall into


def _word_starts(lengths: np.ndarray) -> np.ndarray:
    """A word surely begins where none reaches across. From all those places at once, each word leads to the next."""
    places = np.arange(len(lengths) + 1)
    ends = places[:-1] + lengths
    begins = np.maximum.accumulate(np.append(0, ends)) == places
    current = np.flatnonzero(begins[:-1])
    while len(current):
        current = ends.take(current)
        current = current[~begins.take(current)]
        begins[current] = True
    return np.flatnonzero(begins[:-1])


class Matcher:
    """A trie of the words' suffixes. An edge's key is its first node times `_CHARACTERS`, plus its character."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        words = set(filter(_CHINESE_WORD.fullmatch, vocabulary))
        suffixes = {word[start:] for word in words for start in range(len(word) - 1)}
        self._suffixes = sorted(suffixes, key=lambda suffix: (len(suffix), suffix[::-1]))  # which sorts the keys too
        nodes = {suffix: node for node, suffix in enumerate(self._suffixes, _CHARACTERS)}
        keys = [(nodes.get(suffix[1:]) or ord(suffix[1])) * _CHARACTERS + ord(suffix[0]) for suffix in self._suffixes]
        self._keys = np.array([*keys, np.iinfo(np.int64).max])
        self._is_word = np.array([suffix in words for suffix in self._suffixes], dtype=bool)

        self._slots = np.zeros(_SLOTS_AN_EDGE * len(self._keys) + 1, dtype=np.int32)
        slots = self._keys % len(self._slots)
        self._slots[slots] = np.where(np.bincount(slots)[slots] > 1, _SHARED, np.arange(len(slots)))

    def _edges(self, keys: np.ndarray) -> np.ndarray:
        """Each key's place among the edges, if it has one. A hash table spares most of them a binary search."""
        edges = self._slots.take(keys % len(self._slots))
        shared = np.flatnonzero(edges == _SHARED)
        edges[shared] = self._keys.searchsorted(keys[shared])
        return edges

    def _longest(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number and the length of the longest word that begins at each place. The last code is in no word."""
        numbers = codes.copy()
        lengths = np.ones_like(codes)
        starts = np.arange(len(codes) - 1)
        nodes = codes[:-1]
        length = 1
        while len(starts):
            keys = nodes * _CHARACTERS + codes.take(starts + length)
            edges = self._edges(keys)
            alive = np.flatnonzero(self._keys.take(edges) == keys)
            starts, edges = starts.take(alive), edges.take(alive)
            nodes = edges.astype(np.int64) + _CHARACTERS
            length += 1
            whole = np.flatnonzero(self._is_word.take(edges))
            numbers[starts.take(whole)] = nodes.take(whole)
            lengths[starts.take(whole)] = length
        return numbers, lengths

    def cut(self, texts: Sequence[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The distinct words; all the texts' words, end to end, as places in that list; and where each text begins."""
        joined = "".join(f"\n{normalise(text).lower()}" for text in texts)
        codes = np.frombuffer(joined.encode("utf-32-le"), "<u4")[::-1].astype(np.int64)
        numbers, lengths = self._longest(codes)
        others: dict[str, int] = {}
        for match in _OTHER_WORD.finditer(joined):
            numbers[-match.end()] = others.setdefault(match[0], _CHARACTERS + len(self._suffixes) + len(others))
            lengths[-match.end()] = len(match[0])
        starts = _word_starts(lengths)[::-1]
        numbers = numbers.take(starts)

        longer = [*self._suffixes, *others]
        present = np.zeros(_CHARACTERS + len(longer), dtype=bool)
        present[numbers] = True
        present[_SPACES] = False
        kept = present.take(numbers)
        distinct = np.flatnonzero(present)
        places = np.empty(len(present), dtype=np.int32)
        places[distinct] = np.arange(len(distinct))
        words = [chr(number) if number < _CHARACTERS else longer[number - _CHARACTERS] for number in distinct.tolist()]
        last_characters = len(joined) - 1 - starts[kept]
        bounds = last_characters.searchsorted(np.cumsum([0, *(len(text) + 1 for text in texts)]))
        return words, places.take(numbers[kept]), bounds
