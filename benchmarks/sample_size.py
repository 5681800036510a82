"""The linked size of real projects under `sample-size`, against -Oz."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import mlgoscope as ms
from benchmarks.measuring import Figure, folder
from sample_models.scripts.tuned import MORE, TRAINING, VALIDATION

_MOST_GROWTH = 1
_FREESTANDING_ARM = ("--target=thumbv7em-none-eabi", "-ffreestanding", "-DZ_SOLO")


def run(scratch: Path) -> Iterator[Figure]:
    yield from _group("its training projects", (*TRAINING, *MORE), -4)
    yield from _group("the validation projects", VALIDATION, -2.5)
    # Of the C projects, only zlib compiles without a C library.
    zlib = folder("MLGOSCOPE_TEST_SOURCES") / "zlib"
    (trial,) = ms.evaluate("sample-size", zlib, flags=_FREESTANDING_ARM, exclude="gz*").results
    work = "`sample-size`, zlib for a Cortex-M4"
    yield Figure.of_sizes(work, trial.baseline_bytes, trial.policy_bytes, None)


def _group(title: str, projects: Sequence[str], target: float) -> Iterator[Figure]:
    builds = [folder("MLGOSCOPE_TEST_SOURCES") / project for project in projects]
    trials = ms.evaluate("sample-size", builds).results
    for project, trial in zip(projects, trials, strict=True):
        yield Figure.of_sizes(
            f"`sample-size`, {project}", trial.baseline_bytes, trial.policy_bytes, _MOST_GROWTH
        )
    yield Figure.of_sizes(
        f"`sample-size`, {title} together",
        sum(trial.baseline_bytes for trial in trials),
        sum(trial.policy_bytes for trial in trials),
        target,
    )
