"""Recording Lua, zlib, LevelDB and JsonCpp, against building them."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Any

import mlgoscope as ms
from benchmarks.measuring import Figure, folder, reference, seconds
from mlgoscope.models.model import Model

ROUNDS = 5


def run(scratch: Path) -> Iterator[Figure]:
    databases = sorted(folder("MLGOSCOPE_TEST_SOURCES").glob("*/compile_commands.json"))
    entries = [entry for database in databases for entry in json.loads(database.read_text())]
    (scratch / "compile_commands.json").write_text(json.dumps(entries))
    policy = ms.load_model(reference("models/inliner-llvm11/model.tflite"))

    def compile_one(entry: dict[str, Any]) -> None:
        command = [*entry["arguments"], "-o", scratch / f"{id(entry)}.o"]
        subprocess.run(command, cwd=entry["directory"], check=True)

    def build() -> None:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(compile_one, entries))

    def record(decider: Model | None) -> None:
        ms.record(scratch, tempfile.mkdtemp(dir=scratch), decider)

    # `record` also makes the plain build, to measure against. Taking that time off magnifies any
    # drift in the machine's speed, so each recording is held against the builds on either side.
    deciders = {"the heuristic": (None, 1.3), "`inliner-llvm11`": (policy, 1.5)}
    ratios: dict[str, list[float]] = {name: [] for name in deciders}
    builds = [seconds(build)]
    for _ in range(ROUNDS):
        for name, (decider, _target) in deciders.items():
            total = seconds(partial(record, decider))
            builds.append(seconds(build))
            ratios[name].append(total / mean(builds[-2:]) - 1)
    for name, (_decider, target) in deciders.items():
        found = ratios[name]
        basis = f"{min(found):.2f}× to {max(found):.2f}× of {median(builds):.1f} s"
        yield Figure(
            f"`record` with {name} against the plain build", median(found), basis, at_most=target
        )
