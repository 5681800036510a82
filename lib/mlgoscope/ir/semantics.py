"""What each op computes, in numpy, exactly as MLIR's lowering has it compute.

Every array has one axis more than its op: axis 0 counts rows, and has length 1 in a constant.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from mlgoscope.core.errors import FeatureError, MlgoscopeError, listing
from mlgoscope.ir.graph import INPUT, Graph, Op, inputs_of
from mlgoscope.ir.specs import Array

Kernel = Callable[..., Array]
KERNELS: dict[str, Kernel] = {}
_K = TypeVar("_K", bound=Kernel)


def implements(*kinds: str) -> Callable[[_K], _K]:
    def register(kernel: _K) -> _K:
        KERNELS.update(dict.fromkeys(kinds, kernel))
        return kernel

    return register


def constant_values(graph: Graph) -> dict[Op, Array]:
    """The value of every op that depends on no input."""
    return {op: rows[0, ...] for op, rows in row_values(graph, {}).items()}


def row_values(graph: Graph, inputs: Mapping[Op, Array]) -> dict[Op, Array]:
    """The rows of every op that follows from these inputs' rows, one op at a time."""
    known = dict(inputs)
    with np.errstate(all="ignore"):
        for op in graph.ops:
            if op.is_literal:
                known[op] = op.values[None]
            elif op.kind != INPUT and op.kind in KERNELS and known.keys() >= set(op.operands):
                known[op] = KERNELS[op.kind](op, *(known[operand] for operand in op.operands))
    return known


def _axis(op: Op) -> int:
    return int(op.attributes["axis"]) + 1


def _ignores_nan(op: Op) -> bool:
    return "IGNORE" in op.attributes.get("nan_mode", "")


def _extremes(op: Op) -> tuple[Any, Any]:
    info = np.finfo(op.dtype) if op.dtype.kind == "f" else np.iinfo(op.dtype)
    return op.dtype.type(info.min), op.dtype.type(info.max)


def _unsigned(x: Array) -> Array:
    return x.astype(f"u{x.itemsize}")


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "tosa.abs": np.abs,
    "tosa.add": np.add,
    "tosa.bitwise_and": np.bitwise_and,
    "tosa.bitwise_not": np.invert,
    "tosa.bitwise_or": np.bitwise_or,
    "tosa.bitwise_xor": np.bitwise_xor,
    "tosa.ceil": np.ceil,
    "tosa.cos": np.cos,
    "tosa.equal": np.equal,
    "tosa.exp": np.exp,
    "tosa.floor": np.floor,
    "tosa.greater": np.greater,
    "tosa.greater_equal": np.greater_equal,
    "tosa.identity": lambda x: x,
    "tosa.log": np.log,
    "tosa.logical_and": np.logical_and,
    "tosa.logical_left_shift": np.left_shift,
    "tosa.logical_not": np.logical_not,
    "tosa.logical_or": np.logical_or,
    "tosa.logical_xor": np.logical_xor,
    "tosa.reciprocal": np.reciprocal,
    "tosa.rsqrt": lambda x: np.reciprocal(np.sqrt(x)),
    "tosa.sigmoid": lambda x: np.reciprocal(1 + np.exp(-x)),
    "tosa.sin": np.sin,
    "tosa.sub": np.subtract,
    "tosa.tanh": np.tanh,
}


@implements(*_ELEMENTWISE)
def elementwise(op: Op, *operands: Array) -> Array:
    return np.asarray(_ELEMENTWISE[op.kind](*operands))


@implements("tosa.mul")
def mul(op: Op, left: Array, right: Array, shift: Array) -> Array:
    if op.dtype.kind == "f":
        return np.asarray(left * right)
    product = left.astype(np.int64) * right
    if bits := shift.item():
        product = (product + (1 << (bits - 1))) >> bits
    return np.asarray(product, op.dtype)


