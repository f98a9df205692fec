"""A clause network while it learns from a teacher's passages, whose few million characters it could learn by heart."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.features.vectors._clauses import ClauseBatch
from aspectkit.features.vectors._word_vectors import WordVectors
from aspectkit.pipeline.nn._clause_network import ClauseNetwork
from aspectkit.pipeline.settings._config import Config

_LONGEST_SPELLING = 4
_VECTOR_DROPOUT = 0.15
_SHIFT_DROPOUT = 0.2
_SHIFT_RATE = 5.0  # times the others', since few steps see a given word


class SpeltNetwork(ClauseNetwork):
    """A word's vector also moves with its characters, so that a rare word learns from the common ones that share them.

    Those moves end up in the word vectors, and so cost a prediction nothing.
    """

    def __init__(self, config: Config, words: WordVectors, aspects: int, classes: int) -> None:
        size, width = words.table.shape
        super().__init__(config, size, width, aspects, classes)
        spellings = words.spellings(_LONGEST_SPELLING)
        characters, numbers = np.unique(np.append(0, spellings), return_inverse=True)
        self.spellings = nn.Buffer(torch.from_numpy(numbers[1:].reshape(spellings.shape)), persistent=False)
        self.character_shifts = nn.Parameter(torch.zeros(len(characters), width))

    def parameter_groups(self) -> list[dict[str, Any]]:
        others = [parameter for name, parameter in self.named_parameters() if not name.endswith("shifts")]
        shifts = [self.shifts, self.character_shifts]
        return [{"params": others, "lr_scale": 1.0}, {"params": shifts, "lr_scale": _SHIFT_RATE}]

    def _spelling_shifts(self, spellings: Tensor) -> Tensor:
        return functional.embedding_bag(spellings, self.character_shifts, mode="mean", padding_idx=0)

    def _word_vectors(self, batch: ClauseBatch[Tensor]) -> Tensor:
        rows = batch.vocabulary_rows
        vectors = (batch.vectors - self.mean) * self.scale + self._spelling_shifts(self.spellings[rows])
        if self.training:
            vectors = functional.dropout(vectors, _VECTOR_DROPOUT)
            rows = rows * (torch.rand(len(rows), device=rows.device) > _SHIFT_DROPOUT)
        return vectors + self._shifts(rows)

    @torch.no_grad()
    def moved(self, words: WordVectors) -> WordVectors:
        """For a plain clause network of these weights. There an unknown word gets its characters' moves too."""
        moves = self._spelling_shifts(self.spellings) / self.scale
        return WordVectors(words.words, words.table + moves.cpu().numpy())
