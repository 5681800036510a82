"""The commands on ten million rows, against one million."""

import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measuring import MLGOSCOPE, Figure, inliner_logs, on_cores, reference


def run(scratch: Path) -> Iterator[Figure]:
    model = reference("models/inliner-llvm11/model.tflite")
    small, large = (inliner_logs(scratch, rows) for rows in (1_000_000, 10_000_000))
    _cost("info", model)  # So that no command below pays for the conversion.
    output = scratch / "scores.csv"
    costs = {"score": [_cost("score", model, logs, "-o", output) for logs in (small, large)]}
    with ThreadPoolExecutor() as pool:  # These two use one core each.
        for logs in (small, large):
            runs = {name: pool.submit(_cost, name, model, logs) for name in ("check", "compare")}
            for command, running in runs.items():
                costs.setdefault(command, []).append(running.result())
    for command, ((short, _), (long, peak)) in costs.items():
        work, basis = f"`mlgoscope {command}`, 10 million rows", f"{long:.1f} and {short:.1f} s"
        yield Figure(f"{work} against 1 million", long / short, basis, at_most=16)
        yield Figure(f"{work}, memory", peak, "peak resident", at_most=1.5, unit=" GB")


def _cost(*arguments: str | Path) -> tuple[float, float]:
    """Seconds, and gigabytes at the peak of its largest process."""
    command, start = [MLGOSCOPE, *arguments], time.perf_counter()
    with on_cores(2):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9
