"""Run the user's own command on a program, and take its CPU time or its instruction count."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.progress import stop_if_cancelled
from mlgoscope.toolchain.process import guarded_process

PROGRAM = "{output}"

_POLL_SECONDS = 0.005
_MESSAGE_BYTES = 2000


class RunError(MlgoscopeError):
    """The command failed or hung. The message says which, as in "ended with status 3"."""


class Timing(NamedTuple):
    """The seconds that a run took of the processors, and by the clock."""

    cpu: float
    wall: float


def timed(command: str, program: Path, most_seconds: float, under: Sequence[str] = ()) -> Timing:
    """The command is the user's own line, for the shell. Only the program's path is put into it."""
    # With more to do after it, the shell does not become the program and hand it its children.
    script = f"{command.replace(PROGRAM, shlex.quote(str(program)))}\nexit"
    began, words = time.monotonic(), [*under, "/bin/sh", "-c", script]
    with (
        tempfile.TemporaryFile() as errors,
        guarded_process(words, Path.cwd(), subprocess.DEVNULL, errors) as process,
    ):
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            stop_if_cancelled()
            if time.monotonic() - began > most_seconds:
                raise RunError(f"was stopped after {most_seconds:.0f} seconds")
            time.sleep(_POLL_SECONDS)
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        if process.returncode:
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - _MESSAGE_BYTES))
            said = errors.read().decode(errors="replace").replace(f"{program.parent}/", "")
            raise RunError(
                ": ".join([_ending(process.returncode), *said.strip().splitlines()[-1:]])
            )
    return Timing(ended[2].ru_utime + ended[2].ru_stime, time.monotonic() - began)


def instructions(command: str, program: Path, most_seconds: float) -> int | None:
    """Those of all its processes. None without valgrind, or if that cannot run the command."""
    if not (valgrind := shutil.which("valgrind")):
        return None
    with tempfile.TemporaryDirectory() as counts:
        options = ["--tool=cachegrind", "--cache-sim=no", "--trace-children=yes"]
        files = [f"--cachegrind-out-file={counts}/%p.out", f"--log-file={counts}/%p.log"]
        try:
            timed(command, program, most_seconds, [valgrind, *options, *files])
        except RunError:
            return None
        written = b"".join(path.read_bytes() for path in Path(counts).glob("*.out"))
    return sum(map(int, re.findall(rb"(?m)^summary: (\d+)", written))) or None


def _ending(status: int) -> str:
    return f"ended with status {status}" if status > 0 else f"got {signal.strsignal(-status)}"
