"""Split a file's change in size among the decisions in which a policy departs from the heuristic.

The sizes of single flips do not add up. These do: let the policy take the first k decisions and
the heuristic the rest, and step k over the departures.
"""

import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from mlgoscope.compiler.deciders import scripted
from mlgoscope.compiler.folders import RecordingFolder
from mlgoscope.compiler.jobs import Job
from mlgoscope.compiler.sizes import measure
from mlgoscope.corpus.loading import read_corpus
from mlgoscope.corpus.recording_format import Compiled


@dataclass(frozen=True)
class Object:
    path: Path
    bytes: int


class DepartingFile:
    def __init__(self, job: Job, state: Compiled, folder: RecordingFolder, scratch: Path) -> None:
        self.job, self.module, self._scratch = job, state.module, scratch
        self.grew = state.policy_bytes > state.heuristic_bytes
        self._decided = Object(folder.object(state.module, "policy"), state.policy_bytes)
        decision, default = job.advisor.decision_name, str(job.advisor.default)
        rows = read_corpus([folder.file(state.module, ".log")]).to_columns(
            (decision, default, "callee")
        )
        self._decisions = rows[decision].ravel().tolist()
        self.departures = np.flatnonzero(
            job.advisor.decision_kind.differs(rows[decision], rows[default])
        )
        self.callees = [name or "(unnamed)" for name in rows["callee"][self.departures]]

    def whole(self) -> "Span":
        """It starts from the heuristic under the size cap, which the plain build does not have."""
        return Span(self, 0, len(self.callees), self.object_after(0), self._decided)

    def object_after(self, departures: int) -> Object:
        script = self._decisions[: self.departures[departures - 1] + 1] if departures else []
        path = Path(tempfile.mkdtemp(dir=self._scratch), Path(self.module).name)
        with self.job.prepared() as (step, _):
            step.ask(scripted(script, step.heuristic))
            path.write_bytes(step.output.read_bytes())
        return Object(path, measure(path, functions=False).total)


@dataclass(frozen=True)
class Span:
    """A stretch of one file's departures, with the object before and after them."""

    file: DepartingFile
    start: int
    stop: int
    before: Object
    after: Object

    @property
    def bytes(self) -> int:
        return self.after.bytes - self.before.bytes

    @cached_property
    def split(self) -> int | None:
        """The change of callee nearest the middle, if there is one."""
        callees = self.file.callees
        changes = [i for i in range(self.start + 1, self.stop) if callees[i] != callees[i - 1]]
        return min(changes, key=lambda i: abs(2 * i - self.start - self.stop), default=None)

    @property
    def urgency(self) -> tuple[bool, int]:
        """Files that grew come before those that shrank, and large parts before small ones."""
        return not self.file.grew, -abs(self.bytes)

    def halves(self) -> tuple["Span", "Span"]:
        assert self.split is not None
        between = self.file.object_after(self.split)
        return replace(self, stop=self.split, after=between), replace(
            self, start=self.split, before=between
        )
