"""Compilation databases as build systems write them."""

import json
import shlex

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mlgoscope as ms
from mlgoscope.toolchain.build.adjustments import Adjustments
from mlgoscope.toolchain.build.databases import described
from tests.cli.test_commands import as_json, invoke
from tests.support import refused, run, written
from tests.toolchain.projects import llvm_size, project

pytestmark = pytest.mark.usefixtures("clang")

HEADER = "#pragma once\nint g(int);\nstatic int f(int *p, int i) { return g(p[i]) * i + *p; }\n"
SOURCE = '#include "a.h"\nint one(int *p) { return f(p, 1) + f(p, 2); }\n'
PLAIN = "clang-22 -Oz -c a.c -o a.o"


def database(folder, *entries):
    written(folder / "a.h", HEADER)
    written(folder / "a.c", SOURCE)
    listed = [{"directory": ".", "file": file, "command": command} for file, command in entries]
    return written(folder / "compile_commands.json", json.dumps(listed))


@pytest.fixture(scope="module")
def plain_bytes(tmp_path_factory, tool):
    folder = database(tmp_path_factory.mktemp("plain")).parent
    run(*PLAIN.split(), cwd=folder)
    return llvm_size(tool, folder / "a.o")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("plain", ""),
        ("driver-and-cc1", "only part of another's work"),
        ("empty-command", "were skipped: all."),
        ("other-languages", "solver.f90, a.o, app.rc"),
        ("launcher", "/usr/bin/time"),
        ("gcc-flags", "-fconserve-stack"),
        ("precompiled-header", "shared.h"),
        ("already-mlgo", "-enable-ml-inliner=release"),
    ],
)
def test_the_reported_cases(data, tmp_path, name, said):
    result = invoke("record", "-p", data / f"cases/builds/{name}.json", "-o", tmp_path, "--json")
    fields = json.loads(result.stdout)
    assert (len(fields["modules"]), fields["rows"], fields["policy_bytes"]) == (1, 3, 218)
    assert fields["failures"] == []
    assert result.stderr.count(said) == 1 if said else not result.stderr


@pytest.mark.parametrize(
    "entries",
    [
        [("a.c", "nice -n 5 ccache /usr/bin/gcc-12 -Oz -c a.c")],
        [("a.c", "cmake -E env A=gcc wrapper --label=x -- clang-22 -Oz -c a.c")],
        [("a.c", "launch my-own-compiler -Oz -c a.c")],
        [("a.c", ": && cd . && sccache cc -Oz -c a.c > log.txt && touch a.stamp")],
        [("a.c", "gcc -Oz --param max-inline=3 -mrecord-mcount -fsanitize=bounds-strict -c a.c")],
        [("a.c", "gcc -Oz -mllvm -no-such-option -Wa,--no-such -fplugin=none.so -c a.c")],
        [("a.c", "clang-22 -Oz -Xclang -mllvm -Xclang --enable-ml-inliner=development -c a.c")],
        [
            (
                "a.c",
                "clang-22 -Oz -mllvm -enable-ml-inliner -mllvm release -mllvm=-mlgo-model=x -c a.c",
            )
        ],
        [("a.c", "clang-22 -Oz -include-pch a.h.pch -c a.c")],
        [("a.h", "gcc -x c-header a.h -o p.gch"), ("a.c", "cc -Oz -include-pch p.gch -c a.c")],
        [("a.c", "/usr/lib/gcc/x86_64-linux-gnu/12/cc1 -quiet a.c -Oz"), ("a.c", PLAIN)],
        [("a.c", "cc -E -MD a.c -o a.i"), ("a.c", PLAIN)],
        [("a.c", "clang-scan-deps -format=p1689 -- cc -Oz -c a.c"), ("a.c", PLAIN)],
        [("a.c", "cp a.c b.c"), ("x.rs", "rustc -O x.rs"), ("y.asm", "nasm y.asm"), ("a.c", PLAIN)],
        [("k.cu", "clang++ -x cuda -c k.cu"), ("b.o", "ar qc b.a b.o"), ("a.c", PLAIN)],
    ],
    ids=lambda entries: entries[0][1][:40],
)
def test_other_members_of_each_kind(tmp_path, plain_bytes, entries):
    recording = ms.record(database(tmp_path, *entries), tmp_path / "out")
    assert (len(recording.modules), recording.rows, recording.failures) == (1, 2, {})
    assert recording.heuristic_bytes == plain_bytes and recording.warnings


def test_a_source_of_any_suffix_is_passed_once(tmp_path, plain_bytes):
    source = written(tmp_path / "e.inc", SOURCE)
    build = database(tmp_path, (str(source), "cc -Oz -x c -c e.inc"))
    assert ms.record(build, tmp_path / "out").heuristic_bytes == plain_bytes


def test_a_bitcode_corpus_without_commands(tmp_path, plain_bytes):
    database(tmp_path)
    run(
        "clang-22",
        "-Oz",
        "-c",
        "-emit-llvm",
        "-Xclang",
        "-disable-llvm-passes",
        "a.c",
        cwd=tmp_path,
    )
    description = {"has_thinlto": False, "modules": ["a"], "global_command_override": []}
    path = written(tmp_path / "corpus_description.json", json.dumps(description))
    assert ms.record(path, tmp_path / "out", flags=["-Oz"]).heuristic_bytes == plain_bytes


