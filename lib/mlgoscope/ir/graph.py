"""A TOSA function as plain data."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mlgoscope.core import limits
from mlgoscope.core.memo import Memo
from mlgoscope.ir.specs import Array, DType, TensorSpec

INPUT = "input"
CONST = "tosa.const"
CONST_SHAPE = "tosa.const_shape"


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """An operation, which also stands for its one result. Ops compare by identity."""

    kind: str
    operands: tuple["Op", ...]
    dtype: DType
    shape: tuple[int, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_literal(self) -> bool:
        return self.kind in (CONST, CONST_SHAPE)

    @property
    def values(self) -> Array:
        """A literal's contents."""
        values: Array = self.attributes["values"]
        return values

    @property
    def name(self) -> str:
        """An input's name."""
        return str(self.attributes["name"])

    def with_operands(self, *operands: "Op") -> "Op":
        return self if operands == self.operands else replace(self, operands=operands)

    def __repr__(self) -> str:
        return f"<{self.kind} {self.dtype.name}{list(self.shape)}>"


@dataclass(frozen=True, eq=False)
class Graph:
    """A TOSA function with one result: its inputs, and its ops in the order they run."""

    # Operands come before their users, which also keeps pickle from recursing deeply.
    ops: tuple[Op, ...]
    inputs: tuple[Op, ...]
    result: Op
    result_name: str
    labelled: bool = True
    """Whether the inputs carry the `tf_saved_model.index_path` names by which LLVM binds them."""
    memo: Memo = field(default_factory=Memo, init=False, repr=False)

    @classmethod
    def of(cls, inputs: Iterable[Op], result: Op, result_name: str) -> "Graph":
        inputs = tuple(inputs)
        return cls(tuple(needed_for([*inputs, result])), inputs, result, result_name)

    @property
    def input_specs(self) -> tuple[TensorSpec, ...]:
        return tuple(TensorSpec(op.name, op.dtype, op.shape) for op in self.inputs)

    def returning(self, result: Op, name: str | None = None) -> "Graph":
        """The same inputs, and only the ops that `result` needs."""
        return Graph.of(self.inputs, result, name or self.result_name)

    def replacing(self, replacements: Mapping[Op, Op]) -> dict[Op, Op]:
        """What each op becomes once its users read the replacements."""
        new: dict[Op, Op] = {}
        for op in self.ops:
            new[op] = replacements.get(op) or op.with_operands(*(new[each] for each in op.operands))
        return new


def needed_for(results: Iterable[Op], shortcuts: Mapping[Op, Op] | None = None) -> list[Op]:
    """The ops that `results` depend on, operands first, following `shortcuts` where they exist."""
    ordered: dict[Op, None] = {}
    pending = [(op, False) for op in reversed(list(results))]
    while pending:
        op, operands_done = pending.pop()
        if operands_done:
            ordered[op] = None
        elif op not in ordered:
            pending.append((op, True))
            operands = (shortcuts or {}).get(op, op).operands
            pending.extend((operand, False) for operand in reversed(operands))
    return list(ordered)


def require_loadable(graph: Graph, subject: str) -> None:
    """Refuse to write a graph that would be over a limit when it is read back."""
    # In a file, inputs are no ops, but the function and its return are.
    limits.MODEL_OPS.enforce(len(graph.ops) - len(graph.inputs) + 2, subject)
    sizes = [op.size for op in graph.ops if op.kind != CONST_SHAPE]
    limits.TENSOR_ELEMENTS.enforce(max(sizes), subject)
    limits.GRAPH_ELEMENTS.enforce(sum(sizes), subject)


def inputs_of(op: Op) -> list[str]:
    return [needed.name for needed in needed_for([op]) if needed.kind == INPUT]


def through(op: Op, *kinds: str) -> Op:
    """Follow first operands for as long as the op is of one of `kinds`."""
    while op.kind in kinds:
        op = op.operands[0]
    return op
