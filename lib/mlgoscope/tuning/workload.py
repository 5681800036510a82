"""The builds that a policy is tuned on, and the workers that compile them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from mlgoscope.corpus.recording_format import Failed
from mlgoscope.models.model import Model
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.objects import Object
from mlgoscope.toolchain.builds import Build
from mlgoscope.tuning.measuring import Gauge, Measured
from mlgoscope.tuning.network import Network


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
        self.workers, self.jobs = workers, workers.count
        self.advisor = builds[0].advisor
        folders = [build.modules[0].directory.name for build in builds]
        self._gauges = []
        for place, (build, folder) in enumerate(zip(builds, folders, strict=True), 1):
            prefix = (
                f"{folder if folders.count(folder) == 1 else place}/" if len(builds) > 1 else ""
            )
            self._gauges.append(Gauge(build, prefix, workers))

    @property
    def modules(self) -> dict[str, Member]:
        """Those that have been compiled, and that a measured target holds."""
        return {name: Member(job, g) for g in self._gauges for name, job in g.jobs.items()}

    @property
    def inputs(self) -> BuildInputs:
        return BuildInputs.together(gauge.first.inputs for gauge in self._gauges)

    @property
    def heuristic_bytes(self) -> int:
        return sum(gauge.heuristic_bytes for gauge in self._gauges)

    def compiled(self, policy: Model | None, remember: bool = True) -> Measured:
        """All the builds, in full. It must be called once before anything else is measured."""
        return Measured.together([gauge.compiled(policy, remember) for gauge in self._gauges])

    def measured(self, network: Network, decided: Mapping[str, Object | Failed]) -> Measured:
        return Measured.together([gauge.of_round(network, decided) for gauge in self._gauges])

    def grown(self, measured: Measured, share: float) -> set[str]:
        """The modules of the targets that are larger than the plain build's by more than this."""
        larger = {
            each.name
            for each in measured.targets
            if (each.policy_bytes or 0) > (1 + share) * (each.heuristic_bytes or 0)
        }
        return {name for gauge in self._gauges for name in gauge.modules_of(larger)}

    def size_apart(self, objects: Mapping[str, bytes], names: Collection[str]) -> int:
        """That of some modules, linked by themselves."""
        return sum(gauge.size_apart(objects, names) for gauge in self._gauges)
