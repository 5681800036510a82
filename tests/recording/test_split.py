"""Where the bytes went, held against llvm-size's rows of files that were built without us."""

import json
import shutil
from types import SimpleNamespace

import pytest

import mlgoscope as ms
from mlgoscope import plots
from mlgoscope.corpus.recording_format import SectionSize, Size
from mlgoscope.recording.split import Split
from mlgoscope.recording.target_change import TargetChange
from tests.cli.test_commands import as_json, invoke
from tests.support import run, written
from tests.toolchain.projects import SOURCES, configured, project, script

RESERVED = (".bss", ".relro_padding")


def loaded_rows(tool, path):
    rows = [line.split() for line in run(tool("llvm-size-22"), "-A", path).splitlines()[2:]]
    sections = [row for row in rows if len(row) == 3]
    return {
        name: int(size)
        for name, size, at in sections
        if int(at) and int(size) and name not in RESERVED
    }


@pytest.fixture
def program(tmp_path, clang, lld):
    """A C++ program's folder. Its link keeps each file that it makes, to be measured apart."""
    folder = tmp_path / "program"
    database = project(folder, ["layers.cpp"], "clang++-22")
    kept = tmp_path / "kept"
    kept.mkdir()
    link = script(
        tmp_path / "link",
        f'clang++-22 -shared -fuse-ld=lld "$2" -o "$1" && cp "$1" {kept}/$(ls {kept} | wc -l)',
    )
    return database, f"{link} {{output}} {{objects}}", kept


def test_the_split_and_the_sections_are_those_of_llvm_size(program, tool, tmp_path):
    database, link, kept = program
    folder = tmp_path / "logs"
    recording = ms.record(database, folder, "always-inline", link=link, flags=["-fPIC"])
    files = sorted(kept.iterdir())[0], sorted(kept.iterdir())[-1]
    before, after = (loaded_rows(tool, path) for path in files)

    (target,) = recording.to_dict()["targets"]
    assert json.loads((folder / "manifest.json").read_text())["targets"] == [target]
    for side, rows, path in zip(
        ("heuristic_bytes", "policy_bytes"), (before, after), files, strict=True
    ):
        sections = {each["name"]: each[side] for each in target["sections"]}
        assert sections == dict.fromkeys(before | after, 0) | rows
        assert sum(sections.values()) == target[side]
        assert target["file"][side] == path.stat().st_size

    def change(*names):
        return sum(after.get(name, 0) - before.get(name, 0) for name in names)

    code, data = change(".text", ".init", ".fini", ".plt"), change(".rodata", ".data")
    unwinding = change(".eh_frame", ".eh_frame_hdr", ".gcc_except_table")
    rest = change(*before | after) - code - unwinding - data
    assert code and unwinding and rest
    wanted = {"code": code, "unwinding": unwinding, "data": data, "other": rest}
    assert recording.split.bytes == wanted
    assert f"code {code:+,}, unwind and exception tables {unwinding:+,}," in str(recording)
    assert "Code in" not in str(recording)
    table = recording.split.to_frame().set_index("section")
    assert table["change"].to_dict() == {name: change(name) for name in before | after}
    assert [bar.x for bar in plots.split(recording.split).data] == [(n,) for n in wanted.values()]


def test_every_result_gives_the_same_split(tmp_path, clang, lld):
    database = project(tmp_path / "project", ["emitter.c"])
    split = ms.record(database, tmp_path / "logs", "always-inline").split
    blame, report = ms.blame("always-inline", database, budget=0), tmp_path / "report.html"
    evaluated = invoke("evaluate", "always-inline", "-p", database, "-o", report).stdout
    rules = ms.distill("always-inline", "sample-inliner-logs", builds=database)
    assert rules.to_dict()["sizes"]["targets"] == blame.to_dict()["targets"]
    for said in (str(blame), str(rules), evaluated, report.read_text()):
        assert split.sentence in said and split.on_disk in said
    assert '"name":"unwind and exception tables"' in report.read_text()

    against = "--baseline", "always-inline"
    (result,) = as_json("evaluate", "three-features", "-p", database, *against)["results"]
    (target,) = result["targets"]
    sections = {each["name"]: each["baseline_bytes"] for each in target["sections"]}
    assert sections == split.to_frame().set_index("section")["policy_bytes"].to_dict()
    assert set(target["file"]) == {"baseline_bytes", "policy_bytes"}


def test_code_in_ram_is_seen_to_grow(data, tmp_path, clang, lld):
    source = shutil.copytree(data / "cases/real-builds/firmware", tmp_path / "firmware")
    build = configured(source, tmp_path / "build", "Ninja", "-DCMAKE_C_FLAGS_MINSIZEREL=-Oz")
    recording = ms.record(build, tmp_path / "logs", data / "cases/targets/never-inline.tosa.mlir")
    table = recording.split.to_frame().set_index(["target", "section"])
    for name, grown in (("placed", 36), ("numbered", 34)):
        row = table.loc[name, ".iram0.text"]
        assert (row["baseline_bytes"], row["policy_bytes"]) == (16, grown)
        assert f"Code in {name}: .iram0.text 16 to {grown} bytes" in str(recording)


def test_a_file_in_no_known_format_is_one_section(tmp_path, clang, lld, tool):
    folder = tmp_path / "source"
    written(folder / "emitter.c", (SOURCES / "emitter.c").read_text())
    command = (
        "clang-22 -Oz -c emitter.c && clang-22 -nostdlib -static -fuse-ld=lld emitter.o"
        " -o flash.bin -Wl,--oformat=binary,--unresolved-symbols=ignore-all"
    )
    recording = ms.record(folder, tmp_path / "logs", "always-inline", build_with=command)
    run("sh", "-c", f"cd {folder} && {command}")
    length = (folder / "flash.bin").stat().st_size
    (target,) = recording.to_dict()["targets"]
    (section,) = target["sections"]
    assert section["heuristic_bytes"] == target["file"]["heuristic_bytes"] == length
    assert section["policy_bytes"] == target["policy_bytes"] != length
    assert "The rest has all of flash.bin" in str(recording)


def changed(name, *sides):
    """Each side is its code's bytes and its file's length, or None."""
    sizes = [
        side
        and Size(
            side[0], 0, {}, sections=[SectionSize(".text", "code", side[0])], file_bytes=side[1]
        )
        for side in sides
    ]
    return TargetChange(SimpleNamespace(name=name), *sizes)


def test_a_file_that_did_not_shrink_with_its_size_is_named():
    padded, shorter = changed("a", (90, 4096), (80, 4096)), changed("b", (90, 500), (80, 490))
    assert Split([shorter]).on_disk == "On disk: 500 to 490 bytes (-10)."
    assert Split([padded]).on_disk == (
        "On disk: 4,096 bytes, as before. The file did not shrink on disk, although the size did."
    )
    assert Split([padded, shorter]).on_disk == (
        "On disk: 4,596 to 4,586 bytes (-10). a did not shrink on disk, although the size did."
    )


def test_a_broken_target_is_no_gain():
    broken = changed("a", (90, 500), None)
    assert not Split([broken]) and Split([broken]).lines() == []
    assert Split([broken, changed("b", (90, 500), (80, 490))]).total == -10
