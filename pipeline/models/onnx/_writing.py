"""Networks and Hugging Face encoders as ONNX files."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from onnxscript import opset20 as op
from torch import Tensor, nn

from aspectkit.pipeline.models.onnx._convolution import Convolution
from aspectkit.pipeline.models.onnx._encoder import encoder_graph
from aspectkit.pipeline.models.onnx._int8 import quantised
from aspectkit.pipeline.nn._batch import Encoded
from aspectkit.pipeline.nn._clause_network import ClauseNetwork
from aspectkit.pipeline.nn._network import Network

_OPSET = 20


class _Head(nn.Module):
    def __init__(self, head: nn.Module) -> None:
        super().__init__()
        self.head = head

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        return self.head(Encoded(states, torch.arange(states.shape[1]) < lengths[:, None]), None).exp()


class _Clauses(nn.Module):
    def __init__(self, network: ClauseNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, states: Tensor, reviews: Tensor) -> Tensor:
        return self.network.review_scores(states, reviews).exp()


class _States(nn.Module):
    def __init__(self, transformer: Any) -> None:
        super().__init__()
        self.transformer = transformer

    def forward(self, pieces: Tensor) -> Tensor:
        return self.transformer(input_ids=pieces).last_hidden_state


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


def _traced(module: nn.Module, inputs: dict[str, Tensor], free: dict[str, list[int]]) -> onnx.ModelProto:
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


def write_network(network: Network, file: Path) -> None:
    """From `table` [vectors, width], `rows` [B, T] and `lengths` [B] to probabilities [B, A, C]."""
    example = {"states": torch.zeros(3, 5, network.encoder.width), "lengths": torch.tensor([5, 4, 2])}
    model = _traced(_Head(network.head), example, {"states": [0, 1], "lengths": [0]})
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


def write_clause_network(network: ClauseNetwork, file: Path) -> None:
    """From the clauses' `states` and the `reviews` to probabilities [B, A, C]. The convolution lies beside it."""
    weights = network.weights()
    Convolution(*(weights[field.name].cpu().numpy() for field in fields(Convolution))).save(file.parent)
    example = {"states": torch.zeros(7, len(network.filter_bias)), "reviews": torch.ones(2, 4, dtype=torch.int64)}
    onnx.save(_traced(_Clauses(network), example, {"states": [0], "reviews": [0, 1]}), file)


def write_transformer(transformer: Any, file: Path, examples: Sequence[np.ndarray]) -> None:
    """From `pieces` [1, P] to states [1, P, width]. Given `examples` of the pieces, it is in int8."""
    transformer.set_attn_implementation("eager")  # the default would be traced with a needless guard against NaN
    model = _traced(_States(transformer), {"pieces": torch.ones(1, 6, dtype=torch.int64)}, {"pieces": [1]})
    with _quiet():
        onnx.save(quantised(model, examples) if examples else model, file)
