"""A library and two programs in C, and ways to configure and record them."""

import pytest

import mlgoscope as ms
from tests.support import written
from tests.toolchain.projects import configured, contents

SOURCES = {
    "steps.c": """int sink(int);
        static int step(int x) { return sink(x) * sink(x + 1) + sink(x + 2) / (sink(x) | 1); }
        int walk(int x) { return step(x) + step(x + 7) * step(x - 3); }""",
    "sink.c": "volatile int last; int sink(int x) { return last += x; }",
    "main.c": "int walk(int); int main(int count, char **words) { return walk(count); }",
    "tiny.c": "int main(void) { return 0; }",
}
LIBRARY_AND_PROGRAMS = """
    add_library(steps STATIC steps.c sink.c)
    add_executable(walker main.c)
    set_target_properties(walker PROPERTIES OUTPUT_NAME walk RUNTIME_OUTPUT_DIRECTORY bin)
    target_link_libraries(walker steps)
    add_executable(tiny tiny.c)"""
THIN_LTO = "-DCMAKE_C_FLAGS=-flto=thin", "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld"

both_generators = pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])


def cmake(tree, text, generator="Ninja", *options):
    written(tree / "CMakeLists.txt", f"cmake_minimum_required(VERSION 3.20)\nproject(p C)\n{text}")
    return configured(tree, tree / "build", generator, *options)


def recorded(build, policy="always-inline", **options):
    """The recording, having shown that making it wrote nothing to the user's tree."""
    before = contents(build.parent)
    logs = build.parents[1] / f"logs{len(list(build.parents[1].iterdir()))}"
    recording = ms.record(build, logs, policy, jobs=1, **options)
    assert contents(build.parent) == before
    return recording
