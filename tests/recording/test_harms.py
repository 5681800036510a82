"""A policy that breaks a build, and one that only seems to."""

import re
import subprocess

import pytest

import mlgoscope as ms
from tests.support import run, written
from tests.toolchain.projects import bare_database

pytestmark = pytest.mark.usefixtures("clang", "lld")

CC = "clang-22 -Oz -c"
SCALE = "inline int scale(int x) { return x * 31 + 7; }"
USES_SCALE = '#include "scale.h"\nint main(int n, char **v) { return scale(n) ^ scale(v[0][0]); }'
FRAMES = """void fill(char *, int);
    static int report(int x) { char page[700]; fill(page, x); return page[x & 63]; }
    int one(int n) { char own[700]; fill(own, n); return report(n) + own[n & 7]; }
    int two(int n) { char own[700]; fill(own, n + 1); return report(n + 2) * own[n & 3]; }"""


def never(call):
    return 0


def recorded(database, policy, **options):
    logs = database.parent / f"logs{len(list(database.parent.iterdir()))}"
    return ms.record(database, logs, policy, jobs=1, **options)


@pytest.mark.parametrize(
    ("flags", "definition", "options", "is_harm"),
    [
        ("-Iinclude", "", {}, True),
        ("-isystem include", "", {}, False),
        ("-Iinclude", "extern int scale(int);", {}, False),
        ("-Iinclude", "extern int scale(int);", {"only": "a.c"}, False),
        ("-isystem include", "", {"link": "clang-22 {objects} -o {output}"}, True),
    ],
)
def test_a_body_that_is_only_for_inlining(tmp_path, flags, definition, options, is_harm):
    written(tmp_path / "include/scale.h", SCALE)
    commands = [f"{CC} {flags} a.c", f"{CC} {flags} b.c"]
    database = bare_database(
        tmp_path, commands, a_c=USES_SCALE, b_c=f'#include "scale.h"\n{definition}'
    )
    harms = recorded(database, never, **options).harms
    assert [bool(re.search("undefined.*scale|scale.*undefined", h)) for h in harms] == [
        True
    ] * is_harm


def test_new_calls_into_the_system_s_libraries_are_normal(tmp_path):
    source = """#include <cstdlib>\n#include <string>
        int f(const std::string &s) { return s.size() + atoi(s.c_str()); }"""
    database = bare_database(tmp_path, ["clang++-22 -O2 -std=c++17 -c a.cpp"], a_cpp=source)
    recording = recorded(database, never, keep_objects=True)
    assert " atoi\n" in run("llvm-nm-22", "-u", recording.folder.path / "a.cpp.o")
    assert recording.harms == []


def test_a_template_that_another_module_relied_on(tmp_path):
    body = "int g(int); template <class T> T twice(T x) { return g(x) * g(x + 1) * g(x + 2); }"
    database = bare_database(
        tmp_path,
        [f"{CC} a.cpp", f"{CC} b.cpp"],
        a_cpp=body + "int a(int x) { return twice(x); }",
        b_cpp="template <class T> T twice(T); int b(int x) { return twice(x); }",
    )
    assert "int twice<int>(int) is now undefined" in recorded(database, "always-inline").harms[0]


@pytest.mark.parametrize(
    "flags",
    [
        "-Werror -Wframe-larger-than=1024",
        "-Wframe-larger-than=1024 -Werror=frame-larger-than",
        "-Wframe-larger-than=1024",
        "-Werror -Wframe-larger-than=1024 -Wno-error=frame-larger-than",
        "-Werror -Wframe-larger-than=2048",
        "-Werror -Wframe-larger-than=1024 -w",
    ],
)
def test_a_frame_limit_is_judged_as_clang_judges_it(tmp_path, flags):
    recording = recorded(
        bare_database(tmp_path, [f"{CC} {flags} a.c"], a_c=FRAMES), "always-inline"
    )
    inlined = FRAMES.replace("static", "__attribute__((always_inline)) static")
    command = [*CC.split(), *flags.split(), written(tmp_path / "inlined.c", inlined)]
    clang = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert bool(recording.harms) == bool(clang.returncode)
    said = " ".join([*recording.harms, *recording.warnings])
    frames = re.findall(r"stack frame size \((\d+)\)", clang.stderr)
    assert re.findall(r"\((\d+) bytes", said.replace(",", "")) == frames


def test_the_frames_that_grew_are_reported(tmp_path):
    recording = recorded(bare_database(tmp_path, [f"{CC} a.c"], a_c=FRAMES), "always-inline")
    assert recording.frames()["function"].tolist() == ["two", "one"]
    assert "1,432 as decided, in two" in str(recording)


def test_the_verdict_ranks_no_policy_that_breaks_or_loses(tmp_path):
    strict = bare_database(tmp_path, [f"{CC} -Werror -Wframe-larger-than=1024 a.c"], a_c=FRAMES)
    verdict = ms.evaluate([never, "always-inline"], strict, jobs=1).verdict
    assert verdict.startswith("always-inline breaks the build") and "Smallest" not in verdict
    source = "static int f(int x) { return x + 1; } int g(int x) { return f(x); }"
    losing = ms.evaluate([never, lambda _: 0], bare_database(tmp_path, [f"{CC} b.c"], b_c=source))
    assert losing.verdict.startswith("Every policy loses to the heuristic")


def test_tune_keeps_no_policy_that_breaks_the_build(tmp_path):
    """Inlining `report` is the only way to make this smaller."""
    strict = bare_database(tmp_path, [f"{CC} -Werror -Wframe-larger-than=1024 a.c"], a_c=FRAMES)
    with pytest.warns(UserWarning, match="always-inline breaks the build"):
        tuning = ms.tune(strict, tmp_path / "strict", "always-inline", minutes=0.2, jobs=1)
    assert tuning.model is None and not (tmp_path / "strict/model.onnx").exists()
    assert tuning.baseline_bytes == tuning.heuristic_bytes
