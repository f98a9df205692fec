"""The layers that turn word vectors into states in context: a BiLSTM, convolutions or a projection."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.elmo._bilm import FusedLstm, reverse_rows
from aspectkit.pipeline.nn._batch import Encoded
from aspectkit.pipeline.settings._config import NetworkSettings


class Encoder(nn.Module):
    """`width` is that of the states."""

    def __init__(self, settings: NetworkSettings, parts: int) -> None:
        super().__init__()
        assert settings.hidden is not None
        self.hidden, self.width, self.dropout = settings.hidden, parts * settings.hidden, settings.dropout

    def _drop(self, states: Tensor) -> Tensor:
        """Drop the same channels all along a review, so that the neighbours cannot give them away."""
        return states * functional.dropout(torch.ones_like(states[:, :1]), self.dropout) if self.training else states


def _mask(states: Tensor, lengths: Tensor) -> Tensor:
    return torch.arange(states.shape[1], device=lengths.device) < lengths[:, None]


class PlainEncoder(Encoder):
    """For word vectors that know their context already."""

    def __init__(self, inputs: int, settings: NetworkSettings) -> None:
        super().__init__(settings, 2)
        self.projection = nn.Linear(inputs, self.width)

    def forward(self, vectors: Tensor, lengths: Tensor) -> Encoded:
        return Encoded(self._drop(self.projection(self._drop(vectors)).tanh()), _mask(vectors, lengths))


class CnnEncoder(Encoder):
    """Kim (2014): `hidden` filters each over three, four and five words."""

    def __init__(self, inputs: int, settings: NetworkSettings) -> None:
        super().__init__(settings, 3)
        self.filters = nn.ModuleList(nn.Conv1d(inputs, self.hidden, size, padding=2) for size in (3, 4, 5))

    def forward(self, vectors: Tensor, lengths: Tensor) -> Encoded:
        mask = _mask(vectors, lengths)
        channels = (self._drop(vectors) * mask[..., None]).mT
        states = torch.cat([each(channels)[..., : mask.shape[1]] for each in self.filters], 1).mT.relu()
        return Encoded(self._drop(states), mask)


class BiLstmEncoder(Encoder):
    """Each direction is a one-way LSTM on the padded batch, with the padding last, where it changes nothing.

    On a CPU that is torch's fused kernel, which a packed sequence would leave.
    """

    def __init__(self, inputs: int, settings: NetworkSettings) -> None:
        super().__init__(settings, 2)
        self.residual = settings.residual
        self.projection = nn.Linear(inputs, settings.projection)
        widths = [settings.projection] + [self.width] * (settings.layers - 1)
        self.ahead = nn.ModuleList(FusedLstm(width, self.hidden) for width in widths)
        self.behind = nn.ModuleList(FusedLstm(width, self.hidden) for width in widths)
        self.skip = nn.Linear(settings.projection, self.width) if settings.skip else None

    def _projected(self, lstm: FusedLstm, vectors: Tensor) -> Tensor:
        """`lstm(projection(vectors))`. The two linear maps are multiplied once a batch, not applied to each word."""
        inputs, recurrent, *biases = lstm.parameters()
        weights = [inputs @ self.projection.weight, recurrent, biases[0] + inputs @ self.projection.bias, biases[1]]
        zero = vectors.new_zeros(1, len(vectors), lstm.hidden_size)
        return torch.lstm(vectors, (zero, zero), weights, True, 1, 0.0, self.training, False, True)[0]

    def forward(self, vectors: Tensor, lengths: Tensor) -> Encoded:
        states = self._drop(vectors)
        layers: list[tuple[Any, Any]] = list(zip(self.ahead, self.behind, strict=True))
        if states.is_cpu and not self.skip and self.projection.in_features <= self.projection.out_features:
            layers[0] = partial(self._projected, layers[0][0]), partial(self._projected, layers[0][1])
        else:
            states = self.projection(states)
        for depth, (forward, backward) in enumerate(layers):
            output = torch.cat([forward(states), reverse_rows(backward(reverse_rows(states, lengths)), lengths)], -1)
            if self.skip and not depth:
                output = output + self.skip(states).tanh()
            states = self._drop(output + states if self.residual and depth else output)
        return Encoded(states, _mask(states, lengths))


def make_encoder(inputs: int, settings: NetworkSettings) -> Encoder:
    return {"bilstm": BiLstmEncoder, "cnn": CnnEncoder, "none": PlainEncoder}[settings.encoder](inputs, settings)
