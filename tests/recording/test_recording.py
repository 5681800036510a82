import json
import shutil

import numpy as np
import pytest

import mlgoscope as ms
from mlgoscope.ir import builder as tosa
from mlgoscope.toolchain import clang as finding
from tests.support import built, logged_rows, refused, run, written
from tests.toolchain.projects import SOURCES, llvm_size, project, script

pytestmark = pytest.mark.usefixtures("clang")


def test_sizes_are_llvm_size_s(tmp_path, clang, tool):
    command = [clang, "-Oz", "-c", str(SOURCES / "layers.cpp")]
    recording = ms.record(command, tmp_path / "out", "always-inline", keep_objects=True)
    run(*command, "-o", tmp_path / "plain.o")
    (kept,) = (tmp_path / "out").rglob("*.o")
    assert recording.heuristic_bytes == llvm_size(tool, tmp_path / "plain.o")
    assert recording.policy_bytes == llvm_size(tool, kept) != recording.heuristic_bytes
    symbols = [line.split(None, 3) for line in run(tool("llvm-nm-22"), "-CS", kept).splitlines()]
    wanted = {line[3]: int(line[1], 16) for line in symbols if line[2:3] == ["T"]}
    sizes = recording.functions().set_index("function")["policy_bytes"]
    assert wanted and sizes[list(wanted)].to_dict() == wanted


def test_a_command_entry_with_a_launcher_leaves_the_tree_alone(tmp_path, clang):
    tree = project(tmp_path / "my tree").parent
    written(tree / "emitter.o", "the user's object")
    command = (
        "ccache gcc -O2 -MD -MF emitter.d -save-temps '-DNAME=\"a b\"' -o emitter.o -c emitter.c"
    )
    entry = {"directory": str(tree), "file": "emitter.c", "command": command}
    written(tree / "compile_commands.json", json.dumps([entry]))
    before = {path: path.read_bytes() for path in tree.iterdir()}
    recording = ms.record(tree, tmp_path / "out", clang=clang, flags=["-Oz"])
    assert {path: path.read_bytes() for path in tree.iterdir()} == before
    plain = ms.record(project(tmp_path / "plain", ["emitter.c"]), tmp_path / "again")
    assert (recording.rows, recording.policy_bytes) == (plain.rows, plain.policy_bytes)


def test_a_bitcode_corpus(tmp_path, clang, tool):
    """As mlgo-utils makes it: the sections that -fembed-bitcode adds to an object."""
    command = [clang, "-Oz", "-c", str(SOURCES / "emitter.c")]
    run(*command, "-Xclang", "-fembed-bitcode=all", "-o", tmp_path / "a.o")
    description = {"has_thinlto": False, "modules": ["a.o"]}
    written(tmp_path / "corpus/corpus_description.json", json.dumps(description))
    sections = [
        f"--dump-section=.llvm{kind}={tmp_path}/corpus/a.o.{kind}" for kind in ("bc", "cmd")
    ]
    run(tool("llvm-objcopy-22"), *sections, tmp_path / "a.o", tmp_path / "unused.o")
    ours, wanted = (
        ms.record(tmp_path / "corpus", tmp_path / "out"),
        ms.record(command, tmp_path / "c"),
    )
    assert ours.corpus.to_frame()["callee"].tolist() == wanted.corpus.to_frame()["callee"].tolist()
    assert ours.modules[0].policy_text == wanted.modules[0].policy_text
    for form in ("asm", "ir"):
        changed = ours.diff(ours.modules[0].module, observation=0, form=form).functions
        assert changed and all(function.is_confirmed for function in changed)


