"""Blame on small builds. The real projects' figures are with those of `record`."""

import pytest

import mlgoscope as ms
from tests.support import refused
from tests.toolchain.projects import project

pytestmark = pytest.mark.usefixtures("clang")


def test_blame_over_a_project_with_cpp(tmp_path):
    blame = ms.blame("always-inline", project(tmp_path / "tree", ["emitter.c", "layers.cpp"]))
    assert blame.unattributed_bytes == 0 and blame.policy_bytes != blame.heuristic_bytes
    assert {part.module for part in blame.callees} == {"emitter.c", "layers.cpp"}
    assert not any(part.callee.startswith("_Z") for part in blame.callees)
    with refused("for the inliner only"):
        ms.blame("sample-eviction", tmp_path / "tree")


def test_a_cluster_blames_as_one_process_does(tmp_path, scheduler):
    build = project(tmp_path / "tree")
    spread = ms.blame("always-inline", build, scheduler=scheduler)
    assert spread.callees and spread.to_dict() == ms.blame("always-inline", build, jobs=1).to_dict()
