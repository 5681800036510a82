"""The walkthrough's commands run, print what the page quotes, and tell a true story."""

import os
import re
import sys
from pathlib import Path

from tests.product.walkthrough import steps
from tests.support import run
from tests.toolchain.projects import llvm_size


def test_the_walkthrough_is_true(clang, lld, tool, tmp_path):
    tool("cmake"), tool("llvm-config-22")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MLGOSCOPE_CLANG": clang}
    done = {}
    for title, step in steps().items():
        # On a busy machine, tune's few seconds may pass before it finds anything.
        done[title] = step.run(tmp_path, environment, (0, 1) if title == "Tune" else (0,))
        assert not step.missing_from(done[title].stdout), done[title].stdout

    rows = re.findall(r"^ *(\S+) +calculator +(\d+) +(\d+) ", done["Evaluate"].stdout, re.M)
    (plain,) = {int(baseline) for _, baseline, _ in rows}
    sizes = {policy: int(size) for policy, _, size in rows}
    assert sizes["patched.tosa.mlir"] < plain < sizes["sample-inliner-next"]
    if done["Tune"].returncode == 0:
        assert sizes["tuned"] < sizes["sample-inliner-next"]
    else:
        assert "Nothing measured smaller" in done["Tune"].stdout and "tuned" not in sizes

    run(clang, "-Oz", *sorted(tmp_path.glob("calculator/*.c")), "-o", tmp_path / "plain")
    assert llvm_size(tool, tmp_path / "calc") < llvm_size(tool, tmp_path / "plain")
