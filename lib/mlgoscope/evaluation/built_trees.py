"""A tree that the user's own command built, in which their command to time is run."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mlgoscope.core.files import reporting_os_errors
from mlgoscope.evaluation.commands import Site
from mlgoscope.evaluation.programs import Program, one_program
from mlgoscope.toolchain.capturing.capture import CapturedBuild
from mlgoscope.toolchain.capturing.left_files import LeftFiles
from mlgoscope.toolchain.capturing.runs import Run


class Rebuilt(Exception):
    """The command compiled or linked, so its time was not the program's."""


@dataclass(frozen=True)
class BuiltTree(Program):
    """Its `files` are all that the build linked, by their paths in the tree. It has a `name` only
    if the command asks for a program."""

    build: CapturedBuild
    run: Run
    libraries: tuple[Path, ...]
    """The folders of the program's own shared libraries."""
    may_build = True

    @classmethod
    def of(cls, build: CapturedBuild, run: Run, needs_program: bool) -> "BuiltTree":
        copies = build.command.copies
        with copies.holding(run.tree), reporting_os_errors("read what the command left"):
            left = LeftFiles(copies, run.products)
            paths = {*left.linked, *left.archives, *(copies.path / t.name for t in build.targets)}
            files = {left.name_of(path): path.read_bytes() for path in paths if path.is_file()}
        if not needs_program:
            return cls("", files, build, run, ())
        target = one_program(build, build.targets)
        shared = [each for each in target.recipe.closure if each.kind == "shared library"]
        folders = (path.parent for each in shared for path in (each.output, *each.aliases))
        return cls(target.name, files, build, run, tuple(dict.fromkeys(folders)))

    @contextmanager
    def placed(self) -> Iterator[Site]:
        """Tests may build more, and then this side's policy decides in that too."""
        command, steps = self.build.command, self.run.steps
        path = command.copies.path
        with command.copies.holding(self.run.tree), command.serving(self.run) as errors:
            with reporting_os_errors(f"write to {path}"):
                for name, content in self.files.items():
                    _write_anew(path / name, content)
            yield Site(path / self.name, path, self._environment)
        if errors:
            raise errors[0]
        if self.run.steps > steps:
            raise Rebuilt

    @property
    def _environment(self) -> Mapping[str, str]:
        """Without a run path, a program would load the system's copy of the library."""
        own = self.build.command.environment
        folders = [*map(str, self.libraries), *filter(None, [own.get("LD_LIBRARY_PATH")])]
        return {**own, "LD_LIBRARY_PATH": os.pathsep.join(folders)} if self.libraries else own


def _write_anew(path: Path, content: bytes) -> None:
    """With its old time, so that the build sees no change."""
    if path.is_file():
        old = path.stat()
        path.unlink()
        path.write_bytes(content)
        path.chmod(old.st_mode)
        os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
