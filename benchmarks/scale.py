"""The commands on ten million rows, against one million."""

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Figure, inliner_logs, reference
from tests.support import MLGOSCOPE


def run(scratch: Path) -> Iterator[Figure]:
    model = reference("models/inliner-llvm11/model.tflite")
    corpora = [inliner_logs(scratch, rows) for rows in (1_000_000, 10_000_000)]
    for command in ("score", "check", "compare"):
        (short, _), (long, peak) = (_cost([MLGOSCOPE, command, model, logs]) for logs in corpora)
        work = f"`mlgoscope {command}`, 10 million rows"
        yield Figure(
            f"{work} against 1 million", long / short, f"{long:.1f} and {short:.1f} s", at_most=12
        )
        yield Figure(f"{work}, memory", peak, "peak resident", at_most=1.5, unit=" GB")


def _cost(command: list[str | Path]) -> tuple[float, float]:
    """Seconds, and gigabytes at the peak."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9
