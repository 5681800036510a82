"""Ranking a value among quantiles: how it is spelled in TOSA, and how to spot it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import INPUT, Op, through
from mlgoscope.ir.specs import Array

Constants = Mapping[Op, Array]

_SHORTEST_TABLE = 3
RESHAPE, CAST = "tosa.reshape", "tosa.cast"


@dataclass(frozen=True, eq=False)
class Bucketize:
    """A quantile lookup in a graph: `result` counts the boundaries that `value` reaches."""

    result: Op
    value: Op
    boundaries: Array
    trained: Array
    """The boundaries before any cast to the feature's type rounded them."""
    nan_last: bool = False
    searched: bool = False

    @property
    def rounded_down(self) -> Array:
        """The places where a cast to an integer moved a boundary that only the ceiling keeps."""
        if self.boundaries.dtype.kind == "f":
            return np.zeros(0, int)
        return np.flatnonzero((self.boundaries < self.trained) & (np.abs(self.trained) < 2**24))

    @property
    def feature(self) -> str | None:
        origin = through(self.value, RESHAPE, CAST, "tosa.tile", "tosa.identity")
        return origin.name if origin.kind == INPUT else None


def scan(value: Op, boundaries: Array) -> Op:
    """As the TFLite converter has it: compare with every boundary, and count."""
    table = tosa.cast(tosa.const(boundaries), value.dtype)
    table = tosa.reshape(table, (1,) * len(value.shape) + (len(boundaries),))
    reached = tosa.binary("greater_equal", tosa.reshape(value, (*value.shape, 1)), table)
    return tosa.reduce("sum", tosa.cast(reached, np.int32), len(value.shape))


def search(value: Op, boundaries: Array, nan_last: bool) -> Op:
    """A branchless binary search over the distinct boundaries, then a look-up of the count."""
    distinct, repeats = np.unique(boundaries, return_counts=True)
    size = max(4, 1 << len(distinct).bit_length())
    padded = np.pad(distinct, (0, size - len(distinct)), mode="edge")
    counts = np.pad(np.cumsum([0, *repeats]), (0, size - len(distinct) - 1), mode="edge")
    table = tosa.const(padded.reshape(1, size, 1))
    value = tosa.reshape(value, (1, value.size))

    def advanced(probe: Op, if_reached: Op, otherwise: Op) -> Op:
        if nan_last:
            return tosa.select(tosa.binary("greater", probe, value), otherwise, if_reached)
        return tosa.select(tosa.binary("greater_equal", value, probe), if_reached, otherwise)

    def index(number: int) -> Op:
        return tosa.const([[number]], np.int32)

    step = size // 2
    position = advanced(tosa.scalar(padded[step - 1], value), index(step), index(0))
    while step := step // 2:
        probe = tosa.gather(table, tosa.binary("add", position, index(step - 1)))
        moved = tosa.binary("add", position, index(step))
        position = advanced(tosa.reshape(probe, value.shape), moved, position)
    return tosa.gather(tosa.const(counts.reshape(1, size, 1), np.int32), position)


def recognise(op: Op, constants: Constants) -> Bucketize | None:
    if op.kind == "tosa.reduce_sum":
        return _recognise_scan(op, constants)
    return _recognise_search(op, constants) if op.kind == "tosa.gather" else None


def _recognise_scan(total: Op, constants: Constants) -> Bucketize | None:
    reached = through(total.operands[0], CAST)
    if reached.kind != "tosa.greater_equal" or reached.operands[1] not in constants:
        return None
    value, table = reached.operands
    axis = int(total.attributes["axis"])
    boundaries = constants[table].ravel()
    along_axis = value.shape[axis] == 1 and table.shape[axis] == table.size >= _SHORTEST_TABLE
    counts_fit = total.dtype.itemsize >= 4
    if not (along_axis and counts_fit and (boundaries[:-1] <= boundaries[1:]).all()):
        return None
    return Bucketize(total, value, boundaries, constants[through(table, RESHAPE, CAST)].ravel())


def _recognise_search(lookup: Op, constants: Constants) -> Bucketize | None:
    """Read the parameters off the last step, then check that `search` spells exactly this."""
    counts, last_step = lookup.operands
    if counts not in constants or last_step.kind != "tosa.select":
        return None
    comparison = last_step.operands[0]
    if comparison.kind not in ("tosa.greater", "tosa.greater_equal"):
        return None
    nan_last = comparison.kind == "tosa.greater"
    value, probe = comparison.operands[::-1] if nan_last else comparison.operands
    probe = through(probe, RESHAPE)
    if (
        probe.kind != "tosa.gather"
        or probe.operands[0] not in constants
        or counts.dtype != np.int32
    ):
        return None
    repeats: Array = np.diff(constants[counts].ravel().astype(np.int64))
    distinct = constants[probe.operands[0]].ravel()[:-1]
    if (
        len(repeats) != len(distinct)
        or repeats.min(initial=0) < 0
        or not 0 < repeats.sum() < 1 << 20
    ):
        return None
    boundaries = distinct.repeat(repeats)
    if not is_spelled_as(lookup, search(value, boundaries, nan_last), constants):
        return None
    return Bucketize(lookup, value, boundaries, boundaries, nan_last, searched=True)


def is_spelled_as(found: Op, spelled: Op, constants: Constants) -> bool:
    """Whether the two are made of the same ops and constants."""
    pending, seen = [(found, spelled)], set()
    while pending:
        found, spelled = pair = pending.pop()
        if found is spelled or pair in seen:
            continue
        seen.add(pair)
        if spelled.is_literal:
            if found not in constants or not np.array_equal(constants[found], spelled.values):
                return False
        elif (found.kind, found.shape, found.dtype) == (spelled.kind, spelled.shape, spelled.dtype):
            pending += zip(found.operands, spelled.operands, strict=True)
        else:
            return False
    return True
