"""Tell whether a compile would still give what it gave."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache as once
from pathlib import Path

from mlgoscope.core import cache
from mlgoscope.corpus.files import stamp
from mlgoscope.toolchain.build.dependencies import content_digest
from mlgoscope.toolchain.build.flags import bare
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.driver import Driver

_SEARCHED = re.compile(r"-(?:I|iquote|isystem|idirafter)(.+)")
_TESTED = re.compile(rb'__has_(?:include|include_next|embed)\s*\(\s*["<]([^">\n\0]{1,255})')
_READS_A_FILE = re.compile(rb"\.inc(?:bin|lude)[ \t]")
_QUOTED = re.compile(rb'"([^"\\\n\0]{1,255})(?=\\?")')


@dataclass(frozen=True)
class Reading:
    """The files that a compile read or looked for, and the fingerprint that they then had."""

    inputs: tuple[bytes, ...] = ()
    fingerprint: str = ""

    @property
    def paths(self) -> list[str]:
        return list(map(os.fsdecode, self.inputs))

    def edited_since(self, nanoseconds: int) -> list[str]:
        """A time in the future is another machine's clock, and not an edit."""
        now = time.time_ns()
        return [path for path in self.paths if nanoseconds < stamp(path).changed <= now]


class Snapshot:
    """The files as they are now. Modules that share a snapshot share its work."""

    def __init__(self) -> None:
        self._content, self._listing = once(content_digest), once(_listing)

    def reading(
        self, clang: Clang, module: Module, driver: Driver, inputs: Sequence[str]
    ) -> Reading:
        """The fingerprint changes with the command, a file, or a header that hides one."""
        contents = [self._content(path) for path in (*inputs, *driver.paths)]
        rivals = sorted(set(self._rivals(module, driver, inputs)))
        fingerprint = cache.digest(command_digest(clang, module, driver), contents, rivals)
        return Reading(tuple(map(os.fsencode, inputs)), fingerprint)

    def _rivals(self, module: Module, driver: Driver, inputs: Sequence[str]) -> Iterator[str]:
        """The files on the search path that have the name of one that was read or looked for."""
        files = {path.rpartition(os.sep)[2] for path in inputs}
        folders = {part for path in inputs for part in path.split(os.sep)[:-1]}  # noqa: PTH206
        # A header in quotes is first looked for beside the file that includes it.
        homes = {path.rpartition(os.sep)[0] for path in inputs}
        pending = set(map(os.path.normpath, (*homes, *search_path(module, driver))))
        seen = set(pending)
        while pending:
            folder = pending.pop()
            names, subfolders = self._listing(folder)
            yield from (f"{folder}/{name}" for name in names & files)
            deeper = {f"{folder}/{name}" for name in subfolders & folders} - seen
            pending |= deeper
            seen |= deeper


def command_digest(clang: Clang, module: Module, driver: Driver) -> str:
    imports = [command_digest(clang, each, driver) for each in module.imports.values()]
    command = module.directory, module.environment, module.compiler, module.flags, module.source
    return cache.digest(
        clang, driver.digest, command, module.companion_flags, module.obstacle, imports
    )


def search_path(module: Module, driver: Driver) -> list[str]:
    joined = ("".join(bare(option)) for option in module.options)
    own = [found[1] for option in joined if (found := _SEARCHED.fullmatch(option))]
    return [*(str(module.directory / folder) for folder in own), *driver.search_path]


def unlisted_inputs(
    listed: Sequence[str], module: Module, driver: Driver
) -> tuple[list[str], bool]:
    """What clang does not list: absent files that the sources test for, and those that the
    assembler reads. Also whether it reads any."""
    texts = [Path(path).read_bytes() for path in listed if content_digest(path)]
    tested = {os.fsdecode(name) for text in texts for name in _TESTED.findall(text)}
    found = {str(module.directory / name) for name in tested}
    assembler_reads = any(map(_READS_A_FILE.search, texts))
    if assembler_reads:  # A macro may pass the name on, so any string counts.
        quoted = {os.fsdecode(name) for text in texts for name in _QUOTED.findall(text)}
        beside = str(module.directory), str(module.path.parent)
        for folder in (*beside, *search_path(module, driver)):
            found.update(path for name in quoted if content_digest(path := str(Path(folder, name))))
    return sorted(found.difference(listed)), assembler_reads


def _listing(folder: str) -> tuple[set[str], set[str]]:
    """A folder's files, and its folders."""
    files: set[str] = set()
    folders: set[str] = set()
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        for entry in entries:
            (folders if entry.is_dir(follow_symlinks=False) else files).add(entry.name)
    return files, folders
