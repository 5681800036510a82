"""Rules, as in `if cost_estimate > 10 and callee_users >= 2 then 0`."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Final, Literal

import numpy as np

from mlgoscope.ir.specs import Array, Columns

SIGNS: dict[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
CHOSEN: Final = "chosen"
"""In place of an index: the candidate that the network chooses, before any rule."""

Element = int | Literal["chosen"] | None


@dataclass(frozen=True)
class Condition:
    """One feature compared with a number."""

    feature: str
    sign: str
    value: float
    element: Element = None
    """Without one, a feature that has a value for each candidate stands for the forced one's."""

    @property
    def subject(self) -> str:
        return self.feature if self.element is None else f"{self.feature}[{self.element}]"

    def __str__(self) -> str:
        if isinstance(self.value, int):
            return f"{self.subject} {self.sign} {self.value}"
        return f"{self.subject} {self.sign} {np.format_float_positional(self.value, trim='-')}"


Conditions = tuple[Condition, ...]


@dataclass(frozen=True)
class Rule:
    """A decision, and the conditions under which it is forced."""

    conditions: Conditions
    decision: int

    def __str__(self) -> str:
        return f"if {conjunction(self.conditions)} then {self.decision}"


def conjunction(conditions: Iterable[Condition]) -> str:
    return " and ".join(map(str, conditions))


def matches(conditions: Conditions, columns: Columns) -> Array:
    """`columns` hold one number a row."""
    held = [SIGNS[each.sign](columns[each.feature], each.value) for each in conditions]
    return np.asarray(np.logical_and.reduce(held))
