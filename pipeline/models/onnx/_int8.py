"""A transformer's matrix products in 8-bit integers.

A few channels of its states are far larger than the rest, and one scale for a whole tensor would round the rest away.
So a Hadamard rotation spreads each large value over its block of channels, and the weights undo it. In a layer's input
the same channels are always large, and are shrunk first. Inside a feed-forward layer, some word pieces are far larger
than others, so there each has a scale of its own.
"""

import math
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper
from scipy.linalg import hadamard

from aspectkit.pipeline.models.onnx._encoder import Graph

_STEP, _ZERO = np.array(1 / 127, dtype=np.float32), np.array(128, dtype=np.uint8)
_DOMAIN = "com.microsoft"
_BLOCK, _NARROWING_BLOCK = 64, 32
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


def _rotated(graph: Graph, states: str, rotation: np.ndarray) -> str:
    blocks = graph.add("Reshape", states, np.array([-1, len(rotation)]))
    return graph.add("Reshape", graph.add("MatMul", blocks, rotation), graph.add("Shape", states))


def _product_by_piece(graph: Graph, states: str, weights: np.ndarray, steps: np.ndarray) -> None:
    largest = graph.add("Add", graph.add("ReduceMax", graph.add("Abs", states), np.array([-1])), _STEP * 1e-6)
    integers = graph.add("QuantizeLinear", graph.add("Div", states, largest), _STEP, _ZERO)
    graph.add("Mul", graph.add("MatMulIntegerToFloat", integers, weights, _STEP, steps, _ZERO, domain=_DOMAIN), largest)


def quantised(model: onnx.ModelProto, examples: Sequence[np.ndarray]) -> onnx.ModelProto:
    """`examples` are word pieces [1, P], which show the large channels."""
    graph, source = Graph("int8"), model.graph
    constants = {constant.name: constant for constant in source.initializer}

    def is_chosen(node: onnx.NodeProto) -> bool:
        return node.op_type == "MatMul" and node.input[1] in constants and len(constants[node.input[1]].dims) == 2

    peaks = _peaks(model, list(dict.fromkeys(node.input[0] for node in source.node if is_chosen(node))), examples)
    rotated: dict[tuple[str, bool], str] = {}
    for node in source.node:
        if not is_chosen(node):
            graph.nodes.append(node)
            continue
        states, weights = node.input[0], numpy_helper.to_array(constants[node.input[1]])
        narrows = len(weights) > weights.shape[1]
        block = math.gcd(len(weights), _NARROWING_BLOCK if narrows else _BLOCK)
        rotation = (hadamard(block) / math.sqrt(block)).astype(np.float32)
        shrinkage = np.sqrt((peaks[states] / (np.median(peaks[states]) + 1e-6)).clip(1)).astype(np.float32)
        if (key := (states, narrows)) not in rotated:
            rotated[key] = _rotated(graph, states if narrows else graph.add("Mul", states, 1 / shrinkage), rotation)
        weights = weights if narrows else weights * shrinkage[:, None]
        weights = (rotation.T @ weights.reshape(-1, block, weights.shape[1])).reshape(weights.shape)
        steps = (np.abs(weights).max(0) / _LARGEST_WEIGHT).clip(1e-12)
        integers = (weights / steps).round().astype(np.int8)
        if narrows:
            _product_by_piece(graph, rotated[key], integers, steps)
        else:
            graph.add("DynamicQuantizeMatMul", rotated[key], integers, steps, domain=_DOMAIN)
        graph.nodes[-1].output[:] = node.output
    used = {name for node in graph.nodes for name in node.input}
    kept = [*(constant for name, constant in constants.items() if name in used), *graph.constants]
    source.CopyFrom(helper.make_graph(graph.nodes, source.name, source.input, source.output, kept))
    model.opset_import.append(helper.make_opsetid(_DOMAIN, 1))
    return model
