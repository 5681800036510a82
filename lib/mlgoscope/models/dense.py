"""A dense layer: how converters and the optimiser spell it, and how to spot it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Op, through
from mlgoscope.ir.specs import Array
from mlgoscope.models.bucketize import RESHAPE, Constants


@dataclass(frozen=True, eq=False)
class Dense:
    """A dense layer in a graph: `result` is `value @ weights + bias`, row by row."""

    result: Op
    value: Op
    weights: Array
    bias: Array | None
    blocked: bool = False


def as_conv2d(value: Op, weights: Array, bias: Array) -> Op:
    """As the TFLite converter has it: a 1x1 convolution."""
    inputs, units = weights.shape
    rows = value.size // inputs
    zero = tosa.const([0], value.dtype)
    image = tosa.reshape(value, (rows, 1, 1, inputs))
    kernel = tosa.const(weights.T.reshape(units, 1, 1, inputs))
    ones = np.ones(2, np.int64)
    attributes = {
        "acc_type": value.dtype,
        "dilation": ones,
        "pad": np.zeros(4, np.int64),
        "stride": ones,
    }
    operands = (image, kernel, tosa.const(bias), zero, zero)
    convolved = Op("tosa.conv2d", operands, value.dtype, (rows, 1, 1, units), attributes)
    return tosa.reshape(convolved, (*value.shape[:-1], units))


def in_blocks(value: Op, weights: Array, bias: Array | None, block: int) -> Op:
    """Sum `block` inputs at a time, then add up the blocks.

    MLIR puts the sum innermost, and a compiler may not reorder a sum of floats. It does unroll a
    short one, though, and then vectorises the loop over the units around it. The blocks are
    gathered because LLVM's pipeline can neither slice a buffer nor split one of its axes.
    """
    inputs, units = weights.shape
    rows = value.size // inputs
    source = tosa.reshape(value, (rows, inputs, 1))
    terms = []
    for chosen in np.array_split(np.arange(inputs), -(-inputs // block)):
        piece = tosa.gather(source, tosa.const(np.tile(chosen, (rows, 1)), np.int32))
        terms.append(
            tosa.matmul(
                tosa.reshape(piece, (1, rows, len(chosen))), tosa.const(weights[None, chosen])
            )
        )
    if bias is not None:
        terms.append(tosa.const(bias.reshape(1, 1, units)))
    return reduce(partial(tosa.binary, "add"), terms)


def recognise(op: Op, constants: Constants, earlier: Mapping[Op, Dense]) -> Dense | None:
    if op.dtype.kind != "f" or op in constants:
        return None
    match op.kind:
        case "tosa.conv2d":
            return _recognise_conv2d(op, constants)
        case "tosa.matmul" if op.shape[0] == 1 and _has_constant_weights(op, constants):
            return Dense(op, op.operands[0], constants[op.operands[1]][0], None)
        case "tosa.add":
            return _recognise_bias(op, constants, earlier) or _recognise_blocks(
                op, constants, earlier
            )
    return None


def _has_constant_weights(op: Op, constants: Constants) -> bool:
    return op.operands[0].dtype == op.dtype and all(
        operand in constants for operand in op.operands[1:]
    )


def _recognise_conv2d(op: Op, constants: Constants) -> Dense | None:
    image, kernel, bias = op.operands[:3]
    pointwise = kernel.shape[1:3] == (1, 1) and not op.attributes["pad"].any()
    if not (pointwise and image.shape[:3] == op.shape[:3] and _has_constant_weights(op, constants)):
        return None
    weights = np.ascontiguousarray(constants[kernel][:, 0, 0].T)
    return Dense(op, image, weights, np.broadcast_to(constants[bias], op.shape[-1:]))


def _recognise_blocks(total: Op, constants: Constants, earlier: Mapping[Op, Dense]) -> Dense | None:
    terms, rest = [], total
    while rest.kind == "tosa.add":
        rest, term = rest.operands
        terms.append(term)
    products = [earlier.get(term) for term in (rest, *reversed(terms))]
    blocks = [p for p in products if p and p.bias is None and p.result.shape == total.shape]
    pieces = [through(block.value, RESHAPE) for block in blocks]
    if len(blocks) < len(products) or any(
        p.kind != "tosa.gather" or p.operands[1] not in constants for p in pieces
    ):
        return None
    source = pieces[0].operands[0]
    rows, inputs, depth = source.shape
    if any(piece.operands[0] is not source for piece in pieces) or (rows, depth) != (
        total.shape[1],
        1,
    ):
        return None
    chosen = np.concatenate([constants[piece.operands[1]] for piece in pieces], axis=1)
    if chosen.shape[1] != inputs or (chosen != np.arange(inputs)).any():
        return None
    return Dense(
        total, source, np.concatenate([block.weights for block in blocks]), None, blocked=True
    )


def _recognise_bias(total: Op, constants: Constants, earlier: Mapping[Op, Dense]) -> Dense | None:
    for product, bias in (total.operands, total.operands[::-1]):
        layer = earlier.get(through(product, RESHAPE))
        if layer and layer.bias is None and bias in constants and product.shape == total.shape:
            units = layer.weights.shape[1]
            added = np.broadcast_to(constants[bias], total.shape).reshape(-1, units)
            if (added == added[0]).all():
                return Dense(total, layer.value, layer.weights, added[0], layer.blocked)
    return None
