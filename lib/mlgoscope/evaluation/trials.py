"""One policy on one build, against the plain build or against another policy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from mlgoscope.core.errors import listing
from mlgoscope.evaluation.run_times import RunTime
from mlgoscope.recording import changes
from mlgoscope.recording.changes import FrameChanges, with_costs
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.spill_cost import SpillCost
from mlgoscope.recording.split import Split
from mlgoscope.recording.target_change import TargetChange, growth
from mlgoscope.toolchain.process import gist

MOVERS = 10


@dataclass(frozen=True, eq=False)
class Trial:
    """What one policy did to one build."""

    policy: str
    build: str
    baseline_bytes: int
    policy_bytes: int
    targets: list[TargetChange]
    harms: list[str]
    unchecked: list[str]
    """The build's limits that could not be checked, and so do not pass."""
    lacks_lto: bool
    spill_cost: SpillCost | None
    target_costs: dict[str, SpillCost]
    """The spill cost of the functions that each measured target keeps."""
    failed: list[str]
    """The modules that do not compile even plainly, and are left out."""
    mostly_failed: bool
    modules: pd.DataFrame
    functions: pd.DataFrame
    frames: FrameChanges
    compiler_note: str
    run: RunTime | None = None

    @property
    def percent(self) -> float | None:
        """None if no target was measured: a sum of objects can have the wrong sign."""
        return 100 * growth(self.baseline_bytes, self.policy_bytes) if self.is_linked else None

    @property
    def split(self) -> Split:
        return Split(self.targets)

    @property
    def cost_percent(self) -> float | None:
        """The change in what the advisor is judged by."""
        return self.spill_cost.percent if self.spill_cost and self.is_linked else self.percent

    def cost_percent_of(self, target: TargetChange) -> float | None:
        if target.percent is None or not self.spill_cost:
            return target.percent
        return self.target_costs[target.name].percent

    @property
    def failure(self) -> str | None:
        """What it does that no figure can make up for."""
        if self.harms:
            return f"{self.policy} breaks the build: {self.harms[0]}"
        if self.run and not self.run.ok:
            return f"{self.policy} breaks the program: {self.run}"
        return None

    @property
    def is_linked(self) -> bool:
        """False if no target has both sizes, so that the trial's are sums of objects."""
        return any(target.percent is not None for target in self.targets)

    @property
    def place(self) -> str:
        return f"{self.policy} on {self.build}"

    def caveats(self) -> Iterator[str]:
        yield from (f"{self.place}: {cause}." for cause in self.unchecked)
        if self.failed:
            yield f"{self.place} leaves out {listing(self.failed)}, which failed."
        if not self.is_linked:
            yield f"{self.place} has no measured target, so its sizes are sums of objects."
        elif missing := [target.name for target in self.targets if target.percent is None]:
            yield f"The sum for {self.place} leaves out {listing(missing)}: not measured."

    def objections(self, most_percent: float | None) -> Iterator[str]:
        """Harm fails it always. With a threshold, so does any size that is not the shipped one."""
        for cause in self.harms:
            yield f"{self.policy} breaks {self.build}: {cause}"
        yield from (f"{self.place}: {cause}." for cause in self.unchecked)
        if self.run and not (self.run.ok or self.harms):
            yield f"{self.place}: {self.run}."
        if self.mostly_failed and not self.harms:
            yield f"{self.place}: most files did not compile."
        if most_percent is None:
            return
        if self.lacks_lto:
            yield f"{self.place} was measured without the build's LTO, so no size is the real one."
        for target in self.targets:
            if target.baseline_bytes is None:
                yield (
                    f"{self.place}: {target.name} has no linked size to hold against the"
                    f" threshold. {gist(target.problem or '')}"
                )
            elif (percent := self.cost_percent_of(target)) is not None and percent > most_percent:
                what = f"the spill cost of {target.name}" if self.spill_cost else target.name
                yield f"{self.place}: {what} is {percent:+z.2f}%, above {most_percent:+g}%."

    def to_dict(self) -> dict[str, object]:
        return {
            "policy": self.policy,
            "build": self.build,
            "baseline_bytes": self.baseline_bytes,
            "policy_bytes": self.policy_bytes,
            "percent": self.percent,
            "linked": self.is_linked,
            "targets": list(map(self._target_dict, self.targets)),
            "harms": self.harms,
            "unchecked": self.unchecked,
            "spill_cost": self.spill_cost and self.spill_cost.to_dict(),
            "run": self.run and self.run.to_dict(),
            "failed": self.failed,
            "modules": self.modules.to_dict("records"),
            "functions": self.functions.to_dict("records"),
            "frames": self.frames.grown.head(MOVERS).to_dict("records"),
            "largest_frame": self.frames.largest,
        }

    def _target_dict(self, target: TargetChange) -> dict[str, object]:
        cost = self.target_costs.get(target.name)
        return target.to_dict("baseline") | {
            "percent": target.percent,
            "spill_cost": cost and cost.to_dict(),
        }


def trial_of(name: str, own: CompiledBuild, other: CompiledBuild | None) -> Trial:
    """Against the policy of another compile of the same build, or else against the plain one."""
    targets = own.measurement.targets
    if other:
        targets = list(map(TargetChange.against, targets, other.measurement.targets))
    spill_cost, target_costs = own.spill_cost, own.target_costs
    if spill_cost and other and other.spill_cost:
        spill_cost, theirs = spill_cost.against(other.spill_cost), other.target_costs
        target_costs = {
            n: cost.against(theirs[n]) for n, cost in target_costs.items() if n in theirs
        }

    def movers(table: Callable[[CompiledBuild], pd.DataFrame], key: str) -> pd.DataFrame:
        decided = table(own).groupby(key)
        base = table(other).groupby(key)["policy_bytes"] if other else decided["heuristic_bytes"]
        sizes = {"baseline_bytes": base.sum(), "policy_bytes": decided["policy_bytes"].sum()}
        frame = pd.DataFrame(sizes).fillna(0).astype(int)
        frame["change"] = frame["policy_bytes"] - frame["baseline_bytes"]
        frame, change = frame.reset_index(), "change"
        if spill_cost:
            frame, change = with_costs(frame, spill_cost, [key]), "cost_change"
        moved = frame[frame[change] != 0].sort_values(change, key=abs, ascending=False)
        return moved.head(MOVERS).reset_index(drop=True)

    if linked := [target for target in targets if target.percent is not None]:
        before = sum(target.baseline_bytes or 0 for target in linked)
        after = sum(target.policy_bytes or 0 for target in linked)
    else:
        before = other.totals["policy_bytes"] if other else own.totals["heuristic_bytes"]
        after = own.totals["policy_bytes"]
    return Trial(
        name,
        own.build.name,
        before,
        after,
        targets,
        [harm.cause for harm in own.measurement.harms],
        own.measurement.unchecked,
        own.build.lacks_lto,
        spill_cost,
        target_costs,
        [each.module for each in own.failed if not each.by_policy],
        own.mostly_failed,
        movers(changes.of_modules, "module"),
        movers(changes.of_linked_functions if linked else changes.of_functions, "function"),
        FrameChanges.of(own),
        own.build.compiler_note,
    )
