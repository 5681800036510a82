"""A recording: a folder of logs, with a manifest of what was compiled and how large it came out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mlgoscope.advisors import Advisor
from mlgoscope.advisors.reserved import CALL_SITE
from mlgoscope.core.errors import MlgoscopeError, counted, first_line, listing, suggestion
from mlgoscope.core.names import demangled
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import corpus_for
from mlgoscope.corpus.recording_format import (
    LINK_MODULE,
    Compiled,
    LinkedSizes,
    Manifest,
    ModuleRecord,
    Size,
)
from mlgoscope.corpus.rows import readable_frame
from mlgoscope.recording.folder import RecordingFolder
from mlgoscope.recording.jobs import CompileInputs, Job
from mlgoscope.recording.replay import opening_with, replay
from mlgoscope.toolchain import spills
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.sizes import measure

_FOR_SPEED = ("-O2", "-O3", "-O4", "-Ofast")
_SIZES = ("heuristic_bytes", "policy_bytes", "heuristic_text", "policy_text")


@dataclass(frozen=True)
class Images:
    """The linked program, plainly built and as decided."""

    heuristic: Size
    policy: Size


@dataclass(frozen=True)
class SpillCost:
    """The register allocator's own estimate of its spills, plainly built and as decided."""

    heuristic: float
    policy: float


