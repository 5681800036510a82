"""Price decisions: reverse several that touch different functions, and measure each of those."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlgoscope.compiler.jobs import Job
from mlgoscope.ir.specs import Array
from mlgoscope.tuning.inliner import Inliner
from mlgoscope.tuning.rollouts import Rollout, roll_out

# Any reversal changes these at all the later sites.
_OF_THE_MODULE = ("node_count", "edge_count")
# Answering a callee's first site otherwise changes these at its later ones.
_OF_THE_CALLEE = (
    "callee_users", "last_call_to_static_bonus", "cost_estimate", "threshold",
    "caller_basic_block_count", "caller_conditionally_executed_blocks",
)  # fmt: skip

_WRAPPERS = 0.03
"""Most calls are to wrappers, which all agree to inline. Reversing more than this share of them
would crowd out the decisions that are in doubt."""

_HASTE = 10
"""How much sooner a departure from the heuristic is checked. Every loss comes from one."""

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


def planned(rollout: Rollout, tried: Counter[str], rng: np.random.Generator) -> list[Experiment]:
    """As many as touch different functions. Their callees are counted in `tried`.

    Those come first that are in doubt, seldom tried, and in the way of few others.
    """
    callers, graph = rollout.callers, CallGraph(rollout)
    queue = []
    for callee, rows in rollout.sites.items():
        row, together = int(rng.choice(rows)), len(rows) > 1 and rng.random() < TOGETHER
        is_agreed = rollout.decisions[row] and rollout.heuristic[row]
        if not callee or (is_agreed and rng.random() > _WRAPPERS):
            continue
        experiment = Experiment(
            tuple(rows if together else [row]), not rollout.decisions[row], together
        )
        resized = (
            graph.holders(callers[each] for each in experiment.rows) & rollout.sizes.bytes.keys()
        )
        if resized:  # Otherwise the code is dropped, and either answer costs nothing.
            delay = (1 + abs(rollout.margins[row])) * (1 + tried[callee]) ** 2 * len(resized)
            if rollout.decisions[row] != rollout.heuristic[row]:
                delay /= _HASTE
            queue.append((rng.exponential(delay), callee, resized | {callee}, experiment))
    touched: set[str] = set()
    experiments = []
    for _, callee, reach, experiment in sorted(queue):
        if reach.isdisjoint(touched):
            touched |= reach
            experiments.append(experiment)
            tried[callee] += 1
    return experiments


def priced(
    job: Job,
    inliner: Inliner,
    base: Rollout,
    experiments: Collection[Experiment],
    sharers: Mapping[str, int],
) -> pd.DataFrame:
    """The sites that were reversed, each with its `gain`: the linked bytes that inlining saves.

    The rows are those of the smaller compile. A callee's later sites look different once the
    first is inlined, and only the way that paid is worth learning.
    `sharers` counts, for each function, the modules that may hold a copy of it.
    """
    of_site = ~np.isin(inliner.names, _OF_THE_MODULE)
    of_callee = of_site & ~np.isin(inliner.names, _OF_THE_CALLEE)
    singly, together = {}, {}
    for experiment in experiments:
        for row in base.features[list(experiment.rows)]:
            if experiment.is_whole_callee:
                together[bytes(row[of_callee])] = experiment.answer
            else:
                singly[bytes(row[of_site])] = experiment.answer

    def override(row: Array) -> bool | None:
        """A compile does not say which call it asks about, so a site is known by its features."""
        return singly.get(bytes(row[of_site]), together.get(bytes(row[of_callee])))

    trial = roll_out(job, inliner, override)
    rows: dict[Rollout, dict[int, float]] = {base: {}, trial: {}}
    for rollout, sites, gain in _gains(base, trial, sharers):
        rows[rollout] |= {site: gain / len(sites) for site in sites}
    return pd.concat(
        rollout.rows.iloc[list(gains)].assign(gain=np.array(list(gains.values()), float))
        for rollout, gains in rows.items()
    )


def _gains(
    base: Rollout, trial: Rollout, sharers: Mapping[str, int]
) -> Iterator[tuple[Rollout, list[int], float]]:
    """For each reversed callee: the smaller compile, its sites there, and inlining's gain."""
    reversed_rows: dict[str, list[int]] = defaultdict(list)
    for row in np.flatnonzero(trial.decisions != (trial.margins > 0)).tolist():
        reversed_rows[trial.callees[row]].append(row)
    effects = _effects(base, trial, reversed_rows)
    claims = Counter(name for names in effects.values() for name in names)
    before, after = base.sizes.bytes, trial.sizes.bytes
    shared = base.sizes.shared | trial.sizes.shared
    for callee, rows in reversed_rows.items():
        if any(claims[name] > 1 for name in effects[callee]) or len(set(trial.decisions[rows])) > 1:
            continue  # There is no telling whose doing it was.
        growth = sum(
            (after[name] - before[name]) / (sharers.get(name, 1) if name in shared else 1)
            for name in effects[callee]
        )
        inlined, callers = trial.decisions[rows[0]], {trial.callers[row] for row in rows}
        gain = -growth if inlined else growth
        if growth < 0:
            yield trial, rows, gain
        else:
            sites = [row for row in base.sites.get(callee, []) if base.callers[row] in callers]
            yield base, [row for row in sites if base.decisions[row] != inlined], gain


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
