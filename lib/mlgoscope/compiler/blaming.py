"""Attribute a change in size to the decisions in which a policy departs from the heuristic.

The sizes of single flips do not add up. These do: let the policy take the first k decisions and
the heuristic the rest, and step k over the departures.
"""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from mlgoscope.advisors import DEFAULT_ADVISOR
from mlgoscope.compiler.builds import Build
from mlgoscope.compiler.compiles import Compiler
from mlgoscope.compiler.deciders import scripted
from mlgoscope.compiler.executors import job_count
from mlgoscope.compiler.jobs import Job
from mlgoscope.compiler.process import CompileError
from mlgoscope.compiler.recorder import record
from mlgoscope.compiler.recording import Recording, size_change
from mlgoscope.compiler.sizes import measure
from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.core.names import demangled
from mlgoscope.core.progress import progress
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.loading import read_corpus
from mlgoscope.corpus.recording_format import Compiled
from mlgoscope.models.loading import ModelSource, load_model

ORDER_CAVEAT = (
    "Decisions are handed to the policy in compile order, and the parts depend on that order: a "
    "callee's deletion, for one, is credited to the last call inlined."
)
DEFAULT_BUDGET = 300

_ROUND = 4
"""Spans refined at a time. It is fixed so that the result does not depend on the machine."""


@dataclass(frozen=True)
class BlamedCallee:
    module: str
    callee: str
    bytes: int
    decisions: int


@dataclass(frozen=True, repr=False)
class Blame(Reportable):
    """Where a policy's change in size comes from. `blame` makes one.

    Attributes:
        heuristic_bytes, policy_bytes: The objects' summed sizes, plainly built and as decided.
        callees: Each with its `module`, `callee` and `bytes`, those that cost most first.
        unattributed_bytes: What the budget did not suffice to place.
    """

    heuristic_bytes: int
    policy_bytes: int
    callees: tuple[BlamedCallee, ...]
    compiles: int
    exhausted: bool
    """Whether the budget ran out."""

    @property
    def unattributed_bytes(self) -> int:
        return self.policy_bytes - self.heuristic_bytes - sum(part.bytes for part in self.callees)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            map(vars, self.callees), columns=["module", "callee", "bytes", "decisions"]
        )

    def to_dict(self) -> dict[str, object]:
        return vars(self) | {
            "callees": [vars(part) for part in self.callees],
            "unattributed_bytes": self.unattributed_bytes,
        }

    def _report(self) -> Iterator[Block]:
        yield Heading(size_change(self.heuristic_bytes, self.policy_bytes))
        frame = self.to_frame()
        yield frame.loc[sorted(frame["bytes"].abs().astype(int).nlargest(20).index)]
        hint = " A larger budget would place them." if self.exhausted else ""
        yield (
            f"{counted(len(frame), 'callee')} found in {counted(self.compiles, 'compile')}; "
            f"{self.unattributed_bytes:,} bytes are unattributed.{hint}"
        )
        yield ORDER_CAVEAT


def blame(
    model: ModelSource,
    build: Build,
    *,
    budget: int = DEFAULT_BUDGET,
    clang: str | None = None,
    flags: Sequence[str] = (),
    jobs: int | None = None,
) -> Blame:
    """Find the callees whose inlining decisions cost the bytes.

    Args:
        model: An inliner.
        build, clang, flags, jobs: As for `record`.
        budget: The most compiles to spend, beyond the few that each file needs.

    Returns:
        A `Blame`, whose parts add up to the change in size.

    Example:
        >>> ms.blame("always-inline", ["clang", "-Oz", "-c", "emitter.c"]).callees[0].callee
        'put'
    """
    policy = load_model(model)
    if not policy.used_inputs and policy.advisor.is_generic:
        policy = load_model(policy, DEFAULT_ADVISOR)
    if not (policy.advisor.heuristic and policy.advisor.call_site_remarks):
        raise MlgoscopeError(
            f"blame is for the inliner only: it needs a heuristic to depart from, and {policy.name}"
            f" is of the {policy.advisor.name} kind."
        )
    with tempfile.TemporaryDirectory() as folder:
        recording = record(build, folder, policy, clang=clang, flags=flags, jobs=jobs)
        return blame_recording(recording, budget, job_count(jobs))


