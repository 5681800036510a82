"""A bounded folder of derived files, which may be deleted at any moment."""

import hashlib
import os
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

private_home: ContextVar[Path | None] = ContextVar("private_home", default=None)


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part if isinstance(part, bytes) else repr(part).encode())
    return hashed.hexdigest()[:32]


@contextmanager
def kept_in(home: Path | None) -> Iterator[None]:
    """Keep what is derived meanwhile in `home`, and not in the user's cache."""
    token = private_home.set(home)
    try:
        yield
    finally:
        private_home.reset(token)


def cached_file(key: str, build: Callable[[Path], None]) -> Path:
    """The file for `key`, which `build` writes if it is missing."""
    from filelock import FileLock

    # Few lock files serve all keys, so that they need no cleaning up.
    with _folder() as folder, FileLock(folder / f"{digest(key)[:2]}.lock"):
        path = folder / key
        if path.exists():
            os.utime(path)
        else:
            with written_whole(path) as scratch:
                build(scratch)
            _trim(folder, keep=path)
    return path


def load(key: str, kind: type[T]) -> T | None:
    """What `store` was given, unless it has gone or is damaged."""
    with suppress(MlgoscopeError, msgspec.DecodeError), _folder() as folder:
        os.utime(folder / key)
        return msgspec.msgpack.decode((folder / key).read_bytes(), type=kind)
    return None


def store(key: str, value: object) -> None:
    """Keep a dataclass of plain data. That only saves time, so a cache that fails is no error."""
    with suppress(MlgoscopeError), _folder() as folder:
        with written_whole(folder / key) as scratch:
            scratch.write_bytes(msgspec.msgpack.encode(value))
        # A build stores thousands of these, too many to list the folder after each.
        mark = folder / "trimmed.lock"
        if not mark.exists() or time.time() - mark.stat().st_mtime > _TRIM_SECONDS:
            mark.touch()
            _trim(folder, keep=folder / key)


@contextmanager
def _folder() -> Iterator[Path]:
    shared = os.environ.get("MLGOSCOPE_CACHE") or platformdirs.user_cache_dir("mlgoscope")
    home = private_home.get() or Path(shared).absolute()
    with reporting_os_errors(f"use the cache in {home} (MLGOSCOPE_CACHE moves it)"):
        (home / "derived").mkdir(parents=True, exist_ok=True, mode=0o700)
        yield home / "derived"


def _trim(folder: Path, keep: Path) -> None:
    """Drop the least recently used files, and what killed writers left behind."""
    entries = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            status = path.stat()
            if path.suffix == ".partial":
                if time.time() - status.st_mtime > _ABANDONED_SECONDS:
                    path.unlink()
            elif path.suffix != ".lock":
                entries.append((status.st_mtime, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > limits.CACHE_BYTES.most and path != keep:
            path.unlink(missing_ok=True)
