"""Reviews read passage by passage, and the passages' verdicts pooled into each review's. Nothing here imports torch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from aspectkit.features.labels._schema import ABSENT, MEANINGS
from aspectkit.features.text._text import Document, clauses, normalise
from aspectkit.features.vectors._batching import unpadded_batches
from aspectkit.features.vectors._cache import CachedVectors, cached
from aspectkit.pipeline.reader._cues import Cues, matches, unit
from aspectkit.pipeline.reader._passages import cut_passages

LAYERS, WIDTH = 2, 256  # a piece's vector: the main axes of the encoder's last layer, and of the last frozen one
KINDS = ("fault", "request", "question", "praise")

_MOST_PIECES = 500  # the encoder's positions end at 512, which only a passage of ligatures comes near
_CHARACTERS_AT_ONCE = 100_000
_REVIEWS_AT_ONCE = 1000
_CELLS_IN_A_BATCH = 8000  # pieces times aspects


class Network(Protocol):
    """The encoder and the head, on torch or exported. A passage's results owe nothing to the other passages."""

    @property
    def tokenizer(self) -> Any: ...

    @property
    def fingerprint(self) -> str:
        """Of all that the pieces' vectors depend on."""

    def piece_vectors(self, passages: Sequence[np.ndarray]) -> list[np.ndarray]:
        """From each passage's piece ids to [pieces, LAYERS * WIDTH] in fp16."""

    def verdicts(self, pieces: np.ndarray, queries: np.ndarray, matches: np.ndarray) -> Sequence[np.ndarray]:
        """The head's results, for passages of one length."""

    def save(self, folder: Path) -> None: ...


