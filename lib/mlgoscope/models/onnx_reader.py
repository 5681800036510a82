"""Prepare an ONNX policy for ONNX Runtime, and convert it to TOSA. Runs in a worker."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, external_data_helper, helper, inliner

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.ir.graph import Graph, Op
from mlgoscope.ir.specs import TensorSpec, bare_name
from mlgoscope.models import onnx_trees
from mlgoscope.models.memory import capped_memory, running
from mlgoscope.models.mlir import diagnostic, mlir_context, run_passes
from mlgoscope.models.model import Source
from mlgoscope.models.onnx_flow import steps_of
from mlgoscope.models.onnx_rewrites import bodies, prune, replace_all, standardise
from mlgoscope.models.results import ModelOutput, choose_decision
from mlgoscope.models.tosa_reader import read_tosa

_OPSET = 17
_TO_TOSA = "torch-onnx-to-torch-backend-pipeline,torch-backend-to-tosa-backend-pipeline"
_UNSIGNED = (TensorProto.UINT8, TensorProto.UINT16, TensorProto.UINT32, TensorProto.UINT64)
_WORDS_FOR_CLASSES = (
    "Its classes are words, so they are numbered from 0 in the model's order, which for"
    " scikit-learn is the alphabet's. Of two, one that begins with “inline” is always 1."
)
_AFTER_ARGMAX = {
    "Min",
    "Max",
    "Clip",
    "Cast",
    "Reshape",
    "Squeeze",
    "Unsqueeze",
    "Expand",
    "Identity",
    "Gather",
}


def prepare_onnx(data: bytes, folder: Path | None, decision_name: str | None) -> Source:
    """Keep the decision, in standard ops, with a batch of one and the logits exposed."""
    try:
        model = onnx.load_from_string(data)
        if not model.graph.output:
            raise MlgoscopeError("It is an ONNX file without a graph; it is probably cut short.")
        _load_external_data(model, folder)
        if model.functions:
            with capped_memory(model.ByteSize()):
                model = inliner.inline_local_functions(model)
        return _prepared(model, decision_name)
    except MlgoscopeError:
        raise
    except DecodeError:
        raise MlgoscopeError("It is an ONNX file that is cut short or damaged.") from None
    except Exception as error:  # protobuf, onnx and ONNX Runtime share no base class.
        raise MlgoscopeError(f"It is a damaged or invalid ONNX file: {first_line(error)}") from None


def open_onnx(data: bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])


def convert_onnx(source: Source) -> Graph:
    """torch-mlir converts what lies around any trees, whose outputs it is given as inputs."""
    model = onnx.load_from_string(source.data)
    graph, names = model.graph, [spec.name for spec in source.inputs]
    del graph.output[1:]
    if not any(node.op_type in onnx_trees.ENSEMBLES for node in graph.node):
        return _by_torch_mlir(model, names, source.result.name)
    needed = prune(graph)
    known: dict[int, Op] = {}  # The op for each input, by its place.

    @cache
    def converted(value: str) -> Op:
        places = [str(place) for place in range(len(names), len(graph.input))]
        part = _by_torch_mlir(_computing(model, value), [*names, *places], source.result.name)
        inputs = {op: known.setdefault(place, op) for place, op in enumerate(part.inputs)}
        return part.replacing(inputs)[part.result]

    for node in [node for node in graph.node if node.op_type in onnx_trees.ENSEMBLES]:
        for name, op in onnx_trees.spelled(graph, node, needed, converted).items():
            known[len(graph.input)] = op
            element = helper.np_dtype_to_tensor_dtype(op.dtype)
            graph.input.append(helper.make_tensor_value_info(name, element, op.shape))
    result = converted(graph.output[0].name)
    return Graph.of([known[place] for place in range(len(names))], result, source.result.name)


def _computing(model: onnx.ModelProto, value: str) -> onnx.ModelProto:
    """The part of the model that leads from its inputs to one value, without any trees."""
    graph = model.graph
    nodes = [node for node in graph.node if node.op_type not in onnx_trees.ENSEMBLES]
    declared = [each for each in graph.input if each.name == value]
    outputs = declared or [helper.make_empty_tensor_value_info(value)]
    part = helper.make_graph(nodes, graph.name, graph.input, outputs, graph.initializer)
    prune(part)
    return helper.make_model(part, opset_imports=model.opset_import, ir_version=model.ir_version)


def _by_torch_mlir(model: onnx.ModelProto, names: list[str], result_name: str) -> Graph:
    from torch_mlir.dialects import torch as torch_dialect
    from torch_mlir.extras import onnx_importer

    with mlir_context() as ir:
        try:
            if all(o.version < _OPSET for o in model.opset_import if o.domain in ("", "ai.onnx")):
                model = onnx.version_converter.convert_version(model, _OPSET)
            model = onnx.shape_inference.infer_shapes(model, data_prop=True)
            _refuse_unsigned(model.graph)
            torch_dialect.register_dialect(ir.Context.current)
            info = onnx_importer.ModelInfo(model)
            module = info.create_module(context=ir.Context.current).operation
            onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
            run_passes(module, _TO_TOSA)
        except Exception as error:  # The importer raises whatever it meets.
            raise MlgoscopeError(_conversion_failure(error)) from None
        text = module.get_asm()
    return read_tosa(text, names, result_name)[0]


def _refuse_unsigned(graph: onnx.GraphProto) -> None:
    """torch-mlir would silently read 200 as -56. A cast from bool is 0 or 1 either way."""
    values = (*graph.value_info, *graph.output)
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *values)}
    flags = {
        node.output[0]
        for node in graph.node
        if node.op_type == "Cast" and types.get(node.input[0]) == TensorProto.BOOL
    }
    names = [table.name for table in graph.initializer if table.data_type in _UNSIGNED]
    names += [v.name for v in values if types[v.name] in _UNSIGNED and v.name not in flags]
    if names:
        raise MlgoscopeError(f"TOSA would read {names[0]}, which is unsigned, as signed.")


def _conversion_failure(error: Exception) -> str:
    _, found, rest = str(error).partition('name = "onnx.')
    return (
        f"torch-mlir cannot convert its {rest.partition(chr(34))[0]} op."
        if found
        else diagnostic(error)
    )


def _load_external_data(model: onnx.ModelProto, folder: Path | None) -> None:
    tensors = [*model.graph.initializer, *(a.t for n in model.graph.node for a in n.attribute)]
    external = [tensor for tensor in tensors if external_data_helper.uses_external_data(tensor)]
    for name in {external_data_helper.ExternalDataInfo(tensor).location for tensor in external}:
        path = (folder / name).resolve() if folder else None
        if not (folder and path and path.is_relative_to(folder.resolve()) and path.is_file()):
            raise MlgoscopeError(
                f"Its weights are in {name}, which is not a file inside the model's own folder. "
                "Put the two side by side, or in one zip file."
            )
        limits.MODEL_BYTES.enforce(path.stat().st_size, name)
    external_data_helper.load_external_data_for_model(model, str(folder or Path("/nonexistent")))


def _prepared(model: onnx.ModelProto, decision_name: str | None) -> Source:
    graph = model.graph
    weights = {table.name for table in graph.initializer}
    replace_all(graph.input, [value for value in graph.input if value.name not in weights])
    for value in graph.input:
        for axis, dimension in enumerate(value.type.tensor_type.shape.dim):
            if dimension.dim_value < 1:
                if axis:
                    raise MlgoscopeError(
                        f"Axis {axis} of {value.name} has no fixed size. Export it with one."
                    )
                dimension.dim_value = 1
    standardise(model)
    tensors = [output for output in graph.output if output.type.HasField("tensor_type")]
    steps, feeds = steps_of(graph), [value.name for value in graph.input]
    candidates = [
        ModelOutput.traced(_spec(output), output.name, steps, feeds) for output in tensors
    ]
    chosen, notes = choose_decision(candidates, decision_name)
    result = tensors[chosen].name
    if tensors[chosen].type.tensor_type.elem_type == TensorProto.STRING:
        notes.append(_WORDS_FOR_CLASSES)
    logits = _logits(graph, result)
    replace_all(
        graph.output, [helper.make_empty_tensor_value_info(name) for name in [result, *logits]]
    )
    del graph.value_info[:]
    used = prune(graph)
    model.ir_version = min(max(model.ir_version, 7), 10)
    if not any(opset.domain in ("", "ai.onnx") for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid("", _OPSET))
    model = _with_shapes(model)
    inputs = tuple(_spec(value) for value in model.graph.input)
    data = model.SerializeToString()
    zeros = {
        value.name: spec.zeros(1)[0, ...] for value, spec in zip(graph.input, inputs, strict=True)
    }
    with running("ONNX Runtime", len(data)):
        decision, *scores = open_onnx(data).run(None, zeros)
    if decision.dtype.kind not in "iufb":
        raise MlgoscopeError("Its decision is a string. Train it with integer labels.")
    choices = sum(values.size for values in scores if values.dtype.kind == "f")
    names = frozenset(bare_name(name) for name in used)
    return Source(
        "ONNX Runtime",
        data,
        inputs,
        names,
        TensorSpec(bare_name(result), decision.dtype, decision.shape),
        choices,
        tuple(notes),
    )


def _with_shapes(model: onnx.ModelProto) -> onnx.ModelProto:
    """Following values into shapes finds more, but takes memory by the element, so it is last."""
    for follows_values in (False, True):
        with capped_memory(model.ByteSize()):
            # Strict inference also refuses the bad axes on which the importer would hang.
            model = onnx.shape_inference.infer_shapes(
                model, check_type=True, strict_mode=True, data_prop=follows_values
            )
        sizes = list(_sizes(model.graph))
        for name, size in sizes:
            limits.TENSOR_ELEMENTS.enforce(size, f"The tensor {name}")
        limits.GRAPH_ELEMENTS.enforce(sum(size for _, size in sizes), "It")
    return model


def _sizes(graph: onnx.GraphProto) -> Iterator[tuple[str, int]]:
    for each in (graph, *bodies(*graph.node)):
        for value in (*each.input, *each.value_info, *each.output):
            yield value.name, math.prod(_shape(value))
        for table in each.initializer:
            yield table.name, math.prod(table.dims)
        for sparse in each.sparse_initializer:
            yield sparse.values.name, math.prod(sparse.dims)


def _dtype(value: onnx.ValueInfoProto) -> Any:
    element = value.type.tensor_type.elem_type
    return (
        np.dtype(np.int64)
        if element == TensorProto.STRING
        else helper.tensor_dtype_to_np_dtype(element)
    )


def _shape(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    return tuple(max(1, dimension.dim_value) for dimension in value.type.tensor_type.shape.dim)


def _spec(value: onnx.ValueInfoProto) -> TensorSpec:
    return TensorSpec(bare_name(value.name), _dtype(value), _shape(value))


def _logits(graph: onnx.GraphProto, value: str) -> list[str]:
    for node in reversed(graph.node):
        if value in node.output:
            if node.op_type == "ArgMax":
                return [node.input[0]]
            if node.op_type not in _AFTER_ARGMAX:
                break
            value = node.input[1 if node.op_type == "Gather" else 0]
    return []
