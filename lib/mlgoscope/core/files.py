"""Write files whole or not at all, and never over someone else's."""

import errno
import io
import os
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec

from mlgoscope.core.errors import MlgoscopeError, NoRoomError
from mlgoscope.core.partials import partial_file

StrPath = str | os.PathLike[str]

SIGNATURE = "Written by mlgoscope"
"""Stands near the top of each text file that may be replaced by a later run."""
_WRITTEN_AT_ONCE = 1 << 16
"""Encoding a text of many megabytes whole takes longer than writing it."""


@contextmanager
def reporting_os_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if doing.startswith("read"):
            blame_lack_of_room(error)
        if cause := _lack_of_room(error):
            raise NoRoomError(f"Cannot {doing}: {cause}") from error
        raise MlgoscopeError(f"Cannot {doing}: {error.strerror or error}.") from error


def blame_lack_of_room(error: BaseException) -> None:
    """Reading an input may take temporary files. If there is no room for one, say that instead."""
    if cause := _lack_of_room(error):
        raise NoRoomError(f"A temporary file could not be written: {cause}") from error


def _lack_of_room(error: BaseException) -> str | None:
    """The cause and the fix, if a write failed for want of space."""
    if not isinstance(error, OSError):
        return None
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{os.strerror(error.errno)}. Free some space on that disk."
    # tempfile tries to write in each folder, and keeps to itself why it could not.
    found_no_folder = "No usable temporary directory" in str(error)
    limit = _file_size_limit()
    if error.errno == errno.EFBIG or (found_no_folder and limit == 0):
        fix = "" if limit is None else f" Raise the file size limit (ulimit -f) of {limit:,} bytes."
        return f"{os.strerror(errno.EFBIG)}.{fix}"
    return f"{error.strerror}. Free some disk space, or set TMPDIR." if found_no_folder else None


def _file_size_limit() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def require_writable(path: Path, *, is_folder: bool = False) -> None:
    """Refuse an output's path before the work that would fill it. Nothing is left behind."""
    with reporting_os_errors(f"write {path}"):
        if path.is_dir() and not is_folder:
            raise MlgoscopeError(f"{path} is a folder. Name a file in it.")
        if path.exists() and not (is_folder or path.is_file()):
            return  # A device or a pipe is written to as it is.
        folders = (path, *path.parents) if is_folder else path.parents
        nearest = next(folder for folder in folders if os.path.lexists(folder))
        if not nearest.is_dir():
            raise MlgoscopeError(f"Cannot write {path}: {nearest} is not a folder.")
        tempfile.TemporaryFile(dir=nearest).close()


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    if path.exists() and not path.is_file() and not path.is_dir():
        yield path  # Renaming would replace a device or a pipe instead of writing to it.
        return
    with reporting_os_errors(f"write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial_file(path.parent) as scratch:
            yield scratch
            scratch.replace(path)


def write_whole(path: Path, data: bytes) -> None:
    with written_whole(path) as scratch:
        scratch.write_bytes(data)


def is_ours(path: Path, signature: str = SIGNATURE) -> bool:
    with reporting_os_errors(f"read {path}"), path.open("rb") as file:
        head = file.read(256)
    return not head or signature.encode() in head


def refuse_foreign(path: Path, signature: str = SIGNATURE) -> None:
    if path.is_file() and not is_ours(path, signature):
        raise MlgoscopeError(
            f"{path} exists and is not an earlier result of this kind. Remove it, or choose "
            "another name."
        )


def write_texts(folder: Path, texts: Mapping[str, str | list[str]]) -> None:
    """Write signed files, having first made sure that none would replace a user's own.

    A text may come in pieces, which saves joining a large one.
    """
    for name in texts:
        refuse_foreign(folder / name)
    for name, text in texts.items():
        with (
            written_whole(folder / name) as scratch,
            scratch.open("w", encoding="utf-8", newline="\n") as file,
        ):
            for piece in [text] if isinstance(text, str) else text:
                for start in range(0, len(piece), _WRITTEN_AT_ONCE):
                    file.write(piece[start : start + _WRITTEN_AT_ONCE])


def zipped(texts: Mapping[str, str]) -> bytes:
    """The same bytes every time, since the members carry no date."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in texts.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def require_known_version(fields: object, latest: int, name: object) -> None:
    """Refuse a stored JSON file that a later release wrote."""
    version = msgspec.convert(fields, _Versioned).version
    if version > latest:
        raise MlgoscopeError(
            f"{name} has format version {version}, but this mlgoscope reads up to {latest}."
            " Upgrade mlgoscope."
        )


class _Versioned(msgspec.Struct):
    """The field that every stored format has."""

    version: int
