"""What the benchmarks share: their inputs, a fair clock, and a line of the table."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

INLINER_ROWS = 16_715
PROJECTS = ("lua", "zlib", "leveldb", "jsoncpp")
MLGOSCOPE = Path(sys.executable).with_name("mlgoscope")


@dataclass(frozen=True)
class Figure:
    """One measurement, with the bound that it must stay within if it has one."""

    work: str
    value: float
    basis: str
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "×"

    @classmethod
    def of_sizes(cls, work: str, before: int, after: int, at_most: float | None) -> Self:
        basis = f"{before:,} to {after:,} bytes linked"
        return cls(work, 100 * (after / before - 1), basis, at_most=at_most, unit="%")

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return too_low or (self.at_most is not None and self.value > self.at_most)

    def __str__(self) -> str:
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        target = "".join(f"{sign} {n:g}{self.unit}" for sign, n in bounds if n is not None)
        verdict = " **missed**" if self.missed else ""
        return f"| {self.work} | {self.value:.3g}{self.unit}{verdict} | {target} | {self.basis} |"


def folder(setting: str) -> Path:
    if not os.environ.get(setting):
        sys.exit(f"Set {setting}; see CONTRIBUTING.md.")
    return Path(os.environ[setting]).resolve()


def reference(path: str) -> Path:
    return folder("MLGOSCOPE_TEST_DATA") / path


def compile_commands() -> list[dict[str, Any]]:
    """Those of all the reference projects, as one build."""
    sources = folder("MLGOSCOPE_TEST_SOURCES")
    return [
        entry
        for project in PROJECTS
        for entry in json.loads((sources / project / "compile_commands.json").read_text())
    ]


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def command_seconds(*words: str | Path) -> float:
    """From the program's start to its end."""
    return seconds(lambda: subprocess.run(words, check=True, capture_output=True))


def best_of(rounds: int, *timers: Callable[[], float]) -> list[float]:
    """The contenders take turns, so that all meet the same noise."""
    return [
        min(times) for times in zip(*([t() for t in timers] for _ in range(rounds)), strict=True)
    ]


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Confine this thread, and the programs that it starts."""
    allowed = os.sched_getaffinity(0)
    if len(allowed) < count:
        sys.exit(f"This benchmark needs {count} cores.")
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def copied_logs(scratch: Path, advisor: str, copies: int) -> Path:
    """The reference logs, linked under new names."""
    logs = scratch / f"{advisor}-{copies}"
    first = shutil.copytree(reference(f"logs/{advisor}"), logs / "0")
    for copy in range(1, copies):
        shutil.copytree(first, logs / str(copy), copy_function=os.link)
    return logs


def inliner_logs(scratch: Path, rows: int) -> Path:
    """Logs that hold at least `rows`."""
    return copied_logs(scratch, "inliner", -(-rows // INLINER_ROWS))
