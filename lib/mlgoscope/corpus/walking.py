"""List the files below some paths, following links and meeting each file once."""

import heapq
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mlgoscope.core.errors import MlgoscopeError


@dataclass
class Listing:
    """What lies below some paths. They are strings, since Path objects would triple the time."""

    files: dict[str, bool] = field(default_factory=dict)
    """Each with whether it was named itself."""
    unread: dict[str, str] = field(default_factory=dict)
    """The folders and links that were left out, each with why."""


def paths_below(paths: Sequence[Path]) -> Listing:
    """A file that can be reached in several ways goes by the path with the fewest links."""
    walk = _Walk()
    for path in paths:
        if not path.exists():
            raise MlgoscopeError(f"{path} does not exist.")
        if not (path.is_file() or path.is_dir()):
            raise MlgoscopeError(f"{path} is not a regular file. Save its contents to one first.")
    for path in sorted(paths, key=Path.is_dir):
        walk.visit(path, chosen=True)
    while walk.links:
        walk.follow(Path(heapq.heappop(walk.links)))
    return walk.found


class _Walk:
    """A listing in progress. Links wait until all that is really there has been seen."""

    def __init__(self) -> None:
        self.found = Listing()
        self.links: list[str] = []
        self._seen: set[str] = set()

    def visit(self, path: Path, chosen: bool) -> None:
        real = os.path.realpath(path)
        if self._is_new(real):
            if path.is_dir():
                self._descend(str(path), real)
            elif path.is_file():
                self.found.files[str(path)] = chosen

    def follow(self, link: Path) -> None:
        try:
            real = Path(os.path.realpath(link, strict=True))
        except OSError as error:
            self.found.unread[str(link)] = f"the link leads nowhere: {error.strerror}"
            return
        if str(real) not in self._seen and real in link.parent.resolve().parents:
            self.found.unread[str(link)] = "the link leads to a folder that holds it"
        else:
            self.visit(link, chosen=False)

    def _descend(self, top: str, real_top: str) -> None:
        folders = [(top, real_top)]
        while folders:
            folder, real_folder = folders.pop()
            try:
                with os.scandir(folder) as entries:
                    for entry in entries:
                        real = f"{real_folder}{os.sep}{entry.name}"
                        if entry.name.startswith(".") or not self._is_new(real):
                            continue
                        if entry.is_symlink():
                            heapq.heappush(self.links, entry.path)
                        elif entry.is_dir():
                            folders.append((entry.path, real))
                        elif entry.is_file():
                            self.found.files[entry.path] = False
            except OSError as error:
                self.found.unread[folder] = str(error.strerror)

    def _is_new(self, real: str) -> bool:
        is_new = real not in self._seen
        self._seen.add(real)
        return is_new
