"""A stand-in for the user's folders, in which a build's commands run unchanged.

Relative paths must stay as the build spells them: linker scripts select objects by name, and a
program stores the path of a library that has no soname. So a command runs in a scratch copy of its
folder, where each entry is a symbolic link to the user's, except the files that we make ourselves.
A tool would write through such a link, so whatever its command may name as an output is a copy.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from mlgoscope.corpus.files import stamp

# A copy of a header would be another file to `#pragma once`.
_SOURCE = re.compile(r".*\.([ch](c|h|pp|xx|\+\+)?|[CHS]|inc|inl|def|[it]pp|tcc)")
_SOURCE_OR_OBJECT = re.compile(rf"{_SOURCE.pattern}|.*\.(o|obj|d|bc|cmd)")
_LINKABLE = (b"\x7fELF", b"!<ar", b"!<th", b"BC\xc0\xde", b"\0asm", b"\xcf\xfa\xed\xfe")
_FEW_FILES, _SMALL_BYTES = 100, 1 << 18


class Mirror:
    """The file system as seen from `root`. Only the folders that are written to are real."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._real: set[Path] = set()
        self._redirected: set[Path] = set()

    def path(self, original: Path) -> Path:
        return self.root / original.relative_to(original.anchor)

    def vacated(self, original: Path) -> Path:
        """A path that can be written to in place of `original`, which stays as it is."""
        self.folder(original.parent)
        self.path(original).unlink(missing_ok=True)
        return self.path(original)

    def folder(self, original: Path) -> Path:
        own = self.path(original)
        if original not in self._real:
            if original.parent != original:
                self.vacated(original)
            own.mkdir()
            self._real.add(original)
            self._link(original, _names_in(original))
        return own

    def guard(self, directory: Path, words: Iterable[str], subject: str) -> Path:
        """The folder in which a command with these words can run, and write to any relative path
        that they hold. It may also name a file after its `subject`, as a.lst after a.c."""
        folders, files = _within_reach(directory, words)
        return self._guard(directory, folders, files, subject)

    def guard_anew(self, directory: Path, words: Iterable[str], subject: str) -> Path:
        """As `guard`, having undone all that came before. It keeps the links that are still right,
        since a large folder takes far longer to link than to list."""
        folders, files = _within_reach(directory, words)
        while self._redirected:
            self.path(self._redirected.pop()).unlink(missing_ok=True)
        self._real &= {above for folder in folders for above in (folder, *folder.parents)}
        for original in self._real:
            self._restore(original)
        return self._guard(directory, folders, files, subject)

    def _guard(self, directory: Path, folders: set[Path], files: set[Path], subject: str) -> Path:
        home = Path(os.path.realpath(directory))
        files |= _small_files(home)
        stem = Path(subject).name.partition(".")[0] + "."
        for folder in folders:
            self.folder(folder)
            namesakes = [folder / name for name in _names_in(folder) if name.startswith(stem)]
            files |= {path for path in namesakes if not _is_linkable(path)}
        for file in files:
            if self._leads_to_the_user(file) and not _SOURCE.fullmatch(file.name):
                self._detach(file)
        return self.path(home)

    def _leads_to_the_user(self, original: Path) -> bool:
        own = self.path(original)
        return own.is_symlink() and own.readlink() == original

    def _detach(self, original: Path) -> None:
        if original.is_dir():
            if original.is_symlink():  # The user's own link, to a folder that is real here.
                self.vacated(original).symlink_to(self.path(original.resolve()))
                self._redirected.add(original)
        elif original.is_file():
            shutil.copy2(original, self.vacated(original))
        elif not original.exists():  # Writing to a broken link would create its target.
            self.vacated(original)

    def _restore(self, original: Path) -> None:
        missing = _names_in(original)
        with os.scandir(self.path(original)) as entries:
            for entry in list(entries):
                if entry.is_symlink() and entry.name in missing:
                    missing.remove(entry.name)
                elif not entry.is_dir(follow_symlinks=False):
                    Path(entry).unlink()
                elif original / entry.name in self._real:
                    missing.discard(entry.name)
                else:
                    shutil.rmtree(entry)
        self._link(original, missing)

    def _link(self, original: Path, names: Iterable[str]) -> None:
        own = self.path(original)
        for name in names:
            os.symlink(os.path.join(original, name), f"{own}/{name}")  # noqa: PTH118, PTH211 - faster


def _within_reach(directory: Path, words: Iterable[str]) -> tuple[set[Path], set[Path]]:
    """The folders that the words' relative paths pass through, and the entries that they name."""
    home = Path(os.path.realpath(directory))
    folders, entries = {home}, set()
    for name in {name for word in words for name in _relative_paths(word, home)}:
        folder = home
        for part in Path(name).parts:
            if part != ".." and os.path.lexists(folder / part):
                entries.add(folder / part)
            if not os.path.isdir(folder / part):  # noqa: PTH112 - a name may be too long
                break
            folder = (folder / part).resolve()
            folders.add(folder)
    return folders, entries


def _relative_paths(word: str, directory: Path) -> Iterator[str]:
    """Whatever in a word may be one, as in FILE, --flag=FILE, -Wa,-a,FILE or -oFILE."""
    if "\0" in word or word.startswith(("-l", "-L")) or _is_linkable(directory / word):
        return
    values = [word[found.end() :] for found in re.finditer(r"^(-\w)?|[=,:]", word)]
    for value in (*values, *re.split("[=,:]", word)):
        if value and not value.startswith(("/", "-")):
            yield value


def _small_files(folder: Path) -> set[Path]:
    """Those to copy, if they are few, in case a tool writes to a name of its own choosing."""
    names = [name for name in _names_in(folder) if not _SOURCE_OR_OBJECT.fullmatch(name)]
    paths = [folder / name for name in names] if len(names) <= _FEW_FILES else []
    small = [path for path in paths if stamp(path).size <= _SMALL_BYTES]
    return {path for path in small if not (path.is_dir() or _is_linkable(path))}


def _is_linkable(path: Path) -> bool:
    """An object or a library is an input, unless it is a flag's value."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4) in _LINKABLE
    return False


def _names_in(folder: Path) -> set[str]:
    with suppress(OSError):  # A build that is only configured lacks some folders.
        return set(os.listdir(folder))  # noqa: PTH208
    return set()
