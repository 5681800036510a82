"""Prepare a TFLite policy for LiteRT, and convert it to TOSA. Runs in a worker."""

import io
import math
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.ir.graph import Graph
from mlgoscope.ir.specs import TensorSpec, bare_name
from mlgoscope.models.memory import running
from mlgoscope.models.model import Source
from mlgoscope.models.results import ModelOutput, choose_decision
from mlgoscope.models.tflite_flow import indices, keeps_state, kind_of, renumber_bodies, steps_of
from mlgoscope.models.tosa_reader import read_tosa

_AFTER_ARGMAX = {"MINIMUM", "MAXIMUM", "CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "BROADCAST_TO"}
_QUANTISED = (
    "Its quantised inputs take real values, as float32, which are scaled, rounded and clipped."
)


def is_tflite(data: bytes) -> bool:
    return data[4:8] == b"TFL3"


def prepare_tflite(data: bytes, decision: str | None) -> Source:
    """Keep the `action` signature and its decision, with a batch of one and the logits exposed."""
    from ai_edge_litert.tools import flatbuffer_utils

    try:
        model = flatbuffer_utils.read_model_from_bytearray(bytearray(data))
    except Exception:  # A damaged flatbuffer fails in any way at all, and none tells a user more.
        raise MlgoscopeError(
            f"It is a damaged TFLite file, perhaps cut short: it has {len(data):,} bytes. Copy or"
            " download it again."
        ) from None
    try:
        return _prepared(model, decision)
    except MlgoscopeError:
        raise
    except Exception as error:
        raise MlgoscopeError(
            f"It is a damaged or unsupported TFLite file: {first_line(error)}"
        ) from None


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
    _refuse_unsigned(model.subgraphs[0])
    text = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.tflite")
        path.write_bytes(flatbuffer_utils.convert_object_to_bytearray(model))
        try:
            tflite_flatbuffer_to_tosa_mlir(str(path), text, TosaConverterOutputFormat.Text)
        except (RuntimeError, ValueError) as error:
            raise MlgoscopeError(first_line(error)) from None
    return read_tosa(text.getvalue(), [spec.name for spec in source.inputs], source.result.name)[0]


def _refuse_unsigned(subgraph: Any) -> None:
    """The converter keeps the meaning of uint8, but would silently read these as signed."""
    from ai_edge_litert.tools.flatbuffer_utils import type_to_name

    for op in subgraph.operators or ():
        for index in indices(op.inputs):
            if (kind := type_to_name(subgraph.tensors[index].type)) in ("UINT16", "UINT32"):
                raise MlgoscopeError(f"TOSA would read its {kind.lower()} values as signed.")


def _prepared(model: Any, decision: str | None) -> Source:
    from ai_edge_litert.tools import flatbuffer_utils

    from mlgoscope.models.tflite_quantisation import with_real_edges

    subgraph, names = _action(model)
    _enforce_sizes((t.name, t.shape) for each in model.subgraphs for t in each.tensors or ())
    for tensor in subgraph.tensors:
        tensor.shapeSignature = None
    real = with_real_edges(model, subgraph)
    names = {real.get(index, index): name for index, name in names.items()}
    feeds, fetches = indices(subgraph.inputs), indices(subgraph.outputs)
    specs = {i: _spec(subgraph.tensors[i], names.get(i)) for i in (*feeds, *fetches)}
    is_stateful, steps = keeps_state(model, subgraph), steps_of(model, subgraph)
    candidates = [ModelOutput.traced(specs[index], index, steps, feeds) for index in fetches]
    chosen, notes = choose_decision(candidates, decision)
    if not set(feeds).isdisjoint(real.values()):
        notes.append(_QUANTISED)
    result, needed = fetches[chosen], candidates[chosen].steps
    subgraph.operators = [
        op for op, step in zip(subgraph.operators or (), steps, strict=True) if step in needed
    ]
    logits = _logits(model, subgraph, result)
    subgraph.outputs = [result, *logits]
    read = {result}.union(*(indices(op.inputs) for op in subgraph.operators))
    prepared = bytes(flatbuffer_utils.convert_object_to_bytearray(model))
    with running("LiteRT", len(prepared)):
        details = open_tflite(prepared).get_tensor_details()
    # LiteRT works the shapes out afresh, and they need not be those that the file states.
    _enforce_sizes((detail["name"].encode(), detail["shape"]) for detail in details)
    return Source(
        "LiteRT",
        prepared,
        tuple(specs[index] for index in feeds),
        frozenset(specs[index].name for index in feeds if index in read),
        specs[result],
        sum(_spec(subgraph.tensors[index], None).size for index in logits),
        tuple(notes),
        is_stateful,
    )


def _enforce_sizes(tensors: Iterable[tuple[bytes | None, Any]]) -> None:
    total = 0
    for name, shape in tensors:
        size = math.prod(indices(shape))
        limits.TENSOR_ELEMENTS.enforce(size, f"The tensor {(name or b'').decode(errors='replace')}")
        total += size
    limits.GRAPH_ELEMENTS.enforce(total, "It")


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
        renumber_bodies(model, {0: signature.subgraphIndex, signature.subgraphIndex: 0})
    named = (*(signature.outputs or ()), *(signature.inputs or ()))
    return subgraph, {entry.tensorIndex: entry.name.decode() for entry in named}


def _spec(tensor: Any, name: str | None) -> TensorSpec:
    from ai_edge_litert.tools import flatbuffer_utils

    dtype = np.dtype(flatbuffer_utils.type_to_name(tensor.type).lower())
    shape = tuple(map(int, () if tensor.shape is None else tensor.shape))
    return TensorSpec(name or bare_name((tensor.name or b"").decode()), dtype, shape)


def _logits(model: Any, subgraph: Any, tensor: int) -> list[int]:
    from mlgoscope.models.tflite_quantisation import real_operand

    for op in reversed(subgraph.operators):
        if tensor in indices(op.outputs):
            kind = kind_of(model, op)
            if kind != "ARG_MAX" and kind not in _AFTER_ARGMAX:
                break
            tensor = int(op.inputs[0])
            if kind == "ARG_MAX":
                tensor = real_operand(model, subgraph, op)
                return [] if _spec(subgraph.tensors[tensor], None).is_integer else [tensor]
    return []
