"""Run a compiler that cannot outlive mlgoscope.

A compiler whose host has died waits on the channel in a busy loop, for ever. So each runs beside
a shell that blocks on a pipe from us, and kills their process group when that pipe closes, which
it does even on SIGKILL.
"""

import os
import re
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.core.progress import stop_if_cancelled

_GUARD = (
    'exec 3<&0; ( (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & ); exec "$@" </dev/null 3<&-'
)
"""It forks twice so as not to be the compiler's child, for which a wrapper might wait."""
_FAULT = re.compile(r"error: (?!linker command|ld returned)|undefined reference|overflowed|cannot ")
_CANNOT_WRITE = re.compile("No space left on device|File too large|File size limit|quota exceeded")
"""The machine's fault, which must pass neither for a module's nor for a policy's."""
_MESSAGE_BYTES = 4000
_POLL_MILLISECONDS = 500


class CompileError(MlgoscopeError):
    """A compile or a link failed. The message is the tool's own."""


class RunningCompiler:
    """A compiler's process, which can be waited for along with its channel."""

    def __init__(self, output: int) -> None:
        self.output = output
        self._deadline = time.monotonic() + limits.COMPILE_SECONDS.most
        self._poll = select.poll()
        self.watch(self.output)

    def watch(self, descriptor: int) -> None:
        self._poll.register(descriptor, select.POLLIN)

    def ready(self) -> list[int]:
        while time.monotonic() < self._deadline:
            stop_if_cancelled()
            if events := self._poll.poll(_POLL_MILLISECONDS):
                return [descriptor for descriptor, _ in events]
        raise CompileError(f"The compiler was stopped at {limits.COMPILE_SECONDS}.")

    def wait(self) -> None:
        while not self.has_ended(self.ready()):
            pass

    def has_ended(self, ready: list[int]) -> bool:
        """Its standard output closes when it exits."""
        return self.output in ready and not os.read(self.output, 1 << 16)


Start = Callable[[Sequence[str]], AbstractContextManager[RunningCompiler]]
"""Starts a command, as `compiling` does."""


def _guarded_process(
    command: Sequence[str], directory: Path, output: int, errors: IO[bytes]
) -> subprocess.Popen[bytes]:
    """Leaving its `with` kills whatever it has left running."""
    with reporting_os_errors(f"run {Path(command[0]).name} in {directory}"):
        return subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "sh", *command],
            cwd=directory,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=errors,
            start_new_session=True,
            env=os.environ | {"CCACHE_DISABLE": "1", "LLVM_DISABLE_SYMBOLIZATION": "1"},
        )


@contextmanager
def compiling(command: Sequence[str], directory: Path) -> Iterator[RunningCompiler]:
    """Start a compiler. On leaving, wait for it, and raise its message if it failed."""
    if not directory.is_dir():
        raise CompileError(f"Its directory, {directory}, does not exist.")
    with tempfile.TemporaryFile() as errors:
        with _guarded_process(command, directory, subprocess.PIPE, errors) as process:
            assert process.stdout
            yield RunningCompiler(process.stdout.fileno())
            status = process.wait()
        errors.seek(0)
        require_success(command[0], status, errors.read(_MESSAGE_BYTES))


def require_success(program: str, status: int, errors: bytes) -> None:
    if status:
        message = errors[:_MESSAGE_BYTES].decode(errors="replace").strip()
        require_room(Path(program).name, message, status)
        raise CompileError(message or f"{program} ended with status {status}.")


def require_room(who: str, message: str, status: int = 1) -> None:
    """For something that failed with this message."""
    if status == -signal.SIGXFSZ or _CANNOT_WRITE.search(message):
        cause = gist(message) or "the limit on a file's size was exceeded"
        raise MlgoscopeError(f"{who} cannot write its files: {cause}")


def compile_plainly(command: Sequence[str], directory: Path) -> None:
    with compiling(command, directory) as compilation:
        compilation.wait()


def with_environment(assignments: Sequence[str]) -> list[str]:
    """The words that go before a command to set these variables for it."""
    return ["/usr/bin/env", *assignments] if assignments else []


def gist(message: str) -> str:
    """The line of a compiler's or a linker's message that says what is wrong."""
    lines = message.strip().splitlines() or [message]
    faults = [line for line in lines if _FAULT.search(line)]
    causes = [line for line in lines if not line.endswith(":")]
    return next(iter([*faults, *causes, *lines])).strip()
