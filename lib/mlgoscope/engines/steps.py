"""Run a list of steps over numbered values, for a batch or for one row after another."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from mlgoscope.ir.specs import Array

_RELEASED = np.empty(0)
_REMEMBERED_VALUES = 2048


class Step(NamedTuple):
    slot: int
    kernel: Callable[..., Array]
    operands: list[int]
    finished: list[int]
    """The operands that no later step reads."""


def run_steps(steps: Sequence[Step], values: list[Array]) -> None:
    for slot, kernel, operands, finished in steps:
        values[slot] = kernel(*[values[operand] for operand in operands])
        for operand in finished:
            values[operand] = _RELEASED


class RowByRow:
    """A compiler asks about one row at a time, and then a step costs its call, not its arithmetic.

    Most steps normalise one scalar feature, whose values recur, so their results are remembered.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        constants: Collection[int],
        scalars: Collection[int],
        wanted: Collection[int],
    ) -> None:
        feature_of = {slot: slot for slot in scalars}
        branches: dict[int, list[Step]] = {slot: [] for slot in scalars}
        self._wanted = wanted
        self._trunk: list[Step] = []
        for step in steps:
            step = step._replace(finished=[])  # Regrouped, they run in another order.
            features = {feature_of.get(o) for o in step.operands if o not in constants}
            feature = features.pop() if len(features) == 1 else None
            if feature is None:
                self._trunk.append(step)
            else:
                feature_of[step.slot] = feature
                branches[feature].append(step)
        read = {operand for step in self._trunk for operand in step.operands} | set(wanted)
        self._branches = [
            _Branch(feature, branch, [step.slot for step in branch if step.slot in read])
            for feature, branch in branches.items()
            if branch
        ]

    def run(self, values: list[Array]) -> None:
        for branch in self._branches:
            branch.run(values)
        run_steps(self._trunk, values)
        # The caller may write to a result, which may be a remembered value or a view of one.
        for slot in self._wanted:
            values[slot] = values[slot].copy()


class _Branch:
    """The steps that one feature alone feeds."""

    def __init__(self, feature: int, steps: Sequence[Step], results: Sequence[int]) -> None:
        self._feature, self._steps, self._results = feature, steps, results
        self._known: dict[bytes, list[tuple[int, Array]]] = {}

    def run(self, values: list[Array]) -> None:
        key = values[self._feature].tobytes()
        if (results := self._known.get(key)) is None:
            run_steps(self._steps, values)
            if len(self._known) >= _REMEMBERED_VALUES:
                self._known.clear()
            # Copied, since a reshape is a view of the caller's feed.
            results = self._known[key] = [(slot, values[slot].copy()) for slot in self._results]
        for slot, result in results:
            values[slot] = result
