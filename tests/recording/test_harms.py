"""A policy that breaks a build, and one that only seems to."""

import re
import subprocess

import pytest

import mlgoscope as ms
from mlgoscope.toolchain import steps
from mlgoscope.toolchain.remarks.frames import FRAME_REMARKS, frame_limits
from tests.support import run, written
from tests.toolchain.projects import bare_database, configured
from tests.tuning.rounds import tune_for

pytestmark = pytest.mark.usefixtures("clang", "lld")

CC = "clang-22 -Oz -c"
SCALE = "inline int scale(int x) { return x * 31 + 7; }"
USES_SCALE = '#include "scale.h"\nint main(int n, char **v) { return scale(n) ^ scale(v[0][0]); }'
FRAMES = """void fill(char *, int);
    static int report(int x) { char page[700]; fill(page, x); return page[x & 63]; }
    int one(int n) { char own[700]; fill(own, n); return report(n) + own[n & 7]; }
    int two(int n) { char own[700]; fill(own, n + 1); return report(n + 2) * own[n & 3]; }"""
STRICT = "-Werror -Wframe-larger-than=1024"
RELIED_ON = {
    "a_cpp": """int g(int); template <class T> T twice(T x) { return g(x) * g(x + 1) * g(x + 2); }
        int a(int x) { return twice(x); }""",
    "b_cpp": "template <class T> T twice(T); int b(int x) { return twice(x); }",
}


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
    database = bare_database(tmp_path, [f"{CC} a.cpp", f"{CC} b.cpp"], **RELIED_ON)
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
        "-Werror=frame-larger-than=1024",
        "-Wframe-larger-than=1024 -Werror=frame-larger-than=1024",
        "-Werror -Wno-unknown-warning-option -Wstack-usage=1024",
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


@pytest.mark.parametrize(
    "flags",
    [
        "-Werror=frame-larger-than=1024",
        "-Werror -Wstack-usage=1KiB",
        "-Werror -Wstack-usage=2kB",
        "-Werror=stack-usage=1024 -Wframe-larger-than=4096",
        "-Werror=stack-usage=1024 -Wno-error=stack-usage=",
        "-Werror -Wstack-usage=1024 -Wno-stack-usage",
    ],
)
def test_a_frame_limit_is_read_as_gcc_reads_it(tmp_path, tool, flags):
    source = written(tmp_path / "a.c", "void g(char *); void f(void) { char a[1400]; g(a); }")
    command = [tool("gcc"), "-Os", "-c", *flags.split(), source]
    gcc = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    broken = [each for each in frame_limits(flags.split(), is_clang=False) if each.most < 1400]
    assert [each.is_error for each in broken] == [bool(gcc.returncode)] * bool(gcc.stderr)


def test_gcc_s_spelling_counts_in_a_gcc_build(tmp_path):
    database = bare_database(tmp_path, ["gcc -Oz -Werror=stack-usage=1024 -c a.c"], a_c=FRAMES)
    assert "exceeds its -Werror=stack-usage=1024" in recorded(database, "always-inline").harms[0]


def test_under_thin_lto_a_frame_over_its_own_module_s_limit_is_a_warning(tmp_path):
    """So it is in the real link, whatever -Werror says."""
    free = FRAMES.replace("one", "three").replace("two", "four")
    commands = [f"{CC} -fPIC -flto=thin {each}" for each in (f"{STRICT} a.c", "b.c")]
    link = "clang-22 -shared -flto=thin -fuse-ld=lld {objects} -o {output}"
    database = bare_database(tmp_path, commands, a_c=FRAMES, b_c=free)
    recording = recorded(database, "always-inline", link=link)
    (warning,) = [each for each in recording.warnings if "linked exceeds its" in each]
    assert sorted(re.findall(r"(\w+) \(1,4", warning)) == ["one", "two"] and not recording.harms


def test_the_frame_pass_is_asked_for_by_both_its_names():
    assert all(re.search(FRAME_REMARKS, name) for name in ("prologepilog", "prolog-epilog"))


def test_a_limit_does_not_pass_without_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "FRAME_REMARKS", "a-pass-that-was-renamed")
    strict = bare_database(tmp_path, [f"{CC} {STRICT} a.c"], a_c=FRAMES)
    recording = recorded(strict, "always-inline")
    assert not recording.harms and "1024 is unchecked" in recording.to_dict()["unchecked"][0]
    assert "Stack frames are unchecked" in str(recording)
    assert "is unchecked" in ms.evaluate(["always-inline"], strict, jobs=1).objections(None)[0]


def test_a_shared_library_that_loses_a_template_no_longer_loads(data, tmp_path):
    flags = "-DCMAKE_CXX_FLAGS_MINSIZEREL=-Oz"
    build = configured(data / "cases/real-builds/shared-template", tmp_path, "Ninja", flags)
    (objection,) = ms.evaluate(["always-inline"], build, jobs=1).objections(None)
    assert "libplugin.so does not load: int couple<3>(int) is now undefined" in objection


