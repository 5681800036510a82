"""One thing is edited, damaged or deleted between two runs.

The second run must then equal a run from nothing, or refuse with the cause.
"""

import os
import random
import shutil

import pandas as pd
import pytest

import mlgoscope as ms
from tests.support import refused, run, written
from tests.toolchain.projects import bare_database, project

pytestmark = pytest.mark.usefixtures("clang", "lld")

POLICY = "always-inline"
TABLE = "char {name}[{size}] = {{1}};"
SOURCE = """#include <odd.h>
#include <wide.h>
#include <slash.h>
#include "inner/outer.h"
#if __has_include(<may be.h>)
char tested[50] = {1};
#endif
char nested[NESTED] = {1}, configured[CONFIGURED] = {1};
"""
CALLS = """int sink(int);
static int step(int x) { return sink(x) * sink(x + 1) + sink(x + 2); }
int walk(int x) { return step(x) + step(x + 7); }
"""
PROFILED = "int hot(int *p, int n) { int sum = 0; while (n--) sum += p[n] * n; return sum; }"


def profile(tree, ran):
    """A function that never ran is cold, and so is made smaller."""
    text = f"{ran}:100000:100000\n 0: 100000\n 0.1: 9000000\n 0.2: 9000000\n"
    written(tree / "samples.txt", text)
    run("llvm-profdata-22", "merge", "--sample", tree / "samples.txt", "-o", tree / "samples.prof")


def header(path, name):
    return lambda tree, size: written(tree / path, TABLE.format(name=name, size=size))


INPUTS = {
    "the source": lambda tree, n: written(
        tree / "a.c", SOURCE + CALLS + TABLE.format(name="own", size=n)
    ),
    "U+00A0 in a path": header("no\u00a0break/odd.h", "odd"),
    "U+3000 in a path": header("wide\u3000space/wide.h", "wide"),
    "a backslash in a path": header("back\\slash/slash.h", "slash"),
    "a nested response file": lambda tree, n: written(tree / "inner.rsp", f"-DNESTED={n}"),
    "a response file of a config": lambda tree, n: written(tree / "cfg/more", f"-DCONFIGURED={n}"),
    "a header that is included": header("far/beside.h", "beside"),
    "a profile": lambda tree, n: profile(tree, "other" if n == 10 else "hot"),
}
NEW_FILES = {
    "a header that hides another": header("inner/beside.h", "hiding"),
    "a header that was tested for": header("far/may be.h", "unused"),
    "a config that comes first": lambda tree, n: written(
        tree / "cfg/x86_64-pc-linux-gnu-clang.cfg", f"-DCONFIGURED={n}"
    ),
}


@pytest.fixture
def tree(tmp_path, monkeypatch):
    tree = tmp_path / "tree"
    monkeypatch.setenv("MLGOSCOPE_CACHE", str(tmp_path / "cache"))
    written(tree / "outer.rsp", "@inner.rsp")
    written(tree / "cfg/clang.cfg", "@more")
    written(tree / "inner/outer.h", '#include "beside.h"')
    for write in INPUTS.values():
        write(tree, 10)
    folders = "-Ino\u00a0break -Iwide\u3000space '-Iback\\slash' -Ifar"
    commands = [
        f"clang-22 -Oz --config-user-dir=cfg @outer.rsp {folders} -c a.c",
        "clang-22 -O2 -g -fprofile-sample-accurate -fprofile-sample-use=samples.prof -c b.c",
        "clang-22 -Oz -c c.c",
    ]
    bare_database(tree, commands, b_c=PROFILED, c_c=CALLS.replace("walk", "run"))
    return tree


def figures(tree, logs):
    """Of `record`, which resumes from its folder, and `evaluate`, which does from the cache."""
    recording = ms.record(tree, logs, POLICY, jobs=1)
    trial = ms.evaluate(POLICY, tree, jobs=1).results[0]
    assert not recording.failures
    decisions = recording.corpus.survey().decisions().to_dict()
    return recording.to_dict() | {"resumed": 0}, trial.to_dict(), decisions


def from_nothing(tree, monkeypatch):
    monkeypatch.setenv("MLGOSCOPE_CACHE", str(tree.parent / "empty cache"))
    return figures(tree, tree.parent / "new logs")


def damage(path, chance):
    data = path.read_bytes()
    place = chance.randrange(len(data) or 1)
    how = chance.choice(["delete", "empty", "cut", "zero", "flip"])
    if how == "delete":
        return path.unlink()
    middle = {"zero": bytes(64), "flip": bytes(byte ^ 1 for byte in data[place : place + 1])}
    damaged = {"empty": b"", "cut": data[:place]}
    damaged |= {key: (data[:place] + m + data[place + len(m) :]) for key, m in middle.items()}
    return path.write_bytes(damaged[how])


@pytest.mark.parametrize("what", INPUTS | NEW_FILES)
def test_an_edit_to_any_input_is_seen(tree, monkeypatch, what):
    before = figures(tree, tree.parent / "logs")
    earlier = ms.record(tree, tree.parent / "logs", POLICY, jobs=1)
    assert earlier.resumed == 3 and "Out of date" not in str(earlier)
    (INPUTS | NEW_FILES)[what](tree, 30)
    assert "Out of date" in str(earlier)
    with refused("has changed since"):
        earlier.override("a.c", 0)
    assert before != figures(tree, tree.parent / "logs") == from_nothing(tree, monkeypatch)


