"""Choose the decisions to price: which to reverse in one compile, and which module to compile."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from mlgoscope.tuning.inlining.credit import CallGraph
from mlgoscope.tuning.inlining.rollouts import Rollout

_WRAPPERS = 0.03
"""Most calls are to wrappers, which all agree to inline. Each call gives its wrapper this chance
of being tried. More would crowd out the decisions that are in doubt."""

_HASTE = 10
"""How much sooner a departure from the heuristic is checked. Every loss comes from one."""

_TOGETHER = 0.7
"""How often all of a callee's sites are reversed together. Only that can delete it."""

_START_UP = 200
"""A compile takes about as long as its decisions do, and this many more."""


@dataclass(frozen=True)
class Experiment:
    """Rows of a rollout, and the answer to give them in place of the network's."""

    rows: tuple[int, ...]
    answer: bool
    is_whole_callee: bool


Plan = dict[str, Experiment]
"""What one compile reverses, by callee."""


class Planner:
    """Chooses each round's experiments, and counts how often each callee was tried."""

    def __init__(self, priced: Iterable[tuple[str, str]], rng: np.random.Generator) -> None:
        """`priced` are the modules and callees that have a price already."""
        self._rng = rng
        self._tried: dict[str, Counter[str]] = defaultdict(Counter)
        for module, callee in priced:
            self._tried[module][callee] = 1

    def plans(self, rollouts: Mapping[str, Rollout], passes: int) -> Iterator[tuple[str, Plan]]:
        """As much work as compiling each module `passes` times, where it has most to teach."""
        budget = passes * sum(map(_effort, rollouts.values()))
        queue = sorted(self._next(module, rollout) for module, rollout in rollouts.items())
        while queue and budget > 0:
            _, module, plan = heapq.heappop(queue)
            budget -= _effort(rollouts[module])
            self._tried[module].update(plan.keys())
            heapq.heappush(queue, self._next(module, rollouts[module]))
            if plan:
                yield module, plan

    def _next(self, module: str, rollout: Rollout) -> tuple[float, str, Plan]:
        tried = self._tried[module]
        plan = _planned(rollout, tried, self._rng)
        news = sum(len(plan[callee].rows) ** 0.5 / (1 + tried[callee]) ** 2 for callee in plan)
        return -news / _effort(rollout), module, plan


def _effort(rollout: Rollout) -> int:
    return _START_UP + len(rollout.rows)


def _planned(rollout: Rollout, tried: Counter[str], rng: np.random.Generator) -> Plan:
    """As many experiments as touch different functions.

    Those come first that are in doubt, seldom tried, of many sites, and in the way of few others.
    """
    callers, graph = rollout.callers, CallGraph(rollout)
    queue = []
    for callee, rows in rollout.sites.items():
        # Keeping one call of a deleted callee brings it back, and shows no more than that.
        is_deleted = callee not in rollout.sizes.bytes and rollout.decisions[rows].all()
        row = int(rng.choice(rows))
        together = len(rows) > 1 and bool(is_deleted or rng.random() < _TOGETHER)
        is_agreed = rollout.decisions[row] and rollout.heuristic[row]
        if not callee or (is_agreed and rng.random() > _WRAPPERS * len(rows)):
            continue
        experiment = Experiment(
            tuple(rows if together else [row]), not rollout.decisions[row], together
        )
        resized = (
            graph.holders(callers[each] for each in experiment.rows) & rollout.sizes.bytes.keys()
        )
        if resized:  # Otherwise the code is dropped, and either answer costs nothing.
            delay = (1 + abs(rollout.margins[row])) * (1 + tried[callee]) ** 2
            delay *= len(resized) / len(experiment.rows)
            if rollout.decisions[row] != rollout.heuristic[row]:
                delay /= _HASTE
            queue.append((rng.exponential(delay), callee, resized | {callee}, experiment))
    touched: set[str] = set()
    plan = {}
    for _, callee, reach, experiment in sorted(queue):
        if reach.isdisjoint(touched):
            touched |= reach
            plan[callee] = experiment
    return plan
