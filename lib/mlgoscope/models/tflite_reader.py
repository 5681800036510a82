"""Prepare a TFLite policy for LiteRT, and convert it to TOSA. Runs in a worker."""

import io
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.ir.graph import Graph
from mlgoscope.ir.specs import TensorSpec, bare_name
from mlgoscope.models.model import Source
from mlgoscope.models.results import decision_index
from mlgoscope.models.tosa_reader import SAMPLING_POLICY, read_tosa

_AFTER_ARGMAX = {"MINIMUM", "MAXIMUM", "CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "BROADCAST_TO"}


def is_tflite(data: bytes) -> bool:
    return data[4:8] == b"TFL3"


def prepare_tflite(data: bytes, decision: str | None) -> Source:
    """Keep the `action` signature and its decision, with a batch of one and the logits exposed."""
    from ai_edge_litert.tools import flatbuffer_utils

    try:
        model = flatbuffer_utils.read_model_from_bytearray(bytearray(data))
        subgraph, names = _action(model)
        kinds = [
            flatbuffer_utils.opcode_to_name(model, op.opcodeIndex)
            for op in subgraph.operators or ()
        ]
        if "MULTINOMIAL" in kinds or any(
            b"Multinomial" in (c.customCode or b"") for c in model.operatorCodes or ()
        ):
            raise MlgoscopeError(SAMPLING_POLICY)
        for tensor in subgraph.tensors:
            tensor.shapeSignature = None
        outputs = [_spec(subgraph.tensors[index], names.get(index)) for index in subgraph.outputs]
        chosen = decision_index(outputs, decision)
        result = int(subgraph.outputs[chosen])
        logits = _logits(subgraph, kinds, result)
        subgraph.outputs = [result, *logits]
        inputs = tuple(
            _spec(subgraph.tensors[index], names.get(index)) for index in subgraph.inputs
        )
        read = {result, *(index for op in subgraph.operators or () for index in op.inputs)}
        used = frozenset(
            s.name for s, index in zip(inputs, subgraph.inputs, strict=True) if index in read
        )
        choices = sum(_spec(subgraph.tensors[index], None).size for index in logits)
        prepared = bytes(flatbuffer_utils.convert_object_to_bytearray(model))
        open_tflite(prepared)
    except MlgoscopeError:
        raise
    except Exception as error:  # A damaged flatbuffer fails in any way at all.
        raise MlgoscopeError(
            f"It is a damaged or unsupported TFLite file: {first_line(error)}"
        ) from None
    return Source("LiteRT", prepared, inputs, used, outputs[chosen], choices, len(outputs))


def open_tflite(data: bytes) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    plain_kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(
        model_content=data, num_threads=1, experimental_op_resolver_type=plain_kernels
    )
    interpreter.allocate_tensors()
    return interpreter


def convert_tflite(source: Source) -> Graph:
    from ai_edge_litert.tools import flatbuffer_utils
    from tosa_converter_for_tflite import TosaConverterOutputFormat, tflite_flatbuffer_to_tosa_mlir

    model = flatbuffer_utils.read_model_from_bytearray(bytearray(source.data))
    model.subgraphs[0].outputs = model.subgraphs[0].outputs[:1]
    text = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.tflite")
        path.write_bytes(flatbuffer_utils.convert_object_to_bytearray(model))
        try:
            tflite_flatbuffer_to_tosa_mlir(str(path), text, TosaConverterOutputFormat.Text)
        except (RuntimeError, ValueError) as error:
            raise MlgoscopeError(first_line(error)) from None
    return read_tosa(text.getvalue(), [spec.name for spec in source.inputs], source.result.name)[0]


def _action(model: Any) -> tuple[Any, dict[int, str]]:
    """Drop the other signatures. Returns the subgraph, and its signature's names by tensor."""
    signatures = model.signatureDefs or []
    model.signatureDefs = None
    if not signatures:
        return model.subgraphs[0], {}
    signature = max(signatures, key=lambda s: (s.signatureKey == b"action", len(s.inputs or ())))
    subgraph = model.subgraphs[signature.subgraphIndex]
    if len(model.subgraphs) == len(signatures):  # Any more are bodies of loops, known by index.
        model.subgraphs = [subgraph]
    else:
        model.subgraphs[0], model.subgraphs[signature.subgraphIndex] = subgraph, model.subgraphs[0]
    named = (*(signature.outputs or ()), *(signature.inputs or ()))
    return subgraph, {entry.tensorIndex: entry.name.decode() for entry in named}


def _spec(tensor: Any, name: str | None) -> TensorSpec:
    from ai_edge_litert.tools import flatbuffer_utils

    dtype = np.dtype(flatbuffer_utils.type_to_name(tensor.type).lower())
    shape = tuple(map(int, () if tensor.shape is None else tensor.shape))
    spec = TensorSpec(name or bare_name((tensor.name or b"").decode()), dtype, shape)
    limits.TENSOR_ELEMENTS.enforce(spec.size, spec.name)
    return spec


def _logits(subgraph: Any, kinds: list[str | None], tensor: int) -> list[int]:
    for kind, op in reversed(list(zip(kinds, subgraph.operators or (), strict=True))):
        if tensor in op.outputs:
            tensor = int(op.inputs[0])
            if kind == "ARG_MAX":
                return [] if _spec(subgraph.tensors[tensor], None).is_integer else [tensor]
            if kind not in _AFTER_ARGMAX:
                break
    return []
