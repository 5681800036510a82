"""The dashboard and the walkthrough start from a wheel and from a git URL."""

import os
import re
import shutil
import site
import sys

import pytest

from tests.browser.driver import Visitor, serving
from tests.product.walkthrough import steps, work_folder
from tests.support import ROOT, run, written


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_with_its_samples(profile, tool, tmp_path, monkeypatch, origin):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # It may lead to the checkout.
    tree = tmp_path / "tree"
    shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(".venv", ".git", ".*_cache"))
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path / "dist", tree)
        (requirement,) = tmp_path.glob("dist/*.whl")
    else:
        for words in ("init", "add .", "-c user.name=test -c user.email=test@invalid commit -m."):
            run(tool("git"), *words.split(), cwd=tree)
        requirement = f"git+{tree.as_uri()}"

    # The new environment borrows the dependencies, but not the link to the checkout.
    home = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    (packages,) = home.glob("lib/*/site-packages")
    written(packages / "borrowed.pth", site.getsitepackages()[0])
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(home / "bin/python", "-m", "pip", *install, requirement)
    shutil.rmtree(tree)

    where = run(home / "bin/python", "-c", "import mlgoscope; print(mlgoscope.__file__)")
    assert where.startswith(str(home))
    with serving(command=(home / "bin/mlgoscope", "app"), cwd=tmp_path) as (url, _):
        visitor = Visitor(profile, url).open("Lowering")
        assert visitor.page.locator(".line").count()
        assert visitor.go("Corpus").metric("Rows") == "8,586"
        visitor.close()
    run(home / "bin/mlgoscope", "export", "a=three-features", "-o", "exported", cwd=tmp_path)
    if origin == "git":
        _begin_the_walkthrough(home, tool, work_folder(tmp_path))


def _begin_the_walkthrough(home, tool, folder):
    """With no LLVM on PATH. The first step needs no compiler, and the second finds ziglang's."""
    for name in ("cp", "sh"):
        (home / "bin" / name).symlink_to(tool(name))
    environment = os.environ | {"PATH": str(home / "bin")}
    first, second, *_ = steps().values()
    assert not first.missing_from(first.run(folder, environment).stdout)
    measured = second.run(folder, environment).stdout
    assert "ziglang" in measured and re.search(r"^Linked: .*\(\+[1-9]", measured, re.M)
