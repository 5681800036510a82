"""Split a module's change in size among the decisions in which a policy departs from the heuristic.

The sizes of single flips do not add up. These do: let the policy take the first k decisions and
the heuristic the rest, and step k over the departures.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from mlgoscope.recording.jobs import Job
from mlgoscope.recording.modules import RecordedModule
from mlgoscope.recording.replay import opening_with, replay
from mlgoscope.toolchain.binaries.sizes import measure


@dataclass(frozen=True)
class Sized:
    """An object file, and its size."""

    content: bytes = field(repr=False)
    size: int


class DepartingModule:
    """A recorded module, and the decisions in it that are not the heuristic's."""

    def __init__(self, module: RecordedModule) -> None:
        self.name, self._job, record = module.name, module.job, module.record
        self.grew = record.policy.total > record.heuristic.total
        self._decided = Sized(module.outcome.policy_output, record.policy.total)
        advisor = module.job.advisor
        decision, default = advisor.decision_name, str(advisor.default)
        rows = module.log.to_columns((decision, default, "callee"))
        ours, theirs = rows[decision], rows[default]
        self._decisions = ours.ravel().tolist()
        self.departures = np.flatnonzero(advisor.decision_kind.differs(ours, theirs))
        self.callees = [callee or "(unnamed)" for callee in rows["callee"][self.departures]]

    def compile_after(self, departures: int) -> Callable[[], Sized]:
        """The compile, for a worker, in which the heuristic takes over after so many departures."""
        answers = self._decisions[: self.departures[departures - 1] + 1] if departures else []
        return partial(_compiled, self._job, answers)

    def whole(self, start: Sized) -> "Span":
        """`start` is the heuristic's object under the size cap, which the plain build lacks."""
        return Span(self, 0, len(self.callees), start, self._decided)


@dataclass(frozen=True)
class Span:
    """A stretch of one module's departures, with the object before and after them."""

    module: DepartingModule
    start: int
    stop: int
    before: Sized
    after: Sized

    @property
    def bytes(self) -> int:
        return self.after.size - self.before.size

    @cached_property
    def split(self) -> int | None:
        """The change of callee nearest the middle, if there is one."""
        callees = self.module.callees
        changes = [i for i in range(self.start + 1, self.stop) if callees[i] != callees[i - 1]]
        return min(changes, key=lambda i: abs(2 * i - self.start - self.stop), default=None)

    @property
    def urgency(self) -> tuple[bool, int]:
        """Modules that grew come before those that shrank, and large parts before small ones."""
        return not self.module.grew, -abs(self.bytes)

    def compile_at_split(self) -> Callable[[], Sized]:
        assert self.split is not None
        return self.module.compile_after(self.split)

    def halves(self, between: Sized) -> tuple["Span", "Span"]:
        assert self.split is not None
        first = replace(self, stop=self.split, after=between)
        return first, replace(self, start=self.split, before=between)


def _compiled(job: Job, answers: list[float]) -> Sized:
    output = replay(job, opening_with(answers), otherwise=None).output
    return Sized(output, measure(output, functions=False).total)
