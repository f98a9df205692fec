"""Normal form, sentences and clauses. Nothing here moves a character, so offsets always fit the original text."""

import re
import sys
import unicodedata
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from aspectkit.features.text._phrases import phrases

MAX_CHARACTERS = 100_000
MAX_SENTENCE_WORDS = 64

_HAN = "\u3400-\u9fff"
_SENTENCE_MARKS = frozenset("。！？!?…；;")
_COMMAS = frozenset("，,、：:~～")
# These two match their first space before they look behind it, so that `re` can skip from one space to the next.
_LINE_BREAK = re.compile(r"\s(?<=[^\s。！？!?…；;，,、：:.]\s)(?>\s*?(?<=[\r\n]))(?=\s*\S)")
_SPACE_AS_COMMA = re.compile(rf"[^\S\r\n](?<=[{_HAN}].)(?=[^\S\r\n]*[{_HAN}])")
_CLAUSE = re.compile(r"(?:[^。！？!?…；;，,.~～\r\n]|(?<=\w)\.(?=[a-zA-Z0-9])|(?<=\d),(?=\d))+")
_SENTENCE = re.compile(r"(?:[^。！？!?.\n]|\.(?=\S))+[。！？!?.\s]*")
_FOLDED = np.zeros(sys.maxunicode + 1, "<u4")  # by code point, and 0 until the character is first seen


@cache
def _simplifier() -> Any:
    import opencc

    return opencc.OpenCC("t2s")


def _fold(character: str) -> str:
    folded = character
    if unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zs") and character not in "\r\n":
        folded = " "
    elif character.isalnum():
        folded = unicodedata.normalize("NFKC", character)
        if ord(character) >= 0x3400:
            folded = _simplifier().convert(folded)
    # A few letters grow when folded or lower-cased, which would shift every later offset.
    return folded if len(folded.lower()) == 1 else character if len(character.lower()) == 1 else "i"


def _fold_each(text: str) -> str:
    """Several times as fast as `str.translate`, which looks every character outside ASCII up in a dictionary."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    folded = _FOLDED.take(codes)
    if not folded.all():
        for code in set(codes[folded == 0].tolist()):
            _FOLDED[code] = ord(_fold(chr(code)))
        folded = _FOLDED.take(codes)
    return folded.tobytes().decode("utf-32-le")


def _unquoted(text: str) -> str:
    text = _fold_each(text)
    return f" {text[1:-1]} " if len(text) > 1 and text[0] == text[-1] == '"' else text


def normalise(text: str) -> str:
    """Simplified characters and half-width letters, one for one.

    Reviewers end sentences with line breaks and clauses with spaces, so those become the marks that they stand for.
    The quotes that the official files put around each review become spaces.
    """
    return _SPACE_AS_COMMA.sub("，", _LINE_BREAK.sub(lambda gap: f"{gap[0][:-1]}。", _unquoted(text)))


def sentences(text: str) -> list[str]:
    """Each with the marks and spaces that end it, so that they can be joined again in any order."""
    return _SENTENCE.findall(text)


def stretches(folded: str) -> list[tuple[int, int]]:
    """The (start, end) offsets of what stands between punctuation marks."""
    spans = []
    for match in _CLAUSE.finditer(folded):
        if body := match[0].strip():
            start = match.start() + match[0].index(body)
            spans.append((start, start + len(body)))
    return spans


def clauses(text: str) -> list[tuple[int, int]]:
    """The (start, end) offsets of the clauses. Each ends at a mark, after an emoji, or at a space between phrases."""
    folded = _unquoted(text)
    return [clause for start, end in stretches(folded) for clause in phrases(folded, start, end)]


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

    def first(self, count: int | None) -> "Document":
        """With no more than so many words."""
        if count is None or len(self.words) <= count:
            return self
        return Document(self.text[: self.offsets()[count][0]], self.words[:count])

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
