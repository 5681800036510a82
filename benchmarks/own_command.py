"""Evaluating a policy by a project's own command, against that command alone."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import MLGOSCOPE, Figure, best_of, command_seconds, folder, seconds

ROUNDS = 3
COMMAND = "CFLAGS=-Oz ./configure && make minigzip minigzipsh"


def run(scratch: Path) -> Iterator[Figure]:
    zlib = folder("MLGOSCOPE_TEST_SOURCES") / "zlib"

    def bare() -> float:
        copy = shutil.copytree(zlib, Path(tempfile.mkdtemp(dir=scratch), "zlib"))
        words, variables = ["sh", "-c", COMMAND], os.environ | {"CC": "clang-22"}
        return seconds(
            lambda: subprocess.run(words, cwd=copy, env=variables, check=True, capture_output=True)
        )

    def evaluated() -> float:
        os.environ["MLGOSCOPE_CACHE"] = tempfile.mkdtemp(dir=scratch)
        words = "evaluate", "sample-size", "-p", zlib, "--build-with", COMMAND
        return command_seconds(MLGOSCOPE, *words)

    alone, ours = best_of(ROUNDS, bare, evaluated)
    work = "`evaluate --build-with` of one policy on zlib, against the bare command"
    yield Figure(work, ours / alone, f"{ours:.1f} s against {alone:.1f} s", at_most=3.5)
