"""`BiLstmEncoder` as ONNX nodes.

ONNX's own LSTM multiplies every word by the input weights. A loop over the steps does that once for each distinct word
of a batch, and looks the result up.
"""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from aspectkit.pipeline.nn._encoder import BiLstmEncoder
from aspectkit.pipeline.nn._network import Network


class Graph:
    def __init__(self, name: str) -> None:
        self.name = name
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add_many(self, outputs: int, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> list[str]:
        """Add a node, and return the names of its outputs."""
        name, names = f"{self.name}/{len(self.nodes)}", []
        for position, value in enumerate(inputs):
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, value := f"{name}/in{position}"))
            names.append(value)
        self.nodes.append(helper.make_node(kind, names, [f"{name}/out{n}" for n in range(outputs)], **attributes))
        return list(self.nodes[-1].output)

    def add(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        return self.add_many(1, kind, *inputs, **attributes)[0]


def _lstm(graph: Graph, table: str, rows: str, inputs: np.ndarray, recurrent: np.ndarray, bias: np.ndarray) -> str:
    """Read `table[rows]`, where `rows` is [T, B], and return the outputs [T * B, H]."""
    hidden = recurrent.shape[1]
    # tanh(x) = 2 sigmoid(2x) - 1, so one sigmoid serves all four gates.
    double = np.repeat(np.array([1, 1, 2, 1], dtype=np.float32), hidden)
    gates = graph.add("Gemm", table, inputs.T * double, bias * double)
    step = Graph(f"{gates}/step")
    state, cell, row = (f"{step.name}/{name}" for name in ("state", "cell", "row"))
    opened = step.add("Sigmoid", step.add("Gemm", state, recurrent.T * double, step.add("Gather", gates, row)))
    admit, keep, candidate, emit = step.add_many(4, "Split", opened, axis=1, num_outputs=4)
    half = step.add("Mul", admit, candidate)
    new_cell = step.add("Add", step.add("Mul", keep, cell), step.add("Sub", step.add("Add", half, half), admit))
    new_state = step.add("Mul", emit, step.add("Tanh", new_cell))
    ends = [
        [helper.make_tensor_value_info(n, TensorProto.INT64 if n == row else TensorProto.FLOAT, None) for n in names]
        for names in ((state, cell, row), (new_state, new_cell, step.add("Identity", new_state)))
    ]
    body = helper.make_graph(step.nodes, step.name, ends[0], ends[1], step.constants)
    zero = graph.add("ConstantOfShape", graph.add("Concat", graph.add("Shape", "lengths"), np.array([hidden]), axis=0))
    return graph.add("Flatten", graph.add_many(3, "Scan", zero, zero, rows, body=body, num_scan_inputs=1)[2], axis=2)


def _numbered(graph: Graph, grid: str) -> str:
    """0, 1, 2, ... in the shape of `grid`."""
    count = graph.add("Range", np.array(0), graph.add("Size", grid), np.array(1))
    return graph.add("Reshape", count, graph.add("Shape", grid))


def encoder_graph(network: Network) -> tuple[Graph, str]:
    """From `table` [vectors, width], `rows` [B, T] and `lengths` [B] to the name of the states [B, T, D]."""
    encoder, graph = network.encoder, Graph("encoder")
    assert isinstance(encoder, BiLstmEncoder)
    projection, shift = (parameter.detach().numpy() for parameter in encoder.projection.parameters())
    mean, scale = (part.numpy() for part in (network.mean, network.scale))
    tuned = (0, projection.shape[1] - len(mean))  # these vectors are not standardised
    projection = projection * np.pad(scale, tuned, constant_values=1)
    shift = shift - projection @ np.pad(mean, tuned)
    widens = projection.shape[1] <= projection.shape[0]  # then it is cheaper inside the LSTM's input weights
    table = "table" if widens else graph.add("Gemm", "table", projection, shift, transB=1)
    rows, states = graph.add("Transpose", "rows"), ""
    places = _numbered(graph, rows)
    for depth, pair in enumerate(zip(encoder.ahead, encoder.behind, strict=True)):
        halves = []
        for backward, lstm in enumerate(pair):
            inputs, recurrent, first, second = (parameter.detach().numpy() for parameter in lstm.parameters())
            if widens and not depth:
                inputs, first = inputs @ projection, first + inputs @ shift
            read, back = (graph.add("ReverseSequence", g, "lengths") if backward else g for g in (rows, places))
            outputs = _lstm(graph, table, read, inputs, recurrent, first + second)
            halves.append(graph.add("Gather", outputs, graph.add("Transpose", back)))
        output = graph.add("Concat", *halves, axis=2)
        states = graph.add("Add", output, states) if encoder.residual and depth else output
        if depth + 1 < len(encoder.ahead):
            table, rows = graph.add("Flatten", states, axis=2), graph.add("Transpose", _numbered(graph, "rows"))
    return graph, states
