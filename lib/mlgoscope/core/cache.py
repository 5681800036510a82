"""A bounded folder of derived files, which may be deleted or damaged at any moment.

Every entry goes in by `_put` and comes out through `_is_sound`. Its name depends on our own code,
so that an upgrade serves nothing old. Its checksum lies beside it, so that damage only costs time.
"""

import functools
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import reporting_os_errors, written_whole

T = TypeVar("T")

_ABANDONED_SECONDS = 3600
_TRIM_SECONDS = 10
_CHECKSUM = ".sum"

private_home: ContextVar[Path | None] = ContextVar("private_home", default=None)


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else ascii(part).encode()
        hashed.update(b"%d %d " % (isinstance(part, bytes), len(data)))
        hashed.update(data)
    return hashed.hexdigest()[:32]


@functools.cache
def code_digest() -> str:
    """Our own code counts by its text too, since a checkout changes while its version does not."""
    from importlib.metadata import version

    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest(version("mlgoscope"), *map(Path.read_bytes, sources))


@contextmanager
def kept_in(home: Path | None) -> Iterator[None]:
    """Keep what is derived meanwhile in `home`, and not in the user's cache."""
    token = private_home.set(home)
    try:
        yield
    finally:
        private_home.reset(token)


def cached_file(key: str, build: Callable[[Path], object]) -> Path:
    """The file for `key`, which `build` writes if it is missing or damaged."""
    from filelock import FileLock

    # Few lock files serve all keys, so that they need no cleaning up.
    with _entry(key) as path, FileLock(path.with_name(f"{path.name[:2]}.lock")):
        if not _is_sound(path):
            _put(path, build)
            _trim(keep=path)
    return path


def load(key: str, kind: type[T]) -> T | None:
    """What `store` was given, unless it has gone or is damaged."""
    with suppress(MlgoscopeError), _entry(key) as path:
        if _is_sound(path):
            return msgspec.msgpack.decode(path.read_bytes(), type=kind)
    return None


def store(key: str, value: object) -> None:
    """Keep a dataclass of plain data. That only saves time, so a cache that fails is no error."""
    with suppress(MlgoscopeError), _entry(key) as path:
        _put(path, lambda scratch: scratch.write_bytes(msgspec.msgpack.encode(value)))
        # A build stores thousands of these, too many to list the folder after each.
        mark = path.with_name("trimmed.lock")
        if not mark.exists() or time.time() - mark.stat().st_mtime > _TRIM_SECONDS:
            mark.touch()
            _trim(keep=path)


@contextmanager
def _entry(key: str) -> Iterator[Path]:
    shared = os.environ.get("MLGOSCOPE_CACHE") or platformdirs.user_cache_dir("mlgoscope")
    home = private_home.get() or Path(shared).absolute()
    with reporting_os_errors(f"use the cache in {home} (MLGOSCOPE_CACHE moves it)"):
        (home / "derived").mkdir(parents=True, exist_ok=True, mode=0o700)
        yield home / "derived" / f"{digest(code_digest(), key)}{Path(key).suffix}"


def _put(path: Path, write: Callable[[Path], object]) -> None:
    for old in (path, _beside(path)):
        shutil.rmtree(old, ignore_errors=True)  # Should it have become a folder.
    with written_whole(path) as scratch:
        write(scratch)
        _beside(path).write_bytes(_checksum(scratch, path.name))


def _is_sound(path: Path) -> bool:
    """It also marks the entry as used, by its time of access."""
    with suppress(OSError):
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
        return _beside(path).read_bytes() == _checksum(path, path.name)
    return False


def _checksum(path: Path, name: str) -> bytes:
    with path.open("rb") as file:
        return digest(name, hashlib.file_digest(file, "sha256").digest()).encode()


def _beside(path: Path) -> Path:
    return path.with_name(path.name + _CHECKSUM)


def _trim(keep: Path) -> None:
    """Drop the least recently used entries, and what killed writers left behind."""
    entries = []
    for path in keep.parent.iterdir():
        with suppress(FileNotFoundError):
            status = path.stat()
            if path.suffix == ".partial":
                if time.time() - status.st_mtime > _ABANDONED_SECONDS:
                    path.unlink()
            elif path.suffix not in (".lock", _CHECKSUM):
                entries.append((status.st_atime, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > limits.CACHE_BYTES.most and path != keep:
            path.unlink(missing_ok=True)
            _beside(path).unlink(missing_ok=True)
