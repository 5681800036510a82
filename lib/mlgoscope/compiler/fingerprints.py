"""Tell whether a compile would still give what it gave."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from mlgoscope.compiler.clang import Clang
from mlgoscope.compiler.flags import bare
from mlgoscope.compiler.units import Unit
from mlgoscope.core import cache
from mlgoscope.corpus.files import stamp

_SETTINGS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "SDKROOT")
_SEARCHED = re.compile(r"-(?:I|iquote|isystem|idirafter)(.+)")


def command_digest(clang: Clang, unit: Unit) -> str:
    settings = [os.environ.get(name) for name in _SETTINGS]
    return cache.digest(clang, unit.directory, unit.compiler, unit.flags, unit.source, settings)


def fingerprint(clang: Clang, unit: Unit, inputs: Sequence[str]) -> str:
    """Changes with the compiler, a flag, a file that was read, or a new header that hides one."""
    named = [unit.directory / flag.rpartition("=")[2] for flag in unit.flags]  # Such as a profile.
    files = [*inputs, *(str(path) for path in named if os.path.isfile(path))]  # noqa: PTH113
    stamps = list(map(stamp, files))
    rivals = sorted(set(_rivals(unit, inputs)))  # Nested folders may or may not be searched twice.
    return cache.digest(command_digest(clang, unit), stamps, rivals)


def inputs_in(rule: Path, unit: Unit) -> list[str]:
    """The source, and the files that a Makefile rule from -MD lists."""
    text = os.fsdecode(rule.read_bytes()).partition(": ")[2] if rule.exists() else ""
    words = re.findall(r"(?:\\[ #]|[^\s\\])+", text)
    names = [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]
    return [str(unit.directory / name) for name in dict.fromkeys([unit.source, *names])]


def _rivals(unit: Unit, inputs: Sequence[str]) -> Iterator[str]:
    """The files on the build's own search path that have the name of one that was read."""
    files = {path.rpartition(os.sep)[2] for path in inputs}
    folders = {part for path in inputs for part in path.split(os.sep)[:-1]}  # noqa: PTH206
    searched = [found[1] for o in unit.options if (found := _SEARCHED.fullmatch("".join(bare(o))))]
    pending = {str(unit.path.parent), *(os.path.normpath(unit.directory / d) for d in searched)}
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.name in files:
                    yield entry.path
                elif entry.name in folders and entry.is_dir(follow_symlinks=False):
                    pending.add(entry.path)
