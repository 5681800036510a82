"""Every clang that a command starts asks the policy."""

import numpy as np
import pytest

import mlgoscope as ms
from tests.capturing.by_hand import always_inlining_clang, both_by_hand, first_slot_clang
from tests.capturing.projects import ONE_STEP, evaluate, sizes_in, trial_of, walker
from tests.support import written
from tests.toolchain.projects import SOURCES, sizes_of


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("by-hand")
    compiler = always_inlining_clang(folder)
    return both_by_hand(walker(folder / "project"), folder / "copy", "make", ["walk"], CC=compiler)


@pytest.mark.parametrize(
    "command",
    ["make -j3", "make CC=clang", "make CC='$(CXX) --driver-mode=gcc'", ONE_STEP.format("cc")],
    ids=["in parallel", "by PATH", "by CXX", "compiling and linking at once"],
)
def test_however_it_is_started(project, real, command):
    assert sizes_in(trial_of(project, command)) == real


def test_gcc_becomes_clang_and_the_result_says_so(project, real):
    said = evaluate(project, "make CC=gcc").stdout
    assert all(f"{size:,}" in said for size in real["walk"])
    assert "gcc" in said and "clang" in said


def test_the_heuristic_as_a_policy_gives_the_plain_bytes(project, tmp_path, real):
    asked = []

    def heuristic(call):
        asked.append(call)
        return call["inlining_default"]

    trial = trial_of(project, f"make && cksum walk >> {tmp_path}/sums", heuristic)
    plain, decided = (tmp_path / "sums").read_text().splitlines()
    assert asked and plain == decided
    assert sizes_in(trial) == {"walk": (real["walk"][0],) * 2}


def test_each_policy_has_a_run_of_its_own_and_all_share_the_plain_one(project, tmp_path, real):
    command = f"make && echo >> {tmp_path}/runs"
    both = ms.evaluate(["always-inline", lambda call: 0], project, build_with=command)
    always, never = map(sizes_in, both.results)
    assert always == real != never and (tmp_path / "runs").read_text() == "\n" * 3


@pytest.mark.parametrize("command", ["make CC='ccache clang'", "PATH=/usr/lib/ccache:$PATH make"])
def test_no_compiler_cache_serves_one_side_the_others_objects(
    project, tmp_path, real, tool, monkeypatch, command
):
    tool("ccache")
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    assert sizes_in(trial_of(project, command)) == real


def test_a_link_with_thinlto_asks_too(project, tmp_path):
    command = "make CFLAGS='-Oz -flto=thin' LDFLAGS=-fuse-ld=lld"
    compiler = always_inlining_clang(tmp_path)
    real = both_by_hand(project, tmp_path / "copy", command, ["walk"], CC=compiler)
    recording = ms.record(project, tmp_path / "logs", "always-inline", build_with=command)
    assert sizes_of(recording) == real
    assert recording.rows > 3  # Before the link there are only the three calls of `step`.


def test_an_eviction_policy(tmp_path):
    folder = written(tmp_path / "project/pressure.c", (SOURCES / "pressure.c").read_bytes()).parent
    command = "$CC -O2 -fPIC -c pressure.c && clang-22 -shared pressure.o -o pressure.so"
    compiler = first_slot_clang(tmp_path)
    real = both_by_hand(folder, tmp_path / "copy", command, ["pressure.so"], CC=compiler)
    trial = trial_of(folder, command, lambda slots: np.argmax(slots["mask"]), advisor="eviction")
    assert sizes_in(trial) == real and trial.spill_cost.percent > 0