@dataclass(frozen=True, eq=False, repr=False)
class Recording(Reportable):
    """A build's decisions and sizes. `record` makes one.

    Attributes:
        rows: How many decisions were logged.
        linked: The linked `heuristic_bytes` and `policy_bytes`; None if the link failed.
        heuristic_bytes, policy_bytes: The objects' summed sizes; under LTO, the linked ones.
        spill_cost: For register allocation, its `heuristic` and `policy` values; else None.
        failures: clang's message for each file that did not compile.
        corpus: The logs, loaded.
    """

    folder: RecordingFolder
    manifest: Manifest
    build: Build
    jobs: Sequence[Job]
    images: Images | None
    link_problem: str | None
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
        return self.manifest.totals["heuristic_bytes"]

    @property
    def policy_bytes(self) -> int:
        return self.manifest.totals["policy_bytes"]

    @property
    def linked(self) -> LinkedSizes | None:
        return self.manifest.linked

    @property
    def spill_cost(self) -> SpillCost | None:
        if not self.advisor.cost_remarks:
            return None
        return SpillCost(
            sum(state.heuristic_spill_cost for state in self.modules),
            sum(state.policy_spill_cost for state in self.modules),
        )

    @property
    def mostly_failed(self) -> bool:
        return 2 * len(self.failures) > len(self.jobs)

    @property
    def coverage(self) -> str:
        """What the sizes leave out, if anything."""
        if not self.failures:
            return ""
        return (
            f"These sizes leave out {len(self.failures):,} of {counted(len(self.jobs), 'file')},"
            " which failed."
        )

    @cached_property
    def corpus(self) -> Corpus:
        return corpus_for(self.advisor, self.folder.path)

    @property
    def warnings(self) -> list[str]:
        found = self.build.notes + [
            f"{module} failed, and is left out:\n{message}"
            for module, message in self.failures.items()
        ]
        if replaced := sum(state.illegal_choices for state in self.modules):
            found.append(self.advisor.decision_kind.illegal_replies(replaced))
        if capped := [state.module for state in self.modules if state.capped]:
            found.append(
                f"Inlining doubled the IR of {listing(capped)}, so LLVM stopped asking, and "
                "inlined nothing more there. The calls that it then left alone are counted "
                "against the last decision."
            )
        if missing := sorted({name for state in self.modules for name in state.missing_features}):
            found.append(f"The compiler lacks {listing(missing, 40)}: taken as 0, as LLVM would.")
        if self.manifest.lto and self.rows and not self.modules[-1].rows:
            found.append(
                "The link asked nothing. Under full LTO it inlines by the heuristic alone; a policy"
                " needs -flto=thin, and a link command that passes its flags on to lld."
            )
        if self.link_problem:
            found.append(f"There is no linked size, only the objects'. {self.link_problem}")
        return found + list(self._hints_from_flags())

    def _hints_from_flags(self) -> Iterator[str]:
        modules = self.build.modules
        levels = sorted({module.optimisation for module in modules}.intersection(_FOR_SPEED))
        if levels and self.manifest.policy and self.advisor.call_site_remarks:
            yield (
                f"The baseline is built with {listing(levels)}, which inlines for speed, so any"
                " size policy looks good against it. Add --flags=-Oz for a fair comparison."
            )
        skipping = [
            f for module in modules for f in module.flags if re.search("-skip-policy=(?!never)", f)
        ]
        if skipping and self.advisor.heuristic:
            yield (
                f"With the build's {skipping[0]}, the heuristic decides some calls without asking,"
                " and those have no rows. Without a profile, that may be all of them."
            )
        elif not self.rows:
            yield (
                "The compiler asked nothing. It needs optimisation on (such as -Oz), and something"
                " to decide."
            )

    @cached_property
    def compile_inputs(self) -> list[CompileInputs]:
        jobs = [job for job in self.jobs if job.module.name not in self.failures]
        records = [self.folder.record_of(job.module.name) for job in jobs]
        return [
            CompileInputs(j, r.inputs, r.fingerprint) for j, r in zip(jobs, records, strict=True)
        ]

    def job_of(self, module: str) -> Job:
        """The job of a module that compiled."""
        names = [job.module.name for job in self.jobs if job.module.name not in self.failures]
        if module not in names:
            raise MlgoscopeError(
                f"The recording has no module {module}. {suggestion(module, names)}"
            )
        return next(job for job in self.jobs if job.module.name == module)

    def sizes(self) -> pd.DataFrame:
        """Each file's whole object and its .text, those that grew most first."""
        return _by_growth(
            pd.DataFrame(map(asdict, self.modules), columns=["module", "rows", *_SIZES])
        )

    def functions(self) -> pd.DataFrame:
        """Each function's code. One that was inlined everywhere has 0 bytes on that side."""
        rows = []
        for record in self._records():
            rows += _changes(record.heuristic.functions, record.policy.functions, record.module)
        return _by_growth(pd.DataFrame(rows, columns=["module", "function", *_SIZES[:2]]))

    def linked_functions(self) -> pd.DataFrame:
        """Each function's code in the linked program, where a shared one counts once."""
        images = self.images
        rows = _changes(images.heuristic.functions, images.policy.functions) if images else []
        return _by_growth(pd.DataFrame(rows, columns=["function", *_SIZES[:2]]))

    def spill_costs(self) -> pd.DataFrame:
        """Each function's cost of spills, reloads and copies, those that grew most first."""
        rows = []
        for record in self._records():
            rows += _changes(record.heuristic.spill_costs, record.policy.spill_costs, record.module)
        frame = pd.DataFrame(rows, columns=["module", "function", "heuristic", "policy"])
        return _by_growth(frame, "heuristic", "policy")

    def call_sites(self, module: str) -> pd.DataFrame:
        """One module's inlining decisions, the heuristic's, and their rows in `corpus`."""
        names = ("module", "observation", *CALL_SITE)
        answers = {"decision": self.advisor.decision_name, "heuristic": str(self.advisor.default)}
        rows = self.corpus.to_columns([*names, *answers.values()])
        if "callee" not in rows:
            raise MlgoscopeError("Only a recording of the inliner has call sites.")
        own = np.flatnonzero(rows["module"] == f"{module}.log")
        frame = readable_frame({"row": own} | {name: rows[name][own] for name in names[1:]})
        return frame.assign(
            **{
                title: [self.advisor.decision_kind.label(d) for d in rows[name][own, 0]]
                for title, name in answers.items()
            }
        )

    def override(self, module: str, observation: int) -> int:
        """The bytes by which a module's object changes if one inlining decision is reversed."""
        job, decision = self.job_of(module), self.advisor.decision_name
        if not self.advisor.call_site_remarks:
            raise MlgoscopeError("Only an inlining decision can be reversed.")
        if job.is_lto:
            raise MlgoscopeError("Under LTO an object has no size, so a reversal cannot be priced.")
        log = self.folder.log_of(module)
        if not 0 <= observation < len(log):
            raise MlgoscopeError(f"{module} has no observation {observation}; it has {len(log):,}.")
        *earlier, last = log.to_columns([decision])[decision].ravel()[: observation + 1].tolist()
        # Later decisions are taken afresh, since their features change.
        output = replay(job, opening_with([*earlier, 1 - last]), job.decider()).output
        return measure(output).total - self.folder.record_of(module).policy.total

    def to_dict(self) -> dict[str, object]:
        return {
            **self.manifest.totals,
            "linked": self.linked and asdict(self.linked),
            "lto": self.manifest.lto,
            "spill_cost": self.spill_cost and asdict(self.spill_cost),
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
        files = len(self.jobs) - len(self.failures)
        yield Heading(
            f"{counted(self.rows, 'row')} from {counted(files, 'file')}, by"
            f" {self.manifest.compiler}"
        )
        yield "\n".join(filter(None, [*self._figures(), self.coverage]))
        if self.spill_cost:
            yield spills.CAVEAT
            yield _moved(self.spill_costs())
        elif self.manifest.policy:
            yield _moved(self.sizes())
            yield _moved(self.functions())
        yield from (
            f"Failed: {module}: {first_line(message)}" for module, message in self.failures.items()
        )

    def _figures(self) -> Iterator[str]:
        if cost := self.spill_cost:
            yield (
                f"Spill cost: {cost.heuristic:,.1f} in the plain build, {cost.policy:,.1f} as"
                f" decided ({growth(cost.heuristic, cost.policy):+.1%})"
            )
        if self.linked:
            yield f"Linked: {size_change(self.linked.heuristic_bytes, self.linked.policy_bytes)}"
        if self.manifest.lto:
            yield (
                "Under LTO the objects are bitcode, so every size is the linked one. The link's"
                f" rows are in {LINK_MODULE}.log."
            )
        else:
            yield f"Objects: {size_change(self.heuristic_bytes, self.policy_bytes)}"
        totals = self.manifest.totals
        yield f".text: {size_change(totals['heuristic_text'], totals['policy_text'])}"


def growth(before: float, after: float) -> float:
    return (after - before) / (before or 1)


def size_change(before: int, after: int) -> str:
    return (
        f"{before:,} bytes in the plain build, {after:,} as decided ({growth(before, after):+.1%})"
    )


def _changes(
    before: Mapping[str, float], after: Mapping[str, float], *place: str
) -> list[tuple[object, ...]]:
    return [(*place, demangled(n), before.get(n, 0), after.get(n, 0)) for n in {**before, **after}]


def _by_growth(
    frame: pd.DataFrame, before: str = "heuristic_bytes", after: str = "policy_bytes"
) -> pd.DataFrame:
    frame.insert(list(frame).index(after) + 1, "change", frame[after] - frame[before])
    return frame.sort_values("change", ascending=False, kind="stable", ignore_index=True)


def _moved(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["change"] != 0].head(10)
