"""The pretrained encoders that `auto` chooses from, and what fine-tuning an encoder costs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from aspectkit.errors import InputError
from aspectkit.pipeline.encoders._halves import can_be_halved
from aspectkit.pipeline.nn._int8 import has_avx2, has_vnni
from aspectkit.pipeline.settings._config import Bert
from aspectkit.support._extras import require
from aspectkit.support._hub import local_files_only

ENGLISH = "sentence-transformers/all-mpnet-base-v2"
ENGLISH_ENTAILMENT = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
ENGLISH_LARGE = "sentence-transformers/all-roberta-large-v1"
ENGLISH_LARGE_ENTAILMENT = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
ENGLISH_SMALL = "sentence-transformers/all-MiniLM-L12-v2"
ENGLISH_SMALLEST = "sentence-transformers/all-MiniLM-L6-v2"
CHINESE = "google-bert/bert-base-chinese"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
MULTILINGUAL_ENTAILMENT = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
MULTILINGUAL_SMALL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_MOST_KEPT_PIECES = 1_000_000  # whose states below the tuned layers take 1.5 GB
CORE_RATE = 90e9  # fp32 operations a second, of the core that the seconds below were measured on
# For one word piece in one layer of width 768, forwards or backwards: in int8 with VNNI, and in fp32. A core with AVX2
# alone is slower than this one, and takes the second time in int8.
_INT8_SECONDS = 130e-6
_FP32_SECONDS = 210e-6
_PIECE = re.compile(r"[^\W\u2e80-\ud7ff]{1,7}|\S")


@dataclass(frozen=True)
class Shape:
    width: int
    layers: int
    vocabulary: int
    can_be_halved: bool = True
    fineness: float = 1.0  # how many pieces its tokenizer makes of one that `count_pieces` counts


_SHAPES = {
    ENGLISH: Shape(768, 12, 30_527),
    ENGLISH_ENTAILMENT: Shape(768, 12, 128_100),
    ENGLISH_LARGE: Shape(1024, 24, 50_265),
    ENGLISH_LARGE_ENTAILMENT: Shape(1024, 24, 128_100),
    ENGLISH_SMALL: Shape(384, 12, 30_522),
    ENGLISH_SMALLEST: Shape(384, 6, 30_522),
    CHINESE: Shape(768, 12, 21_128),
    MULTILINGUAL: Shape(768, 12, 250_002),
    MULTILINGUAL_ENTAILMENT: Shape(768, 12, 251_000, fineness=1.3),
    MULTILINGUAL_SMALL: Shape(384, 12, 250_037),
}


@cache
def look_up(model: str) -> Shape:
    """Reads the encoder's configuration, and so raises if the encoder cannot be had."""
    transformers = require("transformers", "bert")
    offline = local_files_only(model, "bert.model")
    try:
        settings = transformers.AutoConfig.from_pretrained(model, local_files_only=offline, trust_remote_code=False)
        return Shape(settings.hidden_size, settings.num_hidden_layers, settings.vocab_size, can_be_halved(settings))
    except Exception as error:  # the hub's client and transformers each have their own kinds
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{model}: not a Hugging Face encoder that can be opened ({reason})") from None


def _shape(bert: Bert) -> Shape:
    assert bert.model
    whole = _SHAPES.get(bert.model) or look_up(bert.model)
    return replace(whole, layers=min(bert.layers or whole.layers, whole.layers))


def depth(bert: Bert) -> tuple[int, int]:
    """How many layers are kept, and how many of those are tuned."""
    layers = _shape(bert).layers
    return layers, layers if bert.tune == "all" else min(bert.tune or 0, layers)


def count_pieces(texts: Sequence[str]) -> float:
    """About how many word pieces the texts have, from a sample and with no tokenizer."""
    sample = texts[:: len(texts) // 2000 + 1]
    return sum(len(_PIECE.findall(text)) + 2 for text in sample) * len(texts) / max(len(sample), 1)


def trains_in_int8(bert: Bert, device: str) -> bool:
    return device == "cpu" and bert.int8 and (has_vnni() or (bert.quick and has_avx2()))


def keeps_lower_states(bert: Bert, pieces: float) -> bool:
    return bert.quick and pieces <= _MOST_KEPT_PIECES


def core_seconds(bert: Bert, networks: int, pieces: float, trained: float, predicted: float) -> float:
    """For texts of so many word `pieces`: to train each network on so many over all epochs, and predict so many."""
    layers, tuned = depth(bert)
    shape = _shape(bert)
    ratio = shape.width / 768
    size = max(ratio, ratio**2)  # in a narrow encoder, the matrix products are the smaller part of the work
    training = _INT8_SECONDS if bert.int8 and has_vnni() else _FP32_SECONDS
    read_below = pieces / networks if keeps_lower_states(bert, pieces) and shape.can_be_halved else trained
    passes = read_below * (layers - tuned) + trained * 2 * tuned
    fineness = shape.fineness if bert.quick else 1  # an earlier edition's run must choose as it did
    return networks * (fineness * size * (passes * training + predicted * layers * _FP32_SECONDS))


def _weight_bytes(shape: Shape) -> float:
    return 4 * shape.width * (12 * shape.width * shape.layers + shape.vocabulary)


def stored_bytes(bert: Bert, pieces: float) -> float:
    shape = _shape(bert)
    states = 2 * shape.width * shape.fineness * pieces if keeps_lower_states(bert, pieces) else 0
    return _weight_bytes(shape) + states
