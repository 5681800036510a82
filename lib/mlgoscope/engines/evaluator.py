"""Evaluate a graph over many rows at once, with numpy alone."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.engines.steps import RowByRow, Step, run_steps
from mlgoscope.ir.graph import INPUT, Op, needed_for
from mlgoscope.ir.semantics import KERNELS
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.models.bucketize import Bucketize
from mlgoscope.models.dense import Dense
from mlgoscope.models.structure import Structure

_CHUNK_ELEMENTS = 200_000
"""The largest value in a chunk of rows. Beyond about this, it leaves the processor's cache."""

_LOOKUP_ENTRIES = 1 << 17


class Evaluator:
    """Computes the values of `wanted`, which may be any of the graph's ops.

    Each of `patterns` is computed in one step, and the rest op by op. BLAS rounds a row by its
    place in the batch; `steady` is slower, but gives equal inputs equal results, as the C++ does.
    """

    def __init__(
        self,
        structure: Structure,
        wanted: Sequence[Op],
        patterns: tuple[type, ...] = (Bucketize, Dense),
        steady: bool = False,
    ) -> None:
        shortcuts = {
            op: step
            for op, step in structure.shortcuts.items()
            if isinstance(step.attributes["pattern"], patterns)
        }
        order = needed_for(wanted, shortcuts)
        slots = {op: slot for slot, op in enumerate(order)}
        varying = [op for op in order if op not in structure.constants]
        if unknown := {op.kind for op in varying if op.kind not in (*KERNELS, INPUT)}:
            raise MlgoscopeError(
                f"The batch engine cannot evaluate {listing(sorted(unknown))}. Try --engine jit or"
                " cpp."
            )
        self._start = [
            structure.constants[op][None] if op in structure.constants else None for op in order
        ]
        self._inputs = [(slots[op], op.name) for op in varying if op.kind == INPUT]
        self._wanted = [slots[op] for op in wanted]
        steps = [(op, shortcuts.get(op, op)) for op in varying if op.kind != INPUT]
        last_use = {operand: op for op, step in steps for operand in step.operands}
        self._steps = [
            Step(
                slots[op],
                _kernel(step, steady),
                [slots[operand] for operand in step.operands],
                [slots[o] for o in set(step.operands) if last_use[o] is op and o not in wanted],
            )
            for op, step in steps
        ]
        self._chunk = max(1, _CHUNK_ELEMENTS // max((op.size for op in varying), default=1))
        scalars = {slots[op] for op in varying if op.kind == INPUT and op.size == 1}
        constants = {slots[op] for op in order if op in structure.constants}
        self._one_row = RowByRow(self._steps, constants, scalars, self._wanted)

    def __call__(self, feeds: Columns, rows: int) -> list[Array]:
        with np.errstate(all="ignore"):
            if rows <= self._chunk:
                return self._evaluate(feeds, 0, rows)
            _keep_freed_memory()
            chunks = [
                self._evaluate(feeds, i, min(i + self._chunk, rows))
                for i in range(0, rows, self._chunk)
            ]
        return [np.concatenate(parts) for parts in zip(*chunks, strict=True)]

    def _evaluate(self, feeds: Columns, start: int, stop: int) -> list[Array]:
        values: list[Array] = self._start.copy()  # type: ignore[assignment]
        for slot, name in self._inputs:
            values[slot] = feeds[name][start:stop]
        if stop - start == 1:
            self._one_row.run(values)
        else:
            run_steps(self._steps, values)
        results = [values[slot] for slot in self._wanted]
        return [r if len(r) == stop - start else r.repeat(stop - start, 0) for r in results]


def _keep_freed_memory() -> None:
    """glibc keeps as much free memory as twice the largest block that it has seen freed.

    Short of that, it returns each chunk's arrays to the kernel, and faulting them back in takes
    longer than the arithmetic.
    """
    np.empty(16 << 20, np.uint8)


def _kernel(op: Op, steady: bool) -> Callable[..., Array]:
    match op.attributes.get("pattern"):
        case Bucketize() as ranking:
            return _bucketize(ranking)
        case Dense() as layer:
            return partial(_dense, layer, partial(np.einsum, "ij,jk->ik") if steady else np.matmul)
    return partial(KERNELS[op.kind], op)


def _dense(layer: Dense, multiply: Callable[[Array, Array], Array], value: Array) -> Array:
    product = multiply(np.ascontiguousarray(value).reshape(-1, len(layer.weights)), layer.weights)
    if layer.bias is not None:
        product += layer.bias
    return product.reshape(len(value), *layer.result.shape)


def _bucketize(ranking: Bucketize) -> Callable[[Array], Array]:
    distinct, repeats = np.unique(ranking.boundaries, return_counts=True)
    counts = np.cumsum([0, *repeats]).astype(ranking.result.dtype)
    shape = (-1, *ranking.result.shape)

    def search(value: Array) -> Array:
        places = distinct.searchsorted(value, "right")
        if value.dtype.kind == "f" and not ranking.nan_last:
            places[np.isnan(value)] = 0  # numpy sorts NaN last; it reaches no boundary.
        return counts.take(places)

    def search_non_zeros(value: Array) -> Array:
        """Most candidates are masked, and so 0."""
        flat = value.ravel()
        places = (flat != 0).nonzero()[0]
        found = np.full(len(flat), counts[distinct.searchsorted(0, "right")])
        found[places] = search(flat.take(places))
        return found

    if (
        distinct.dtype != np.int64
        or not -(1 << 62) < distinct[0] <= distinct[-1] < int(distinct[0]) + _LOOKUP_ENTRIES
    ):
        method = search_non_zeros if ranking.value.size > 1 else search
        return lambda value: method(value).reshape(shape)
    below, top = distinct[0] - 1, distinct[-1]
    table = counts.take(distinct.searchsorted(np.arange(below, top + 1), "right"))
    return lambda value: table.take(np.maximum(np.minimum(value, top), below) - below).reshape(
        shape
    )