def tokenize(tokenizer: Any, texts: Sequence[str]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each text's piece ids, and the pieces' offsets in it. A space before a mark says nothing, and is left out."""
    space = tokenizer.token_to_id("▁")
    pieces = []
    for encoding in tokenizer.encode_batch([text.rstrip() for text in texts]):
        ids = np.array(encoding.ids[:_MOST_PIECES])
        kept = (ids != space) | (np.arange(len(ids)) == 1)
        pieces.append((ids[kept], np.array(encoding.offsets[:_MOST_PIECES])[kept]))
    return pieces


@dataclass(frozen=True)
class _Embedder:
    """For the cache, to which a word is three characters of a passage: about one piece."""

    network: Network
    name, width, words_at_once = "Reader", LAYERS * WIDTH, 30_000

    @property
    def fingerprint(self) -> str:
        return self.network.fingerprint

    def embed(self, documents: Sequence[Document]) -> list[np.ndarray]:
        encodings = tokenize(self.network.tokenizer, [document.text for document in documents])
        return self.network.piece_vectors([ids for ids, _ in encodings])


@dataclass(frozen=True)
class Passages:
    """Those of some reviews. Passage i starts at `starts[i]` in review `reviews[i]`, which has these `clauses`."""

    texts: list[str]
    reviews: np.ndarray
    starts: list[int]
    clauses: list[np.ndarray]

    @classmethod
    def of(cls, reviews: Sequence[str]) -> "Passages":
        spans = [clauses(review) for review in reviews]
        texts, places = [], []
        for row, normal in enumerate(map(normalise, reviews)):
            for start, end in cut_passages(normal, spans[row]):
                texts.append(normal[start:end])
                places.append((row, start))
        rows = np.array([row for row, _ in places], dtype=int)
        return cls(texts, rows, [start for _, start in places], [np.array(one) for one in spans])

    def documents(self) -> list[Document]:
        return [Document(text, tuple(text[::3])) for text in self.texts]

    def attended_clauses(self, passage: int, attention: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """[A, 2]: for each aspect, the clause whose pieces have most of the `attention` [A, pieces]."""
        spans = self.clauses[self.reviews[passage]]
        inner = offsets[:, 1] > offsets[:, 0]  # not the marks at the start and the end
        owners = spans[:, 0].searchsorted(self.starts[passage] + offsets[inner, 1]).clip(1) - 1
        candidates = np.unique(owners) if len(owners) else np.zeros(1, dtype=int)
        return spans[candidates[(attention[:, inner] @ (owners[:, None] == candidates)).argmax(1)]]


def mean_vectors(vectors: Sequence[np.ndarray]) -> np.ndarray:
    """[passages, LAYERS * WIDTH]."""
    means = [block.mean(0, dtype=np.float32) for block in vectors]
    return np.array(means, dtype=np.float32).reshape(-1, LAYERS * WIDTH)


def encoded_parts(
    network: Network, reviews: Sequence[str], cache: Path | None
) -> Iterator[tuple[Passages, list[np.ndarray]]]:
    """The reviews' passages with their pieces' vectors, few enough at a time to fit in memory.

    A `cache` is filled for all of them at once, before this returns.
    """
    load = np.cumsum([max(len(review), _CHARACTERS_AT_ONCE // _REVIEWS_AT_ONCE) for review in reviews])
    bounds = [0, *np.flatnonzero(np.diff(load // _CHARACTERS_AT_ONCE)) + 1, len(reviews)]
    parts = [Passages.of(reviews[start:end]) for start, end in pairwise(bounds)]
    embedder = _Embedder(network)
    if not cache:
        return ((part, embedder.embed(part.documents())) for part in parts)
    places = iter(cached(cache, embedder, [document for part in parts for document in part.documents()]).places)

    def stored(count: int) -> list[np.ndarray]:
        vectors = CachedVectors(list(islice(places, count)))  # its own, so that earlier parts' pages are let go
        return [vectors[row] for row in range(count)]

    return ((part, stored(len(part.texts))) for part in parts)


@dataclass(frozen=True)
class Reading:
    """The passages' `probabilities` [P, A, C], attended `clauses` [P, A, 2] and mean `vectors`, in `count` reviews."""

    count: int
    reviews: np.ndarray
    probabilities: np.ndarray
    clauses: np.ndarray
    vectors: np.ndarray

    def of_first(self, aspects: int) -> "Reading":
        return replace(self, probabilities=self.probabilities[:, :aspects], clauses=self.clauses[:, :aspects])

    def _by_review(self, values: np.ndarray, pool: np.ufunc = np.add) -> np.ndarray:
        pooled = np.zeros((self.count, *values.shape[1:]), dtype=values.dtype)
        pool.at(pooled, self.reviews, values)
        return pooled

    def pooled(self) -> np.ndarray:
        """[N, A, C]. A review mentions what its surest passage does, with the polarity of all that mention it."""
        mention = self._by_review(1 - self.probabilities[..., :1], np.maximum)
        polarity = self._by_review(self.probabilities[..., ABSENT + 1 :]).clip(1e-12)
        return np.concatenate([1 - mention, mention * polarity / polarity.sum(-1, keepdims=True)], -1)

    def aspect_vectors(self) -> np.ndarray:
        """[N, A, width] of length 1: for each aspect, the mean vector of the passages that mention it."""
        weights = (1 - self.probabilities[..., ABSENT]) ** 2 + 1e-6
        bounds = self.reviews.searchsorted(np.arange(self.count + 1))
        return unit(np.stack([weights[start:end].T @ self.vectors[start:end] for start, end in pairwise(bounds)]))

    def evidence(self) -> np.ndarray:
        """[N, A, C, 2]: for each class, the attended clause of the passage in which that class is most probable."""
        best = self._by_review(self.probabilities, np.maximum)
        passages, aspects, classes = np.nonzero(self.probabilities == best[self.reviews])
        spans = np.zeros((*best.shape, 2), dtype=np.int32)
        spans[self.reviews[passages], aspects, classes] = self.clauses[passages, aspects]
        return spans


def read(
    network: Network, aspects: Sequence[Cues], queries: np.ndarray, passages: Passages, vectors: list[np.ndarray]
) -> Reading:
    offsets = [offsets for _, offsets in tokenize(network.tokenizer, passages.texts)]
    probabilities = np.zeros((len(vectors), len(aspects), len(MEANINGS)), dtype=np.float32)
    attended = np.zeros((len(vectors), len(aspects), 2), dtype=np.int32)
    for batch in unpadded_batches(map(len, vectors), _CELLS_IN_A_BATCH // len(aspects)):
        pieces = np.stack([vectors[number] for number in batch], dtype=np.float32)
        found = np.stack([matches(aspects, passages.texts[number], offsets[number]) for number in batch])
        classes, attention = network.verdicts(pieces.reshape(len(batch), -1, LAYERS, WIDTH), queries[None], found)
        probabilities[batch] = np.exp(classes)
        for number, weights in zip(batch, attention, strict=True):
            attended[number] = passages.attended_clauses(number, weights, offsets[number])
    return Reading(len(passages.clauses), passages.reviews, probabilities, attended, mean_vectors(vectors))
