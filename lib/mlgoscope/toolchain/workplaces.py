"""Choose the folder in which a compiler runs, so that no flag can write to the user's."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mlgoscope.core.files import reporting_os_errors
from mlgoscope.toolchain.build.flags import expanded, words_of, writes_nothing
from mlgoscope.toolchain.build.mirror import Mirror
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.clang import Clang

_idle: list[Mirror] = []
"""Each serves one compile at a time, and is kept for the next until this process ends."""


@contextmanager
def workplace_for(clang: Clang, module: Module) -> Iterator[Path]:
    """The module's own folder if its command is known to write nothing, and else a mirror of it."""
    unknown = [*module.environment, *words_of(o for o in module.options if not writes_nothing(o))]
    if not (unknown or clang.is_script) or not module.directory.is_dir():
        yield module.directory
        return
    # A config file holds more flags, and is written as a response file is.
    configs = [f"@{word.rpartition('=')[2]}" for word in unknown if word.endswith(".cfg")]
    words = [*unknown, *expanded(configs, module.directory)]
    with reporting_os_errors(f"mirror {module.directory} in {tempfile.gettempdir()}"):
        mirror = _idle_mirror()
        folder = mirror.guard_anew(module.directory, words, module.source)
    try:
        yield folder
    finally:
        _idle.append(mirror)


def _idle_mirror() -> Mirror:
    with suppress(IndexError):
        while not (mirror := _idle.pop()).root.is_dir():
            pass  # The system clears old temporary files away.
        return mirror
    scratch = Path(tempfile.mkdtemp()).resolve()
    mirror = Mirror(scratch / "tree")
    weakref.finalize(mirror, shutil.rmtree, scratch, ignore_errors=True)
    return mirror
