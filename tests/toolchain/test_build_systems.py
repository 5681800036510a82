"""Builds that know their links, against the files that really building them gives."""

import json
import os

import pytest

import mlgoscope as ms
from tests.cli.test_commands import invoke
from tests.support import refused, run, written
from tests.toolchain.projects import script, sizes_of, stored_bytes
from tests.toolchain.small_project import (
    LIBRARY_AND_PROGRAMS,
    THIN_LTO,
    both_generators,
    cmake,
    recorded,
)
from tests.tuning.rounds import tune_for


def assert_plain_sizes_are_real(recording, build):
    run("cmake", "--build", build)
    plain = {name: sizes[0] for name, sizes in sizes_of(recording).items()}
    assert plain == {name: stored_bytes(build / name) for name in plain}


@both_generators
def test_libraries_in_a_chain_with_an_origin_a_map_and_custom_steps(tree, generator):
    mark = tree.parent / "flashed"
    text = f"""
        add_library(sink SHARED sink.c)
        set_target_properties(sink PROPERTIES VERSION 1.2.3 SOVERSION 1)
        add_library(steps SHARED steps.c)
        target_link_libraries(steps PRIVATE sink)
        target_link_options(steps PRIVATE -Wl,--version-script=../steps.map)
        add_executable(walker main.c)
        target_link_libraries(walker steps)
        set_target_properties(walker PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
        target_link_options(walker PRIVATE -Wl,-Map=walker.map
            "SHELL:-Xlinker -Map -Xlinker {tree}/w.map")
        add_custom_command(TARGET walker PRE_LINK COMMAND touch {mark})
        add_custom_command(TARGET walker POST_BUILD COMMAND clang-22 ../tiny.c -o {mark})
        add_custom_target(flash ALL COMMAND clang-22 -c ../tiny.c -o {mark}.o)"""
    written(tree / "steps.map", "V1 { global: walk; local: *; };")
    build = cmake(tree, text, generator)
    recording = recorded(build)
    assert sizes_of(recording).keys() == {"libsink.so.1.2.3", "libsteps.so", "walker"}
    assert len(recording.modules) == 3 and not list(tree.parent.glob("flashed*"))
    assert_plain_sizes_are_real(recording, build)
    assert sizes_of(recorded(build)) == sizes_of(recording)  # Built, with maps to overwrite.


