"""Decision trees: how they are spelled in TOSA, and how to spot them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Op, through
from mlgoscope.ir.specs import Array
from mlgoscope.models.bucketize import RESHAPE, Constants, is_spelled_as

_FEWEST_LEVELS = 2
"""The first level reads only the roots, so it takes a second to show the whole tables."""


@dataclass(frozen=True, eq=False)
class Trees:
    """Decision trees as tables, with an entry for each node. The `count` roots come first.

    A row goes from a node to `high` if `columns` selects a value that reaches `bounds`, and
    otherwise, as NaN does, to `low`. Column 2n is feature n and column 2n + 1 is its negation,
    so a node can send NaN to either side of a threshold. A leaf leads to itself.
    """

    count: int
    columns: Array
    bounds: Array
    low: Array
    high: Array
    weights: Array
    """What each leaf adds to each score, [node, score]."""

    @cached_property
    def is_leaf(self) -> Array:
        return np.asarray((self.low == self.high) & (self.low == np.arange(len(self.low))))

    @cached_property
    def depth(self) -> int:
        """The most tests between a root and a leaf."""
        nodes, depth = np.arange(self.count), 0
        while len(nodes := nodes[~self.is_leaf[nodes]]):
            nodes, depth = np.union1d(self.low[nodes], self.high[nodes]), depth + 1
            if depth > limits.TREE_DEPTH.most:
                raise MlgoscopeError(f"One of its trees is over {limits.TREE_DEPTH}.")
        return depth

    @property
    def parameters(self) -> int:
        """The thresholds, and the leaves' weights."""
        leaves = int(self.is_leaf.sum())
        return len(self.bounds) - leaves + self.weights[self.is_leaf].size

    def stay_in_range(self, features: int) -> bool:
        """Whether no row of so many features can lead outside a table."""
        nodes = len(self.weights)
        indices = ((self.columns, 2 * features), (self.low, nodes), (self.high, nodes))
        return self.count <= nodes == len(self.bounds) and all(
            len(table) == nodes and table.min() >= 0 and table.max() < end for table, end in indices
        )


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees in a graph: `result` sums the weights of the leaves to which `value` leads."""

    result: Op
    value: Op
    trees: Trees


def walk(features: Op, trees: Trees) -> Op:
    """Descend all trees at once, a level at a time, and sum their leaves in the trees' order.

    `features` is one row, of the shape [1, n, 1].
    """
    # Each feature is gathered twice, because LLVM's pipeline cannot merge two axes.
    twice = tosa.gather(features, tosa.const([np.arange(features.size).repeat(2)], np.int32))
    signs = tosa.const(np.resize([1, -1], twice.shape), features.dtype)
    signed = tosa.binary("mul", twice, signs)
    tables = [
        tosa.const(table.reshape(1, -1, 1))
        for table in (trees.columns, trees.bounds, trees.low, trees.high)
    ]

    def descended(column: Op, bound: Op, low: Op, high: Op) -> Op:
        tested = tosa.gather(signed, tosa.reshape(column, (1, trees.count)))
        child = tosa.select(tosa.binary("greater_equal", tested, bound), high, low)
        return tosa.reshape(child, (1, trees.count))

    column, *others = (table.values[:, : trees.count] for table in tables)
    nodes = descended(tosa.const(column[..., 0]), *map(tosa.const, others))
    for _ in range(1, max(trees.depth, _FEWEST_LEVELS)):
        nodes = descended(*(tosa.gather(table, nodes) for table in tables))
    return tosa.reduce("sum", tosa.gather(tosa.const(trees.weights[None]), nodes), 1)


def recognise(total: Op, constants: Constants) -> Forest | None:
    """Read the tables off the last level, then check that `walk` spells exactly this."""
    if total.kind != "tosa.reduce_sum" or (leaves := total.operands[0]).kind != "tosa.gather":
        return None
    child = through(leaves.operands[1], RESHAPE)
    if child.kind != "tosa.select" or child.operands[0].kind != "tosa.greater_equal":
        return None
    (tested, bound), high, low = child.operands[0].operands, *child.operands[1:]
    if tested.kind != "tosa.gather":
        return None
    signed, column = (through(operand, RESHAPE) for operand in tested.operands)
    lookups = (column, bound, low, high, leaves)
    if signed.kind != "tosa.mul" or (twice := signed.operands[0]).kind != "tosa.gather":
        return None
    if not all(op.kind == "tosa.gather" and op.operands[0] in constants for op in lookups):
        return None
    *tables, weights = (constants[op.operands[0]] for op in lookups)
    columns, bounds, lows, highs = (table.ravel() for table in tables)
    trees = Trees(leaves.shape[1], columns, bounds, lows, highs, weights[0])
    value = twice.operands[0]
    is_row = value.dtype.kind == "f" and value.shape == (1, value.size, 1)
    if not is_row or not trees.stay_in_range(value.size):
        return None
    try:
        spelled = walk(value, trees)
    except MlgoscopeError:  # The nodes form a cycle.
        return None
    return Forest(total, value, trees) if is_spelled_as(total, spelled, constants) else None
