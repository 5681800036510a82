"""The optimiser's rewrites. Each takes a graph to an equal one, and counts its changes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Graph, Op, through
from mlgoscope.ir.semantics import constant_values
from mlgoscope.models import bucketize, dense
from mlgoscope.models.adapters import Reading
from mlgoscope.models.bucketize import RESHAPE
from mlgoscope.models.structure import Structure

_LONGEST_BLOCK = 20
"""clang unrolls a sum of this many products at -O2."""

_FEWEST_UNITS = 4
"""Fewer do not fill a vector register."""

Replacement = Callable[[Op, dict[Op, Op]], Op | None]
"""Given an op, and what each op up to it has become, what should take its place."""


@dataclass(frozen=True)
class Rewrite:
    """One named optimisation, which replaces ops by faster ones with the same results."""

    name: str
    replacement_for: Callable[[Graph], Replacement]

    @property
    def description(self) -> str:
        return (self.replacement_for.__doc__ or "").split("\n")[0]

    def __call__(self, graph: Graph) -> tuple[Graph, int]:
        replacement, changes = self.replacement_for(graph), 0
        new: dict[Op, Op] = {}
        for op in graph.ops:
            new[op] = op.with_operands(*(new[operand] for operand in op.operands))
            if replaced := replacement(op, new):
                new[op] = replaced
                changes += 1
        return graph.returning(new[graph.result]), changes


def rewrite(name: str) -> Callable[[Callable[[Graph], Replacement]], Rewrite]:
    return lambda replacement_for: Rewrite(name, replacement_for)


@rewrite("repair-buckets")
def repair_buckets(graph: Graph) -> Replacement:
    """Rank as TFLite does, with NaN last and boundaries unrounded, by binary search."""
    rankings = Structure(graph).buckets

    def replacement(op: Op, new: dict[Op, Op]) -> Op | None:
        ranking = rankings.get(op)
        if ranking is None or (ranking.value.dtype.kind != "f" and not len(ranking.rounded_down)):
            return None
        value = tosa.cast(new[ranking.value], ranking.trained.dtype)
        return _in_place_of(op, bucketize.search(value, ranking.trained, nan_last=True))

    return replacement


@rewrite("add-threshold")
def add_threshold(graph: Graph) -> Replacement:
    """Turn one probability into a choice of two: the second, where it lies above a half."""

    def replacement(op: Op, new: dict[Op, Op]) -> Op | None:
        return Reading("probability").of_ops(new[op], None) if op is graph.result else None

    return replacement


@rewrite("search-tables")
def search_tables(graph: Graph) -> Replacement:
    """Find a value's bucket by binary search, instead of comparing it with every boundary."""
    rankings = Structure(graph).buckets

    def replacement(op: Op, new: dict[Op, Op]) -> Op | None:
        ranking = rankings.get(op)
        if ranking is None or ranking.searched:
            return None
        return _in_place_of(
            op, bucketize.search(new[ranking.value], ranking.boundaries, nan_last=False)
        )

    return replacement


@rewrite("vectorise-dense")
def vectorise_dense(graph: Graph) -> Replacement:
    """Order each dense layer's sums so that a compiler vectorises them without fast-math."""
    structure = Structure(graph)

    def replacement(op: Op, new: dict[Op, Op]) -> Op | None:
        layer = structure.dense.get(op)
        if layer is None or layer.blocked or op not in structure.essential:
            return None
        inputs, units = layer.weights.shape
        if units < _FEWEST_UNITS or inputs <= _LONGEST_BLOCK:
            return None
        return _in_place_of(
            op, dense.in_blocks(new[layer.value], layer.weights, layer.bias, _LONGEST_BLOCK)
        )

    return replacement


@rewrite("fold-constants")
def fold_constants(graph: Graph) -> Replacement:
    """Compute once, here, what depends on no input."""
    constants = constant_values(graph)
    return lambda op, new: (
        tosa.const(constants[op]) if op in constants and not op.is_literal else None
    )


@rewrite("drop-dead-work")
def drop_dead_work(graph: Graph) -> Replacement:
    """Remove repeated ops, reshapes of reshapes, and clipping that an argmax cannot need."""
    seen: dict[object, Op] = {}

    def replacement(op: Op, new: dict[Op, Op]) -> Op | None:
        simpler = _simplified(new[op])
        settings = [
            (name, value.tobytes() if isinstance(value, np.ndarray) else value)
            for name, value in simpler.attributes.items()
        ]
        first = seen.setdefault(
            (simpler.kind, simpler.operands, simpler.dtype, simpler.shape, *settings), simpler
        )
        return None if first is new[op] else first

    return replacement


def _simplified(op: Op) -> Op:
    if op.kind == "tosa.identity":
        return op.operands[0]
    if op.kind == RESHAPE:
        source = through(op, RESHAPE)
        return source if source.shape == op.shape else op.with_operands(source, op.operands[1])
    if op.kind in ("tosa.minimum", "tosa.maximum") and op.operands[1].is_literal:
        index, bound = op.operands
        origin = through(index, RESHAPE)
        if origin.kind == "tosa.argmax" and index.shape == op.shape:
            last = origin.operands[0].shape[int(origin.attributes["axis"])] - 1
            if (bound.values >= last if op.kind == "tosa.minimum" else bound.values <= 0).all():
                return index
    return op


def _in_place_of(op: Op, value: Op) -> Op:
    return tosa.cast(tosa.reshape(value, op.shape), op.dtype)


SPEEDUPS = (search_tables, vectorise_dense, fold_constants, drop_dead_work)
