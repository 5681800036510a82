"""Compute what follows from a feature's bucket alone once for each bucket, and then look it up."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.engines.buckets import Buckets
from mlgoscope.engines.program import kernel_of, rewritten, step
from mlgoscope.ir.graph import Op, needed_for, through
from mlgoscope.ir.specs import Array
from mlgoscope.models.bucketize import RESHAPE, Bucketize

SHUFFLE = "shuffle"
"""An op that joins its operands end to end, and picks from that the elements in `order`."""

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

    width = max(sum(part.size for part in own) for own in expansions.values())
    blocks = [np.zeros((width, len(each)), concat.dtype) for each in counts]
    places: dict[Op, Array] = {}
    for number, (source, own) in enumerate(expansions.items()):
        values, used = _for_each_bucket(source, own, counts[number]), 0
        for part in own:
            blocks[number][used : used + part.size] = values[part].reshape(-1, part.size).T
            places[part] = np.arange(used, used + part.size) * len(blocks) + number
            used += part.size

    features = [through(source.operands[0], RESHAPE) for source in expansions]
    look_up = partial(_look_up, finders, np.hstack(blocks))
    pieces = [step(look_up, features, concat.dtype, (len(blocks) * width,))]
    for part in parts:
        if part not in places:
            places[part] = sum(piece.size for piece in pieces) + np.arange(part.size)
            pieces.append(part)
    order = np.concatenate([places[part] for part in concat.operands])
    return Op(
        SHUFFLE, tuple(pieces), concat.dtype, concat.shape, {"kernel": _shuffle, "order": order}
    )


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
    """The rows lie side by side in memory, as a network wants them."""
    buckets = np.concatenate([find(values[features]) for find, features in finders])
    return table.take(buckets, axis=1).reshape(op.size, -1).T


def _shuffle(op: Op, *pieces: Array) -> Array:
    rows = len(pieces[0])
    flat = [piece.reshape(len(piece), -1) for piece in pieces]
    joined = np.concatenate(
        [each if len(each) == rows else each.repeat(rows, 0) for each in flat], 1
    )
    order: Array = op.attributes["order"]
    return joined.take(order, axis=1).reshape(rows, *op.shape)
