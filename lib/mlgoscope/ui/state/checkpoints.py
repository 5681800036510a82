"""A tab's choice of checkpoints: a folder on the server, or an upload."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from mlgoscope.comparisons.checkpoints import Checkpoints
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.corpus.loading import fingerprint
from mlgoscope.models.archives import archive_kind, unpack
from mlgoscope.models.checkpoints import Series, checkpoints_in, folder_name
from mlgoscope.models.loading import load_model, load_untrusted
from mlgoscope.ui.state.results import Task, task
from mlgoscope.ui.state.settings import Setting, setting
from mlgoscope.ui.state.shelves import Files, Item, Shelf
from mlgoscope.ui.state.sources import ItemOrigin

_HEADER_BYTES = 512


@dataclass(eq=False)
class CheckpointChoices:
    """Which checkpoints the Compare page follows, and what it shows of them."""

    kind: Setting[ItemOrigin | None] = setting(None)
    path: Setting[str] = setting("")
    upload: Setting[Item | None] = setting(None)
    tab: Setting[str | None] = setting(None)
    explained: Setting[str | None] = setting(None)
    ticked_row: Setting[int | None] = setting(None)
    before: Setting[str | None] = setting(None)
    after: Setting[str | None] = setting(None)
    result: Task[Checkpoints] = task("Comparing the checkpoints", "Compare")


def store_checkpoints(shelf: Shelf, files: Files) -> Item:
    """One archive, or several models that are chosen and deleted together."""
    names = Counter(name for name, _ in files)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise MlgoscopeError(
            f"Several files are called {listing(repeated)}, so they have no order. Upload an"
            " archive of their folders."
        )
    (first, contents), *others = files
    if not others and not archive_kind(bytes(contents[:_HEADER_BYTES])):
        raise MlgoscopeError(
            f"{first} is one file and no archive. Upload two or more models together, or an"
            " archive of their folder."
        )
    return shelf.store(files, listing(names, 1))


def identity_of(item: Item) -> tuple[Item, str]:
    """Changes when a checkpoint does, but not with the logs that a trainer writes beside them."""
    paths = checkpoints_in(item.paths[0])
    return item, fingerprint(paths) if paths else ""


def series_in(item: Item, *, is_trusted: bool) -> Series:
    path = item.paths[0].parent if len(item.paths) > 1 else item.paths[0].expanduser()
    name = item.name or folder_name(path)
    with reporting_os_errors(f"read {name}"):
        if path.is_dir():
            return _loaded(name, path, is_trusted)
        if not path.is_file() or not (kind := _kind_of(path)):
            raise MlgoscopeError(f"{item.name or path} is neither a folder nor an archive.")
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "checkpoints")
            folder.mkdir()
            try:
                unpack(path, kind, folder)
            except MlgoscopeError as error:
                raise MlgoscopeError(f"Cannot unpack {name}. {error}") from error
            return _loaded(name, folder, is_trusted)


def _kind_of(path: Path) -> str | None:
    with path.open("rb") as file:
        return archive_kind(file.read(_HEADER_BYTES))


def _loaded(name: str, folder: Path, is_trusted: bool) -> Series:
    paths = checkpoints_in(folder)
    while len(paths) == 1 and not paths[0].is_symlink():  # An archive wraps them in a folder.
        paths = checkpoints_in(paths[0])
    if len(paths) < 2:
        raise MlgoscopeError(
            f"{name} holds fewer than two checkpoints. Each is a TOSA, ONNX or TFLite file, or a"
            " policy folder."
        )
    return Series.of(name, paths, load_model if is_trusted else load_untrusted)