def test_a_failing_file_is_reported_and_a_second_run_resumes(tmp_path):
    build = project(tmp_path / "tree")
    written(tmp_path / "tree/constants.c", "int broken(")
    first = ms.record(build, tmp_path / "out", jobs=2)
    assert "constants.c:1:12: error" in first.failures["constants.c"] and first.rows
    finished = (tmp_path / "out/emitter.c.log").stat().st_mtime_ns
    shutil.copy(SOURCES / "constants.c", tmp_path / "tree")
    second = ms.record(build, tmp_path / "out")
    assert (second.resumed, second.failures) == (1, {}) and len(second.corpus) > first.rows
    assert (tmp_path / "out/emitter.c.log").stat().st_mtime_ns == finished
    written(tmp_path / "tree/emitter.c", "int changed;")
    assert ms.record(build, tmp_path / "out").rows == second.rows - first.rows


def test_a_run_that_fails_loses_nothing(tmp_path):
    build, out = project(tmp_path / "tree"), tmp_path / "out"
    ms.record(build, out, keep_objects=True)
    before = {path: path.read_bytes() for path in out.glob("[!.]*")}
    with refused("No file compiled"):
        ms.record(build, out, flags=["-fno-such"])
    assert {path: path.read_bytes() for path in out.glob("[!.]*")} == before
    written(tmp_path / "tree/constants.c", "int broken(")
    assert list(ms.record(build, out).failures) == ["constants.c"]
    assert (out / "constants.c.log").read_bytes() == before[out / "constants.c.log"]
    failed, mixed = ms.load_corpus(out).warnings
    assert "constants.c failed to compile" in failed and "mixes two runs" in mixed


def test_a_folder_that_is_not_one_whole_run_says_so(tmp_path):
    build, out = project(tmp_path / "tree"), tmp_path / "out"
    assert ms.record(build, out, keep_objects=True).corpus.warnings == ()
    ms.record(build, tmp_path / "other", flags=["-O2"])
    for suffix in ("log", "json"):
        shutil.copy(tmp_path / f"other/emitter.c.{suffix}", out)
    (out / "constants.c.log").unlink()
    lost, mixed = ms.load_corpus(out).warnings
    assert "constants.c are missing" in lost and "mixes two runs: the logs of emitter.c" in mixed


def test_a_compiler_that_writes_no_object_has_failed(tmp_path):
    text = 'case "$*" in *emitter.c*interactive*) exit 0;; esac; exec clang-22 "$@"'
    lazy = script(tmp_path / "clang", text)
    recording = ms.record(project(tmp_path / "tree"), tmp_path / "out", clang=lazy)
    assert "wrote no object" in recording.failures["emitter.c"]


def test_other_people_s_folders_are_refused(tmp_path):
    build = project(tmp_path / "tree", ["emitter.c"])
    with refused("holds other files"):
        ms.record(build, tmp_path / "tree")
    ms.record(build, tmp_path / "out")
    with refused("in which the heuristic decided"):
        ms.record(build, tmp_path / "out", "always-inline")


def test_a_compiler_that_never_opens_the_pipes(tmp_path):
    recording = ms.record(project(tmp_path / "tree"), tmp_path / "out", flags=["-O0"])
    assert recording.rows == 0 and "It needs optimisation on" in recording.warnings[0]


@pytest.mark.parametrize("advisor", ["eviction", "priority"])
def test_register_allocation_follows_its_policy(tmp_path, advisor):
    build = project(tmp_path / "tree", ["pressure.c"])
    with refused("needs a policy"):
        ms.record(build, tmp_path / "out", advisor=advisor)
    recording = ms.record(build, tmp_path / "out", f"sample-{advisor}", flags=["-O2"])
    logged = recording.corpus.to_frame()[recording.corpus.advisor.decision_name]
    assert len(logged) > 10
    np.testing.assert_allclose(
        logged, ms.score(f"sample-{advisor}", recording.corpus).decisions, 1e-4
    )


def test_an_illegal_eviction_is_never_sent(tmp_path):
    reckless = built([tosa.feature("mask", np.int64, (1, 33))], tosa.const([99]), "index_to_evict")
    build = project(tmp_path / "tree", ["pressure.c"])
    recording = ms.record(build, tmp_path / "out", reckless, flags=["-O2"])
    rows = logged_rows(tmp_path / "out/pressure.c.log")
    assert rows and all(row["mask"][row["index_to_evict"]] for row in rows)
    assert f"masked slot {len(rows)} times" in recording.warnings[0]


