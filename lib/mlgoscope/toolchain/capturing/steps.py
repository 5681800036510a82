"""A call of the real build as a `Step`, so that it is asked and logged as our own compiles are."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from mlgoscope.toolchain.capturing.products import SeenLink, SeenObject
from mlgoscope.toolchain.capturing.shims import Call
from mlgoscope.toolchain.process import RunningCompiler
from mlgoscope.toolchain.steps import Step

_USES_A_PROFILE = re.compile(r"-f(auto-profile|profile(-instr|-sample)?-use)(=.*)?")


@dataclass(frozen=True)
class RealStep(Step):
    """The build's own command, with nothing added but what makes LLVM ask and report."""

    call: Call
    words: Sequence[str]
    file: Path
    parts: Sequence[Step]
    """The compile, the link or both that it is. They know how to spell LLVM's flags."""

    @property
    def output(self) -> Path:
        return self.file

    def start(self, command: Sequence[str]) -> AbstractContextManager[RunningCompiler]:
        return self.call.running(command)

    def command(self) -> list[str]:
        return list(self.words)

    def for_llvm(self, flags: Sequence[str]) -> list[str]:
        return [word for part in self.parts for word in part.for_llvm(flags)]

    def remark_flags(self, passes: str) -> list[str]:
        return [word for part in self.parts for word in part.remark_flags(passes)]

    def hotness_flags(self) -> list[str]:
        """Without a profile they need a warning turned off, which a probe might be testing."""
        if not any(map(_USES_A_PROFILE.fullmatch, self.words)):
            return []
        return [word for part in self.parts for word in part.hotness_flags()]

    def _clear(self) -> None:
        """The output is the build's, and may be /dev/null."""

    def _require_output(self) -> None:
        """That is for the build to judge."""


@dataclass(frozen=True)
class Work:
    """A call that compiles or links, and what it will have made if it succeeds."""

    step: RealStep
    sources: Sequence[SeenObject]
    link: SeenLink | None = None
    is_logged_alone: bool = False
    """Whether its questions are all of one module, whose object it writes."""
    is_lto: bool = False


Decide = Callable[[Work], object]
"""Runs the step, plainly or with someone deciding."""


def plainly(work: Work) -> None:
    work.step.plain()
