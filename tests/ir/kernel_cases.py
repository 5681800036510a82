"""At least one op for every kernel, with the attributes and operands at which it could go wrong.

Each op reads inputs, so that neither MLIR nor the evaluator can fold it or take it for a layer.
"""

import numpy as np

from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Op
from mlgoscope.ir.tosa_text import Enumerator

SHAPE = (2, 3)
INPUTS = []
IGNORE = Enumerator("#tosa.nan_mode<IGNORE>")


def transposed(x, order):
    sizes = tuple(x.shape[axis] for axis in order)
    return Op("tosa.transpose", (x,), x.dtype, sizes, {"perms": np.array(order, np.int32)})


def _input(name, dtype, shape=SHAPE):
    INPUTS.append(tosa.feature(name, dtype, shape))
    return INPUTS[-1]


F, G = _input("f", "f4"), _input("g", "f4")
INT, OTHER = _input("int", "i4"), _input("other", "i4")
BYTE, SHORT, WIDE = _input("byte", "i1"), _input("short", "i2"), _input("wide", "i8")
P, Q = tosa.binary("greater", F, G), tosa.binary("greater", INT, OTHER)
IMAGE, FILTERS = _input("image", "i1", (2, 5, 6, 2)), _input("filters", "i1", (3, 2, 3, 2))
BIAS = _input("bias", "i2", (3,))

# TOSA leaves a shift by the width or more undefined, and a division by 0 or of the lowest by -1.
BITS = tosa.binary("bitwise_and", OTHER, tosa.scalar(31, OTHER))
BYTE_BITS = tosa.cast(tosa.binary("bitwise_and", OTHER, tosa.scalar(7, OTHER)), "i1")
DIVISOR = tosa.select(P, tosa.clamp(OTHER, 1, 2**31 - 1), tosa.clamp(OTHER, -(2**31), -2))
# MLIR leaves a cast of NaN to 8 or 16 bits undefined: the JIT and the C++ part there.
NUMBER = tosa.select(tosa.binary("equal", F, F), F, tosa.scalar(0, F))


def _op(name, *operands, dtype=None, shape=None, **attributes):
    """By default its result has the first operand's type and shape."""
    first = operands[0]
    return Op(
        f"tosa.{name}", operands, np.dtype(dtype or first.dtype), shape or first.shape, attributes
    )


def _ignoring_nan(op):
    return Op(op.kind, op.operands, op.dtype, op.shape, {**op.attributes, "nan_mode": IGNORE})


def _scaled_product(left, right, shift):
    return _op("mul", left, right, tosa.const([shift], "i1"), dtype="i4")


def _zero_points(x, *zeros):
    return [tosa.const([zero], x.dtype) for zero in zeros]


def _negated(x, zeros=(0, 0)):
    return _op("negate", x, *_zero_points(x, *zeros))


def _padded(x, value):
    return _op("pad", x, tosa.shape([1, 0, 2, 3]), tosa.const([value], x.dtype), shape=(3, 8))


def _gathered(table, indices):
    return tosa.gather(table, tosa.clamp(indices, 0, table.shape[1] - 1))


def _matmul(dtype, zeros=(0, 0)):
    """Bytes, even as floats, sum exactly in any order."""
    left = tosa.cast(tosa.reshape(IMAGE, (3, 5, 8)), dtype)
    right = tosa.cast(tosa.reshape(_corner(), (3, 8, 2)), dtype)
    result = "f4" if dtype == "f4" else "i4"
    return _op("matmul", left, right, *_zero_points(left, *zeros), dtype=result, shape=(3, 5, 2))


def _corner():
    return _op(
        "slice", IMAGE, tosa.shape([0, 1, 2, 0]), tosa.shape([2, 3, 4, 2]), shape=(2, 3, 4, 2)
    )


def _conv2d(dtype, size, pad=(0, 0, 0, 0), stride=(1, 1), dilation=(1, 1), zeros=(0, 0), bias=BIAS):
    """`size` is the result's height and width, which MLIR verifies."""
    image, result = tosa.cast(IMAGE, dtype), np.dtype("f4" if dtype == "f4" else "i4")
    return _op(
        "conv2d",
        image,
        tosa.cast(FILTERS, dtype),
        tosa.cast(bias, result),
        *_zero_points(image, *zeros),
        dtype=result,
        shape=(2, *size, 3),
        acc_type=result,
        pad=np.array(pad),
        stride=np.array(stride),
        dilation=np.array(dilation),
    )


def _each(names, build, *operands, note=""):
    return {f"{name} {note}".strip(): build(name, *operands) for name in names.split()}


