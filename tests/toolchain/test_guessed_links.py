"""Links that reading a build could get wrong, against the files that really building it gives."""

import json
import re
import shutil

import pytest

import mlgoscope as ms
from tests.cli.test_commands import invoke
from tests.support import refused, run, written
from tests.toolchain.projects import configured, script, sizes_of, stored_bytes
from tests.toolchain.small_project import (
    LIBRARY_AND_PROGRAMS,
    both_generators,
    cmake,
    recorded,
)

COPY = "add_custom_command(TARGET steps POST_BUILD COMMAND cp libsteps.a {})"
ROUNDABOUT = """
    add_library(steps STATIC steps.c sink.c)
    add_executable(direct main.c)
    target_link_libraries(direct steps)
    function(program name)
      add_executable(${name} main.c)
      add_dependencies(${name} steps)
      target_link_libraries(${name} ${ARGN})
    endfunction()
    add_custom_command(TARGET steps POST_BUILD
      COMMAND cp libsteps.a "a copy.a"
      COMMAND cp libsteps.a ../../far.a
      COMMAND ld.lld-22 -r --whole-archive libsteps.a -o merged.o
      COMMAND ${CMAKE_AR} rcT thin.a merged.o
      COMMAND ${CMAKE_AR} rc merged.a merged.o)
    file(WRITE ${CMAKE_BINARY_DIR}/group.ld "GROUP(libsteps.a)")
    program(grouped -Wl,group.ld)
    program(searched -Wl,--library-path=${CMAKE_BINARY_DIR} -lsteps)
    program(spaced -L. "-l:'a copy.a'")
    program(spaced_by_lld -fuse-ld=lld -L. "-l:'a copy.a'")
    program(far -Wl,../../far.a)
    program(thin -Wl,thin.a)
    program(merged -Wl,merged.a)"""


def problems(recording):
    return {each.name: each.problem for each in recording.targets if each.problem}


def test_the_reference_project(data, tree, tmp_path):
    source = shutil.copytree(data / "cases/real-builds/indirect", tmp_path / "source")
    build = configured(source, tmp_path / "build", "Ninja", "-DCMAKE_C_FLAGS_MINSIZEREL=-Oz")
    run("cmake", "--build", build)
    recording = ms.record(build, tmp_path / "logs", "always-inline", jobs=1)
    assert sizes_of(recording) == {
        "direct": (2160, 2230),
        "first_pass": (1705, 1775),
        "second_pass": (1705, 1775),
    } | dict.fromkeys(["copied", "merged", "launched"], (None, None))
    why = problems(recording)
    assert f"{build}/dist/libcopy.a" in why["copied"] and f"{build}/merged.o" in why["merged"]
    assert f"{source}/launch" in why["launched"]
    gate = "evaluate", "always-inline", "-p", build, "--target", "copied", "--fail-above", 1000
    said = invoke(*gate, status=1).stderr
    assert "libcopy.a" in said and "To measure copied" in said and "--build-with" in said


def test_every_way_round_to_the_builds_own_library_is_unmeasured(tree):
    build = cmake(tree, ROUNDABOUT)
    run("cmake", "--build", build)
    read = {
        "grouped": "libsteps.a",
        "searched": "libsteps.a",
        "spaced": "a copy.a",
        "spaced_by_lld": "a copy.a",
        "far": "far.a",
        "thin": "thin.a",
        "merged": "merged.a",
    }
    why = problems(recorded(build))
    assert why.keys() == read.keys() and all(read[name] in why[name] for name in read)
    run("cmake", "--build", build, "--target", "clean")  # The copies outlive the objects.
    assert "far.a" in problems(recorded(build, target="far"))["far"]


def test_a_copy_of_bitcode_is_unmeasured(tree):
    text = f"""
        add_library(steps STATIC steps.c sink.c)
        {COPY.format("libcopy.a")}
        add_executable(walker main.c)
        add_dependencies(walker steps)
        target_link_libraries(walker -fuse-ld=lld -L. -lcopy)"""
    build = cmake(tree, text, "Ninja", "-DCMAKE_C_FLAGS=-flto=thin")
    run("cmake", "--build", build)
    assert "libcopy.a" in problems(recorded(build))["walker"]


