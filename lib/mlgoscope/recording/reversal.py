"""Give decisions another answer, and see what follows: in the targets, the functions and later on.

Earlier decisions stay as they were. Later ones are taken afresh, since their features change.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from queue import SimpleQueue
from typing import NamedTuple

import pandas as pd

from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.names import demangled
from mlgoscope.core.progress import stop_if_cancelled
from mlgoscope.corpus.recording_format import CallSites, Size
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.diffs import CodeDiff, code_diff
from mlgoscope.recording.executors import in_threads
from mlgoscope.recording.modules import RecordedModule
from mlgoscope.recording.objects import Object
from mlgoscope.recording.replay import Replay, opening_with, replay
from mlgoscope.recording.split import Split
from mlgoscope.recording.target_change import TargetChange
from mlgoscope.recording.versions import Version
from mlgoscope.toolchain.listings.lines import Form, Text
from mlgoscope.toolchain.steps import size_of

_INTERNAL = re.compile(r"_Z(N\w*?)?L\d|.*_GLOBAL__N")


class Question(NamedTuple):
    """A call that the inliner asked about, in terms that hold from one compile to the next."""

    caller: str
    callee: str
    file: str
    line: int
    column: int
    repeat: int


@dataclass(frozen=True)
class ReversedModule:
    """A module, compiled again with some of its decisions reversed."""

    recorded: RecordedModule
    again: Replay
    reversed: Sequence[int]
    """Their numbers in the new compile."""
    drafts: dict[Text, Replay] = field(default_factory=dict, repr=False)

    @cached_property
    def size(self) -> Size:
        return size_of(self.again.output, self.again.remarks)

    @cached_property
    def _version(self) -> Version:
        job, answers = self.recorded.job, self.again.exchange.decisions
        return Version("reversed", job, self.again.output, answers, job.decider(), self.drafts)

    def diff(self, form: Form) -> CodeDiff:
        return code_diff(self.recorded.decided, self._version, form)

    def by_caller(self) -> dict[str, int]:
        """Each function's first reversed decision, as the recording numbers it."""
        recorded = _answers(self.recorded.record.call_sites, self.recorded.answers)
        numbers = {call: number for number, call in enumerate(recorded)}
        calls = list(_answers(self.again.call_sites, self.again.exchange.decisions))
        found: dict[str, int] = {}
        for call in (calls[number] for number in self.reversed if number < len(calls)):
            if call in numbers:
                found.setdefault(call.caller, numbers[call])
        return found or {"": self.reversed[0]}

    def functions(self) -> Iterator[tuple[str, str, str, int, int]]:
        before, after = self.recorded.record.policy.functions, self.size.functions
        for symbol in before | after:
            old, new = before.get(symbol, 0), after.get(symbol, 0)
            if old != new:
                moved = "grew" if new > old else "shrank"
                how = "came" if not old else "went" if not new else moved
                yield self.recorded.name, demangled(symbol), how, old, new

    def consequences(self) -> Iterator[tuple[object, ...]]:
        before = _answers(self.recorded.record.call_sites, self.recorded.answers)
        after = _answers(self.again.call_sites, self.again.exchange.decisions)
        questions, label = list(after), self.recorded.job.advisor.decision_kind.label
        meant = {questions[number] for number in self.reversed}
        for call in before | after:
            if call not in meant and before.get(call) != after.get(call):
                said = [label(s[call]) if call in s else "not asked" for s in (before, after)]
                yield demangled(call.caller), demangled(call.callee), call.file, call.line, *said


@dataclass(frozen=True, eq=False)
class Reversal:
    """What reversing did. Each change is against the recording as it was decided."""

    modules: Mapping[str, ReversedModule]
    targets: Sequence[TargetChange]
    """Those that hold one of the modules."""

    @property
    def decisions(self) -> int:
        return sum(len(each.reversed) for each in self.modules.values())

    @property
    def object_bytes(self) -> int:
        return sum(m.size.total - m.recorded.record.policy.total for m in self.modules.values())

    @property
    def target_bytes(self) -> dict[str, int]:
        return {
            t.name: t.after.total - t.before.total for t in self.targets if t.before and t.after
        }

    @property
    def split(self) -> Split:
        return Split(self.targets)

    @property
    def problems(self) -> list[str]:
        if not self.targets:
            return ["No target that was measured holds this module."]
        return [
            f"{each.name} does not link with the reversal: {first_line(each.problem)}"
            for each in self.targets
            if each.problem
        ]

    @property
    def linked_bytes(self) -> int:
        if self.problems:
            objects = f"The object changes by {self.object_bytes:+,} bytes."
            raise MlgoscopeError(f"{self.problems[0]} {objects}")
        return sum(self.target_bytes.values())

    def functions(self) -> pd.DataFrame:
        """Those that grew, shrank, came or went in the objects."""
        rows = [row for each in self.modules.values() for row in each.functions()]
        frame = pd.DataFrame(rows, columns=["module", "function", "it", "as decided", "reversed"])
        frame["change"] = frame["reversed"] - frame["as decided"]
        return frame.sort_values("change", ascending=False, kind="stable", ignore_index=True)

    def consequences(self) -> pd.DataFrame:
        """The other decisions that changed, came or went."""
        rows = [row for each in self.modules.values() for row in each.consequences()]
        columns = ["caller", "callee", "file", "line", "as decided", "reversed"]
        return pd.DataFrame(rows, columns=columns)


