"""One policy on one build, against the plain build or against another policy."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace

import pandas as pd

from mlgoscope.core.errors import listing
from mlgoscope.recording.recording import Recording, SpillCost
from mlgoscope.recording.targets import TargetChange, growth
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
    lacks_lto: bool
    spill_cost: SpillCost | None
    failed: list[str]
    """The modules that do not compile even plainly, and are left out."""
    mostly_failed: bool
    modules: pd.DataFrame
    functions: pd.DataFrame
    frames: pd.DataFrame
    largest_frame: dict[str, object] | None

    @property
    def percent(self) -> float:
        return 100 * growth(self.baseline_bytes, self.policy_bytes)

    @property
    def is_linked(self) -> bool:
        """False if no target has both sizes, so that the trial's are sums of objects."""
        return any(target.percent is not None for target in self.targets)

    @property
    def place(self) -> str:
        return f"{self.policy} on {self.build}"

    def caveats(self) -> Iterator[str]:
        if self.failed:
            yield f"{self.place} leaves out {listing(self.failed)}, which failed."
        if not self.is_linked:
            yield f"{self.place} did not link, so its sizes are sums of objects."
        elif missing := [target.name for target in self.targets if target.percent is None]:
            yield f"The sum for {self.place} leaves out {listing(missing)}, which did not link."

    def objections(self, most_percent: float | None) -> Iterator[str]:
        """Harm fails it always. With a threshold, so does any size that is not the shipped one."""
        for cause in self.harms:
            yield f"{self.policy} breaks {self.build}: {cause}"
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
            elif target.percent is not None and target.percent > most_percent:
                change = f"{target.percent:+z.2f}%, above {most_percent:+g}%"
                yield f"{self.place}: {target.name} is {change}."

    def to_dict(self) -> dict[str, object]:
        return {
            "policy": self.policy,
            "build": self.build,
            "baseline_bytes": self.baseline_bytes,
            "policy_bytes": self.policy_bytes,
            "percent": self.percent,
            "linked": self.is_linked,
            "targets": [asdict(target) | {"percent": target.percent} for target in self.targets],
            "harms": self.harms,
            "spill_cost": self.spill_cost and vars(self.spill_cost),
            "failed": self.failed,
            "modules": self.modules.to_dict("records"),
            "functions": self.functions.to_dict("records"),
            "frames": self.frames.to_dict("records"),
            "largest_frame": self.largest_frame,
        }


def trial_of(name: str, own: Recording, other: Recording | None) -> Trial:
    """Against the policy of another recording of the same build, or else against the plain one."""
    baselines = other.targets if other else [None for _ in own.targets]
    targets = list(map(TargetChange.of, own.targets, baselines))
    spill_cost = own.spill_cost
    if spill_cost and other and other.spill_cost:
        spill_cost = replace(spill_cost, heuristic=other.spill_cost.policy)

    def movers(table: Callable[[Recording], pd.DataFrame], key: str) -> pd.DataFrame:
        decided = table(own).groupby(key)
        base = table(other).groupby(key)["policy_bytes"] if other else decided["heuristic_bytes"]
        sizes = {"baseline_bytes": base.sum(), "policy_bytes": decided["policy_bytes"].sum()}
        frame = pd.DataFrame(sizes).fillna(0).astype(int)
        frame["change"] = frame["policy_bytes"] - frame["baseline_bytes"]
        moved = frame[frame["change"] != 0].sort_values("change", key=abs, ascending=False)
        return moved.head(MOVERS).reset_index()

    if linked := [target for target in targets if target.percent is not None]:
        before = sum(target.baseline_bytes or 0 for target in linked)
        after = sum(target.policy_bytes or 0 for target in linked)
    else:
        before, after = other.policy_bytes if other else own.heuristic_bytes, own.policy_bytes
    return Trial(
        name,
        own.build.name,
        before,
        after,
        targets,
        own.harms,
        own.build.lacks_lto,
        spill_cost,
        [module for module in own.failures if module not in own.objects.broken],
        own.mostly_failed,
        movers(Recording.sizes, "module"),
        movers(Recording.linked_functions if linked else Recording.functions, "function"),
        own.frames().head(MOVERS),
        own.largest_frame,
    )