def test_meson_s_prelink_is_unmeasured(tree, tool):
    text = """project('p', 'c')
        steps = static_library('steps', 'steps.c', 'sink.c', prelink: true)
        executable('walker', 'main.c', link_with: steps)"""
    written(tree / "meson.build", text)
    run(tool("meson"), "setup", "--buildtype=minsize", tree / "build", tree)
    run("ninja", "-C", tree / "build")
    why = problems(recording := recorded(tree / "build"))
    assert list(sizes_of(recording)) == ["walker"] and "steps-prelink.o" in why["walker"]


def test_a_program_that_names_no_module_does_not_vanish(tree):
    text = """
        add_library(parts OBJECT main.c steps.c sink.c)
        add_custom_command(OUTPUT all.o COMMAND ld.lld-22 -r $<TARGET_OBJECTS:parts> -o all.o
            DEPENDS parts COMMAND_EXPAND_LISTS)
        add_executable(walker ${CMAKE_BINARY_DIR}/all.o)
        set_target_properties(walker PROPERTIES LINKER_LANGUAGE C)"""
    build = cmake(tree, text)
    assert sizes_of(recorded(build)) == {"walker": (None, None)}
    run("cmake", "--build", build)
    assert "all.o, which holds" in problems(recorded(build))["walker"]
    with refused("walker cannot be measured: its link names no module's object"):
        recorded(build, target="walker")


def test_other_peoples_libraries_stay_ordinary_inputs(tree):
    vendor = {
        "entry.c": "int walk(int); int main(void) { return walk(2); }",
        "default.c": "int sink(int x) { return x; }",
        "hook.c": "__attribute__((weak)) int hook(void) { return 0; }",
    }
    for name, text in vendor.items():
        run("clang-22", "-c", written(tree / "vendor" / name, text), cwd=tree / "vendor")
    run("ar", "rc", "libvendor.a", "entry.o", "default.o", "hook.o", cwd=tree / "vendor")
    written(tree / "hook.c", "int hook(void) { return 1; } int abs(int x) { return x; }")
    text = """
        add_executable(tested steps.c sink.c)
        target_link_libraries(tested -static ${CMAKE_SOURCE_DIR}/vendor/libvendor.a)
        add_executable(tiny tiny.c hook.c)"""
    build = cmake(tree, text)
    run("cmake", "--build", build)
    plain, decided = sizes_of(recorded(build))["tested"]
    assert stored_bytes(build / "tested") == plain < decided


@both_generators
def test_a_wrapper_script_as_the_compiler_is_named(tree, generator):
    wrapper = script(tree / "compile.sh", 'exec clang-22 "$@"')
    text = "add_library(steps SHARED steps.c sink.c)\nadd_executable(tiny tiny.c)"
    recording = recorded(cmake(tree, text, generator, f"-DCMAKE_C_COMPILER={wrapper}"))
    why = problems(recording)
    assert why.keys() == sizes_of(recording).keys() == {"libsteps.so", "tiny"}
    assert all("compile.sh" in each for each in why.values())


@both_generators
def test_only_a_real_source_on_the_link_line_is_an_obstacle(tree, generator):
    text = """
        add_executable(walker main.c steps.c)
        target_link_libraries(walker ${CMAKE_SOURCE_DIR}/sink.c)
        add_executable(tiny tiny.c)
        set_target_properties(tiny PROPERTIES C_LINKER_LAUNCHER "env;A=1;nice;-n;1")"""
    (folder := tree / "json.cpp").mkdir()
    build = cmake(tree, text, generator, f"-DCMAKE_C_FLAGS=-isystem {folder} -B {folder}")
    recording = recorded(build)
    run("cmake", "--build", build)
    sizes = {"walker": (None, None), "tiny": (stored_bytes(build / "tiny"),) * 2}
    assert sizes_of(recording) == sizes and "sink.c" in problems(recording)["walker"]


