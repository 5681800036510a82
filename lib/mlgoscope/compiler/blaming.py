"""Attribute a policy's change in size to callees, in the objects and in the linked program."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from mlgoscope.advisors import DEFAULT_ADVISOR
from mlgoscope.compiler.builds import Build
from mlgoscope.compiler.departures import DepartingFile, Span
from mlgoscope.compiler.executors import Workers
from mlgoscope.compiler.folders import RecordingFolder
from mlgoscope.compiler.projects import BuildOptions, Globs, plan
from mlgoscope.compiler.proposals import Proposal, proposals
from mlgoscope.compiler.recorder import advisor_of, record_project
from mlgoscope.compiler.recording import Recording, size_change
from mlgoscope.core.errors import MlgoscopeError, counted, warn_all
from mlgoscope.core.names import demangled
from mlgoscope.core.progress import progress, tracked
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.recording_format import LinkedSizes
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
    linked_bytes: int | None
    """How much of `bytes` survives the link."""
    decisions: int


@dataclass(frozen=True, repr=False)
class Blame(Reportable):
    """Where a policy's change in size comes from. `blame` makes one.

    Attributes:
        linked: The linked `heuristic_bytes` and `policy_bytes`; None if the link failed.
        heuristic_bytes, policy_bytes: The objects' summed sizes, plainly built and as decided.
        callees: Each with its `module`, `callee`, `bytes` and `linked_bytes`, costliest first.
        proposals: Rules for `patch` that were measured to help, each with its `saved_bytes`.
        unattributed_bytes: What the budget did not suffice to place.
    """

    heuristic_bytes: int
    policy_bytes: int
    callees: tuple[BlamedCallee, ...]
    compiles: int
    exhausted: bool
    """Whether the budget ran out."""
    linked: LinkedSizes | None
    coverage: str
    proposals: tuple[Proposal, ...]

    @property
    def unattributed_bytes(self) -> int:
        return self.policy_bytes - self.heuristic_bytes - sum(part.bytes for part in self.callees)

    @property
    def unattributed_linked_bytes(self) -> int | None:
        if self.linked is None:
            return None
        placed = sum(part.linked_bytes or 0 for part in self.callees)
        return self.linked.policy_bytes - self.linked.heuristic_bytes - placed

    def to_frame(self) -> pd.DataFrame:
        columns = ["module", "callee", "linked_bytes", "bytes", "decisions"]
        return pd.DataFrame(map(asdict, self.callees), columns=columns)

    def to_dict(self) -> dict[str, object]:
        return asdict(self) | {
            "unattributed_bytes": self.unattributed_bytes,
            "unattributed_linked_bytes": self.unattributed_linked_bytes,
        }

    def _report(self) -> Iterator[Block]:
        objects = f"Objects: {size_change(self.heuristic_bytes, self.policy_bytes)}"
        if self.linked:
            yield Heading(
                f"Linked: {size_change(self.linked.heuristic_bytes, self.linked.policy_bytes)}"
            )
        yield objects if self.linked else Heading(objects)
        if self.coverage:
            yield self.coverage
        frame = self.to_frame()
        yield frame.loc[sorted(frame["bytes"].abs().astype(int).nlargest(20).index)]
        hint = " A larger budget would place them." if self.exhausted else ""
        yield (
            f"{counted(len(frame), 'callee')} found in {counted(self.compiles, 'compile')}; "
            f"{self.unattributed_bytes:,} bytes are unattributed.{hint}"
        )
        yield ORDER_CAVEAT
        if self.proposals:
            lines = [f"  --rule '{p.rule}' saves {p.saved_bytes:,} bytes" for p in self.proposals]
            yield "\n".join(["Measured by compiling again, `mlgoscope patch` with", *lines])


def blame(
    model: ModelSource,
    build: Build,
    *,
    budget: int = DEFAULT_BUDGET,
    clang: str | None = None,
    flags: Sequence[str] = (),
    jobs: int | None = None,
    only: Globs = (),
    exclude: Globs = (),
    link: str | None = None,
) -> Blame:
    """Find the callees whose inlining decisions cost the bytes.

    Args:
        model: An inliner.
        build, clang, flags, jobs, only, exclude, link: As for `record`.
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
    options = BuildOptions(clang, flags, only, exclude, link)
    project = plan(build, advisor_of(policy), options, allow_lto=False)
    with tempfile.TemporaryDirectory() as folder, Workers(jobs) as workers:
        recording = record_project(project, policy, RecordingFolder(Path(folder)), workers)
        warn_all(recording.warnings)
        return _blamed(recording, budget, workers)


