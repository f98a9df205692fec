"""Reviews as the clause network reads them: words, grouped into clauses, grouped into reviews."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from aspectkit.features.text._matching import Matcher
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.text._text import Document, clauses
from aspectkit.features.vectors._word_vectors import WordVectors, distinct_words

CLAUSE_WORDS = 16  # a longer clause is read in pieces

_HAN = "[\u3400-\u9fff]"
_MARKS = re.compile(r"[。！？!?…；;.，,~～\[\]【】()（）「」]+")
_SPACE_AFTER_SHORT_RUN = re.compile(rf"[^\S\r\n](?<={_HAN}.)(?<!{_HAN}{{4}}.)(?=[^\S\r\n]*+{_HAN})")
_SPACE_IN_CHINESE = re.compile(rf"\s(?<={_HAN}\s)\s*(?={_HAN})")
_SHORTEST_REPEATING = 600  # characters
_CHARACTERS_IN_A_BATCH = 600_000  # the convolution works on distinct words, of which a large batch has fewer a review
_REVIEWS_IN_A_BATCH = 4000
_RUN = re.compile(r"\w+")
_WORD, _SYMBOL, _MARK = range(3)

Array = TypeVar("Array")


class ClauseBatch(NamedTuple, Generic[Array]):
    """Each level lists its parts by their numbers in the level before. They count from 1, and 0 is no part."""

    vectors: Array  # [distinct words, width]
    vocabulary_rows: Array  # [distinct words]
    windows: Array  # [words, 3]: each word between its neighbours in the clause
    clauses: Array  # [clauses, CLAUSE_WORDS]
    reviews: Array  # [reviews, most clauses]


@lru_cache(maxsize=200_000)
def _role(word: str) -> int:
    if _MARKS.fullmatch(word):
        return _MARK
    return _SYMBOL if unicodedata.category(word[0]) == "So" else _WORD


def _without_spaces_in_clauses(text: str) -> str:
    """The normal form takes any space in Chinese for a comma, which would part `服务 不 好`."""
    if not _SPACE_AFTER_SHORT_RUN.search(text):
        return text
    return _SPACE_IN_CHINESE.sub("", "，".join(text[start:end] for start, end in clauses(text)))


def without_repeats(text: str) -> str:
    """A long text that was pasted several times over reads as it does once."""
    runs = _RUN.findall(text) if len(text) > _SHORTEST_REPEATING else []
    if 3 * len(set(runs)) >= 2 * len(runs):  # nearly every text, and far quicker to see than its clauses
        return text
    every = [text[start:end] for start, end in clauses(text)]
    distinct = dict.fromkeys(every)
    return "，".join(distinct) if 2 * len(distinct) < len(every) else text


def _places_in_groups(starts: np.ndarray) -> np.ndarray:
    """0, 1, 2, ..., beginning again wherever `starts` is true."""
    places = np.arange(len(starts))
    return places - np.maximum.accumulate(places * starts)


def _members(groups: np.ndarray, places: np.ndarray, count: int, width: int) -> np.ndarray:
    """[count, width]: the numbers of each group's members."""
    members = np.zeros((count, width), dtype=np.int64)
    members[groups, places] = np.arange(1, len(groups) + 1)
    return members


def _cut(texts: Sequence[str], segmenter: Segmenter) -> tuple[list[str], np.ndarray, np.ndarray]:
    """As `Matcher.cut`."""
    lengths = [0]

    def documents() -> Iterator[Document]:
        """One at a time, so that its words are numbered and freed while they are in the processor's cache."""
        for document in map(segmenter.segment, texts):
            lengths.append(len(document.words))
            yield document

    return *distinct_words(documents()), np.cumsum(lengths)


@dataclass(frozen=True)
class ClauseInputs:
    """`words` has all the reviews' words, end to end, as rows of `vectors`, `vocabulary_rows` and `roles`."""

    vectors: np.ndarray
    vocabulary_rows: np.ndarray
    roles: np.ndarray
    words: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str], segmenter: Segmenter | Matcher, vectors: WordVectors) -> "ClauseInputs":
        texts = list(map(_without_spaces_in_clauses, texts))
        distinct, words, bounds = segmenter.cut(texts) if isinstance(segmenter, Matcher) else _cut(texts, segmenter)
        roles = np.fromiter(map(_role, distinct), np.int8, len(distinct))
        return cls(vectors.lookup(distinct), vectors.rows(distinct).astype(np.int64), roles, words, bounds)

    def batch(self, rows: np.ndarray) -> ClauseBatch[np.ndarray]:
        """A clause ends at a mark, and a run of emoji is a clause of its own."""
        lengths = self.bounds[rows + 1] - self.bounds[rows]
        owners = np.repeat(np.arange(len(rows)), lengths)
        places = _places_in_groups(np.diff(owners, prepend=-1) != 0)
        words = self.words[self.bounds[rows][owners] + places]
        roles = self.roles[words]
        kept = roles != _MARK
        starts = ((places == 0) | (roles != np.roll(roles, 1)))[kept]
        words = words[kept]

        present = np.zeros(len(self.vectors), dtype=bool)
        present[words] = True
        numbers = present.cumsum()[words]
        before = np.roll(numbers, 1) * ~starts
        after = np.roll(numbers * ~starts, -1)
        windows = np.stack([before, numbers, after], 1)

        word_places = _places_in_groups(starts) % CLAUSE_WORDS
        opens = word_places == 0
        pieces = _members(opens.cumsum() - 1, word_places, int(opens.sum()), CLAUSE_WORDS)

        owners = owners[kept][opens]
        piece_places = _places_in_groups(np.diff(owners, prepend=-1) != 0)
        reviews = _members(owners, piece_places, len(rows), piece_places.max(initial=0) + 1)
        return ClauseBatch(self.vectors[present], self.vocabulary_rows[present], windows, pieces, reviews)


def clause_batches(
    texts: Sequence[str], segmenter: Segmenter | Matcher, vectors: WordVectors
) -> Iterator[ClauseBatch[np.ndarray]]:
    """All the texts, in their order."""
    load = np.cumsum([max(len(text), _CHARACTERS_IN_A_BATCH // _REVIEWS_IN_A_BATCH) for text in texts])
    for rows in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(load // _CHARACTERS_IN_A_BATCH)) + 1):
        yield ClauseInputs.of([texts[row] for row in rows], segmenter, vectors).batch(np.arange(len(rows)))
