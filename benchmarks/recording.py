"""Recording Lua, zlib, LevelDB and JsonCpp, against building them."""

import json
import os
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.measuring import (
    MLGOSCOPE,
    Figure,
    command_seconds,
    compile_commands,
    reference,
    seconds,
)

ROUNDS = 2
_HEURISTIC = "`record` with the heuristic, empty cache"
_FIRST = "`record` with `inliner-llvm11`, empty cache"
_FURTHER = "`record` with `inliner-llvm11` as a further policy"
_EVALUATE = "`evaluate` with `inliner-llvm11` as a further policy"
_TARGETS = {_HEURISTIC: 2.5, _FIRST: 2.9, _FURTHER: 1.4, _EVALUATE: 1.4}


def run(scratch: Path) -> Iterator[Figure]:
    entries, database = compile_commands(), scratch / "compile_commands.json"
    database.write_text(json.dumps(entries))
    policy = reference("models/inliner-llvm11/model.tflite")
    cache = Path(os.environ["MLGOSCOPE_CACHE"])

    def compile_one(entry: dict[str, Any]) -> None:
        command = [*entry["arguments"], "-o", scratch / f"{id(entry)}.o"]
        subprocess.run(command, cwd=entry["directory"], check=True)

    def build() -> None:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(compile_one, entries))

    def record(*options: str | Path) -> float:
        output = tempfile.mkdtemp(dir=scratch)
        return command_seconds(MLGOSCOPE, "record", "-p", database, "-o", output, *options)

    # Plain builds come before, between and after, so that a drift in speed meets both sides.
    builds, times = [seconds(build)], defaultdict(list)
    for _ in range(ROUNDS):
        shutil.rmtree(cache, ignore_errors=True)
        times[_FIRST].append(record("--policy", policy))
        shutil.rmtree(cache)
        times[_HEURISTIC].append(record())
        # Each further run finds what the heuristic's left, and nothing of its own policy.
        left = shutil.copytree(cache, scratch / "left")
        times[_EVALUATE].append(command_seconds(MLGOSCOPE, "evaluate", policy, "-p", database))
        shutil.rmtree(cache)
        left.rename(cache)
        times[_FURTHER].append(record("--policy", policy))
        builds.append(seconds(build))
    for work, target in _TARGETS.items():
        time, plain = mean(times[work]), mean(builds)
        basis = f"{time:.1f} and {plain:.1f} s"
        yield Figure(f"{work}, against the plain build", time / plain, basis, at_most=target)
