"""`headroom` on small programs, whose right answers can be had in other ways."""

import json
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

import mlgoscope as ms
from mlgoscope.cli.main import main
from mlgoscope.headroom_search.search import Search
from mlgoscope.lessons.experiments.game import solve
from mlgoscope.toolchain.clang import find_clang
from tests.headroom_search.rounds import search_for
from tests.support import ROOT, refused, written
from tests.toolchain.projects import SOURCES

GAME = SOURCES / "game.c"
IN_RAM = '__attribute__((section(".iram1")))'


@pytest.fixture
def game(tmp_path, clang, lld):
    """A copy, which a test may edit."""
    return [clang, "-Oz", "-c", shutil.copy(GAME, tmp_path)]


@pytest.fixture(scope="module")
def searched(tmp_path_factory, clang, lld):
    home = tmp_path_factory.mktemp("searched")
    command = [clang, "-Oz", "-c", shutil.copy(GAME, home)]
    return search_for(6, "sample-size", command, home / "out", jobs=1)


@pytest.mark.parametrize("start", ["sample-size", "always-inline"])
def test_it_finds_what_exhaustive_search_finds(start, game, tmp_path, clang):
    played = solve(find_clang(clang), ms.load_model(start))
    found = search_for(12, start, game, tmp_path / "out")
    assert found.policy_bytes - found.best_bytes == pytest.approx(
        played.policy.size - played.best.size,
        abs=8,  # The link pads the unwind table.
    )
    (best,) = found.best.rollouts.values()
    assert any(
        play.size == played.best.size and list(play.answers) == best.decisions.tolist()
        for play in played.plays
    )


def test_the_mistakes_are_named_and_sum_to_the_gain(searched):
    lines = GAME.read_text().splitlines()
    assert searched.mistakes and searched.best_bytes < searched.policy_bytes
    for each in searched.mistakes:
        assert f"{each.callee}(" in lines[each.line - 1]
        assert ms.decide("sample-size", each.features).decision != each.decision
    costs = [each.bytes for each in searched.mistakes]
    assert costs == sorted(costs, reverse=True)
    assert sum(costs) == searched.policy_bytes - searched.best_bytes
    assert "no proof of the optimum" in str(searched)


def test_calls_that_pay_only_together_are_one_entry(searched):
    (blend,) = [each for each in searched.mistakes if each.callee == "blend"]
    assert (blend.calls, blend.decision) == (2, 0)


def test_a_mistakes_code_before_and_after(searched):
    first = searched.mistakes[0]
    assert {first.caller, first.callee} == {f.name for f in searched.diff(first).functions}


def test_the_prices_are_labels_both_right_and_wrong(searched):
    priced = searched.corpus.to_frame()
    agrees = ms.score("sample-size", searched.corpus).decisions == priced["inlining_decision"]
    assert agrees.any() and not agrees.all() and (priced["reward"] > 0).all()


def test_the_prices_load_cleanly_and_make_a_trace(searched, tmp_path):
    assert not searched.corpus.warnings
    searched.corpus.survey().save(tmp_path / "rows.tfrecord")
    priced, again = (
        pd.read_parquet(searched.folder.priced),
        ms.load_corpus(tmp_path / "rows.tfrecord"),
    )
    columns = ["module", "cost_estimate", "inlining_decision", "reward"]
    assert again.to_frame()[columns].values.tolist() == priced[columns].values.tolist()


def test_the_exceptions_are_sorted_and_hold_no_absolute_path(searched):
    table = pd.read_csv(searched.folder.exceptions)
    assert set(table["source"]) == {"game.c"} and set(table["version"]) == {1}
    assert table.equals(table.sort_values(["source", "caller", "callee", "number"]))


def test_it_resumes_with_the_same_mistakes(searched, game, tmp_path, clang):
    folder = shutil.copytree(searched.folder.path, tmp_path / "again")
    again = search_for(0, "sample-size", game, folder)
    assert again.best_bytes == searched.best_bytes
    assert again.to_frame().drop(columns="file").equals(searched.to_frame().drop(columns="file"))
    with refused("another policy"):
        ms.headroom("always-inline", game, folder)
    with refused("another build"):
        ms.headroom("sample-size", [clang, "-Oz", "-c", str(SOURCES / "shapes.c")], folder)


def test_a_stored_search_opens_and_resumes(tmp_path, game):
    shutil.unpack_archive(ROOT / "tests/product/stored/headroom-1.zip", tmp_path / "old")
    assert len(ms.load_corpus(tmp_path / "old/priced.parquet"))
    resumed = search_for(0, "sample-size", game, tmp_path / "old")
    assert [(each.callee, each.bytes) for each in resumed.mistakes] == [("grey", 37), ("blend", 3)]


def test_after_an_edit_it_says_how_many_entries_hold(searched, game, tmp_path):
    written(tmp_path / "game.c", GAME.read_text().replace("grey", "brightness"))
    given = searched.folder.exceptions
    measured = ms.headroom("sample-size", game, tmp_path / "out", minutes=0, exceptions=given)
    entries = pd.read_csv(given)
    assert measured.entries == (len(entries), (entries["callee"] != "grey").sum())
    assert searched.best_bytes < measured.best_bytes < measured.policy_bytes


