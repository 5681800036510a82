"""Turn paths into the files they hold, looking into folders, zip files and gzip streams."""

import gzip
import io
import lzma
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, cast

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, first_line, listing
from mlgoscope.core.files import StrPath, blame_lack_of_room
from mlgoscope.corpus.walking import paths_below

HEAD_BYTES = 512
_SMALL_BYTES = 1 << 20
_TRICKLE_BYTES = 64
_DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    NotImplementedError,
    RuntimeError,
)


class NotACorpusError(MlgoscopeError):
    """A file of some other kind, which is skipped when it merely lies in a folder."""


@dataclass(slots=True)
class Notes:
    """What a reader has to say besides its rows."""

    warnings: list[str] = field(default_factory=list)
    unusable: dict[str, str] = field(default_factory=dict)
    """Columns that are no error unless a model asks for them, each with the error."""
    recorded_with: list[str] | None = None
    """For a recording's log, the flags that its run added."""
    sources: dict[str, str] = field(default_factory=dict)
    """For a recording's log, the absolute path of each file that its call sites name."""


class Stamp(NamedTuple):
    """A file's size and times, which change whenever its contents do."""

    size: int = 0
    modified: int = 0
    changed: int = 0


@dataclass(slots=True)
class File:
    """One file of a corpus, on disk or inside an archive."""

    name: str
    """Relative to what the user gave."""
    opener: Callable[[], IO[bytes]]
    path: str
    """What holds it on disk."""
    stamp: Stamp
    """That of `path`, when it was listed."""
    chosen: bool
    """Whether the user named it, rather than its folder."""
    neighbours: dict[str, "File"] = field(default_factory=dict, repr=False, compare=False)
    packed: bool = False

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as stream:
                yield stream
        except _DAMAGE as error:
            blame_lack_of_room(error)
            raise MlgoscopeError(f"Cannot read {self.name}: {first_line(error)}.") from error

    def read(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def head(self) -> bytes:
        return self.read(HEAD_BYTES)

    def read_if_small_log(self) -> bytes | None:
        """The contents of a small log, so that it is opened only once. None for other files."""
        if self.packed or self.stamp.size > _SMALL_BYTES or not self.name.endswith(".log"):
            return None
        with suppress(OSError), io.FileIO(self.path) as stream:  # `open` will report the error.
            contents = stream.read(self.stamp.size + 1)
            if len(contents) == self.stamp.size:
                return contents
        return None

    def beside(self, suffix: str) -> "File | None":
        """The file of the same name but for its suffix."""
        return self.neighbours.get(self.name.removesuffix(".gz").rpartition(".")[0] + suffix)

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """Open the file for random access. A packed one is first unpacked to disk."""
        with self.open() as stream:
            if not self.packed:
                yield stream
                return
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                yield copy


def stamp(path: StrPath) -> Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116 - making a Path takes longer than the call
    except OSError:
        return Stamp()
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def files_in(paths: Sequence[Path]) -> tuple[list[File], list[str]]:
    """Every file below `paths`, in sorted path order, and a warning for what could not be read."""
    paths = [Path(os.path.normpath(path.absolute())) for path in paths]
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
    prefix = len(root.rstrip(os.sep)) + 1
    neighbours: dict[str, File] = {}

    def entry(path: str, chosen: bool) -> File:
        name = os.fsencode(path[prefix:].replace(os.sep, "/")).decode(errors="replace")
        return File(name, partial(_open_on_disk, path), path, stamp(path), chosen, neighbours)

    files: list[File] = []
    found = paths_below(paths)
    for path, chosen in found.files.items():
        files += _unpacked(entry(path, chosen), alone=chosen and len(paths) == 1)
        if chosen:
            companions = (Path(path).with_suffix(suffix) for suffix in (".in", ".json"))
            near = [entry(str(each), False) for each in companions if each.is_file()]
            neighbours |= {file.name: file for file in near}
    neighbours |= {file.name: file for file in files}
    unread = [f"{path} ({why})" for path, why in sorted(found.unread.items())]
    warnings = [f"Left out, with any rows in it: {listing(unread, 20)}."] if unread else []
    return sorted(files, key=lambda file: file.name.split("/")), warnings


def files_holding(contents: Mapping[str, bytes]) -> list[File]:
    """Files that are on no disk, in the same order."""
    files: dict[str, File] = {}
    for name in sorted(contents, key=lambda name: name.split("/")):
        opener = partial(io.BytesIO, contents[name])
        files[name] = File(name, opener, "", Stamp(), False, files, packed=True)
    return list(files.values())


def _open_on_disk(path: str) -> IO[bytes]:
    return io.BufferedReader(io.FileIO(path))


def _unpacked(file: File, alone: bool) -> list[File]:
    if file.name.endswith(".log"):
        return [file]  # Not opening each of 100,000 logs twice halves the time of a listing.
    if not file.head().startswith(b"PK\x03\x04"):
        return [file]
    with file.open():
        archive = zipfile.ZipFile(file.path)
    members = [member for member in archive.infolist() if not member.is_dir()]
    names = [member.filename for member in members]
    if (
        "[Content_Types].xml" in names
        or "mimetype" in names
        or all(n.endswith(".npy") for n in names)
    ):
        return [file]
    limits.ARCHIVE_MEMBERS.enforce(len(members), file.name)
    limits.UNPACKED_BYTES.enforce(max(member.file_size for member in members), file.name)
    return [
        replace(
            file,
            name=member.filename if alone else f"{file.name}/{member.filename}",
            opener=partial(_open_member, archive, member),
            chosen=False,
            packed=True,
        )
        for member in members
        if not PurePosixPath(member.filename).name.startswith(".")
    ]


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    stream = archive.open(member)
    if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return stream
    packed = cast(zipfile.ZipExtFile, stream)
    packed.MIN_READ_SIZE = _TRICKLE_BYTES  # 2 kB of bzip2 or LZMA can unpack to gigabytes.
    return io.BufferedReader(_Unpacking(stream, lambda n: packed.read1(min(n, _TRICKLE_BYTES))))


def gunzipped(file: File) -> File:
    def opener() -> IO[bytes]:
        packed = file.opener()
        stream = gzip.GzipFile(fileobj=packed)

        def read(size: int) -> bytes:
            # Unlike a zip member's, its size is not declared beforehand.
            limits.UNPACKED_BYTES.enforce(stream.tell(), file.name)
            return stream.read1(size)

        return io.BufferedReader(_Unpacking(packed, read))

    return replace(file, opener=opener, packed=True)


class _Unpacking(io.RawIOBase):
    """A packed stream, read through a function that bounds what it may unpack to."""

    def __init__(self, packed: IO[bytes], read: Callable[[int], bytes]) -> None:
        self._packed, self._read = packed, read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._packed.close()
        super().close()
