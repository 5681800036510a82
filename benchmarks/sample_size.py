"""The linked size of real projects under `sample-size` and its rules, against -Oz."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import mlgoscope as ms
from benchmarks.measuring import Figure, folder
from mlgoscope.evaluation.trials import Trial
from mlgoscope.recording.split import Split
from sample_models.scripts.tuned import MORE, TRAINING, VALIDATION

_MOST_GROWTH = 1
_FREESTANDING_ARM = ("--target=thumbv7em-none-eabi", "-ffreestanding", "-DZ_SOLO")
_WASI = "--target=wasm32-wasi"
_ZLIB_DRIVER = Path(__file__).with_name("drivers") / "zlib.c"


def run(scratch: Path) -> Iterator[Figure]:
    yield from _group("sample-size", "its training projects", (*TRAINING, *MORE), -4)
    yield from _group("sample-size", "the validation projects", VALIDATION, -2.5)
    # Of the C projects, only zlib compiles without a C library.
    zlib = folder("MLGOSCOPE_TEST_SOURCES") / "zlib"
    trials = ms.evaluate("sample-size", zlib, flags=_FREESTANDING_ARM, exclude="gz*").results
    yield _figure("`sample-size`, zlib for a Cortex-M4", trials, None)
    program = f"clang-22 {_WASI} -Oz -I{zlib} {_ZLIB_DRIVER} {{objects}} -o {{output}}"
    for title, link in (("all of zlib", None), ("a program with zlib", program)):
        trials = ms.evaluate("sample-size", zlib, flags=[_WASI], link=link).results
        yield _figure(f"`sample-size`, {title} for WASI", trials, None)
    yield from _group("sample-rules", "its training projects", (*TRAINING, *MORE), None)
    yield from _group("sample-rules", "the validation projects", VALIDATION, None)


def _group(
    policy: str, title: str, projects: Sequence[str], target: float | None
) -> Iterator[Figure]:
    builds = [folder("MLGOSCOPE_TEST_SOURCES") / project for project in projects]
    trials = ms.evaluate(policy, builds).results
    most = None if target is None else _MOST_GROWTH
    for project, trial in zip(projects, trials, strict=True):
        yield _figure(f"`{policy}`, {project}", [trial], most)
    yield _figure(f"`{policy}`, {title} together", trials, target)


def _figure(work: str, trials: Sequence[Trial], at_most: float | None) -> Figure:
    before = sum(trial.baseline_bytes for trial in trials)
    figure = Figure.of_sizes(work, before, sum(trial.policy_bytes for trial in trials), at_most)
    split = Split(target for trial in trials for target in trial.targets)
    share = f" Code is {split.bytes['code'] / split.total:z.0%} of it." if split.total else ""
    return replace(figure, basis=f"{figure.basis}. {split.sentence}{share} {split.on_disk}")