def test_a_profile_in_a_folder_is_an_input(tmp_path):
    def measured(count):
        written(tmp_path / "counts.txt", f":ir\nhot\n0\n1\n{count}\n")
        run(
            "llvm-profdata-22",
            "merge",
            "counts.txt",
            "-o",
            "profile/default.profdata",
            cwd=tmp_path,
        )
        return ms.record(database, tmp_path / "logs", jobs=1)

    (tmp_path / "profile").mkdir()
    database = bare_database(tmp_path, ["clang-22 -O2 -fprofile-use=profile -c b.c"], b_c=PROFILED)
    assert [measured(count).resumed for count in (1, 1, 5)] == [0, 1, 0]


def test_touching_a_file_changes_nothing(tree):
    recording = ms.record(tree, tree.parent / "logs", POLICY, jobs=1)
    os.utime(tree / "a.c")
    assert "Out of date" not in str(recording) and recording.override("a.c", 0)


@pytest.mark.parametrize("seed", range(3))
def test_damage_to_the_cache_or_a_recording_costs_only_time(tree, seed):
    chance, logs = random.Random(seed), tree.parent / "logs"
    whole = figures(tree, logs)
    for _ in range(8):
        folder = chance.choice([logs, tree.parent / "cache"])
        files = sorted(p for p in folder.rglob("*") if p.is_file() and not p.name.endswith("lock"))
        path = chance.choice(files)
        damage(path, chance)
        try:
            assert figures(tree, logs) == whole
        except ms.MlgoscopeError as error:
            assert path.name == "manifest.json", error
            shutil.rmtree(logs)
            figures(tree, logs)


def test_repairing_a_file_that_failed_makes_the_result_stale(tmp_path):
    commands = ["clang-22 -Oz -Igenerated -c a.c", "clang-22 -Oz -c b.c"]
    database = bare_database(tmp_path, commands, a_c="#include <table.h>", b_c="int b = 1;")
    recording = ms.record(database, tmp_path / "logs", jobs=1)
    assert recording.failures and not recording.inputs.change()
    written(tmp_path / "generated/table.h", "int broken(")
    assert recording.inputs.change()
    recording = ms.record(database, tmp_path / "logs", jobs=1)
    written(tmp_path / "generated/table.h", "int mended;")
    assert "table.h" in recording.inputs.change()


def test_the_call_sites_of_an_unknown_module_are_an_error(tmp_path):
    with refused("no module emiter.c. Did you mean emitter.c"):
        ms.record(project(tmp_path / "tree"), tmp_path / "logs", jobs=1).call_sites("emiter.c")


def stop(done):
    raise KeyboardInterrupt


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """Two rounds, so that it has prices as well as a model."""
    folder, seen = tmp_path_factory.mktemp("tuned"), []

    def on_round(done):
        seen.append(done)
        if len(seen) == 2:
            stop(done)

    build = project(folder / "tree")
    assert ms.tune(build, folder / "out", POLICY, minutes=10, jobs=1, on_round=on_round).model
    return build, folder / "out"


def resumed(tuned, copy, **options):
    tuning = ms.tune(tuned[0], copy, POLICY, minutes=1e-6, jobs=1, **options)
    return tuning.baseline_bytes, tuning.policy_bytes, tuning.corpus and len(tuning.corpus)


def test_an_edit_while_tuning_is_not_credited_to_the_policy(tmp_path):
    def edit(done):
        written(tmp_path / "tree/constants.c", "int small;")

    with refused("constants.c.* has changed since"):
        ms.tune(project(tmp_path / "tree"), tmp_path / "out", minutes=10, jobs=1, on_round=edit)


@pytest.mark.parametrize(
    ("options", "difference"),
    [
        ({"flags": ["-O2"]}, r"other flags \(this run has -O2\)"),
        ({"only": "emitter.c"}, r"another build \(it had .*constants.c\)"),
        ({"link": "ld.lld-22 -shared {objects} -o {output}"}, "other flags .*-shared"),
        ({"target": "image"}, r"other targets \(this run has image\)"),
    ],
)
def test_a_tuning_for_something_else_is_refused(tuned, tmp_path, options, difference):
    copy = shutil.copytree(tuned[1], tmp_path / "copy")
    with refused(difference):
        resumed(tuned, copy, **options)
    assert all((copy / p.name).read_bytes() == p.read_bytes() for p in tuned[1].iterdir())


@pytest.fixture(scope="module")
def whole(tuned, tmp_path_factory):
    """What resuming gives when nothing is damaged."""
    return resumed(tuned, shutil.copytree(tuned[1], tmp_path_factory.mktemp("whole") / "copy"))


@pytest.mark.parametrize("seed", range(10))
def test_a_damaged_tuning_resumes_whole_or_names_the_file(tuned, whole, tmp_path, seed):
    chance, copy = random.Random(seed), shutil.copytree(tuned[1], tmp_path / "copy")
    path = chance.choice(sorted(copy.glob("[!.]*")))
    damage(path, chance)
    try:
        prices = whole[2] if (copy / "priced.parquet").exists() else None
        assert resumed(tuned, copy) == (*whole[:2], prices)
    except ms.MlgoscopeError as error:
        assert path.name in str(error) or path.name == "tuning.json"


@pytest.mark.parametrize("column", ["callee_users", "reward", "callee", "inlining_decision"])
@pytest.mark.parametrize("is_dropped", [True, False])
def test_prices_that_lack_or_retype_a_column_are_refused(tuned, tmp_path, column, is_dropped):
    copy = shutil.copytree(tuned[1], tmp_path / "copy")
    table = pd.read_parquet(copy / "priced.parquet")
    other = table[column].astype(str) if column != "callee" else 1
    changed = table.drop(columns=column) if is_dropped else table.assign(**{column: other})
    changed.to_parquet(copy / "priced.parquet")
    with refused(f"priced.parquet is damaged: .*{column}"):
        resumed(tuned, copy)
