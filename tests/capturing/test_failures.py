"""Commands that fail, or that leave something which no policy reached."""

import json

import pytest

from tests.capturing.projects import ONE_STEP, TELL, evaluate, sizes_in, trial_of
from tests.support import refused, run, written
from tests.toolchain.projects import configured, contents


def test_a_plain_build_that_fails_shows_the_end_of_its_output(project):
    result = evaluate(
        project, "seq 100000 105000; make; echo no libfoo | tr a-z A-Z; exit 3", status=2
    )
    assert "NO LIBFOO" in result.stderr and "100001" not in result.stderr
    assert not result.stdout and "breaks" not in result.stderr


def test_a_build_that_fails_only_under_the_policy_is_broken_at_that_step(project):
    written(project / "check.mk", f"checked:\n\t{TELL.replace('$CC', '$(CC)')}\n\t./tell\n")
    result = evaluate(project, "make -f check.mk", status=1)
    assert "always-inline breaks the build" in result.stdout
    assert "check.mk:3: checked" in result.output


def test_a_link_that_fails_only_under_the_policy_is_named(project):
    text = """void absent(void); volatile int port;
        void guard(int x) {
            port += port * port * port * port;
            if (__builtin_constant_p(x)) absent();
        }
        int main(void) { guard(1); }"""
    written(project / "guarded.c", text)
    trial = trial_of(project, "$CC -Oz -c guarded.c && $CC guarded.o -o guarded")
    assert "absent" in " ".join(trial.harms)


def test_a_tree_that_is_built_already(project):
    run("make", "CC=clang-22", cwd=project)
    assert "already" in evaluate(project, "make", status=2).stderr


def test_a_compiler_that_is_named_by_its_absolute_path(project, clang):
    assert "absolute path" in evaluate(project, f"make CC={clang}", status=2).stderr


def test_an_old_object_of_the_projects_own_leaves_its_target_unmeasured(project):
    run("make", "CC=clang-22", "steps.o", cwd=project)
    command = f"make && {TELL}"
    result = evaluate(project, command, "--json", "--fail-above", 1000, status=1)
    targets = {each["name"]: each for each in json.loads(result.stdout)["results"][0]["targets"]}
    assert targets["walk"]["baseline_bytes"] is None and "steps.o" in targets["walk"]["problem"]
    assert targets["tell"]["baseline_bytes"]
    assert "--build-with" not in result.stderr


@pytest.mark.parametrize("linked", ["steps.o", "libsteps.a"])
def test_so_does_one_from_a_compiler_that_was_not_seen(project, clang, linked):
    command = (
        f"make CC={clang} steps.o && ar rc libsteps.a steps.o && $CC -Oz main.c sink.c {linked}"
    )
    (target,) = trial_of(project, command).targets
    assert target.baseline_bytes is None and linked in target.problem


def test_a_vendors_object_is_named_and_its_target_is_measured(project):
    run("clang-22", "-Oz", "-c", "sink.c", "-o", "vendor.o", cwd=project)
    (project / "sink.c").unlink()
    result = evaluate(project, ONE_STEP.format("$CC").replace("sink.c", "vendor.o"), "--json")
    (target,) = json.loads(result.stdout)["results"][0]["targets"]
    assert target["baseline_bytes"] < target["policy_bytes"] and "vendor.o" in result.stdout


@pytest.mark.parametrize("system", ["Ninja", "Unix Makefiles", "Meson"])
def test_a_folder_that_was_configured_in_place_is_refused_before_anything_runs(
    project, tmp_path, tool, system
):
    tool("cmake"), tool("ninja")
    if system == "Meson":
        written(project / "meson.build", "project('p')")
        run(tool("meson"), "setup", project / "build", project)
    else:
        written(project / "CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)")
        configured(project, project / "build", system)
    before, tool = contents(project), "make" if system == "Unix Makefiles" else "ninja"
    with refused("configured"):
        sizes_in(trial_of(project, f"touch {tmp_path}/ran && {tool} -C build"))
    assert not (tmp_path / "ran").exists() and contents(project) == before
