"""Walk all of a forest's trees in one step, for many rows at once."""

import numpy as np

from mlgoscope.ir.graph import Op
from mlgoscope.ir.specs import Array
from mlgoscope.models.forest import Trees

_BLOCK_NODES = 16_384
"""So many rows times trees stay in the processor's cache from one level to the next."""


class TreeWalk:
    """The kernel of a forest. A node is known by twice its number, where its children lie."""

    def __init__(self, trees: Trees) -> None:
        self._trees = trees
        self._columns = trees.columns.astype(np.intp).repeat(2)
        self._bounds = trees.bounds.repeat(2)
        self._children = 2 * np.stack([trees.low, trees.high], 1).ravel().astype(np.intp)
        self._roots = 2 * np.arange(trees.count)[None]
        self._signs = np.array([1, -1], trees.bounds.dtype)

    def __call__(self, op: Op, value: Array) -> Array:
        signed = (value * self._signs).reshape(len(value), -1)
        rows = max(1, _BLOCK_NODES // self._trees.count)
        sums = [self._sums(signed[start : start + rows]) for start in range(0, len(value), rows)]
        return np.concatenate(sums).reshape(len(value), *op.shape)

    def _sums(self, signed: Array) -> Array:
        starts = np.arange(0, signed.size, signed.shape[1])[:, None]
        nodes = self._roots.repeat(len(signed), 0)
        for _ in range(self._trees.depth):
            nodes += signed.take(self._columns.take(nodes) + starts) >= self._bounds.take(nodes)
            nodes = self._children.take(nodes)
        # A forest's votes often tie. `cumsum` adds in order, and so rounds as the C++ does.
        return self._trees.weights.take(nodes >> 1, axis=0).cumsum(axis=1)[:, -1].copy()
