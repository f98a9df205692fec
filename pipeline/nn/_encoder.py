"""Word vectors to states in context."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.elmo._bilm import FusedLstm, reverse_rows
from aspectkit.pipeline._config import Network
from aspectkit.pipeline.nn._batch import Encoded


class BiLstmEncoder(nn.Module):
    """Each direction is a one-way LSTM on the padded batch, with the padding last, where it changes nothing.

    On a CPU that is torch's fused kernel, which a packed sequence would leave.
    """

    def __init__(self, inputs: int, settings: Network) -> None:
        super().__init__()
        assert settings.hidden is not None
        self.width, self.residual, self.dropout = 2 * settings.hidden, settings.residual, settings.dropout
        self.projection = nn.Linear(inputs, settings.projection)
        widths = [settings.projection] + [self.width] * (settings.layers - 1)
        self.ahead = nn.ModuleList(FusedLstm(width, settings.hidden) for width in widths)
        self.behind = nn.ModuleList(FusedLstm(width, settings.hidden) for width in widths)

    def _drop(self, states: Tensor) -> Tensor:
        """Drop the same channels all along a review, so that the neighbours cannot give them away."""
        return states * functional.dropout(torch.ones_like(states[:, :1]), self.dropout) if self.training else states

    def _projected(self, lstm: FusedLstm, vectors: Tensor) -> Tensor:
        """`lstm(projection(vectors))`. The two linear maps are multiplied once a batch, not applied to each word."""
        inputs, recurrent, *biases = lstm.parameters()
        weights = [inputs @ self.projection.weight, recurrent, biases[0] + inputs @ self.projection.bias, biases[1]]
        zero = vectors.new_zeros(1, len(vectors), lstm.hidden_size)
        return torch.lstm(vectors, (zero, zero), weights, True, 1, 0.0, self.training, False, True)[0]

    def forward(self, vectors: Tensor, lengths: Tensor) -> Encoded:
        states = self._drop(vectors)
        layers: list[tuple[Any, Any]] = list(zip(self.ahead, self.behind, strict=True))
        if states.is_cpu and self.projection.in_features <= self.projection.out_features:
            layers[0] = partial(self._projected, layers[0][0]), partial(self._projected, layers[0][1])
        else:
            states = self.projection(states)
        for depth, (ahead, behind) in enumerate(layers):
            output = torch.cat([ahead(states), reverse_rows(behind(reverse_rows(states, lengths)), lengths)], -1)
            states = self._drop(output + states if self.residual and depth else output)
        return Encoded(states, torch.arange(states.shape[1], device=lengths.device) < lengths[:, None])
