"""Read the lists that clang writes of the files that a compile read, and tell files' contents."""

import hashlib
import os
import re
import stat
import time
from functools import lru_cache
from pathlib import Path

_SETTLED_NANOSECONDS = 2 * 10**9
"""Until then a file could change again, and keep its times."""


def dependencies_in(rule: Path) -> list[str]:
    """From a Makefile rule. It spells a name's backslash as a slash, so see `headers_in` too."""
    words = re.findall(r"(?:\\[ #]|[^ \r\n\\])+", _text(rule).partition(": ")[2])
    return list(map(unescaped, words))


def unescaped(name: str) -> str:
    """A file's name, from its spelling in a Makefile rule."""
    return re.sub(r"\\([ #])|\$(\$)", r"\1\2", name)


def headers_in(listing: Path) -> list[str]:
    """From -header-include-file, which is written even if the compile then fails."""
    lines = filter(None, _text(listing).split("\n"))
    return [re.sub(r"\\(.)", lambda x: "\n" if x[1] == "n" else x[1], line) for line in lines]


def content_digest(path: str) -> bytes:
    """Empty unless it is a file that can be read."""
    try:
        status = os.stat(path)  # noqa: PTH116 - making a Path takes longer than the call
        if not stat.S_ISREG(status.st_mode):
            return b""
        is_settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NANOSECONDS
        read = _hashed if is_settled else _hashed.__wrapped__
        return read(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except (OSError, ValueError):
        return b""


@lru_cache(maxsize=1 << 16)
def _hashed(path: str, version: tuple[int, ...]) -> bytes:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _text(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if path.exists() else ""
