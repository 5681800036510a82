import json

import pytest

import mlgoscope as ms
from mlgoscope.blaming.remedies import best_remedy
from mlgoscope.core.names import demangled
from mlgoscope.recording.reversal import reverse, reverse_together
from tests.support import refused, run, written
from tests.toolchain.projects import stored_bytes

SHARED = """int step(int);
inline int mix(int x) { return step(x) * 3 + step(x + 1) * 5 + step(x ^ 77); }
"""
FILES = [f"{name}.cpp" for name in "abcd"]
LINK = ["-fuse-ld=lld", "-shared", "-nostdlib"]


def calling(name, attribute=""):
    return f'#include "mix.h"\nint {name[0]}(int x) {{ {attribute} return mix(x) + 1; }}\n'


@pytest.fixture
def four(tmp_path, clang, lld):
    """Four files that share a header's function, which the policy inlines nowhere."""
    written(tmp_path / "mix.h", SHARED)
    entries = []
    for name in FILES:
        written(tmp_path / name, calling(name))
        words = [clang, "-Oz", "-fPIC", "-c", name]
        entries.append({"directory": str(tmp_path), "file": name, "arguments": words})
    written(tmp_path / "compile_commands.json", json.dumps(entries))
    link = f"{clang} {' '.join(LINK)} {{objects}} -o {{output}}"
    return ms.record(tmp_path, tmp_path / "out", lambda features: 0, link=link, jobs=1)


def linked_by_hand(folder, clang, inlining=()):
    written(folder / "mix.h", SHARED)
    for name in FILES:
        attribute = "always_inline" if name in inlining else "noinline"
        written(folder / name, calling(name, f"[[clang::{attribute}]]"))
    run(clang, "-Oz", "-fPIC", *LINK, *FILES, "-o", "by-hand.so", cwd=folder)
    return stored_bytes(folder / "by-hand.so")


def test_a_reversal_is_priced_as_an_independent_link_prices_it(four, tmp_path, clang):
    sizes = [linked_by_hand(tmp_path / "hand", clang, each) for each in ([], ["a.cpp"])]
    reversal = reverse(four.compiled, "a.cpp", 0)
    assert four.override("a.cpp", 0) == sizes[1] - sizes[0] > 0 > reversal.object_bytes
    assert reversal.split.total == sizes[1] - sizes[0]
    functions = reversal.functions().set_index("function")["it"].to_dict()
    assert functions == {"a(int)": "grew", "mix(int)": "went"}


def test_a_callee_goes_only_when_all_its_calls_are_reversed(four, tmp_path, clang):
    sizes = [linked_by_hand(tmp_path / "hand", clang, each) for each in ([], FILES)]
    reversal = reverse(four.compiled, "a.cpp", 0, whole_callee=True)
    assert (reversal.decisions, reversal.linked_bytes) == (4, sizes[1] - sizes[0])
    assert "mix(int)" not in {*map(demangled, reversal.targets[0].after.functions)}


CHAIN = """int put(int);
static int inner(int x) { return put(x) + put(x + 1); }
static int outer(int x) { return inner(x) * inner(x + 2); }
__attribute__((noinline)) static int kept(int x) { return put(x) * 7; }
__attribute__((always_inline)) static int forced(int x) { return put(x) * 9; }
int again(int x) { return x > 1 ? again(x - 1) * again(x - 2) : put(x); }
int top(int x) { return outer(x); }
int other(int x) { return kept(x); }
int last(int x) { return forced(x); }
"""


def chain(folder, clang, policy, *flags):
    command = [clang, "-Oz", *flags, "-c", str(written(folder / "a.c", CHAIN))]
    return ms.record(command, folder / "out", policy, jobs=1)


