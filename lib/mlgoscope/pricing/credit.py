"""Work out which decision is behind each change of size between two compiles of a module."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlgoscope.pricing.rollouts import Rollout


class CallGraph:
    """Where code ended up, in one rollout or in any of several."""

    def __init__(self, *rollouts: Rollout) -> None:
        self._inlined_into: dict[str, set[str]] = defaultdict(set)
        self._calls: dict[str, set[str]] = defaultdict(set)
        for rollout in rollouts:
            for caller, callee, inlined in rollout.answers:
                self._calls[caller].add(callee)
                if inlined:
                    self._inlined_into[callee].add(caller)

    def holders(self, functions: Iterable[str]) -> set[str]:
        """These functions, and all that they were inlined into."""
        found, pending = set(), list(functions)
        while pending:
            if (function := pending.pop()) not in found:
                found.add(function)
                pending += self._inlined_into[function]
        return found

    def callees(self, functions: Iterable[str]) -> set[str]:
        return set().union(*(self._calls[function] for function in functions))


@dataclass(frozen=True)
class Change:
    """Decisions that differ between two compiles, and whose effects cannot be told apart."""

    rows: list[int]
    """In the second compile."""
    functions: set[str]
    """Those that they resized, added or deleted."""


def changes(base: Rollout, trial: Rollout, groups: Iterable[list[int]]) -> list[Change]:
    """Each group is of the trial's changed rows for one callee. Those that interact are joined."""
    found: list[Change] = []
    for change in _effects(base, trial, list(groups)):
        joined = [each for each in found if not each.functions.isdisjoint(change.functions)]
        found = [each for each in found if each.functions.isdisjoint(change.functions)]
        rows = sorted(row for each in (*joined, change) for row in each.rows)
        found.append(Change(rows, change.functions.union(*(each.functions for each in joined))))
    return found


def prices(
    base: Rollout, trial: Rollout, growths: Iterable[tuple[list[int], float]]
) -> pd.DataFrame:
    """The reversed sites, each with its `gain`: the linked bytes that inlining saves.

    Each growth is that of one callee's rows in the trial. The rows that are given are those of the
    smaller compile. A callee's later sites look different once the first is inlined, and only the
    way that paid is worth learning.
    """
    gains: dict[Rollout, dict[int, float]] = {base: {}, trial: {}}
    for rows, growth in growths:
        smaller, sites = (trial, rows) if growth < 0 else (base, _undone(base, trial, rows))
        gain = -growth if trial.decisions[rows[0]] else growth
        gains[smaller] |= {site: gain / len(sites) for site in sites}
    return pd.concat(
        rollout.rows.iloc[list(sites)].assign(gain=np.array(list(sites.values()), float))
        for rollout, sites in gains.items()
    )


def _undone(base: Rollout, trial: Rollout, rows: list[int]) -> list[int]:
    """The base's rows that these rows of the trial reversed. They all have one callee."""
    callers, answer = {trial.callers[row] for row in rows}, trial.decisions[rows[0]]
    sites = base.sites.get(trial.callees[rows[0]], [])
    return [row for row in sites if base.callers[row] in callers and base.decisions[row] != answer]


def _effects(base: Rollout, trial: Rollout, groups: Sequence[list[int]]) -> Iterator[Change]:
    """For each group, the functions that it can have resized, added or deleted."""
    before, after, graph = base.sizes.bytes, trial.sizes.bytes, CallGraph(base, trial)
    resized = {name for name in before.keys() | after.keys() if before[name] != after[name]}
    come_or_gone = before.keys() ^ after.keys()
    # A callee that came or went did so by its own rows.
    by_own_rows = come_or_gone & {trial.callees[rows[0]] for rows in groups}
    for rows in groups:
        holders = graph.holders(trial.callers[row] for row in rows)
        reached = (holders & resized) | (graph.callees(holders) & come_or_gone)
        yield Change(rows, reached - (by_own_rows - {trial.callees[rows[0]]} - holders))
