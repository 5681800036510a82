"""Reading a whole policy: its rules, against scoring."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import mlgoscope as ms
from benchmarks.measuring import Figure, best_of, inliner_logs, reference, seconds

ROUNDS, ROWS = 2, 1_000_000


def run(scratch: Path) -> Iterator[Figure]:
    policy, logs = reference("models/inliner-llvm11/model.tflite"), inliner_logs(scratch, ROWS)
    timers = [partial(seconds, work, policy, logs) for work in (ms.distill, ms.score)]
    ours, scoring = best_of(ROUNDS, *timers)
    basis = f"{ours:.1f} s against {scoring:.1f} s"
    yield Figure("`distill` of a million rows, against `score`", ours / scoring, basis, at_most=5)
