"""Find a few readable conditions that pick out a set of rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from mlgoscope.core.numbers import plain
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.rules.language import Condition, Conditions, matches

Merit = Callable[[Array, Array], Array]
"""From the summed weight of the rows that match, and their number, to a score of at most 1."""

_MOST_RULES = 4
_THRESHOLDS = 48
_LEAST_GAIN = 0.02
_LEAST_SHARE = 0.04


def covering_rules(columns: Columns, target: Array) -> list[Conditions]:
    """Grow one rule at a time, each for the target rows that the rules before it left."""
    search, rules = RuleSearch(columns), list[Conditions]()
    open_rows = np.ones(len(target), bool)
    while len(rules) < _MOST_RULES and (wanted := (target & open_rows).sum()):
        rule = search.grow(target, open_rows, partial(_f_half, wanted))
        taken = matches(rule, columns) & open_rows
        if not rule or (taken & target).sum() < max(1, _LEAST_SHARE * target.sum()):
            break
        rules.append(rule)
        open_rows &= ~taken
    return rules


class RuleSearch:
    """Grows rules over some columns, with thresholds that occur in them.

    One histogram of all the features tells what every possible condition would match. A feature has
    a bin at each of its thresholds, one between each two, and one for NaN.
    """

    def __init__(self, columns: Columns, every_value: bool = False) -> None:
        """Without `every_value`, thresholds are a few of the quantiles, in few digits."""
        self._columns = columns
        self._offered: list[tuple[str, str, Array]] = []
        bins, spans, self._size = [], [], 0
        # The first of equally good conditions wins, and each format orders a model's inputs anew.
        for name, values in sorted(columns.items()):
            steps, first = _thresholds(values, every_value), self._size
            of_nan = first + 2 * len(steps) + 1
            place = first + steps.searchsorted(values, "left") + steps.searchsorted(values, "right")
            bins.append(np.where(np.isnan(values), of_nan, place))
            own = range(first + 1, of_nan, 2)
            spans += [(at, of_nan) for at in own] + [(first, at + 1) for at in own]
            self._offered += [(name, sign, step) for sign in (">=", "<=") for step in steps]
            self._size = of_nan + 1
        self._bins = np.array(bins).T.copy()
        self._starts, self._stops = np.array(spans, int).reshape(-1, 2).T

    def grow(self, weights: Array, rows: Array, merit: Merit, most: int = 3) -> Conditions:
        """Add the best condition for as long as that helps."""
        rule: Conditions = ()
        score = merit(weights[rows].sum(), rows.sum())
        while len(rule) < most:
            best, bound = self.best_bound(weights, rows, merit)
            if bound is None or best < score + _LEAST_GAIN:
                break
            kept = [c for c in rule if (c.feature, c.sign) != (bound.feature, bound.sign)]
            rule, score = (*kept, bound), np.asarray(best)
            rows = rows & matches((bound,), self._columns)
        return tidied(rule)

    def best_bound(
        self, weights: Array, rows: Array, merit: Merit
    ) -> tuple[Array | int, Condition | None]:
        """The one condition that scores best on these rows, with its score."""
        if not self._offered:
            return 0, None
        scores = merit(*self._matching(weights, rows))
        name, sign, step = self._offered[scores.argmax()]
        return scores.max(), Condition(name, sign, plain(step))

    def _matching(self, weights: Array, rows: Array) -> Iterator[Array]:
        """For each condition, the summed weight of those of `rows` that match, and their number."""
        bins = self._bins[rows]
        for each in (weights[rows].repeat(bins.shape[1]), None):
            before = np.append(0, np.bincount(bins.ravel(), each, self._size).cumsum())
            yield before[self._stops] - before[self._starts]


def tidied(rule: Conditions) -> Conditions:
    """In order, and with two bounds at one value as an equation."""
    bounds: dict[tuple[str, float], Condition] = {}
    for bound in sorted(rule, key=lambda bound: (bound.feature, bound.value)):
        key = bound.feature, bound.value
        is_pinned = key in bounds and bounds[key].sign != bound.sign
        bounds[key] = replace(bound, sign="==") if is_pinned else bound
    return tuple(bounds.values())


def _thresholds(values: Array, every_value: bool) -> Array:
    finite = values[np.isfinite(values)]
    steps = np.unique(finite)
    if len(steps) > _THRESHOLDS and not every_value:
        steps = np.unique(np.quantile(finite, np.linspace(0, 1, _THRESHOLDS), method="lower"))
    if values.dtype.kind == "f" and not every_value:
        # A threshold is what the rule's text says it is.
        short = np.array([float(f"{step:.4g}") for step in steps])
        steps = np.unique(short[np.abs(short) <= np.finfo(values.dtype).max].astype(values.dtype))
    return steps


def _f_half(wanted: int, hits: Array, matched: Array) -> Array:
    """F½, which values precision above coverage."""
    return 1.25 * hits / (0.25 * wanted + matched)