def test_later_decisions_that_change_are_listed(tmp_path, clang):
    """Once one call of `inner` is inlined, the other is its last, which has a large discount."""
    recording = chain(tmp_path, clang, lambda features: features["cost_estimate"] < -10_000)
    later = reverse(recording.compiled, "a.c", 0).consequences()
    changed = later[later["caller"] == "outer"][["callee", "line", "as decided", "reversed"]]
    assert changed.values.tolist() == [["inner", 3, "do not inline", "inline"]]
    assert reverse(recording.compiled, "a.c", 0, whole_callee=True).decisions == 1


def test_calls_that_never_reached_the_policy_have_their_reasons(tmp_path, clang):
    calls = chain(tmp_path, clang, "always-inline").compiled.module("a.c").unasked_calls()
    reasons = {call.location.line: call.why_unasked for call in calls}
    assert reasons == {6: "recursion", 8: "noinline", 9: "always_inline"}
    cap = ["-mllvm", "-ml-advisor-size-increase-threshold=0.5"]
    capped = chain(tmp_path / "capped", clang, "always-inline", *cap).compiled.module("a.c")
    assert (7, "the size cap") in [(c.location.line, c.why_unasked) for c in capped.unasked_calls()]


def test_a_remedy_takes_all_of_a_callee_s_calls_where_no_single_one_saves(four, tmp_path, clang):
    link = f"{clang} {' '.join(LINK)} {{objects}} -o {{output}}"
    inlined = ms.record(tmp_path, tmp_path / "inlined", "always-inline", link=link, jobs=1)
    sizes = [linked_by_hand(tmp_path / "hand", clang, each) for each in (FILES, FILES[1:], [])]
    remedy = best_remedy(inlined.compiled, "a.cpp", "mix(int)")
    assert remedy.saved_bytes == sizes[0] - sizes[2] > 0 > sizes[0] - sizes[1]
    assert (remedy.change, remedy.reversal.decisions) == ("Inlining it nowhere", 4)


def test_several_decisions_are_reversed_together(tmp_path, clang):
    recording = chain(tmp_path, clang, "always-inline")
    both = recording.call_sites("a.c").query("callee == 'inner'")["observation"].tolist()
    reversal = reverse_together(recording.compiled, "a.c", both)
    assert reversal.decisions == len(both) == 2
    # Both calls stay in `outer`, and so are asked about again once that is inlined.
    later = reversal.consequences().query("callee == 'inner'")
    assert later[["caller", "as decided"]].values.tolist() == [["top", "not asked"]] * 2
    assert reversal.modules["a.c"].by_caller() == {"outer": both[0]}


def test_a_decision_is_found_by_its_line(tmp_path, clang):
    recording = chain(tmp_path, clang, "three-features")
    (row,) = recording.call_sites("a.c").query("line == 7")["row"]
    for file in ("a.c", tmp_path / "a.c"):
        assert ms.explain("three-features", tmp_path / "out", at=f"{file}:7").row == row
    for place, message in {
        "a.c:3": r"(?s)decisions were taken.*--row 0: outer calls inner.*--row 1: ",
        "a.c:1": "nearest lines that have one: 3",
        "b.c:3": "no decision in b.c",
        "a.c": "not FILE:LINE",
    }.items():
        with refused(message):
            ms.explain("three-features", tmp_path / "out", at=place)
    with refused("does not say where|no decision"):
        ms.explain("sample-eviction", "sample-eviction-logs", at="a.c:3")


def test_a_source_is_found_from_a_build_folder_beside_it(tmp_path, clang):
    """clang names it from the folder that both share."""
    source = written(tmp_path / "src/a.c", CHAIN)
    entry = {"directory": ".", "file": str(source), "arguments": [clang, "-Oz", "-c", str(source)]}
    written(tmp_path / "build/compile_commands.json", json.dumps([entry]))
    recording = ms.record(tmp_path / "build", tmp_path / "out", jobs=1)
    module = recording.compiled.module(recording.modules[0].module)
    assert module.source_file(module.record.call_sites.file[0]) == source
    assert module.source_file("/etc/hostname") is None
