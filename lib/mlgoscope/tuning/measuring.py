"""What a policy does to the files that ship. Tuning reports, and chooses by, nothing else."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.recording_format import Failed, Size
from mlgoscope.models.model import Model
from mlgoscope.pricing.rollouts import numbers
from mlgoscope.recording import cautions
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.compiling import compile_build, without_lto
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.harms import Harm
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.measurement import Measurement
from mlgoscope.recording.objects import Object
from mlgoscope.recording.spill_cost import SpillCost
from mlgoscope.recording.target_change import TargetChange
from mlgoscope.recording.targets import link_all
from mlgoscope.toolchain.build.targets import Target
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.remarks.spills import source_symbol
from mlgoscope.tuning.network import Network


@dataclass(frozen=True)
class Measured:
    """Some builds under one policy. Modules and targets have their names in the workload."""

    targets: list[TargetChange]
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
    """Measures one build under policy after policy. It must begin with `compiled`."""

    def __init__(self, build: Build, prefix: str, workers: Workers) -> None:
        self.build, self.prefix, self._workers = build, prefix, workers
        self.jobs: dict[str, Job] = {}
        """Without LTO, of the modules that a measured target holds."""
        self._first: CompiledBuild | None = None

    @property
    def first(self) -> CompiledBuild:
        """Its inputs must still hold for every later size."""
        assert self._first
        return self._first

    @property
    def heuristic_bytes(self) -> int:
        return sum(each.baseline_bytes or 0 for each in self.first.measurement.targets)

    def compiled(self, policy: Model | None, remember: bool) -> Measured:
        """By compiling everything, as `record` would."""
        real = compile_build(self.build, policy, self._workers, remember)
        warn_all(cautions.about(real))
        self._first = self._first or real
        if not self._targets:
            why = real.measurement.targets[0].problem
            raise MlgoscopeError(f"Tuning goes by the linked size. {why}")
        searched = without_lto(real, self._workers, remember)
        held = {name for target in self._targets for name in target.modules}
        modules = {
            self.prefix + name: searched.module(name) for name in searched.jobs if name in held
        }
        self.jobs |= {name: replace(each.job, policy=None) for name, each in modules.items()}
        unlinked = _by_module(real, searched)
        objects = {name: each.outcome.policy_output for name, each in modules.items()}
        return replace(
            self._measured(real.measurement, objects),
            rows={name: _numbers(each.log) for name, each in modules.items() if each.record.rows},
            spill_cost=real.spill_cost and real.spill_cost.prefixed(self.prefix),
            unlinked_cost=unlinked and unlinked.prefixed(self.prefix),
        )

    def of_round(self, network: Network, decided: Mapping[str, Object | Failed]) -> Measured:
        """From the modules that a trainer has compiled by itself. The others are the plain ones."""
        own = {name: decided[name] for name in self.jobs if name in decided}
        objects = {name: each.content for name, each in own.items() if isinstance(each, Object)}
        build, first = self.build, self.first.measurement
        # Under LTO, or in a library that is only linked against, those are not all of it.
        if build.is_lto or any(module.name in build.chosen for module in build.supporting):
            real = compile_build(build, network.model, self._workers)
            return self._measured(real.measurement, objects)
        replaced = {name.removeprefix(self.prefix): each for name, each in own.items()}
        measurement = first.replacing({**first.objects.before, **replaced}, self._workers.count)
        return self._measured(measurement, objects)

    def size_apart(self, objects: Mapping[str, bytes], names: Collection[str]) -> int:
        own = {name.removeprefix(self.prefix): objects[name] for name in self.jobs if name in names}
        build = self.build.without_lto()
        targets = build.infer(list(own), own.__getitem__)
        sizes = link_all(build, targets, own.__getitem__, self._workers.count)
        return sum(size.total for size in sizes.values() if isinstance(size, Size))

    def linked_with(self, name: str) -> frozenset[str]:
        """The modules of the largest target that holds this one."""
        holders = [t.modules for t in self._targets if name.removeprefix(self.prefix) in t.modules]
        return frozenset(self.prefix + other for other in max(holders, key=len))

    def modules_of(self, targets: Collection[str]) -> set[str]:
        held = [each.modules for each in self._targets if self.prefix + each.name in targets]
        return {self.prefix + name for modules in held for name in modules}

    @property
    def _targets(self) -> list[Target]:
        """Those that cannot be measured are left out, with the modules that only they hold."""
        return [each.target for each in self.first.measurement.targets if each.before]

    def _measured(self, measurement: Measurement, objects: dict[str, bytes]) -> Measured:
        """A policy that may break a limit is no more to be kept than one that does."""
        self.first.inputs.require_unchanged()
        harms = [*measurement.harms, *map(Harm, measurement.unchecked)]
        return Measured(
            [
                replace(each, target=replace(each.target, name=self.prefix + each.name))
                for each in measurement.targets
            ],
            [replace(harm, module=harm.module and self.prefix + harm.module) for harm in harms],
            objects,
        )


def _by_module(real: CompiledBuild, searched: CompiledBuild) -> SpillCost | None:
    """The cost of the functions that ship. Under LTO, they are found in the objects by name."""
    shipped, compiled = real.spill_cost, searched.spill_cost
    if searched is real or not (shipped and compiled):
        return shipped
    names = {source_symbol(each.symbol) for each in shipped.functions}
    kept = compiled.at({each.place for each in compiled.functions if each.symbol in names})
    # If the link inlined them all, their code ships under other names.
    return kept if kept.functions else compiled


def _numbers(log: Corpus) -> pd.DataFrame:
    return pd.DataFrame(numbers(log.to_columns(log.specs)))
