"""Tell whether a compile would still give what it gave."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from mlgoscope.core import cache
from mlgoscope.corpus.files import stamp
from mlgoscope.toolchain.build.dependencies import dependencies_in
from mlgoscope.toolchain.build.flags import bare
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.clang import Clang

_SETTINGS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "SDKROOT")
_SEARCHED = re.compile(r"-(?:I|iquote|isystem|idirafter)(.+)")
_TESTED = re.compile(rb'__has_(?:include|include_next|embed)\s*\(\s*["<]([\w./+-]+)')
_READS_A_FILE = re.compile(rb"\.inc(?:bin|lude)[ \t]")
_QUOTED = re.compile(rb'"([\w./+-]{1,255})(?=\\?")')


def command_digest(clang: Clang, module: Module) -> str:
    settings = [*map(os.environ.get, _SETTINGS), *module.environment]
    imports = [command_digest(clang, each) for each in module.imports.values()]
    command = module.directory, module.compiler, module.flags, module.source, module.obstacle
    return cache.digest(clang, command, settings, imports)


def fingerprint(clang: Clang, module: Module, inputs: Sequence[str]) -> str:
    """Changes with the compiler, a flag, a file that was read, or a new header that hides one."""
    named = [
        module.directory / flag.rpartition("=")[2] for flag in module.flags
    ]  # Such as a profile.
    files = [*inputs, *(str(path) for path in named if os.path.isfile(path))]  # noqa: PTH113
    stamps = list(map(stamp, files))
    rivals = sorted(
        set(_rivals(module, inputs))
    )  # Nested folders may or may not be searched twice.
    return cache.digest(command_digest(clang, module), stamps, rivals)


def inputs_in(rule: Path, module: Module) -> list[str]:
    """The source, and the files that a Makefile rule from -MD lists."""
    names = dependencies_in(rule)
    return [str(module.directory / name) for name in dict.fromkeys([module.source, *names])]


def unlisted_inputs(listed: Sequence[str], module: Module) -> list[str]:
    """What -MD misses: absent files that the sources test for, and those that `.incbin` reads."""
    texts = [Path(path).read_bytes() for path in listed if Path(path).is_file()]
    tested = {os.fsdecode(name) for text in texts for name in _TESTED.findall(text)}
    found = {str(module.directory / name) for name in tested}
    if any(map(_READS_A_FILE.search, texts)):  # A macro may pass the name on, so any string counts.
        quoted = {os.fsdecode(name) for text in texts for name in _QUOTED.findall(text)}
        for folder in (str(module.directory), *_search_path(module)):
            found.update(str(path) for name in quoted if (path := Path(folder, name)).is_file())
    return sorted(found.difference(listed))


def _search_path(module: Module) -> set[str]:
    searched = [
        found[1] for o in module.options if (found := _SEARCHED.fullmatch("".join(bare(o))))
    ]
    return {str(module.path.parent), *(os.path.normpath(module.directory / d) for d in searched)}


def _rivals(module: Module, inputs: Sequence[str]) -> Iterator[str]:
    """The files on the build's own search path that have the name of one that was read."""
    files = {path.rpartition(os.sep)[2] for path in inputs}
    folders = {part for path in inputs for part in path.split(os.sep)[:-1]}  # noqa: PTH206
    pending = _search_path(module)
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.name in files:
                    yield entry.path
                elif entry.name in folders and entry.is_dir(follow_symlinks=False):
                    pending.add(entry.path)
