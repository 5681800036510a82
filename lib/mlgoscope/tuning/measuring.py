"""What a policy does to the files that ship. Tuning reports, and chooses by, nothing else."""

import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import pandas as pd

from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.corpus.recording_format import Size, TargetSizes
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.models.model import Model
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.folder import RecordingFolder
from mlgoscope.recording.frame_limits import Frames
from mlgoscope.recording.harms import Harm, Sides
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.recorder import record_build
from mlgoscope.recording.recording import Recording
from mlgoscope.recording.spill_cost import SpillCost
from mlgoscope.recording.targets import Linked, LinkedTarget, link_all, link_decided
from mlgoscope.toolchain.build.targets import Target
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.process import CompileError
from mlgoscope.toolchain.remarks.spills import source_symbol
from mlgoscope.tuning.network import Network


class Rolled(Protocol):
    """A module that a trainer has compiled under its network by itself."""

    @property
    def output(self) -> bytes: ...

    @property
    def frames(self) -> dict[str, int]: ...

    @property
    def callees(self) -> list[str]: ...


@dataclass(frozen=True)
class Measured:
    """Some builds under one policy. Modules and targets have their names in the workload."""

    targets: list[TargetSizes]
    harms: list[Harm]
    objects: dict[str, bytes]
    """Without LTO."""
    rows: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The decisions of each module that was asked any."""
    spill_cost: SpillCost | None = None
    unlinked_cost: SpillCost | None = None
    """By module, without LTO."""

    @classmethod
    def together(cls, parts: Sequence["Measured"]) -> "Measured":
        return cls(
            [target for part in parts for target in part.targets],
            [harm for part in parts for harm in part.harms],
            {name: content for part in parts for name, content in part.objects.items()},
            {name: rows for part in parts for name, rows in part.rows.items()},
            _together([part.spill_cost for part in parts]),
            _together([part.unlinked_cost for part in parts]),
        )

    @property
    def linked_bytes(self) -> int:
        return sum(each.policy_bytes or 0 for each in self.targets)


def _together(costs: Sequence[SpillCost | None]) -> SpillCost | None:
    known = [cost for cost in costs if cost]
    return SpillCost.together(known) if known else None


class Gauge:
    """Measures one build's targets. A recording tells it what the plain build is."""

    def __init__(self, build: Build, prefix: str, workers: Workers) -> None:
        self.build, self.prefix, self._workers = build, prefix, workers
        self.searched = build.without_lto() if build.is_lto else build
        """The build whose objects are looked into for prices."""
        self.inputs: BuildInputs | None = None
        """Those of the first recording, which must still hold for every later size."""
        self.jobs: dict[str, Job] = {}
        self.kept: dict[str, set[str]] = {}
        """For register allocation, each module's functions that the links keep."""
        self._sizes: dict[Target, Linked] = {}
        self._objects: dict[str, bytes] = {}
        self._frames: dict[str, Frames] = {}

    @property
    def heuristic_bytes(self) -> int:
        return sum(size.total for size in self._sizes.values() if isinstance(size, Size))

    def recorded(self, policy: Model | None, remember: bool) -> Measured:
        """By compiling everything, as `record` would."""
        with self._recording(self.build, policy, remember) as real:
            warn_all(real.warnings)
            self._learn_plain_build(real)
            if self.searched is self.build:
                return self._of_recordings(real, real)
            with self._recording(self.searched, policy, remember) as searched:
                return self._of_recordings(real, searched)

    def of_round(
        self, network: Network, rollouts: Mapping[str, Rolled], broken: Mapping[str, str]
    ) -> Measured:
        own = {n: rollouts[self.prefix + n] for n in self._frames if self.prefix + n in rollouts}
        objects = {self.prefix + name: rollout.output for name, rollout in own.items()}
        # Under LTO, or in a library that is only linked against, the rollouts are not all of it.
        if self.build.is_lto or any(m.name in self.build.chosen for m in self.build.supporting):
            with self._recording(self.build, network.model, remember=False) as real:
                return self._measured(real.linked_targets, _faults_of(real), objects)
        failed = {n: broken[self.prefix + n] for n in self._frames if self.prefix + n in broken}
        changed = {name for name in own if own[name].output != self._objects[name]}

        def decided(name: str) -> bytes:
            if name in failed:
                raise CompileError(failed[name])
            return own[name].output if name in own else self._objects[name]

        is_changed = {*changed, *failed}.__contains__
        targets = link_decided(self.build, self._sizes, decided, is_changed, self._workers.count)
        frames = {name: (self._frames[name], own[name].frames) for name in changed}
        callees = {name: set(own[name].callees) for name in changed}
        sides = Sides(
            self.build, self._objects.__getitem__, decided, targets, failed, frames, callees
        )
        return self._measured(targets, [*sides.harms(), *map(Harm, sides.unchecked())], objects)

    def size_apart(self, objects: Mapping[str, bytes], names: Collection[str]) -> int:
        own = {n: objects[self.prefix + n] for n in self._frames if self.prefix + n in names}
        targets = self.searched.infer(list(own), own.__getitem__)
        sizes = link_all(self.searched, targets, own.__getitem__, self._workers.count)
        return sum(size.total for size in sizes.values() if isinstance(size, Size))

    def modules_of(self, targets: Collection[str]) -> set[str]:
        held = [each.modules for each in self._sizes if self.prefix + each.name in targets]
        return {self.prefix + name for modules in held for name in modules}

    def linked_with(self, name: str) -> frozenset[str]:
        """The modules of the largest target that holds this one."""
        holders = [t.modules for t in self._sizes if name.removeprefix(self.prefix) in t.modules]
        return frozenset(self.prefix + other for other in max(holders, key=len))

    @contextmanager
    def _recording(self, build: Build, policy: Model | None, remember: bool) -> Iterator[Recording]:
        with tempfile.TemporaryDirectory() as scratch:
            folder, is_real = RecordingFolder(Path(scratch)), build is self.build
            yield record_build(build, policy, folder, self._workers, remember, links=is_real)

    def _learn_plain_build(self, real: Recording) -> None:
        """Targets that cannot be measured are left out, with the modules that only they hold."""
        self._sizes = {
            each.target: each.heuristic for each in real.linked_targets if each.heuristic
        }
        if not self._sizes:
            raise MlgoscopeError(
                f"Tuning goes by the linked size. {real.linked_targets[0].problem}"
            )
        required = {name for target in self._sizes for name in target.required}
        self._objects = {name: real.objects.plain(name) for name in required}
        held = {name for target in self._sizes for name in target.modules}
        self._frames |= {
            state.module: real.folder.record_of(state.module).heuristic.frames
            for state in real.modules
            if state.module in held
        }
        self.inputs = self.inputs or real.inputs

    def _of_recordings(self, real: Recording, searched: Recording) -> Measured:
        objects, rows = {}, {}
        for state in searched.modules:
            if state.module in self._frames:
                objects[self.prefix + state.module] = searched.objects.decided(state.module)
                self.jobs[self.prefix + state.module] = replace(
                    searched.job_of(state.module), policy=None
                )
                if state.rows:
                    log = searched.folder.log_of(state.module)
                    rows[self.prefix + state.module] = pd.DataFrame(
                        numbers(log.to_columns(log.specs))
                    )
        unlinked = _by_module(real, searched)
        for each in unlinked.functions if unlinked else ():
            self.kept.setdefault(self.prefix + each.module, set()).add(each.symbol)
        return replace(
            self._measured(real.linked_targets, _faults_of(real), objects),
            rows=rows,
            spill_cost=real.spill_cost and real.spill_cost.prefixed(self.prefix),
            unlinked_cost=unlinked and unlinked.prefixed(self.prefix),
        )

    def _measured(
        self, targets: Sequence[LinkedTarget], harms: Sequence[Harm], objects: dict[str, bytes]
    ) -> Measured:
        assert self.inputs
        self.inputs.require_unchanged()
        return Measured(
            [replace(each.sizes, name=self.prefix + each.target.name) for each in targets],
            [replace(harm, module=harm.module and self.prefix + harm.module) for harm in harms],
            objects,
        )


def _faults_of(recording: Recording) -> list[Harm]:
    """A policy that may break a limit is no more to be kept than one that does."""
    return [*recording.found_harms, *map(Harm, recording.unchecked)]


def _by_module(real: Recording, searched: Recording) -> SpillCost | None:
    """The cost of the functions that ship. Under LTO, they are found in the objects by name."""
    shipped, compiled = real.spill_cost, searched.spill_cost
    if searched is real or not (shipped and compiled):
        return shipped
    names = {source_symbol(each.symbol) for each in shipped.functions}
    kept = compiled.at({each.place for each in compiled.functions if each.symbol in names})
    # If the link inlined them all, their code ships under other names.
    return kept if kept.functions else compiled


def numbers(columns: Columns) -> dict[str, Array]:
    """The features that are one number a row, which leaves out embeddings."""
    return {name: values.ravel() for name, values in columns.items() if values.size == len(values)}
