"""Spill costs, held against clang's own remarks."""

import math
import shutil

import pytest
import yaml

import mlgoscope as ms
from mlgoscope.recording.evictions import answered_otherwise, evictions_in
from mlgoscope.recording.spill_cost import FunctionCost, SpillCost
from tests.support import refused, run, written
from tests.toolchain.projects import SOURCES, bare_database

PRESSURE = (SOURCES / "pressure.c").read_text()
TWO = f"{PRESSURE}long stir{PRESSURE.partition('long scramble')[2].replace('i | 1', 'i | j | 1')}"
MAIN = """
long scramble(const long *, int), stir(const long *, int);
long observe(long value) { return value; }
int main(void) {
  long input[10] = {1, 2, 3};
  for (int n = 0; n < 700; n++) scramble(input, 9);
  for (int n = 0; n < 3; n++) stir(input, 9);
}
"""


def remarked(folder, *flags):
    """Each function's cost for one call, and its calls, by a separate compile."""
    run("clang-22", "-O2", *flags, "-fsave-optimization-record", "-c", "two.c", cwd=folder)
    remarks = yaml.load_all((folder / "two.opt.yaml").read_text(), yaml.BaseLoader)
    return {
        each["Function"]: (
            sum(float(v) for arg in each["Args"] for k, v in arg.items() if k.endswith("Cost")),
            int(each.get("Hotness", 1)),
        )
        for each in remarks
        if each["Name"] == "SpillReloadCopies"
    }


@pytest.fixture(scope="module")
def build(tmp_path_factory, clang):
    folder = tmp_path_factory.mktemp("build")
    return bare_database(folder, ["clang-22 -O2 -Werror -c two.c"], two_c=TWO)


@pytest.fixture(scope="module")
def recording(build, tmp_path_factory):
    return ms.record(build, tmp_path_factory.mktemp("recording"), "first-unmasked")


@pytest.mark.parametrize("policy", ["first-unmasked", "sample-priority"])
def test_without_a_profile_it_is_the_mean_over_the_functions(build, tmp_path, policy):
    recording, plain = ms.record(build, tmp_path, policy), remarked(build.parent)
    functions, cost = recording.functions().set_index("function"), recording.spill_cost
    assert functions["heuristic_cost"].to_dict() == pytest.approx(
        {name: each for name, (each, _) in plain.items()}
    )
    ratios = (functions["policy_cost"] + 1) / (functions["heuristic_cost"] + 1)
    assert cost.percent == pytest.approx(100 * (math.sqrt(ratios.prod()) - 1)) and cost.percent
    assert cost.heuristic == pytest.approx(sum(each for each, _ in plain.values()))
    assert "geometric mean of the 2 functions that asked" in str(recording)


def test_with_a_profile_each_function_counts_as_often_as_it_ran(build, tmp_path, tool):
    folder = shutil.copytree(build.parent, tmp_path / "build")
    written(folder / "main.c", MAIN)
    run("clang-22", "-O2", "-fprofile-instr-generate=raw", "two.c", "main.c", cwd=folder)
    run(folder / "a.out", cwd=folder)
    run(tool("llvm-profdata-22"), "merge", "raw", "-o", "counts", cwd=folder)
    flag = f"-fprofile-instr-use={folder / 'counts'}"
    recording = ms.record(folder, tmp_path / "out", "first-unmasked", flags=[flag])
    plain, cost = remarked(folder, flag), recording.spill_cost
    assert {name: calls for name, (_, calls) in plain.items()} == {"scramble": 700, "stir": 3}
    assert cost.heuristic == pytest.approx(sum(each * calls for each, calls in plain.values()))
    assert cost.percent == pytest.approx(100 * (cost.policy / cost.heuristic - 1))
    rewards = recording.corpus.to_frame().groupby("context")["reward"].first()
    assert -rewards.sum() == pytest.approx(cost.policy - cost.heuristic, rel=1e-5)


def test_a_function_s_saving_is_the_reward_of_its_rows(recording):
    rewards = ms.load_corpus(recording.folder.path).to_frame().groupby("context")["reward"]
    changes = recording.functions().set_index("function")["cost_change"]
    assert (-rewards.min()).to_dict() == pytest.approx(changes.to_dict(), rel=1e-5)
    assert rewards.min().equals(rewards.max()) and changes.nunique() == 2
    losses = recording.corpus.survey().ranking("function", measure="loss")
    assert losses["function"].tolist() == changes.index.tolist()


def test_one_deep_loop_does_not_decide_the_mean():
    def costs(*pairs):
        return SpillCost([FunctionCost("m", str(n), *p, None, 1) for n, p in enumerate(pairs)])

    cost = costs((9999, 4999), (1, 3), (1, 3), (1, 1))
    assert cost.percent == pytest.approx(100 * (2**0.25 - 1)) and cost.policy < cost.heuristic
    assert (cost.better, cost.worse) == (1, 2)
    assert cost.against(costs((0, 4999), (0, 3), (0, 3), (0, 31))).percent == pytest.approx(-50)


def test_the_gate_and_the_ranking_go_by_spill_cost(build):
    evaluation = ms.evaluate(["first-unmasked", "sample-eviction"], build)
    totals = evaluation.totals().set_index("policy")
    best, worst = totals["spill_percent"].idxmin(), totals["spill_percent"].max()
    assert f"{best}, {totals['spill_percent'].min():+.2f}% against" in evaluation.verdict
    assert "Smallest" not in evaluation.verdict and worst > totals["percent"].max() + 1
    assert "the spill cost of" in evaluation.objections(worst - 0.01)[0]
    assert not evaluation.objections(worst + 0.01)
    figure = ms.plots.evaluation(evaluation)
    assert [bars.x[0] for bars in figure.data] == pytest.approx(totals["spill_percent"].tolist())


def test_spills_and_reloads_are_marked_and_have_a_source_line(recording):
    for function in recording.diff("two.c").functions:
        marked = [line for line in function.after.lines if line.spill_mark]
        assert {line.spill_mark for line in marked} == {"spill", "reload"}
        assert all(line.has_place and "(%rsp)" in line.text for line in marked)


def test_an_eviction_can_be_given_another_answer(recording, build, tmp_path):
    evictions = evictions_in(recording, "two.c", "stir")
    frame = recording.corpus.to_frame()
    assert evictions["row"].tolist() == frame.index[frame["context"] == "stir"].tolist()
    chosen = evictions.iloc[-1]
    decision, slot, asked = chosen["decision"], chosen["legal"][1], []

    def by_hand(features):
        asked.append(None)
        return slot if len(asked) == decision + 1 else int(features["mask"].ravel().argmax())

    wanted = ms.record(build, tmp_path, by_hand, advisor="eviction").compiled.module("two.c").record
    again = answered_otherwise(recording, "two.c", "stir", decision, slot).modules["two.c"]
    assert again.size.spill_costs == wanted.policy.spill_costs
    assert [each.name for each in again.diff("asm").functions] == ["stir"]
    masked = next(each for each in range(33) if each not in chosen["legal"])
    with refused("no legal answer"):
        answered_otherwise(recording, "two.c", "stir", decision, masked)
