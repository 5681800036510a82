"""Keep each workspace while its visitor is here and for a while after; then delete it."""

import ctypes
import gc
import logging
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pyarrow as pa

from mlgoscope.core.limits import keep_minutes
from mlgoscope.core.worker import stop_idle_workers
from mlgoscope.ui.state.tab import Tab
from mlgoscope.ui.state.workspace import Workspace

_REST_SECONDS = 10
"""Longer than a reload takes."""
_SWEEP_SECONDS = 2
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8

# It blocks on a pipe from the server, which closes however the server ends, even by SIGKILL.
_CLEANER = """
import shutil, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
sys.stdin.read()
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


@dataclass(eq=False)
class _Stay:
    """A workspace, the sessions that use it, and when it was last in use."""

    workspace: Workspace
    sessions: dict[str, str | None] = field(default_factory=dict)
    """The id of each one's tab."""
    tabs_seen: dict[str, float] = field(default_factory=dict)
    """When each tab that is not resting was last connected."""
    last_seen: float = 0


class Keeper:
    """The server's register of workspaces, which rests and then deletes the idle ones."""

    def __init__(
        self, is_connected: Callable[[str], bool], end_session: Callable[[str], None]
    ) -> None:
        # glibc keeps what was freed in an arena for each thread, and every rerun is a new thread.
        _in_glibc("mallopt", _M_ARENA_MAX, 1)
        # In that arena, a corpus's large arrays would leave holes that it cannot give back.
        _in_glibc("mallopt", _M_MMAP_THRESHOLD, 1 << 20)
        pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own allocator does likewise.
        self._is_connected, self._end_session = is_connected, end_session
        self._keep_seconds = 60 * keep_minutes()
        self._stays: dict[str, _Stay] = {}
        self._lock = threading.Lock()
        self._home = tempfile.TemporaryDirectory(
            prefix="mlgoscope-workspaces-", ignore_cleanup_errors=True
        )
        self._cleaner = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _CLEANER, self._home.name],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def admit(
        self, ticket: str | None, session: str, tab: str | None = None
    ) -> tuple[str, Workspace]:
        """An unknown ticket gets a new one, so that no one can choose another visitor's."""
        with self._lock:
            if ticket is None or ticket not in self._stays:
                ticket = secrets.token_urlsafe()
                # Paths show in messages, so the folder's name is not the ticket.
                self._stays[ticket] = _Stay(Workspace(Path(tempfile.mkdtemp(dir=self._home.name))))
            stay = self._stays[ticket]
            stay.sessions[session] = tab
            stay.last_seen = time.monotonic()
            return ticket, stay.workspace

    def watch(self) -> None:
        while True:
            time.sleep(_SWEEP_SECONDS)
            with _outliving_faults():
                if self.sweep(time.monotonic()):
                    self._return_memory()

    def sweep(self, now: float) -> bool:
        """Rest closed tabs, and delete deserted workspaces. Returns whether there were any."""
        chores: list[Callable[[], None]] = []
        for ticket in list(self._stays):
            with _outliving_faults(), self._lock:
                chores += self._chores(ticket, now)
        for chore in chores:
            with _outliving_faults():
                chore()
        return bool(chores)

    def _chores(self, ticket: str, now: float) -> Iterator[Callable[[], None]]:
        stay = self._stays[ticket]
        connected = {tab for each, tab in stay.sessions.items() if self._is_connected(each)}
        for name, tab in _coming_to_rest(stay, connected, now).items():
            yield tab.rest
            sessions = [each for each, shown in stay.sessions.items() if shown == name]
            yield from (partial(self._end_session, each) for each in sessions)
        if connected:
            stay.last_seen = now
        elif now - stay.last_seen > self._keep_seconds:
            yield self._stays.pop(ticket).workspace.close

    def _return_memory(self) -> None:
        with self._lock:
            last_seen = max((stay.last_seen for stay in self._stays.values()), default=0)
        if time.monotonic() - last_seen > _REST_SECONDS:
            stop_idle_workers()
        gc.collect()
        _in_glibc("malloc_trim", 0)


@contextmanager
def _outliving_faults() -> Iterator[None]:
    """One failure must not leave other visitors' files on the disk."""
    try:
        yield
    except Exception:
        logging.getLogger(__name__).exception("A clean-up failed")


def _coming_to_rest(stay: _Stay, connected: set[str | None], now: float) -> dict[str, Tab]:
    """The tabs that have now been closed for long enough."""
    workspace, found = stay.workspace, {}
    tabs, closed_before = workspace.tabs, workspace.closed
    workspace.closed = frozenset(name for name in tabs if name not in connected)
    for name, tab in tabs.items():
        if name in connected or name not in closed_before:
            stay.tabs_seen[name] = now
        elif now - stay.tabs_seen.get(name, now) > _REST_SECONDS:
            del stay.tabs_seen[name]
            found[name] = tab
    return found


def _in_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
