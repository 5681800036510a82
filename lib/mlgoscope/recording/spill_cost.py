"""What a register allocation policy costs in spills, reloads and copies: the figure that judges it.

The allocator reports each function's cost for one call. A profile says how many calls there are.
Without one, a sum would belong to a few deep loops that may never run, so the figure is then the
geometric mean of the functions' ratios.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import NamedTuple

import pandas as pd

from mlgoscope.core.errors import counted
from mlgoscope.core.names import demangled
from mlgoscope.core.numbers import percent_text
from mlgoscope.corpus.recording_format import ModuleRecord
from mlgoscope.recording.kept_functions import KeptFunctions, Place
from mlgoscope.recording.target_change import growth

CAVEAT = (
    "Spill cost counts the spills, reloads and copies in one call of a function, each weighted by"
    " how often its block is expected to run. It estimates run time, and does not measure it."
)


class FunctionCost(NamedTuple):
    """One function's cost for one call, on both sides."""

    module: str
    symbol: str
    heuristic: float
    policy: float
    calls: int | None
    """By the profile, if it knows the function."""
    decisions: int

    @property
    def place(self) -> Place:
        return self.module, self.symbol


@dataclass(frozen=True, repr=False)
class SpillCost:
    """Some functions' spill cost, plainly built and as decided.

    Attributes:
        heuristic, policy: The sums. With a profile, each function counts as often as it was called.
        percent: The change that a policy is judged by.
        better, worse: How many of the functions that asked the policy cost less, and more.
    """

    functions: Sequence[FunctionCost]
    is_profiled: bool = False

    @classmethod
    def of(cls, records: Iterable[ModuleRecord]) -> "SpillCost":
        functions = [each for record in records for each in _functions_of(record)]
        return cls(functions, any(each.calls is not None for each in functions))

    @classmethod
    def together(cls, parts: Sequence["SpillCost"]) -> "SpillCost":
        """Counts of calls weigh the functions only if every part has them."""
        functions = [each for part in parts for each in part.functions]
        return cls(functions, all(part.is_profiled for part in parts))

    def within(self, modules: Collection[str]) -> "SpillCost":
        return replace(self, functions=[f for f in self.functions if f.module in modules])

    def at(self, places: Collection[Place]) -> "SpillCost":
        return replace(self, functions=[each for each in self.functions if each.place in places])

    def shipped(self, kept: KeptFunctions) -> "SpillCost":
        """Of all the targets. A function in several counts once, unless its copies differ."""
        if not kept.by_target:
            return self.at(kept.unlinked)
        firsts: dict[object, FunctionCost] = {}
        for each in self.at({p for places in kept.by_target.values() for p in places}).functions:
            firsts.setdefault((kept.sources.get(each.place), each.symbol, each.heuristic), each)
        return replace(self, functions=list(firsts.values()))

    def prefixed(self, prefix: str) -> "SpillCost":
        named = [each._replace(module=prefix + each.module) for each in self.functions]
        return replace(self, functions=named)

    def against(self, other: "SpillCost") -> "SpillCost":
        """With another policy on the same build in the heuristic's place."""
        ours, theirs = ({f.place: f for f in s.functions} for s in (self, other))
        functions = []
        for place, known in (theirs | ours).items():
            absent = known._replace(policy=0, decisions=0)
            own, base = ours.get(place, absent), theirs.get(place, absent)
            decisions = max(own.decisions, base.decisions)
            functions.append(own._replace(heuristic=base.policy, decisions=decisions))
        return SpillCost(functions, self.is_profiled or other.is_profiled)

    def weight(self, function: FunctionCost) -> int:
        return (function.calls or 0) if self.is_profiled else 1

    @property
    def heuristic(self) -> float:
        return math.fsum(self.weight(each) * each.heuristic for each in self.functions)

    @property
    def policy(self) -> float:
        return math.fsum(self.weight(each) * each.policy for each in self.functions)

    @property
    def asking(self) -> list[FunctionCost]:
        return [each for each in self.functions if each.decisions]

    @property
    def better(self) -> int:
        return sum(each.policy < each.heuristic for each in self.asking)

    @property
    def worse(self) -> int:
        return sum(each.policy > each.heuristic for each in self.asking)

    @property
    def percent(self) -> float:
        if self.is_profiled:
            return 100 * growth(self.heuristic, self.policy)
        # One more on both sides keeps a cost near 0 from deciding the mean.
        ratios = [(each.policy + 1) / (each.heuristic + 1) for each in self.asking]
        return 100 * (geometric_mean(ratios or [1]) - 1)

    @property
    def method(self) -> str:
        if self.is_profiled:
            return "weighted by the profile"
        return f"as the geometric mean of the {counted(len(self.asking), 'function')} that asked"

    @property
    def tally(self) -> str:
        return f"{self.better:,} got better and {self.worse:,} worse"

    def to_frame(self) -> pd.DataFrame:
        """A row for each function, those that lost most first."""
        frame = pd.DataFrame(self.functions, columns=FunctionCost._fields)
        weights = [self.weight(each) for each in self.functions]
        before, after = (frame[side].astype(float) * weights for side in ("heuristic", "policy"))
        table = frame[["module", "symbol"]].assign(
            function=frame["symbol"].map(demangled),
            heuristic_cost=before,
            policy_cost=after,
            cost_change=after - before,
            decisions=frame["decisions"],
        )
        if self.is_profiled:
            table["calls"] = weights
        return table.sort_values("cost_change", ascending=False, kind="stable", ignore_index=True)

    def to_dict(self) -> dict[str, object]:
        return {
            "heuristic": self.heuristic,
            "policy": self.policy,
            "percent": self.percent,
            "profiled": self.is_profiled,
            "functions": len(self.asking),
            "better": self.better,
            "worse": self.worse,
        }

    def __repr__(self) -> str:
        return f"{percent_text(self.percent / 100, 2)}, {self.method}; {self.tally}"


def _functions_of(record: ModuleRecord) -> Iterator[FunctionCost]:
    before, after = record.heuristic.spill_costs, record.policy.spill_costs
    decisions: Counter[str] = Counter()
    for function, rows in record.asked:
        decisions[function] += rows
    for name in {**before, **after, **decisions}:
        costs = before.get(name, 0.0), after.get(name, 0.0)
        yield FunctionCost(record.module, name, *costs, record.calls.get(name), decisions[name])
