"""Reviews as a fine-tuned network takes them: their word pieces, or what the frozen layers make of those."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from aspectkit.features.text._text import Document
from aspectkit.features.text._windows import piece_windows
from aspectkit.features.vectors._batching import length_batches
from aspectkit.features.vectors._cache import CachedVectors, cached
from aspectkit.pipeline.encoders._encoder import Encoder
from aspectkit.pipeline.encoders._kernels import has_int8
from aspectkit.pipeline.nn._finetuned import PIECES_AT_ONCE, FinetunedNetwork, Review
from aspectkit.support._storage import digest
from aspectkit.support._threads import one_core_each

_REVIEWS_AT_ONCE = 64


class Reviews(Protocol):
    def __getitem__(self, row: int, /) -> Review: ...


def as_pieces(documents: Sequence[Document], encoder: Encoder) -> list[Review]:
    return [piece_windows(document, encoder.tokenizer, encoder.window) for document in documents]


def lengths_of(reviews: Sequence[Review]) -> np.ndarray:
    return np.array([sum(map(len, review)) for review in reviews])


def reading_batches(reviews: Sequence[Review]) -> list[np.ndarray]:
    return length_batches(lengths_of(reviews), _REVIEWS_AT_ONCE, PIECES_AT_ONCE)


class _LowerLayers:
    """The frozen layers as an embedder for the cache, with a vector for each word piece."""

    name, words_at_once = "Encoder", 20_000

    def __init__(self, encoder: Encoder, network: FinetunedNetwork) -> None:
        int8 = network.config.bert.int8 and network.device.type == "cpu" and has_int8()
        network.use_int8(int8)
        self.encoder = encoder
        self.network = network
        self.width = encoder.width
        self.fingerprint = digest(encoder.fingerprint, network.top, int8)

    def embed(self, documents: Sequence[Document]) -> list[np.ndarray]:
        reviews = as_pieces(documents, self.encoder)

        def read(rows: np.ndarray) -> Sequence[Review]:
            return self.network.lowered([reviews[row] for row in rows], torch.float16)

        batches = reading_batches(reviews)
        lowered = [review for batch in one_core_each(read, batches, self.network.device) for review in batch]
        return [np.concatenate(lowered[place]) for place in np.concatenate(batches).argsort()]


@dataclass(frozen=True)
class _CachedStates:
    pieces: Sequence[Review]
    states: CachedVectors

    def __getitem__(self, row: int, /) -> Review:
        ends = np.cumsum([len(window) for window in self.pieces[row]])
        return np.split(np.array(self.states[row]), ends[:-1])


def lower_states(
    documents: Sequence[Document],
    pieces: Sequence[Review],
    encoder: Encoder,
    network: FinetunedNetwork,
    cache: Path,
) -> Reviews:
    """What the layers below the tuned ones make of each review, which serves every epoch, fold and trial."""
    return _CachedStates(pieces, cached(cache, _LowerLayers(encoder, network), documents))
