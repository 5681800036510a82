"""Notice a link that takes the build's own code from a file that we did not make.

A build can hand its objects on in endless ways: a copy, a merged archive, a linker script's GROUP.
Our link then reads the file that was built before, in which no policy decided, and the policy
seems to change nothing. So the linker says what it opened, and those files are searched for the
symbols of the build's modules.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from mlgoscope.core.files import reporting_os_errors
from mlgoscope.core.names import demangled
from mlgoscope.recording.executors import in_threads
from mlgoscope.recording.jobs import native_object
from mlgoscope.toolchain.binaries.archives import Member, objects_in
from mlgoscope.toolchain.binaries.sizes import is_bitcode
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.build.targets import Target
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.machines import triple_of
from mlgoscope.toolchain.process import CompileError, compile_plainly

_SYSTEM_FOLDERS = tuple(map(Path, ("/usr", "/lib", "/lib32", "/lib64", "/nix", "/gnu")))


class OldFiles:
    """Searches the files that one build's links opened."""

    def __init__(self, build: Build, jobs: int) -> None:
        self._build, self._jobs = build, jobs
        self._definitions: dict[Path, set[str]] = {}

    def require_none(self, target: Target, opened: Mapping[Path, Path]) -> None:
        """`opened` has each file by the build's own path for it, with where it can be read."""
        for path, readable in opened.items():
            if self._is_the_users(path.resolve(), target) and (own := self._own_in(path, readable)):
                # An object on the link line always wins over a library's default.
                linked = [self._strong[name] for name in target.recipe.objects.values()]
                if symbol := min(own.difference(*linked), default=None):
                    module = next(name for name, each in self._strong.items() if symbol in each)
                    raise CompileError(
                        f"Its link reads {path}, which holds {demangled(symbol)} of"
                        f" {module} as it was built before. The build makes that"
                        " file by a step that is not run, so no policy reaches it."
                    )

    def _is_the_users(self, path: Path, target: Target) -> bool:
        """By the nearest folder around it that is the project's, the system's or a toolchain's."""
        programs = [shutil.which(r.program[0]) for r in target.recipe.closure if r.program]
        toolchains = [Path(each).resolve().parent.parent for each in programs if each]
        others = {*_SYSTEM_FOLDERS, *toolchains} - self._project_folders
        known = [f for f in path.parents[:-1] if f in others or f in self._project_folders]
        return not known or known[0] not in others

    @cached_property
    def _project_folders(self) -> set[Path]:
        folders: set[str | Path] = set()
        for module in self._build.by_name.values():
            own = module.directory, module.path.parent
            folders.update(own, [os.path.commonpath(own)])
        return {Path(folder).resolve() for folder in folders}

    def _own_in(self, path: Path, readable: Path) -> set[str]:
        """The strong symbols of the build's modules that a file defines too."""
        if path not in self._definitions:
            with reporting_os_errors(f"read {path}"):
                self._definitions[path] = set(self._shared_symbols(objects_in(readable)))
        return self._definitions[path]

    def _shared_symbols(self, members: list[Member]) -> Iterator[str]:
        for member in members:
            shared = self._strong_in(member.content) & self._all_strong
            # Test frameworks ship a main in an archive, and it is not the one of another program.
            is_borrowed = member.name and member.name not in self._object_names
            yield from shared - {"main"} if is_borrowed else shared

    @cached_property
    def _object_names(self) -> set[str]:
        return {module.output.name for module in self._build.by_name.values() if module.output}

    @cached_property
    def _all_strong(self) -> frozenset[str]:
        return frozenset[str]().union(*self._strong.values())

    @cached_property
    def _strong(self) -> dict[str, frozenset[str]]:
        """Of every module, since the file may hold one that no link of ours names."""
        modules = self._build.by_name
        strong = in_threads(self._strong_of, modules.values(), self._jobs)
        return dict(zip(modules, strong, strict=True))

    def _strong_of(self, module: Module) -> frozenset[str]:
        """The build's own object spares a compile, unless it is LTO's."""
        if not module.is_lto and module.output and module.output.is_file():
            with reporting_os_errors(f"read {module.output}"):
                if built := objects_in(module.output):
                    return self._strong_in(built[0].content)
        return self._strong_in(native_object(self._build, module.name))

    def _strong_in(self, content: bytes) -> frozenset[str]:
        """Nothing for an object that cannot be read, or that did not compile."""
        try:
            return self._build.symbols(self._native(content)).strong
        except CompileError:
            return frozenset()

    def _native(self, content: bytes) -> bytes:
        if not is_bitcode(content):
            return content
        example = self._build.modules[0]
        clang, triple = self._build.clang_for(example), triple_of(example)
        machine = [f"--target={triple}"] if triple else []
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "module.bc").write_bytes(content)
            compile_plainly(
                [*clang.command, *machine, "-w", "-c", "module.bc", "-o", "module.o"], folder
            )
            return (folder / "module.o").read_bytes()
