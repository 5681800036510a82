"""What a search found, and how people read it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from mlgoscope.advisors import INLINER
from mlgoscope.core.errors import counted
from mlgoscope.core.names import short_name
from mlgoscope.core.numbers import percent_text
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import load_corpus
from mlgoscope.headroom_search.folder import HeadroomFolder, Step
from mlgoscope.headroom_search.mistakes import Mistake
from mlgoscope.headroom_search.search import Position
from mlgoscope.headroom_search.trials import exceptions_in, obeying
from mlgoscope.recording.cautions import UNCONFIRMED
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.diffs import CodeDiff, code_diff
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.recording.split import Split
from mlgoscope.recording.target_change import TargetChange, growth
from mlgoscope.recording.versions import Version
from mlgoscope.toolchain.listings.lines import Form
from mlgoscope.toolchain.process import gist

NO_PROOF = "This is the best that a search found, and no proof of the optimum."

_SHOWN = 10


@dataclass(frozen=True)
class TargetHeadroom:
    """One target's three sizes. One that could not be had is None."""

    name: str
    kind: str
    heuristic_bytes: int | None
    policy_bytes: int | None
    best_bytes: int | None
    problem: str | None


class Entries(NamedTuple):
    """How many a file of exceptions has, and how many of those still name a call."""

    given: int
    holding: int


