"""Normal form, sentences and clauses. Nothing here moves a character, so offsets always fit the original text."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np

MAX_CHARACTERS = 100_000
MAX_SENTENCE_WORDS = 64

_HAN = "\u3400-\u9fff"
_SENTENCE_MARKS = frozenset("。！？!?…；;")
_COMMAS = frozenset("，,、：:~～")
_LINE_BREAK = re.compile(r"(?<=[^\s。！？!?…；;，,、：:.])([^\S\r\n]*)[\r\n](?=\s*\S)")
_SPACE_AS_COMMA = re.compile(rf"(?<=[{_HAN}])[^\S\r\n](?=[^\S\r\n]*[{_HAN}])")
_CLAUSE = re.compile(r"(?:[^。！？!?…；;，,.~～\r\n]|(?<=\w)\.(?=[a-zA-Z0-9])|(?<=\d),(?=\d))+")


@cache
def _simplifier() -> Any:
    import opencc

    return opencc.OpenCC("t2s")


class _Folding(dict[int, str]):
    """A `str.translate` table that works out each character when it is first seen."""

    def __missing__(self, code: int) -> str:
        character = folded = chr(code)
        if unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zs") and character not in "\r\n":
            folded = " "
        elif character.isalnum():
            folded = unicodedata.normalize("NFKC", character)
            if code >= 0x3400:
                folded = _simplifier().convert(folded)
        # A few letters grow when folded or lower-cased, which would shift every later offset.
        self[code] = folded if len(folded.lower()) == 1 else character if len(character.lower()) == 1 else "i"
        return self[code]


_FOLDING = _Folding()


def normalise(text: str) -> str:
    """Simplified characters and half-width letters, one for one.

    Reviewers end sentences with line breaks and clauses with spaces, so those become the marks that they stand for.
    The quotes that the official files put around each review become spaces.
    """
    text = text.translate(_FOLDING)
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = f" {text[1:-1]} "
    return _SPACE_AS_COMMA.sub("，", _LINE_BREAK.sub(r"\1。", text))


def clauses(text: str) -> list[tuple[int, int]]:
    """The (start, end) offsets of the stretches between punctuation marks."""
    spans = []
    for match in _CLAUSE.finditer(normalise(text)):
        if body := match[0].strip():
            start = match.start() + match[0].index(body)
            spans.append((start, start + len(body)))
    return spans


@dataclass(frozen=True)
class Document:
    """A segmented review: its normal form, and lower-case words that cover all of that but the white space."""

    text: str
    words: tuple[str, ...]

    def offsets(self) -> list[tuple[int, int]]:
        lowered, spans, end = self.text.lower(), [], 0
        for word in self.words:
            start = lowered.index(word, end)
            end = start + len(word)
            spans.append((start, end))
        return spans

    @cached_property
    def bounds(self) -> np.ndarray:
        """Sentence i is `words[bounds[i] : bounds[i + 1]]`. A run-on sentence is cut at its last comma."""
        words, bounds, comma = self.words, [0], 0
        for end, word in enumerate(words, 1):
            if word in _COMMAS:
                comma = end
            closes = word[0] in _SENTENCE_MARKS or word == "."
            if end == len(words) or (closes and words[end][0] not in _SENTENCE_MARKS and words[end] != "."):
                bounds.append(end)
            elif end - bounds[-1] >= MAX_SENTENCE_WORDS:
                bounds.append(comma if comma > bounds[-1] else end)
        return np.array(bounds, dtype=np.int32)

    def sentences(self) -> list[tuple[str, ...]]:
        return [self.words[start:end] for start, end in pairwise(self.bounds.tolist())]
