"""Work out which decision is behind each change of size between two compiles of a module."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from mlgoscope.tuning.inlining.rollouts import Rollout


class CallGraph:
    """Where code ended up, in one rollout or in any of several."""

    def __init__(self, *rollouts: Rollout) -> None:
        self._inlined_into: dict[str, set[str]] = defaultdict(set)
        self._calls: dict[str, set[str]] = defaultdict(set)
        for rollout in rollouts:
            for caller, callee, inlined in _answers(rollout):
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


def growths(
    base: Rollout, trial: Rollout, sharers: Mapping[str, int]
) -> Iterator[tuple[list[int], float]]:
    """For each reversed callee: its changed rows in the trial, and the linked bytes they added.

    A reversal also answers for what the network then decided otherwise. Once a callee's first
    site is inlined, for one, the last is too, and that caller grows as well.
    `sharers` counts, for each function, the modules that may hold a copy of it.
    """
    overridden = np.flatnonzero(trial.decisions != (trial.margins > 0)).tolist()
    reversed_callees = {trial.callees[row] for row in overridden}
    changed: dict[str, list[int]] = defaultdict(list)
    for row in sorted({*overridden, *_answered_otherwise(base, trial)}):
        changed[trial.callees[row]].append(row)
    before, after = base.sizes.bytes, trial.sizes.bytes
    shared = base.sizes.shared | trial.sizes.shared
    for callees, functions in _entangled(_effects(base, trial, changed)):
        suspects = (callees & reversed_callees) or callees
        callee = min(suspects)
        if len(suspects) > 1 or len(set(trial.decisions[changed[callee]])) > 1:
            continue  # There is no telling whose doing it was.
        growth = sum(
            (after[name] - before[name]) / (sharers.get(name, 1) if name in shared else 1)
            for name in sorted(functions)
        )
        yield changed[callee], growth


def _answers(rollout: Rollout) -> Iterator[tuple[str, str, bool]]:
    return zip(rollout.callers, rollout.callees, rollout.decisions.tolist(), strict=True)


def _answered_otherwise(base: Rollout, trial: Rollout) -> Iterator[int]:
    given = set(_answers(base))
    for row, (caller, callee, inlined) in enumerate(_answers(trial)):
        if (caller, callee, not inlined) in given and (caller, callee, inlined) not in given:
            yield row


def _effects(
    base: Rollout, trial: Rollout, changed: Mapping[str, list[int]]
) -> dict[str, set[str]]:
    """For each callee, the functions that its changed rows can have resized, added or deleted."""
    before, after, graph = base.sizes.bytes, trial.sizes.bytes, CallGraph(base, trial)
    resized = {name for name in before.keys() | after.keys() if before[name] != after[name]}
    come_or_gone = before.keys() ^ after.keys()
    effects = {}
    for callee, rows in changed.items():
        holders = graph.holders(trial.callers[row] for row in rows)
        reached = (holders & resized) | (graph.callees(holders) & come_or_gone)
        # A callee that came or went did so by its own rows.
        effects[callee] = reached - (come_or_gone & changed.keys() - {callee} - holders)
    return effects


def _entangled(effects: Mapping[str, set[str]]) -> list[tuple[set[str], set[str]]]:
    """Groups of callees whose effects overlap, each with all its effects."""
    groups: list[tuple[set[str], set[str]]] = []
    for callee, functions in effects.items():
        callees, apart = {callee}, []
        for others, theirs in groups:
            if theirs.isdisjoint(functions):
                apart.append((others, theirs))
            else:
                callees, functions = callees | others, functions | theirs
        groups = [*apart, (callees, functions)]
    return groups
