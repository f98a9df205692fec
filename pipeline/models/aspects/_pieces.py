"""Reviews as a fine-tuned network takes them: their word pieces, or what the frozen layers make of those."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from aspectkit.features.text._text import Document
from aspectkit.features.text._windows import piece_windows
from aspectkit.features.vectors._cache import CachedVectors
from aspectkit.pipeline.encoders._adapters import use_int8
from aspectkit.pipeline.encoders._encoder import Encoder
from aspectkit.pipeline.encoders._halves import lower_half
from aspectkit.pipeline.encoders._kernels import has_int8
from aspectkit.pipeline.nn._finetuned import FinetunedNetwork, Review
from aspectkit.support._storage import digest


class Reviews(Protocol):
    def __getitem__(self, row: int, /) -> Review: ...


def as_pieces(documents: Sequence[Document], encoder: Encoder) -> list[Review]:
    return [piece_windows(document, encoder.tokenizer, encoder.window) for document in documents]


class LowerLayers:
    """The frozen layers as an embedder for the cache, with a vector for each word piece."""

    name, words_at_once = "Encoder", 20_000

    def __init__(self, encoder: Encoder, network: FinetunedNetwork) -> None:
        int8 = network.config.bert.int8 and network.device.type == "cpu" and has_int8()
        self.encoder = encoder
        self.layers = lower_half(network.encoder, network.top)
        use_int8(self.layers, int8, gradients=False)
        self.width = encoder.width
        self.fingerprint = digest(encoder.fingerprint, network.top, int8)

    def embed(self, documents: Sequence[Document]) -> list[np.ndarray]:
        reviews = as_pieces(documents, self.encoder)
        states = iter(self.encoder.states([window for review in reviews for window in review], self.layers))
        return [torch.cat([next(states) for _ in review]).half().numpy() for review in reviews]


@dataclass(frozen=True)
class CachedStates:
    """What the layers below the tuned ones make of each review, which serves every epoch, fold and trial."""

    pieces: Sequence[Review]
    states: CachedVectors

    def __getitem__(self, row: int, /) -> Review:
        ends = np.cumsum([len(window) for window in self.pieces[row]])
        return np.split(np.array(self.states[row]), ends[:-1])
