"""A stand-in for the user's folders, in which a build's commands run unchanged.

Relative paths must stay as the build spells them: linker scripts select objects by name, and a
program stores the path of a library that has no soname. So a command runs in a scratch copy of its
folder, where each entry is a symbolic link to the user's, except the files that we make ourselves.
"""

import os
from contextlib import suppress
from pathlib import Path


class Mirror:
    """The file system as seen from `root`. Only the folders that are written to are real."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._real: set[Path] = set()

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
            with suppress(OSError):  # A build that is only configured lacks some folders.
                for name in os.listdir(original):  # noqa: PTH208
                    (own / name).symlink_to(original / name)
        return own
