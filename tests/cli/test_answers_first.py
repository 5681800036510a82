"""What `record` and `evaluate` print for people."""

import pytest

from tests.cli.test_commands import invoke
from tests.support import run, written
from tests.toolchain.projects import configured, stored_bytes
from tests.toolchain.small_project import SOURCES

PROJECT = """cmake_minimum_required(VERSION 3.20)
    project(p C)
    configure_file(src/sink.c made.c COPYONLY)
    add_executable(walker src/main.c src/steps.c made.c)"""


@pytest.fixture(scope="module")
def build(tmp_path_factory, tool, clang):
    """It lies outside its project, whose sources are all in one subfolder."""
    tool("cmake"), tool("ninja")
    source = tmp_path_factory.mktemp("project")
    for name, text in SOURCES.items():
        written(source / "src" / name, text)
    written(source / "CMakeLists.txt", PROJECT)
    folder = configured(source, tmp_path_factory.mktemp("elsewhere") / "build")
    run("cmake", "--build", folder)
    return folder


def test_record_opens_with_the_answer_and_warns_last(build, tmp_path):
    words = "record", "-p", build, "-o", tmp_path, "--policy", "always-inline", "--exclude", "none"
    said = invoke(*words, "-j", 1).output.splitlines()
    assert said[0].startswith("always-inline makes the program") and "larger" in said[0]
    assert said[0].endswith(f"not {stored_bytes(build / 'walker'):,}")
    assert said[-1].startswith("Warning:")
    logs = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.log"))
    assert logs == ["build/made.c.log", "src/main.c.log", "src/steps.c.log"]


def test_no_section_is_empty(build, tmp_path):
    options = "-p", build, "--only", "main.c", "-j", 1
    recorded = invoke("record", "-o", tmp_path, "--policy", "always-inline", *options).stdout
    assert recorded.startswith("always-inline leaves the program at")
    for said in (recorded, invoke("evaluate", "always-inline", *options).stdout):
        assert "(none)" not in said and "most:" not in said and "first:" not in said