def blame_recording(recording: Recording, budget: int, jobs: int | None = None) -> Blame:
    with Workers(jobs) as workers:
        return _blamed(recording, budget, workers)


def _blamed(recording: Recording, budget: int, workers: Workers) -> Blame:
    with tempfile.TemporaryDirectory() as scratch, _threads(workers.count) as pool:
        files = [
            DepartingFile(recording.job_of(state.module), state, recording.folder, Path(scratch))
            for state in recording.modules
            if state.rows
        ]
        files = [file for file in files if file.callees]
        wholes = list(tracked(pool.map(DepartingFile.whole, files), "Preparing", len(files)))
        spans = _refined(wholes, budget, pool)
        placed = [span for span in spans if span.split is None]
        linked = _linked_changes(recording, placed, pool)
    by_callee: dict[tuple[str, str], list[Span]] = defaultdict(list)
    for span in placed:
        by_callee[span.file.module, demangled(span.file.callees[span.start])].append(span)
    parts = [
        BlamedCallee(
            module,
            callee,
            sum(span.bytes for span in own),
            sum(linked[span] for span in own) if recording.linked else None,
            sum(span.stop - span.start for span in own),
        )
        for (module, callee), own in by_callee.items()
    ]
    return Blame(
        recording.heuristic_bytes,
        recording.policy_bytes,
        tuple(sorted(parts, key=lambda part: (-part.bytes, part.module, part.callee))),
        compiles=len(spans) - len(wholes),
        exhausted=len(placed) < len(spans),
        linked=recording.linked,
        coverage=recording.coverage,
        proposals=proposals(recording, {s: linked.get(s, s.bytes) for s in spans}, workers),
    )


@contextmanager
def _threads(jobs: int) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(jobs)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _refined(spans: list[Span], budget: int, pool: Executor) -> list[Span]:
    """Halve spans until each has one callee, or the budget is spent."""
    with progress("Blaming", min(budget, sum(span.stop - 1 for span in spans))) as advance:
        while budget and (mixed := [span for span in spans if span.split is not None]):
            chosen = sorted(mixed, key=lambda span: span.urgency)[: min(_ROUND, budget)]
            halves = [half for pair in pool.map(Span.halves, chosen) for half in pair]
            spans = [span for span in spans if span not in chosen] + halves
            budget -= len(chosen)
            advance(len(chosen))
    return spans


def _linked_changes(recording: Recording, spans: list[Span], pool: Executor) -> dict[Span, int]:
    """Link at both ends of each span, with the policy in the files before it and not after."""
    linker, modules = recording.project.linker, [state.module for state in recording.modules]
    if linker is None or recording.linked is None:
        return {}

    def linked_size(end: tuple[str, Path]) -> int:
        place, stored = modules.index(end[0]), recording.folder.object
        objects = [
            *(stored(module, "policy") for module in modules[:place]),
            end[1],
            *(stored(module, "heuristic") for module in modules[place + 1 :]),
        ]
        return linker.size_of(objects, functions=False).total

    ends = list({(s.file.module, end.path) for s in spans for end in (s.before, s.after)})
    sizes = dict(zip(ends, tracked(pool.map(linked_size, ends), "Linking", len(ends)), strict=True))
    return {
        s: sizes[s.file.module, s.after.path] - sizes[s.file.module, s.before.path] for s in spans
    }
