"""Small commands on a TFLite model that was loaded before, against importing numpy and pandas."""

import compileall
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import mlgoscope as ms
from benchmarks.measuring import MLGOSCOPE, Figure, best_of, command_seconds, reference


def run(scratch: Path) -> Iterator[Figure]:
    # pip compiled numpy and pandas, and a first run does so for a checkout unless that is disabled.
    compileall.compile_dir(Path(ms.__file__).parent, quiet=1)
    model = reference("models/inliner-llvm11/model.tflite")
    command_seconds(MLGOSCOPE, "info", model)
    importing, *times = best_of(
        7,
        partial(command_seconds, sys.executable, "-c", "import numpy, pandas"),
        partial(command_seconds, MLGOSCOPE, "info", model),
        partial(command_seconds, MLGOSCOPE, "score", model, reference("logs/inliner/zlib")),
    )
    for work, time in zip(("`info`", "`score` of zlib's logs"), times, strict=True):
        yield Figure(
            f"A second {work}, against `import numpy, pandas`",
            time / importing,
            f"{time:.2f} and {importing:.2f} s",
            at_most=2,
        )
