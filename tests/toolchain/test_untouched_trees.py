"""Measuring a build writes nothing in its folders, and still gives the build's own objects."""

import json
import shlex
import shutil
import tempfile

import pytest

import mlgoscope as ms
from mlgoscope.toolchain.build.mirror import Mirror
from tests.support import MLGOSCOPE, refused, run, written
from tests.toolchain.projects import (
    bare_database,
    configured,
    contents,
    script,
    sizes_of,
    stored_bytes,
)

MAIN = """#include "main.h"
    #include "../shared/once.h"
    const char *file = __FILE__, *header = HEADER;
    int main(int count, char **words) { return step(count) + step(count + once.value); }"""
HEADER = """#pragma once
    #include <once.h>
    #define HEADER __FILE__
    static int step(int x) { return x * x / (x | 1); }"""
# No list can have this flag, which only the script below knows.
UNKNOWN = "-freport=old.txt -freport=notes/old.txt -freport=notes/new.txt -freport=linked/new.txt"
REPORTING = """for word; do
      shift
      case $word in
        -freport=*) echo new >"${word#*=}" && echo new >main.rpt || exit 1;;
        *) set -- "$@" "$word";;
      esac
    done
    exec clang-22 "$@"\
"""


@pytest.fixture(autouse=True)
def tools(tool, clang, lld):
    return [tool(name) for name in ("cmake", "ninja", "make", "meson", "as")]


@pytest.fixture
def tree(tmp_path):
    written(tmp_path / "tree/src/main.c", MAIN)
    written(tmp_path / "tree/src/main.h", HEADER)
    written(tmp_path / "tree/shared/once.h", "#pragma once\nstruct { int value; } once;")
    (tmp_path / "tree/build/notes").mkdir(parents=True)
    (tmp_path / "tree/build/linked").symlink_to(tmp_path / "tree/shared")
    return tmp_path / "tree"


def writing_flags(tree):
    return (
        f"-I{tree}/shared -fno-integrated-as -Wa,-adhln=main.lst -Wa,--noexecstack,-al={tree}/a.lst"
        f" -gen-cdb-fragment-path {tree}/fragments -ftime-report -mllvm -info-output-file={tree}/t"
    )


def recorded(tree, build, **options):
    """The recording, having shown that making it left the tree as it was."""
    before = contents(tree)
    logs = tempfile.mkdtemp(dir=tree.parent)
    recording = ms.record(build, logs, jobs=1, keep_objects=True, **options)
    assert contents(tree) == before
    return recording, next(tree.parent.glob(f"{logs.rpartition('/')[2]}/**/main.c.o"))


def with_a_log_of_another_ninja(folder):
    """Every Ninja deletes logs of these versions once it loads them."""
    written(folder / ".ninja_log", "# ninja log v1\n")
    written(folder / ".ninja_deps", b"# ninjadeps\n\1\0\0\0")


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_built_cmake_tree(tree, generator):
    text = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(app src/main.c)"
    compiler = script(tree.parent / "bin/clang", REPORTING)
    text += f"\ntarget_compile_options(app PRIVATE {writing_flags(tree)})"
    text += f"\ntarget_compile_options(app PRIVATE {UNKNOWN})"
    timed = f"-fuse-ld=lld -flto -Wl,-mllvm,-time-passes -Wl,-mllvm=-info-output-file={tree}/t"
    text += f"\ntarget_link_options(app PRIVATE {UNKNOWN} {timed})"
    text += "\ntarget_compile_options(app PRIVATE -flto)"
    written(tree / "CMakeLists.txt", text)
    build = configured(tree, tree / "build", generator, f"-DCMAKE_C_COMPILER={compiler}")
    run("cmake", "--build", build)
    (build / "notes/new.txt").unlink()
    with_a_log_of_another_ninja(build)
    assert sizes_of(recorded(tree, build)[0])["app"][0] == stored_bytes(build / "app")


def test_a_built_meson_tree(tree, monkeypatch):
    monkeypatch.setenv("CC", "clang-22")
    flags = shlex.split(writing_flags(tree))
    text = (
        f"project('p', 'c')\nalias_target('all2', executable('app', 'src/main.c', c_args: {flags}))"
    )
    written(tree / "meson.build", text)
    run("meson", "setup", "--buildtype=minsize", tree / "out", tree)
    run("ninja", "-C", tree / "out")
    with_a_log_of_another_ninja(tree / "out")
    recording, kept = recorded(tree, tree / "out")
    assert sizes_of(recording)["app"][0] == stored_bytes(tree / "out/app")
    assert kept.read_bytes() == (tree / "out/app.p/src_main.c.o").read_bytes()


