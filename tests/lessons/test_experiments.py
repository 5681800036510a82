"""What the lessons ask of a compiler, against plain commands that share no code with it."""

import json
import os
import subprocess

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import mlgoscope as ms
from mlgoscope.core.tools import zig
from mlgoscope.lessons.experiments import evolution, game, two_files
from mlgoscope.lessons.experiments.evolution import Weights
from mlgoscope.toolchain.clang import find_clang
from tests.support import ROOT, run

SOURCES = ROOT / "sample_models/sources"
FLAGS = ["-Oz", "--target=x86_64-linux-gnu", "-c"]


def allocated_bytes(path):
    with path.open("rb") as stream:
        return sum(s["sh_size"] for s in ELFFile(stream).iter_sections() if s["sh_flags"] & 2)


def compiled_with(clang, source, folder, decide):
    """The answers that `decide` gave, from each turn's number and features, and the size."""
    base, answers = folder / "channel", []
    for pipe in (base.with_suffix(".in"), base.with_suffix(".out")):
        if not pipe.exists():
            os.mkfifo(pipe)
    channel = ["-enable-ml-inliner=release", f"-inliner-interactive-channel-base={base}"]
    command = [clang, *FLAGS, SOURCES / source, "-o", folder / "out.o"]
    with (
        subprocess.Popen([*command, *(word for flag in channel for word in ("-mllvm", flag))]),
        base.with_suffix(".in").open("wb", buffering=0) as replies,
        base.with_suffix(".out").open("rb") as questions,
    ):
        names = [feature["name"] for feature in json.loads(questions.readline())["features"]]
        for line in questions:
            if b"observation" in line:
                values = np.frombuffer(questions.read(8 * len(names)), np.int64)
                answers.append(decide(len(answers), dict(zip(names, values, strict=True))))
                replies.write(np.int64(answers[-1]).tobytes())
    return answers, allocated_bytes(folder / "out.o")


def plain_size(clang, source, folder):
    run(clang, *FLAGS, SOURCES / source, "-o", folder / "plain.o")
    return allocated_bytes(folder / "plain.o")


@pytest.fixture(scope="module")
def solved(clang):
    return game.solve(find_clang(clang), ms.load_model("always-inline"))


def test_the_games_optimum_is_that_of_a_separate_exhaustive_search(solved, clang, tmp_path):
    sizes, script = {}, []

    def follow_script(turn, features):
        return turn < len(script) and script[turn]

    while True:  # Count in binary, with as many digits as the compiler asks for.
        answers, size = compiled_with(clang, "game.c", tmp_path, follow_script)
        sizes[tuple(answers)] = size
        if all(answers):
            break
        last_refusal = max(turn for turn, answer in enumerate(answers) if not answer)
        script = [*answers[:last_refusal], True]

    assert sorted((play.answers, play.size) for play in solved.plays) == sorted(sizes.items())
    assert solved.best.size == min(sizes.values())
    assert solved.best.size < solved.heuristic.size == plain_size(clang, "game.c", tmp_path)
    assert solved.policy.size == size


def test_inlining_moves_the_callees_calls_and_the_last_call_deletes_it(solved):
    def calls(*answers):
        return {(c.caller, c.callee) for c in solved.after(answers).calls_left.values()}

    assert calls() - calls(False, True) == {("fade", "blend")}
    assert calls(False, True) - calls() == {("fade", "clamp")}
    assert "clamp" in solved.after(()).functions and "clamp" not in solved.after((True,)).functions
    assert not any("blend" in call for call in calls(False, True, False, True))


def test_evolution_takes_an_imitation_below_the_heuristic(clang, tmp_path):
    start, agreement = evolution.imitation(ms.load_corpus("sample-inliner-logs").sample(1000))
    training = evolution.train(find_clang(clang), start)
    (limit, bonus), size = training.path[-1]
    assert agreement > 0.99 and not training.is_stuck
    assert size < training.path[0].size == plain_size(clang, "shapes.c", tmp_path)

    def tuned(turn, features):
        return features["cost_estimate"] < limit + bonus / features["callee_users"]

    assert compiled_with(clang, "shapes.c", tmp_path, tuned)[1] == size


def test_evolution_stays_where_no_variation_matters(clang):
    training = evolution.train(find_clang(clang), Weights(10_000, 0))
    assert training.is_stuck and training.path[-1] == training.path[0]


def test_with_only_the_wheels_tools_objects_shrink_while_the_program_grows(
    monkeypatch, tmp_path, long_compile
):
    if not zig():
        pytest.skip("ziglang is not installed")
    monkeypatch.setenv("PATH", str(tmp_path))
    clang = find_clang()
    builds = two_files.build_every_way(clang)
    called, inlined = builds[False, False], builds[True, True]
    assert "ziglang" in clang.version
    assert inlined.summed < called.summed and inlined.linked.total > called.linked.total
    assert [len(size.functions) for size in (*called.objects, called.linked)] == [2, 2, 3]
