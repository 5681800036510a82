"""Builds that rename, rewrite or hide what they make."""

import pytest

import mlgoscope as ms
from mlgoscope.toolchain.capturing.shims import Shims
from tests.capturing.by_hand import always_inlining_clang, both_by_hand
from tests.capturing.projects import sizes_in, trial_of
from tests.support import run, written
from tests.toolchain.projects import script

HEADER = "echo '#define STRIDE 7' > stride.h"


@pytest.fixture
def by_hand(project, tmp_path):
    deciding = always_inlining_clang(tmp_path / "deciding")
    return lambda command, *names: both_by_hand(
        project, tmp_path / "by hand", command, names, CC=deciding
    )


def test_programs_that_were_all_linked_as_a_out(project, by_hand):
    command = f"""{HEADER} && $CC -Oz main.c steps.c sink.c && strip a.out && mv a.out one
        $CC -Oz probe.c tell.c && mv a.out two"""
    expected = by_hand(command, "one", "two")
    assert sizes_in(trial_of(project, command)) == expected
    blamed = ms.blame("always-inline", project, build_with=command)
    growths = [decided - plain for plain, decided in expected.values()]
    assert sorted(blamed.to_frame()["linked_bytes"]) == sorted(growths)


def test_a_copy_of_a_program_that_was_linked_twice_is_no_second_target(project):
    command = "make && $CC main.o steps.o sink.o -s -o walk && cp walk copy"
    assert list(sizes_in(trial_of(project, command))) == ["walk"]


def test_objects_of_one_command_that_are_then_stripped_and_renamed(project, by_hand):
    command = f"""{HEADER} && $CC -Oz -c main.c steps.c sink.c && strip -x steps.o
        objcopy --prefix-alloc-sections=.own sink.o && $CC main.o steps.o sink.o -o walk"""
    assert sizes_in(trial_of(project, command)) == by_hand(command, "walk")


def test_a_clang_of_any_name_asks_and_keeps_its_own_flags(project, tmp_path, by_hand, monkeypatch):
    command = f"{HEADER} && $CC {{}} main.c steps.c sink.c -o walk"
    expected = by_hand(command.format("-Oz"), "walk")
    monkeypatch.setenv("CC", script(tmp_path / "my-clang", 'exec clang-22 -Oz "$@"'))
    assert sizes_in(trial_of(project, command.format(""))) == expected


def test_a_script_that_clang_replaces_is_named(project, tmp_path, monkeypatch):
    wrapper = script(tmp_path / "gcc", 'exec clang-22 -DLOST "$@"')
    monkeypatch.setenv("CC", wrapper)
    with pytest.warns(UserWarning, match=f"in place of a script.*{wrapper}"):
        trial_of(project, "make")


def test_a_source_that_a_cross_gcc_compiles_as_it_links_is_named(project, tool):
    tool("arm-none-eabi-gcc")
    gcc = "arm-none-eabi-gcc -Os -mcpu=cortex-m3"
    link = f"{gcc} -nostdlib -e main -o image main.c"
    with pytest.raises(ms.MlgoscopeError, match=r"compiles main\.c.* as it links image"):
        trial_of(project, f"{HEADER} && {link} steps.c sink.c")
    with pytest.warns(UserWarning, match=r"compiles main\.c as it links image"):
        trial = trial_of(project, f"{HEADER} && {gcc} -c steps.c sink.c && {link} steps.o sink.o")
    assert sizes_in(trial) == {"image": (None, None)}


def test_a_crate_that_is_only_a_library_is_told_what_to_build(tmp_path, tool):
    tool("cargo")
    written(tmp_path / "Cargo.toml", '[package]\nname = "alone"\nversion = "0.1.0"')
    written(tmp_path / "src/lib.rs", "pub fn twice(x: u8) -> u8 { x + x }")
    with pytest.raises(ms.MlgoscopeError, match="only Rust libraries"):
        trial_of(tmp_path, "cargo build --offline --release")


def test_a_script_that_is_slow_to_leave_one_order_reads_nothing_of_the_next(tmp_path):
    shims, rest = Shims(tmp_path / "shims"), []

    def handle(call):
        with call.running(["true"]) as running:
            running.wait()
        with (call.scratch / "order").open("rb", buffering=0) as order:
            order.read()
            call.finish()
            rest.append(order.read())

    with shims.serving(handle) as errors:
        run("sh", "-c", "cc", env=shims.environment)
    assert (rest, errors) == ([b""], [])