@implements("tosa.pow")
def power(op: Op, base: Array, exponent: Array) -> Array:
    # Given a lone 0.5, numpy takes the root instead, which differs from C's pow at -inf and -0.
    result: Array = base**exponent
    if not np.signbit(base).any():
        return result
    is_own_root = (exponent == 0.5) & (np.isinf(base) | (base == 0))
    return np.where(is_own_root, np.abs(base), result)


@implements("tosa.intdiv")
def intdiv(op: Op, dividend: Array, divisor: Array) -> Array:
    if not divisor.all():
        raise MlgoscopeError(
            f"tosa.intdiv divides by zero, which would crash the compiler. The divisor comes "
            f"from {listing(inputs_of(op.operands[1])) or 'a constant'}."
        )
    return np.asarray((dividend - np.fmod(dividend, divisor)) // divisor)


@implements("tosa.logical_right_shift")
def logical_right_shift(op: Op, x: Array, bits: Array) -> Array:
    return np.asarray(_unsigned(x) >> _unsigned(bits)).astype(op.dtype)


@implements("tosa.arithmetic_right_shift")
def arithmetic_right_shift(op: Op, x: Array, bits: Array) -> Array:
    carry = (bits > 0) & (x >> (bits - 1)) & 1 if op.attributes["round"] else 0
    return np.asarray((x >> bits) + carry, op.dtype)


@implements("tosa.negate")
def negate(op: Op, x: Array, input_zero: Array, output_zero: Array) -> Array:
    if op.dtype.kind == "f":
        return -x
    negated = input_zero.item() + output_zero.item() - x.astype(np.int64)
    return np.asarray(np.clip(negated, *_extremes(op)), op.dtype)


@implements("tosa.erf")
def erf(op: Op, x: Array) -> Array:
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), op.dtype)


@implements("tosa.maximum")
def maximum(op: Op, left: Array, right: Array) -> Array:
    return np.asarray((np.fmax if _ignores_nan(op) else np.maximum)(left, right))


@implements("tosa.minimum")
def minimum(op: Op, left: Array, right: Array) -> Array:
    return np.asarray((np.fmin if _ignores_nan(op) else np.minimum)(left, right))


@implements("tosa.clamp")
def clamp(op: Op, x: Array) -> Array:
    low, high = op.attributes["min_val"], op.attributes["max_val"]
    return np.asarray(np.fmin(np.fmax(x, low), high) if _ignores_nan(op) else x.clip(low, high))


@implements("tosa.select")
def select(op: Op, condition: Array, if_true: Array, if_false: Array) -> Array:
    return np.where(condition, if_true, if_false)


@implements("tosa.cast")
def cast(op: Op, x: Array) -> Array:
    """Floats round to the nearest even integer and saturate.

    NaN goes to the top, as in MLIR for 32 and 64 bits. For fewer, MLIR leaves it undefined.
    """
    if x.dtype.kind != "f" or op.dtype.kind not in "iu":
        return x.astype(op.dtype)
    low, high = _extremes(op)
    rounded = np.rint(x, dtype=np.float64)
    return np.asarray(np.where(rounded < high, np.maximum(rounded, low).astype(op.dtype), high))


@implements("tosa.reshape")
def reshape(op: Op, x: Array, sizes: Array) -> Array:
    return x.reshape(len(x), *op.shape)


@implements("tosa.transpose")
def transpose(op: Op, x: Array) -> Array:
    return np.transpose(x, [0, *(int(axis) + 1 for axis in op.attributes["perms"])])


@implements("tosa.reverse")
def reverse(op: Op, x: Array) -> Array:
    return np.flip(x, _axis(op))


@implements("tosa.tile")
def tile(op: Op, x: Array, multiples: Array) -> Array:
    return np.asarray(np.tile(x, (1, *multiples[0])))


@implements("tosa.slice")
def slice_(op: Op, x: Array, starts: Array, sizes: Array) -> Array:
    return x[:, *(slice(start, start + n) for start, n in zip(starts[0], op.shape, strict=True))]


@implements("tosa.pad")
def pad(op: Op, x: Array, padding: Array, value: Array) -> Array:
    return np.pad(x, [(0, 0), *padding.reshape(-1, 2)], constant_values=value.item())


