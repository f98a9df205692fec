"""The time and disk that a network will take, from the arithmetic in it."""

from aspectkit.elmo._options import SIZES
from aspectkit.pipeline.encoders._cost import shape_of
from aspectkit.pipeline.models._model import Workload
from aspectkit.pipeline.settings._config import Config

# From the runs in docs/benchmarks.md: the share of the matrix-multiply rate that each kind of work reaches.
_LSTM_SHARE, _TRANSFORMER_SHARE, _INT8_SHARE = 0.33, 0.7, 1.8
_SKIP_GRAM_SECONDS = 7e-6  # a word


def elmo_operations(size: str) -> int:
    """For one word, in the LSTMs."""
    options = SIZES[size]
    return 2 * options.layers * 2 * options.width * options.cell * (8 + options.projected)


def network_operations(config: Config, width: int, aspects: int) -> int:
    """For one word, forwards."""
    network, hidden = config.network, config.network.hidden or 0
    inputs = min(width, network.projection)
    projection = 2 * width * inputs * (width > inputs)
    lstms = 16 * hidden * (inputs + hidden + (network.layers - 1) * 3 * hidden)
    keys = config.decoder.attention_width if network.head == "decoder" else 1
    return projection + lstms + 4 * hidden * aspects * (keys + 1)


def network_cost(config: Config, words: Workload, rows: int, aspects: int) -> tuple[float, float]:
    """Seconds, and bytes on disk."""
    training, elmo, bert, folds = config.training, config.elmo, config.bert, config.folds.count
    assert training.epochs and training.batch and elmo.size and elmo.epochs
    epochs = min(training.epochs, (training.max_steps or 1e12) * training.batch / rows)
    # A step costs three forward passes, and the held-out rows are scored after each epoch.
    passes = folds * (words.labelled * (2.6 * epochs + 0.4) * (1 + config.upsample.enabled / 5) + words.predicted)
    if config.merges_into_clauses:  # the student takes about as long as five folds, and predicts in their place
        passes += 5 * words.labelled * 2.6 * epochs - (folds - 1) * words.predicted
    passes *= 2 if config.loss.r_drop else 1
    seconds, operations, width, cached, weights = 0.0, 0.0, 0, 0, 0.0
    if config.vectors.enabled:
        seconds += _SKIP_GRAM_SECONDS * min(config.vectors.budget, 40 * words.pretraining)
        width += config.vectors.width
    if elmo.enabled:
        read = 0 if elmo.folder else min(elmo.epochs * words.pretraining, (elmo.max_steps or 1e12) * elmo.batch_words)
        operations += elmo_operations(elmo.size) * (4 * read + words.labelled + words.predicted) / _LSTM_SHARE
        cached += 2 * SIZES[elmo.size].width
        weights += 8 * elmo_operations(elmo.size)  # with the optimiser's moments, in the checkpoint
    if bert.enabled:
        shape = shape_of(bert)
        size, each = shape.width, 24 * shape.width**2 * shape.layers
        share = _INT8_SHARE if bert.int8 and not bert.tune else _TRANSFORMER_SHARE
        operations += 1.5 * each * (passes if bert.tune else words.labelled + words.predicted) / share
        width, cached = width + size * bool(bert.tune), cached + size * (not bert.tune)
        weights += 3 * each * (2 * folds + 4 if bert.tune else 1)
    operations += network_operations(config, width + cached, aspects) * passes / _LSTM_SHARE
    return seconds + operations / words.rate, weights + 2 * cached * (words.labelled + words.cached)
