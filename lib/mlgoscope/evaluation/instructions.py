"""Count the instructions that a command executes in all its processes, with valgrind."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.evaluation.commands import RunError, timed
from mlgoscope.evaluation.programs import Program
from mlgoscope.toolchain.binaries.formats import without_debug_info

# A child inherits its parent's count, and a new program drops it. So before either, callgrind
# writes the count so far to a file, and starts again from zero.
_FORKS = ("fork", "vfork", "clone")
_OPTIONS = (
    "--tool=callgrind",
    "--trace-children=yes",
    "--vgdb=no",
    *(f"--dump-before={function}" for function in (*_FORKS, "execve")),
)
_TOTAL = re.compile(r"(?m)^totals: (\d+)")
_TRIGGER = re.compile(r"(?m)^desc: Trigger: --dump-before=(\w+)")
_COMPLAINT = re.compile(r"(?im)^(?:==\d+== )?((?:valgrind|vex [^:]*): +\S.*)")


class CountError(MlgoscopeError):
    """There is no count that can be trusted. The message says why."""


def instructions(valgrind: str, command: str, program: Program) -> int:
    # valgrind gives up on DWARF that is newer than itself.
    files = {name: without_debug_info(content) for name, content in program.files.items()}
    with replace(program, files=files).placed() as site, tempfile.TemporaryDirectory() as counts:
        outputs = [f"--callgrind-out-file={counts}/%p.out", f"--log-file={counts}/%p.log"]
        try:
            timed(command, site, limits.RUN_SECONDS.most, [valgrind, *_OPTIONS, *outputs])
        except RunError as error:
            said = _COMPLAINT.findall(_text(Path(counts), "*.log"))[:1]
            raise CountError("; ".join([f"under valgrind the command {error}", *said])) from None
        return _total(Path(counts))


def _total(counts: Path) -> int:
    processes = len(list(counts.glob("*.log")))
    at_exits, on_the_way = _text(counts, "*.out"), _text(counts, "*.out.*")
    if not processes or len(_TOTAL.findall(at_exits)) < processes:
        raise CountError("a process ended before valgrind could write its count")
    if sum(function in _FORKS for function in _TRIGGER.findall(on_the_way)) < processes - 1:
        raise CountError("valgrind could not tell a child's count from its parent's")
    return sum(map(int, _TOTAL.findall(at_exits + on_the_way)))


def _text(folder: Path, pattern: str) -> str:
    return "".join(path.read_text(errors="replace") for path in sorted(folder.glob(pattern)))