def test_ninja_s_logs_in_a_folder_of_their_own(tree):
    rules = f"""builddir = {tree}/logs
rule cc
  command = clang-22 -Oz -I../shared -c $in -o $out
rule link
  command = clang-22 $builddir/main.o -o $out
build $builddir/main.o: cc ../src/main.c
build app: link $builddir/main.o
build all: phony app
"""
    written(tree / "build/build.ninja", rules)
    run("ninja", "-C", tree / "build")
    with_a_log_of_another_ninja(tree / "logs")
    recording, _ = recorded(tree, tree / "build", target="all")
    assert sizes_of(recording)["app"][0] == stored_bytes(tree / "build/app")


@pytest.mark.parametrize("is_database", [True, False])
@pytest.mark.parametrize(
    "flags",
    [
        "-g --coverage",
        "-g -gsplit-dwarf -fprofile-arcs -fprofile-dir=counts",
        "-g -ffile-prefix-map={tree}=/top -fprofile-instr-generate -fcoverage-mapping",
    ],
)
def test_a_command_s_unknown_outputs_land_in_scratch(tree, monkeypatch, flags, is_database):
    build, compiler = tree / "build", script(tree.parent / "bin/clang", REPORTING)
    monkeypatch.chdir(build)
    flags = f"-Oz {flags.format(tree=tree)} {UNKNOWN} -I{tree}/shared"
    words = [compiler, *flags.split(), "-c", "../src/main.c", "-o", "../build/notes/main.o"]
    run(*words)
    (build / "notes/new.txt").unlink()
    entry = {"directory": ".", "file": "../src/main.c", "arguments": words}
    database = written(build / "compile_commands.json", json.dumps([entry]))
    _, kept = recorded(tree, database if is_database else words)
    assert kept.read_bytes() == (build / "notes/main.o").read_bytes()


def test_a_config_file_s_outputs_land_in_scratch(tree, monkeypatch):
    monkeypatch.chdir(tree / "src")
    written(tree / "src/own.cfg", "-fno-integrated-as -Wa,-al=../build/notes/old.txt")
    written(tree / "build/notes/old.txt", "old")
    recorded(tree, ["clang-22", "-Oz", "--config=./own.cfg", "-I../shared", "-c", "main.c"])


def test_a_cached_interface_outlives_the_mirror_that_it_was_compiled_in(tree, new_python):
    compile_ = "clang++-22 -std=c++20 -Oz -fstack-clash-protection -c"
    build = bare_database(
        tree / "modules",
        [f"{compile_} a.cppm", f"{compile_} b.cpp"],
        a_cppm="export module a; export template<class T> T next(T x) { return x + 1; }",
        b_cpp="import a; int main(int count, char **) { return next(count); }",
    )
    for policy in ("always-inline", "three-features"):
        run(MLGOSCOPE, "evaluate", policy, "-p", build, "-j", 1)


def test_a_mirror_that_is_used_again_shows_the_folder_as_it_now_is(tree):
    mirror, build = Mirror(tree.parent / "mirror"), tree / "build"
    written(build / "old.txt", "old")
    written(build / "gone.h", "")
    folder = mirror.guard_anew(build, UNKNOWN.split(), "main.c")
    for name in ("old.txt", "stray", "notes/stray", "linked/stray"):
        written(folder / name, "stray")
    (build / "gone.h").rename(build / "notes/come.h")
    written(build / "new.h", "")
    assert mirror.guard_anew(build, [], "main.c") == folder
    assert {path.name for path in folder.iterdir()} == {"old.txt", "new.h", "notes", "linked"}
    assert (folder / "old.txt").read_text() == "old"
    assert {path.name for path in folder.glob("*/*")} == {"come.h", "once.h"}


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_makefiles_build_says_so(tree, relocate):
    text = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(app src/main.c)"
    written(tree / "CMakeLists.txt", text)
    relocate(configured(tree, tree / "first", "Unix Makefiles"), tree / "second")
    with refused("second was moved or copied from .*first, .* Configure it again"):
        ms.record(tree / "second", tree.parent / "logs")
