"""Scratch files beside an output, and the removal of those that killed runs left.

A writer holds a lock, which the system releases however the writer ends. The lock is a file of its
own, since a compiler replaces the file that it is told to write.
"""

import functools
import os
import re
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_NAME = re.compile(r"(\.[0-9a-f]{32})(\.lock)?\.partial")
_SWEEP_SECONDS = 10
_ABANDONED_SECONDS = 3600


@contextmanager
def partial_file(folder: Path) -> Iterator[Path]:
    """Yield an unused path in `folder`. What is there after the block is removed."""
    _sweep(folder.absolute(), time.monotonic() // _SWEEP_SECONDS)
    scratch, lock = _paths(folder, f".{uuid.uuid4().hex}")
    try:
        with lock.open("xb", buffering=0) as held:
            with suppress(OSError):  # Where there are no locks, nobody can sweep either.
                _take(held)
            yield scratch
    finally:
        scratch.unlink(missing_ok=True)
        lock.unlink(missing_ok=True)


@functools.lru_cache(4096)
def _sweep(folder: Path, _period: float) -> None:
    """Runs once a period, since a recording writes thousands of files into one folder."""
    with suppress(OSError):
        names = os.listdir(folder)  # noqa: PTH208 - a Path for each name is slow
        for stem in {found[1] for found in map(_NAME.fullmatch, names) if found}:
            with suppress(OSError):  # Its writer lives, or it is another user's.
                _remove_if_abandoned(*_paths(folder, stem))


def _remove_if_abandoned(scratch: Path, lock: Path) -> None:
    if lock.exists():
        with lock.open("r+b", buffering=0) as held:
            # Before the scratch file exists, a live writer may be about to take its lock.
            if not (scratch.exists() or _is_old(lock)):
                return
            _take(held)
        lock.unlink()  # Windows refuses this while the writer has it open.
    elif not _is_old(scratch):  # Earlier releases take no lock.
        return
    scratch.unlink()


def _paths(folder: Path, stem: str) -> tuple[Path, Path]:
    return folder / f"{stem}.partial", folder / f"{stem}.lock.partial"


def _is_old(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > _ABANDONED_SECONDS


def _take(lock: IO[bytes]) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
