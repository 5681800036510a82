"""A rule that overrides the logits: how it is spelled in TOSA, and how to spot it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from mlgoscope.core.numbers import plain
from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import INPUT, Op, through
from mlgoscope.models.bucketize import CAST, RESHAPE, Constants
from mlgoscope.models.structure import Structure
from mlgoscope.rules.language import CHOSEN, Condition, Conditions, Element

# Each sign's op, and whether the constant is its first operand. != is the negation of ==.
_COMPARISONS = {
    ">": ("greater", False),
    ">=": ("greater_equal", False),
    "==": ("equal", False),
    "<": ("greater", True),
    "<=": ("greater_equal", True),
}
_SIGNS = {(f"tosa.{kind}", swapped): sign for sign, (kind, swapped) in _COMPARISONS.items()}


@dataclass(frozen=True, eq=False)
class Forcing:
    """A rule on a graph: where it holds, the logits are `lead` at `index` and 0 elsewhere."""

    conditions: Conditions
    index: int
    lead: float
    test: Op | None = None
    """In a graph, the op that says whether they hold."""


def spelled(forcings: Sequence[Forcing], network: Op, inputs: Mapping[str, Op]) -> Op:
    """The logits with these rules applied to the `network`'s. The first that holds decides."""
    scores = network
    for forcing in reversed(forcings):
        tests = [_spelled_test(each, inputs[each.feature], network) for each in forcing.conditions]
        holds = reduce(partial(tosa.binary, "logical_and"), tests)
        forced = np.eye(scores.size, dtype=scores.dtype)[forcing.index] * forcing.lead
        holds = tosa.reshape(holds, (1,) * len(scores.shape))
        scores = tosa.select(holds, tosa.const(forced.reshape(scores.shape)), scores)
    return scores


def recognise(structure: Structure) -> tuple[list[Forcing], Op | None]:
    """A model's rules in their order, and the logits beneath them."""
    (selects, network), constants = structure.patched, structure.constants
    found: list[Forcing] = []
    for select in selects:
        test, forced = select.operands[0], constants[select.operands[1]]
        conditions = _read_tests(test, constants)
        if not conditions:  # The model's own doing, and so part of its network.
            return found, selects[len(found) - 1].operands[2] if found else structure.logits
        found.append(Forcing(conditions, int(forced.argmax()), float(forced.max()), test))
    return found, network


def _spelled_test(condition: Condition, feature: Op, network: Op) -> Op:
    values = tosa.reshape(feature, (1, feature.size))
    if values.dtype == bool:
        values = tosa.cast(values, np.int32)
    kind, swapped = _COMPARISONS[condition.sign.replace("!", "=")]
    operands = [values, tosa.scalar(condition.value, values)]
    holds = tosa.binary(kind, *(operands[::-1] if swapped else operands))
    if condition.sign == "!=":
        holds = tosa.unary("logical_not", holds)
    if feature.size == 1:
        return holds
    # An element is picked by a mask, since LLVM's pipeline cannot lower a slice.
    places = np.arange(feature.size, dtype=np.int32)[None]
    if condition.element == CHOSEN:
        winner = tosa.cast(tosa.argmax(tosa.reshape(network, (1, network.size)), 1), np.int32)
        picked = tosa.binary("equal", tosa.reshape(winner, (1, 1)), tosa.const(places))
    else:
        picked = tosa.const(places == condition.element)
    return tosa.reduce("any", tosa.binary("logical_and", holds, picked), 1)


def _read_tests(test: Op, constants: Constants) -> Conditions:
    """Empty unless every part is one that `_spelled_test` writes."""
    test = through(test, RESHAPE)
    element: Element = None
    if test.kind == "tosa.logical_and":
        left, right = (_read_tests(operand, constants) for operand in test.operands)
        return left + right if left and right else ()
    if test.kind == "tosa.reduce_any" and test.operands[0].kind == "tosa.logical_and":
        test, picked = test.operands[0].operands
        compared = picked.operands[0] if picked.kind == "tosa.equal" else None
        if picked in constants and constants[picked].sum() == 1:
            element = int(constants[picked].argmax())
        elif compared and through(compared, RESHAPE, CAST).kind == "tosa.argmax":
            element = CHOSEN
        else:
            return ()
    negated = test.kind == "tosa.logical_not"
    test = test.operands[0] if negated else test
    swapped = bool(test.operands) and test.operands[0] in constants
    sign = _SIGNS.get((test.kind, swapped))
    if sign is None or (negated and sign != "=="):
        return ()
    values, bound = test.operands[::-1] if swapped else test.operands
    feature = through(values, RESHAPE, CAST)
    if feature.kind != INPUT or bound not in constants or bound.size != 1:
        return ()
    value = plain(constants[bound])
    value = float(value) if isinstance(value, str) else value  # An infinity.
    return (Condition(feature.name, "!=" if negated else sign, value, element),)
