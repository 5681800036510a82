"""Run a stack of dense layers as one step, on BLAS, with little but the products left to do.

Each unit's values for neighbouring rows lie side by side. BLAS then fills its vectors with rows,
and wastes no lane on a layer whose width is not a multiple of theirs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from mlgoscope.engines.expansions import SHUFFLE
from mlgoscope.engines.program import rewritten, step
from mlgoscope.ir.graph import Op, through
from mlgoscope.ir.specs import Array, DType
from mlgoscope.models.bucketize import RESHAPE
from mlgoscope.models.dense import Dense

_BLOCK_ROWS = 1024
"""So many rows' activations stay in the processor's cache from one layer to the next."""

_TILE_ROWS = 128
_SMALL_PRODUCT = 100**3
"""Up to so many multiplications, OpenBLAS works on the operands where they lie."""

_CACHE_LINE = 64


@dataclass(frozen=True)
class _Layer:
    """One dense layer, with the bounds that its activation clamps it to."""

    weights: Array
    """A row for each unit, which ends in its bias: adding that would take half as long again."""
    bounds: tuple[Array, ...] = ()

    @classmethod
    def of(cls, weights: Array, bias: Array) -> Self:
        return cls(np.ascontiguousarray(np.vstack([weights, bias]).T))


def with_networks(results: Sequence[Op]) -> list[Op]:
    """Replace each stack of dense layers by one step. Its rounding depends on the batch."""
    stacks: dict[Op, list[_Layer]] = {}

    def rule(op: Op) -> Op:
        if op.kind not in ("dense", "tosa.clamp"):
            return op
        value = through(op.operands[0], RESHAPE)
        layers = stacks.get(value, [])
        if op.kind == "dense":
            pieces, layers = _with_dense(value, layers, op.attributes["pattern"])
        elif layers and not layers[-1].bounds and "IGNORE" not in op.attributes.get("nan_mode", ""):
            bounds = tuple(np.array(op.attributes[end], op.dtype) for end in ("min_val", "max_val"))
            pieces, layers = value.operands, [*layers[:-1], replace(layers[-1], bounds=bounds)]
        else:
            return op
        network = step(partial(_run, layers), pieces, op.dtype, op.shape)
        stacks[network] = layers
        return network

    return rewritten(results, rule)


def _with_dense(value: Op, layers: list[_Layer], dense: Dense) -> tuple[Sequence[Op], list[_Layer]]:
    """The pieces of the input, and the layers, of a network that ends in `dense` of `value`."""
    weights, width = dense.weights, len(dense.weights)
    bias = np.zeros_like(weights[0]) if dense.bias is None else dense.bias
    if layers and len(layers[-1].weights) == width:
        return value.operands, [*layers, _Layer.of(weights, bias)]
    if value.kind == SHUFFLE and len(set(value.attributes["order"])) == width == value.size:
        # Moving the weights once saves moving every row's values.
        moved = np.zeros((sum(piece.size for piece in value.operands), len(bias)), weights.dtype)
        moved[value.attributes["order"]] = weights
        return value.operands, [_Layer.of(moved, bias)]
    return [value], [_Layer.of(weights, bias)]


def _run(layers: list[_Layer], op: Op, *pieces: Array) -> Array:
    rows = len(pieces[0]) * op.size // len(layers[-1].weights)
    inputs = [_by_unit(piece, len(pieces[0]), rows) for piece in pieces]
    outputs = np.empty((len(layers[-1].weights), rows), op.dtype)
    is_small = all(layer.weights.size * _TILE_ROWS <= _SMALL_PRODUCT for layer in layers)
    tile = min(rows, _TILE_ROWS if is_small else _BLOCK_ROWS)
    widths = [layers[0].weights.shape[1] - 1, *(len(layer.weights) for layer in layers)]
    room = [_room(min(rows, _BLOCK_ROWS) // tile, width, tile, op.dtype) for width in widths]
    for block in _blocks(rows, tile):
        values = [each[: (block.stop - block.start) // tile] for each in room]
        np.concatenate([_tiles(each[:, block], tile) for each in inputs], 1, values[0][:, :-1])
        for layer, operand, result in zip(layers, values, values[1:], strict=False):
            operand[:, -1] = 1
            np.matmul(layer.weights, operand, out=result[:, :-1])
            if layer.bounds:
                result.clip(*layer.bounds, out=result)
        _tiles(outputs[:, block], tile)[:] = values[-1][:, :-1]
    return outputs.T.reshape(len(pieces[0]), *op.shape)


def _by_unit(piece: Array, batch_size: int, rows: int) -> Array:
    """An entry of the batch may hold several of the layer's rows, and a constant is given once."""
    return (piece if len(piece) == batch_size else piece.repeat(batch_size, 0)).reshape(rows, -1).T


def _blocks(rows: int, tile: int) -> Iterator[slice]:
    """Runs of whole tiles, of which the last may overlap the one before."""
    whole = rows - rows % tile
    for start in range(0, whole, _BLOCK_ROWS):
        yield slice(start, min(start + _BLOCK_ROWS, whole))
    if whole < rows:
        yield slice(rows - tile, rows)


def _tiles(units: Array, tile: int) -> Array:
    return units.reshape(len(units), -1, tile).swapaxes(0, 1)


def _room(tiles: int, width: int, tile: int, dtype: DType) -> Array:
    """For a layer's units, and the 1 that a bias multiplies. Aligned, BLAS is a third faster."""
    memory = np.empty(tiles * (width + 1) * tile * dtype.itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray((tiles, width + 1, tile), dtype, memory, -memory.ctypes.data % _CACHE_LINE)