def blame_recording(recording: Recording, budget: int, jobs: int) -> Blame:
    compiles = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(jobs) as pool:
        states = {state.module: state for state in recording.modules if state.rows}
        files = [
            _File(job, states[job.unit.module], Path(scratch))
            for job in recording.jobs
            if job.unit.module in states
        ]
        spans = list(pool.map(_File.whole, [file for file in files if file.callees]))
        with progress("Blaming", min(budget, sum(span.stop - 1 for span in spans))) as advance:
            while compiles < budget and (
                mixed := [span for span in spans if span.split is not None]
            ):
                chosen = sorted(mixed, key=_urgency)[: min(_ROUND, budget - compiles)]
                list(pool.map(lambda file: file.compiler, {span.file for span in chosen}))
                halves = [half for pair in pool.map(_Span.halves, chosen) for half in pair]
                spans = [span for span in spans if span not in chosen] + halves
                compiles += len(chosen)
                advance(len(chosen))
    totals: Counter[tuple[str, str]] = Counter()
    decisions: Counter[tuple[str, str]] = Counter()
    for span in spans:
        if span.split is None:
            key = (span.file.job.unit.module, demangled(span.file.callees[span.start]))
            totals[key] += span.after - span.before
            decisions[key] += span.stop - span.start
    parts = [
        BlamedCallee(*key, totals[key], decisions[key])
        for key in sorted(totals, key=lambda key: (-totals[key], key))
    ]
    exhausted = any(span.split is not None for span in spans)
    return Blame(
        recording.heuristic_bytes, recording.policy_bytes, tuple(parts), compiles, exhausted
    )


class _File:
    def __init__(self, job: Job, state: Compiled, scratch: Path) -> None:
        self.job, self._scratch = job, scratch
        self.before, self.after = state.heuristic_bytes, state.policy_bytes
        decision, default = job.advisor.decision_name, str(job.advisor.default)
        rows = read_corpus([job.path(".log")]).to_columns((decision, default, "callee"))
        self._decisions = rows[decision].ravel().tolist()
        self._departures = np.flatnonzero(
            job.advisor.decision_kind.differs(rows[decision], rows[default])
        )
        self.callees = [name or "(unnamed)" for name in rows["callee"][self._departures]]

    @cached_property
    def compiler(self) -> Compiler:
        """From bitcode, provided that this gives the size which the source gave."""
        source = self.job.compiler(Path(tempfile.mkdtemp(dir=self._scratch)))
        try:
            bitcode = source.bitcode()
            return bitcode if self._size(bitcode, self._decisions) == self.after else source
        except CompileError:
            return source

    def whole(self) -> "_Span":
        """It starts from the heuristic under the size cap, which the plain build does not have."""
        start = self._size(self.job.compiler(self._scratch), [])
        return _Span(self, 0, len(self.callees), start, self.after)

    def size_after(self, departures: int) -> int:
        return self._size(self.compiler, self._decisions[: self._departures[departures - 1] + 1])

    def _size(self, compiler: Compiler, script: list[float]) -> int:
        with tempfile.TemporaryDirectory() as scratch:
            compiler = replace(compiler, scratch=Path(scratch))
            compiler.ask(scripted(script, compiler.heuristic))
            return measure(compiler.object, functions=False).total


@dataclass(frozen=True)
class _Span:
    """A stretch of one file's departures, with the object's size before and after them."""

    file: _File
    start: int
    stop: int
    before: int
    after: int

    @cached_property
    def split(self) -> int | None:
        """The change of callee nearest the middle, if there is one."""
        callees = self.file.callees
        changes = [i for i in range(self.start + 1, self.stop) if callees[i] != callees[i - 1]]
        return min(changes, key=lambda i: abs(2 * i - self.start - self.stop), default=None)

    def halves(self) -> tuple["_Span", "_Span"]:
        assert self.split is not None
        size = self.file.size_after(self.split)
        return replace(self, stop=self.split, after=size), replace(
            self, start=self.split, before=size
        )


def _urgency(span: _Span) -> tuple[bool, int]:
    """Files that grew come before those that shrank, and large parts before small ones."""
    return span.file.after <= span.file.before, -abs(span.after - span.before)
