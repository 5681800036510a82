"""The walkthrough's commands run, print what the page quotes, and tell a true story."""

import os
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from tests.product.walkthrough import steps, work_folder
from tests.support import run
from tests.toolchain.projects import llvm_size
from tests.tuning.rounds import AMPLE_MINUTES


def for_three_rounds(step):
    """The same command, but what it finds does not depend on the clock."""
    program = "from mlgoscope.cli.main import main; from mlgoscope.tuning.search import Search"
    words = shlex.join([sys.executable, "-c", f"{program}; Search.most_rounds = 3; main()"])
    commands = re.sub(r"--minutes \S+", f"--minutes {AMPLE_MINUTES}", step.commands)
    return replace(step, commands=commands.replace("mlgoscope", words, 1))


def test_the_walkthrough_is_true(clang, lld, tool, tmp_path):
    tool("cmake"), tool("llvm-config-22")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MLGOSCOPE_CLANG": clang}
    folder, done = work_folder(tmp_path), {}
    for title, step in steps().items():
        done[title] = (for_three_rounds(step) if title == "Tune" else step).run(folder, environment)
        assert not step.missing_from(done[title].stdout), done[title].stdout

    table = done["Evaluate"].stdout.replace(",", "")
    rows = re.findall(r"^ *(\S+) +calculator +(\d+) +(\d+) ", table, re.M)
    (plain,) = {int(baseline) for _, baseline, _ in rows}
    sizes = {policy: int(size) for policy, _, size in rows}
    assert sizes["patched.tosa.mlir"] < plain < sizes["sample-inliner-next"]
    assert sizes["tuned"] < sizes["sample-inliner-next"]

    run(clang, "-Oz", *sorted(folder.glob("calculator/*.c")), "-o", folder / "plain")
    assert llvm_size(tool, folder / "calc") < llvm_size(tool, folder / "plain")