def test_the_user_s_own_flag_is_never_dropped(tmp_path):
    with refused("No file compiled(?s:.*)-fno-such"):
        ms.record(database(tmp_path, ("a.c", PLAIN)), tmp_path / "out", flags=["-fno-such"])


@pytest.mark.parametrize(
    ("flags", "policy", "said"),
    [
        ("-Oz -flto=thin", None, "LTO flags were dropped.*-flto=thin"),
        ("-Oz -O3", "three-features", "built with -O3.*any size policy looks good"),
        ("-Oz -mllvm -ml-inliner-skip-policy=if-caller-not-cold", None, "without asking"),
    ],
)
def test_what_bears_on_the_figures_is_said(tmp_path, flags, policy, said):
    build = database(tmp_path, ("a.c", f"cc {flags} -c a.c"))
    with pytest.warns(UserWarning, match=said):
        assert len(ms.record(build, tmp_path / "out", policy).warnings) == 1


def test_the_verdict_says_what_it_left_out(tmp_path):
    broken = [(name, f"cc -c {written(tmp_path / name, '?').name}") for name in ("b.c", "c.c")]
    half = as_json(
        "record",
        "-p",
        database(tmp_path, ("a.c", PLAIN), broken[0]),
        "-o",
        tmp_path / "1",
        "--policy",
        "three-features",
    )
    assert half["policy"] == {
        "name": "three-features",
        "digest": ms.load_model("three-features").digest,
    }
    most = invoke(
        "record", "-p", database(tmp_path, ("a.c", PLAIN), *broken), "-o", tmp_path / "2", status=1
    )
    assert "These sizes leave out 2 of 3 files" in most.stdout


@pytest.mark.parametrize(
    ("patterns", "wanted"),
    [
        ({"only": "src/*"}, ["src/a.c", "src/a_test.c"]),
        ({"exclude": ["*_test.c", "tools"]}, ["src/a.c"]),
        ({"only": ["a.c"], "exclude": "./tools/"}, ["src/a.c"]),
    ],
)
def test_only_and_exclude(tmp_path, patterns, wanted):
    names = ["src/a.c", "src/a_test.c", "tools/a.c"]
    entries = [(name, f"cc -Oz -c {written(tmp_path / name, 'int x;')}") for name in names]
    recording = ms.record(database(tmp_path, *entries), tmp_path / "out", jobs=1, **patterns)
    assert [state.module for state in recording.modules] == wanted


def test_patterns_that_leave_nothing_are_refused(tmp_path):
    with refused(r"leave none of the build's modules \(constants.c, emitter.c\)"):
        ms.record(project(tmp_path / "tree"), tmp_path / "out", only="*.rs")


_WORDS = st.sampled_from(
    shlex.split(
        "cc cd && -c -x c -o -Xclang -mllvm -include-pch -include a.c a.h . / @a.c -cc1 -E ''"
        " '\"' \0"
    )
)
_VALUES = st.recursive(
    _WORDS | st.none() | st.integers(), lambda inner: st.lists(inner, max_size=6)
)
_ENTRIES = st.fixed_dictionaries(
    {"directory": _WORDS, "file": _WORDS},
    optional={"command": st.lists(_WORDS).map(" ".join), "arguments": st.lists(_WORDS) | _VALUES},
)


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(_ENTRIES, max_size=3)
    | st.fixed_dictionaries({"modules": _VALUES, "global_command_override": _VALUES})
)
def test_any_database_gives_units_or_a_message(tmp_path, fields):
    try:
        modules, _ = described(written(tmp_path / "c.json", json.dumps(fields)), Adjustments())
    except ms.MlgoscopeError as error:
        assert str(error)
    else:
        assert len({module.name for module in modules}) == len(modules) > 0


@pytest.mark.parametrize("prefix", ["env", "", "/usr/bin/cmake -E env"])
def test_a_command_keeps_its_variables(tmp_path, prefix):
    written(tmp_path / "far/size.h", "char table[77] = {1};")
    written(tmp_path / "b.c", "#include <size.h>")
    build = database(tmp_path, ("b.c", f"{prefix} CPATH=far clang-22 -Oz -c b.c"))
    assert ms.record(build, tmp_path / "out").heuristic_bytes == 77


@pytest.mark.parametrize(
    ("command", "why"),
    [("", "has an empty command"), ("cp a.c b.c", "runs no compiler: `cp a.c b.c`")],
)
def test_a_build_with_no_usable_entry_says_why(tmp_path, command, why):
    with refused(f"The first, for a.c, {why}"):
        ms.record(database(tmp_path, ("a.c", command), ("x.rs", "rustc x.rs")), tmp_path / "out")


def test_half_of_a_character_is_refused(tmp_path):
    with refused("half of a character"):
        ms.record(database(tmp_path, ("a.c", "cc -D\ud800 -c a.c")), tmp_path / "out")
    with refused("half of a character"):
        ms.record(["cc", "-D\ud800", "-c", "a.c"], tmp_path / "out")
