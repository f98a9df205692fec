"""A transformer's matrix products in 8-bit integers.

A few channels of its states are far larger than the rest, and one scale for a whole tensor would round the rest away.
So those channels are shrunk, the weights grown to match, and each word piece has a scale of its own. Into the narrowing
half of a feed-forward layer, the large values may come anywhere, so there each block of channels has one.
"""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from aspectkit.pipeline.nn._onnx_encoder import Graph

_STEP, _ZERO = np.array(1 / 127, dtype=np.float32), np.array(128, dtype=np.uint8)
_BLOCK = 128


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


def _by_piece(model: onnx.ModelProto, examples: Sequence[np.ndarray]) -> None:
    graph, source = Graph("int8"), model.graph
    constants = {constant.name: constant for constant in source.initializer}

    def is_chosen(node: onnx.NodeProto) -> bool:
        shape = constants[node.input[1]].dims if node.op_type == "MatMul" and node.input[1] in constants else ()
        return len(shape) == 2 and shape[0] <= shape[1]

    peaks = _peaks(model, list(dict.fromkeys(node.input[0] for node in source.node if is_chosen(node))), examples)
    rounded: dict[str, tuple[str, str]] = {}
    for node in source.node:
        if not is_chosen(node):
            graph.nodes.append(node)
            continue
        states, weights = node.input[0], numpy_helper.to_array(constants[node.input[1]])
        shrinkage = np.sqrt((peaks[states] / (np.median(peaks[states]) + 1e-6)).clip(1)).astype(np.float32)
        if states not in rounded:
            shrunk = graph.add("Mul", states, 1 / shrinkage)
            largest = graph.add("Add", graph.add("ReduceMax", graph.add("Abs", shrunk), np.array([-1])), _STEP * 1e-6)
            rounded[states] = graph.add("QuantizeLinear", graph.add("Div", shrunk, largest), _STEP, _ZERO), largest
        (integers, largest), weights = rounded[states], weights * shrinkage[:, None]
        steps = (np.abs(weights).max(0) / 127).clip(1e-12)
        parts = (integers, (weights / steps).round().astype(np.int8), _STEP, steps, _ZERO)
        product = graph.add("MatMulIntegerToFloat", *parts, domain="com.microsoft")
        graph.nodes.append(helper.make_node("Mul", [product, largest], node.output))
    used = {name for node in graph.nodes for name in node.input}
    kept = [*(constant for name, constant in constants.items() if name in used), *graph.constants]
    source.CopyFrom(helper.make_graph(graph.nodes, source.name, source.input, source.output, kept))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))


def quantised(model: onnx.ModelProto, examples: Sequence[np.ndarray]) -> onnx.ModelProto:
    """`examples` are word pieces [1, P], which show the large channels."""
    from onnxruntime.quantization.matmul_nbits_quantizer import DefaultWeightOnlyQuantConfig, MatMulNBitsQuantizer

    _by_piece(model, examples)
    # Level 4 rounds the states to 8 bits as well, a block at a time.
    settings = DefaultWeightOnlyQuantConfig(block_size=_BLOCK, is_symmetric=True, accuracy_level=4, bits=8)
    by_block = MatMulNBitsQuantizer(model, algo_config=settings)
    by_block.process()
    return by_block.model.model
