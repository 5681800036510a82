"""Run a stack of dense layers as one step, on BLAS, with little but the products left to do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlgoscope.engines.expansions import COLUMNS
from mlgoscope.engines.program import rewritten, step
from mlgoscope.ir.graph import Op, through
from mlgoscope.ir.specs import Array
from mlgoscope.models.bucketize import RESHAPE

_BLOCK_ROWS = 1024
"""So many rows' activations stay in the processor's cache from one layer to the next."""


@dataclass(frozen=True)
class _Layer:
    weights: Array
    bias: Array | None
    bounds: tuple[Array, ...] = ()
    feeds_bias: bool = False
    """Whether its last unit is to be 1, and the next layer's last weights are that one's bias."""


def with_networks(results: Sequence[Op]) -> list[Op]:
    """The results then differ by rounding, and by a row's place in its batch."""
    stacks: dict[Op, list[_Layer]] = {}

    def rule(op: Op) -> Op:
        if op.kind not in ("dense", "tosa.clamp"):
            return op
        value = through(op.operands[0], RESHAPE)
        layers = stacks.get(value, [])
        if op.kind == "dense":
            value, layers = _with_dense(value, layers, op)
        elif layers and not layers[-1].bounds and "IGNORE" not in op.attributes.get("nan_mode", ""):
            bounds = tuple(np.array(op.attributes[end], op.dtype) for end in ("min_val", "max_val"))
            value, layers = value.operands[0], [*layers[:-1], replace(layers[-1], bounds=bounds)]
        else:
            return op
        network = step(partial(_run, layers), [value], op.dtype, op.shape)
        stacks[network] = layers
        return network

    return rewritten(results, rule)


def _with_dense(value: Op, layers: list[_Layer], op: Op) -> tuple[Op, list[_Layer]]:
    """The input and the layers of the network that ends in `op`, which reads `value`."""
    weights, bias = op.attributes["pattern"].weights, op.attributes["pattern"].bias
    if layers and layers[-1].weights.shape[1] == len(weights):
        *earlier, last = layers
        if bias is not None:
            last, weights = _with_spare_unit(last), np.vstack([weights, bias])
        return value.operands[0], [*earlier, last, _Layer(weights, None)]
    if (
        value.kind == COLUMNS
        and len(np.unique(value.attributes["places"])) == len(weights) == value.size
    ):
        return value.operands[0], [_reading_in_place(value, weights, bias)]
    return value, [_Layer(weights, bias)]


def _with_spare_unit(layer: _Layer) -> _Layer:
    """Adding a bias takes half as long as the product, and one more unit takes next to nothing."""
    weights = np.hstack([layer.weights, np.zeros_like(layer.weights[:, :1])])
    bias = None if layer.bias is None else np.append(layer.bias, layer.bias[:1])
    return _Layer(weights, bias, layer.bounds, feeds_bias=True)


def _reading_in_place(columns: Op, weights: Array, bias: Array | None) -> _Layer:
    """Move the weights to where the columns lie, and the bias to a place that holds 1."""
    places, width = columns.attributes["places"], columns.operands[0].size
    moved = np.zeros((width, weights.shape[1]), weights.dtype)
    moved[places] = weights
    if bias is None or len(places) == width:
        return _Layer(moved, bias)
    moved[min(set(range(width)) - set(places.tolist()))] = bias
    return _Layer(moved, None)


def _run(layers: list[_Layer], op: Op, value: Array) -> Array:
    rows = value.reshape(-1, len(layers[0].weights))
    if len(rows) <= _BLOCK_ROWS:
        return _forward(layers, rows).reshape(len(value), *op.shape)
    blocks = [_forward(layers, rows[i : i + _BLOCK_ROWS]) for i in range(0, len(rows), _BLOCK_ROWS)]
    return np.concatenate(blocks).reshape(len(value), *op.shape)


def _forward(layers: list[_Layer], rows: Array) -> Array:
    for layer in layers:
        rows = rows @ layer.weights
        if layer.bias is not None:
            rows += layer.bias
        if layer.bounds:
            rows.clip(*layer.bounds, out=rows)
        if layer.feeds_bias:
            rows[:, -1] = 1
    return rows
