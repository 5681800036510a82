"""What the benchmarks share: their inputs, a fair clock, and a line of the table."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

INLINER_ROWS = 16_715


@dataclass(frozen=True)
class Figure:
    work: str
    value: float
    basis: str
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "×"

    @property
    def missed(self) -> bool:
        return not (self.at_least or 0) <= self.value <= (self.at_most or float("inf"))

    def __str__(self) -> str:
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        target = "".join(f"{sign} {bound:g}{self.unit}" for sign, bound in bounds if bound)
        verdict = " **missed**" if self.missed else ""
        return f"| {self.work} | {self.value:.3g}{self.unit}{verdict} | {target} | {self.basis} |"


def folder(setting: str) -> Path:
    if not os.environ.get(setting):
        sys.exit(f"Set {setting}; see CONTRIBUTING.md.")
    return Path(os.environ[setting]).resolve()


def reference(path: str) -> Path:
    return folder("MLGOSCOPE_TEST_DATA") / path


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_of(rounds: int, *timers: Callable[[], float]) -> list[float]:
    """The contenders take turns, so that all meet the same noise."""
    return [
        min(times) for times in zip(*([t() for t in timers] for _ in range(rounds)), strict=True)
    ]


def inliner_logs(scratch: Path, rows: int) -> Path:
    """The reference logs, linked under new names until they hold at least `rows`."""
    logs = scratch / f"{rows}-rows"
    first = shutil.copytree(reference("logs/inliner"), logs / "0")
    for copy in range(1, -(-rows // INLINER_ROWS)):
        shutil.copytree(first, logs / str(copy), copy_function=os.link)
    return logs