def test_an_override_costs_what_the_attribute_does(tmp_path, clang, tool):
    text = "int g(int); static {} int f(int x) {{ return g(x) + 1; }}"
    text += " int h(int x) {{ return f(x) * 3; }}"
    sizes = []
    for attribute in ("__attribute__((noinline))", ""):
        command = [clang, "-Oz", "-c", str(written(tmp_path / "a.c", text.format(attribute)))]
        run(*command, "-o", tmp_path / "a.o")
        sizes.append(llvm_size(tool, tmp_path / "a.o"))
    recording = ms.record(command, tmp_path / "out")
    assert recording.override("a.c", 0) == sizes[0] - sizes[1] > 0


def test_the_ziglang_wheel_serves_where_there_is_no_clang(tmp_path, monkeypatch):
    build = project(tmp_path / "tree", ["emitter.c", "layers.cpp"], "cc")
    monkeypatch.setenv("PATH", "")
    recording = ms.record(build, tmp_path / "out", jobs=1)
    assert "ziglang" in recording.manifest.compiler
    assert [module.identical and module.rows > 0 for module in recording.modules] == [True] * 2


def test_what_is_no_usable_clang_is_said(tmp_path, monkeypatch):
    build = project(tmp_path / "tree")
    with refused("is not clang"):
        ms.record(build, tmp_path / "out", clang=script(tmp_path / "gcc", "echo gcc 12"))
    with refused("asks nothing through its interactive channel"):
        ms.record(build, tmp_path / "out", clang=script(tmp_path / "mute", "echo clang 9"))
    with monkeypatch.context() as patch, refused("Windows lacks"):
        patch.setattr(finding, "os", type("os", (), {"name": "nt"}))
        finding.find_clang()


def test_entries_of_other_toolchains(tmp_path, clang):
    source = str(written(tmp_path / "a.c", "int f(int x) { return x; }"))
    commands = [
        (".", "aarch64-linux-gnu-gcc -Werror -Wno-maybe-uninitialized"),
        (".", "cc -flto=thin -fsanitize=cfi -fvisibility=hidden -fvirtual-function-elimination"),
        (".", "cc @unbuilt.modmap"),
        ("gone", "cc"),
    ]
    entries = [{"directory": d, "file": source, "command": f"{c} {source}"} for d, c in commands]
    written(tmp_path / "compile_commands.json", json.dumps(entries))
    recording = ms.record(tmp_path, tmp_path / "logs", keep_objects=True)
    assert list(recording.failures) == ["a.c~3", "a.c~4"]
    assert (tmp_path / "logs/a.c.o").read_bytes()[18] == 183  # EM_AARCH64


def test_a_feature_that_the_compiler_lacks_is_named(tmp_path, clang):
    users, later = tosa.feature("callee_users", "i8", (1,)), tosa.feature("later", "f", (1, 2))
    model = built([users, later], tosa.argmax(later, 1))
    (warning,) = ms.record(project(tmp_path / "p"), tmp_path / "logs", model).warnings
    assert "lacks later" in warning


def test_a_model_that_needs_a_flag_is_not_recorded_without_it(tmp_path):
    build = project(tmp_path / "tree", ["pressure.c"])
    embedding = tosa.feature("callee_embedding", "f", (1, 2))
    with refused("reads callee_embedding.*ir2vec-vocab-file"):
        ms.record(build, tmp_path / "a", built([embedding], tosa.argmax(embedding, 1)))
    mask = tosa.feature("mask", np.int64, (1, 17))
    narrow = built([mask], tosa.argmax(tosa.cast(mask, "f"), 1), "index_to_evict")
    with refused("17 slots, and so needs .*-mlregalloc-num-allocatable-regs=16.* lacks"):
        ms.record(build, tmp_path / "b", narrow)
