"""Choose the decisions that have most to teach a network."""

from collections import Counter
from collections.abc import Hashable, Iterable
from operator import itemgetter

import numpy as np

from mlgoscope.pricing.credit import CallGraph
from mlgoscope.pricing.planning import Candidate, Experiment, Plan, Planner, apart
from mlgoscope.pricing.rollouts import Rollout

_WRAPPERS = 0.03
"""Most calls are to wrappers, which all agree to inline. Each call gives its wrapper this chance
of being tried. More would crowd out the decisions that are in doubt."""

_HASTE = 10
"""How much sooner a departure from the heuristic is checked. Every loss comes from one."""

_TOGETHER = 0.7
"""How often all of a callee's sites are reversed together. Only that can delete it."""


class LessonPlanner(Planner):
    """Plans one experiment for each callee, and prefers those that were seldom tried."""

    def __init__(self, priced: Iterable[tuple[str, str]], rng: np.random.Generator) -> None:
        """`priced` are the modules and callees that have a price already."""
        super().__init__()
        self._rng = rng
        for module, callee in priced:
            self.tried[module][callee] = 1

    def proposal(self, module: str, rollout: Rollout) -> tuple[float, Plan]:
        tried = self.tried[module]
        plan = _planned(rollout, tried, self._rng)
        return sum(len(plan[each].rows) ** 0.5 / (1 + tried[each]) ** 2 for each in plan), plan


def _planned(rollout: Rollout, tried: Counter[Hashable], rng: np.random.Generator) -> Plan:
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
            candidate = Candidate(callee, experiment, frozenset(resized | {callee}))
            queue.append((rng.exponential(delay), candidate))
    return apart(candidate for _, candidate in sorted(queue, key=itemgetter(0)))
