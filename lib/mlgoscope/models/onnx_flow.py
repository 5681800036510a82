"""An ONNX graph's nodes as steps: what each reads and writes, and which draw at random."""

import onnx
from onnx import helper, numpy_helper

from mlgoscope.models.onnx_rewrites import bodies, reads
from mlgoscope.models.results import FlowOp

_LAYERS = {"Conv", "Gemm", "MatMul"}
_RANDOM = {
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}
_TRAINING_MODE = {"Dropout": 2, "BitmaskDropout": 2, "BiasDropout": 4, "BitmaskBiasDropout": 4}
"""These draw only if the operand at that place is true."""


def steps_of(graph: onnx.GraphProto) -> list[FlowOp]:
    false = {name for each in (graph, *bodies(*graph.node)) for name in _false_constants(each)}

    def draws(node: onnx.NodeProto) -> bool:
        place = _TRAINING_MODE.get(node.op_type, len(node.input))
        return node.op_type in _RANDOM or not false.issuperset(node.input[place : place + 1])

    def step(node: onnx.NodeProto) -> FlowOp:
        within = [node, *(inner for body in bodies(node) for inner in body.node)]
        random_op = next((inner.op_type for inner in within if draws(inner)), None)
        is_layer = node.op_type in _LAYERS
        return FlowOp(frozenset(reads(node)), frozenset(node.output), is_layer, random_op)

    return [step(node) for node in graph.node]


def _false_constants(graph: onnx.GraphProto) -> set[str]:
    """The empty name is among them: a mode that is left out is off."""
    values = {table.name: table for table in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant":
            values[node.output[0]] = helper.get_attribute_value(node.attribute[0])
        elif node.op_type == "Identity" and node.input[0] in values:
            values[node.output[0]] = values[node.input[0]]
    flags = {
        name: value
        for name, value in values.items()
        if isinstance(value, onnx.TensorProto) and value.data_type == onnx.TensorProto.BOOL
    }
    return {"", *(name for name, flag in flags.items() if not numpy_helper.to_array(flag).any())}
