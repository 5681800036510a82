"""Compilers and workers that misbehave, or whose host dies."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import mlgoscope as ms
from tests.support import MLGOSCOPE
from tests.toolchain.projects import project, script

pytestmark = pytest.mark.usefixtures("clang")

NAMES = ["emitter.c", "constants.c", "layers.cpp", "pressure.c"]


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def logs(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.log")}


def stalling_clang(folder):
    """Stalls once, in pressure.c, having written its process's id to the file that is returned."""
    mark = folder / "stalled"
    text = f"""case "$*" in *pressure.c*interactive*)
        [ -e {mark} ] || {{ echo $$ > {mark}.new; mv {mark}.new {mark}; exec sleep 600; }};;
    esac; exec clang-22 "$@" """
    return script(folder / "clang", text), mark


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("policy", [None, "sample-inliner"])
def test_llvm_19_s_default_is_put_back(tmp_path, policy):
    old = script(
        tmp_path / "clang", f'exec {sys.executable} {Path(__file__).parent}/llvm19.py "$@"'
    )
    build = project(tmp_path / "tree")
    recording = ms.record(build, tmp_path / "19", policy, clang=old, jobs=1)
    ms.record(build, tmp_path / "22", policy, jobs=1)
    assert next(iter(recording.compiled.jobs.values())).clang.misplaces_default
    assert logs(tmp_path / "19") == logs(tmp_path / "22")


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_sigkill_leaves_no_compiler_and_the_run_resumes(tmp_path, jobs):
    clang, mark = stalling_clang(tmp_path)
    build = project(tmp_path / "tree", NAMES)
    command = [
        MLGOSCOPE,
        "record",
        "-p",
        build,
        "-o",
        tmp_path / "out",
        "--clang",
        clang,
        "-j",
        jobs,
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as host:
        wait_for(mark.exists)
        family = psutil.Process(host.pid).children(recursive=True)
        host.kill()
    assert int(mark.read_text()) in [process.pid for process in family]
    wait_for(lambda: all(map(has_ended, family)))
    assert "stopped before it finished" in ms.load_corpus(tmp_path / "out").warnings[0]
    assert ms.record(build, tmp_path / "out", clang=clang).resumed >= 2
    ms.record(build, tmp_path / "whole")
    assert logs(tmp_path / "out") == logs(tmp_path / "whole")


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_sigterm_leaves_nothing_behind(tmp_path, jobs):
    clang, mark = stalling_clang(tmp_path)
    build, scratch = project(tmp_path / "tree", NAMES), tmp_path / "scratch"
    scratch.mkdir()
    command = [MLGOSCOPE, "blame", "three-features", "-p", build, "--clang", clang, "-j", jobs]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, env=os.environ | {"TMPDIR": str(scratch)}
    ) as host:
        wait_for(mark.exists)
        assert list(scratch.iterdir())
        host.terminate()
        assert (host.stderr.read(), host.wait()) == (b"", 143)
    assert list(scratch.iterdir()) == []


def test_a_dask_cluster_gives_the_pool_s_corpus_even_when_a_worker_is_killed(tmp_path):
    from distributed import LocalCluster

    clang, mark = stalling_clang(tmp_path)
    build = project(tmp_path / "tree", NAMES)
    ms.record(build, tmp_path / "pool", "sample-inliner", jobs=2)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, ThreadPoolExecutor() as threads:
        spread = {"policy": "sample-inliner", "scheduler": cluster.scheduler_address}
        ms.record(build, tmp_path / "cluster", **spread)
        running = threads.submit(ms.record, build, tmp_path / "killed", clang=clang, **spread)
        wait_for(mark.exists)
        worker = psutil.Process(int(mark.read_text())).parent()
        assert worker.pid in [nanny.pid for nanny in cluster.workers.values()]
        worker.kill()
        running.result(120)
    assert logs(tmp_path / "pool") == logs(tmp_path / "cluster") == logs(tmp_path / "killed")
