"""Run a graph of ops over many rows at once, with numpy alone."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mlgoscope.ir.graph import INPUT, Op, needed_for
from mlgoscope.ir.semantics import KERNELS, Kernel
from mlgoscope.ir.specs import Array, Columns, DType, take

_CHUNK_ELEMENTS = 200_000
"""The largest value in a chunk of rows. Beyond about this, it leaves the processor's cache."""

_RELEASED = np.empty(0)


def step(kernel: Kernel, operands: Sequence[Op], dtype: DType, shape: tuple[int, ...]) -> Op:
    """An op that brings its own kernel, which like any other takes the op first."""
    return Op("step", tuple(operands), dtype, shape, {"kernel": kernel})


def kernel_of(op: Op) -> Kernel:
    return partial(op.attributes.get("kernel") or KERNELS[op.kind], op)


def rewritten(results: Sequence[Op], rule: Callable[[Op], Op]) -> list[Op]:
    """`rule` sees each op once its operands are rewritten, and gives that op or its like."""
    new: dict[Op, Op] = {}
    for op in needed_for(results):
        new[op] = rule(op.with_operands(*[new[operand] for operand in op.operands]))
    return [new[op] for op in results]


class Program:
    """A graph's ops in running order. Calling it computes the results, in chunks of rows."""

    def __init__(self, results: Sequence[Op]) -> None:
        order = needed_for(results)
        slots = {op: slot for slot, op in enumerate(order)}
        varying = [op for op in order if not op.is_literal]
        last_use = {operand: op for op in varying for operand in op.operands}
        for op in results:
            last_use.pop(op, None)
        self._start = [op.values[None] if op.is_literal else _RELEASED for op in order]
        self._inputs = [(slots[op], op.name) for op in varying if op.kind == INPUT]
        self._results = [slots[op] for op in results]
        self._steps = [
            (
                slots[op],
                kernel_of(op),
                [slots[operand] for operand in op.operands],
                [slots[o] for o in op.operands if o.operands and last_use.get(o) is op],
            )
            for op in varying
            if op.kind != INPUT
        ]
        self._chunk = max(1, _CHUNK_ELEMENTS // max((op.size for op in varying), default=1))

    @np.errstate(all="ignore")
    def __call__(self, feeds: Columns, rows: int) -> list[Array]:
        if rows <= self._chunk:
            return self._run(feeds, rows)
        chunks = [
            self._run(
                take(feeds, slice(start, start + self._chunk)), min(self._chunk, rows - start)
            )
            for start in range(0, rows, self._chunk)
        ]
        return [np.concatenate(parts) for parts in zip(*chunks, strict=True)]

    def _run(self, feeds: Columns, rows: int) -> list[Array]:
        values = self._start.copy()
        for slot, name in self._inputs:
            values[slot] = feeds[name]
        for slot, kernel, operands, finished in self._steps:
            values[slot] = kernel(*[values[operand] for operand in operands])
            for operand in finished:
                values[operand] = _RELEASED
        results = [values[slot] for slot in self._results]
        return [result if len(result) == rows else result.repeat(rows, 0) for result in results]
