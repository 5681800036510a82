"""Score only the candidates that a mask lets through, each as a row of its own."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlgoscope.engines.program import Program, rewritten, step
from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import INPUT, Op, needed_for, through
from mlgoscope.ir.specs import Array
from mlgoscope.models.bucketize import CAST, RESHAPE

_ELEMENTWISE = {
    f"tosa.{name}"
    for names in (
        "abs add cast ceil clamp erf exp floor identity log maximum minimum mul negate pow",
        "reciprocal rsqrt select sigmoid sub tanh equal greater greater_equal",
    )
    for name in names.split()
}


def with_candidates(results: Sequence[Op], prepare: Callable[[list[Op]], Program]) -> list[Op]:
    """`prepare` makes the program for one candidate's score."""

    def rule(op: Op) -> Op:
        if op.kind != "tosa.select" or op.size == 1:
            return op
        mask, scores, otherwise = op.operands
        if not mask.shape == scores.shape == op.shape or mask.is_literal:
            return op
        score, sources = _for_one_candidate(scores, op.size)
        if not any(each.kind == "dense" for each in needed_for([score])):
            return op
        kernel = partial(_legal_scores, prepare([score]))
        return op.with_operands(mask, step(kernel, [mask, *sources], op.dtype, op.shape), otherwise)

    return rewritten(results, rule)


def _for_one_candidate(scores: Op, slots: int) -> tuple[Op, list[Op]]:
    """One candidate's score, and the ops of which its numbered inputs are that candidate's share.

    A candidate's share of a value is one of `slots` equal runs of its elements.
    """
    whole = {op: op.with_operands() for op in needed_for([scores]) if not _keeps_apart(op, slots)}
    shares: dict[Op, Op] = {}
    sources: list[Op] = []
    for op in needed_for([scores], whole):
        shape = (1, op.size // slots)
        if op.is_literal:
            shares[op] = op
        elif op in whole:
            shares[op] = tosa.feature(str(len(sources)), op.dtype, shape)
            sources.append(op)
        else:
            shares[op] = _share(op, [shares[operand] for operand in op.operands], shape)
    return shares[scores], sources


def _keeps_apart(op: Op, slots: int) -> bool:
    """Whether each share of `op` follows in one way from the same share of its operands."""
    varying = [operand for operand in op.operands if not operand.is_literal]
    if op.size % slots or any(operand.size % slots for operand in varying):
        return False
    match op.kind:
        case "tosa.reshape" | "bucketize":
            return True
        case "dense":
            rows: int = op.size // op.attributes["pattern"].weights.shape[1]
            return rows % slots == 0
        case "tosa.concat":
            is_by_slot = math.prod(op.shape[: int(op.attributes["axis"])]) == slots
            return is_by_slot and all(_is_alike(p, p.shape, slots) for p in op.operands)
        case "tosa.gather":
            # An input's range is checked as it is bound. Any other index is checked in every slot.
            table, index = op.operands
            is_input = through(index, RESHAPE, CAST).kind == INPUT
            return is_input and table.is_literal and table.shape[0] == 1
    return op.kind in _ELEMENTWISE and all(
        operand.size == 1 or _is_alike(operand, op.shape, slots) for operand in op.operands
    )


def _is_alike(operand: Op, shape: tuple[int, ...], slots: int) -> bool:
    """Whether it has this shape, or is a constant that broadcasts to the same for each slot."""
    if not operand.is_literal:
        return operand.shape == shape
    shares = np.broadcast_to(operand.values, shape).reshape(slots, -1)
    return bool((shares == shares[0]).all())


def _share(op: Op, operands: list[Op], shape: tuple[int, int]) -> Op:
    """`operands` are shares already, but for the constants."""

    def cut(operand: Op, full: tuple[int, ...]) -> Op:
        if not operand.is_literal:
            return operand
        values = np.broadcast_to(operand.values, full).reshape(op.size // shape[1], -1)
        return tosa.const(values[:1], operand.dtype)

    match op.kind:
        case "tosa.reshape":
            return operands[0]
        case "tosa.concat":
            return tosa.concat([cut(part, part.shape) for part in operands], 1)
        case "tosa.gather":
            return tosa.reshape(tosa.gather(*operands), shape)
    operands = [
        tosa.const(o.values.reshape(1, 1), o.dtype)
        if o.is_literal and o.size == 1
        else cut(o, op.shape)
        for o in operands
    ]
    return replace(op, operands=tuple(operands), shape=shape)


def _legal_scores(score: Program, op: Op, mask: Array, *sources: Array) -> Array:
    legal = mask.ravel().nonzero()[0]
    scores = np.zeros(mask.size, op.dtype)
    if len(legal):
        feeds = {
            str(number): source.reshape(mask.size, 1, -1).take(legal, axis=0)
            for number, source in enumerate(sources)
        }
        scores[legal] = score(feeds, len(legal))[0].ravel()
    return scores.reshape(mask.shape)