@implements("tosa.concat")
def concat(op: Op, *parts: Array) -> Array:
    rows = max(map(len, parts))
    return np.concatenate([p if len(p) == rows else p.repeat(rows, 0) for p in parts], _axis(op))


@implements("tosa.gather")
def gather(op: Op, table: Array, indices: Array) -> Array:
    entries = table.shape[2]
    if indices.min() < 0 or indices.max() >= entries:
        stray = indices[(indices < 0) | (indices >= entries)][0]
        features = inputs_of(op.operands[1]) or ["a constant"]
        raise FeatureError(
            features[0],
            f"{listing(features)} selects entry {stray} of a table whose entries are 0 to "
            f"{entries - 1}. The compiled model would read outside it.",
        )
    if table.shape[:2] == (1, 1):
        return np.asarray(table[0, 0].take(indices, axis=0))
    return np.take_along_axis(table, indices[..., None], axis=2)


_REDUCTIONS: dict[str, np.ufunc] = {
    "tosa.reduce_all": np.logical_and,
    "tosa.reduce_any": np.logical_or,
    "tosa.reduce_product": np.multiply,
    "tosa.reduce_sum": np.add,
}


@implements(*_REDUCTIONS)
def reduction(op: Op, x: Array) -> Array:
    return np.asarray(_REDUCTIONS[op.kind].reduce(x, _axis(op), op.dtype, keepdims=True))


@implements("tosa.reduce_max")
def reduce_max(op: Op, x: Array) -> Array:
    """The loop starts from the lowest finite value, so it never gives -inf."""
    best = (np.fmax if _ignores_nan(op) else np.maximum).reduce(x, _axis(op), keepdims=True)
    return np.asarray(np.maximum(best, _extremes(op)[0]))


@implements("tosa.reduce_min")
def reduce_min(op: Op, x: Array) -> Array:
    best = (np.fmin if _ignores_nan(op) else np.minimum).reduce(x, _axis(op), keepdims=True)
    return np.asarray(np.minimum(best, _extremes(op)[1]))


@implements("tosa.argmax")
def argmax(op: Op, x: Array) -> Array:
    """The first of the largest wins, and the first NaN beats them all."""
    if x.dtype.kind == "f":
        x = (np.fmax if _ignores_nan(op) else np.maximum)(x, np.finfo(x.dtype).min)
    if x.shape[_axis(op)] == 2:  # Most policies say yes or no, and numpy starts anew for each row.
        first, second = (x[(*[slice(None)] * _axis(op), index)] for index in (0, 1))
        return np.asarray(~(first >= second) & (first == first), op.dtype)
    return np.asarray(x.argmax(_axis(op)), op.dtype)


@implements("tosa.matmul")
def matmul(op: Op, left: Array, right: Array, left_zero: Array, right_zero: Array) -> Array:
    left, right = left.astype(op.dtype), right.astype(op.dtype)
    return np.asarray((left - left_zero.item()) @ (right - right_zero.item()))


@implements("tosa.conv2d")
def conv2d(
    op: Op, image: Array, kernel: Array, bias: Array, image_zero: Array, kernel_zero: Array
) -> Array:
    top, bottom, left, right = op.attributes["pad"]
    margins = [(0, 0), (0, 0), (top, bottom), (left, right), (0, 0)]
    image = np.pad(image.astype(op.dtype) - image_zero.item(), margins)
    kernel = kernel.astype(op.dtype) - kernel_zero.item()
    (down, across), (gap_y, gap_x) = op.attributes["stride"], op.attributes["dilation"]
    total = bias[:, None, None, None, :]
    for y, x in np.ndindex(kernel.shape[2:4]):
        patch = image[:, :, y * gap_y :: down, x * gap_x :: across]
        taps = kernel[:, None, None, :, y, x].swapaxes(-1, -2)
        total = total + patch[:, :, : op.shape[1], : op.shape[2]] @ taps
    return total