@both_generators
def test_a_target_is_chosen_by_any_of_its_names(tree, generator):
    build = cmake(tree, LIBRARY_AND_PROGRAMS, generator, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    everything = sizes_of(recorded(build))
    assert everything.keys() == {"bin/walk", "tiny"}
    os.symlink(build / "compile_commands.json", tree / "compile_commands.json")  # noqa: PTH211
    for path, name in [
        (build, "walker"),
        (tree, "walk"),
        (build / "compile_commands.json", "bin/walk"),
    ]:
        chosen = ms.record(path, tree.parent / name, "always-inline", target=name, jobs=1)
        assert sizes_of(chosen) == {"bin/walk": everything["bin/walk"]}
        assert "tiny.c" not in set(chosen.sizes()["module"])
    assert recorded(build, target="steps").targets[0].kind == "static library"
    with refused("no target called tinny. Did you mean tiny"):
        recorded(build, target="tinny")


def test_a_static_library_that_nothing_links_is_one_image(tree):
    build = cmake(tree, "add_library(steps STATIC steps.c sink.c)")
    (target,) = recorded(build).targets
    run("cmake", "--build", build)
    flags = "--whole-archive", "-z", "norelro", "-e", "0"
    run("ld.lld-22", *flags, build / "libsteps.a", "-o", tree / "image")
    assert (target.name, target.heuristic_bytes) == ("libsteps.a", stored_bytes(tree / "image"))


def test_configurations_stay_apart(tree):
    configurations = "-DCMAKE_CONFIGURATION_TYPES=Release;MinSizeRel"
    build = cmake(tree, LIBRARY_AND_PROGRAMS, "Ninja Multi-Config", configurations)
    sizes = sizes_of(recorded(build, target="walker"))
    assert sizes.keys() == {"bin/Release/walk", "bin/MinSizeRel/walk"}
    for name, (plain, _) in sizes.items():
        run("cmake", "--build", build, "--config", name.split("/")[1])
        assert plain == stored_bytes(build / name)


def test_a_missing_generated_file_leaves_one_target_unmeasured(tree):
    text = """
        add_custom_command(OUTPUT table.c COMMAND cp ../sink.c table.c)
        add_executable(walker main.c steps.c table.c)
        add_executable(tiny tiny.c)"""
    build = cmake(tree, text)
    walker, tiny = recorded(build).targets
    assert walker.heuristic_bytes is None and "table.c" in walker.problem and tiny.heuristic_bytes
    words = "evaluate", "always-inline", "-p", build, "--fail-above", 1000
    assert "walker has no linked size" in invoke(*words, status=1).stderr
    run("cmake", "--build", build)
    invoke(*words)


def test_modules_that_do_not_count_are_linked_plainly(tree):
    build = cmake(tree, LIBRARY_AND_PROGRAMS)
    whole = sizes_of(recorded(build))["bin/walk"]
    assert sizes_of(recorded(build, only="steps.c"))["bin/walk"] == whole != (whole[0], whole[0])
    assert sizes_of(recorded(build, exclude="steps.c"))["bin/walk"] == (whole[0], whole[0])
    given = recorded(build, only="tiny.c", link="clang-22 {objects} -o {output}")
    assert list(sizes_of(given)) == ["linked"] and given.linked


def test_the_gate_judges_each_target_and_not_their_sum(tree):
    build = cmake(tree, LIBRARY_AND_PROGRAMS)
    (trial,) = ms.evaluate("always-inline", build, jobs=1).results
    between = (trial.percent + trial.targets[0].percent) / 2
    assert 0 < trial.percent < between
    words = "evaluate", "always-inline", "-p", build, "--fail-above", between
    assert "bin/walk is +" in invoke(*words, status=1).stderr
    invoke(*words, "--target", "tiny")


def test_a_full_flash_region_is_harm(tree):
    def firmware(length):
        written(
            tree / "flash.ld",
            f"MEMORY {{ ROM : ORIGIN = 0, LENGTH = {length} RAM : ORIGIN = 1M, LENGTH = 1K }}\n"
            "SECTIONS { .text : { *steps.o(.text*) *sink.o(.text*) } > ROM"
            " .bss : { *(.bss*) } > RAM /DISCARD/ : { *(.ARM.exidx*) } }",
        )
        return recorded(tree / "build")

    rules = """
rule cc
  command = clang-22 --target=thumbv7em-none-eabi -Oz -c $in -o $out
rule link
  command = ld.lld-22 -T ../flash.ld -e walk @"$out.rsp" -o $out && sign $out
  rspfile = $out.rsp
  rspfile_content = $in
build obj/steps.o: cc ../steps.c
build obj/sink.o: cc ../sink.c
build firmware.elf: link obj/steps.o obj/sink.o
build app: phony firmware.elf
"""
    written(tree / "build/toolchain.ninja", rules)
    written(tree / "build/build.ninja", "subninja toolchain.ninja\n")
    plain, grown = sizes_of(firmware(4096))["firmware.elf"]
    assert plain < grown and recorded(tree / "build", target="app").targets
    tight = firmware(plain)
    assert sizes_of(tight) == {"firmware.elf": (plain, None)}
    assert "firmware.elf does not link" in tight.harms[0] and "ROM" in tight.harms[0]


def test_a_link_is_never_given_to_a_shell(tree):
    mark = tree.parent / "ran"
    build = cmake(tree, "add_executable(tiny tiny.c)")
    manifest = (build / "CMakeFiles/rules.ninja").read_text()
    written(
        build / "CMakeFiles/rules.ninja",
        manifest.replace("$LINK_FLAGS", f"`{script(tree / 's', f'touch {mark}')}`"),
    )
    assert recorded(build).linked is None and not mark.exists()


@pytest.mark.parametrize("linker", ["-fuse-ld=lld", "-fuse-ld=bfd"])
def test_lto_stays_on(tree, linker):
    cache = f" -Wl,--thinlto-cache-dir={tree}/cache" if "lld" in linker else ""
    flags = "-DCMAKE_C_FLAGS=-flto=thin", f"-DCMAKE_EXE_LINKER_FLAGS={linker}{cache}"
    build = cmake(tree, LIBRARY_AND_PROGRAMS, "Ninja", *flags)
    recording = recorded(build, None)
    assert "linked-targets/bin/walk.log" in set(recording.corpus.to_frame()["module"])
    assert recording.linked.heuristic_bytes == recording.linked.policy_bytes
    assert_plain_sizes_are_real(recording, build)


def test_under_lto_blame_and_tune_go_by_the_real_link(tree):
    build = cmake(tree, LIBRARY_AND_PROGRAMS, "Ninja", *THIN_LTO)
    real = recorded(build).linked
    blame = ms.blame("always-inline", build, jobs=1)
    assert blame.linked == real and blame.callees[0].callee == "step"

    tuning = tune_for(1, build, tree.parent / "tuned", "always-inline", jobs=1)
    assert (tuning.heuristic_bytes, tuning.baseline_bytes) == (
        real.heuristic_bytes,
        real.policy_bytes,
    )
    assert (
        tuning.policy_bytes == recorded(build, tuning.model or "always-inline").linked.policy_bytes
    )


def test_lto_that_cannot_be_kept_does_not_pass_the_gate(tree):
    entry = {"directory": ".", "file": "steps.c", "command": "clang-22 -Oz -flto=thin -c steps.c"}
    words = "evaluate", "always-inline", "-p", written(tree / "db.json", json.dumps([entry]))
    invoke(*words)
    assert "without the build's LTO" in invoke(*words, "--fail-above", 1000, status=1).stderr


def test_blame_s_linked_parts_add_up_over_the_targets(tree):
    text = (
        LIBRARY_AND_PROGRAMS
        + "\nadd_executable(second main.c)\ntarget_link_libraries(second steps)"
    )
    blame = ms.blame("always-inline", cmake(tree, text), jobs=1)
    change = blame.linked.policy_bytes - blame.linked.heuristic_bytes
    assert sum(part.linked_bytes for part in blame.callees) == change > blame.callees[0].bytes
