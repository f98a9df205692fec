"""A transformer's matrix products in 8-bit integers.

A few channels of its states are far larger than the rest, and one scale for a whole tensor would round the rest away.
So the channels that are always large are shrunk, and a Hadamard rotation spreads any other large value over its block
of channels. The weights undo both. Each word piece then has a scale of its own.
"""

import math
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper
from scipy.linalg import hadamard

from aspectkit.pipeline.nn._onnx_encoder import Graph

_STEP, _ZERO = np.array(1 / 127, dtype=np.float32), np.array(128, dtype=np.uint8)
_BLOCK = 64
_LARGEST_WEIGHT = 63  # more could overflow the 16-bit sums of the fast kernel on a CPU without VNNI


def _peaks(model: onnx.ModelProto, names: list[str], examples: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """The largest size of each channel of these tensors, on examples of the model's input."""
    import onnxruntime

    own = len(model.graph.output)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    del model.graph.output[own:]
    runs = [session.run(names, {"pieces": pieces}) for pieces in examples]
    return {
        name: np.abs(np.concatenate([run[n].reshape(-1, run[n].shape[-1]) for run in runs])).max(0)
        for n, name in enumerate(names)
    }


def _rotation(width: int) -> np.ndarray:
    block = math.gcd(width, _BLOCK)
    return (hadamard(block) / math.sqrt(block)).astype(np.float32)


def _rounded(graph: Graph, states: str, shrinkage: np.ndarray) -> tuple[str, str]:
    """The states as integers, and each piece's scale."""
    rotation = _rotation(len(shrinkage))
    blocks = graph.add("Reshape", graph.add("Mul", states, 1 / shrinkage), np.array([-1, len(rotation)]))
    rotated = graph.add("Reshape", graph.add("MatMul", blocks, rotation), graph.add("Shape", states))
    largest = graph.add("Add", graph.add("ReduceMax", graph.add("Abs", rotated), np.array([-1])), _STEP * 1e-6)
    return graph.add("QuantizeLinear", graph.add("Div", rotated, largest), _STEP, _ZERO), largest


def quantised(model: onnx.ModelProto, examples: Sequence[np.ndarray]) -> onnx.ModelProto:
    """`examples` are word pieces [1, P], which show the large channels."""
    graph, source = Graph("int8"), model.graph
    constants = {constant.name: constant for constant in source.initializer}

    def is_chosen(node: onnx.NodeProto) -> bool:
        return node.op_type == "MatMul" and node.input[1] in constants and len(constants[node.input[1]].dims) == 2

    peaks = _peaks(model, list(dict.fromkeys(node.input[0] for node in source.node if is_chosen(node))), examples)
    rounded: dict[str, tuple[str, str]] = {}
    for node in source.node:
        if not is_chosen(node):
            graph.nodes.append(node)
            continue
        states, weights = node.input[0], numpy_helper.to_array(constants[node.input[1]])
        shrinkage = np.sqrt((peaks[states] / (np.median(peaks[states]) + 1e-6)).clip(1)).astype(np.float32)
        if states not in rounded:
            rounded[states] = _rounded(graph, states, shrinkage)
        (integers, largest), rotation = rounded[states], _rotation(len(weights))
        blocks = (weights * shrinkage[:, None]).reshape(-1, len(rotation), weights.shape[1])
        weights = (rotation.T @ blocks).reshape(weights.shape)
        steps = (np.abs(weights).max(0) / _LARGEST_WEIGHT).clip(1e-12)
        parts = (integers, (weights / steps).round().astype(np.int8), _STEP, steps, _ZERO)
        product = graph.add("MatMulIntegerToFloat", *parts, domain="com.microsoft")
        graph.nodes.append(helper.make_node("Mul", [product, largest], node.output))
    used = {name for node in graph.nodes for name in node.input}
    kept = [*(constant for name, constant in constants.items() if name in used), *graph.constants]
    source.CopyFrom(helper.make_graph(graph.nodes, source.name, source.input, source.output, kept))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model
