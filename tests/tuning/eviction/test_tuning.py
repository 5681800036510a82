"""Tuning an eviction policy, on small functions that run out of registers."""

import shutil

import pytest

import mlgoscope as ms
from mlgoscope.tuning.eviction.allocations import optimised, varied_costs
from mlgoscope.tuning.eviction.first_weights import first_weights
from tests.support import refused
from tests.toolchain.projects import SOURCES, bare_database
from tests.tuning.test_tuning import stopping_after

pytestmark = pytest.mark.usefixtures("clang")


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    text = (SOURCES / "pressure.c").read_text()
    sources = {
        f"m{n}_c": text.replace("scramble", f"scramble{n}").replace(
            "(a & 1)", f"({name} & {n + 1})"
        )
        for n, name in enumerate("abcdefgh")
    }
    commands = [f"clang-22 -O2 -c m{n}.c" for n in range(8)]
    return bare_database(tmp_path_factory.mktemp("build"), commands, **sources)


@pytest.fixture(scope="module")
def tuning(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    return ms.tune(build, folder, advisor="eviction", **stopping_after(3))


def test_the_files_give_the_cost_that_is_reported(build, tuning, tmp_path):
    reported = tuning.to_dict()["spill_cost"]
    assert reported["percent"] == min(each.cost for each in tuning.rounds) < 0
    assert tuning.policy_bytes <= 1.005 * tuning.heuristic_bytes
    for name in ("model.tosa.mlir", "model.onnx"):
        recording = ms.record(build, tmp_path / name, tuning.folder.path / name)
        assert recording.to_dict()["spill_cost"] == reported and not recording.warnings


def test_held_out_modules_are_measured_apart(build, tuning, tmp_path):
    held = tuning.held_out
    alone = ms.record(build, tmp_path, tuning, only=held.modules)
    assert len(held.modules) == 1 and held.spill_cost.to_dict() == alone.spill_cost.to_dict()


def test_the_policy_is_fit_for_llvm(tuning, tmp_path):
    assert set(tuning.model.quantiles) == {s.name for s in tuning.model.used_inputs} - {"mask"}
    findings = ms.check(tuning, "sample-eviction-logs").findings
    assert not [each.code for each in findings if each.severity == "error"]
    assert "regalloc" in str(ms.export({"tuned": tuning.model}, tmp_path))


def test_it_resumes_on_a_cluster(build, tuning, tmp_path, scheduler):
    folder = shutil.copytree(tuning.folder.path, tmp_path / "copy")
    resumed = ms.tune(build, folder, advisor="eviction", scheduler=scheduler, **stopping_after(1))
    assert resumed.rounds[:3] == tuning.rounds
    assert resumed.rounds[3].spill_percent == tuning.rounds[2].spill_percent
    with refused("holds a tuning for eviction"):
        ms.tune(build, folder)


def test_a_given_model_is_the_baseline(build, tmp_path):
    tuning = ms.tune(build, tmp_path / "t", "first-unmasked", only="m0.c", **stopping_after(2))
    start = ms.record(build, tmp_path / "logs", "first-unmasked", only="m0.c").spill_cost
    wanted = 100 * ((tuning.spill_cost.policy + 1) / (start.policy + 1) - 1)
    assert min(0, *(each.cost for each in tuning.rounds)) == pytest.approx(wanted)
    assert "first-unmasked" in str(tuning)


def test_priority_is_refused(build, tmp_path):
    with refused("Only the inliner and eviction"):
        ms.tune(build, tmp_path, "sample-priority")


def test_only_the_functions_that_ask_keep_their_bodies(tmp_path):
    table = "static void *to[] = {&&a, &&b};"
    jumping = f"int jump(int i) {{ {table} goto *to[i]; a: return 1; b: return i; }}"
    text = f"{(SOURCES / 'pressure.c').read_text()}{jumping}\nint idle(int x) {{ return x * 77; }}"
    build = bare_database(tmp_path, ["clang-22 -O2 -g -c a.c"], a_c=text)
    job = ms.record(build, tmp_path / "logs", "first-unmasked").job_of("a.c")
    slim = optimised(job, None, kept={"scramble", "idle"})
    assert ", 77" not in slim.ir and "indirectbr" in slim.ir
    costs = varied_costs(slim.job, slim.ir, first_weights(), seed=0, distance=0.2)
    assert list(costs) == ["scramble"] and costs["scramble"].cost > 0
