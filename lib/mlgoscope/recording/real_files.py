"""The files that the user's own build has made, against which our plain ones are held."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from mlgoscope.core.files import reporting_os_errors
from mlgoscope.recording.fingerprints import Reading
from mlgoscope.toolchain.binaries.sizes import measure
from mlgoscope.toolchain.build.targets import Target
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.process import CompileError


def built_bytes(target: Target, build: Build, readings: Mapping[str, Reading]) -> int | None:
    """The size of the build's own file, if it is newer than all that it is made from."""
    file = target.recipe.output
    if target.origin != "build" or not file.is_file():
        return None
    sources = {Path(path) for name in target.modules for path in readings[name].paths}
    linked = [path for recipe in target.recipe.contributors for path in recipe.named_files]
    with reporting_os_errors(f"read {file}"), suppress(CompileError):  # A later step may pack it.
        if file.stat().st_mtime_ns >= _newest([*map(Path, build.description), *sources, *linked]):
            return measure(file.read_bytes(), functions=False).total
    return None


def _newest(paths: Iterable[Path]) -> int:
    return max((path.stat().st_mtime_ns for path in paths if path.is_file()), default=0)
