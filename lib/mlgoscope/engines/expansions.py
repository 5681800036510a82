"""Compute what follows from a feature's bucket alone once for each bucket, and then look it up."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.engines.buckets import Buckets
from mlgoscope.engines.program import kernel_of, rewritten, step
from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Op, needed_for, through
from mlgoscope.ir.specs import Array
from mlgoscope.models.bucketize import RESHAPE, Bucketize

COLUMNS = "columns"
"""An op that picks `places` from its operand, which holds 1 in every other place."""

_WIDEST = 16
"""The most values that one op may add to a bucket's entry."""


def with_tables(results: Sequence[Op]) -> list[Op]:
    """Replace each concatenation of expansions by one look-up for all its features."""
    ranked_by: dict[Op, Op] = {}

    def rule(op: Op) -> Op:
        sources = {ranked_by.get(operand) for operand in op.operands if not operand.is_literal}
        if op.kind == "bucketize" and op.size == 1:
            ranked_by[op] = op
        elif len(sources) == 1 and (source := sources.pop()) and _can_be_tabled(op):
            ranked_by[op] = source
        elif _joins_end_to_end(op) and any(part in ranked_by for part in op.operands):
            # A bucket that no row reaches may divide by zero, or index outside a table.
            with suppress(MlgoscopeError):
                return _looked_up(op, ranked_by)
        return op

    return rewritten(results, rule)


def _can_be_tabled(op: Op) -> bool:
    return op.size <= _WIDEST and op.kind != "dense"


def _joins_end_to_end(op: Op) -> bool:
    return op.kind == "tosa.concat" and math.prod(op.shape[: int(op.attributes["axis"])]) == 1


def _looked_up(concat: Op, ranked_by: dict[Op, Op]) -> Op:
    parts = dict.fromkeys(concat.operands)
    groups: dict[object, dict[Op, list[Op]]] = {}
    for part in filter(ranked_by.__contains__, parts):
        ranking = _ranking(ranked_by[part])
        group = groups.setdefault((ranking.value.dtype, ranking.nan_last), {})
        group.setdefault(ranked_by[part], []).append(part)
    expansions = {source: own for group in groups.values() for source, own in group.items()}
    finders: list[tuple[Buckets, slice]] = []
    counts: list[Array] = []
    for group in groups.values():
        finder = Buckets([_ranking(source) for source in group], sum(map(len, counts)))
        finders.append((finder, slice(len(counts), len(counts) + len(group))))
        counts += finder.counts

    # numpy copies an entry three times as fast if its length is a power of two.
    width = 1 << (max(sum(p.size for p in own) for own in expansions.values()) - 1).bit_length()
    blocks = [np.ones((len(each), width), concat.dtype) for each in counts]
    starts: dict[Op, int] = {}
    for number, (source, own) in enumerate(expansions.items()):
        constants = [part for part in parts if part.is_literal and part not in starts]
        values, used = _for_each_bucket(source, own, counts[number]), 0
        for part in (*own, *constants):
            if used + part.size <= width:
                value = part.values if part.is_literal else values[part]
                blocks[number][:, used : used + part.size] = value.reshape(-1, part.size)
                starts[part] = number * width + used
                used += part.size

    features = [through(source.operands[0], RESHAPE) for source in expansions]
    look_up = partial(_look_up, finders, np.concatenate(blocks))
    joined = step(look_up, features, concat.dtype, (len(blocks) * width,))
    if others := [part for part in parts if part not in starts]:
        ends = accumulate((part.size for part in others), initial=joined.size)
        starts.update(zip(others, ends, strict=False))
        joined = tosa.concat([joined, *(tosa.reshape(part, (part.size,)) for part in others)], 0)
    places = np.concatenate([starts[part] + np.arange(part.size) for part in concat.operands])
    attributes = {"kernel": _columns, "places": places}
    return replace(concat, kind=COLUMNS, operands=(joined,), attributes=attributes)


def _ranking(op: Op) -> Bucketize:
    ranking: Bucketize = op.attributes["pattern"]
    return ranking


@np.errstate(all="ignore")
def _for_each_bucket(source: Op, wanted: Sequence[Op], counts: Array) -> dict[Op, Array]:
    values = {source: counts.astype(source.dtype).reshape(-1, *source.shape)}
    for op in needed_for(wanted, {source: source.with_operands()}):
        if op.is_literal:
            values[op] = op.values[None]
        elif op is not source:
            values[op] = kernel_of(op)(*[values[operand] for operand in op.operands])
    return values


def _look_up(finders: list[tuple[Buckets, slice]], table: Array, op: Op, *values: Array) -> Array:
    buckets = np.empty((len(values[0]), len(values)), np.intp)
    for find, features in finders:
        buckets[:, features] = find(values[features]).T
    return table.take(buckets, axis=0).reshape(len(buckets), -1)


def _columns(op: Op, value: Array) -> Array:
    places: Array = op.attributes["places"]
    return value.take(places, axis=1).reshape(len(value), *op.shape)
