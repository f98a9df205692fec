"""Low-rank adapters (Hu et al. 2021) beside frozen weights that are multiplied in int8.

Frozen weights need no gradient and no optimiser state. What is left is two products with each weight, for the output
and for the input's gradient, which int8 makes twice as fast with AVX2, and faster still with VNNI.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from aspectkit.pipeline.encoders._kernels import Int8Matrix, fp32_product, has_int8

_SCALE = 2.0  # LoRA's alpha over its rank


class _Int8Linear(torch.autograd.Function):
    """A product with an `Int8Matrix`, which has a gradient for the inputs alone."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Int8Matrix) -> Tensor:
        context.weight = weight
        return weight.outputs(inputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.weight.input_gradient(gradient), None


class Adapted(nn.Module):
    """A frozen linear layer, plus a learnt change of this `rank`. Rank 0 leaves it as it is."""

    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        self.rank = rank
        self.int8: Int8Matrix | None = None
        if rank:
            bound = frozen.in_features**-0.5
            self.down = nn.Parameter(torch.empty(frozen.in_features, rank).uniform_(-bound, bound))
            self.up = nn.Parameter(torch.zeros(rank, frozen.out_features))

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        if self.int8 is None:
            outputs = fp32_product(self.frozen, rows)
        else:
            outputs = _Int8Linear.apply(rows.float(), self.int8)
            if self.frozen.bias is not None:
                outputs.add_(self.frozen.bias)
        if self.rank:
            outputs.addmm_((rows @ self.down).to(outputs.dtype), self.up.to(outputs.dtype), alpha=_SCALE)
        return outputs.unflatten(0, inputs.shape[:-1])


def sharing_weights(model: nn.Module) -> Any:
    """A copy that can be adapted, and takes no memory for the weights."""
    return copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})


def adapt(layer: nn.Module, rank: int) -> None:
    """Put an `Adapted` in the place of each linear layer inside this one, also of one that has no adapter yet."""
    for name, child in layer.named_children():
        if isinstance(child, nn.Linear):
            setattr(layer, name, Adapted(child, rank))
        elif isinstance(child, Adapted):
            setattr(layer, name, child if child.rank else Adapted(child.frozen, rank))
        else:
            adapt(child, rank)


def frozen_copy(model: nn.Module) -> Any:
    """A copy that shares the weights, and takes the quickest way through them."""
    from aspectkit.pipeline.encoders._deberta import skip_far_positions

    reader = sharing_weights(model)
    adapt(reader, 0)
    skip_far_positions(reader)
    return reader


def use_int8(model: nn.Module, enabled: bool, gradients: bool = True) -> None:
    """Where the processor gains nothing by it, the model stays in fp32."""
    for layer in model.modules():
        if isinstance(layer, Adapted):
            rounded = enabled and layer.frozen.weight.is_cpu and has_int8()
            layer.int8 = Int8Matrix(layer.frozen.weight, gradients) if rounded else None


@torch.no_grad()
def merged(adapted: nn.Module, pretrained: nn.Module) -> Any:
    """A copy of the `pretrained` model with plain linear layers, to which the adapters' changes have been added."""
    model = sharing_weights(pretrained)
    for name, layer in adapted.named_modules():
        if isinstance(layer, Adapted) and layer.rank:
            change = _SCALE * (layer.down @ layer.up).T
            model.get_submodule(name).weight = nn.Parameter(layer.frozen.weight + change, requires_grad=False)
    return model
