"""Run the user's own command on a program, and take the CPU time of all its processes."""

import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.toolchain.process_tree import ProcessTree, ending, process_tree

PROGRAM = "{output}"

_POLL_SECONDS = 0.01
_MESSAGE_BYTES = 2000
_ROUNDING_SECONDS = 0.005


class RunError(MlgoscopeError):
    """The command failed or hung. The message says which, as in "ended with status 3"."""


class Timing(NamedTuple):
    """The seconds that a run took of the processors, and by the clock."""

    cpu: float
    wall: float


class Site(NamedTuple):
    """Where a program lies for one run, and where the command runs."""

    program: Path
    directory: Path | None = None
    environment: Mapping[str, str] | None = None


def timed(
    command: str,
    site: Site,
    most_seconds: float,
    under: Sequence[str] = (),
    watch: Callable[[ProcessTree], None] = lambda tree: None,
) -> Timing:
    """The command is the user's own line, for the shell. Only the program's path is put into it.

    A run lasts until its last process has ended. `watch` is called throughout.
    """
    # With more to do after it, the shell does not become the program, which would lead a session.
    script = f"{command.replace(PROGRAM, shlex.quote(str(site.program)))}\nexit"
    began, words = time.monotonic(), [*under, "/bin/sh", "-c", script]
    directory, home = site.directory or Path.cwd(), site.directory or site.program.parent
    with (
        tempfile.TemporaryFile() as errors,
        process_tree(words, directory, subprocess.DEVNULL, errors, site.environment) as tree,
    ):
        while tree.cpu_seconds is None:
            if time.monotonic() - began > most_seconds:
                raise RunError(f"was stopped after {most_seconds:.0f} seconds")
            watch(tree)
            tree.wait(_POLL_SECONDS)
            if tree.status:
                errors.seek(max(0, errors.seek(0, os.SEEK_END) - _MESSAGE_BYTES))
                said = errors.read().decode(errors="replace").replace(f"{home}/", "")
                raise RunError(": ".join([ending(tree.status), *said.strip().splitlines()[-1:]]))
        return Timing(tree.cpu_seconds, time.monotonic() - began)


def rehearsed(command: str, site: Site, most_seconds: float) -> Timing:
    """As `timed`, and it fails for a command whose time cannot all be counted."""
    audit = _Audit()
    timing = timed(command, site, most_seconds, watch=audit.look_at)
    if audit.ignores_children or sum(audit.seconds.values()) > timing.cpu + _ROUNDING_SECONDS:
        raise RunError(
            "has a process that ignores SIGCHLD, so the system discards its children's CPU time"
        )
    return timing


class _Audit:
    """What has been seen of a command's processes while they ran."""

    def __init__(self) -> None:
        self.seconds: dict[psutil.Process, float] = {}
        """The CPU time that each had used when it was last seen."""
        self.ignores_children = False
        """Children that end too soon to show in `seconds` still show in this."""
        self._command_last_seen = time.monotonic()

    def look_at(self, tree: ProcessTree) -> None:
        processes, names = tree.processes(), set()
        for process in processes:
            with suppress(psutil.Error, OSError):  # It may end at any moment.
                used = process.cpu_times()
                self.seconds[process] = used.user + used.system
                self.ignores_children |= _ignores_sigchld(process.ppid())
                names.add(process.name())
        if tree.status is None:
            self._command_last_seen = time.monotonic()
        elif names and time.monotonic() - self._command_last_seen > limits.OUTLIVING_SECONDS.most:
            raise RunError(
                f"left {listing(sorted(names))} running, past {limits.OUTLIVING_SECONDS}."
                " Make it wait for what it starts, or stop that"
            )


def _ignores_sigchld(pid: int) -> bool:
    status = Path(f"/proc/{pid}/status").read_bytes()
    ignored = int(status.partition(b"\nSigIgn:")[2].split()[0], 16)
    return bool(ignored >> (signal.SIGCHLD - 1) & 1)
