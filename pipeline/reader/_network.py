"""The reader's network on torch: the pretrained encoder with adapters on its top layers, and the head."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.errors import InputError
from aspectkit.features.text._text import normalise
from aspectkit.pipeline.encoders._adapters import adapt, frozen_copy, use_int8
from aspectkit.pipeline.encoders._catalogue import MULTILINGUAL
from aspectkit.pipeline.encoders._encoder import Encoder
from aspectkit.pipeline.encoders._halves import layers_of, lower_half, upper_half
from aspectkit.pipeline.encoders._kernels import has_vnni
from aspectkit.pipeline.reader._head import Head
from aspectkit.pipeline.reader._reading import LAYERS, WIDTH, tokenize
from aspectkit.pipeline.runtime._sizing import choose_device
from aspectkit.pipeline.settings._config import Config
from aspectkit.support._storage import digest
from aspectkit.support._tensors import read_weights

WEIGHTS = "reader.safetensors"
SHIPPED = Path(__file__).with_name(WEIGHTS)
ADAPTED_LAYERS = 6
ENCODER_WIDTH = 768

_OWN_ENCODER = "encoder"
_RANK = 16
_PASSAGES_AT_ONCE = 1000


@lru_cache(maxsize=1)
def shared_encoder(source: str, device: torch.device, int8: bool) -> Encoder:
    """An analysis opens it once, to describe the aspects and to read the reviews."""
    return Encoder(source, device=device, setting="vectors.encoder", int8=int8)


def reading_seconds(pieces: float) -> float:
    """On this machine's CPU. A core with VNNI was timed; the other rate follows from the table in `_kernels`."""
    return pieces / (2200 if has_vnni() else 800) / torch.get_num_threads()


def adapted_top(encoder: Encoder, gradients: bool) -> Any:
    """The encoder's top layers, with adapters that change nothing yet."""
    model = frozen_copy(encoder.model)
    adapt(layers_of(model)[-ADAPTED_LAYERS:], _RANK)
    top = upper_half(model, ADAPTED_LAYERS).to(encoder.device)
    use_int8(top.encoder, encoder.int8, gradients)
    return top


def signature(encoder: Encoder) -> Tensor:
    """A few of its weights, which tell it from other encoders."""
    return list(layers_of(encoder.model).parameters())[-1][:32]


class Projection(nn.Module):
    """From a piece's states in two layers to its vector, [..., LAYERS, WIDTH]."""

    means: Tensor
    axes: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(LAYERS, ENCODER_WIDTH))
        self.register_buffer("axes", torch.zeros(LAYERS, ENCODER_WIDTH, WIDTH))

    def forward(self, last: Tensor, frozen: Tensor) -> Tensor:
        layers = [functional.layer_norm(states.float(), (ENCODER_WIDTH,)) for states in (last, frozen)]
        return torch.stack([(layers[n] - self.means[n]) @ self.axes[n] for n in range(LAYERS)], -2)


def piece_states(encoder: Encoder, top: Any, passages: Sequence[np.ndarray]) -> tuple[list[Tensor], list[Tensor]]:
    """Each passage's states after the `top` layers, and before them."""
    frozen = encoder.states(passages, lower_half(encoder.quick, ADAPTED_LAYERS))
    return encoder.states(frozen, top), frozen


def cue_vectors(encoder: Encoder, projection: Projection, texts: Sequence[str]) -> dict[str, np.ndarray]:
    """Descriptions are read without the adapters, which have learnt to bring reviews near to them."""
    distinct = list(dict.fromkeys(texts))
    ids = [ids for ids, _ in tokenize(encoder.tokenizer, [normalise(text) for text in distinct])]
    layers = piece_states(encoder, upper_half(encoder.quick, ADAPTED_LAYERS), ids)
    means = [torch.stack([states[1 : max(len(states) - 1, 2)].mean(0) for states in layer]) for layer in layers]
    return dict(zip(distinct, projection(*means).numpy(), strict=True))


def _part(weights: Mapping[str, Tensor], name: str) -> dict[str, Tensor]:
    return {key.removeprefix(f"{name}."): value for key, value in weights.items() if key.startswith(f"{name}.")}


class TorchNetwork:
    """A saved model's network, or else the shipped one. The encoder is loaded when a text is not in the cache.

    A model names the encoder on the hub. Only one that the user gave as a folder is saved with it.
    """

    def __init__(self, config: Config, device: str, folder: Path | None = None) -> None:
        file, source = SHIPPED, config.vectors.encoder
        if folder:
            file, source = folder / WEIGHTS, source and str((folder / _OWN_ENCODER).resolve())
        self._saves_encoder = bool(source)
        self._encoder = shared_encoder(source or MULTILINGUAL, choose_device(device), config.bert.int8)
        self._stored = file.read_bytes()
        self._weights = read_weights(file)
        self.head, self.projection = Head().eval(), Projection()
        self.head.load_state_dict(_part(self._weights, "head"))
        self.projection.load_state_dict(_part(self._weights, "projection"))

    @cached_property
    def encoder(self) -> Encoder:
        wanted = self._weights["signature"]
        if self._encoder.width != ENCODER_WIDTH or not torch.allclose(signature(self._encoder), wanted, atol=1e-3):
            raise InputError(
                f"{self._encoder.folder}: the reader works with {MULTILINGUAL}, and this is another encoder."
            )
        return self._encoder

    @cached_property
    def top(self) -> Any:
        top = adapted_top(self.encoder, gradients=False)
        with torch.no_grad():
            for name, weights in _part(self._weights, "adapters").items():
                top.get_parameter(name).copy_(weights)
        return top

    @property
    def tokenizer(self) -> Any:
        return self._encoder.tokenizer

    @cached_property
    def fingerprint(self) -> str:
        return digest(np.frombuffer(self._stored, np.uint8), self._encoder.int8)

    def piece_vectors(self, passages: Sequence[np.ndarray]) -> list[np.ndarray]:
        vectors = []
        for start in range(0, len(passages), _PASSAGES_AT_ONCE):
            layers = piece_states(self.encoder, self.top, passages[start : start + _PASSAGES_AT_ONCE])
            vectors += [self.projection(*states).flatten(1).half().numpy() for states in zip(*layers, strict=True)]
        return vectors

    @torch.no_grad()
    def verdicts(self, pieces: np.ndarray, queries: np.ndarray, matches: np.ndarray) -> Sequence[np.ndarray]:
        masks = [torch.ones(shape, dtype=torch.bool) for shape in (pieces.shape[:2], matches.shape[:2])]
        return [result.numpy() for result in self.head(*map(torch.from_numpy, (pieces, queries, matches)), *masks)]

    def save(self, folder: Path) -> None:
        (folder / WEIGHTS).write_bytes(self._stored)
        if self._saves_encoder:
            self._encoder.save(folder / _OWN_ENCODER)

    @property
    def kind_weights(self) -> np.ndarray:
        return torch.vstack([self.head.kinds.weight.T, self.head.kinds.bias]).detach().numpy()
