"""Networks and Hugging Face encoders as ONNX files."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from onnxscript import opset20 as op
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.errors import InputError
from aspectkit.pipeline.encoders._adapters import merged
from aspectkit.pipeline.encoders._halves import lower_half, upper_half
from aspectkit.pipeline.models.aspects._finetuned import FinetunedModel
from aspectkit.pipeline.models.aspects._neural import NeuralModel
from aspectkit.pipeline.models.onnx._encoder import encoder_graph
from aspectkit.pipeline.models.onnx._exported import encoder_file, network_file
from aspectkit.pipeline.models.onnx._int8 import quantised
from aspectkit.pipeline.nn._batch import Encoded
from aspectkit.pipeline.nn._finetuned import FinetunedNetwork
from aspectkit.pipeline.nn._network import Network

_OPSET = 20
_MOST_BYTES = 2**31 - 2**26  # a protobuf ends at 2 GB


class _Head(nn.Module):
    def __init__(self, head: nn.Module) -> None:
        super().__init__()
        self.head = head

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        return self.head(Encoded(states, torch.arange(states.shape[1]) < lengths[:, None]), None).exp()


class _QueryHeads(nn.Module):
    """From each network's states for one review [networks, T, width] to their mean probabilities [1, A, C]."""

    def __init__(self, networks: Sequence[FinetunedNetwork]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(network.head for network in networks)

    def forward(self, states: Tensor) -> Tensor:
        normal = functional.layer_norm(states, states.shape[-1:])
        real = torch.ones(1, states.shape[1], dtype=torch.bool)
        return torch.stack([head(normal[fold, None], real).exp() for fold, head in enumerate(self.heads)]).mean(0)


class States(nn.Module):
    """From `pieces` [1, P] to each model's states [models, P, width]. All but their `top` layers are read once."""

    def __init__(self, models: Sequence[Any], top: int = 0) -> None:
        super().__init__()
        self.lower = lower_half(models[0], top) if top else None
        self.uppers = nn.ModuleList(upper_half(model, top) if top else model for model in models)

    def forward(self, pieces: Tensor) -> Tensor:
        inputs = {"inputs_embeds": self.lower(pieces).last_hidden_state} if self.lower else {"input_ids": pieces}
        return torch.cat([upper(**inputs).last_hidden_state for upper in self.uppers])


@contextmanager
def _quiet() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _log_sum_exp(values: Any, dim: Any, keepdim: bool = False) -> Any:
    """ONNX Runtime's own ReduceLogSumExp takes one number at a time."""
    top = op.ReduceMax(values, dim)
    total = op.Add(op.Log(op.ReduceSum(op.Exp(op.Sub(values, top)), dim)), top)
    return total if keepdim else op.Squeeze(total, dim)


def traced(module: nn.Module, inputs: dict[str, Tensor], free: dict[str, list[int]]) -> onnx.ModelProto:
    """`free` lists the axes of each input whose size may vary."""
    shapes = {name: dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for name, axes in free.items()}
    with _quiet():
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            dynamo=True,
            dynamic_shapes=shapes,
            opset_version=_OPSET,
            custom_translation_table={torch.ops.aten.logsumexp.default: _log_sum_exp},
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for part in (*model.graph.node, *model.graph.value_info, *model.graph.initializer, model.graph):
        part.ClearField("metadata_props")  # stack traces, with the paths of the machine that exported
    return model


def _write_network(network: Network, file: Path) -> None:
    """From `table` [vectors, width], `rows` [B, T] and `lengths` [B] to probabilities [B, A, C]."""
    example = {"states": torch.zeros(3, 5, network.encoder.width), "lengths": torch.tensor([5, 4, 2])}
    model = traced(_Head(network.head), example, {"states": [0, 1], "lengths": [0]})
    graph, states = encoder_graph(network)
    width = network.encoder.get_parameter("projection.weight").shape[1]
    inputs = [
        helper.make_tensor_value_info("table", TensorProto.FLOAT, ["vectors", width]),
        helper.make_tensor_value_info("rows", TensorProto.INT64, ["reviews", "words"]),
        helper.make_tensor_value_info("lengths", TensorProto.INT64, ["reviews"]),
    ]
    nodes = [*graph.nodes, helper.make_node("Identity", [states], ["states"]), *model.graph.node]
    constants = [*graph.constants, *model.graph.initializer]
    model.graph.CopyFrom(helper.make_graph(nodes, "network", inputs, model.graph.output, constants))
    onnx.save(model, file)


def write_encoder(encoder: nn.Module, file: Path, examples: Sequence[np.ndarray]) -> None:
    """It takes `pieces` [1, P]. Given `examples` of those, it is written in int8."""
    if (size := 4 * sum(weights.numel() for weights in encoder.parameters())) > _MOST_BYTES:
        raise InputError(
            f"{file.parent.name}: its encoder takes {size / 1e9:.1f} GB, and an ONNX file holds 2. Train with fewer "
            "bert.layers, or distil it with `aspectkit train --teacher`."
        )
    for part in encoder.modules():
        if set_attention := getattr(part, "set_attn_implementation", None):
            set_attention("eager")  # the default would be traced with a needless guard against NaN
    model = traced(encoder, {"pieces": torch.ones(1, 6, dtype=torch.int64)}, {"pieces": [1]})
    with _quiet():
        onnx.save(quantised(model, examples) if examples else model, file)


def write_neural(model: NeuralModel, folder: Path, examples: Sequence[np.ndarray]) -> None:
    words, bert = model.embedders.words, model.embedders.bert
    if words:
        words.save(folder)
    for fold, network in enumerate(model.networks):
        if bert and (network.transformer or not fold):
            write_encoder(States([network.transformer or bert.model]), encoder_file(folder, fold), examples)
        _write_network(network, network_file(folder, fold))


def write_finetuned(model: FinetunedModel, folder: Path, examples: Sequence[np.ndarray]) -> None:
    encoders = [merged(network.encoder, model.encoder.model) for network in model.networks]
    write_encoder(States(encoders, model.networks[0].top), encoder_file(folder, 0), examples)
    example = {"states": torch.zeros(len(encoders), 5, model.encoder.width)}
    onnx.save(traced(_QueryHeads(model.networks), example, {"states": [1]}), network_file(folder, 0))
