"""The clause network, which labels each clause and pools those labels into the review's.

This is the form that learns. `_clause_scores` predicts with its weights, and allows for very long reviews.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.features.vectors._clauses import ClauseBatch
from aspectkit.features.vectors._word_vectors import WordVectors
from aspectkit.pipeline.nn._clause_scores import LOWEST, SILENT
from aspectkit.pipeline.nn._losses import CrossEntropy
from aspectkit.pipeline.nn._pooling import mention_and_polarity
from aspectkit.pipeline.nn._trainable import Trainable
from aspectkit.pipeline.settings._config import Config

# Twice the filters gained too little. The dropout and the shifts' rate were chosen as docs/benchmarks.md says.
_FILTERS = 128
_CLAUSE_WIDTH = 192
_REVIEW_WIDTH = 128
_MESSAGE_WIDTH = 32
_TUNED_WORDS = 14_000
_LONGEST_SPELLING = 4
_VECTOR_DROPOUT = 0.15
_SHIFT_DROPOUT = 0.2
_SHIFT_RATE = 5.0  # times the others', since few steps see a given word


def _with_zero_row(values: Tensor) -> Tensor:
    return functional.pad(values, (0, 0, 1, 0))


def _pooled(values: Tensor, members: Tensor, mode: str) -> Tensor:
    """The `sum` or `max` over each group's members, which count from 1. No value is negative where it is `max`."""
    return functional.embedding_bag(members, _with_zero_row(values), mode=mode, padding_idx=0)


class _Neighbours(nn.Module):
    """Each clause hears of the one before it and the one after, since a verdict often follows what it is about."""

    def __init__(self) -> None:
        super().__init__()
        self.tell = nn.Linear(_FILTERS, _MESSAGE_WIDTH)
        self.hear = nn.Linear(2 * _MESSAGE_WIDTH, _FILTERS)
        nn.init.zeros_(self.hear.weight)
        nn.init.zeros_(self.hear.bias)

    def forward(self, states: Tensor, reviews: Tensor) -> Tensor:
        # 0 for the first clause of a review, and 1 for the others.
        follows = states.new_ones(states.shape[0] + 1).scatter(0, reviews[:, 0], 0.0)[1:, None]
        messages = self.tell(states).relu()
        before = _with_zero_row(messages)[:-1] * follows
        after = functional.pad(messages * follows, (0, 0, 0, 1))[1:]
        return states + self.hear(torch.cat([before, after], 1))


class ClauseNetwork(Trainable):
    """A word's vector moves by a shift of its own and by its characters', so a rare word learns from common ones."""

    def __init__(self, config: Config, words: WordVectors, aspects: int, classes: int) -> None:
        super().__init__(config)
        size, width = words.table.shape
        spellings = words.spellings(_LONGEST_SPELLING)
        characters, numbers = np.unique(np.append(0, spellings), return_inverse=True)
        self.aspects = aspects
        self.spellings = nn.Buffer(torch.from_numpy(numbers[1:].reshape(spellings.shape)), persistent=False)
        self.mean = nn.Buffer(torch.zeros(width))
        self.scale = nn.Buffer(torch.ones(width))
        self.shifts = nn.Parameter(torch.zeros(min(size, _TUNED_WORDS), width))
        self.character_shifts = nn.Parameter(torch.zeros(len(characters), width))
        self.filters = nn.Parameter(torch.randn(width, 3 * _FILTERS) / (9 * width) ** 0.5)
        self.filter_bias = nn.Parameter(torch.zeros(_FILTERS))
        self.clause = nn.Sequential(
            nn.Linear(_FILTERS, _CLAUSE_WIDTH), nn.ReLU(), nn.Linear(_CLAUSE_WIDTH, classes * aspects)
        )
        self.review = nn.Sequential(
            nn.Linear((classes - 1) * aspects, _REVIEW_WIDTH), nn.GELU(), nn.Linear(_REVIEW_WIDTH, classes * aspects)
        )
        self.neighbours = _Neighbours()
        self.criterion = CrossEntropy()

    def parameter_groups(self) -> list[dict[str, Any]]:
        others = [parameter for name, parameter in self.named_parameters() if not name.endswith("shifts")]
        shifts = [self.shifts, self.character_shifts]
        return [{"params": others, "lr_scale": 1.0}, {"params": shifts, "lr_scale": _SHIFT_RATE}]

    def _spelling_shifts(self, spellings: Tensor) -> Tensor:
        return functional.embedding_bag(spellings, self.character_shifts, mode="mean", padding_idx=0)

    @torch.no_grad()
    def moved(self, words: WordVectors) -> WordVectors:
        """With the characters' shifts in them, which then cost a prediction nothing and reach unknown words too."""
        moves = self._spelling_shifts(self.spellings) / self.scale
        return WordVectors(words.words, words.table + moves.cpu().numpy())

    def _word_vectors(self, batch: ClauseBatch[Tensor]) -> Tensor:
        rows = batch.vocabulary_rows
        vectors = (batch.vectors - self.mean) * self.scale + self._spelling_shifts(self.spellings[rows])
        if self.training:  # or it would learn its few million characters by heart
            vectors = functional.dropout(vectors, _VECTOR_DROPOUT)
            rows = rows * (torch.rand(len(rows), device=rows.device) > _SHIFT_DROPOUT)
        return vectors + functional.embedding(rows * (rows < len(self.shifts)), self.shifts, padding_idx=0)

    def _clause_states(self, batch: ClauseBatch[Tensor]) -> Tensor:
        """A convolution over three words. Each distinct word is multiplied once, and the products are looked up."""
        products = (_with_zero_row(self._word_vectors(batch)) @ self.filters).view(-1, _FILTERS)
        before, word, after = (
            functional.embedding(3 * batch.windows[:, place] + place, products) for place in range(3)
        )
        return _pooled((before + word + after + self.filter_bias).relu(), batch.clauses, "max")

    def scores(self, batch: ClauseBatch[Tensor]) -> Tensor:
        """Log-probabilities [B, A, C]."""
        reviews = batch.reviews
        states = self.neighbours(self._clause_states(batch), reviews)
        logits = self.clause(states).float().unflatten(1, (-1, self.aspects))
        mentions = logits[:, 0]  # [clauses, A]
        polarities = logits[:, 1:]  # [clauses, C - 1, A]
        weights = (mentions - SILENT).relu().square()[:, None] / 10

        def weighted_sum(values: Tensor) -> Tensor:
            return _pooled((weights * values).flatten(1), reviews, "sum").unflatten(1, (-1, self.aspects))

        mention = _pooled((mentions - LOWEST).relu(), reviews, "max") + LOWEST
        evidence = weighted_sum(polarities.softmax(1))
        polarity = weighted_sum(polarities) / (evidence.sum(1, keepdim=True) + 0.01)
        # What is said of one aspect bears on the others, as the praise of a dish does on the whole visit.
        context = self.review(evidence.flatten(1).log1p()).float().unflatten(1, (-1, self.aspects))
        return mention_and_polarity(mention + context[:, 0], (polarity + context[:, 1:]).mT)

    def loss(self, batch: tuple[ClauseBatch[Tensor], Tensor]) -> Tensor:
        inputs, targets = batch
        return self.criterion(self.scores(inputs), targets)
