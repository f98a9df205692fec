"""Skip-gram vectors of words and characters, trained with gensim."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, repeat
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.features.text._text import Document
from aspectkit.features.text._vocabulary import Vocabulary
from aspectkit.support._console import progress
from aspectkit.support._storage import read_arrays, read_record, write_arrays, write_record

_HAN = re.compile("[\u3400-\u9fff]")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_MAX_EPOCHS = 40
_LITTLE_TEXT = 200_000  # words


def _spelling(word: str) -> str:
    return word if _NUMBER.fullmatch(word) else "".join(_HAN.findall(word))


@dataclass(frozen=True)
class WordVectors:
    """One row of `table` for each of `words`: `<unk>`, the vocabulary, then characters that occur only inside words."""

    words: tuple[str, ...]
    table: np.ndarray

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    def rows(self, words: Sequence[str]) -> np.ndarray:
        return np.fromiter(map(self._rows.get, words, repeat(0)), np.int32, len(words))

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """[words, width]. A rare word gets the mean of its Chinese characters or digits, or else `<unk>`."""
        rows = self.rows(words)
        vectors, rare = self.table[rows], np.flatnonzero(rows == 0)
        spellings = [_spelling(words[position]) for position in rare.tolist()]
        parts = self._character_rows[np.frombuffer("".join(spellings).encode("utf-32-le"), "<u4")]
        owners = np.repeat(rare, np.fromiter(map(len, spellings), int, len(spellings)))[parts > 0]
        parts = parts[parts > 0]
        sizes = np.bincount(owners)[owners]
        for size in np.unique(sizes).tolist():
            vectors[owners[sizes == size][::size]] = self.table[parts[sizes == size].reshape(-1, size)].mean(1)
        return vectors

    @cached_property
    def _character_rows(self) -> np.ndarray:
        """By code point."""
        rows = np.zeros(sys.maxunicode + 1, dtype=np.int32)
        for word, row in self._rows.items():
            if len(word) == 1:
                rows[ord(word)] = row
        return rows

    def spellings(self, longest: int) -> np.ndarray:
        """[words, longest]: the rows of each word's first Chinese characters or digits, padded with 0."""
        padded = "".join(_spelling(word)[:longest].ljust(longest, "\0") for word in self.words)
        return self._character_rows[np.frombuffer(padded.encode("utf-32-le"), "<u4")].reshape(-1, longest)

    def number(self, documents: Sequence[Document]) -> tuple[np.ndarray, np.ndarray]:
        """The vectors of the distinct words, and all the documents' words, end to end, as rows of those."""
        words, numbers = distinct_words(documents)
        return self.lookup(words), numbers

    def save(self, folder: Path) -> None:
        write_arrays(folder / "word_vectors.npz", table=self.table)
        write_record(folder / "vocabulary.json", "word-vectors", {"words": self.words})

    @classmethod
    def load(cls, folder: Path) -> "WordVectors":
        words = read_record(folder / "vocabulary.json", "word-vectors")["words"]
        return cls(tuple(words), read_arrays(folder / "word_vectors.npz")["table"])


def distinct_words(documents: Iterable[Document]) -> tuple[list[str], np.ndarray]:
    """With all the documents' words, end to end, as places in that list."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    words = chain.from_iterable(document.words for document in documents)
    places = np.fromiter(map(numbers.__getitem__, words), np.int32)
    return list(numbers), places


def _whitened(table: np.ndarray) -> np.ndarray:
    """On little text the vectors fall into a few directions, and a network could hardly tell the words apart."""
    left, strengths, right = np.linalg.svd(table - table.mean(0), full_matrices=False)
    return (left * (strengths > 1e-5 * strengths[0])) @ right


def train_word_vectors(
    documents: Sequence[Document], vocabulary: Vocabulary, width: int, budget: int, seed: int
) -> WordVectors:
    """Read about `budget` words: many passes over a little text, or one over a sample of a lot."""
    from gensim.models import FastText
    from gensim.models.callbacks import CallbackAny2Vec

    if len(vocabulary) == 1:
        return WordVectors(vocabulary.words, np.zeros((1, width), dtype=np.float32))
    total = sum(vocabulary.counts)
    epochs = int(np.clip(round(budget / total), 1, _MAX_EPOCHS))
    order = np.random.default_rng(seed).permutation(len(documents))[: int(len(documents) * budget / total) + 1]
    text = [documents[index].words for index in order]
    characters = sorted({found for word in vocabulary.words for found in _HAN.findall(word)} - set(vocabulary.words))
    chinese = sum(bool(_HAN.search(word)) for word in vocabulary.words) > len(vocabulary) / 2
    shortest, longest = (1, 3) if chinese else (3, 5)
    # One worker, because gensim's threads race and a seed would not repeat.
    model = FastText(
        vector_size=width, sg=1, min_n=shortest, max_n=longest, bucket=200_000, min_count=1, workers=1, seed=seed
    )
    model.build_vocab_from_freq(dict(zip(vocabulary.words[1:], vocabulary.counts[1:], strict=True)))
    with progress("Skip-gram vectors", epochs) as report:

        class Reporter(CallbackAny2Vec):
            done = 0

            def on_epoch_end(self, model: Any) -> None:
                self.done += 1
                report(self.done)

        model.train(text, total_examples=len(text), epochs=epochs, callbacks=[Reporter()])
    table = np.stack([model.wv[word] for word in (*vocabulary.words[1:], *characters)])
    if total < _LITTLE_TEXT:
        table = _whitened(table)
    return WordVectors((*vocabulary.words, *characters), np.concatenate([table.mean(0, keepdims=True), table]))
