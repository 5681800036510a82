"""The reported builds of several targets. Their right results were found without mlgoscope."""

import json
import shutil

import pytest

import mlgoscope as ms
from tests.cli.test_commands import as_json, invoke
from tests.support import run
from tests.toolchain.projects import configured, contents, sizes_of, stored_bytes

pytestmark = pytest.mark.usefixtures("clang", "lld")


@pytest.fixture
def cases(data, tmp_path, monkeypatch):
    """A copy that can be written to, so that a test can show that it was not."""
    folder = shutil.copytree(data / "cases/targets", tmp_path / "cases", copy_function=shutil.copy)
    run("chmod", "-R", "u+w", folder)
    monkeypatch.chdir(folder)
    before = contents(folder)
    yield folder
    assert contents(folder) == before


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_the_cmake_project(cases, tmp_path, generator):
    build = configured(cases / "project", tmp_path / "build", generator)
    before = contents(build)
    said = as_json("record", "-p", build, "-o", tmp_path / "logs", "--policy", "always-inline")
    assert contents(build) == before
    run("cmake", "--build", build, "--target", "lister")
    lister = stored_bytes(build / "lister")  # It stores the path of the build.
    assert {
        t["name"]: (t["kind"], t["heuristic_bytes"], t["policy_bytes"]) for t in said["targets"]
    } == {
        "libnames.so": ("shared library", 8733, 12733),
        "lister": ("program", lister, lister),
        "stepper": ("program", 2120, 2168),
        "steps_test": ("program", 2296, 2556),
    }
    assert said["linked"] == {"heuristic_bytes": 13149 + lister, "policy_bytes": 17457 + lister}


@pytest.mark.parametrize(
    ("name", "wanted", "modules"),
    [
        ("three-programs", [(131, 127), (132, 127), (132, 127)], 3),
        ("large-bss", [(308, 508)], 3),
        ("header-entries", [(857, 1133)], 2),
        ("empty-arguments", [(857, 1133)], 2),
        ("avr-gcc", [(354, 668)], 1),
        ("cxx-module", [(298, 274)], 2),
    ],
)
def test_a_bare_database(cases, tmp_path, name, wanted, modules):
    recording = ms.record(f"{name}.json", tmp_path / "logs", "always-inline", jobs=1)
    assert list(sizes_of(recording).values()) == wanted
    assert (len(recording.modules), recording.failures, recording.harms) == (modules, {}, [])
    assert "this was assumed" in str(recording)


def test_firmware_beside_a_host_tool_is_judged_by_itself(cases):
    words = "evaluate", "always-inline", "-p", "two-machines.json", "--fail-above", 0.5, "--json"
    result = invoke(*words, status=1)
    tool, firmware = json.loads(result.stdout)["results"][0]["targets"]
    assert (firmware["baseline_bytes"], firmware["policy_bytes"]) == (306, 508)
    assert tool["baseline_bytes"] == tool["policy_bytes"]
    assert f"{firmware['name']} is +66.01%" in result.stderr


def test_ram_stands_beside_the_size(cases, tmp_path):
    recording = ms.record("large-bss.json", tmp_path / "logs", "always-inline")
    assert recording.targets[0].after.ram == 153_600 and "153,600" in str(recording)


def test_flash_that_is_only_reserved_does_not_count(cases, tmp_path):
    link = "ld.lld-22 -T filler.ld -e a1 {objects} -o {output}"
    recording = ms.record("firmware.json", tmp_path / "logs", "always-inline", link=link)
    assert sizes_of(recording) == {"linked": (270, 462)}


def test_emcc_is_measured_as_webassembly(cases, tmp_path):
    recording = ms.record("emcc.json", tmp_path / "logs", keep_objects=True)
    assert (tmp_path / "logs/a.c.o").read_bytes().startswith(b"\0asm")
    assert recording.linked and "emcc" in str(recording)


@pytest.mark.parametrize(
    ("name", "policy", "cause"),
    [
        ("frame-limit", "always-inline", "one (1,416 bytes), two (1,432 bytes)"),
        (
            "needs-inlining",
            "never-inline.tosa.mlir",
            "needs-inlining.c:1:51: error: invalid operand",
        ),
        ("c99-inline", "never-inline.tosa.mlir", "scale is now undefined"),
    ],
)
def test_harm_is_the_headline_and_fails_every_command(cases, tmp_path, name, policy, cause):
    for words in (
        ["record", "--policy", policy, "-o", tmp_path / "logs"],
        ["evaluate", policy],
        ["blame", policy],
    ):
        result = invoke(*words, "-p", f"{name}.json", "-j", 1, status=1)
        headline = result.stdout.splitlines()[0]
        assert "breaks the build" in headline and cause in headline
        assert "left out" not in result.stderr


def test_a_call_out_of_ram_is_warned_of(cases, tmp_path):
    words = "record", "-p", "ram-code.json", "--policy"
    said = invoke(*words, "never-inline.tosa.mlir", "-o", tmp_path / "never").stderr
    assert "erase lies in .ram_code, and now calls out of that section, to put" in said
    assert "ram_code" not in invoke(*words, "always-inline", "-o", tmp_path / "always").stderr
