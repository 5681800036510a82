"""Recording Lua, zlib, LevelDB and JsonCpp, against building them."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import mlgoscope as ms
from benchmarks.measuring import Figure, best_of, folder, reference, seconds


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

    plain, *recorded = best_of(
        2,
        lambda: seconds(build),
        lambda: seconds(lambda: ms.record(scratch, tempfile.mkdtemp(dir=scratch))),
        lambda: seconds(lambda: ms.record(scratch, tempfile.mkdtemp(dir=scratch), policy)),
    )
    # `record` also makes the plain build, to measure against, so that time is taken off.
    for decider, total, target in zip(
        ("the heuristic", "`inliner-llvm11`"), recorded, (1.3, 1.5), strict=True
    ):
        basis = f"{total - plain:.1f} and {plain:.1f} s"
        yield Figure(
            f"`record` with {decider} against the plain build",
            total / plain - 1,
            basis,
            at_most=target,
        )
