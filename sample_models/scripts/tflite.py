"""Write a TFLite file op by op, without TensorFlow.

Ops and their options have the names of LiteRT's schema, `ai_edge_litert.schema_py_generated`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import DTypeLike

from mlgoscope.ir.specs import Array, DType

_SCHEMA_VERSION = 3

# LiteRT runs these without options, but the converter to TOSA crashes.
_DEFAULT_OPTIONS = {
    "ADD": schema.AddOptionsT(),
    "DIV": schema.DivOptionsT(),
    "MUL": schema.MulOptionsT(),
    "SUB": schema.SubOptionsT(),
}


@dataclass(frozen=True, eq=False)
class Tensor:
    index: int
    name: str
    dtype: DType
    shape: tuple[int, ...]
    values: Array | None = None
    is_variable: bool = False
    quantisation: tuple[float, int] | None = None
    """The scale and the zero point."""


@dataclass(frozen=True)
class _Operator:
    kind: str
    operands: list[Tensor]
    results: Sequence[Tensor]
    options: Any


@dataclass
class Function:
    """A subgraph and its signature. Tensors are named as TensorFlow's converter names them."""

    name: str = "action"
    inputs: dict[str, Tensor] = field(default_factory=dict)
    outputs: dict[str, Tensor] = field(default_factory=dict)
    tensors: list[Tensor] = field(default_factory=list)
    operators: list[_Operator] = field(default_factory=list)

    def tensor(
        self, dtype: DTypeLike, shape: Sequence[int], name: str = "", **details: Any
    ) -> Tensor:
        """`details` are further fields of Tensor, such as `is_variable=True`."""
        index = len(self.tensors)
        name = name or f"tensor_{index}"
        self.tensors.append(Tensor(index, name, np.dtype(dtype), tuple(shape), **details))
        return self.tensors[index]

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int]) -> Tensor:
        self.inputs[name] = self.tensor(dtype, shape, f"{self.name}_{name}:0")
        return self.inputs[name]

    def constant(self, values: Array) -> Tensor:
        return self.tensor(values.dtype, values.shape, values=values)

    def append(
        self,
        kind: str,
        operands: Sequence[Tensor | Array],
        results: Sequence[Tensor],
        options: Any = None,
    ) -> None:
        """Add an op with any number of results. An array among its operands is a constant."""
        tensors = [x if isinstance(x, Tensor) else self.constant(x) for x in operands]
        options = options or _DEFAULT_OPTIONS.get(kind)
        self.operators.append(_Operator(kind, tensors, results, options))

    def op(
        self,
        kind: str,
        first: Tensor,
        *others: Tensor | Array,
        dtype: DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        options: Any = None,
    ) -> Tensor:
        """Add an op with one result, which by default has the first operand's type and shape."""
        result = self.tensor(
            first.dtype if dtype is None else dtype, first.shape if shape is None else shape
        )
        self.append(kind, [first, *others], [result], options)
        return result

    def reshape(self, value: Tensor, shape: Sequence[int]) -> Tensor:
        return self.op("RESHAPE", value, np.array(shape, np.int32), shape=shape)

    def bucketize(self, value: Tensor, boundaries: Array) -> Tensor:
        options = schema.BucketizeOptionsT(boundaries=boundaries.astype(np.float32))
        return self.op("BUCKETIZE", value, dtype=np.int32, options=options)

    def concatenate(self, parts: Sequence[Tensor]) -> Tensor:
        """Along the last axis."""
        shape = (*parts[0].shape[:-1], sum(part.shape[-1] for part in parts))
        options = schema.ConcatenationOptionsT(axis=-1)
        return self.op("CONCATENATION", *parts, shape=shape, options=options)

    def dense(self, value: Tensor, weights: Array, bias: Array, relu: bool = False) -> Tensor:
        """`value @ weights + bias`, with the leading axes of `value` merged into one."""
        activations = schema.ActivationFunctionType
        options = schema.FullyConnectedOptionsT(
            fusedActivationFunction=activations.RELU if relu else activations.NONE
        )
        shape = (int(np.prod(value.shape[:-1])), len(bias))
        return self.op("FULLY_CONNECTED", value, weights.T, bias, shape=shape, options=options)

    def argmax(self, value: Tensor) -> Tensor:
        """Along the last axis."""
        axis = np.array(len(value.shape) - 1, np.int32)
        options = schema.ArgMaxOptionsT(outputType=schema.TensorType.INT64)
        shape = value.shape[:-1]
        return self.op("ARG_MAX", value, axis, dtype=np.int64, shape=shape, options=options)


def train_step() -> Function:
    """The function that training saves beside a policy's `action`."""
    function = Function("get_train_step")
    function.outputs["int64"] = function.constant(np.array(0, np.int64))
    return function


def tflite_bytes(*functions: Function, signatures: bool = True) -> bytes:
    kinds = sorted({op.kind for function in functions for op in function.operators})
    buffers = [schema.BufferT()]  # Buffer 0 is empty, and stands for "no constant".
    model = schema.ModelT(
        version=_SCHEMA_VERSION,
        operatorCodes=[_operator_code(kind) for kind in kinds],
        subgraphs=[_subgraph(function, kinds, buffers) for function in functions],
        buffers=buffers,
    )
    if signatures:
        model.signatureDefs = [_signature(f, index) for index, f in enumerate(functions)]
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _operator_code(kind: str) -> Any:
    code = getattr(schema.BuiltinOperator, kind)
    # The older field is one byte wide, and readers still look at it.
    short_code = min(code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)
    return schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=short_code)


def _subgraph(function: Function, kinds: list[str], buffers: list[Any]) -> Any:
    return schema.SubGraphT(
        name=function.name,
        tensors=[_tensor(tensor, buffers) for tensor in function.tensors],
        inputs=[tensor.index for tensor in function.inputs.values()],
        outputs=[tensor.index for tensor in function.outputs.values()],
        operators=[_operator(op, kinds) for op in function.operators],
    )


def _tensor(tensor: Tensor, buffers: list[Any]) -> Any:
    written = schema.TensorT(
        name=tensor.name,
        type=getattr(schema.TensorType, tensor.dtype.name.upper()),
        shape=list(tensor.shape),
        hasRank=True,
        isVariable=tensor.is_variable,
    )
    if tensor.values is not None:
        written.buffer = len(buffers)
        buffers.append(schema.BufferT(data=np.frombuffer(tensor.values.tobytes(), np.uint8)))
    if tensor.quantisation:
        scale, zero_point = tensor.quantisation
        written.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point])
    return written


def _operator(op: _Operator, kinds: list[str]) -> Any:
    written = schema.OperatorT(
        opcodeIndex=kinds.index(op.kind),
        inputs=[tensor.index for tensor in op.operands],
        outputs=[tensor.index for tensor in op.results],
    )
    if op.options is not None:
        table = type(op.options).__name__.removesuffix("T")
        written.builtinOptionsType = getattr(schema.BuiltinOptions, table)
        written.builtinOptions = op.options
    return written


def _signature(function: Function, index: int) -> Any:
    def entries(tensors: Mapping[str, Tensor]) -> list[Any]:
        return [schema.TensorMapT(name=name, tensorIndex=t.index) for name, t in tensors.items()]

    return schema.SignatureDefT(
        signatureKey=function.name,
        subgraphIndex=index,
        inputs=entries(function.inputs),
        outputs=entries(function.outputs),
    )
