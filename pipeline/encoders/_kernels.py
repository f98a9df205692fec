"""The fastest matrix products of this processor.

In GFLOP/s on one core, for a product with a 768 x 3,072 matrix (`benchmarks/kernel_speed.py`):

                          torch's default   oneDNN fp32   bf16   int8
    EPYC with AVX-512                 104           228    455    779
    EPYC with AVX2 alone               92            62     10    163
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

_LARGEST = 127
_LARGEST_IN_AVX2 = 63  # AVX2 adds two products in 16 bits, which larger weights would overflow
_ZERO = 128


def has_vnni() -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.cpu._is_vnni_supported())


def has_int8() -> bool:
    """Whether int8 is quicker than fp32. Other processors, such as Arm's, stay in fp32."""
    return torch.backends.mkldnn.is_available() and bool(torch.cpu._is_avx2_supported())


def fp32_product(layer: nn.Linear, rows: Tensor) -> Tensor:
    """`layer(rows)`, through oneDNN where that is quicker and no gradient is wanted."""
    if torch.is_grad_enabled() or not rows.is_cpu or rows.dtype != torch.float32 or not has_vnni():
        return layer(rows)
    return torch.ops.mkldnn._linear_pointwise(rows, layer.weight, layer.bias, "none", [], "")


def _scales(rows: Tensor, largest: int) -> Tensor:
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp(min=1e-30) / largest


def _int8_product(matrix: Tensor, output_scales: Tensor) -> Callable[[Tensor], Tensor]:
    """Each row has a scale of its own. So it owes nothing to its batch, and a huge one does not drown the others."""
    packed = torch.ops.onednn.qlinear_prepack(matrix.contiguous(), None)
    zeros = torch.zeros(len(matrix), dtype=torch.long)

    def product(rows: Tensor) -> Tensor:
        scales = _scales(rows, _LARGEST)
        unsigned = (rows * scales.reciprocal()).add_(_ZERO + 0.5).to(torch.uint8)
        sums: Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, _ZERO, packed, output_scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return sums.mul_(scales)

    return product


class Int8Matrix:
    """A `weight` [outputs, inputs], rounded with a scale for each output. `gradients` take a second copy of it."""

    def __init__(self, weight: Tensor, gradients: bool = True) -> None:
        scales = _scales(weight.detach(), _LARGEST if has_vnni() else _LARGEST_IN_AVX2)
        integers = (weight.detach() * scales.reciprocal()).round_().to(torch.int8)
        self.scales = scales.T
        self.outputs = _int8_product(integers, scales[:, 0])
        self._backwards = _int8_product(integers.T, torch.ones(weight.shape[1])) if gradients else None

    def input_gradient(self, gradient: Tensor) -> Tensor:
        assert self._backwards
        return self._backwards(gradient * self.scales)