def test_a_given_link_has_the_databases_order_and_names_what_it_lacks(tree):
    names = ["tiny.c", "steps.c", "sink.c"]
    entries = [{"directory": ".", "file": n, "command": f"clang-22 -Oz -c {n}"} for n in names]
    database = written(tree / "compile_commands.json", json.dumps(entries))
    seen = tree.parent / "seen"
    link = script(tree.parent / "link", f'echo "$@" >{seen}; exec clang-22 "$@"')
    options = {"link": f"{link} {{objects}} -o {{output}}", "exclude": "steps.c"}
    recording = ms.record(database, tree.parent / "logs", **options)
    assert [word.split("/")[-1] for word in seen.read_text().split()[:2]] == [
        "tiny.c.o",
        "sink.c.o",
    ]
    assert any("leave out: steps.c" in warning for warning in recording.warnings)


@pytest.mark.parametrize("compiler", ["clang-22", "gcc"])
def test_our_plain_size_is_held_against_the_real_file(tree, tool, compiler):
    build = cmake(tree, LIBRARY_AND_PROGRAMS, "Ninja", f"-DCMAKE_C_COMPILER={tool(compiler)}")
    assert recorded(build, target="walker").targets[0].built_bytes is None
    run("cmake", "--build", build)
    real, gate = stored_bytes(build / "bin/walk"), ("--target", "walker", "--fail-above", 1000)
    said = invoke("evaluate", "always-inline", "-p", build, *gate)
    differs = compiler == "gcc"
    assert (f"bin/walk has {real:,} bytes as your build made it" in said.stderr) == differs
    assert ("Both sides are clang's" in said.stdout.splitlines()[0]) == differs
    assert recorded(build, target="walker").targets[0].built_bytes == real
    written(tree / "sink.c", "int sink(int x) { return x; }")
    assert recorded(build, target="walker").targets[0].built_bytes is None


def test_with_no_target_measured_there_is_no_percentage(tree):
    build = cmake(tree, "add_executable(walker main.c steps.c)")  # It lacks sink.c.
    evaluation = ms.evaluate("always-inline", build, jobs=1)
    assert evaluation.results[0].percent is None and evaluation.totals()["percent"].isna().all()
    assert evaluation.verdict.startswith("No target could be measured")
    assert not re.search(r"[-+][\d.]+%", f"{evaluation}{recorded(build)}")
    assert ms.plots.evaluation(evaluation).data[0].text == ("unmeasured",)


def test_fat_objects_keep_each_kind_of_link(tree):
    kinds = {
        "native": "-fno-lto",
        "native_by_lld": "-fuse-ld=lld -fno-fat-lto-objects",
        "optimised": "-fuse-ld=lld",
    }
    text = "add_library(steps STATIC steps.c sink.c main.c)\nfile(TOUCH empty.c)"
    for name, flags in kinds.items():
        text += f"\nadd_executable({name} empty.c)\ntarget_link_libraries({name} steps {flags})"
    fat = "-DCMAKE_C_FLAGS=-flto=thin -ffat-lto-objects"
    build = cmake(tree, text, "Ninja", fat)
    run("cmake", "--build", build)
    real = {name: stored_bytes(build / name) for name in kinds}
    mixed = recorded(build, None)
    assert sizes_of(mixed) == {name: (size, size) for name, size in real.items()}
    assert real["optimised"] != real["native_by_lld"]
    assert [m for m in mixed.sizes()["module"] if "linked" in m] == ["linked-targets/optimised"]
    native = recorded(cmake(tree, text.rsplit("\n", 2)[0]))
    plain, decided = sizes_of(native)["native"]
    assert real["native"] == plain < decided and not native.to_dict()["lto"]
    assert "step" in str(native.diff("steps.c.log"))
