"""A fingerprint is made in one process and checked in another."""

import sys

from tests.support import run, written

FINGERPRINT = """
from pathlib import Path
from sys import argv
from mlgoscope.recording.fingerprints import Snapshot
from mlgoscope.toolchain.driver import Driver
from mlgoscope.toolchain.build.modules import Module

root = Path(argv[1])
headers = sorted(root.glob("*/*.h"))
flags = ("-I.", *(f"-I{header.parent.name}" for header in headers))
module = Module("a.c", root, "cc", flags, "a.c")
print(Snapshot().reading(None, module, Driver(), list(map(str, headers))).fingerprint)
"""


def test_nested_include_folders_give_every_process_the_same(tmp_path, monkeypatch):
    for number in range(30):
        written(tmp_path / f"part{number}/header.h", "")
    found = set()
    for seed in "123":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        found.add(run(sys.executable, "-c", FINGERPRINT, tmp_path))
    assert len(found) == 1
