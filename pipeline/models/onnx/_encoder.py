"""`BiLstmEncoder` as ONNX nodes, written by hand because a trace of torch's LSTM fits only one length."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch import nn

from aspectkit.pipeline.nn._encoder import BiLstmEncoder
from aspectkit.pipeline.nn._network import Network


class Graph:
    def __init__(self, name: str) -> None:
        self.name = name
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        name, names = f"{self.name}/{len(self.nodes)}", []
        for position, value in enumerate(inputs):
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, value := f"{name}/in{position}"))
            names.append(value)
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name


def _weights(lstms: Sequence[nn.Module], name: str) -> np.ndarray:
    """Both directions', with the gates in ONNX's order: input, output, forget, cell."""
    gates = np.stack([lstm.get_parameter(name).detach().unflatten(0, (4, -1)).numpy() for lstm in lstms])
    return gates[:, [0, 3, 1, 2]].reshape(2, -1, *gates.shape[3:])


def encoder_graph(network: Network) -> tuple[Graph, str]:
    """From `table` [vectors, width], `rows` [B, T] and `lengths` [B] to the name of the states [B, T, D]."""
    encoder, graph = network.encoder, Graph("encoder")
    assert isinstance(encoder, BiLstmEncoder)
    projection, shift = (parameter.detach().numpy() for parameter in encoder.projection.parameters())
    mean, scale = (part.numpy() for part in (network.mean, network.scale))
    tuned = (0, projection.shape[1] - len(mean))  # these vectors are not standardised
    projection = projection * np.pad(scale, tuned, constant_values=1)
    table = graph.add("Gemm", "table", projection, shift - projection @ np.pad(mean, tuned), transB=1)
    states = graph.add("Gather", table, graph.add("Transpose", "rows"))  # [T, B, width]
    lengths = graph.add("Cast", "lengths", to=TensorProto.INT32)
    for depth, pair in enumerate(zip(encoder.ahead, encoder.behind, strict=True)):
        inputs, recurrent = _weights(pair, "weight_ih_l0"), _weights(pair, "weight_hh_l0")
        biases = np.hstack([_weights(pair, "bias_ih_l0"), _weights(pair, "bias_hh_l0")])
        options = {"hidden_size": encoder.hidden, "direction": "bidirectional"}
        both = graph.add("LSTM", states, inputs, recurrent, biases, lengths, **options)  # [T, 2, B, H]
        output = graph.add("Reshape", graph.add("Transpose", both, perm=[0, 2, 1, 3]), np.array([0, 0, -1]))
        if encoder.skip and not depth:
            weight, bias = (parameter.detach().numpy() for parameter in encoder.skip.parameters())
            own = graph.add("Tanh", graph.add("Add", graph.add("MatMul", states, weight.T), bias))
            output = graph.add("Add", output, own)
        states = graph.add("Add", output, states) if encoder.residual and depth else output
    return graph, graph.add("Transpose", states, perm=[1, 0, 2])
