"""A TFLite model's ops as steps: what each reads and writes, and which draw or keep state."""

import re
from collections.abc import Hashable
from typing import Any

from mlgoscope.models.results import FlowOp

_LAYERS = {"BATCH_MATMUL", "CONV_2D", "FULLY_CONNECTED"}
# Beside the builtin ops, this takes in TensorFlow's own, which appear as custom ones.
_RANDOM = re.compile("multinomial|random|rng_|truncatednormal", re.IGNORECASE)
_RESOURCES = "resources"
"""Stands for all variables and tables, through which values pass outside any tensor."""


def kind_of(model: Any, op: Any) -> str:
    from ai_edge_litert.tools import flatbuffer_utils

    custom = model.operatorCodes[op.opcodeIndex].customCode
    return str(
        custom.decode() if custom else flatbuffer_utils.opcode_to_name(model, op.opcodeIndex)
    )


def indices(field: Any) -> list[int]:
    """The schema gives None for an empty list, and -1 for an operand that is left out."""
    return [] if field is None else [int(index) for index in field if index >= 0]


def steps_of(model: Any, subgraph: Any) -> list[FlowOp]:
    def step(op: Any) -> FlowOp:
        within = _within(model, subgraph, op)
        kinds = [kind_of(model, inner) for _, inner in within]
        reads: set[Hashable] = set(indices(op.inputs))
        writes: set[Hashable] = set(indices(op.outputs))
        if any(_takes_resource(owner, inner) for owner, inner in within):
            reads.add(_RESOURCES)
        if any(not indices(inner.outputs) for _, inner in within):
            writes.add(_RESOURCES)
        random_op = next(filter(_RANDOM.search, kinds), None)
        return FlowOp(frozenset(reads), frozenset(writes), kinds[0] in _LAYERS, random_op)

    return [step(op) for op in subgraph.operators or ()]


def keeps_state(model: Any, subgraph: Any) -> bool:
    """Whether one run can change the next. What CALL_ONCE assigns is only a starting value."""
    return any(
        kind_of(model, inner) == "ASSIGN_VARIABLE"
        or any(owner.tensors[index].isVariable for index in indices(inner.inputs))
        for op in subgraph.operators or ()
        if kind_of(model, op) != "CALL_ONCE"
        for owner, inner in _within(model, subgraph, op)
    )


def renumber_bodies(model: Any, numbers: dict[int, int]) -> None:
    for subgraph in model.subgraphs:
        for op in subgraph.operators or ():
            for options, field in _body_fields(op):
                index = getattr(options, field)
                setattr(options, field, numbers.get(index, index))


def _body_fields(op: Any) -> list[tuple[Any, str]]:
    return [
        (options, field)
        for options in (op.builtinOptions, op.builtinOptions2)
        for field in getattr(options, "__dict__", ())
        if field.endswith("SubgraphIndex")
    ]


def _within(model: Any, subgraph: Any, op: Any) -> list[tuple[Any, Any]]:
    """The op and all in its bodies, each with its subgraph."""
    found = [(subgraph, op)]
    seen: set[int] = set()
    for _, inner in found:
        for index in {getattr(*field) for field in _body_fields(inner)} - seen:
            seen.add(index)
            body = model.subgraphs[index]
            found += [(body, nested) for nested in body.operators or ()]
    return found


def _takes_resource(subgraph: Any, op: Any) -> bool:
    from ai_edge_litert.schema_py_generated import TensorType

    return any(subgraph.tensors[i].type == TensorType.RESOURCE for i in indices(op.inputs))
