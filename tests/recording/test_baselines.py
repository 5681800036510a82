"""The front end runs once, and what is kept of it is never stale."""

import os

import pytest

import mlgoscope as ms
from tests.support import run, written
from tests.toolchain.projects import SOURCES, script

pytestmark = pytest.mark.usefixtures("clang")


@pytest.mark.parametrize(
    "flags",
    [
        "-Oz -g -fPIC -ffunction-sections -fdata-sections -fvisibility=hidden -fno-exceptions",
        "-O2 -march=haswell -fstack-protector-strong -fno-omit-frame-pointer -fwrapv -pthread",
        "-Os --target=aarch64-linux-gnu -fno-rtti -fno-asynchronous-unwind-tables -fno-pie",
        "-O2 -march=haswell -ffast-math",
    ],
)
def test_the_object_is_the_one_that_the_source_gives(tmp_path, flags):
    text = (
        SOURCES / "layers.cpp"
    ).read_text() + "float fused(float a, float b) { float c = a * b; return c + a; }"
    command = ["clang++-22", *flags.split(), "-c", str(written(tmp_path / "a.cpp", text))]
    run(*command, "-o", tmp_path / "plain.o")
    recording = ms.record(command, tmp_path / "out", keep_objects=True)
    assert recording.modules[0].identical
    assert (tmp_path / "out/a.cpp.o").read_bytes() == (tmp_path / "plain.o").read_bytes()


def test_the_front_end_runs_again_only_when_something_changed(tmp_path):
    calls, folders = tmp_path / "calls", iter(range(99))
    wrapper = f'echo "$@" >> {calls}; exec clang-22 "$@"'
    compiler = script(tmp_path / "clang", wrapper)
    source = written(tmp_path / "a.c", "#include <sub/n.h>\nchar table[N * M] = {1};")
    header = written(tmp_path / "late/sub/n.h", "#define N 10")
    (tmp_path / "early/sub").mkdir(parents=True)

    def measured(factor=1, policy=None):
        calls.write_text("")
        command = [
            compiler,
            "-Oz",
            f"-DM={factor}",
            f"-I{tmp_path}/early",
            f"-I{tmp_path}/late",
            "-c",
            str(source),
        ]
        recording = ms.record(command, tmp_path / f"out{next(folders)}", policy)
        return recording.policy_bytes, calls.read_text().count(f"-c {source} ")

    assert measured() == (10, 1)
    assert measured(policy="three-features") == (10, 0)
    assert measured(factor=2) == (20, 1)
    before = header.stat()
    written(header, "#define N 30")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert measured() == (30, 1)
    written(tmp_path / "early/sub/n.h", "#define N 40")
    assert measured() == (40, 1)
    script(tmp_path / "clang", wrapper + " -UM -DM=3")
    assert measured() == (120, 1)


@pytest.mark.parametrize(
    "code",
    [
        '#if __has_include("extra.h")\nchar table[300] = {1};\n#endif',
        r"""asm(".data\n.incbin \"data.bin\"");""",
        r"""#define HOLD(name) asm(".data\n.incbin \"" name "\"");""" '\nHOLD("data.bin")',
    ],
)
def test_a_file_that_clang_does_not_list_counts_too(tmp_path, monkeypatch, code):
    monkeypatch.chdir(tmp_path)
    command = ["clang-22", "-Oz", "-c", str(written(tmp_path / "a.c", code))]
    written(tmp_path / "data.bin", "")
    assert ms.record(command, "first").heuristic_bytes == 0
    written(tmp_path / "data.bin", "x" * 300)
    written(tmp_path / "extra.h", "")
    assert ms.record(command, "second").heuristic_bytes == 300


def test_the_assembler_finds_its_file_through_the_search_path(tmp_path):
    written(tmp_path / "blobs/data.bin", "x" * 300)
    source = written(tmp_path / "a.c", r"""asm(".data\n.incbin \"data.bin\"");""")
    command = ["clang-22", "-Oz", f"-I{tmp_path}/blobs", "-c", str(source)]
    assert ms.record(command, tmp_path / "out", "always-inline").policy_bytes == 300
