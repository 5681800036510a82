"""`evaluate --run`, on programs that can tell whether one call was inlined."""

import math
import time

import psutil
import pytest

import mlgoscope as ms
from mlgoscope.evaluation import run_times
from mlgoscope.evaluation.commands import RunError, Site, timed
from mlgoscope.evaluation.run_times import interval_of
from tests.support import refused, run, written
from tests.toolchain.projects import bare_database, configured, contents

PROBE = """
int is_known(int x) { return __builtin_constant_p(x); }
int was_inlined(void) { return is_known(1); }
"""
LINK = "clang-22 {objects} -o {output}"


def never(features):
    return 0


@pytest.fixture(autouse=True)
def few_pairs(monkeypatch):
    monkeypatch.setattr(run_times, "_MOST_PAIRS", 4)


@pytest.fixture
def without_counting(monkeypatch):
    monkeypatch.setattr(run_times, "_LONGEST_COUNTED", 0)


def program(folder, body):
    main = f"int was_inlined(void);\nint main(void) {{ {body} }}"
    commands = ["clang-22 -Oz -c main.c", "clang-22 -Oz -c probe.c"]
    return bare_database(folder, commands, main_c=main, probe_c=PROBE)


def test_the_interval_is_student_s():
    """For three degrees of freedom, tables give 5.841 at 99%."""
    found = interval_of([0.1, 0.2, 0.3, 0.2])
    margin = 5.841 * math.sqrt(0.02 / 3) / 2
    wanted = [100 * (math.exp(0.2 + side * margin) - 1) for side in (0, -1, 1)]
    assert [found.percent, found.low, found.high] == pytest.approx(wanted, abs=0.01)
    assert str(found).startswith("no measurable difference")
    assert str(interval_of([0.2, 0.21, 0.19])).startswith("+22.1% CPU time")


def test_a_command_that_hangs_is_stopped_with_its_children(tmp_path):
    with pytest.raises(RunError, match="was stopped"):
        timed("sleep 600 & echo $! > {output}; wait", Site(tmp_path / "a pid"), 0.5)
    pid = int((tmp_path / "a pid").read_text())
    for _ in range(300):
        if not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
            return
        time.sleep(0.1)
    pytest.fail("its child is still running")


def test_more_work_shows_in_the_instructions(tmp_path, clang, tool):
    tool("valgrind")
    loop = "for (volatile int i = was_inlined() ? 5000000 : 10000000; i; i--); return 0;"
    build = program(tmp_path, loop)
    evaluation = ms.evaluate([never, "three-features"], build, run="{output}", link=LINK)
    slower, same = (each["run"] for each in evaluation.to_dict()["results"])
    assert slower["ok"] and slower["low"] < slower["percent"] < slower["high"]
    assert slower["instructions_percent"] == pytest.approx(100, abs=5)
    assert [same[key] for key in ("ok", "percent", "low", "high")] == [True, 0, 0, 0]
    assert "the programs are identical" in str(evaluation) and not evaluation.objections(None)


def test_a_count_that_valgrind_cannot_give_is_explained(tmp_path, clang, tool):
    tool("valgrind")
    build = program(tmp_path, "return was_inlined() > 1;")
    evaluation = ms.evaluate(
        never, build, run='{output}; [ -z "$VALGRIND_LAUNCHER$LD_PRELOAD" ]', link=LINK
    )
    reason = "under valgrind the command ended with status 1"
    assert evaluation.to_dict()["results"][0]["run"]["instructions_problem"] == reason
    assert f"no instruction count: {reason}" in str(evaluation)
    assert not evaluation.objections(None)


@pytest.mark.parametrize("flags", [[], ["-flto=thin"]])
def test_a_failure_under_a_policy_alone_fails_the_verdict(
    tmp_path, clang, lld, flags, without_counting
):
    build = program(tmp_path, "return was_inlined() ? 0 : 3;")
    link = f"{LINK} -fuse-ld=lld {' '.join(flags)}"
    evaluation = ms.evaluate(never, build, run="{output}", link=link, flags=flags)
    assert evaluation.verdict == "never breaks the program: the command ended with status 3"
    assert evaluation.objections(None) and not evaluation.results[0].run.ok


def test_a_hang_under_a_policy_fails_the_verdict(tmp_path, clang, monkeypatch):
    monkeypatch.setattr(run_times, "_LEAST_PATIENCE", 2)
    build = program(tmp_path, "int pause(void); return was_inlined() ? 0 : pause();")
    assert "was stopped" in ms.evaluate(never, build, run="{output}", link=LINK).verdict


def test_what_cannot_be_run_is_refused(tmp_path, clang):
    build = program(tmp_path, "return 0;")
    with refused("must hold {output}"):
        ms.evaluate(never, build, run="./a.out", link=LINK)
    with refused("--link"):
        ms.evaluate(never, build, run="{output}")
    with refused("on the plain build it ended with status 4: no input"):
        ms.evaluate(never, build, run="{output}; echo no input >&2; exit 4", link=LINK)


@pytest.mark.parametrize("library", ["VERSION 1.2 SOVERSION 1", "NO_SONAME ON"])
def test_the_program_gets_the_policy_s_libraries_and_not_the_build_s(
    tmp_path, clang, tool, library, monkeypatch
):
    tool("ninja")
    source = program(tmp_path / "source", "return was_inlined() ? 0 : 3;").parent
    written(
        source / "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(p C)\n"
        "add_library(probe SHARED probe.c)\n"
        "target_compile_options(probe PRIVATE -Oz -fno-semantic-interposition)\n"
        f"set_target_properties(probe PROPERTIES {library})\n"
        "foreach(name one two)\nadd_executable(${name} main.c)\n"
        "target_link_libraries(${name} probe)\nendforeach()\n",
    )
    build = configured(source, tmp_path / "build")
    run("ninja", "-C", build)
    before = contents(build)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build))
    with refused("has one, two. Choose one with --target"):
        ms.evaluate(never, build, run="{output}")
    assert "status 3" in ms.evaluate(never, build, run="{output}", target="one").verdict
    assert contents(build) == before
