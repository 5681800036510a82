"""A run that fails because a source describes an earlier link, which is no verdict on a policy."""

import shutil

import pytest

from mlgoscope.toolchain.build.generated import generated_from_a_target
from tests.cli.test_commands import invoke
from tests.support import run, written
from tests.toolchain.projects import configured
from tests.toolchain.small_project import both_generators, cmake

# Only where `is_known` is inlined does the compiler know its argument, and the program fail.
TELL = """volatile int port;
    int is_known(int x) { port += port * port * port * port; return __builtin_constant_p(x); }
    int main(void) { return is_known(1); }"""
GENERATORS = """
    add_executable(first tiny.c)
    add_library(steps STATIC steps.c sink.c)
    add_custom_command(OUTPUT depends.c COMMAND touch depends.c DEPENDS first)
    add_custom_command(OUTPUT names.c names.h COMMAND dump --of=$<TARGET_FILE:first>)
    add_custom_command(OUTPUT "an image" COMMAND dump DEPENDS first)
    add_custom_command(OUTPUT "second hand.c" COMMAND dump DEPENDS "an image")
    add_custom_command(TARGET first POST_BUILD BYPRODUCTS after.h COMMAND dump first after.h)
    add_custom_command(OUTPUT copied.c COMMAND cp ../sink.c copied.c DEPENDS sink.c)
    add_executable(second main.c depends.c names.c "second hand.c" copied.c)
    target_link_libraries(second steps)"""


def running(build, target, *more, status):
    words = "always-inline", "-p", build, "--target", target, "--run", "{output}", *more
    return invoke("evaluate", *words, status=status)


@both_generators
def test_every_way_from_a_target_to_a_source(tree, generator):
    build = cmake(tree, GENERATORS, generator)
    for name in ("depends.c", "names.c", "names.h", "second hand.c", "after.h"):
        found = generated_from_a_target(build, [str(tree / "main.c"), str(build / name)])
        assert found == f"{name} is generated from first"
    assert not generated_from_a_target(build, [str(tree / "sink.c"), str(build / "copied.c")])


@both_generators
def test_a_table_of_an_earlier_links_addresses_is_no_verdict(data, tree, tmp_path, generator):
    source = shutil.copytree(data / "cases/real-builds/indirect", tmp_path / "source")
    build = configured(source, tmp_path / "build", generator, "-DCMAKE_C_FLAGS_MINSIZEREL=-Oz")
    run("cmake", "--build", build, "--target", "second_pass")
    result = running(build, "second_pass", status=2)
    (message,) = result.stderr.splitlines()
    assert "table.c is generated from first_pass" in message and "--build-with" in message
    assert "breaks" not in message and not result.stdout
    against = running(build, "second_pass", "--baseline", "always-inline", status=2)
    assert "table.c is generated from first_pass" in against.stderr


def test_so_is_a_header_made_from_a_target(tree):
    written(tree / "tell.c", f'#include "size.h"\n{TELL}')
    text = """
        add_executable(first tiny.c)
        add_custom_command(OUTPUT size.h COMMAND touch size.h DEPENDS first)
        add_executable(tell tell.c size.h)
        target_include_directories(tell PRIVATE build)"""
    build = cmake(tree, text, "Ninja", "-DCMAKE_C_FLAGS_MINSIZEREL=-Oz")
    run("cmake", "--build", build)
    assert "size.h is generated from first" in running(build, "tell", status=2).stderr


@both_generators
def test_a_failure_with_a_source_that_no_target_made_is_still_a_verdict(tree, generator):
    written(tree / "tell.in", TELL)
    text = """
        add_library(steps STATIC steps.c sink.c)
        add_custom_command(OUTPUT tell.c COMMAND cp ../tell.in tell.c DEPENDS tell.in)
        add_executable(tell tell.c)
        target_link_libraries(tell steps)"""
    build = cmake(tree, text, generator, "-DCMAKE_C_FLAGS_MINSIZEREL=-Oz")
    run("cmake", "--build", build)
    assert "always-inline breaks the program" in running(build, "tell", status=1).stdout


@pytest.mark.parametrize("held", ["Makefile", "Cargo.toml"])
def test_a_folder_that_cannot_be_read_points_to_its_own_command(tmp_path, held):
    written(tmp_path / held, "")
    assert "--build-with" in invoke("evaluate", "always-inline", "-p", tmp_path, status=2).stderr
