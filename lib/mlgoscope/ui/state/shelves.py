"""A visitor's own files, under their own names: uploads, and what was made in the app."""

import itertools
import shutil
import tempfile
import threading
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from mlgoscope.core import limits
from mlgoscope.core.errors import listing
from mlgoscope.core.files import reporting_os_errors

Files = Sequence[tuple[str, bytes | memoryview]]
"""Each file's name and contents."""


@dataclass(frozen=True)
class Item:
    """A model, corpus or advisor's file as the visitor knows it: a name and its paths."""

    name: str
    paths: tuple[Path, ...]
    own_folder: Path | None = None
    """What goes when the item does."""


class Shelf:
    """One visitor's items of one sort, by name, and the folder that stores them."""

    def __init__(self, home: Path, reserved: Container[str] = ()) -> None:
        self.items: dict[str, Item] = {}
        """Replaced whole on each change, since another tab may be listing it."""
        self._home, self._reserved = home, reserved
        self._lock = threading.Lock()

    def __deepcopy__(self, memo: object) -> "Shelf":
        """A browser's tabs share it."""
        return self

    def store(self, files: Files, name: str | None = None) -> Item:
        with reporting_os_errors("keep these files"):
            held = sum(path.stat().st_size for item in self.items.values() for path in item.paths)
            arriving = sum(len(contents) for _, contents in files)
            limits.SHELF_BYTES.enforce(held + arriving, "With your earlier ones, this upload")
            folder = Path(tempfile.mkdtemp(dir=self._home))
            (folder / "uploaded").mkdir()
            paths: list[Path] = []
            for given, contents in files:
                path = folder / "uploaded" / _safe(given)
                paths.append(path.with_name(f"{len(paths)}-{path.name}") if path in paths else path)
                paths[-1].write_bytes(contents)
        return self._put(name or listing((given for given, _ in files), 2), tuple(paths), folder)

    def link(self, name: str, path: Path) -> Item:
        """List what already lies in the workspace, such as a recording."""
        listed = (item for item in self.items.values() if item.paths == (path,))
        return next(listed, None) or self._put(name, (path,), None)

    def remove(self, item: Item) -> None:
        with self._lock:
            self.items = {name: other for name, other in self.items.items() if other != item}
        if item.own_folder:
            shutil.rmtree(item.own_folder, ignore_errors=True)

    def _put(self, name: str, paths: tuple[Path, ...], folder: Path | None) -> Item:
        with self._lock:
            names = itertools.chain([name], (f"{name} ({n})" for n in itertools.count(2)))
            free = next(n for n in names if n not in self.items and n not in self._reserved)
            item = Item(free, paths, folder)
            self.items = self.items | {free: item}
        return item


def _safe(name: str) -> str:
    return Path(name.replace("\0", "")).name.lstrip(".")[-60:] or "upload"
