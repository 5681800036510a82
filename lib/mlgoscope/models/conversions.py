"""Keep a converted TFLite model in the cache, as plain data, so that it loads without a worker."""

from importlib.metadata import version
from typing import Any

import msgspec
import numpy as np

from mlgoscope.core import cache
from mlgoscope.ir.graph import Graph, Op
from mlgoscope.ir.specs import DType
from mlgoscope.ir.tosa_text import Enumerator
from mlgoscope.models.model import Source

_CONVERTERS = ("ai-edge-litert", "tosa-converter-for-tflite", "torch-mlir")

_Op = tuple[str, list[int], DType, tuple[int, ...], dict[str, Any]]
_Contents = tuple[Source, list[_Op], list[int], int, str, bool]


def key_for(data: bytes, *options: str | None) -> str:
    return f"{cache.digest(*map(version, _CONVERTERS), options, data)}.conversion"


def store(key: str, source: Source, graph: Graph) -> None:
    numbers = {op: number for number, op in enumerate(graph.ops)}
    ops = [
        (
            op.kind,
            [numbers[operand] for operand in op.operands],
            op.dtype,
            op.shape,
            {name: _plain(value) for name, value in op.attributes.items()},
        )
        for op in graph.ops
    ]
    inputs = [numbers[op] for op in graph.inputs]
    contents = msgspec.msgpack.encode(
        (source, ops, inputs, numbers[graph.result], graph.result_name, graph.labelled),
        enc_hook=str,  # A dtype.
    )
    cache.store(key, contents)


def load(key: str) -> tuple[Source, Graph] | None:
    contents = cache.load(key, bytes)
    if contents is None:
        return None
    source, described, inputs, result, name, labelled = msgspec.msgpack.decode(
        contents, type=_Contents, dec_hook=lambda _, dtype: np.dtype(dtype)
    )
    ops: list[Op] = []
    for kind, operands, dtype, shape, plain in described:
        attributes = {name: _attribute(*value) for name, value in plain.items()}
        ops.append(Op(kind, tuple(ops[n] for n in operands), dtype, shape, attributes))
    graph = Graph(tuple(ops), tuple(ops[n] for n in inputs), ops[result], name, labelled)
    return source, graph


def _plain(attribute: Any) -> tuple[Any, ...]:
    match attribute:
        case Enumerator():
            return "enumerator", str(attribute)
        case str():
            return "text", attribute
        case np.dtype():
            return "type", attribute.name
        case np.ndarray():
            return "array", attribute.tobytes(), attribute.dtype.name, attribute.shape
    return "number", attribute.tobytes(), attribute.dtype.name


def _attribute(form: str, value: Any, dtype: str = "", shape: tuple[int, ...] = ()) -> Any:
    match form:
        case "enumerator":
            return Enumerator(value)
        case "text":
            return value
        case "type":
            return np.dtype(value)
        case "array":
            return np.frombuffer(value, dtype).reshape(shape).copy()
    return np.frombuffer(value, dtype)[0]
