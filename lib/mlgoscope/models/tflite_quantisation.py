"""Give a quantised TFLite model real numbers at its edges, by ops that every engine then runs."""

import copy
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from mlgoscope.models.tflite_flow import indices

_RANGES = {
    schema.TensorType.INT8: (-128, 127),
    schema.TensorType.UINT8: (0, 255),
    schema.TensorType.INT16: (-32768, 32767),
}


def with_real_edges(model: Any, subgraph: Any) -> dict[int, int]:
    """Returns the float tensor that now stands for each quantised input and result."""
    feeds, fetches = indices(subgraph.inputs), indices(subgraph.outputs)
    real = {i: _float_twin(subgraph, i) for i in (*feeds, *fetches) if _is_quantised(subgraph, i)}
    if real:
        subgraph.operators = [
            *(op for i in real if i in feeds for op in _quantising(model, subgraph, real[i], i)),
            *(subgraph.operators or ()),
            *(_op(model, "DEQUANTIZE", [i], real[i]) for i in real if i not in feeds),
        ]
        subgraph.inputs = [real.get(index, index) for index in feeds]
        subgraph.outputs = [real.get(index, index) for index in fetches]
    return real


def real_operand(model: Any, subgraph: Any, argmax: Any) -> int:
    """The tensor that an ARG_MAX reads, dequantised first if need be. The winner is the same."""
    logits, axis = indices(argmax.inputs)
    if not _is_quantised(subgraph, logits):
        return logits
    real = _float_twin(subgraph, logits)
    place = subgraph.operators.index(argmax)
    subgraph.operators.insert(place, _op(model, "DEQUANTIZE", [logits], real))
    argmax.inputs = [real, axis]
    return real


def _quantising(model: Any, subgraph: Any, real: int, stored: int) -> list[Any]:
    """QUANTIZE alone would wrap a huge value around, so it is clipped first."""
    tensor = subgraph.tensors[stored]
    zero_points = tensor.quantization.zeroPoint
    steps = np.subtract.outer(_RANGES[tensor.type], [0] if zero_points is None else zero_points)
    ends = steps * tensor.quantization.scale
    raised, clipped = _float_twin(subgraph, stored), _float_twin(subgraph, stored)
    return [
        _op(model, "MAXIMUM", [real, _scalar(model, subgraph, ends.min())], raised),
        _op(model, "MINIMUM", [raised, _scalar(model, subgraph, ends.max())], clipped),
        _op(model, "QUANTIZE", [clipped], stored),
    ]


def _scalar(model: Any, subgraph: Any, value: float) -> int:
    buffer, tensor = schema.BufferT(), schema.TensorT()
    buffer.data = np.array([value], "<f4").view(np.uint8)
    model.buffers.append(buffer)
    tensor.name, tensor.shape, tensor.buffer = b"bound", [], len(model.buffers) - 1
    subgraph.tensors.append(tensor)
    return len(subgraph.tensors) - 1


def _is_quantised(subgraph: Any, index: int) -> bool:
    tensor = subgraph.tensors[index]
    scales = tensor.quantization and tensor.quantization.scale
    return tensor.type in _RANGES and scales is not None and any(scales)


def _float_twin(subgraph: Any, index: int) -> int:
    twin = copy.copy(subgraph.tensors[index])
    twin.type, twin.quantization, twin.buffer = schema.TensorType.FLOAT32, None, 0
    subgraph.tensors.append(twin)
    return len(subgraph.tensors) - 1


def _op(model: Any, kind: str, operands: list[int], result: int) -> Any:
    code = schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, kind)
    model.operatorCodes = [*(model.operatorCodes or ()), code]
    op = schema.OperatorT()
    op.opcodeIndex, op.inputs, op.outputs = len(model.operatorCodes) - 1, operands, [result]
    return op