_ARITHMETIC = {
    **_each("abs ceil floor identity reciprocal rsqrt", tosa.unary, F),
    **_each("add sub mul equal greater greater_equal", tosa.binary, F, G),
    **_each("add sub mul maximum minimum", tosa.binary, INT, OTHER, note="of integers"),
    **_each("equal greater greater_equal", tosa.binary, INT, OTHER, note="of integers"),
    "abs of integers": tosa.unary("abs", INT),
    "add with broadcasting": tosa.binary("add", tosa.reduce("sum", F, 1), tosa.reduce("sum", G, 0)),
    "mul that widens": _scaled_product(SHORT, SHORT, 0),
    "intdiv": tosa.binary("intdiv", INT, DIVISOR),
    "negate": _negated(F),
    "negate of integers": _negated(INT),
    "negate with zero points": _negated(BYTE, (-7, 100)),
    "select": tosa.select(Q, F, G),
    "clamp of integers": tosa.clamp(BYTE, -3, 5),
}

_BITWISE = {
    **_each("bitwise_and bitwise_or bitwise_xor", tosa.binary, INT, OTHER),
    **_each("logical_and logical_or logical_xor", tosa.binary, P, Q),
    "bitwise_not": tosa.unary("bitwise_not", INT),
    "logical_not": tosa.unary("logical_not", P),
}

SHIFTS = {
    **_each("logical_left_shift logical_right_shift", tosa.binary, INT, BITS),
    **_each(
        "logical_left_shift logical_right_shift", tosa.binary, BYTE, BYTE_BITS, note="of bytes"
    ),
    "arithmetic_right_shift": _op("arithmetic_right_shift", INT, BITS, round=np.False_),
    "rounding shift": _op("arithmetic_right_shift", INT, BITS, round=np.True_),
    "rounding shift of bytes": _op("arithmetic_right_shift", BYTE, BYTE_BITS, round=np.True_),
}

SCALED_PRODUCTS = {
    f"mul with a shift of {shift}": _scaled_product(INT, OTHER, shift) for shift in (1, 31, 40)
}

_CASTS = {
    f"cast of {x.dtype} to {np.dtype(dtype)}": tosa.cast(x, dtype)
    for x, dtypes in [
        (F, ["i4", "i8", bool]),
        (NUMBER, ["i1", "i2"]),
        (INT, ["i1", "i8", "f4", bool]),
        (WIDE, ["i4", "f4"]),
        (P, ["i4", "f4"]),
    ]
    for dtype in dtypes
}

_WITH_NAN_MODE = {
    **_each("maximum minimum", tosa.binary, F, G),
    "clamp": tosa.clamp(F, -1, 6),
    "reduce_max": tosa.reduce("max", F, 0),
    "reduce_min": tosa.reduce("min", F, 0),
    "argmax": tosa.argmax(F, 1),
}

_REDUCTIONS = {
    "reduce_all": tosa.reduce("all", P, 0),
    "reduce_any": tosa.reduce("any", P, 1),
    "reduce_sum": tosa.reduce("sum", F, 1),
    "reduce_product": tosa.reduce("product", F, 1),
    **{f"reduce_{n} of integers": tosa.reduce(n, INT, 1) for n in ("sum", "product", "max", "min")},
    "argmax of integers": tosa.argmax(BYTE, 0),
}

_LAYOUT = {
    "reshape": tosa.reshape(F, (3, 1, 2)),
    "transpose": transposed(FILTERS, (2, 0, 3, 1)),
    "reverse": _op("reverse", FILTERS, axis=np.int32(2)),
    "tile": _op("tile", F, tosa.shape([3, 2]), shape=(6, 6)),
    "slice": _corner(),
    "pad": _padded(F, -1.5),
    "pad of integers": _padded(INT, 7),
    "concat with a constant": tosa.concat([F, tosa.const([[1], [2]], "f4"), G], 1),
    "gather": _gathered(tosa.reshape(FILTERS, (2, 6, 3)), INT),
    "gather from a constant": _gathered(
        tosa.const(np.arange(10).reshape(1, 5, 2), "f4"), tosa.reshape(INT, (1, 6))
    ),
}

_PRODUCTS = {
    "matmul": _matmul("f4"),
    "matmul with zero points": _matmul("i1", (-5, 9)),
    "conv2d with one bias": _conv2d("f4", (4, 4), bias=tosa.reduce("max", BIAS, 0)),
    "conv2d padded, strided and dilated": _conv2d("f4", (2, 5), (1, 0, 2, 1), (2, 1), (3, 2)),
    "conv2d padded, with zero points": _conv2d("i1", (7, 3), (1, 2, 0, 3), (1, 3), zeros=(-5, 9)),
}

EXACT = {
    **_ARITHMETIC,
    **_BITWISE,
    **SHIFTS,
    **SCALED_PRODUCTS,
    **_CASTS,
    **_WITH_NAN_MODE,
    **{f"{name} ignoring NaN": _ignoring_nan(op) for name, op in _WITH_NAN_MODE.items()},
    **_REDUCTIONS,
    **_LAYOUT,
    **_PRODUCTS,
}

ROUNDED = {
    **_each("cos erf exp log sigmoid sin tanh", tosa.unary, F),
    "pow": tosa.binary("pow", F, G),
    "pow as a root": tosa.binary("pow", F, tosa.scalar(0.5, F)),
}
"""numpy's and the C library's versions of these may differ in the last places."""

CASES = EXACT | ROUNDED
