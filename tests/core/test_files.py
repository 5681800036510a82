import subprocess
import sys

import pytest

from mlgoscope.core.files import SIGNATURE, write_texts, written_whole
from tests.support import refused, written


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = written(tmp_path / "result", "old")
    with pytest.raises(KeyboardInterrupt), written_whole(path) as scratch:
        scratch.write_text("ha")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_only_our_own_files_are_replaced(tmp_path):
    write_texts(tmp_path, {"ours": f"{SIGNATURE} once"})
    write_texts(tmp_path, {"ours": f"{SIGNATURE} twice"})
    written(tmp_path / "theirs", "a week's work")
    with refused("theirs exists"):
        write_texts(tmp_path, {"ours": f"{SIGNATURE} thrice", "theirs": SIGNATURE})
    assert (tmp_path / "theirs").read_text() == "a week's work"
    assert (tmp_path / "ours").read_text().endswith("twice")


def test_a_killed_run_s_file_is_removed_and_a_live_one_s_is_not(tmp_path):
    script = """
import pathlib, sys
from mlgoscope.core.files import written_whole
with written_whole(pathlib.Path(sys.argv[1])) as scratch:
    scratch.write_text("whole")
    print(flush=True)
    input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", script, tmp_path / "killed"], **pipes) as killed,
        subprocess.Popen([sys.executable, "-c", script, tmp_path / "live"], **pipes) as live,
    ):
        assert killed.stdout.readline() and live.stdout.readline()
        killed.kill()
        killed.wait()
        write_texts(tmp_path, {"later": "whole"})
        live.communicate(b"\n")
    assert {f.name: f.read_text() for f in tmp_path.iterdir()} == {
        "later": "whole",
        "live": "whole",
    }
