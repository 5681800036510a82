"""The objects in a file that a linker was given: an archive's members, or the file itself."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mlgoscope.toolchain.binaries.formats import is_object
from mlgoscope.toolchain.binaries.sizes import is_bitcode
from mlgoscope.toolchain.process import CompileError

_FULL, _THIN = b"!<arch>\n", b"!<thin>\n"
_HEADER_BYTES = 60
_INDEXES, _LONG_NAMES = ("/", "/SYM64/"), "//"


class Member(NamedTuple):
    """An object, and its name in its archive, if it has one."""

    name: str
    content: bytes


def objects_in(path: Path) -> list[Member]:
    """There are none in a shared library or a linker script."""
    content = path.read_bytes()
    members = _members(content, path) if is_archive(content) else [Member("", content)]
    return [member for member in members if _is_object(member.content)]


def is_archive(content: bytes) -> bool:
    return content.startswith((_FULL, _THIN))


def _is_object(content: bytes) -> bool:
    return is_bitcode(content) or is_object(content)


def _members(archive: bytes, path: Path) -> Iterator[Member]:
    """A thin archive holds only its members' paths, which start at its own folder."""
    place, long_names = len(_FULL), b""
    while len(header := archive[place : place + _HEADER_BYTES]) == _HEADER_BYTES:
        if not (header[48:58].strip().isdigit() and header.endswith(b"`\n")):
            raise CompileError(f"{path} is damaged: no member starts at byte {place:,}.")
        name, size = header[:16].decode(errors="replace").rstrip(), int(header[48:58])
        place += _HEADER_BYTES
        is_table = name in (*_INDEXES, _LONG_NAMES)
        if offset := re.match(r"/(\d+)", name):
            name = os.fsdecode(long_names[int(offset[1]) :].partition(b"\n")[0].partition(b"\0")[0])
        if archive.startswith(_THIN) and not is_table:
            if (file := path.resolve().parent / name.removesuffix("/")).is_file():
                yield from (Member(m.name or file.name, m.content) for m in objects_in(file))
            continue
        content = archive[place : place + size]
        place += size + size % 2
        if length := re.fullmatch(r"#1/(\d+)", name):  # Apple's name stands before the object.
            name = os.fsdecode(content[: int(length[1])].rstrip(b"\0"))
            content = content[int(length[1]) :]
        if name == _LONG_NAMES:
            long_names = content
        elif not is_table:
            yield Member(name.removesuffix("/"), content)
