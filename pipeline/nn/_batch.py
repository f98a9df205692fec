"""A network's input batch, and its encoder's output."""

from dataclasses import dataclass

import torch
from torch import Tensor

from aspectkit.features.text._windows import Window


@dataclass(frozen=True)
class Batch:
    vectors: Tensor  # [B, T, width], from the frozen sources
    lengths: Tensor  # [B], at least 1
    # For aspects [B, A, C]: distributions, all zero where the label is unknown. For label sets, a set array.
    targets: Tensor | None = None
    windows: tuple[Window, ...] = ()  # for a fine-tuned encoder; word t of review b is number b * T + t
    words: Tensor | None = None  # [B, T], rows of the skip-gram vocabulary
    labels: Tensor | None = None  # the labels to train on: [K], or [B, K]
    weights: Tensor | None = None  # of those in the loss


@dataclass(frozen=True)
class Encoded:
    states: Tensor  # [B, T, D]
    mask: Tensor  # [B, T], true for words and false for padding
    words: Tensor | None = None  # [B, T, width], unit word vectors to match labels' names against

    @property
    def summary(self) -> Tensor:
        """[B, D]"""
        return (self.states * self.mask[..., None]).sum(1) / self.mask.sum(1, keepdim=True)

    @property
    def peak(self) -> Tensor:
        """[B, D], each channel's maximum."""
        return self.states.masked_fill(~self.mask[..., None], -torch.inf).amax(1)

    @property
    def ends(self) -> Tensor:
        """[B, D], the last state of each direction of a BiLSTM."""
        forward, backward = self.states.chunk(2, -1)
        return torch.cat([forward[torch.arange(len(forward)), self.mask.sum(1) - 1], backward[:, 0]], -1)
