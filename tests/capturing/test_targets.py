"""Which of the files that a command leaves are measured, and how they are run."""

import pytest

import mlgoscope as ms
from tests.capturing.projects import TELL, evaluate, sizes_in, trial_of
from tests.support import refused
from tests.toolchain.projects import sizes_of, stored_bytes

WITH_A_LIBRARY = (
    "$CC -Oz -fPIC -fno-semantic-interposition -shared probe.c -o libprobe.so"
    ' && $CC -Oz tell.c -L. -lprobe -Wl,-rpath,"$PWD" -o tell'
)


@pytest.fixture(autouse=True)
def few_runs(monkeypatch):
    monkeypatch.setattr("mlgoscope.evaluation.run_times._MOST_PAIRS", 3)
    monkeypatch.setattr("mlgoscope.evaluation.run_times._LONGEST_COUNTED", 0)


def test_probes_and_strays_are_neither_targets_nor_modules(project, tmp_path):
    command = """set -e
        $CC --version; $CC -print-search-dirs; $CC -E sink.c
        echo 'int x;' | $CC -xc -c - -o /dev/null
        echo 'int main(void) { return 0; }' > conftest.c; $CC conftest.c -o conftest; ./conftest
        echo 'no C' > conftest.c; $CC -c conftest.c || rm conftest*
        $CC -Oz -c probe.c
        make"""
    recording = ms.record(project, tmp_path / "logs", "always-inline", build_with=command)
    assert list(sizes_of(recording)) == ["walk"] and not recording.failures
    assert sorted(recording.sizes()["module"]) == ["main.c", "sink.c", "steps.c"]
    assert recording.rows == 3


def test_any_file_that_is_left_can_be_the_target(project, tmp_path, tool):
    command = f"""make && {tool("llvm-strip-22")} walk -o small
        {tool("llvm-objcopy-22")} -O binary -j .text walk walk.bin
        mkdir {tmp_path}/plain && side=plain || side=decided
        mkdir -p {tmp_path}/$side && cp small walk.bin {tmp_path}/$side"""
    trial = trial_of(project, command, target=["small", "walk.bin"])
    sides = tmp_path / "plain", tmp_path / "decided"
    assert sizes_in(trial) == {
        "small": tuple(stored_bytes(side / "small") for side in sides),
        "walk.bin": tuple((side / "walk.bin").stat().st_size for side in sides),
    }
    assert all(each.percent > 0 for each in trial.targets)


def test_a_target_that_is_not_left_is_refused(project):
    with refused("wlak"):
        trial_of(project, "make", target="wlak")


def test_each_side_runs_with_its_own_tree_and_nothing_is_rebuilt(project, tmp_path):
    """The program finds its library by the tree's whole path."""
    command = f"{WITH_A_LIBRARY} && pwd >> {tmp_path}/builds"
    trial = trial_of(project, command, run=f"./tell; echo $? $PWD >> {tmp_path}/runs")
    copy, again = (tmp_path / "builds").read_text().splitlines()
    assert trial.run.ok and copy == again
    assert set((tmp_path / "runs").read_text().splitlines()) == {f"0 {copy}", f"1 {copy}"}


@pytest.mark.parametrize(("command", "run"), [(WITH_A_LIBRARY, "./tell"), (TELL, "{output}")])
def test_a_projects_own_test_judges_the_policy(project, command, run):
    said = evaluate(project, command, "--run", run, status=1).stdout
    assert "always-inline breaks the program" in said


def test_a_test_that_fails_on_the_plain_build_judges_nothing(project):
    assert "plain build" in evaluate(project, TELL, "--run", "false", status=2).stderr
