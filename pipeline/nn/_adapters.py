"""Cheap fine-tuning: low-rank adapters (Hu et al. 2021) beside frozen weights that are multiplied in int8.

Frozen weights need no gradient and no optimiser state. What is left is two products with each weight, for the output
and for the input's gradient, and a processor with VNNI does those several times as fast in int8 as in fp32.
"""

from typing import Any

import torch
from torch import Tensor, nn

_SCALE = 2.0  # LoRA's alpha over its rank


def has_fast_int8() -> bool:
    """Without these instructions torch multiplies int8 matrices in a plain loop, far slower than fp32."""
    return torch.backends.mkldnn.is_available() and bool(torch.cpu._is_vnni_supported())


def quantise(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each row in int8, and its scale [rows, 1]. A row is one word piece, or one output of a weight."""
    largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    scales = largest.clamp(min=1e-30) / 127
    return (rows * scales.reciprocal()).round_().to(torch.int8), scales


def _product(rows: Tensor, matrix: Tensor) -> Tensor:
    integers, scales = quantise(rows)
    return torch._int_mm(integers, matrix).float().mul_(scales)


class _Int8Linear(torch.autograd.Function):
    """`inputs @ (scales * weight).T`, with a gradient for the inputs alone."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
        context.save_for_backward(weight, scales)
        return _product(inputs, weight.T).mul_(scales.T)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        weight, scales = context.saved_tensors
        return _product(gradient * scales.T, weight), None, None


class Adapted(nn.Module):
    """A frozen linear layer, plus a learnt change of this `rank`. Rank 0 leaves it as it is."""

    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        self.rank = rank
        self.int8: tuple[Tensor, Tensor] | None = None
        if rank:
            bound = frozen.in_features**-0.5
            self.down = nn.Parameter(torch.empty(frozen.in_features, rank).uniform_(-bound, bound))
            self.up = nn.Parameter(torch.zeros(rank, frozen.out_features))

    def use_int8(self, enabled: bool) -> None:
        self.int8 = quantise(self.frozen.weight) if enabled else None

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        if self.int8 is None:
            outputs = self.frozen(rows)
        else:
            outputs = _Int8Linear.apply(rows, *self.int8)
            if self.frozen.bias is not None:
                outputs.add_(self.frozen.bias)
        if self.rank:
            outputs.addmm_(rows @ self.down, self.up.to(outputs.dtype), alpha=_SCALE)
        return outputs.unflatten(0, inputs.shape[:-1])


def adapt(layer: nn.Module, rank: int) -> None:
    """Put an `Adapted` in the place of each linear layer inside this one that has none yet."""
    for name, child in layer.named_children():
        if isinstance(child, nn.Linear):
            setattr(layer, name, Adapted(child, rank))
        elif not isinstance(child, Adapted):
            adapt(child, rank)
