"""Attribute a policy's change in size to callees, in the objects and in the linked program."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field

import msgspec
import pandas as pd

from mlgoscope.advisors import DEFAULT_ADVISOR
from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.blaming.departures import DepartingModule, Sized, Span
from mlgoscope.blaming.proposals import Proposal, proposals
from mlgoscope.core.errors import MlgoscopeError, counted, warn_all
from mlgoscope.core.names import demangled
from mlgoscope.core.progress import progress
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.recording_format import LinkedSizes
from mlgoscope.models.loading import ModelSource, load_model
from mlgoscope.recording import cautions
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.compiling import advisor_of, compile_build, without_lto
from mlgoscope.recording.executors import Workers, in_threads
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.recording.objects import Object
from mlgoscope.recording.planning import planned
from mlgoscope.recording.split import Split
from mlgoscope.recording.target_change import (
    NOTHING_MEASURED,
    TargetChange,
    size_change,
    size_table,
)
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.builds import BuildOptions, Globs

ORDER_CAVEAT = (
    "Decisions are handed to the policy in compile order, and the parts depend on that order: a "
    "callee's deletion, for one, is credited to the last call inlined."
)
LTO_CAVEAT = (
    "The totals and the rules' savings are those of the real link, with LTO. The callees were found"
    " in objects compiled without it, so what LTO changes is unattributed."
)
UNCONFIRMED_PARTS = (
    "The totals are those of your own command. The parts and the savings were measured by repeating"
    " its compiles and links, and were not confirmed by running it again."
)
DEFAULT_BUDGET = 300

_ROUND = 4
"""Spans refined at a time. It is fixed so that the result does not depend on the machine."""


@dataclass(frozen=True)
class BlamedCallee:
    """The bytes that a policy's departures at one callee cost in one module."""

    module: str
    callee: str
    bytes: int
    linked_bytes: int | None
    """What they add to the targets, summed. None under LTO, or if a link failed."""
    decisions: int


@dataclass(frozen=True, repr=False)
class Blame(Reportable):
    """Where a policy's change in size comes from. `blame` makes one.

    Attributes:
        targets, linked, split, harms: As in a `Recording`.
        heuristic_bytes, policy_bytes: The objects' summed sizes, plainly built and as decided;
            under LTO, the linked ones.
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
    targets: list[TargetChange]
    harms: list[str]
    lto: bool
    compiler_note: str
    is_real: bool
    """Whether the user's own command gave the totals. The parts are then unconfirmed."""
    inputs: BuildInputs = field(compare=False)

    @property
    def split(self) -> Split:
        return Split(self.targets)

    @property
    def unattributed_bytes(self) -> int:
        return self.policy_bytes - self.heuristic_bytes - sum(part.bytes for part in self.callees)

    @property
    def unattributed_linked_bytes(self) -> int | None:
        if self.linked is None:
            return None
        placed = sum(p.bytes if p.linked_bytes is None else p.linked_bytes for p in self.callees)
        return self.linked.policy_bytes - self.linked.heuristic_bytes - placed

    @property
    def headline(self) -> str:
        if self.linked is None:
            return f"{NOTHING_MEASURED} The bytes below are the objects'"
        change = size_change(self.linked.heuristic_bytes, self.linked.policy_bytes)
        return ". ".join(filter(None, [f"Linked: {change}", self.compiler_note]))

    def to_frame(self) -> pd.DataFrame:
        columns = ["module", "callee", "linked_bytes", "bytes", "decisions"]
        return pd.DataFrame(map(asdict, self.callees), columns=columns)

    def to_dict(self) -> dict[str, object]:
        left_out = ("inputs", "targets", "is_real")
        own = {name: v for name, v in vars(self).items() if name not in left_out}
        fields: dict[str, object] = msgspec.to_builtins(own)
        return fields | {
            "targets": [each.to_dict("heuristic") for each in self.targets],
            "unconfirmed": UNCONFIRMED_PARTS if self.is_real else None,
            "unattributed_bytes": self.unattributed_bytes,
            "unattributed_linked_bytes": self.unattributed_linked_bytes,
        }

    def _report(self) -> Iterator[Block]:
        if self.harms:
            yield Heading(f"The policy breaks the build: {self.harms[0]}")
        yield Heading(self.headline)
        if len(self.targets) > 1:
            yield size_table(self.targets)
        yield from self.split.paragraph()
        if self.lto:
            yield LTO_CAVEAT
        elif self.linked:
            yield f"Objects: {size_change(self.heuristic_bytes, self.policy_bytes)}"
        yield from self.inputs.notice()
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
        if self.is_real:
            yield UNCONFIRMED_PARTS


