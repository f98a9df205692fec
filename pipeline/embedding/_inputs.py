"""Segmented reviews as a network's input: what turns them into vectors, and the batches cut from those."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from aspectkit.elmo._embedder import Elmo
from aspectkit.elmo._folder import read_bilm, write_bilm
from aspectkit.features.labels._statements import Run
from aspectkit.features.text._text import Document
from aspectkit.features.text._windows import Window
from aspectkit.features.vectors._batching import length_batches
from aspectkit.features.vectors._cache import CachedVectors, Embedder, cached, embedded
from aspectkit.features.vectors._word_vectors import WordVectors, distinct_words
from aspectkit.pipeline.encoders._encoder import Encoder
from aspectkit.pipeline.nn._batch import Batch
from aspectkit.pipeline.settings._config import Config
from aspectkit.support._storage import digest

_CHARACTERS_AT_ONCE = 200_000  # whose uncached vectors stay in memory


class _Source(Protocol):
    def __getitem__(self, row: int, /) -> np.ndarray:
        """[words, width] for one review."""


class _TableSource:
    def __init__(self, vectors: WordVectors, documents: Sequence[Document]) -> None:
        words, self.numbers = distinct_words(documents)
        self.table, self.rows = vectors.lookup(words), vectors.rows(words)
        self.starts = np.cumsum([0, *(len(document.words) for document in documents)])

    def __getitem__(self, row: int) -> np.ndarray:
        return self.table[self.numbers[self.starts[row] : self.starts[row + 1]]]

    def vocabulary_rows(self, row: int) -> np.ndarray:
        return self.rows[self.numbers[self.starts[row] : self.starts[row + 1]]]


@dataclass(frozen=True)
class _SplicedSource:
    reviews: _Source
    passages: Sequence[Sequence[Run]]

    def __getitem__(self, row: int) -> np.ndarray:
        return np.concatenate([self.reviews[review][start:end] for review, start, end in self.passages[row]])


@dataclass(frozen=True)
class Inputs:
    sources: list[tuple[_Source, int]]  # each with its width
    bounds: list[np.ndarray]  # of each review's sentences
    lengths: np.ndarray
    windows: list[list[Window]] | None

    @property
    def width(self) -> int:
        return sum(width for _, width in self.sources)

    def spliced(self, passages: Sequence[Sequence[Run]]) -> "Inputs":
        """A row for each passage, whose words keep the vectors that they have here. Each run counts as a sentence."""
        assert self.windows is None
        sources: list[tuple[_Source, int]] = []
        for source, width in self.sources:
            # With maps of its own, the pages that these passages touch leave memory when they do.
            reviews = CachedVectors(source.places) if isinstance(source, CachedVectors) else source
            sources.append((_SplicedSource(reviews, passages), width))
        bounds = [np.cumsum([0, *(end - start for _, start, end in runs)]) for runs in passages]
        return Inputs(sources, bounds, np.array([each[-1] for each in bounds]), None)

    def prediction_batches(self, rows: np.ndarray, most: int = 256) -> list[np.ndarray]:
        """Positions in `rows`."""
        return length_batches(self.lengths[rows], most, 4096 if self.windows else 12_000)

    def moments(self, rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """The mean of each channel over a sample of these rows' words, and what scales its deviation to 1."""
        sample = rows[:: len(rows) // 100 + 1]
        words = torch.cat([self.batch([row], torch.device("cpu")).vectors[0, :600] for row in sample])
        deviation = words.std(0, correction=0) if words.numel() else words.sum(0)
        return words.mean(0), torch.where(deviation > 1e-6, 1 / deviation, 1.0)

    def batch(
        self,
        rows: Sequence[int] | np.ndarray,
        device: torch.device,
        targets: np.ndarray | None = None,
        orders: Sequence[np.ndarray | None] | None = None,
    ) -> Batch:
        """`orders` gives, for a shuffled copy, the word positions in their new order."""
        lengths = self.lengths[rows].clip(1)
        # The CPU's LSTM kernel is compiled, and its buffers kept, for each shape that it meets; so meet few.
        vectors = torch.zeros(len(rows), -(-int(lengths.max()) // 8) * 8, self.width, pin_memory=device.type == "cuda")
        windows: list[Window] = []
        words = np.zeros(vectors.shape[:2], dtype=np.int64)
        for slot, row in enumerate(rows):
            order, column = orders[slot] if orders else None, 0
            for source, width in self.sources:
                block = source[row].copy() if order is None else source[row][order]
                vectors[slot, : len(block), column : column + width] = torch.from_numpy(block)
                column += width
                if isinstance(source, _TableSource):
                    words[slot, : len(block)] = source.vocabulary_rows(row)[slice(None) if order is None else order]
            for window in self.windows[row] if self.windows else ():
                own = window.words if order is None else order.argsort()[window.words]
                windows.append(Window(window.pieces, np.where(window.words < 0, -1, own + slot * vectors.shape[1])))
        gold = None if targets is None else torch.from_numpy(targets[rows]).to(device)
        sizes, numbers = (torch.from_numpy(part).to(device) for part in (lengths, words))
        return Batch(vectors.to(device, non_blocking=True), sizes, gold, tuple(windows), numbers)


@dataclass(frozen=True)
class Embedders:
    """The sources of word vectors, which are set side by side. With `tuned`, BERT is part of each network instead."""

    words: WordVectors | None
    elmo: Elmo | None
    bert: Encoder | None
    tuned: bool
    max_words: int | None = None

    @property
    def _frozen(self) -> list[Embedder]:
        return [embedder for embedder in (self.elmo, None if self.tuned else self.bert) if embedder]

    @property
    def width(self) -> int:
        return (self.words.table.shape[1] if self.words else 0) + sum(embedder.width for embedder in self._frozen)

    @property
    def tunable(self) -> Any:
        return self.bert.model if self.bert and self.tuned else None

    @property
    def fingerprint(self) -> str:
        others = [embedder and embedder.fingerprint for embedder in (self.elmo, self.bert)]
        limit = [self.max_words] if self.max_words else []
        return digest(others, *limit, *((self.words.words, self.words.table) if self.words else ()))

    def inputs(self, documents: Sequence[Document], cache: Path | None = None) -> Inputs:
        documents = [document.first(self.max_words) for document in documents]
        sources: list[tuple[_Source, int]] = []
        if self.words:
            sources.append((_TableSource(self.words, documents), self.words.table.shape[1]))
        for embedder in self._frozen:
            vectors = cached(cache, embedder, documents) if cache else embedded(embedder, documents)
            sources.append((vectors, embedder.width))
        windows = [self.bert.windows(document) for document in documents] if self.bert and self.tuned else None
        lengths = np.array([len(document.words) for document in documents], dtype=np.int64)
        return Inputs(sources, [document.bounds for document in documents], lengths, windows)

    def in_parts(self, documents: Sequence[Document], cache: Path | None) -> Iterator[tuple[Inputs, np.ndarray]]:
        """Inputs with their row numbers, a part at a time, since vectors that go through no cache stay in memory."""
        totals = np.cumsum([len(document.text) + 20 for document in documents]) // _CHARACTERS_AT_ONCE
        for part in [np.arange(len(documents))] if cache else [np.flatnonzero(totals == n) for n in np.unique(totals)]:
            yield self.inputs([documents[row] for row in part.tolist()], cache), np.arange(len(part))

    def for_prediction(self, config: Config) -> "Embedders":
        return replace(self, bert=self.bert.unrounded()) if self.bert and config.bert.exact else self

    def save(self, folder: Path) -> None:
        if self.words:
            self.words.save(folder)
        if self.elmo:
            write_bilm(self.elmo.model, folder)
        if self.bert:
            self.bert.save(folder / "bert")

    @classmethod
    def load(cls, folder: Path, config: Config, device: torch.device) -> "Embedders":
        return cls(
            WordVectors.load(folder) if config.vectors.enabled else None,
            Elmo(read_bilm(folder), config.elmo.mix, device) if config.elmo.enabled else None,
            Encoder.of(config.bert, device, folder / "bert") if config.bert.enabled else None,
            bool(config.bert.tune),
            config.text.max_words,
        ).for_prediction(config)
