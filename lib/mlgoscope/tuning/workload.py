"""The builds that an inliner is tuned on: compile them under a network, and price its decisions."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import pandas as pd

from mlgoscope.advisors import INLINER
from mlgoscope.models.model import Model
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.jobs import CompileInputs, Job
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.process import CompileError
from mlgoscope.tuning.inliner import Inliner
from mlgoscope.tuning.measuring import Gauge, Measured
from mlgoscope.tuning.planning import Plan
from mlgoscope.tuning.pricing import priced
from mlgoscope.tuning.rollouts import Rollout, roll_out

T = TypeVar("T")


class OutOfTime(Exception):
    """The deadline came before every module had been compiled."""


@dataclass(frozen=True)
class Member:
    """A module of the workload, without LTO, and the gauge of the build that it belongs to."""

    job: Job
    gauge: Gauge


class Workload:
    """The modules of all the builds, under names that tell the builds apart."""

    def __init__(self, builds: Sequence[Build], workers: Workers) -> None:
        self._workers, self.jobs = workers, workers.count
        folders = [build.modules[0].directory.name for build in builds]
        self._gauges = []
        for place, (build, folder) in enumerate(zip(builds, folders, strict=True), 1):
            prefix = (
                f"{folder if folders.count(folder) == 1 else place}/" if len(builds) > 1 else ""
            )
            self._gauges.append(Gauge(build, prefix, workers))
        self.modules = {
            gauge.prefix + module.name: Member(Job.of(gauge.searched, module, None), gauge)
            for gauge in self._gauges
            for module in gauge.searched.modules
        }

    @property
    def compile_inputs(self) -> list[CompileInputs]:
        return [each for gauge in self._gauges for each in gauge.compile_inputs]

    @property
    def heuristic_bytes(self) -> int:
        return sum(gauge.heuristic_bytes for gauge in self._gauges)

    def compiled(self, policy: Model | None) -> Measured:
        """All the builds, in full. It must be called once before anything else is measured."""
        return Measured.together([gauge.recorded(policy) for gauge in self._gauges])

    def measured(
        self, inliner: Inliner, rollouts: Mapping[str, Rollout], broken: Mapping[str, str]
    ) -> Measured:
        return Measured.together([g.of_round(inliner, rollouts, broken) for g in self._gauges])

    def size_apart(self, objects: Mapping[str, bytes], names: Collection[str]) -> int:
        """That of some modules, linked by themselves."""
        return sum(gauge.size_apart(objects, names) for gauge in self._gauges)

    def rolled_out(
        self, inliner: Inliner, names: Sequence[str], deadline: float
    ) -> tuple[dict[str, Rollout], dict[str, str]]:
        """Each module's rollout; and apart, the message for each that the network breaks."""
        work = [(name, partial(roll_out, self.modules[name].job, inliner)) for name in names]
        done = self._run("Measuring", work, deadline)
        if len(done) < len(work):
            raise OutOfTime
        return (
            {name: each for name, each in done if isinstance(each, Rollout)},
            {name: str(each) for name, each in done if isinstance(each, CompileError)},
        )

    def prices(
        self,
        inliner: Inliner,
        rollouts: Mapping[str, Rollout],
        plans: Iterable[tuple[str, Plan]],
        deadline: float,
    ) -> list[pd.DataFrame]:
        """As many as there is time for. A reversal that does not compile has no price."""
        sharers: dict[frozenset[str], Counter[str]] = {}
        work = []
        for name, plan in plans:
            member = self.modules[name]
            if (linked := member.gauge.linked_with(name)) not in sharers:
                holding = [rollouts[other] for other in linked & rollouts.keys()]
                sharers[linked] = Counter(f for r in holding for f in {*r.callees, *r.sizes.shared})
            experiments = list(plan.values())
            work.append(
                (
                    name,
                    partial(
                        priced, member.job, inliner, rollouts[name], experiments, sharers[linked]
                    ),
                )
            )
        done = self._run("Pricing", work, deadline)
        return [rows.assign(module=name) for name, rows in done if isinstance(rows, pd.DataFrame)]

    def _run(
        self, label: str, work: Sequence[tuple[str, Callable[[], T]]], deadline: float
    ) -> list[tuple[str, T | CompileError]]:
        """In the order of the work, so that a seed gives the same rounds every time."""
        done = self._workers.results(label, [partial(_in_time, job, deadline) for _, job in work])
        return [
            (name, each) for (name, _), each in zip(work, done, strict=True) if each is not None
        ]


def decided_rows(rollouts: Collection[Rollout]) -> list[pd.DataFrame]:
    return [each.rows.assign(**{INLINER.decision_name: each.decisions}) for each in rollouts]


def _in_time(job: Callable[[], T], deadline: float) -> T | CompileError | None:
    """The deadline is by the calendar's clock, which a cluster's machines share."""
    try:
        return job() if time.time() < deadline else None
    except CompileError as error:
        return error
