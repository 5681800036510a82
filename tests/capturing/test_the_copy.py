"""The scratch copy in which a command runs, and the end of its processes."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from mlgoscope.core import limits
from tests.capturing.projects import TELL, sizes_in, trial_of
from tests.support import MLGOSCOPE, refused, written
from tests.toolchain.projects import contents

LINGERING = (
    "sleep 100 & echo $! > {0}.new; setsid sleep 100 & echo $! $$ >> {0}.new; mv {0}.new {0}; wait"
)
"""Writes the numbers of three processes, of which one has left the process group."""


def survivors(numbers):
    found = [
        psutil.Process(n) for n in map(int, numbers.read_text().split()) if psutil.pid_exists(n)
    ]
    return [
        each for each in psutil.wait_procs(found, 5)[1] if each.status() != psutil.STATUS_ZOMBIE
    ]


def test_each_run_has_a_fresh_and_faithful_copy_at_one_path(project, tmp_path):
    notes = written(project / "docs/notes", "mine\n")
    os.utime(notes, ns=(0, 1_000_000_000_123_456_789))
    (project / "absolute").symlink_to(notes)
    (project / "relative").symlink_to("docs/notes")
    (project / "roundabout").symlink_to("../project/docs")
    (project / "outward").symlink_to(os.path.relpath(written(tmp_path / "far", "far\n"), project))
    (project / "dangling").symlink_to("nowhere")
    before, seen = contents(project), tmp_path / "seen"
    command = f"""set -e; {TELL}
        (pwd; date -r docs/notes +%s.%N
         echo 1 >> absolute; echo 2 >> relative; echo 3 >> roundabout/notes
         cat docs/notes outward) >> {seen}"""
    trial_of(project, command)
    copy = Path(seen.read_text().splitlines()[0])
    assert seen.read_text() == f"{copy}\n1000000000.123456789\nmine\n1\n2\n3\nfar\n" * 2
    assert contents(project) == before and not copy.exists()


def test_concurrent_runs_never_share_a_copy(project, tmp_path):
    def sizes(own, other):
        meeting = f"pwd > {tmp_path}/{own}; until [ -e {tmp_path}/{other} ]; do sleep 0.05; done"
        return sizes_in(trial_of(project, f"touch {own}; {meeting}; [ ! -e {other} ] && make"))

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(sizes, "ab", "ba")
    assert first == second and (tmp_path / "a").read_text() != (tmp_path / "b").read_text()


def test_a_folder_past_the_limit_is_refused_before_anything_runs(project, tmp_path):
    with (project / "huge").open("wb") as sparse:
        sparse.truncate(limits.COPY_BYTES.most + 1)
    with refused("limit"):
        trial_of(project, f"touch {tmp_path}/ran")
    assert not (tmp_path / "ran").exists()


def test_a_command_past_the_time_limit_is_stopped_with_all_that_it_began(
    project, tmp_path, monkeypatch
):
    monkeypatch.setattr(limits, "COMMAND_SECONDS", replace(limits.COMMAND_SECONDS, most=1))
    with refused("limit"):
        trial_of(project, LINGERING.format(tmp_path / "numbers"))
    assert not survivors(tmp_path / "numbers")


@pytest.mark.usefixtures("new_python", "ctrl_c")
def test_ctrl_c_stops_the_whole_tree_and_removes_the_copy(project, tmp_path):
    numbers = tmp_path / "numbers"
    command = f"pwd > {tmp_path}/copy; {LINGERING.format(numbers)}"
    words = [MLGOSCOPE, "evaluate", "always-inline", "-p", project, "--build-with", command]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        while not numbers.exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=30)[1]
    assert process.returncode == 130 and "Traceback" not in said
    assert not survivors(numbers) and not Path((tmp_path / "copy").read_text().strip()).exists()