@pytest.mark.parametrize(("threshold", "status"), [("-10", 0), ("-20", 1)])
def test_the_gate_judges_what_ships(searched, game, tmp_path, threshold, status):
    folder = shutil.copytree(searched.folder.path, tmp_path / "out")
    before = {path.name: path.read_bytes() for path in folder.glob("[!.]*")}
    options = ["--minutes", "0", "--exceptions", folder / "exceptions.csv", "--json"]
    words = ["headroom", "sample-size", "-o", folder, f"--fail-above={threshold}", *options]
    done = CliRunner().invoke(main, [*map(str, words), "--", *map(str, game)])
    assert (done.exit_code, json.loads(done.stdout)["best_bytes"]) == (status, searched.best_bytes)
    assert before == {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_ctrl_c_keeps_the_best(game, tmp_path, ctrl_c):
    found = ms.headroom("sample-size", game, tmp_path / "out", on_round=lambda step: ctrl_c())
    assert (
        found.interrupted and found.best_bytes == found.rounds[-1].best_bytes < found.policy_bytes
    )
    given = found.folder.exceptions
    again = ms.headroom("sample-size", game, tmp_path / "again", minutes=0, exceptions=given)
    assert again.best_bytes == found.best_bytes


def test_on_a_cluster(game, tmp_path, scheduler):
    found = search_for(2, "sample-size", game, tmp_path / "out", scheduler=scheduler)
    assert found.best_bytes < found.policy_bytes


@pytest.mark.parametrize(("linkage", "may_call"), [("static inline", True), ("inline", False)])
def test_no_answer_that_breaks_the_build_is_kept(tmp_path, clang, lld, linkage, may_call):
    """Calling `mix` is smaller, but C99 gives a plain inline function no body to call."""
    body = "int mix(int x) { return (x * 77 ^ x >> 3) * (x + 91) / (x | 5) - (x ^ x >> 7) % 13; }"
    users = "".join(f"int user{n}(int x) {{ return mix(x + {n}); }}\n" for n in range(6))
    command = [clang, "-O2", "-c", str(written(tmp_path / "mix.c", f"{linkage} {body}\n{users}"))]
    no_cap = ["-mllvm", "-ml-advisor-size-increase-threshold=100"]  # Or the start itself breaks.
    found = search_for(2, "always-inline", command, tmp_path / "out", flags=no_cap)
    assert (found.best_bytes < found.policy_bytes) == may_call and not found.harms
    assert 0 in set(found.corpus.to_frame()["inlining_decision"])


@pytest.mark.parametrize(("placed", "may_inline"), [("", True), (IN_RAM, False)])
def test_code_in_ram_is_not_moved_to_flash(tmp_path, clang, lld, placed, may_inline):
    code = GAME.read_text().replace("static int grey", f"{placed} static int grey")
    command = [clang, "-Oz", "-c", str(written(tmp_path / "game.c", code))]
    found = search_for(3, "sample-size", command, tmp_path / "out")
    assert ("grey" in {each.callee for each in found.mistakes}) == may_inline


def test_by_the_projects_own_command(tmp_path, clang, lld, tool, monkeypatch):
    monkeypatch.setattr(Search, "most_rounds", 3)
    project = tmp_path / "project"
    written(project / "game.c", GAME.read_text())
    command = f"{clang.rpartition('/')[2]} -Oz -fPIC -c game.c && cc -shared game.o -o game.so"
    found = ms.headroom("sample-size", project, tmp_path / "out", build_with=command)
    assert found.confirmed and found.best_bytes < found.policy_bytes
    assert [each.name for each in found.targets] == ["game.so"]


def test_one_command_for_several_sources_gives_each_its_own_answers(tmp_path, clang, lld):
    project = shutil.copytree(ROOT / "sample_models/calculator", tmp_path / "project")
    written(project / "early.S", '.section .note.GNU-stack,"",@progbits\n')
    written(project / "unused.c", GAME.read_text())
    sources = "early.S unused.c main.c machine.c compiler.c"
    link = "cc early.o main.o machine.o compiler.o -o calc"
    commands = {
        "apart": f"for s in {sources}; do cc -Oz -c $s; done; {link}",
        "together": f"cc -Oz -c {sources}; {link}",
        "linking": "cc -Oz early.S main.c machine.c compiler.c -o calc",
    }
    found = search_for(
        2, "sample-size", project, tmp_path / "apart", build_with=commands.pop("apart")
    )
    assert "compiler.c" in {each.module for each in found.mistakes}
    for name, command in commands.items():
        given = {"exceptions": found.folder.exceptions, "build_with": command}
        measured = ms.headroom("sample-size", project, tmp_path / name, minutes=0, **given)
        assert measured.confirmed and measured.best_bytes == found.best_bytes < found.policy_bytes


def test_a_hidden_inline_function_is_not_priced_as_an_export(tmp_path, clang, lld):
    code = """
    inline int twice(int x) { return x + x; }
    [[gnu::noinline, gnu::visibility("default")]] inline int exported(int x) { return x * 77 % 13; }
    int use(int x) { return twice(x) + exported(x); }
    """
    flags = ["-Oz", "-fPIC", "-fvisibility-inlines-hidden"]
    command = [clang, *flags, "-c", str(written(tmp_path / "maths.cpp", code))]
    never = ms.patch("three-features", rules="if callee_users >= 0 then 0")
    found = search_for(1, never, command, tmp_path / "out")
    (priced,) = found.corpus.to_frame()["reward"]
    assert priced == pytest.approx(found.policy_bytes - found.best_bytes, abs=8)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("sample-eviction", {}, "for the inliner only"),
        ("sample-size", {"minutes": -1}, "not below 0"),
        ("sample-size", {"flags": ["-O0"]}, "never asked"),
        ("sample-size", {"flags": ["-flto"], "link": "cc {objects} -o {output}"}, "Under LTO"),
    ],
)
def test_refusals(game, tmp_path, model, options, message):
    with refused(message):
        ms.headroom(model, game, tmp_path / "out", **options)
