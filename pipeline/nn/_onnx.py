"""Networks and Hugging Face encoders as ONNX files."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from aspectkit.pipeline.nn._batch import Encoded
from aspectkit.pipeline.nn._network import Network

_OPSET = 20


class _Head(nn.Module):
    def __init__(self, head: nn.Module) -> None:
        super().__init__()
        self.head = head

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        return self.head(Encoded(states, torch.arange(states.shape[1]) < lengths[:, None]), None).exp()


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
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for part in (*model.graph.node, *model.graph.value_info, *model.graph.initializer, model.graph):
        part.ClearField("metadata_props")  # stack traces, with the paths of the machine that exported
    return model


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        name, names = f"encoder/{len(self.nodes)}", []
        for position, value in enumerate(inputs):
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, value := f"{name}/{position}"))
            names.append(value)
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name


def _encoder(network: Network) -> tuple[_Graph, str]:
    """`BiLstmEncoder` on ONNX's own two-way LSTM, which stops at each review's length. A trace would miss it."""
    encoder, graph = network.encoder, _Graph()
    projection, shift = (parameter.detach().numpy() for parameter in encoder.projection.parameters())
    mean, scale = (part.numpy() for part in (network.mean, network.scale))
    tuned = (0, projection.shape[1] - len(mean))  # these vectors are not standardised
    projection = projection * np.pad(scale, tuned, constant_values=1)
    shift = shift - projection @ np.pad(mean, tuned)
    widens = projection.shape[1] <= projection.shape[0]  # then it is cheaper inside the LSTM's input weights
    table = "table" if widens else graph.add("Gemm", "table", projection, shift, transB=1)
    states = graph.add("Gather", table, graph.add("Transpose", "rows"))  # [T, B, width]
    lengths = graph.add("Cast", "lengths", to=TensorProto.INT32)
    gates = np.arange(2 * encoder.width).reshape(4, -1)[[0, 3, 1, 2]].ravel()  # ONNX has the output gate second
    for depth, pair in enumerate(zip(encoder.ahead, encoder.behind, strict=True)):
        parts = zip(*(lstm.parameters() for lstm in pair), strict=True)
        inputs, recurrent, first, second = (torch.stack(part).detach().numpy()[:, gates] for part in parts)
        if widens and not depth:
            inputs, first = inputs @ projection, first + inputs @ shift
        weights = inputs, recurrent, np.hstack([first, second])
        output = graph.add("LSTM", states, *weights, lengths, direction="bidirectional", hidden_size=encoder.width // 2)
        output = graph.add("Reshape", graph.add("Transpose", output, perm=[0, 2, 1, 3]), np.array([0, 0, -1]))
        states = graph.add("Add", output, states) if encoder.residual and depth else output
    return graph, graph.add("Transpose", states, perm=[1, 0, 2])


def write_network(network: Network, file: Path) -> None:
    """From `table` [vectors, width], `rows` [B, T] and `lengths` [B] to probabilities [B, A, C]."""
    example = {"states": torch.zeros(3, 5, network.encoder.width), "lengths": torch.tensor([5, 4, 2])}
    model = _traced(_Head(network.head), example, {"states": [0, 1], "lengths": [0]})
    graph, states = _encoder(network)
    inputs = [
        helper.make_tensor_value_info("table", TensorProto.FLOAT, ["vectors", network.encoder.projection.in_features]),
        helper.make_tensor_value_info("rows", TensorProto.INT64, ["reviews", "words"]),
        helper.make_tensor_value_info("lengths", TensorProto.INT64, ["reviews"]),
    ]
    nodes = [*graph.nodes, helper.make_node("Identity", [states], ["states"]), *model.graph.node]
    constants = [*graph.constants, *model.graph.initializer]
    model.graph.CopyFrom(helper.make_graph(nodes, "network", inputs, model.graph.output, constants))
    onnx.save(model, file)


def write_transformer(transformer: Any, file: Path, int8: bool) -> None:
    """From `pieces` [1, P] to states [1, P, width]."""
    from onnxruntime.quantization import quantize_dynamic

    model = _traced(_States(transformer), {"pieces": torch.ones(1, 6, dtype=torch.int64)}, {"pieces": [1]})
    if not int8:
        onnx.save(model, file)
        return
    del model.graph.value_info[:]
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch, _quiet():
        onnx.save(model, whole := Path(scratch, file.name))
        # Seven-bit weights, since eight overflow the 16-bit sums of a CPU without VNNI.
        quantize_dynamic(whole, file, ["MatMul"], per_channel=True, reduce_range=True)
