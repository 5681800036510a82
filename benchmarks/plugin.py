"""Building Lua, zlib, LevelDB and JsonCpp with a policy's plugin, against building them plainly."""

import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import mlgoscope as ms
from benchmarks.measuring import Figure, compile_commands, reference, seconds
from mlgoscope.models.loading import ModelSource


def run(scratch: Path) -> Iterator[Figure]:
    policy = ms.optimize(reference("models/inliner-llvm11/model.tflite"))
    yield build_cost(policy, "the optimised `inliner-llvm11`", scratch, at_most=1.1)


def build_cost(policy: ModelSource, name: str, scratch: Path, at_most: float) -> Figure:
    ms.export({"size": policy}, scratch)
    build = scratch / "build"
    for command in (["-S", scratch, "-B", build], ["--build", build, "--target", "size_plugin"]):
        subprocess.run(["cmake", *map(str, command)], check=True, stdout=subprocess.DEVNULL)

    def compiling(entry: dict[str, Any], *flags: str) -> float:
        command = [*entry["arguments"], *flags, "-o", scratch / f"{id(entry)}.o"]
        return seconds(partial(subprocess.run, command, cwd=entry["directory"], check=True))

    # The builds take turns file by file: over a whole build, a machine drifts by more than a tenth.
    flag = f"-fpass-plugin={build / 'size_plugin.so'}"
    entries = compile_commands()
    compiling(entries[0], flag)  # Neither side is to pay for reading the compiler from disk.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        times = list(pool.map(lambda entry: (compiling(entry), compiling(entry, flag)), entries))
    plain, with_plugin = map(sum, zip(*times, strict=True))
    return Figure(
        f"A build with the plugin of {name}, against the plain build",
        with_plugin / plain,
        f"{with_plugin:.1f} and {plain:.1f} s for {len(times)} files",
        at_most=at_most,
    )
