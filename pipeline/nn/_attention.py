"""A decoder's attention over the words. `keys` runs once a batch and gives each step its own entry."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class AdditiveAttention(nn.Module):
    """`v_t . tanh(W_t s + U_t h_i)`. With one set of parameters for all steps, this is Luong's concat score."""

    def __init__(self, width: int, hidden: int, sets: int, steps: int) -> None:
        super().__init__()
        self.sets, self.steps = sets, steps
        self.key = nn.Linear(width, sets * hidden)
        self.queries = nn.ModuleList(nn.Linear(width, hidden, bias=False) for _ in range(sets))
        self.vectors = nn.ParameterList(torch.randn(hidden) / hidden**0.5 for _ in range(sets))

    def keys(self, states: Tensor) -> Sequence[Tensor]:
        keys = self.key(states).unflatten(-1, (self.sets, -1)).permute(2, 0, 1, 3).contiguous()  # [sets, B, T, hidden]
        return keys.unbind(0) * (self.steps // self.sets)

    def forward(self, step: int, keys: Tensor, state: Tensor) -> Tensor:
        """`state` is [B, beams, D] and the scores are [B, beams, T]."""
        query = self.queries[step % self.sets](state)
        # tanh(x) = 2 sigmoid(2x) - 1, and on a CPU the sigmoid is several times faster.
        vector = self.vectors[step % self.sets]
        return (2 * (keys[:, None] + query[:, :, None])).sigmoid() @ (2 * vector) - vector.sum()


class ProductAttention(nn.Module):
    """Luong's dot score `s . h_i`, or his general one, `s . W h_i`."""

    def __init__(self, width: int, general: bool, steps: int) -> None:
        super().__init__()
        self.steps = steps
        self.key = nn.Linear(width, width, bias=False) if general else nn.Identity()

    def keys(self, states: Tensor) -> Sequence[Tensor]:
        return (self.key(states),) * self.steps

    def forward(self, step: int, keys: Tensor, state: Tensor) -> Tensor:
        return state @ keys.transpose(1, 2)


def make_attention(kind: str, width: int, hidden: int, steps: int) -> AdditiveAttention | ProductAttention:
    if kind in ("dot", "general"):
        return ProductAttention(width, kind == "general", steps)
    return AdditiveAttention(width, hidden, steps if kind == "additive" else 1, steps)
