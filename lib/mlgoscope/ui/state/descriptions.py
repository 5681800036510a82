"""What a build on the server says of itself, before anything is compiled."""

from pathlib import Path

from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.corpus.files import stamp
from mlgoscope.toolchain.build.adjustments import Adjustments
from mlgoscope.toolchain.build.databases import described
from mlgoscope.toolchain.build.systems import build_folder, describing_files
from mlgoscope.toolchain.build.targets import parts_of_others


def description_digest(path: Path) -> str:
    """A digest that changes when the build is configured anew, and not when it is built."""
    with reporting_os_errors(f"read {path}"):
        return cache.digest([(str(file), stamp(file)) for file in describing_files(path)])


def declared_names(path: Path) -> list[str]:
    """The names of the files that ship, which leaves out the libraries that others hold."""
    try:
        targets = described(path, Adjustments())[1] if build_folder(path) else []
    except MlgoscopeError:  # Compiling says why, unless a link command makes it moot.
        return []
    parts = parts_of_others(targets)
    return [target.name for target in targets if target not in parts]
