"""Scratch copies of the user's folder, which take turns at one path.

A build stores its path in what it makes, as `__FILE__` and run paths do. So every run happens at
the same path, and that is as long as the user's own wherever the temporary folder leaves room.
"""

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.core.progress import stop_if_cancelled

_LONGEST_NAME = 255

Tree = tempfile.TemporaryDirectory[str]
"""A copy that waits for its turn. It is deleted once nothing refers to it."""


class Copies:
    """A snapshot of a folder, and copies of that. The first lies at `path` between turns."""

    def __init__(self, folder: Path, check: Callable[[list[Path]], object]) -> None:
        """`check` may refuse the folder, by its files, before anything is copied."""
        self.folder = folder
        with reporting_os_errors(f"copy {folder}"):
            self._kept = tempfile.TemporaryDirectory(prefix="", ignore_cleanup_errors=True)
            self.scratch = Path(self._kept.name).resolve()
            if folder in self.scratch.parents:
                raise MlgoscopeError(
                    f"{folder} holds the temporary folder, so it cannot be copied there. Name the"
                    " project's own folder, or set TMPDIR."
                )
            self.files = _files_within_limits(folder)
            """The paths of the user's regular files."""
            check(self.files)
            self._began = self.scratch.stat().st_ctime_ns
            room = len(str(folder)) - len(str(self.scratch / "w" / folder.name)) + 1
            # It moves with the copy, since a build may put its files beside the sources.
            self.surroundings = self.scratch / ("w" * min(max(room, 1), _LONGEST_NAME))
            self.path = self.surroundings / folder.name
            self.snapshot, self.shims = self.scratch / "snapshot", self.scratch / "shims"
            _copy(folder, self.snapshot)
            self._redirect_links()
            _copy(self.snapshot, self.path)
        self._turn = threading.Lock()

    def fresh(self) -> Tree:
        with reporting_os_errors(f"copy {self.folder}"):
            tree = tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True)
            _copy(self.snapshot, Path(tree.name, self.folder.name))
        return tree

    @contextmanager
    def holding(self, tree: Tree | None) -> Iterator[None]:
        """Meanwhile the tree lies at `path`. None stands for the first copy."""
        with self._turn:
            if tree is None:
                yield
                return
            first = self.scratch / "first"
            with _moved(self.surroundings, first), _moved(Path(tree.name), self.surroundings):
                yield

    def as_users(self, text: str) -> str:
        """With the user's own folder in place of the copy, and compilers by their plain names."""
        text = re.sub(rf"{re.escape(str(self.shims))}/\w+/", "", text)
        return text.replace(str(self.path), str(self.folder))

    def may_be_the_builds(self, path: Path) -> bool:
        """Whether a file lies in the project, or is new, as a temporary one is."""
        is_inside = path.is_relative_to(self.surroundings) or path.is_relative_to(self.folder)
        return is_inside or path.stat().st_ctime_ns >= self._began

    def made_files(self) -> list[Path]:
        """The regular files at `path` that are not as they were copied, the outermost first."""
        found = [path for path in _files_in(self.surroundings) if not self.is_as_copied(path)]
        return sorted(found, key=lambda path: (len(path.parts), path))

    def is_as_copied(self, path: Path) -> bool:
        with suppress(OSError, ValueError):
            now, then = path.stat(), (self.snapshot / path.relative_to(self.path)).stat()
            return (now.st_size, now.st_mtime_ns) == (then.st_size, then.st_mtime_ns)
        return False

    def _redirect_links(self) -> None:
        """A link into the folder leads into the copy. Any other still leads where it did."""
        for entry in _entries_in(self.snapshot):
            if not entry.is_symlink():
                continue
            link, place = Path(entry), Path(entry).relative_to(self.snapshot)
            spelled, real = link.readlink(), Path(os.path.realpath(self.folder / place))
            is_inward = real.is_relative_to(self.folder)
            stays = Path(os.path.normpath(link.parent / spelled)).is_relative_to(self.snapshot)
            if not stays:
                times = link.parent.stat()
                link.unlink()
                link.symlink_to(self.path / real.relative_to(self.folder) if is_inward else real)
                os.utime(link.parent, ns=(times.st_atime_ns, times.st_mtime_ns))


@contextmanager
def _moved(source: Path, destination: Path) -> Iterator[None]:
    source.rename(destination)
    try:
        yield
    finally:
        destination.rename(source)


def _files_within_limits(folder: Path) -> list[Path]:
    files, total = [], 0
    for path in _files_in(folder):
        files.append(path)
        total += path.stat().st_size
        limits.COPY_BYTES.enforce(total, str(folder))
        limits.COPY_FILES.enforce(len(files), str(folder))
    return files


def _files_in(folder: Path) -> Iterator[Path]:
    return (Path(each) for each in _entries_in(folder) if each.is_file(follow_symlinks=False))


def _entries_in(folder: Path) -> Iterator[os.DirEntry[str]]:
    stop_if_cancelled()
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            yield from _entries_in(Path(entry))
        else:
            yield entry


def _copy(source: Path, destination: Path) -> None:
    def copy_file(original: str, copy: str) -> None:
        stop_if_cancelled()
        if Path(original).is_file():  # Pipes and sockets are left out.
            with reporting_os_errors(f"copy {original}"):
                shutil.copy2(original, copy)

    shutil.copytree(source, destination, symlinks=True, copy_function=copy_file)
