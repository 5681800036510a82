"""The script that stands between mlgoscope and a user's command. `process_tree.py` starts it.

Linux hands it every orphan of the command's, so it can wait for them all, and kill them all, in
whichever group or session they are. It kills them once its standard input closes, which that does
even if mlgoscope gets SIGKILL.

Its first argument is a descriptor for two lines: the command's exit status, and then, when the
last process has ended, the CPU seconds of them all. The other arguments are the command.
"""

import ctypes
import os
import resource
import select
import signal
import subprocess
import sys
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.005


def _supervise(report: int, words: list[str]) -> None:
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)):
        sys.exit("This system cannot follow a command's processes.")
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        # With a session of its own, its `kill 0` does not reach us.
        command = subprocess.Popen(words, stdin=subprocess.DEVNULL, start_new_session=True)
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == command.pid and command.returncode is None:
                command.returncode = os.waitstatus_to_exitcode(status)
                os.write(report, f"{command.returncode}\n".encode())
            if not pid and select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
                break
    except ChildProcessError:  # No process is left.
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        os.write(report, f"{usage.ru_utime + usage.ru_stime}\n".encode())
    finally:
        _kill_descendants()


def _kill_descendants() -> None:
    """A generation at a time: the children of those that die become ours."""
    import psutil

    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while True:
        killed = []
        for child in psutil.Process().children():
            with suppress(PermissionError):  # Such as what `sudo` runs.
                os.kill(child.pid, signal.SIGKILL)
                killed.append(child.pid)
        if not killed:
            return
        for pid in killed:
            os.waitpid(pid, 0)


if __name__ == "__main__":
    _supervise(int(sys.argv[1]), sys.argv[2:])
