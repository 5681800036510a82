"""A few readable rules that pick out a set of rows."""

from dataclasses import dataclass

import numpy as np

from mlgoscope.core.numbers import plain
from mlgoscope.ir.specs import Array, Columns

_MOST_RULES = 4
_MOST_CONDITIONS = 3
_THRESHOLDS = 48
_LEAST_GAIN = 0.02
_LEAST_SHARE = 0.04


@dataclass(frozen=True)
class Condition:
    feature: str
    at_least: bool
    threshold: float

    def holds(self, columns: Columns) -> Array:
        values = columns[self.feature]
        return values >= self.threshold if self.at_least else values <= self.threshold


Rule = tuple[Condition, ...]


def rule_text(rule: Rule) -> str:
    """As a `RULE`'s conditions are written. Two bounds at one value read as an equation."""
    bounds: dict[tuple[str, float], str] = {}
    for condition in rule:
        key = (condition.feature, condition.threshold)
        bounds[key] = "==" if key in bounds else ">=" if condition.at_least else "<="
    return " and ".join(f"{name} {sign} {_digits(at)}" for (name, at), sign in bounds.items())


def _digits(number: float) -> str:
    """Every digit, with no separator and no exponent."""
    if isinstance(number, int):
        return str(int(number))
    return np.format_float_positional(number, trim="-")


def matches(rule: Rule, columns: Columns) -> Array:
    return np.asarray(np.logical_and.reduce([condition.holds(columns) for condition in rule]))


def learn_rules(columns: Columns, target: Array) -> list[Rule]:
    """Grow one rule at a time, each for the target rows that the rules before it left."""
    ladders = {name: _ladder(values) for name, values in columns.items()}
    rules: list[Rule] = []
    open_rows = np.ones(len(target), bool)
    while len(rules) < _MOST_RULES and (target & open_rows).any():
        rule = _grow(columns, ladders, target, open_rows)
        if not rule:
            break
        taken = matches(rule, columns) & open_rows
        if (taken & target).sum() < max(1, _LEAST_SHARE * target.sum()):
            break
        rules.append(rule)
        open_rows &= ~taken
    return rules


def _ladder(values: Array) -> tuple[Array, Array, Array]:
    """Thresholds, and for each row how many of them it reaches, and how many it exceeds."""
    finite = values[np.isfinite(values)]
    steps = np.unique(finite)
    if len(steps) > _THRESHOLDS:
        steps = np.unique(np.quantile(finite, np.linspace(0, 1, _THRESHOLDS), method="lower"))
    if values.dtype.kind == "f":  # A threshold is what the rule's text says it is.
        short = np.array([float(f"{step:.4g}") for step in steps])
        steps = np.unique(short[np.abs(short) <= np.finfo(values.dtype).max].astype(values.dtype))
    reached = np.where(np.isnan(values), 0, steps.searchsorted(values, "right"))
    return steps, reached, steps.searchsorted(values, "left")


def _grow(
    columns: Columns, ladders: dict[str, tuple[Array, Array, Array]], target: Array, rows: Array
) -> Rule:
    wanted = (target & rows).sum()
    rule: Rule = ()
    score = _score(np.array(wanted), np.array(rows.sum()), wanted).item()
    while len(rule) < _MOST_CONDITIONS:
        options = []
        for name, (steps, reached, exceeded) in ladders.items():
            for at_least, places in ((True, reached), (False, exceeded)) if len(steps) else ():
                hits, total = (
                    np.bincount(places[r], minlength=len(steps) + 1).cumsum()
                    for r in (rows & target, rows)
                )
                hits, total = (
                    count[-1] - count[:-1] if at_least else count[:-1] for count in (hits, total)
                )
                scores = _score(hits, total, wanted)
                options.append(
                    (scores.max(), Condition(name, at_least, plain(steps[scores.argmax()])))
                )
        best, condition = max(options, key=lambda option: option[0], default=(0, None))
        if condition is None or best < score + _LEAST_GAIN:
            break
        kept = [
            c for c in rule if (c.feature, c.at_least) != (condition.feature, condition.at_least)
        ]
        rule, score, rows = (*kept, condition), best, rows & condition.holds(columns)
    return tuple(sorted(rule, key=lambda condition: (condition.feature, not condition.at_least)))


def _score(hits: Array, matched: Array, wanted: int) -> Array:
    """F½, which values precision above coverage."""
    return 1.25 * hits / (0.25 * wanted + matched)
