"""A user's command is timed, counted and stopped with all its processes."""

import signal
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest

from mlgoscope.core import limits
from mlgoscope.evaluation.commands import RunError, Site, rehearsed, timed
from mlgoscope.evaluation.instructions import CountError, instructions
from mlgoscope.evaluation.programs import Program
from tests.support import run, written

FORKER = """
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define IS(name) !strcmp(words[1], name)
void work(void);
int main(int count, char **words) {
  if (IS("ignoring")) signal(SIGCHLD, SIG_IGN);
  if (IS("nocldwait")) sigaction(SIGCHLD, &(struct sigaction){.sa_flags = SA_NOCLDWAIT}, 0);
  if (count > 2) work();
  if (IS("alone")) return 0;
  if (IS("exec")) return execl(words[0], words[0], "alone", "work", NULL);
  if (!(IS("raw") ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork())) {
    if (IS("daemon")) setsid();
    if (count > 2) work(); else while (clock() < CLOCKS_PER_SEC / 4);
  } else if (!(IS("orphan") || IS("daemon"))) {
    while (wait(0) > 0);
  }
}
"""
WORK = "void work(void) { for (volatile int i = 10000000; i; i--); }"
KILLS_ITS_CHILD = (
    "(: > {output}.began; while :; do :; done) &"
    " until [ -e {output}.began ]; do :; done; kill -s KILL $!"
)
ESCAPES = ["{} &", "timeout 200 {} &", "setsid {} &", "(setsid {} &);"]


@pytest.fixture(scope="module")
def forker(tmp_path_factory, clang):
    """With one argument, its child uses a quarter of a second. With two, each process works once.

    valgrind 3.19 cannot read its DWARF 5.
    """
    folder = tmp_path_factory.mktemp("forker")
    sources = written(folder / "forker.c", FORKER), written(folder / "work.c", WORK)
    run(clang, "-O1", "-gdwarf-5", *sources, "-o", folder / "forker")
    return folder / "forker"


@pytest.mark.parametrize(
    "command",
    ["{output} orphan", "{output} daemon", "{output} waiting &", "exec {output} waiting"],
)
def test_every_process_s_time_is_counted_once(forker, command):
    assert 0.25 <= rehearsed(command, Site(forker), 60).cpu < 0.45


@pytest.mark.parametrize("how", ["ignoring", "nocldwait"])
def test_time_that_the_system_discards_is_refused(forker, how):
    with pytest.raises(RunError, match="ignores SIGCHLD"):
        rehearsed(f"{{output}} {how}", Site(forker), 60)


def sleeper(escape):
    """Goes on once a process that sleeps has written its id to {output}."""
    sleep = """sh -c 'echo $$ > "$0.new"; mv "$0.new" "$0"; exec sleep 600' {output}"""
    return f"{escape.format(sleep)} until [ -e {{output}} ]; do sleep 0.01; done"


def test_what_stays_behind_is_refused_and_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "OUTLIVING_SECONDS", replace(limits.OUTLIVING_SECONDS, most=1))
    with pytest.raises(RunError, match="left sleep running"):
        rehearsed(sleeper("setsid {} &"), Site(tmp_path / "a pid"), 60)
    assert not psutil.pid_exists(int((tmp_path / "a pid").read_text()))


@pytest.mark.parametrize("escape", ESCAPES)
@pytest.mark.parametrize("ending", ["exit 3", "kill -s KILL 0"])
def test_a_command_that_fails_leaves_no_process(tmp_path, escape, ending):
    with pytest.raises(RunError, match=r"status 3|got Killed"):
        timed(f"{sleeper(escape)}; {ending}", Site(tmp_path / "pid"), 60)
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


@pytest.mark.usefixtures("new_python", "ctrl_c")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_survives_our_own_end(tmp_path, number):
    mark, deadline = tmp_path / "pid", time.monotonic() + 90
    script = (
        "import sys, pathlib; from mlgoscope.evaluation.commands import Site, timed;"
        " timed(sys.argv[1], Site(pathlib.Path(sys.argv[2])), 600)"
    )
    words = [sys.executable, "-c", script, f"{sleeper('timeout 200 {} &')}; wait", mark]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as host:
        while not mark.exists():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        host.send_signal(number)
    while psutil.pid_exists(int(mark.read_text())):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def counted(forker, tool):
    program, valgrind = Program("forker", {"forker": forker.read_bytes()}), tool("valgrind")
    return lambda command: instructions(valgrind, command, program)


@pytest.fixture(scope="module")
def one_work(counted):
    return counted("{output} alone work")


@pytest.mark.parametrize("how", ["waiting", "daemon", "exec"])
def test_two_processes_that_work_once_count_twice(counted, one_work, how):
    assert counted(f"{{output}} {how} work") / one_work == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("{output} raw work", "could not tell a child's count from its parent's"),
        (KILLS_ITS_CHILD, "ended before valgrind could write"),
        ("exit 5", "under valgrind the command ended with status 5"),
    ],
)
def test_a_count_that_would_be_wrong_gives_its_reason(counted, command, reason):
    with pytest.raises(CountError, match=reason):
        counted(command)
