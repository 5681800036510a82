"""The walkthrough's commands run, print what the page quotes, and tell a true story."""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path

from tests.product.walkthrough import steps, work_folder
from tests.support import run
from tests.toolchain.projects import llvm_size


def tuned_with_enough_minutes(step, folder, environment):
    """As the page says to on a slow machine: where it finds nothing, give it more minutes."""
    finished = step.run(folder, environment, (0, 1))
    for minutes in (1, 4):
        if finished.returncode:
            assert "Nothing measured smaller" in finished.stdout, finished.stderr
            longer = re.sub(r"--minutes \S+", f"--minutes {minutes}", step.commands)
            finished = replace(step, commands=longer).run(folder, environment, (0, 1))
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished


def test_the_walkthrough_is_true(clang, lld, tool, tmp_path):
    tool("cmake"), tool("llvm-config-22")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MLGOSCOPE_CLANG": clang}
    folder, done = work_folder(tmp_path), {}
    for title, step in steps().items():
        if title == "Tune":
            done[title] = tuned_with_enough_minutes(step, folder, environment)
        else:
            done[title] = step.run(folder, environment)
        assert not step.missing_from(done[title].stdout), done[title].stdout

    rows = re.findall(r"^ *(\S+) +calculator +(\d+) +(\d+) ", done["Evaluate"].stdout, re.M)
    (plain,) = {int(baseline) for _, baseline, _ in rows}
    sizes = {policy: int(size) for policy, _, size in rows}
    assert sizes["patched.tosa.mlir"] < plain < sizes["sample-inliner-next"]
    assert sizes["tuned"] < sizes["sample-inliner-next"]

    run(clang, "-Oz", *sorted(folder.glob("calculator/*.c")), "-o", folder / "plain")
    assert llvm_size(tool, folder / "calc") < llvm_size(tool, folder / "plain")
