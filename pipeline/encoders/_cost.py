"""The time and disk space that an encoder takes, from its configuration."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import torch

from aspectkit.pipeline.encoders._catalogue import CATALOGUE, Shape
from aspectkit.pipeline.encoders._finding import find, read_settings
from aspectkit.pipeline.encoders._halves import can_be_halved
from aspectkit.pipeline.encoders._kernels import has_vnni
from aspectkit.pipeline.settings._config import Bert
from aspectkit.support._threads import has_bf16

_MOST_KEPT_PIECES = 1_000_000  # whose states below the tuned layers take 1.5 GB
CORE_RATE = 90e9  # fp32 operations a second, of the core that the seconds below were measured on
# For one word piece in one layer of width 768, forwards or backwards: in int8 with VNNI, and in fp32. A core with AVX2
# alone is slower than this one, and takes the second time in int8.
_INT8_SECONDS = 130e-6
_FP32_SECONDS = 210e-6
_BF16_CORE = 2.0  # a core with bf16 instructions is newer: an EPYC of that kind was 1.9 to 2.8 times as fast
_PIECE = re.compile(r"[^\W\u2e80-\ud7ff]{1,7}|\S")


@cache
def _whole_shape(source: str) -> Shape:
    if source in CATALOGUE:
        return CATALOGUE[source].shape
    settings = read_settings(find(source))
    return Shape(settings.hidden_size, settings.num_hidden_layers, settings.vocab_size, can_be_halved(settings))


def shape_of(bert: Bert) -> Shape:
    """With only the layers that are kept."""
    whole = _whole_shape(str(bert.model))
    return replace(whole, layers=min(bert.layers or whole.layers, whole.layers))


def depth(bert: Bert) -> tuple[int, int]:
    """How many layers are kept, and how many of those are tuned."""
    layers = shape_of(bert).layers
    return layers, layers if bert.tune == "all" else min(bert.tune or 0, layers)


def count_pieces(texts: Sequence[str]) -> float:
    """About how many word pieces the texts have, from a sample and with no tokenizer."""
    sample = texts[:: len(texts) // 2000 + 1]
    return sum(len(_PIECE.findall(text)) + 2 for text in sample) * len(texts) / max(len(sample), 1)


def keeps_lower_states(pieces: float) -> bool:
    """Whether what the frozen layers make of so many pieces is cached."""
    return pieces <= _MOST_KEPT_PIECES


def core_seconds(bert: Bert, networks: int, pieces: float, trained: float, predicted: float) -> float:
    """For texts of so many word `pieces`: to train each network on so many over all epochs, and predict so many."""
    layers, tuned = depth(bert)
    shape = shape_of(bert)
    ratio = shape.width / 768
    size = max(ratio, ratio**2)  # in a narrow encoder, the matrix products are the smaller part of the work
    training = _INT8_SECONDS if bert.int8 and has_vnni() else _FP32_SECONDS
    read_below = pieces / networks if keeps_lower_states(pieces) and shape.can_be_halved else trained
    passes = read_below * (layers - tuned) + trained * 2 * tuned
    seconds = networks * shape.fineness * size * (passes * training + predicted * layers * _FP32_SECONDS)
    return seconds / _BF16_CORE if has_bf16(torch.device("cpu")) else seconds


def _weight_bytes(shape: Shape) -> float:
    return 4 * shape.width * (12 * shape.width * shape.layers + shape.vocabulary)


def stored_bytes(bert: Bert, pieces: float) -> float:
    shape = shape_of(bert)
    states = 2 * shape.width * shape.fineness * pieces if keeps_lower_states(pieces) else 0
    return _weight_bytes(shape) + states