@dataclass(frozen=True, eq=False, repr=False)
class Headroom(Reportable):
    """How much smaller a build can be than a policy makes it. `headroom` makes one.

    Attributes:
        heuristic_bytes, policy_bytes, best_bytes: The summed size of the targets.
        targets: Each with its `name`, `kind` and the same three sizes.
        mistakes: The costliest first, each with its `module`, `caller`, `callee`, `file`, `line`,
            the better `decision`, the `bytes` that it saves, and its `features`.
        remainder_bytes: The part of the gain that belongs to no single mistake.
        unwinnable_bytes: The part that lies where equal features need different answers.
        still_gaining: Whether the search was, when it stopped. None if there was no search.
        corpus: The priced decisions; None if there are none.
    """

    policy: str
    compiled: CompiledBuild
    """Under the policy's own answers."""
    best: Position
    at_best: Sequence[TargetChange]
    """From the heuristic to the best, by the user's own command if that confirmed it."""
    mistakes: list[Mistake]
    pattern: str | None
    unwinnable_bytes: int
    harms: list[str]
    folder: HeadroomFolder
    rounds: list[Step]
    still_gaining: bool | None
    interrupted: bool
    entries: Entries | None
    """Of the file that it started from, if it was given one."""
    confirmed: bool | None
    """With `build_with`, whether the command itself gave the best size."""
    refutation: str | None
    """Why the command's own run made the search's best be given up, if it did."""

    @cached_property
    def targets(self) -> list[TargetHeadroom]:
        own = {each.name: each.policy_bytes for each in self.compiled.measurement.targets}
        return [
            TargetHeadroom(
                t.name, t.kind, t.heuristic_bytes, own[t.name], t.policy_bytes, t.problem
            )
            for t in self.at_best
        ]

    @property
    def heuristic_bytes(self) -> int:
        return sum(each.heuristic_bytes or 0 for each in self._measured)

    @property
    def policy_bytes(self) -> int:
        return sum(each.policy_bytes or 0 for each in self._measured)

    @property
    def best_bytes(self) -> int:
        return sum(each.best_bytes or 0 for each in self._measured)

    @property
    def remainder_bytes(self) -> int:
        return self.policy_bytes - self.best_bytes - sum(each.bytes for each in self.mistakes)

    @property
    def split(self) -> Split:
        """Where the best differs from the policy's build."""
        own = {each.name: each for each in self.compiled.measurement.targets}
        return Split(each.against(own[each.name]) for each in self.at_best)

    @property
    def inputs(self) -> BuildInputs:
        return self.compiled.inputs

    @property
    def corpus(self) -> Corpus | None:
        return load_corpus(self.folder.priced) if self.folder.priced.exists() else None

    @property
    def _measured(self) -> list[TargetHeadroom]:
        return [each for each in self.targets if None not in (each.policy_bytes, each.best_bytes)]

    def to_frame(self) -> pd.DataFrame:
        """A row for each mistake."""
        columns = ["module", "caller", "callee", "file", "line", "decision", "bytes", "calls"]
        return pd.DataFrame([each.to_dict() for each in self.mistakes], columns=columns)

    def diff(self, mistake: Mistake, *, form: Form = "asm") -> CodeDiff:
        """The code of a mistake's module, with and without it. All else is at its best."""
        self.inputs.require_unchanged()
        job, best = self.compiled.jobs[mistake.module], self.best.rollouts[mistake.module]
        own = {best.calls[row] for row in mistake.rows[mistake.module]}
        others = {call: answer for call, answer in exceptions_in(best).items() if call not in own}
        before, after = (
            Version(title, job, each.output, each.decisions.tolist(), job.decider())
            for title, each in (
                ("as the policy decides", obeying(job, best, others)),
                ("corrected", best),
            )
        )
        return code_diff(before, after, form)

    def objections(self, most_percent: float | None) -> list[str]:
        """Why the exit status is 1. The threshold holds for each target at its best."""
        found = [f"The build is broken: {cause}" for cause in self.harms]
        if most_percent is None:
            return found
        for each in self.at_best:
            if each.before is None:
                found.append(
                    f"{each.name} has no size to hold against the threshold."
                    f" {gist(each.problem or '')}"
                )
            elif each.percent is not None and each.percent > most_percent:
                found.append(f"{each.name} is {each.percent:+z.2f}%, above {most_percent:+g}%.")
        return found

    def to_dict(self) -> dict[str, object]:
        files = {"exceptions": self.folder.exceptions, "priced": self.folder.priced}
        return {
            "heuristic_bytes": self.heuristic_bytes,
            "policy_bytes": self.policy_bytes,
            "best_bytes": self.best_bytes,
            "targets": list(map(asdict, self.targets)),
            "mistakes": [each.to_dict() for each in self.mistakes],
            "remainder_bytes": self.remainder_bytes,
            "unwinnable_bytes": self.unwinnable_bytes,
            "pattern": self.pattern,
            "still_gaining": self.still_gaining,
            "entries": self.entries and self.entries._asdict(),
            "harms": self.harms,
            "confirmed": self.confirmed,
            "interrupted": self.interrupted,
            "rounds": list(map(asdict, self.rounds)),
            **{name: str(path) if path.exists() else None for name, path in files.items()},
        }

    @property
    def headline(self) -> str:
        if self.harms:
            return f"The build is broken: {self.harms[0]}"
        saved = self.policy_bytes - self.best_bytes
        policy, best = (
            percent_text(growth(self.heuristic_bytes, size))
            for size in (self.policy_bytes, self.best_bytes)
        )
        if self.still_gaining is None and self.entries:
            said = (
                f"With these exceptions the build is {best} against the heuristic."
                f" {self.policy} alone gives {policy}"
            )
        elif saved > 0:
            said = (
                f"{self.policy} leaves {counted(saved, 'byte')} on the table. Against the heuristic"
                f" it gives {policy}, and the best decisions found give {best}"
            )
        elif self.still_gaining is None:
            said = f"{self.policy} gives {policy} against the heuristic. Nothing was searched"
        else:
            said = (
                f"No better decisions were found than {self.policy}'s, which give {policy} against"
                " the heuristic"
            )
        return ". ".join(filter(None, [said, self.compiled.build.compiler_note]))

    def caveats(self) -> Iterator[str]:
        """How far the three sizes can be trusted."""
        if self.refutation:
            yield self.refutation
        if self.entries:
            given, holding = self.entries
            yield f"Exceptions that still hold: {holding:,} of {given:,}."
        if self.still_gaining is not None:
            trend = (
                "It was still gaining when it stopped, so more time should find more."
                if self.still_gaining
                else "It had nearly stopped improving."
            )
            yield f"{NO_PROOF} {trend}"
        if self.confirmed is not None:
            yield "Your own command gave these sizes." if self.confirmed else UNCONFIRMED
        if self.compiled.coverage:
            yield self.compiled.coverage

    def lessons(self) -> Iterator[str]:
        """What the mistakes say about the policy."""
        if self.pattern:
            yield self.pattern
        if self.unwinnable_bytes:
            yield (
                f"No policy over LLVM's features can win {self.unwinnable_bytes:,} of the lost"
                " bytes: calls with equal features need different answers there."
            )
        elif self.mistakes and self.folder.priced.exists():
            yield "None of the lost bytes lies where equal features need different answers."

    def _report(self) -> Iterator[Block]:
        yield Heading(self.headline)
        yield from self.inputs.notice()
        yield pd.DataFrame(
            [
                [
                    t.name,
                    *(
                        f"{n:,}" if n else "none"
                        for n in (t.heuristic_bytes, t.policy_bytes, t.best_bytes)
                    ),
                ]
                for t in self.targets
            ],
            columns=["target", "heuristic", "policy", "best found"],
        )
        yield from (f"From the policy to the best:\n{lines}" for lines in self.split.paragraph())
        yield from self.caveats()
        if self.mistakes:
            yield "The costliest mistakes. Their bytes include unwind tables:"
            yield self._costliest()
        yield from self.lessons()
        if self.folder.exceptions.exists() and self.still_gaining is not None:
            yield (
                "To ship the best, run: mlgoscope export NAME=MODEL -o DIR --exceptions"
                f" {self.folder.exceptions}"
            )
        if self.folder.priced.exists():
            yield f"Every decision that was priced is a corpus: {self.folder.priced}."

    def _costliest(self) -> pd.DataFrame:
        """Its bytes sum to the gain."""
        rows = [
            (
                each.bytes,
                f"{each.file}:{each.line}",
                short_name(each.caller),
                short_name(each.callee),
                INLINER.decision_kind.label(each.decision),
                str(each.calls),
            )
            for each in self.mistakes[:_SHOWN]
        ]
        if rest := self.mistakes[_SHOWN:]:
            rows.append((sum(each.bytes for each in rest), f"{len(rest):,} more", "", "", "", ""))
        if self.remainder_bytes:
            rows.append((self.remainder_bytes, "(remainder)", "", "", "", ""))
        columns = ["bytes", "line", "caller", "callee", "better_answer", "calls"]
        return pd.DataFrame(rows, columns=columns)
