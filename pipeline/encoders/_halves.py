"""An encoder cut in two, so that its frozen lower layers need read a text only once."""

import copy
from typing import Any

from torch import Tensor, nn

from aspectkit.errors import InputError

# In these, nothing but `embeddings` comes before `encoder.layer`, and nothing comes after.
_PLAIN = ("bert", "roberta", "xlm-roberta", "mpnet", "deberta-v2")


class _Given(nn.Module):
    def forward(self, inputs_embeds: Tensor, **_: Any) -> Tensor:
        return inputs_embeds


def _with_parts(module: Any, **parts: nn.Module | None) -> Any:
    """It shares all its other parts with `module`."""
    other = copy.copy(module)
    other._modules = module._modules | parts
    return other


def layers_of(model: Any) -> nn.ModuleList:
    stacks = [m for m in model.modules() if isinstance(m, nn.ModuleList) and len(m) == model.config.num_hidden_layers]
    if not stacks:
        raise InputError("this encoder shares its layers, so it cannot be tuned in part. Set bert.tune to 0 or all.")
    return stacks[0]


def can_be_halved(settings: Any) -> bool:
    return settings.model_type in _PLAIN and not getattr(settings, "conv_kernel_size", 0)


def lower_half(model: Any, top: int) -> Any:
    """All but the `top` layers."""
    return _with_parts(model, encoder=_with_parts(model.encoder, layer=model.encoder.layer[:-top]))


def upper_half(model: Any, top: int) -> Any:
    """It takes the lower half's states as `inputs_embeds`."""
    layers = _with_parts(model.encoder, layer=model.encoder.layer[-top:])
    return _with_parts(model, embeddings=_Given(), encoder=layers)
