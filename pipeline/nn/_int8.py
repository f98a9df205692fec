"""Products with a frozen matrix in int8, with a scale for each word piece, so that a text owes nothing to its batch."""

from collections.abc import Callable

import torch
from torch import Tensor

Product = Callable[[Tensor], Tensor]

_LARGEST = 127
_LARGEST_IN_AVX2 = 63  # AVX2 adds two products in 16 bits, which larger weights would overflow
_ZERO = 128


def has_vnni() -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.cpu._is_vnni_supported())


def has_avx2() -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.cpu._is_avx2_supported())


def _scales(rows: Tensor, largest: int) -> Tensor:
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp(min=1e-30) / largest


def _quantise(rows: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    """Each row in int8, and its scale [rows, 1]."""
    scales = _scales(rows, largest)
    return (rows * scales.reciprocal()).round_().to(torch.int8), scales


def _vnni_product(matrix: Tensor) -> Product:
    def product(rows: Tensor) -> Tensor:
        integers, scales = _quantise(rows, _LARGEST)
        return torch._int_mm(integers, matrix.T).float().mul_(scales)

    return product


def _avx2_product(matrix: Tensor) -> Product:
    """Without VNNI, `torch._int_mm` is a plain loop. oneDNN's own product wants the rows unsigned."""
    packed = torch.ops.onednn.qlinear_prepack(matrix.contiguous(), None)
    ones, zeros = torch.ones(len(matrix)), torch.zeros(len(matrix), dtype=torch.long)
    rounded_zero = torch.tensor(_ZERO + 0.5)

    def product(rows: Tensor) -> Tensor:
        scales = _scales(rows, _LARGEST)
        unsigned = torch.addcmul(rounded_zero, rows, scales.reciprocal()).to(torch.uint8)
        sums: Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, _ZERO, packed, ones, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return sums.mul_(scales)

    return product


class Int8Matrix:
    """A `weight` [outputs, inputs], rounded with a scale for each output.

    With AVX2 alone, `gradients` take a second copy of it.
    """

    def __init__(self, weight: Tensor, gradients: bool = True) -> None:
        avx2_alone = has_avx2() and not has_vnni()
        largest, product = (_LARGEST_IN_AVX2, _avx2_product) if avx2_alone else (_LARGEST, _vnni_product)
        integers, scales = _quantise(weight.detach(), largest)
        self.scales = scales.T
        self._forwards = product(integers)
        self._backwards = product(integers.T) if gradients else None

    def outputs(self, inputs: Tensor) -> Tensor:
        return self._forwards(inputs).mul_(self.scales)

    def input_gradient(self, gradient: Tensor) -> Tensor:
        assert self._backwards
        return self._backwards(gradient * self.scales)
