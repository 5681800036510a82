"""Price decisions: reverse several that touch different functions, and see how each of those changes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from mlgoscope.compiler.jobs import Job
from mlgoscope.ir.specs import Array
from mlgoscope.tuning.inliner import Inliner
from mlgoscope.tuning.rollouts import Rollout, roll_out

# Answering a callee's first site otherwise changes these at its later ones.
_SHIFTING = ("callee_users", "last_call_to_static_bonus", "cost_estimate", "threshold", "caller_basic_block_count", "caller_conditionally_executed_blocks")  # fmt: skip

_AGREED = 0.01
"""Most calls are to wrappers, which all agree to inline. Those are reversed only to fill a compile."""

TOGETHER = 0.7
"""How often all of a callee's sites are reversed together. Only that can delete it."""


@dataclass(frozen=True)
class Experiment:
    """Give these rows of a rollout this answer."""

    rows: tuple[int, ...]
    answer: bool
    is_whole_callee: bool


@dataclass(frozen=True)
class Price:
    module: str
    caller: str
    callee: str
    features: Array
    heuristic: bool
    flipped_to: bool
    n: int
    gain: float
    """The linked bytes that inlining saves here; negative if it costs."""


class CallGraph:
    """Where code ended up, in one rollout or in any of several."""

    def __init__(self, *rollouts: Rollout) -> None:
        self._inlined_into: dict[str, set[str]] = defaultdict(set)
        self._calls: dict[str, set[str]] = defaultdict(set)
        for rollout in rollouts:
            sites = zip(rollout.sites.caller, rollout.sites.callee, rollout.decisions, strict=True)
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
    sites, graph = rollout.sites, CallGraph(rollout)
    by_callee: dict[str, list[int]] = defaultdict(list)
    for row, callee in enumerate(sites.callee):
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
        callee, answer = sites.callee[row], not rollout.decisions[row]
        if not callee or callee in seen:
            continue
        together = rng.random() < TOGETHER
        rows = by_callee[callee] if together else [row]
        reach = graph.holders(sites.caller[each] for each in rows) | {callee}
        reach &= {callee, *rollout.sizes.bytes}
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
) -> list[Price]:
    """`sharers` counts, for each function, the modules that may hold a copy of it."""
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

    reversed_rows: dict[str, list[int]] = defaultdict(list)
    for row in np.flatnonzero(trial.decisions != (trial.margins > 0)).tolist():
        reversed_rows[trial.sites.callee[row]].append(row)
    before, after, graph = base.sizes.bytes, trial.sizes.bytes, CallGraph(base, trial)
    changed = {name for name in before.keys() | after.keys() if before[name] != after[name]}
    come_or_gone = before.keys() ^ after.keys()
    effects = {}
    for callee, rows in reversed_rows.items():
        holders = graph.holders(trial.sites.caller[row] for row in rows)
        effects[callee] = (holders & changed) | (graph.callees(holders) & come_or_gone)
    own = reversed_rows.keys()
    effects = {
        callee: {n for n in names if n == callee or n not in own or n not in come_or_gone}
        for callee, names in effects.items()
    }
    claims = Counter(name for names in effects.values() for name in names)
    shared = base.sizes.shared | trial.sizes.shared
    prices = []
    for callee, rows in reversed_rows.items():
        if any(claims[name] > 1 for name in effects[callee]) or len(set(trial.decisions[rows])) > 1:
            continue  # There is no telling whose doing it was.
        growth = sum(
            (after[n] - before[n]) / (sharers.get(n, 1) if n in shared else 1)
            for n in effects[callee]
        )
        gain = (-growth if trial.decisions[rows[0]] else growth) / len(rows)
        prices += [
            Price(
                base.module,
                trial.sites.caller[row],
                callee,
                trial.features[row],
                trial.heuristic[row],
                trial.decisions[row],
                len(rows),
                gain,
            )
            for row in rows
        ]
    return prices
