"""The builds that an inliner is tuned on: compile them under a network, link them, price them."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import pandas as pd

from mlgoscope.advisors import INLINER
from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.models.model import Model
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.folder import RecordingFolder
from mlgoscope.recording.jobs import CompileInputs, Job
from mlgoscope.recording.recorder import record_build
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.linking import default_linker
from mlgoscope.tuning.inliner import Inliner
from mlgoscope.tuning.planning import Plan
from mlgoscope.tuning.pricing import priced
from mlgoscope.tuning.rollouts import Rollout, numbers, roll_out

T = TypeVar("T")
Objects = Mapping[str, bytes]
"""By the module's name."""


class OutOfTime(Exception):
    """The deadline came before every module had been compiled."""


@dataclass(frozen=True)
class Member:
    """A module of the workload, and the build that it belongs to."""

    job: Job
    build: Build


@dataclass(frozen=True)
class Compilation:
    """All the builds under one policy, or under the heuristic."""

    plain: Objects
    decided: Objects
    rows: dict[str, pd.DataFrame]


class Workload:
    """The modules of all the builds, under names that tell the builds apart."""

    def __init__(self, builds: Sequence[Build], workers: Workers) -> None:
        self._projects, self._workers = builds, workers
        self.jobs = workers.count
        self.compile_inputs: list[CompileInputs] = []
        self.modules = {
            self._name(build, module.name): Member(Job.of(build, module, None), build)
            for build in builds
            for module in build.modules
        }

    def compiled(self, policy: Model | None) -> Compilation:
        """A module that fails is left out from then on."""
        plain, decided, rows = {}, {}, {}
        for build in self._projects:
            with tempfile.TemporaryDirectory() as scratch:
                folder = RecordingFolder(Path(scratch))
                recording = record_build(build, policy, folder, self._workers, remember=True)
                if recording.link_problem:
                    raise MlgoscopeError(
                        f"Tuning goes by the linked size. {recording.link_problem}"
                    )
                warn_all(recording.warnings)
                self.compile_inputs += recording.compile_inputs
                for state in recording.modules:
                    name = self._name(build, state.module)
                    plain[name] = folder.object(state.module, "heuristic").read_bytes()
                    decided[name] = folder.object(state.module, "policy").read_bytes()
                    if state.rows:
                        log = folder.log_of(state.module)
                        rows[name] = pd.DataFrame(numbers(log.to_columns(log.specs)))
        self.modules = {name: module for name, module in self.modules.items() if name in plain}
        return Compilation(plain, decided, {n: rows[n] for n in rows if n in self.modules})

    def linked_size(self, objects: Objects, only: Collection[str] | None = None) -> int:
        """Each build is linked by itself. `only` some modules are linked keeping everything."""
        total = 0
        for build in self._projects:
            names = [name for name, module in self.modules.items() if module.build is build]
            linker = build.linker
            if only is not None:
                names = [name for name in names if name in only]
                linker = default_linker(build.clang_for(build.modules[0]))
            if names and linker:
                total += linker.size_of([objects[name] for name in names], functions=False).total
        return total

    def rolled_out(
        self, inliner: Inliner, names: Sequence[str], deadline: float
    ) -> dict[str, Rollout]:
        work = [(name, partial(roll_out, self.modules[name].job, inliner)) for name in names]
        rollouts = dict(self._run("Measuring", work, deadline))
        if len(rollouts) < len(work):
            raise OutOfTime
        return {name: rollouts[name] for name in names}

    def prices(
        self,
        inliner: Inliner,
        rollouts: Mapping[str, Rollout],
        plans: Iterable[tuple[str, Plan]],
        deadline: float,
    ) -> list[pd.DataFrame]:
        """As many as there is time for."""
        sharers: dict[Build, Counter[str]] = {build: Counter() for build in self._projects}
        for name, rollout in rollouts.items():
            sharers[self.modules[name].build].update({*rollout.callees, *rollout.sizes.shared})
        work = []
        for name, plan in plans:
            module, experiments = self.modules[name], list(plan.values())
            compile_and_price = partial(
                priced, module.job, inliner, rollouts[name], experiments, sharers[module.build]
            )
            work.append((name, compile_and_price))
        return [rows.assign(module=name) for name, rows in self._run("Pricing", work, deadline)]

    def _run(
        self, label: str, work: Sequence[tuple[str, Callable[[], T]]], deadline: float
    ) -> list[tuple[str, T]]:
        """In the order of the work, so that a seed gives the same rounds every time."""
        done = self._workers.results(label, [partial(_in_time, job, deadline) for _, job in work])
        return [
            (name, each) for (name, _), each in zip(work, done, strict=True) if each is not None
        ]

    def _name(self, build: Build, module: str) -> str:
        if len(self._projects) == 1:
            return module
        folders = [each.modules[0].directory.name for each in self._projects]
        place = self._projects.index(build)
        is_unique = folders.count(folders[place]) == 1
        return f"{folders[place] if is_unique else place + 1}/{module}"


def decided_rows(rollouts: Collection[Rollout]) -> pd.DataFrame:
    return pd.concat(
        [each.rows.assign(**{INLINER.decision_name: each.decisions}) for each in rollouts]
    )


def _in_time(job: Callable[[], T], deadline: float) -> T | None:
    """The deadline is by the calendar's clock, which a cluster's machines share."""
    return job() if time.time() < deadline else None
