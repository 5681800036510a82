"""Run a user's command so that no process of it is overlooked, or outlives mlgoscope."""

import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import psutil

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.core.progress import stop_if_cancelled

_SUPERVISOR = Path(__file__).with_name("supervisor.py")


class ProcessTree:
    """A running command, with every process that descends from it."""

    def __init__(self, supervisor: int, report: IO[bytes]) -> None:
        self._supervisor, self._report = supervisor, report
        self.status: int | None = None
        """The command's own, once it has ended. Minus the signal, if one ended it."""
        self.cpu_seconds: float | None = None
        """Those of all the processes, once the last has ended."""

    def wait(self, seconds: float) -> None:
        """Wait at most this long for the `status`, or after that for the `cpu_seconds`."""
        stop_if_cancelled()
        poll = select.poll()
        poll.register(self._report, select.POLLIN)
        if not poll.poll(1000 * seconds):
            return
        if not (line := self._report.readline()):
            raise MlgoscopeError("The process that supervises the command has died.")
        if self.status is None:
            self.status = int(line)
        else:
            self.cpu_seconds = float(line)

    def processes(self) -> list[psutil.Process]:
        return list(psutil.Process(self._supervisor).children(recursive=True))


@contextmanager
def process_tree(
    command: Sequence[str],
    directory: Path,
    output: int | IO[bytes],
    errors: IO[bytes],
    environment: Mapping[str, str] | None = None,
) -> Iterator[ProcessTree]:
    """Start a command. On leaving, whatever is left of it is killed, and has gone."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", buffering=0) as report:
        with os.fdopen(writing, "wb"), reporting_os_errors(f"run a command in {directory}"):
            supervisor = subprocess.Popen(
                [sys.executable, "-P", _SUPERVISOR, str(writing), *command],
                cwd=directory,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                pass_fds=[writing],
                start_new_session=True,
            )
        try:
            yield ProcessTree(supervisor.pid, report)
        finally:
            supervisor.communicate()  # Closes its input, and waits.


def ending(status: int) -> str:
    return f"ended with status {status}" if status > 0 else f"got {signal.strsignal(-status)}"
