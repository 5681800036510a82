"""Searches on the commands that were captured, in a project that generates a header."""

import pytest

import mlgoscope as ms
from tests.capturing.by_hand import always_inlining_clang, both_by_hand
from tests.capturing.projects import sizes_in, trial_of, walker
from tests.support import run
from tests.toolchain.projects import bare_database, contents, sizes_of


def with_more_calls(folder):
    """Rules are found only in enough rows, and among calls that differ."""
    calls = " + ".join(f"step(x + {n}) * twice(sink({n}))" for n in range(12))
    with (walker(folder) / "steps.c").open("a") as source:
        source.write("\nstatic int twice(int x) { return 2 * x; }")
        source.write(f"\nint march(int x) {{ return {calls}; }}")
    return folder


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = with_more_calls(tmp_path_factory.mktemp("searching") / "project")
    before = contents(folder)
    yield folder
    assert contents(folder) == before


@pytest.fixture(scope="module")
def real(project):
    compiler = always_inlining_clang(project.parent)
    return both_by_hand(project, project.parent / "copy", "make", ["walk"], CC=compiler)


@pytest.fixture(scope="module")
def recording(project):
    return ms.record(project, project.parent / "logs", "always-inline", build_with="make")


def test_blame_finds_the_callee_and_its_remedy_has_a_real_size(project, real):
    eager = ms.patch("three-features", rules="if cost_estimate > -100000 then 1")
    blame = ms.blame(eager, project, build_with="make")
    assert sizes_of(blame) == real
    assert [(each.module, each.callee) for each in blame.callees] == [("steps.c", "step")]
    assert "not confirmed" in str(blame)
    best = blame.proposals[0]
    mended = ms.patch(eager, rules=best.rule)
    assert best.policy_bytes == trial_of(project, "make", mended).policy_bytes < real["walk"][1]


def test_distilled_rules_have_the_size_of_a_real_run(project, recording, real):
    result = ms.distill("always-inline", recording.corpus, builds=[project], build_with="make")
    assert result.sizes.network_bytes == result.sizes.rules_bytes == real["walk"][1]


def test_a_decision_is_reversed_as_in_a_build_that_is_read(project, recording, tmp_path):
    read = with_more_calls(tmp_path / "read")
    run("make", "stride.h", cwd=read)
    bare_database(read, [f"clang-22 -Oz -c {name}.c" for name in ("main", "steps", "sink")])
    link = "clang-22 -Oz {objects} -o {output}"
    other = ms.record(read, tmp_path / "logs", "always-inline", link=link)
    assert recording.override("steps.c", 0) == other.override("steps.c", 0) != 0


def test_the_code_of_a_module(recording):
    assert "step" in str(recording.diff("steps.c")) and not recording.diff("sink.c")
    assert "step" in str(recording.diff("steps.c", observation=0, form="ir"))


def test_the_plain_run_is_not_kept_between_calls(project, tmp_path):
    """The command reads a file that nothing tells of."""
    sizes = []
    for level in ("-Oz", "-O0"):
        (tmp_path / "level").write_text(level)
        sizes.append(sizes_in(trial_of(project, f"make CFLAGS=$(cat {tmp_path}/level)")))
    assert sizes[0]["walk"][0] != sizes[1]["walk"][0]