def blame(
    model: ModelSource,
    build: BuildSource,
    *,
    features: ColumnNames | None = None,
    budget: int = DEFAULT_BUDGET,
    clang: str | None = None,
    flags: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    only: Globs = (),
    exclude: Globs = (),
    link: str | None = None,
    target: str | Sequence[str] = (),
    build_with: str | None = None,
) -> Blame:
    """Find the callees whose inlining decisions cost the bytes.

    Args:
        model: An inliner.
        build, clang, flags, jobs, scheduler, only, exclude, link, target, build_with: As for
            `record`.
        budget: The most compiles to spend, beyond the few that each module needs.
        features: As for `load_model`.

    Returns:
        A `Blame`, whose parts add up to the change in size.

    Example:
        >>> ms.blame("always-inline", ["clang", "-Oz", "-c", "emitter.c"]).callees[0].callee
        'put'
    """
    policy = load_model(model, features=features)
    policy.require_names()
    if not policy.used_inputs and policy.advisor.is_generic:
        policy = load_model(policy, DEFAULT_ADVISOR)
    if not (policy.advisor.heuristic and policy.advisor.call_site_remarks):
        raise MlgoscopeError(
            f"blame is for the inliner only: it needs a heuristic to depart from, and {policy.name}"
            f" is of the {policy.advisor.name} kind."
        )
    options = BuildOptions(clang, flags, only, exclude, link, target, build_with)
    with Workers(jobs, scheduler) as workers:
        (ready,) = planned([build], advisor_of(policy), options, workers)
        ready.require_repeatable()
        compiled = compile_build(ready, policy, workers)
        warn_all(cautions.about(compiled))
        return blamed(compiled, budget, workers)


def blamed(real: CompiledBuild, budget: int, workers: Workers) -> Blame:
    real.inputs.require_unchanged()
    repeated = real.repeated
    searched = without_lto(repeated, workers)
    asking = [DepartingModule(searched.module(n)) for n, r in searched.records.items() if r.rows]
    departing = [module for module in asking if module.callees]
    starts = workers.results("Preparing", [module.compile_after(0) for module in departing])
    spans = _refined(list(map(DepartingModule.whole, departing, starts)), budget, workers)
    placed = [span for span in spans if span.split is None]
    linked = _linked_changes(searched, placed, workers.count)
    by_callee: dict[tuple[str, str], list[Span]] = defaultdict(list)
    for span in placed:
        by_callee[span.module.name, demangled(span.module.callees[span.start])].append(span)
    parts = [
        BlamedCallee(
            module,
            callee,
            sum(span.bytes for span in own),
            sum(linked[span] for span in own) if linked.keys() >= set(own) else None,
            sum(span.stop - span.start for span in own),
        )
        for (module, callee), own in by_callee.items()
    ]
    return Blame(
        real.totals["heuristic_bytes"],
        real.totals["policy_bytes"],
        tuple(sorted(parts, key=lambda part: (-part.bytes, part.module, part.callee))),
        compiles=len(spans) - len(departing),
        exhausted=len(placed) < len(spans),
        linked=real.measurement.linked,
        coverage=real.coverage,
        proposals=proposals(
            repeated, searched, {s: linked.get(s, s.bytes) for s in spans}, workers
        ),
        targets=real.measurement.targets,
        harms=[harm.cause for harm in real.measurement.harms],
        lto=real.build.is_lto,
        compiler_note=real.build.compiler_note,
        is_real=real.build.is_real,
        inputs=real.inputs,
    )


def _refined(spans: list[Span], budget: int, workers: Workers) -> list[Span]:
    """Halve spans until each has one callee, or the budget is spent."""
    with progress("Blaming", min(budget, sum(span.stop - 1 for span in spans))) as advance:
        while budget and (mixed := [span for span in spans if span.split is not None]):
            chosen = sorted(mixed, key=lambda span: span.urgency)[: min(_ROUND, budget)]
            middles = workers.results(None, [span.compile_at_split() for span in chosen])
            halves = [half for pair in map(Span.halves, chosen, middles) for half in pair]
            spans = [span for span in spans if span not in chosen] + halves
            budget -= len(chosen)
            advance(len(chosen))
    return spans


def _linked_changes(compiled: CompiledBuild, spans: list[Span], jobs: int) -> dict[Span, int]:
    """Link at both ends of each span, with the policy in the modules before it and not after."""
    measured, order = compiled.measurement.only(lambda each: each.after), list(compiled.jobs)

    def linked_size(name: str, end: Sized) -> int | None:
        later = {each: measured.objects.before[each] for each in order[order.index(name) + 1 :]}
        holders = measured.only(lambda each: name in each.target.modules)
        there = holders.replacing(later | {name: Object(end.content)}, jobs=1, label=None)
        totals = [after.total for _, after in there.sizes]
        return sum(totals) if len(totals) == len(there.targets) else None

    if not measured.targets:
        return {}
    ends = list({(span.module.name, end) for span in spans for end in (span.before, span.after)})
    linked = in_threads(lambda end: linked_size(*end), ends, jobs, "Linking")
    sizes, changes = dict(zip(ends, linked, strict=True)), {}
    for span in spans:
        before, after = sizes[span.module.name, span.before], sizes[span.module.name, span.after]
        if before is not None and after is not None:
            changes[span] = after - before
    return changes
