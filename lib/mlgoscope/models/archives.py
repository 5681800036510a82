"""Unpack a release, zip or tar, within the limits and inside one folder."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, first_line

_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    RuntimeError,
    ValueError,
)


def archive_kind(data: bytes) -> str | None:
    """Either "zip" or "tar", as in the names of Python's modules for them."""
    if data.startswith(b"PK"):
        return "zip"
    return "tar" if data.startswith(_COMPRESSED) or data[257:262] == b"ustar" else None


def unpack(path: Path, kind: str, folder: Path) -> None:
    try:
        (_unzip if kind == "zip" else _untar)(path, folder)
    except _DAMAGE as error:
        raise MlgoscopeError(f"It is a damaged {kind} file: {first_line(error)}.") from error


def member_names(path: Path) -> Iterator[str]:
    """What an archive holds, without unpacking it."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as zipped:
                yield from zipped.namelist()
            return
        with tarfile.open(path, tarinfo=_Member) as archive:
            for count, member in enumerate(archive, 1):
                limits.ARCHIVE_MEMBERS.enforce(count, "It")
                limits.MODEL_BYTES.enforce(member.offset_data, "Unpacked, it")
                yield member.name
    except (*_DAMAGE, OSError) as error:
        raise MlgoscopeError(f"It is a damaged archive: {first_line(error)}.") from error


def _unzip(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        limits.ARCHIVE_MEMBERS.enforce(len(members), "It")
        limits.MODEL_BYTES.enforce(sum(member.file_size for member in members), "Unpacked, it")
        archive.extractall(folder)  # This keeps every member inside the folder.


def _untar(path: Path, folder: Path) -> None:
    """Only plain files are taken, and as in a zip file, `..` and a leading `/` are dropped."""
    with tarfile.open(path, tarinfo=_Member) as archive:
        size = 0
        for count, member in enumerate(archive, 1):
            size += member.size
            limits.ARCHIVE_MEMBERS.enforce(count, "It")
            limits.MODEL_BYTES.enforce(max(size, member.offset_data), "Unpacked, it")
            parts = PurePosixPath(member.name.replace("\\", "/").replace(":", "_")).parts
            target = folder.joinpath(*(part for part in parts if part.strip("./")))
            if member.isfile() and (content := archive.extractfile(member)):
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(content, file)


class _Member(tarfile.TarInfo):
    """A tar header that limits long names, which tarfile would otherwise read whole."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        limits.MODEL_BYTES.enforce(self.size, "Unpacked, it")
        member: tarfile.TarInfo = super()._proc_member(archive)  # type: ignore[misc]
        return member