def reverse(
    compiled: CompiledBuild,
    module: str,
    observation: int,
    whole_callee: bool = False,
    form: Form | None = None,
) -> Reversal:
    """With `whole_callee`, every call of that decision's callee gets the reversed answer.

    With a `form`, a single decision's diff is made meanwhile.
    """
    own = _priceable(compiled, module, observation)
    if whole_callee:
        return answer_every_call(compiled, module, observation, 1 - own.answers[observation])
    return relinked(compiled, [reverse_one(own, observation, form)])


def answer_every_call(
    compiled: CompiledBuild, module: str, observation: int, answer: float
) -> Reversal:
    """Give `answer` at every call of that decision's callee, in each module that shares it."""
    own = _priceable(compiled, module, observation)
    assert own.record.call_sites
    callee = own.record.call_sites.callee[observation]
    if not callee:
        raise MlgoscopeError("The compiler did not name this decision's callee.")
    modules = map(compiled.module, compiled.jobs) if _is_shared(callee) else [own]
    force = partial(_forced, lambda call: answer if call.callee == callee else None)
    changed = in_threads(force, modules, None, "Reversing")
    return relinked(compiled, list(filter(None, changed)))


def reverse_together(compiled: CompiledBuild, module: str, observations: Sequence[int]) -> Reversal:
    """Reverse several decisions of one module, as far as they are still asked."""
    own = _priceable(compiled, module, max(observations))
    calls = list(_answers(own.record.call_sites, own.answers))
    wanted = {calls[number]: 1 - own.answers[number] for number in observations}
    return relinked(compiled, list(filter(None, [_forced(wanted.get, own)])))


def _priceable(compiled: CompiledBuild, module: str, observation: int) -> RecordedModule:
    if compiled.build.is_lto:
        raise MlgoscopeError("Under LTO the link decides again, so a reversal cannot be priced.")
    return reversible(compiled, module, observation)


def reversible(compiled: CompiledBuild, module: str, observation: int) -> RecordedModule:
    own = compiled.module(module)
    if own.job.module.obstacle:
        raise MlgoscopeError(own.job.module.obstacle)
    if not compiled.build.advisor.call_site_remarks:
        raise MlgoscopeError("Only an inlining decision can be reversed.")
    if not 0 <= observation < (rows := own.record.rows):
        raise MlgoscopeError(f"{module} has no observation {observation}; it has {rows:,}.")
    compiled.inputs.require_unchanged()
    return own


def reverse_one(
    module: RecordedModule, observation: int, form: Form | None = None
) -> ReversedModule:
    return answered(module, observation, 1 - module.answers[observation], form)


def answered(
    module: RecordedModule, observation: int, answer: float, form: Form | None
) -> ReversedModule:
    """With a `form`, the compiles for its diff run meanwhile, one of them on this one's answers."""
    job, opening = module.job, [*module.answers[:observation], answer]
    if form is None:
        return ReversedModule(module, _replayed(module, opening), [observation])
    answers: SimpleQueue[float | None] = SimpleQueue()
    heard = iter(answers.get, None)
    with ThreadPoolExecutor() as meanwhile:
        meanwhile.submit(module.decided.code, form)
        draft = meanwhile.submit(
            replay, job, lambda *_: next(heard, None), job.decider(), form=form
        )
        try:
            again = _replayed(module, opening, answers.put)
        finally:
            answers.put(None)
    made = ReversedModule(module, again, [observation])
    with suppress(MlgoscopeError):  # The sizes stand without the code, and `diff` says why.
        made.drafts[form] = draft.result()
        made.diff(form)
    return made


def _forced(
    wanted: Callable[[Question], float | None], module: RecordedModule
) -> ReversedModule | None:
    """Give each call the answer that is `wanted` for it, if any. None if the policy did so itself.

    The channel does not say whose call it asks about, so each site takes a compile.
    """
    sites, answers = module.record.call_sites, module.answers
    forced: list[int] = []
    again = None
    while sites:
        calls = enumerate(_answers(sites, answers).items())
        first = next((i for i, (call, given) in calls if wanted(call) not in (None, given)), None)
        if first is None:
            break
        stop_if_cancelled()
        forced.append(first)
        again = _replayed(module, [*answers[:first], 1 - answers[first]])
        sites, answers = again.call_sites, again.exchange.decisions
    return ReversedModule(module, again, forced) if again else None


def _is_shared(callee: str) -> bool:
    """Whether the same symbol in another module is the same function, as a C++ inline one is."""
    return callee.startswith("_Z") and not _INTERNAL.match(callee)


def relinked(compiled: CompiledBuild, modules: Sequence[ReversedModule]) -> Reversal:
    decided = compiled.repeated.measurement
    by_name = {each.recorded.name: each for each in modules}
    holders = decided.only(lambda each: each.after and each.target.required & by_name.keys())
    objects = {name: Object(each.again.output) for name, each in by_name.items()}
    again = holders.replacing(objects, jobs=2, label=None)
    return Reversal(by_name, list(map(TargetChange.against, again.targets, holders.targets)))


def _replayed(
    module: RecordedModule,
    answers: Sequence[float],
    on_answer: Callable[[float], object] = lambda answer: None,
) -> Replay:
    job = module.job
    return replay(job, opening_with(answers), job.decider(), named=True, on_answer=on_answer)


def _answers(sites: CallSites | None, answers: Sequence[float]) -> dict[Question, float]:
    if sites is None:
        return {}
    calls = zip(sites.caller, sites.callee, sites.file, sites.line, sites.column, strict=True)
    seen: Counter[object] = Counter()
    found = {}
    for call, answer in zip(calls, answers, strict=True):
        seen[call] += 1
        found[Question(*call, seen[call])] = answer
    return found
