"""An ordered list of rules that stands for a whole policy, and how to fit one to its answers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlgoscope.core.progress import stop_if_cancelled
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.rules.language import Conditions, Rule, matches
from mlgoscope.rules.search import RuleSearch, tidied

_MOST_CONDITIONS = 3
_COVERAGE_WEIGHTS = (0.25, 1.0)
"""Rules are grown for precision and for coverage in turn, since either may find the better one."""


@dataclass(frozen=True)
class RuleList:
    """Rules of which the first that matches decides, and the decision where none does."""

    rules: tuple[Rule, ...]
    otherwise: int

    def deciding(self, columns: Columns, count: int) -> Array:
        """For each row, the number of the rule that decides it; `len(rules)` if none does."""
        numbers = np.full(count, len(self.rules))
        for number, rule in reversed(list(enumerate(self.rules))):
            numbers[matches(rule.conditions, columns)] = number
        return numbers

    @property
    def answers(self) -> Array:
        """By the numbers that `deciding` gives."""
        return np.array([*(rule.decision for rule in self.rules), self.otherwise])

    def decisions(self, columns: Columns, count: int) -> Array:
        return np.asarray(self.answers[self.deciding(columns, count)])

    def inserting(self, place: int, rule: Rule) -> "RuleList":
        return replace(self, rules=(*self.rules[:place], rule, *self.rules[place:]))

    def without(self, place: int) -> "RuleList":
        return replace(self, rules=self.rules[:place] + self.rules[place + 1 :])


class ListFitter:
    """Fits ever longer lists to some rows' decisions, by adding the rule that mends the most."""

    def __init__(self, columns: Columns, decisions: Array) -> None:
        self._columns, self._wanted = columns, decisions
        self._search = RuleSearch(columns, every_value=True)

    def lists(self, otherwise: int, most: int) -> Iterator[RuleList]:
        """From no rule up to `most`, for as long as each does better than the last."""
        found = RuleList((), otherwise)
        yield found
        while len(found.rules) < most:
            stop_if_cancelled()
            best = max(self._extensions(found), key=self._agreed, default=found)
            if self._agreed(best) <= self._agreed(found):
                return
            found = self._polished(best)
            yield found

    def _extensions(self, found: RuleList) -> Iterator[RuleList]:
        """A new rule is an exception to all the others, or takes rows that they all leave."""
        for place in {0, len(found.rules)}:
            for decision in np.unique(self._wanted).tolist():
                gains = self._gains(found, place, decision)
                mendable = (gains > 0).sum()
                for coverage in _COVERAGE_WEIGHTS if mendable else ():
                    merit = partial(_f_score, mendable, coverage)
                    grown = self._search.grow(gains, gains != 0, merit, _MOST_CONDITIONS)
                    if conditions := self._improved(grown, gains):
                        yield found.inserting(place, Rule(conditions, decision))

    def _polished(self, found: RuleList) -> RuleList:
        """A new rule changes what the earlier ones should say, and may make some needless."""
        for place, rule in reversed(list(enumerate(found.rules))):
            others = found.without(place)
            gains = self._gains(others, place, rule.decision)
            conditions = self._improved(rule.conditions, gains)
            if conditions and self._gain(conditions, gains) > 0:
                others = others.inserting(place, Rule(conditions, rule.decision))
            found = max(others, found, key=self._agreed)
        return found

    def _improved(self, conditions: Conditions, gains: Array) -> Conditions:
        """Each condition is chosen again, given the others, or dropped. Then one may be added."""
        for place in reversed(range(len(conditions))):
            others = conditions[:place] + conditions[place + 1 :]
            options = [others] * bool(others) + [conditions, self._narrowed(others, gains)]
            conditions = max(filter(None, options), key=lambda each: self._gain(each, gains))
        if 0 < len(conditions) < _MOST_CONDITIONS:
            options = [conditions, self._narrowed(conditions, gains)]
            conditions = max(options, key=lambda each: self._gain(each, gains))
        return tidied(conditions)

    def _narrowed(self, conditions: Conditions, gains: Array) -> Conditions:
        rows = (gains != 0) & matches(conditions, self._columns)
        _, bound = self._search.best_bound(gains, rows, lambda gain, _: gain)
        return (*conditions, bound) if bound else conditions

    def _gains(self, found: RuleList, place: int, decision: int) -> Array:
        """For each row, 1 if a rule at `place` that took it would mend it, and -1 if spoil it."""
        deciding = found.deciding(self._columns, len(self._wanted))
        was_right = found.answers[deciding] == self._wanted
        return np.where(deciding >= place, (self._wanted == decision) * 1.0 - was_right, 0)

    def _gain(self, conditions: Conditions, gains: Array) -> float:
        return float(gains[matches(conditions, self._columns)].sum())

    def _agreed(self, found: RuleList) -> int:
        return int((found.decisions(self._columns, len(self._wanted)) == self._wanted).sum())


def _f_score(mendable: int, coverage: float, gain: Array, matched: Array) -> Array:
    mended = (gain + matched) / 2
    return np.asarray((1 + coverage) * mended / (coverage * mendable + matched))
