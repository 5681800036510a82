"""Price decisions: reverse several that touch different functions, and measure each of those."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlgoscope.compiler.jobs import Job
from mlgoscope.tuning.inliner import Inliner
from mlgoscope.tuning.rollouts import Rollout, roll_out

# Answering a callee's first site otherwise changes these at its later ones.
_SHIFTING = (
    "callee_users", "last_call_to_static_bonus", "cost_estimate", "threshold",
    "caller_basic_block_count", "caller_conditionally_executed_blocks",
)  # fmt: skip

_AGREED = 0.01
"""Most calls are to wrappers, which all agree to inline. They are reversed last of all."""

TOGETHER = 0.7
"""How often all of a callee's sites are reversed together. Only that can delete it."""


@dataclass(frozen=True)
class Experiment:
    """Give these rows of a rollout this answer."""

    rows: tuple[int, ...]
    answer: bool
    is_whole_callee: bool


class CallGraph:
    """Where code ended up, in one rollout or in any of several."""

    def __init__(self, *rollouts: Rollout) -> None:
        self._inlined_into: dict[str, set[str]] = defaultdict(set)
        self._calls: dict[str, set[str]] = defaultdict(set)
        for rollout in rollouts:
            sites = zip(rollout.callers, rollout.callees, rollout.decisions, strict=True)
            for caller, callee, inlined in sites:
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


def planned(rollout: Rollout, tried: Counter[bytes], rng: np.random.Generator) -> list[Experiment]:
    """As many as touch different functions. Unsure decisions, and those seldom tried, come first.

    Those that are chosen are counted in `tried`.
    """
    callers, callees, graph = rollout.callers, rollout.callees, CallGraph(rollout)
    by_callee: dict[str, list[int]] = defaultdict(list)
    for row, callee in enumerate(callees):
        by_callee[callee].append(row)
    keys = list(map(bytes, rollout.features))
    doubt = (
        1 / (1 + np.abs(rollout.margins) / 2) / (1 + np.array([tried[key] for key in keys])) ** 2
    )
    doubt[rollout.decisions & rollout.heuristic] *= _AGREED
    touched: set[str] = set()
    seen: set[str] = set()
    experiments = []
    for row in np.argsort(rng.exponential(size=len(keys)) / doubt).tolist():
        callee, answer = callees[row], not rollout.decisions[row]
        if not callee or callee in seen:
            continue
        together = rng.random() < TOGETHER
        rows = by_callee[callee] if together else [row]
        reach = graph.holders(callers[each] for each in rows) | {callee}
        reach = {name for name in reach if name == callee or name in rollout.sizes.bytes}
        if reach.isdisjoint(touched):
            touched |= reach
            experiments.append(Experiment(tuple(rows), answer, together))
            tried.update(keys[each] for each in rows if rollout.decisions[each] != answer)
        if together or callee in touched:
            seen.add(callee)
    return experiments


def priced(
    job: Job,
    inliner: Inliner,
    base: Rollout,
    experiments: Collection[Experiment],
    sharers: Mapping[str, int],
) -> pd.DataFrame:
    """The rows that were reversed, each with its `gain`: the linked bytes that inlining saves.

    `sharers` counts, for each function, the modules that may hold a copy of it.
    """
    steady = np.array([name not in _SHIFTING for name in inliner.names])
    singly, together = {}, {}
    for experiment in experiments:
        for row in base.features[list(experiment.rows)]:
            if experiment.is_whole_callee:
                together[bytes(row[steady])] = experiment.answer
            else:
                singly[bytes(row)] = experiment.answer
    # A compile does not say which call it asks about, so a site is found again by its features.
    trial = roll_out(
        job, inliner, lambda row: singly.get(bytes(row), together.get(bytes(row[steady]))), base
    )
    gains = dict(_gains(base, trial, sharers))
    return trial.rows.iloc[list(gains)].assign(gain=np.array(list(gains.values()), float))


def _gains(
    base: Rollout, trial: Rollout, sharers: Mapping[str, int]
) -> Iterator[tuple[int, float]]:
    reversed_rows: dict[str, list[int]] = defaultdict(list)
    callees = trial.callees
    for row in np.flatnonzero(trial.decisions != (trial.margins > 0)).tolist():
        reversed_rows[callees[row]].append(row)
    effects = _effects(base, trial, reversed_rows)
    claims = Counter(name for names in effects.values() for name in names)
    before, after, shared = (
        base.sizes.bytes,
        trial.sizes.bytes,
        base.sizes.shared | trial.sizes.shared,
    )
    for callee, rows in reversed_rows.items():
        if any(claims[name] > 1 for name in effects[callee]) or len(set(trial.decisions[rows])) > 1:
            continue  # There is no telling whose doing it was.
        growth = sum(
            (after[name] - before[name]) / (sharers.get(name, 1) if name in shared else 1)
            for name in effects[callee]
        )
        gain = -growth if trial.decisions[rows[0]] else growth
        yield from ((row, gain / len(rows)) for row in rows)


def _effects(
    base: Rollout, trial: Rollout, reversed_rows: Mapping[str, list[int]]
) -> dict[str, set[str]]:
    """For each callee, the functions that its reversal can have resized, added or deleted."""
    before, after, graph = base.sizes.bytes, trial.sizes.bytes, CallGraph(base, trial)
    resized = {name for name in before.keys() | after.keys() if before[name] != after[name]}
    come_or_gone, callers = before.keys() ^ after.keys(), trial.callers
    effects = {}
    for callee, rows in reversed_rows.items():
        holders = graph.holders(callers[row] for row in rows)
        reached = (holders & resized) | (graph.callees(holders) & come_or_gone)
        # A callee that came or went did so by its own reversal.
        effects[callee] = reached - (come_or_gone & reversed_rows.keys() - {callee})
    return effects
