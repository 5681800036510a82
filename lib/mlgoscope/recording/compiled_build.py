"""A build that was compiled with someone deciding: what was asked, and what came of it."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from mlgoscope.core.errors import MlgoscopeError, counted, listing, suggestion
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import corpus_in_memory
from mlgoscope.corpus.recording_format import Failed, ModuleRecord
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.recording.jobs import Job, Outcome
from mlgoscope.recording.kept_functions import KeptFunctions, kept_functions
from mlgoscope.recording.measurement import Measurement
from mlgoscope.recording.modules import RecordedModule
from mlgoscope.recording.spill_cost import SpillCost
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.capturing.runs import Run
from mlgoscope.toolchain.python_policies import AnyPolicy


@dataclass(frozen=True, eq=False)
class CompiledBuild:
    """All of it is in memory. A `Recording` is one that was stored."""

    policy: AnyPolicy | None
    outcomes: Mapping[str, Outcome]
    """Of each module that counts, and of each link in which LTO asked."""
    measurement: Measurement
    inputs: BuildInputs
    all_jobs: Sequence[Job]
    """Each refuses to run on inputs that have changed."""
    run: Run | None = None
    """That of the user's own command, for a real build."""

    @property
    def build(self) -> Build:
        return self.measurement.build

    @cached_property
    def records(self) -> dict[str, ModuleRecord]:
        """Of those that compiled."""
        return {name: each.record for name, each in self.outcomes.items() if not each.failure}

    @property
    def failed(self) -> list[Failed]:
        return [each.failure for each in self.outcomes.values() if each.failure]

    @property
    def mostly_failed(self) -> bool:
        return 2 * len(self.failed) > len(self.build.modules)

    @property
    def has_object_sizes(self) -> bool:
        """Under LTO the objects are bitcode, and rustc keeps its own to itself."""
        return not (self.build.is_lto or any(module.is_crate for module in self.build.modules))

    @cached_property
    def totals(self) -> dict[str, int]:
        """The rows, and the objects' sizes; where objects have none, the targets'."""
        records = self.records.values()
        objects = [(each.heuristic, each.policy) for each in records]
        sizes = objects if self.has_object_sizes else self.measurement.sizes
        return {
            "rows": sum(each.rows for each in records),
            "heuristic_bytes": sum(before.total for before, _ in sizes),
            "policy_bytes": sum(after.total for _, after in sizes),
            "heuristic_text": sum(before.text for before, _ in sizes),
            "policy_text": sum(after.text for _, after in sizes),
        }

    @property
    def coverage(self) -> str:
        """What the sizes leave out, if anything."""
        unmeasured = [each.name for each in self.measurement.targets if each.after is None]
        parts = []
        if self.failed:
            files = counted(len(self.build.modules), "file")
            parts.append(f"{len(self.failed):,} of {files}, which failed")
        if unmeasured and self.measurement.linked:
            parts.append(f"{listing(unmeasured)}, which could not be measured")
        return f"These sizes leave out {', and '.join(parts)}." if parts else ""

    def logs(self) -> dict[str, bytes]:
        """The files that a recording of it would hold, by their names."""
        return {n: data for m in self.records for n, data in self.outcomes[m].files.items()}

    @cached_property
    def corpus(self) -> Corpus:
        return corpus_in_memory(self.logs(), self.build.advisor)

    @cached_property
    def spill_cost(self) -> SpillCost | None:
        """For register allocation, that of the functions which the links keep."""
        return self._every_cost.shipped(self.kept) if self.build.advisor.cost_remarks else None

    @property
    def target_costs(self) -> dict[str, SpillCost]:
        """The same, for each measured target."""
        kept = self.kept.by_target if self.spill_cost else {}
        return {name: self._every_cost.at(places) for name, places in kept.items()}

    @cached_property
    def kept(self) -> KeptFunctions:
        targets = [each.target for each in self.measurement.targets if each.before]
        places = [each.place for each in self._every_cost.functions]
        return kept_functions(self.build, targets, self.measurement.objects.plain, places)

    @cached_property
    def _every_cost(self) -> SpillCost:
        return SpillCost.of(self.records.values())

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """Of the modules that compiled."""
        return {job.module.name: job for job in self.all_jobs if job.module.name in self.records}

    @cached_property
    def repeated(self) -> "CompiledBuild":
        """For searches, which link by themselves: a real build's objects, linked in that way."""
        if not self.build.is_real:
            return self
        objects, jobs = self.measurement.objects, os.cpu_count() or 1
        plain = Measurement.of_plain(self.build.repeated, objects.before, jobs)
        return replace(
            self, measurement=plain.replacing(objects.after, jobs, self.all_jobs[0].link)
        )

    @cached_property
    def module(self) -> Callable[[str], RecordedModule]:
        """The last is kept: people read one at a time, and its code takes a compile to get."""
        last = lru_cache(1)(lambda name: RecordedModule(self.jobs[name], self.outcomes[name]))
        return lambda name: last(module_called(name, self.jobs))


def module_called(name: str, known: Collection[str]) -> str:
    """A corpus calls a module by its log."""
    for module in (name, name.removesuffix(".log")):
        if module in known:
            return module
    raise MlgoscopeError(f"The recording has no module {name}. {suggestion(name, known)}")
