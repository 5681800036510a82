"""Small constructors for TOSA ops that work out their result types."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from mlgoscope.ir.graph import CONST, CONST_SHAPE, INPUT, Op, through

_COMPARISONS = ("equal", "greater", "greater_equal")


def feature(name: str, dtype: DTypeLike, shape: Sequence[int]) -> Op:
    return Op(INPUT, (), np.dtype(dtype), tuple(shape), {"name": name})


def const(values: ArrayLike, dtype: DTypeLike | None = None) -> Op:
    array = np.array(values, dtype, order="C")
    return Op(CONST, (), array.dtype, array.shape, {"values": array})


def scalar(value: float, like: Op) -> Op:
    """A constant that broadcasts against `like`; TOSA wants equal ranks."""
    return const(np.full((1,) * len(like.shape), value, like.dtype))


def shape(sizes: Sequence[int]) -> Op:
    array = np.array(sizes, np.int64)
    return Op(CONST_SHAPE, (), array.dtype, array.shape, {"values": array})


def unary(name: str, x: Op, **attributes: Any) -> Op:
    return Op(f"tosa.{name}", (x,), x.dtype, x.shape, attributes)


def binary(name: str, left: Op, right: Op) -> Op:
    dtype = np.dtype(bool) if name in _COMPARISONS else left.dtype
    shift = (const([0], np.int8),) if name == "mul" else ()
    return Op(f"tosa.{name}", (left, right, *shift), dtype, _broadcast(left, right))


def select(condition: Op, if_true: Op, if_false: Op) -> Op:
    operands = (condition, if_true, if_false)
    return Op("tosa.select", operands, if_true.dtype, _broadcast(*operands))


def cast(x: Op, dtype: DTypeLike) -> Op:
    return x if x.dtype == dtype else Op("tosa.cast", (x,), np.dtype(dtype), x.shape)


def reshape(x: Op, sizes: Sequence[int]) -> Op:
    x = through(x, "tosa.reshape")
    if x.shape == tuple(sizes):
        return x
    return Op("tosa.reshape", (x, shape(sizes)), x.dtype, tuple(sizes))


def concat(parts: Sequence[Op], axis: int) -> Op:
    sizes = _resized(parts[0], axis, sum(part.shape[axis] for part in parts))
    return Op("tosa.concat", tuple(parts), parts[0].dtype, sizes, {"axis": np.int32(axis)})


def reduce(name: str, x: Op, axis: int) -> Op:
    return Op(f"tosa.reduce_{name}", (x,), x.dtype, _resized(x, axis, 1), {"axis": np.int32(axis)})


def argmax(x: Op, axis: int) -> Op:
    sizes = x.shape[:axis] + x.shape[axis + 1 :]
    return Op("tosa.argmax", (x,), np.dtype(np.int64), sizes, {"axis": np.int32(axis)})


def clamp(x: Op, low: float, high: float) -> Op:
    return unary("clamp", x, min_val=x.dtype.type(low), max_val=x.dtype.type(high))


def gather(table: Op, indices: Op) -> Op:
    return Op("tosa.gather", (table, indices), table.dtype, (*indices.shape, table.shape[2]))


def matmul(left: Op, right: Op) -> Op:
    zero_point = const([0], left.dtype)
    sizes = (*left.shape[:2], right.shape[2])
    return Op("tosa.matmul", (left, right, zero_point, zero_point), left.dtype, sizes)


def _broadcast(*operands: Op) -> tuple[int, ...]:
    return np.broadcast_shapes(*(operand.shape for operand in operands))


def _resized(x: Op, axis: int, size: int) -> tuple[int, ...]:
    return (*x.shape[:axis], size, *x.shape[axis + 1 :])
