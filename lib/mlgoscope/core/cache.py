"""A bounded folder of derived files, which may be deleted at any moment."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

from mlgoscope.core import limits
from mlgoscope.core.files import reporting_os_errors, written_whole

_ABANDONED_SECONDS = 3600


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part if isinstance(part, bytes) else repr(part).encode())
    return hashed.hexdigest()[:32]


def cached_file(key: str, build: Callable[[Path], None]) -> Path:
    """The file for `key`, which `build` writes if it is missing."""
    home = os.environ.get("MLGOSCOPE_CACHE") or platformdirs.user_cache_dir("mlgoscope")
    folder = Path(home) / "derived"
    path = folder / key
    with reporting_os_errors(f"use the cache in {home} (MLGOSCOPE_CACHE moves it)"):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        # Few lock files serve all keys, so that they need no cleaning up.
        with FileLock(folder / f"{digest(key)[:2]}.lock"):
            if path.exists():
                os.utime(path)
            else:
                with written_whole(path) as scratch:
                    build(scratch)
                _trim(folder, keep=path)
    return path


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
