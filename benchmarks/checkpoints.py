"""`compare` of a training's checkpoints, against loading and scoring each of them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import mlgoscope as ms
from benchmarks.measuring import Figure, best_of, reference, seconds

ROUNDS, CHECKPOINTS = 2, 100


def run(scratch: Path) -> Iterator[Figure]:
    policy = ms.load_model(reference("models/inliner-llvm11/model.tflite"))
    folder, logs = scratch / "checkpoints", reference("logs/inliner")
    for step in range(CHECKPOINTS):
        ms.patch(policy, output=folder / f"{step}.mlir", bias=step / 50)
    timers = [partial(seconds, work, folder, logs) for work in (compare, score_each)]
    ours, each = best_of(ROUNDS, *timers)
    work = f"`compare` of {CHECKPOINTS} checkpoints, against loading and scoring each"
    yield Figure(work, ours / each, f"{ours:.1f} s against {each:.1f} s", at_most=1.5)


def compare(folder: Path, logs: Path) -> None:
    """With its report, which is what explains the features."""
    str(ms.compare(folder, logs))


def score_each(folder: Path, logs: Path) -> None:
    """The logs are read once here too."""
    corpus = ms.load_corpus(logs)
    for path in folder.iterdir():
        ms.score(path, corpus)
