"""What passes between the parts of a network."""

from dataclasses import dataclass

from torch import Tensor

from aspectkit.features._windows import Window


@dataclass(frozen=True)
class Batch:
    vectors: Tensor  # [B, T, width], from the frozen sources
    lengths: Tensor  # [B], at least 1
    targets: Tensor | None = None  # [B, A, C], a distribution over classes; all zero where the label is unknown
    windows: tuple[Window, ...] = ()  # for a fine-tuned encoder; word t of review b is number b * T + t


@dataclass(frozen=True)
class Encoded:
    states: Tensor  # [B, T, D]
    mask: Tensor  # [B, T], true for words and false for padding

    @property
    def summary(self) -> Tensor:
        """[B, D]"""
        return (self.states * self.mask[..., None]).sum(1) / self.mask.sum(1, keepdim=True)
