"""Evaluate any of a graph's ops as they stand, but for taking each pattern in one step."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.engines.forests import TreeWalk
from mlgoscope.engines.program import Program
from mlgoscope.ir.graph import CONST, INPUT, Op, needed_for
from mlgoscope.ir.semantics import KERNELS, Kernel
from mlgoscope.ir.specs import Array
from mlgoscope.models.bucketize import Bucketize
from mlgoscope.models.dense import Dense
from mlgoscope.models.forest import Forest
from mlgoscope.models.structure import Structure

Product = Callable[[Array, Array], Array]

_PATTERNS = (Bucketize, Dense, Forest)


class Evaluator(Program):
    """A program that computes chosen ops of a model's graph, each known pattern in one step."""

    def __init__(
        self, structure: Structure, wanted: Sequence[Op], patterns: tuple[type, ...] = _PATTERNS
    ) -> None:
        super().__init__(condensed(structure, wanted, patterns, np.matmul))


def steady_product(left: Array, right: Array) -> Array:
    """A matrix product that rounds a row alike wherever it is in the batch, unlike BLAS."""
    return np.asarray(np.einsum("ij,jk->ik", left, right))


def condensed(
    structure: Structure,
    wanted: Sequence[Op],
    patterns: tuple[type, ...] = _PATTERNS,
    multiply: Product = steady_product,
) -> list[Op]:
    """The ops `wanted`, over a graph in which each constant and each of `patterns` is one op."""
    shortcuts = {
        op: short
        for op, short in structure.shortcuts.items()
        if isinstance(short.attributes["pattern"], patterns)
    }
    shortcuts |= {
        op: Op(CONST, (), op.dtype, op.shape, {"values": values})
        for op, values in structure.constants.items()
    }
    order = needed_for(wanted, shortcuts)
    if unknown := {op.kind for op in order if op not in shortcuts} - {*KERNELS, INPUT}:
        raise MlgoscopeError(
            f"The batch engine cannot evaluate {listing(sorted(unknown))}. Try --engine jit or cpp."
        )
    new: dict[Op, Op] = {}
    for op in order:
        short = shortcuts.get(op, op)
        short = short.with_operands(*[new[operand] for operand in short.operands])
        new[op] = _with_kernel(short, multiply)
    return [new[op] for op in wanted]


def _with_kernel(op: Op, multiply: Product) -> Op:
    kernel: Kernel
    match op.attributes.get("pattern"):
        case Dense() as layer:
            kernel = partial(_dense, layer, multiply)
        case Bucketize() as ranking:
            kernel = partial(_bucketize, ranking)
        case Forest() as forest:
            kernel = TreeWalk(forest.trees)
        case _:
            return op
    return replace(op, attributes={**op.attributes, "kernel": kernel})


def _dense(layer: Dense, multiply: Product, op: Op, value: Array) -> Array:
    product = multiply(np.ascontiguousarray(value).reshape(-1, len(layer.weights)), layer.weights)
    if layer.bias is not None:
        product += layer.bias
    return product.reshape(len(value), *op.shape)


def _bucketize(ranking: Bucketize, op: Op, value: Array) -> Array:
    counts = ranking.boundaries.searchsorted(value, "right").astype(op.dtype)
    if value.dtype.kind == "f" and not ranking.nan_last:
        counts[np.isnan(value)] = 0  # numpy sorts NaN last; it reaches no boundary.
    return counts.reshape(len(value), *op.shape)
