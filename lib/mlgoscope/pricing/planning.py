"""Choose the decisions to price: which to reverse in one compile, and which module to compile."""

import heapq
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from mlgoscope.pricing.rollouts import Rollout

_START_UP = 200
"""A compile takes about as long as its decisions do, and this many more."""


@dataclass(frozen=True)
class Experiment:
    """Rows of a rollout, all of one callee, and the answer to give them instead."""

    rows: tuple[int, ...]
    answer: bool
    is_whole_callee: bool


Plan = dict[Hashable, Experiment]
"""What one compile reverses, each under a name by which its tries are counted."""


@dataclass(frozen=True)
class Candidate:
    """An experiment that a plan may take."""

    name: Hashable
    experiment: Experiment
    changes: frozenset[str]
    """The functions that it may resize."""
    needs: frozenset[str] = frozenset()
    """Those that must stay as they are, for its result to be its own."""


class Planner(ABC):
    """Spreads compiles over the modules, and counts how often each experiment was tried."""

    def __init__(self) -> None:
        self.tried: dict[str, Counter[Hashable]] = defaultdict(Counter)

    @abstractmethod
    def proposal(self, module: str, rollout: Rollout) -> tuple[float, Plan]:
        """The module's next compile, after how much it promises."""

    def effort(self, module: str, rollout: Rollout) -> float:
        return _START_UP + len(rollout.rows)

    def plans(self, rollouts: Mapping[str, Rollout], passes: float) -> Iterator[tuple[str, Plan]]:
        """As much work as compiling each module `passes` times, where it promises most."""

        def next_of(module: str) -> tuple[float, str, Plan]:
            promise, plan = self.proposal(module, rollouts[module])
            return -promise / efforts[module], module, plan

        efforts = {module: self.effort(module, each) for module, each in rollouts.items()}
        budget, queue = passes * sum(efforts.values()), sorted(map(next_of, rollouts))
        while queue and budget > 0:
            _, module, plan = heapq.heappop(queue)
            budget -= efforts[module]
            self.tried[module].update(plan.keys())
            heapq.heappush(queue, next_of(module))
            if plan:
                yield module, plan


def apart(candidates: Iterable[Candidate]) -> Plan:
    """As many as touch different functions. The first have the first choice."""
    changed: set[str] = set()
    needed: set[str] = set()
    plan: Plan = {}
    for each in candidates:
        is_free = each.changes.isdisjoint(changed) and each.changes.isdisjoint(needed)
        if is_free and each.needs.isdisjoint(changed):
            changed |= each.changes
            needed |= each.needs
            plan[each.name] = each.experiment
    return plan
