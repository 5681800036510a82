"""A recording: a folder of logs, with a manifest of what was compiled and how large it came out."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np
import pandas as pd

from mlgoscope.advisors import Advisor
from mlgoscope.advisors.reserved import CALL_SITE
from mlgoscope.core.errors import MlgoscopeError, counted, listing, suggestion
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import corpus_for
from mlgoscope.corpus.recording_format import (
    Compiled,
    LinkedSizes,
    Manifest,
    ModuleRecord,
    TargetSizes,
    is_link,
)
from mlgoscope.corpus.rows import readable_frame
from mlgoscope.ir.specs import Array
from mlgoscope.recording import cautions, changes
from mlgoscope.recording.diffs import CodeDiff, code_diff, require_form
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.folder import RecordingFolder
from mlgoscope.recording.harms import Harm, Sides, headline
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.kept_functions import KeptFunctions, kept_functions
from mlgoscope.recording.modules import RecordedModule
from mlgoscope.recording.objects import StoredObjects
from mlgoscope.recording.reversal import Reversal, is_shared, relinked, reverse_callee, reverse_one
from mlgoscope.recording.spill_cost import CAVEAT, SpillCost
from mlgoscope.recording.targets import LinkedTarget, TargetChange, growth, size_table, summed
from mlgoscope.recording.versions import NO_CODE_UNDER_LTO
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.listings.lines import Form
from mlgoscope.toolchain.process import gist

NOTHING_MEASURED = "No target could be measured on both sides, so there is no change to give."

_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Recording(Reportable):
    """A build's decisions and sizes. `record` makes one.

    Attributes:
        rows: How many decisions were logged.
        targets: The files that ship, with `name`, `kind`, `heuristic_bytes` and `policy_bytes`.
        linked: Their summed `heuristic_bytes` and `policy_bytes`; None if none could be linked.
        harms: How the policy's build fails where the plain one works, if it does.
        heuristic_bytes, policy_bytes: The objects' summed sizes; under LTO, the linked ones.
        spill_cost: For register allocation, its `heuristic` and `policy` sums, and the `percent`
            that it is judged by, over the functions that the links keep; else None.
        failures: clang's message for each file that did not compile.
        corpus: The logs, loaded.
    """

    folder: RecordingFolder
    manifest: Manifest
    build: Build
    jobs: Sequence[Job]
    objects: StoredObjects
    linked_targets: Sequence[LinkedTarget]
    inputs: BuildInputs
    resumed: int = 0
    """How many modules an earlier run had already finished."""

    @property
    def advisor(self) -> Advisor:
        return self.build.advisor

    @cached_property
    def modules(self) -> list[Compiled]:
        return self.manifest.compiled

    @property
    def failures(self) -> dict[str, str]:
        return self.manifest.failures

    @property
    def rows(self) -> int:
        return self.manifest.totals["rows"]

    @property
    def heuristic_bytes(self) -> int:
        return self.totals["heuristic_bytes"]

    @property
    def policy_bytes(self) -> int:
        return self.totals["policy_bytes"]

    @property
    def linked(self) -> LinkedSizes | None:
        return summed(self.linked_targets)

    @property
    def targets(self) -> list[TargetSizes]:
        return [each.sizes for each in self.linked_targets]

    @cached_property
    def totals(self) -> dict[str, int]:
        """The rows, and the objects' sizes; under LTO, where objects have none, the targets'."""
        totals = self.manifest.totals
        if self.manifest.lto:
            pairs = [
                (t.heuristic, t.policy) for t in self.linked_targets if t.heuristic and t.policy
            ]
            totals["heuristic_bytes"] = sum(plain.total for plain, _ in pairs)
            totals["heuristic_text"] = sum(plain.text for plain, _ in pairs)
            totals["policy_bytes"] = sum(decided.total for _, decided in pairs)
            totals["policy_text"] = sum(decided.text for _, decided in pairs)
        return totals

    @cached_property
    def sides(self) -> Sides:
        changed = [r for r in self._records() if not (r.identical or is_link(r.module))]
        return Sides(
            self.build,
            self.objects.plain,
            self.objects.decided,
            self.linked_targets,
            self.objects.broken,
            {each.module: (each.heuristic.frames, each.policy.frames) for each in changed},
            {each.module: {*each.call_sites.callee} for each in changed if each.call_sites},
        )

    @cached_property
    def found_harms(self) -> list[Harm]:
        return self.sides.harms() if self.manifest.policy else []

    @property
    def harms(self) -> list[str]:
        return [harm.cause for harm in self.found_harms]

    @property
    def final_manifest(self) -> Manifest:
        return replace(
            self.manifest, complete=True, linked=self.linked, targets=self.targets, harms=self.harms
        )

    @cached_property
    def spill_cost(self) -> SpillCost | None:
        return self._compiled_cost.shipped(self._kept) if self.advisor.cost_remarks else None

    @property
    def target_costs(self) -> dict[str, SpillCost]:
        """For register allocation, the spill cost of the functions in each measured target."""
        kept = self._kept.by_target if self.advisor.cost_remarks else {}
        return {name: self._compiled_cost.at(places) for name, places in kept.items()}

    @cached_property
    def _compiled_cost(self) -> SpillCost:
        return SpillCost.of(self._records())

    @cached_property
    def _kept(self) -> KeptFunctions:
        targets = [each.target for each in self.linked_targets if each.heuristic]
        places = [each.place for each in self._compiled_cost.functions]
        return kept_functions(self.build, targets, self.objects.plain, places)

    @cached_property
    def unchecked(self) -> list[str]:
        """The build's limits that the policy may break, for all that could be measured."""
        return self.sides.unchecked() if self.manifest.policy else []

    @property
    def mostly_failed(self) -> bool:
        return 2 * len(self.failures) > len(self.jobs)

    @property
    def coverage(self) -> str:
        """What the sizes leave out, if anything."""
        unmeasured = [target.name for target in self.targets if target.policy_bytes is None]
        parts = []
        if self.failures:
            files = counted(len(self.jobs), "file")
            parts.append(f"{len(self.failures):,} of {files}, which failed")
        if unmeasured and self.linked:
            parts.append(f"{listing(unmeasured)}, which could not be linked")
        return f"These sizes leave out {', and '.join(parts)}." if parts else ""

    @cached_property
    def corpus(self) -> Corpus:
        return corpus_for(self.advisor, self.folder.path)

    @cached_property
    def warnings(self) -> list[str]:
        return [
            *self.build.notes,
            *cautions.of_failures(self.objects),
            *cautions.of_answers(self.advisor, self.modules),
            *cautions.of_targets(self.targets),
            *self.sides.warnings(),
            *cautions.of_flags(self.build, self.manifest),
            *self._cost_warnings(),
        ]

    def _cost_warnings(self) -> Iterator[str]:
        if self.advisor.cost_remarks and self._kept.guessed:
            yield (
                f"{listing(self._kept.guessed)} did not link with a few bytes more, which mark the"
                " functions that it keeps. Its spill cost may include some that the link drops."
            )

    def job_of(self, module: str) -> Job:
        """The job of a module that compiled. It refuses to run on inputs that have changed."""
        return self._jobs[_module_called(module, self._jobs)]

    @cached_property
    def _jobs(self) -> dict[str, Job]:
        compiled = {state.module for state in self.modules}
        return {
            job.module.name: replace(job, expected=reading.fingerprint)
            for job, reading in self.inputs.compiles
            if job.module.name in compiled
        }

    def sizes(self) -> pd.DataFrame:
        """Each file's whole object and its .text, those that grew most first."""
        return changes.of_modules(self.modules)

    def functions(self) -> pd.DataFrame:
        """Each function's code. One that was inlined everywhere has 0 bytes on that side.

        For register allocation it has each one's spill cost too, and goes by the change in that.
        """
        functions = changes.of_functions(self._records())
        if self.spill_cost is None:
            return functions
        return changes.with_costs(functions, self.spill_cost, ["module", "function"])

    def linked_functions(self) -> pd.DataFrame:
        """Each function's code in each target, where one that modules share counts once."""
        return changes.of_linked_functions(self.linked_targets)

    def frames(self) -> pd.DataFrame:
        """The stack frames that grew, most first."""
        frames = self._frames
        return frames[(frames["change"] > 0) & frames["is_in_both"]].drop(columns="is_in_both")

    @property
    def largest_frame(self) -> dict[str, object] | None:
        """The policy's largest stack frame, beside the plain build's largest."""
        frames = self._frames
        if frames.empty:
            return None
        return {
            "function": frames["function"].iloc[frames["policy_bytes"].argmax()],
            "heuristic_bytes": int(frames["heuristic_bytes"].max()),
            "policy_bytes": int(frames["policy_bytes"].max()),
        }

    @cached_property
    def _frames(self) -> pd.DataFrame:
        return changes.of_frames(self._records())

    def rows_of(self, module: str) -> Array:
        """Where a module's decisions lie in `corpus`."""
        module = _module_called(module, [state.module for state in self.modules])
        return np.flatnonzero(self.corpus.to_columns(["module"])["module"] == f"{module}.log")

    def call_sites(self, module: str) -> pd.DataFrame:
        """One module's inlining decisions, the heuristic's, and their rows in `corpus`."""
        own, names = self.rows_of(module), ("observation", *CALL_SITE)
        answers = {"decision": self.advisor.decision_name, "heuristic": str(self.advisor.default)}
        rows = self.corpus.to_columns([*names, *answers.values()])
        if "callee" not in rows:
            raise MlgoscopeError("Only a recording of the inliner has call sites.")
        frame = readable_frame({"row": own} | {name: rows[name][own] for name in names})
        return frame.assign(
            **{
                title: [self.advisor.decision_kind.label(d) for d in rows[name][own, 0]]
                for title, name in answers.items()
            }
        )

    def override(self, module: str, observation: int) -> int:
        """The bytes by which the linked targets change if one inlining decision is reversed."""
        return self.reverse(module, observation).linked_bytes

    def reverse(
        self, module: str, observation: int, whole_callee: bool = False, form: Form | None = None
    ) -> Reversal:
        """With `whole_callee`, every call of that decision's callee gets the reversed answer.

        With a `form`, a single decision's diff is made meanwhile.
        """
        if self.manifest.lto:
            raise MlgoscopeError(
                "Under LTO the link decides again, so a reversal cannot be priced."
            )
        own = self._reversible(module, observation)
        if not whole_callee:
            return relinked(self.build, self.linked_targets, [reverse_one(own, observation, form)])
        assert own.record.call_sites
        callee, answer = own.record.call_sites.callee[observation], 1 - own.answers[observation]
        if not callee:
            raise MlgoscopeError("The compiler did not name this decision's callee.")
        modules = map(self.module, self._jobs) if is_shared(callee) else [own]
        with Workers(as_threads=True) as workers:
            work = [partial(reverse_callee, each, callee, answer) for each in modules]
            changed = list(filter(None, workers.results("Reversing", work)))
        return relinked(self.build, self.linked_targets, changed)

    def diff(self, module: str, *, observation: int | None = None, form: Form = "asm") -> CodeDiff:
        """How a module's code changes: from the heuristic's to the policy's, or with one reversal.

        Args:
            module: As `sizes()` or `corpus` names it.
            observation: The inlining decision to reverse, as `call_sites(module)` numbers them.
            form: "asm" for assembly, or "ir" for optimised IR.

        Returns:
            The functions that differ. It prints as a diff, and is false if there are none.
        """
        if is_link(module.removesuffix(".log")) or self.job_of(module).module.is_lto:
            raise MlgoscopeError(NO_CODE_UNDER_LTO)
        require_form(form, self.advisor)
        if observation is not None:
            return reverse_one(self._reversible(module, observation), observation, form).diff(form)
        own = self.module(module)
        return code_diff(own.plain, replace(own.decided, title="the policy's"), form)

    def module(self, name: str) -> RecordedModule:
        return self._last_module(self.job_of(name).module.name)

    @cached_property
    def _last_module(self) -> Callable[[str], RecordedModule]:
        """People read one module at a time, and its code takes a compile to get."""
        return lru_cache(1)(lambda name: RecordedModule(self.job_of(name), self.objects))

    def _reversible(self, module: str, observation: int) -> RecordedModule:
        own = self.module(module)
        if not self.advisor.call_site_remarks:
            raise MlgoscopeError("Only an inlining decision can be reversed.")
        if not 0 <= observation < own.record.rows:
            rows = own.record.rows
            raise MlgoscopeError(f"{module} has no observation {observation}; it has {rows:,}.")
        self.inputs.require_unchanged()
        return own

    def to_dict(self) -> dict[str, object]:
        return {
            **self.totals,
            "linked": self.linked and asdict(self.linked),
            "targets": list(map(asdict, self.targets)),
            "harms": self.harms,
            "unchecked": self.unchecked,
            "frames": self.frames().head(_SHOWN).to_dict("records"),
            "largest_frame": self.largest_frame,
            "lto": self.manifest.lto,
            "spill_cost": self.spill_cost and self.spill_cost.to_dict(),
            "policy": self.manifest.policy and asdict(self.manifest.policy),
            "compiler": self.manifest.compiler,
            "notes": self.build.notes,
            "resumed": self.resumed,
            "modules": self.sizes().to_dict("records"),
            "failures": [
                {"module": module, "message": message} for module, message in self.failures.items()
            ],
        }

    def _records(self) -> Iterator[ModuleRecord]:
        return (self.folder.record_of(state.module) for state in self.modules)

    def _report(self) -> Iterator[Block]:
        if self.manifest.policy and self.harms:
            yield Heading(headline(self.manifest.policy.name, self.found_harms))
            yield from (f"Also: {cause}" for cause in self.harms[1:])
        files = counted(len(self.jobs) - len(self.failures), "file")
        compiled = f"{counted(self.rows, 'row')} from {files}, by {self.manifest.compiler}"
        yield Heading(". ".join(filter(None, [compiled, self.build.compiler_note])))
        yield from self.inputs.notice()
        yield from (f"{cause}." for cause in self.unchecked)
        if self.spill_cost and self.linked:
            yield f"Spill cost: {self.spill_cost}"
        yield size_table(map(TargetChange.of, self.targets))
        yield "\n".join(filter(None, [*self._figures(), self.coverage]))
        if assumed := [f"  {each.name}: {each.assumed}" for each in self.targets if each.assumed]:
            yield "\n".join(["The build names no link for these, so this was assumed:", *assumed])
        if self.spill_cost:
            yield CAVEAT
            moved = self.functions().query("cost_change != 0")
            yield moved.drop(columns=["heuristic_bytes", "policy_bytes"]).head(_SHOWN).round(2)
        elif self.manifest.policy:
            yield _moved(self.sizes())
            yield _moved(self.functions())
        if len(grown := self.frames()):
            yield "The stack frames that grew most:"
            yield grown.head(_SHOWN)
        yield from (f"Failed: {name}: {gist(message)}" for name, message in self.failures.items())

    def _figures(self) -> Iterator[str]:
        if not (linked := self.linked):
            yield NOTHING_MEASURED
            return
        if cost := self.spill_cost:
            yield (
                f"Summed spill cost: {cost.heuristic:,.1f} in the plain build, {cost.policy:,.1f}"
                f" as decided ({growth(cost.heuristic, cost.policy):+z.1%})"
            )
        yield f"Linked: {size_change(linked.heuristic_bytes, linked.policy_bytes)}"
        if self.manifest.lto:
            yield "Under LTO the objects are bitcode, so every size is the linked one."
        else:
            yield f"Objects: {size_change(self.heuristic_bytes, self.policy_bytes)}"
        yield f".text: {size_change(self.totals['heuristic_text'], self.totals['policy_text'])}"
        if largest := self.largest_frame:
            yield frame_sentence(largest)
        elif self.totals["policy_text"]:
            yield "Stack frames are unchecked: the compiler reported none."


def frame_sentence(largest: Mapping[str, object]) -> str:
    return (
        f"Largest stack frame: {largest['heuristic_bytes']:,} bytes in the plain build,"
        f" {largest['policy_bytes']:,} as decided, in {largest['function']}"
    )


def size_change(before: int, after: int) -> str:
    return (
        f"{before:,} bytes in the plain build, {after:,} as decided ({growth(before, after):+z.1%})"
    )


def _module_called(name: str, known: Collection[str]) -> str:
    """The recording's corpus calls a module by its log."""
    for module in (name, name.removesuffix(".log")):
        if module in known:
            return module
    raise MlgoscopeError(f"The recording has no module {name}. {suggestion(name, known)}")


def _moved(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["change"] != 0].head(_SHOWN)
