"""Fit a small ReLU network with Adam."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from mlgoscope.ir.specs import Array

Gradient = Callable[[Array, Array], Array]
"""From the outputs for some rows, and those rows' numbers, to the loss's gradient."""

_BATCH = 128


def fit(
    inputs: Array, widths: Sequence[int], gradient: Gradient, steps: int
) -> list[tuple[Array, Array]]:
    rng = np.random.default_rng(0)
    sizes = list(pairwise([inputs.shape[-1], *widths]))
    weights = [rng.normal(0, np.sqrt(2 / height), (height, width)) for height, width in sizes]
    biases = [np.zeros(width) for _, width in sizes]
    parameters = [*weights, *biases]
    means, squares = ([np.zeros_like(p) for p in parameters] for _ in range(2))
    for step in range(1, steps + 1):
        rows = rng.integers(len(inputs), size=_BATCH)
        values = [inputs[rows].reshape(-1, inputs.shape[-1]).astype(float)]
        for index, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
            product = values[-1] @ weight + bias
            values.append(product if index == len(weights) - 1 else np.maximum(product, 0))
        error = gradient(values[-1].reshape(_BATCH, -1), rows).reshape(values[-1].shape) / _BATCH
        by_weight: list[Array] = []
        by_bias: list[Array] = []
        for weight, value in zip(weights[::-1], values[-2::-1], strict=True):
            by_weight.insert(0, value.T @ error + 1e-4 * weight)
            by_bias.insert(0, error.sum(axis=0))
            error = error @ weight.T * (value > 0)
        rate = 3e-3 * (1 - step / steps) * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        for parameter, slope, mean, square in zip(
            parameters, [*by_weight, *by_bias], means, squares, strict=True
        ):
            mean += 0.1 * (slope - mean)
            square += 0.001 * (slope * slope - square)
            parameter -= rate * mean / (np.sqrt(square) + 1e-8)
    # Weight decay leaves subnormal numbers behind, on which processors are very slow.
    return [
        (w.round(7).astype(np.float32), b.round(7).astype(np.float32))
        for w, b in zip(weights, biases, strict=True)
    ]
