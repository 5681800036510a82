"""Reading a whole policy: its rules, and its checkpoints, against scoring."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import mlgoscope as ms
from benchmarks.measuring import Figure, best_of, inliner_logs, reference, seconds

ROUNDS, ROWS, CHECKPOINTS = 2, 1_000_000, 100


def run(scratch: Path) -> Iterator[Figure]:
    policy, logs = reference("models/inliner-llvm11/model.tflite"), inliner_logs(scratch, ROWS)
    timers = [partial(seconds, work, policy, logs) for work in (ms.distill, ms.score)]
    ours, scoring = best_of(ROUNDS, *timers)
    basis = f"{ours:.1f} s against {scoring:.1f} s"
    yield Figure("`distill` of a million rows, against `score`", ours / scoring, basis, at_most=5)

    folder, logs = scratch / "checkpoints", reference("logs/inliner")
    for step in range(CHECKPOINTS):
        ms.patch(policy, output=folder / f"{step}.mlir", bias=step / 50)
    ours, each = best_of(
        ROUNDS,
        lambda: seconds(lambda: str(ms.compare(folder, logs))),
        lambda: seconds(lambda: [len(ms.score(path, logs).decisions) for path in folder.iterdir()]),
    )
    work = f"`compare` of {CHECKPOINTS} checkpoints, against scoring each"
    yield Figure(work, ours / each, f"{ours:.1f} s against {each:.1f} s", at_most=1.5)
