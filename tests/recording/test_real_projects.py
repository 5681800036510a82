"""Lua, zlib, LevelDB and JsonCpp, against logs and sizes that were made without mlgoscope."""

from dataclasses import astuple

import numpy as np
import pytest

import mlgoscope as ms
from tests.support import logged_rows, run
from tests.toolchain.projects import sizes_of

SIZES = {
    "lua": (199_163, 210_950),
    "zlib": (69_711, 71_093),
    "leveldb": (157_115, 147_565),
    "jsoncpp": (108_089, 109_892),
}
ONE_IMAGE = {
    "lua": (197_386, 209_045),
    "zlib": (68_943, 70_323),
    "leveldb": (134_887, 132_541),
    "jsoncpp": (103_985, 106_079),
}
LUA_PROGRAMS = {"lua": (189_557, 201_144), "luac": (129_570, 137_785)}
OWN_LINK = (
    "ld.lld-22 --unresolved-symbols=ignore-all --allow-multiple-definition -e 0 {objects} -o"
    " {output}"
)

pytestmark = pytest.mark.usefixtures("clang")


@pytest.fixture
def lcode(sources, monkeypatch):
    monkeypatch.chdir(sources / "lua")
    return ["clang-22", "-DLUA_USE_LINUX", "-w", "-DNDEBUG", "-Oz", "-c", "src/lcode.c"]


def plain_rows(log):
    """As lists, which compare far faster than so many small arrays."""
    return [{name: np.asarray(v).tolist() for name, v in row.items()} for row in logged_rows(log)]


@pytest.mark.parametrize("name", SIZES)
def test_the_heuristic_gives_the_plain_build_and_the_reference_rows(data, sources, tmp_path, name):
    recording = ms.record(sources / name, tmp_path)
    assert recording.heuristic_bytes == recording.policy_bytes == SIZES[name][0]
    for module in recording.modules:
        assert module.identical
        reference = data / "logs/inliner" / name / f"{module.module.replace('/', '_')}.log"
        assert plain_rows(tmp_path / f"{module.module}.log") == plain_rows(reference)


@pytest.mark.parametrize("name", SIZES)
def test_the_trained_inliner_s_sizes(sources, tmp_path, inliner, tool, name):
    recording = ms.record(sources / name, tmp_path, inliner)
    assert (recording.heuristic_bytes, recording.policy_bytes) == SIZES[name]
    assert "" not in set(recording.corpus.to_frame()["callee"])
    if name == "lua":
        assert sizes_of(recording) == LUA_PROGRAMS
    else:
        assert list(sizes_of(recording).values()) == [ONE_IMAGE[name]]
    tool("ld.lld-22")
    relinked = ms.record(sources / name, tmp_path, inliner, link=f"{OWN_LINK} -z norelro")
    assert astuple(relinked.linked) == ONE_IMAGE[name] and relinked.resumed == len(
        recording.modules
    )


def test_call_sites(lcode, tmp_path, expected):
    sites, wanted = (
        ms.record(lcode, tmp_path).call_sites("src/lcode.c"),
        expected("lcode-call-sites"),
    )
    places = ["observation", "caller", "callee", "file", "line", "column"]
    assert sites[places].values.tolist() == wanted[places].values.tolist()
    assert set(zip(wanted["result"], sites["outcome"], strict=True)) == {
        ("InliningSuccess", "inlined"),
        ("InliningSuccessWithCalleeDeleted", "inlined and callee deleted"),
        ("IniningNotAttempted", "not inlined"),
    }


def test_blame(lcode, inliner):
    blame = ms.blame(inliner, lcode)
    assert (blame.heuristic_bytes, blame.policy_bytes, blame.unattributed_bytes) == (
        12_665,
        15_014,
        0,
    )
    assert sum(part.bytes for part in blame.callees) == 2349
    assert (blame.callees[0].callee, blame.callees[0].bytes) == ("luaK_code", 1445)


def test_a_small_budget_leaves_the_rest_unattributed(lcode, inliner):
    blame = ms.blame(inliner, lcode, budget=6)
    assert blame.compiles == 6 and 0 < blame.unattributed_bytes <= 2349
    assert "A larger budget" in str(blame)


def test_the_size_cap_is_named_and_charged_to_no_callee(lcode, tmp_path, inliner):
    at_o2 = [*lcode[:-3], "-O2", "-c", "src/ldump.c"]
    assert ms.record(at_o2, tmp_path / "heuristic").modules[0].identical
    assert "stopped asking" in ms.record(at_o2, tmp_path / "policy", inliner).warnings[0]
    cap = ["-mllvm", "-ml-advisor-size-increase-threshold=2"]
    capped = ms.record(at_o2, tmp_path / "capped", flags=cap)
    cost = capped.policy_bytes - capped.heuristic_bytes
    assert ms.blame(inliner, at_o2).unattributed_bytes == cost != 0


def test_lua_runs_when_built_under_the_eviction_sample(sources, tmp_path, clang):
    recording = ms.record(
        sources / "lua", tmp_path, "sample-spills", flags=["-O2"], keep_objects=True
    )
    assert recording.rows > 1000 and not all(module.identical for module in recording.modules)
    objects = [path for path in tmp_path.rglob("*.o") if path.name != "luac.c.o"]
    run(clang, *objects, "-lm", "-ldl", "-o", tmp_path / "lua")
    program = """
        local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
        local words = {}
        for word in ("pear fig apple"):gmatch("%a+") do words[#words + 1] = word:upper() end
        table.sort(words)
        print(fib(20), table.concat(words, "-"), ("%.3f"):format(math.sqrt(2)))"""
    assert run(tmp_path / "lua", "-e", program) == "6765\tAPPLE-FIG-PEAR\t1.414\n"


def test_blame_s_best_proposal_cures_lua(sources, inliner, tmp_path):
    plain, grown = map(sum, zip(*LUA_PROGRAMS.values(), strict=True))
    best = ms.blame(inliner, sources / "lua", budget=40).proposals[0]
    cured = ms.record(sources / "lua", tmp_path, ms.patch(inliner, rules=best.rule)).linked
    assert best.policy_bytes == cured.policy_bytes == grown - best.saved_bytes
    assert best.saved_bytes >= 0.75 * (grown - plain)
