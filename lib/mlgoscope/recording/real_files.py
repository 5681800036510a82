"""The files that the user's own build has made, against which our plain ones are held."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mlgoscope.core.files import reporting_os_errors
from mlgoscope.recording.fingerprints import Reading
from mlgoscope.recording.target_change import TargetChange
from mlgoscope.toolchain.binaries.sizes import measure
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.process import CompileError


def with_built_bytes(
    change: TargetChange, build: Build, readings: Mapping[str, Reading]
) -> TargetChange:
    """Adds the size of the build's own file, if that is newer than all that it is made from."""
    target, file = change.target, change.target.recipe.output
    if not change.before or target.origin != "build" or not file.is_file():
        return change
    sources = {Path(path) for name in target.modules for path in readings[name].paths}
    linked = [path for recipe in target.recipe.contributors for path in recipe.named_files]
    with reporting_os_errors(f"read {file}"), suppress(CompileError):  # A later step may pack it.
        inputs = [*map(Path, build.description), *sources, *linked]
        made = file.stat().st_mtime_ns
        if all(path.stat().st_mtime_ns <= made for path in inputs if path.is_file()):
            return replace(change, built_bytes=measure(file.read_bytes(), functions=False).total)
    return change
