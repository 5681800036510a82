"""One module of a recording: its two compiles, its source files and its calls."""

from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from mlgoscope.corpus.columns import tidy_path
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import corpus_in_memory
from mlgoscope.corpus.recording_format import ModuleRecord
from mlgoscope.recording.jobs import Job, Outcome
from mlgoscope.recording.replay import opening_with, replay
from mlgoscope.recording.versions import Version
from mlgoscope.toolchain.remarks.inlinings import INLINER_REMARKS, CallRemark, call_remarks


@dataclass(frozen=True)
class RecordedModule:
    """A module that compiled, ready to be compiled again."""

    job: Job
    outcome: Outcome

    @property
    def name(self) -> str:
        return self.job.module.name

    @property
    def record(self) -> ModuleRecord:
        return self.outcome.record

    @property
    def log(self) -> Corpus:
        return corpus_in_memory(self.outcome.files, self.job.advisor)

    @cached_property
    def answers(self) -> list[float]:
        if not self.record.rows:
            return []
        decision = self.job.advisor.decision_name
        column = self.log.to_columns([decision])[decision]
        return list(column.ravel().tolist())

    @property
    def plain(self) -> Version:
        return Version("the heuristic's", self.job, self.outcome.heuristic_output)

    @cached_property
    def decided(self) -> Version:
        output = self.outcome.policy_output
        return Version("as decided", self.job, output, self.answers, self.job.decider())

    @cached_property
    def _inputs(self) -> list[str]:
        """A compile by the user's own command lists none."""
        return self.record.inputs or self.job.plain().reading.paths

    def source_file(self, name: str) -> Path | None:
        """The file that debug information means, among those that the compile read.

        clang drops what a path shares with the working folder, and a build may map the rest.
        """
        wanted = Path(tidy_path(name)).parts[::-1]
        ending = f"/{Path(name).name}"
        namesakes = [p for p in self._inputs if p.endswith(ending) and not p.endswith(".bc")]

        def likeness(path: Path) -> tuple[int, int]:
            pairs = zip(reversed(path.parts), wanted, strict=False)
            return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))), -len(path.parts)

        return max(map(Path, namesakes), key=likeness, default=None)

    def unasked_calls(self) -> list[CallRemark]:
        """The calls that were settled without the policy.

        LLVM's ML advisor passes over most of them in silence. The heuristic says why, so it is run.
        """
        with self.job.prepared() as (step, _):
            step.plain(step.remark_flags(INLINER_REMARKS))
            remarks = step.remarks()
        if self.record.capped:
            again = replay(self.job, opening_with(self.answers), self.job.decider(), named=True)
            remarks += b"\n" + again.remarks
        sites = self.record.call_sites
        asked = set(zip(sites.file, sites.line, sites.column, strict=True)) if sites else set()
        calls: dict[tuple[str, int, int], CallRemark] = {}
        for call in call_remarks(remarks):
            place = call.location._replace(file=tidy_path(call.location.file))
            if call.name == "ForceStop" or (call.why_unasked and place not in asked):
                calls.setdefault(place, call._replace(location=place))
        return list(calls.values())
