"""Choose the reversals that are likeliest to make a module smaller."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from mlgoscope.headroom_search.worth import Worth
from mlgoscope.pricing.credit import CallGraph
from mlgoscope.pricing.planning import Candidate, Experiment, Plan, Planner, apart
from mlgoscope.pricing.rollouts import Rollout

_LAST_CALL_BONUS = 15_000
_BODY_COST = 100
"""What a function costs for being one, as LLVM counts: its prologue and its unwind entry."""
_SECONDS_A_ROW, _SECONDS_TO_START = 3e-4, 0.1
_FADING = 0.7
_CERTAIN = 30
_WORN_OUT = 2
"""A reversal that has failed so often is tried together with a neighbour."""


@dataclass
class _Record:
    """How one module's compiles have gone lately."""

    seconds: float
    gained: float = 0
    promised: float = 0
    rollout: Rollout | None = None
    candidates: dict[Hashable, Candidate] = field(default_factory=dict)
    """Those of that rollout."""
    chances: dict[Hashable, float] = field(default_factory=dict)
    deferred: set[Hashable] = field(default_factory=set)
    """Those that paid, but had to make way for a better one."""


class GainPlanner(Planner):
    """Cheap callees go first, and compiles go to the modules that have lately gained most."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()
        self._rng = rng
        self._records: dict[str, _Record] = {}
        self.worths: Mapping[str, Worth] = {}

    def effort(self, module: str, rollout: Rollout) -> float:
        return self._record(module, rollout).seconds

    def proposal(self, module: str, rollout: Rollout) -> tuple[float, Plan]:
        record, tried = self._record(module, rollout), self.tried[module]
        candidates = list(record.candidates.values())
        chances = {
            name: (_CERTAIN if name in record.deferred else chance) / (1 + tried[name]) ** 2
            for name, chance in record.chances.items()
        }
        room = np.sqrt([len(each.changes) for each in candidates])
        order = np.argsort(self._rng.exponential(room / list(chances.values())))
        plan = apart(candidates[place] for place in order)
        promise = sum(min(1, chances[name]) for name in plan)
        plan |= self._partners(record, [name for name in plan if tried[name] >= _WORN_OUT])
        return promise * (record.gained + 20) / (record.promised + 10), plan

    def combination(self, module: str, winners: Iterable[Plan]) -> Plan:
        """As many of these as touch different functions. The others are tried again soon."""
        candidates, combined = self._records[module].candidates, dict[Hashable, Experiment]()
        groups = []
        for number, plan in enumerate(winners := list(winners)):
            own = [candidates[name] for name in plan]
            changes = frozenset[str]().union(*(each.changes for each in own))
            needs = frozenset[str]().union(*(each.needs for each in own))
            groups.append(Candidate(number, own[0].experiment, changes, needs))
        taken = apart(groups)
        for number, plan in enumerate(winners):
            if number in taken:
                combined |= plan
            else:
                self._records[module].deferred.update(plan)
                for name in plan:
                    del self.tried[module][name]
        return combined

    def note(self, module: str, plan: Plan, seconds: float, gained: float) -> None:
        record = self._records[module]
        record.seconds = seconds
        record.deferred -= plan.keys()
        record.gained = _FADING * record.gained + gained
        record.promised = _FADING * record.promised + sum(
            min(1, record.chances[name]) / max(1, self.tried[module][name]) ** 2 for name in plan
        )

    def _partners(self, record: _Record, names: list[Hashable]) -> Plan:
        """Some reversals pay only together with another in the same function."""
        found: Plan = {}
        everything = list(record.candidates.values())
        for name in names:
            own = record.candidates[name]
            tries = self._rng.integers(len(everything), size=20)
            near = [
                everything[n] for n in tries if everything[n].changes & (own.changes | own.needs)
            ]
            found |= {x.name: x.experiment for x in near[: self._rng.integers(3)]}
        return found

    def _record(self, module: str, rollout: Rollout) -> _Record:
        seconds = _SECONDS_TO_START + _SECONDS_A_ROW * len(rollout.rows)
        record = self._records.setdefault(module, _Record(seconds))
        if record.rollout is not rollout:
            found = list(_candidates(rollout, self.worths[module]))
            record.candidates = {each.name: each for each, _ in found}
            record.chances = {each.name: chance for each, chance in found}
            record.rollout = rollout
        return record


def _candidates(rollout: Rollout, worth: Worth) -> Iterator[tuple[Candidate, float]]:
    """Each with a guess at its chance. Reversing all its calls can delete or revive a callee."""
    graph, alive, inlined = CallGraph(rollout), rollout.sizes.bytes, rollout.decisions
    holders = {caller: frozenset(graph.holders([caller])) for caller in set(rollout.callers)}
    copies = {
        name: sum(f in alive and worth.counts(f) for f in own) for name, own in holders.items()
    }
    bonus = _LAST_CALL_BONUS * (rollout.rows["last_call_to_static_bonus"].to_numpy() > 0)
    costs = (rollout.rows["cost_estimate"].to_numpy() + bonus).clip(0).tolist()
    users = rollout.rows["callee_users"].tolist()

    def whole(callee: str, rows: list[int], answer: bool) -> Candidate:
        changes = frozenset([callee]).union(*(holders[rollout.callers[row]] for row in rows))
        return Candidate((callee, answer), Experiment(tuple(rows), answer, True), changes)

    for callee, rows in rollout.sites.items():
        if not callee:  # The compiler did not name it, so no exception could.
            continue
        # What inlining them all adds to the callers, less what deleting the callee saves.
        growth = sum(costs[row] * copies[rollout.callers[row]] for row in rows)
        growth -= costs[rows[0]] + _BODY_COST
        if callee not in alive:
            if any(copies[rollout.callers[row]] and inlined[row] for row in rows):
                is_slight = not any(costs[row] for row in rows)
                chance = 1 if growth > 0 else 0.02 if is_slight else 0.1
                yield whole(callee, rows, False), chance
            continue
        kept = [row for row in rows if not inlined[row] and rollout.callers[row] in alive]
        if kept and (callee in rollout.sizes.shared or users[rows[-1]] <= len(kept)):
            yield whole(callee, rows, True), 2 / (1 + max(growth, 0) / 200) ** 2
        for row in (row for row in rows if copies[rollout.callers[row]]):
            cost, caller = costs[row], rollout.callers[row]
            chance = min(1, 0.03 + cost / 20) if inlined[row] else 1 / (1 + cost / 25) ** 2
            experiment = Experiment((row,), not inlined[row], False)
            name = rollout.calls[row], not inlined[row]
            yield Candidate(name, experiment, holders[caller], frozenset([callee])), chance
