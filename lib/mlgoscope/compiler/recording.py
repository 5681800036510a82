"""A recording: a folder of logs, with a manifest of what was compiled and how large it came out."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from mlgoscope.advisors import Advisor
from mlgoscope.advisors.reserved import CALL_SITE
from mlgoscope.compiler.jobs import Job
from mlgoscope.compiler.overrides import size_with_override
from mlgoscope.core.errors import MlgoscopeError, counted, first_line, listing, suggestion
from mlgoscope.core.names import demangled
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import corpus_for
from mlgoscope.corpus.recording_format import Compiled, Manifest
from mlgoscope.corpus.rows import readable_frame

_SIZES = ("heuristic_bytes", "policy_bytes", "heuristic_text", "policy_text")


@dataclass(frozen=True, eq=False, repr=False)
class Recording(Reportable):
    """A build's decisions and sizes. `record` makes one.

    Attributes:
        rows: How many decisions were logged.
        heuristic_bytes, policy_bytes: The objects' summed sizes, plainly built and as decided.
        failures: clang's message for each file that did not compile.
        corpus: The logs, loaded.
    """

    folder: Path
    manifest: Manifest
    jobs: Sequence[Job]
    resumed: int = 0
    """How many modules an earlier run had already finished."""

    @property
    def advisor(self) -> Advisor:
        return self.jobs[0].advisor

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

    @cached_property
    def corpus(self) -> Corpus:
        return corpus_for(self.advisor, self.folder)

    @property
    def warnings(self) -> list[str]:
        found = [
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
        if self.modules and not self.rows:
            found.append(
                "The compiler asked nothing. It needs optimisation on (such as -Oz), and something"
                " to decide."
            )
        return found

    def job_of(self, module: str) -> Job:
        """The job of a module that compiled."""
        names = [state.module for state in self.modules]
        if module not in names:
            raise MlgoscopeError(
                f"The recording has no module {module}. {suggestion(module, names)}"
            )
        return next(job for job in self.jobs if job.unit.module == module)

    def sizes(self) -> pd.DataFrame:
        """Each file's whole object and its .text, those that grew most first."""
        return _by_growth(
            pd.DataFrame(map(asdict, self.modules), columns=["module", "rows", *_SIZES])
        )

    def functions(self) -> pd.DataFrame:
        """Each function's code. One that was inlined everywhere has 0 bytes on that side."""
        rows = []
        for job in self.jobs:
            if job.unit.module not in self.failures:
                record = job.read_record()
                before, after = record.heuristic.functions, record.policy.functions
                rows += [
                    (record.module, demangled(name), before.get(name, 0), after.get(name, 0))
                    for name in before | after
                ]
        return _by_growth(pd.DataFrame(rows, columns=["module", "function", *_SIZES[:2]]))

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
        job = self.job_of(module)
        return size_with_override(job, observation).total - job.read_record().policy.total

    def to_dict(self) -> dict[str, object]:
        return {
            **self.manifest.totals,
            "compiler": self.manifest.compiler,
            "resumed": self.resumed,
            "modules": self.sizes().to_dict("records"),
            "failures": [
                {"module": module, "message": message} for module, message in self.failures.items()
            ],
        }

    def _report(self) -> Iterator[Block]:
        yield Heading(
            f"{counted(self.rows, 'row')} from {counted(len(self.modules), 'file')}, by"
            f" {self.manifest.compiler}"
        )
        totals = self.manifest.totals
        yield (
            f"Objects: {size_change(self.heuristic_bytes, self.policy_bytes)}\n"
            f".text: {size_change(totals['heuristic_text'], totals['policy_text'])}"
        )
        if self.manifest.policy:
            functions = self.functions()
            yield self.sizes().head(10)
            yield functions[functions["change"] != 0].head(10)
        yield from (
            f"Failed: {module}: {first_line(message)}" for module, message in self.failures.items()
        )


def size_change(before: int, after: int) -> str:
    return (
        f"{before:,} bytes in the plain build, {after:,} as decided"
        f" ({(after - before) / max(1, before):+.1%})"
    )


def _by_growth(frame: pd.DataFrame) -> pd.DataFrame:
    frame.insert(
        list(frame).index("policy_bytes") + 1,
        "change",
        frame["policy_bytes"] - frame["heuristic_bytes"],
    )
    return frame.sort_values("change", ascending=False, kind="stable", ignore_index=True)