LIBRARIES = """cmake_minimum_required(VERSION 3.20)
project(libraries C)
add_library(base SHARED base.c)
add_library(middle SHARED middle.c)
target_link_libraries(middle PRIVATE base)
foreach(name alone direct indirect prebuilt)
  add_library(${name} SHARED user.c)
endforeach()
target_link_options(alone PRIVATE -s)
target_link_libraries(direct base)
target_link_libraries(indirect middle)
target_link_libraries(prebuilt ${CMAKE_SOURCE_DIR}/libvendor.so)
"""


def test_a_symbol_that_a_linked_library_defines_is_no_harm(tmp_path):
    user = f"#include <stdlib.h>\n{SCALE} int use(char *s) {{ return scale(atoi(s)); }}"
    base, middle = f"{SCALE} extern int scale(int);", "int scale(int); int m() { return scale(1); }"
    bare_database(tmp_path, [], user_c=user, base_c=base, middle_c=middle)
    run("clang-22", "-shared", "base.c", "-o", "libvendor.so", cwd=tmp_path)
    written(tmp_path / "CMakeLists.txt", LIBRARIES)
    harms = ms.record(configured(tmp_path, tmp_path / "b"), tmp_path / "logs", never, jobs=1).harms
    assert [each.partition(" is now")[0] for each in harms] == ["libalone.so does not load: scale"]


@pytest.mark.parametrize("flags", ["", "-flto=thin"])
def test_the_user_s_own_link_of_a_shared_library(tmp_path, flags):
    commands = [f"{CC} -fPIC {flags} {name}.cpp" for name in "ab"]
    link = f"clang-22 -shared -fuse-ld=lld {flags} {{objects}} -o {{output}}"
    harms = recorded(
        bare_database(tmp_path, commands, **RELIED_ON), "always-inline", link=link
    ).harms
    assert len(harms) == 1 and "does not load: int twice<int>(int)" in harms[0]


def test_a_library_that_relied_on_another_s_template(tmp_path):
    bare_database(tmp_path, [], **RELIED_ON)
    project = """cmake_minimum_required(VERSION 3.20)\nproject(two CXX)
        add_library(a SHARED a.cpp)\nadd_library(b SHARED b.cpp)\ntarget_link_libraries(b a)"""
    written(tmp_path / "CMakeLists.txt", project)
    build = configured(tmp_path, tmp_path / "build", "Ninja", "-DCMAKE_CXX_FLAGS_MINSIZEREL=-Oz")
    (harm,) = ms.record(build, tmp_path / "logs", "always-inline", jobs=1).harms
    assert harm.startswith("libb.so does not load: int twice<int>(int)")


def test_the_frames_that_grew_are_reported(tmp_path):
    recording = recorded(bare_database(tmp_path, [f"{CC} a.c"], a_c=FRAMES), "always-inline")
    assert [each["function"] for each in recording.to_dict()["frames"]] == ["two", "one"]
    assert "1,432 as decided, in two" in str(recording)


def test_the_verdict_ranks_no_policy_that_breaks_or_loses(tmp_path):
    strict = bare_database(tmp_path, [f"{CC} -Werror -Wframe-larger-than=1024 a.c"], a_c=FRAMES)
    verdict = ms.evaluate([never, "always-inline"], strict, jobs=1).verdict
    assert verdict.startswith("always-inline breaks the build") and "Smallest" not in verdict
    source = "static int f(int x) { return x + 1; } int g(int x) { return f(x); }"
    losing = ms.evaluate([never, lambda _: 0], bare_database(tmp_path, [f"{CC} b.c"], b_c=source))
    assert losing.verdict.startswith("Every policy loses to the heuristic")


def test_a_start_that_breaks_the_build_gives_way_to_the_heuristic(tmp_path):
    strict = bare_database(tmp_path, [f"{CC} {STRICT} a.c"], a_c=FRAMES)
    with pytest.warns(UserWarning, match="always-inline breaks the build"):
        tuning = tune_for(1, strict, tmp_path / "tuned", "always-inline", jobs=1)
    assert tuning.start == "the heuristic" and tuning.baseline_bytes == tuning.heuristic_bytes


def test_tune_keeps_no_policy_that_breaks_the_build(tmp_path):
    """Inlining `twice` is the only way to make this smaller, and leaves b.cpp without it."""
    build = bare_database(tmp_path, [f"{CC} a.cpp", f"{CC} b.cpp"], **RELIED_ON)
    tuning = tune_for(3, build, tmp_path / "tuned", jobs=1)
    assert tuning.harms and all("twice<int>(int) is now undefined" in h for h in tuning.harms)
    assert len(tuning.rounds) + len(tuning.harms) == 3 and "that broke the build" in str(tuning)
    assert tuning.model is None and not (tmp_path / "tuned/model.onnx").exists()
