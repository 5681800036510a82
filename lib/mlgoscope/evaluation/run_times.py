"""How much longer a user's command takes on a policy's program than on the baseline's.

The two run in pairs, in random order, so that a machine whose speed drifts slows both alike.
"""

import math
import random
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from statistics import fmean, stdev

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.core.progress import progress
from mlgoscope.evaluation.built_trees import Rebuilt
from mlgoscope.evaluation.commands import PROGRAM, RunError, Site, Timing, rehearsed, timed
from mlgoscope.evaluation.instructions import CountError, instructions
from mlgoscope.evaluation.programs import Program
from mlgoscope.recording.target_change import growth

_SECONDS = 20
"""For each policy. A slow command takes as long as the fewest pairs do."""
_FEWEST_PAIRS, _MOST_PAIRS = 3, 40
_CONFIDENCE = 0.99
_PATIENCE, _LEAST_PATIENCE = 10, 10
"""A run hangs if it takes so many times as long as the baseline's, and so many seconds."""
_LONGEST_COUNTED = 3
"""Seconds. Under valgrind a command takes some fifty times as long."""
_TICK = 1e-6

_Timer = Callable[[str, Site, float], Timing]


@dataclass(frozen=True)
class RunTime:
    """The change in a command's CPU time, with its 99% interval, as percentages.

    They are None if it failed, which `problem` explains, and 0 for identical programs.
    """

    ok: bool
    percent: float | None = None
    low: float | None = None
    high: float | None = None
    pairs: int = 0
    identical: bool = False
    instructions_percent: float | None = None
    """By valgrind, where it is installed and the command is short."""
    problem: str | None = None
    instructions_problem: str | None = None
    """Why valgrind, which was tried, gave no count."""

    def to_dict(self) -> dict[str, object]:
        return asdict(self)

    def __str__(self) -> str:
        if self.identical:
            return "the programs are identical"
        if self.low is None or self.high is None:
            return f"the command {self.problem}"
        change = f"{self.percent:+z.1f}% CPU time"
        finding = "no measurable difference" if self.low <= 0 <= self.high else change
        interval = (
            f"{self.low:+z.1f}% to {self.high:+z.1f}% in {counted(self.pairs, 'pair')} of runs"
        )
        if self.instructions_problem:
            return f"{finding} ({interval}); no instruction count: {self.instructions_problem}"
        if self.instructions_percent is None:
            return f"{finding} ({interval})"
        return f"{finding} ({interval}); {self.instructions_percent:+z.2f}% instructions"


_UNTIMED = RunTime(True, problem="passed, but was not timed, since it compiles on every run")


def require_program_in(command: str) -> None:
    if PROGRAM not in command:
        raise MlgoscopeError(
            f"The command to run must hold {PROGRAM}, which stands for the program, as in"
            f" '{PROGRAM} tests/bench.lua'."
        )


class Race:
    """A command and the baseline's program. Creating it runs them once, to see that they work."""

    def __init__(self, command: str, baseline: Program, title: str) -> None:
        self._command, self._baseline, self._title = command, baseline, title
        self._baseline_instructions: int | None = None
        self._always_builds = False
        if baseline.may_build:
            with suppress(Rebuilt):
                self._run_baseline()
        try:
            self._first = self._run_baseline(rehearsed)
        except Rebuilt:
            self._always_builds = True

    @property
    def _patience(self) -> float:
        return max(_LEAST_PATIENCE, _PATIENCE * self._first.wall)

    def against(self, program: Program) -> RunTime:
        try:
            if program.may_build:
                with suppress(Rebuilt):
                    self._run(program, limits.RUN_SECONDS.most)
            if self._always_builds:
                return _UNTIMED
            if program.files == self._baseline.files:
                return RunTime(True, 0.0, 0.0, 0.0, identical=True)
            measured = interval_of(self._log_ratios(program))
        except Rebuilt:
            return _UNTIMED
        except RunError as error:
            return RunTime(False, problem=str(error))
        try:
            return replace(measured, instructions_percent=self._instructions_percent(program))
        except CountError as error:
            return replace(measured, instructions_problem=str(error))

    def _log_ratios(self, program: Program) -> list[float]:
        began, order, ratios = time.monotonic(), random.Random(0), list[float]()
        expected = min(max(int(_SECONDS / 2 / self._first.wall), _FEWEST_PAIRS), _MOST_PAIRS)
        with progress("Running both programs", expected) as advance:
            while len(ratios) < _FEWEST_PAIRS or (
                len(ratios) < expected and time.monotonic() - began < _SECONDS
            ):
                if order.random() < 0.5:
                    before, after = self._run_baseline(), self._run(program, self._patience)
                else:
                    after, before = self._run(program, self._patience), self._run_baseline()
                ratios.append(math.log((after.cpu + _TICK) / (before.cpu + _TICK)))
                advance(1)
        return ratios

    def _run_baseline(self, timer: _Timer = timed) -> Timing:
        try:
            return self._run(self._baseline, limits.RUN_SECONDS.most, timer)
        except RunError as error:
            raise MlgoscopeError(
                f"The command cannot judge a policy, since on {self._title} it {error}."
            ) from None

    def _run(self, program: Program, most_seconds: float, timer: _Timer = timed) -> Timing:
        with program.placed() as site:
            return timer(self._command, site, most_seconds)

    def _instructions_percent(self, program: Program) -> float | None:
        valgrind = shutil.which("valgrind")
        if not valgrind or self._first.cpu >= _LONGEST_COUNTED:
            return None
        if self._baseline_instructions is None:
            self._baseline_instructions = instructions(valgrind, self._command, self._baseline)
        after = instructions(valgrind, self._command, program)
        return 100 * growth(self._baseline_instructions, after)


def interval_of(log_ratios: Sequence[float]) -> RunTime:
    """Student's interval for their mean."""
    from scipy.stats import t

    pairs, mean = len(log_ratios), fmean(log_ratios)
    margin = t.ppf((1 + _CONFIDENCE) / 2, pairs - 1) * stdev(log_ratios) / math.sqrt(pairs)
    percent, low, high = (100 * math.expm1(mean + side * margin) for side in (0, -1, 1))
    return RunTime(True, percent, low, high, pairs)
