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
from mlgoscope.compiler.executors import Workers
from mlgoscope.compiler.folders import RecordingFolder
from mlgoscope.compiler.jobs import Ingredients, Job
from mlgoscope.compiler.linking import Linker, default_linker
from mlgoscope.compiler.projects import Project
from mlgoscope.compiler.recorder import record_project
from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.corpus.loading import read_corpus
from mlgoscope.models.model import Model
from mlgoscope.tuning.inliner import Inliner
from mlgoscope.tuning.planning import Plan
from mlgoscope.tuning.pricing import priced
from mlgoscope.tuning.rollouts import Rollout, numbers, roll_out

T = TypeVar("T")
Objects = Mapping[str, bytes]
"""By the module's name."""


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Module:
    job: Job
    project: Project


@dataclass(frozen=True)
class Compilation:
    """All the builds under one policy, or under the heuristic."""

    plain: Objects
    decided: Objects
    rows: dict[str, pd.DataFrame]


class Workload:
    def __init__(self, projects: Sequence[Project], workers: Workers) -> None:
        self._projects, self._workers = projects, workers
        self.jobs = workers.count
        self.ingredients: list[Ingredients] = []
        self.modules = {
            self._name(project, unit.module): Module(Job.of(project, unit, None), project)
            for project in projects
            for unit in project.units
        }

    def compiled(self, policy: Model | None) -> Compilation:
        """A module that fails is left out from then on."""
        plain, decided, rows = {}, {}, {}
        for project in self._projects:
            with tempfile.TemporaryDirectory() as scratch:
                folder = RecordingFolder(Path(scratch))
                recording = record_project(project, policy, folder, self._workers, remember=True)
                if recording.link_problem:
                    raise MlgoscopeError(
                        f"Tuning goes by the linked size. {recording.link_problem}"
                    )
                warn_all(recording.warnings)
                self.ingredients += recording.ingredients
                for state in recording.modules:
                    name = self._name(project, state.module)
                    plain[name] = folder.object(state.module, "heuristic").read_bytes()
                    decided[name] = folder.object(state.module, "policy").read_bytes()
                    if state.rows:
                        log = read_corpus([folder.file(state.module, ".log")])
                        rows[name] = pd.DataFrame(numbers(log.to_columns(log.specs)))
        self.modules = {name: module for name, module in self.modules.items() if name in plain}
        return Compilation(plain, decided, {n: rows[n] for n in rows if n in self.modules})

    def linked_size(self, objects: Objects, only: Collection[str] | None = None) -> int:
        """Each build is linked by itself. `only` some modules are linked keeping everything."""
        total = 0
        for project in self._projects:
            names = [name for name, module in self.modules.items() if module.project is project]
            linker = project.linker
            if only is not None:
                names = [name for name in names if name in only]
                linker = default_linker(project.clang_for(project.units[0]))
            if names and linker:
                total += _size(linker, [objects[name] for name in names])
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
        sharers: dict[Project, Counter[str]] = {project: Counter() for project in self._projects}
        for name, rollout in rollouts.items():
            sharers[self.modules[name].project].update({*rollout.callees, *rollout.sizes.shared})
        work = []
        for name, plan in plans:
            module, experiments = self.modules[name], list(plan.values())
            compile_and_price = partial(
                priced, module.job, inliner, rollouts[name], experiments, sharers[module.project]
            )
            work.append((name, compile_and_price))
        return [rows.assign(module=name) for name, rows in self._run("Pricing", work, deadline)]

    def _run(
        self, label: str, work: Sequence[tuple[str, Callable[[], T]]], deadline: float
    ) -> list[tuple[str, T]]:
        """In the order of the work, so that a seed gives the same rounds every time."""
        timed = [partial(_in_time, number, job, deadline) for number, (_, job) in enumerate(work)]
        done = dict(filter(None, self._workers.run(label, timed)))
        return [(work[number][0], done[number]) for number in sorted(done)]

    def _name(self, project: Project, module: str) -> str:
        if len(self._projects) == 1:
            return module
        folders = [each.units[0].directory.name for each in self._projects]
        place = self._projects.index(project)
        is_unique = folders.count(folders[place]) == 1
        return f"{folders[place] if is_unique else place + 1}/{module}"


def decided_rows(rollouts: Collection[Rollout]) -> pd.DataFrame:
    return pd.concat(
        [each.rows.assign(**{INLINER.decision_name: each.decisions}) for each in rollouts]
    )


def _in_time(number: int, job: Callable[[], T], deadline: float) -> tuple[int, T] | None:
    """The deadline is by the calendar's clock, which a cluster's machines share."""
    return (number, job()) if time.time() < deadline else None


def _size(linker: Linker, objects: Sequence[bytes]) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, str(number)) for number in range(len(objects))]
        for path, data in zip(paths, objects, strict=True):
            path.write_bytes(data)
        return linker.size_of(paths, functions=False).total
