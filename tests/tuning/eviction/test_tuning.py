"""Tuning an eviction policy, on small functions that run out of registers."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import mlgoscope as ms
from mlgoscope.tuning.eviction.allocations import optimised, tried
from mlgoscope.tuning.eviction.scorer import FEATURES, PLAIN, as_network, weights_of
from tests.cli.test_commands import as_json, invoke
from tests.support import refused, written
from tests.toolchain.projects import SOURCES, bare_database
from tests.tuning.rounds import AMPLE_MINUTES, stopping_after, tune_for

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
def blind():
    """A poor start, which does not see how much a range is used."""
    is_density = np.arange(len(PLAIN)) % len(FEATURES) == FEATURES.index("use_def_density")
    return replace(as_network(np.where(is_density, 0, PLAIN)).model, name="blind")


@pytest.fixture(scope="module")
def tuning(build, blind, tmp_path_factory):
    return tune_for(2, build, tmp_path_factory.mktemp("tuned"), blind, passes=4, jobs=1)


def test_the_search_improves_on_a_poor_start(tuning):
    """Only one round is searched, since the best of many could come from any walk."""
    start, tuned = tuning.rounds
    assert start.spill_percent == 0 and tuned.spill_percent < -10


def test_the_files_give_the_cost_that_is_reported(build, tuning, tmp_path):
    reported = tuning.to_dict()["spill_cost"]
    assert tuning.policy_bytes <= 1.005 * tuning.baseline_bytes
    for name in ("model.tosa.mlir", "model.onnx"):
        recording = ms.record(build, tmp_path / name, tuning.folder.path / name)
        assert recording.to_dict()["spill_cost"] == reported and not recording.warnings


def test_the_gain_over_the_start_stands_beside_that_over_the_heuristic(
    build, blind, tuning, tmp_path
):
    said, start = tuning.to_dict(), ms.record(build, tmp_path, blind, jobs=1)
    gain, total = said["spill_cost_against_start"]["percent"], said["spill_cost"]["percent"]
    assert said["start"] == "blind" and said["baseline_bytes"] == start.linked.policy_bytes
    assert gain == min(each.cost for each in tuning.rounds) < 0
    assert (100 + gain) * (100 + start.spill_cost.percent) == pytest.approx(100 * (100 + total))
    assert f"against the start, blind: {gain:+.2f}%" in str(tuning)
    assert f"against the heuristic: {total:+.2f}%" in str(tuning)


def test_with_no_gain_over_the_sample_nothing_is_written(build, tmp_path):
    words = ["--advisor", "eviction", "-p", build, "--only", "m0.c", "-o", tmp_path, "-j", 1]
    with stopping_after(1):
        printed = invoke("tune", *words, "--minutes", AMPLE_MINUTES, status=1).stdout
        said = as_json("tune", *words, "--minutes", AMPLE_MINUTES, status=1)
    assert said["start"] == "sample-spills"
    assert "Nothing measured a lower spill cost than sample-spills" in printed
    assert f"against the heuristic: {said['spill_cost']['percent']:+.2f}%" in printed
    assert said["model"] is None and said["spill_cost_against_start"]["percent"] == 0
    assert not list(tmp_path.glob("model.*"))


def test_what_improves_on_the_sample_must_beat_the_heuristic_too(build, blind, tmp_path):
    """A worse policy bears the sample's name here, and the search has got as far as `blind`."""
    start = replace(ms.load_model("first-unmasked"), name="sample-spills")
    options = {"only": "m0.c", "jobs": 1}
    tune_for(0, build, tmp_path, start, **options).folder.note(weights=weights_of(blind).tolist())
    tuning = tune_for(1, build, tmp_path, start, **options)
    assert tuning.rounds[0].cost < 0 and tuning.model is None
    assert "than both sample-spills and the heuristic" in str(tuning)


def test_a_stored_tuning_that_calls_its_start_the_heuristic_resumes(build, tuning, tmp_path):
    """Release 1.2 wrote so, and measured its rounds against the heuristic."""
    folder = shutil.copytree(tuning.folder.path, tmp_path / "copy")
    journal = json.loads((folder / "tuning.json").read_text())
    rounds = [
        {"seconds": 1, "policy_bytes": 990, "baseline_bytes": 1000, "spill_percent": -20},
        {"seconds": 2, "policy_bytes": 980, "baseline_bytes": 1000, "spill_percent": -40},
    ]
    written(folder / "tuning.json", json.dumps(journal | {"start": "heuristic", "rounds": rounds}))
    resumed = tune_for(0, build, folder, advisor="eviction", jobs=1)
    assert resumed.start == "sample-spills" and resumed.folder.journal.weights == journal["weights"]
    assert resumed.to_frame().to_numpy().tolist() == [[1, 990, 990, 0], [2, 980, 990, -25]]


def test_held_out_modules_are_measured_apart(build, blind, tuning, tmp_path):
    held = tuning.held_out
    before, after = (
        ms.record(build, tmp_path / name, policy, only=held.modules).spill_cost.policy
        for name, policy in {"start": blind, "tuned": tuning}.items()
    )
    assert len(held.modules) == 1
    assert (held.spill_cost.heuristic, held.spill_cost.policy) == (before, after)


def test_the_policy_is_fit_for_llvm(tuning, tmp_path):
    assert set(tuning.model.quantiles) == {s.name for s in tuning.model.used_inputs} - {"mask"}
    findings = ms.check(tuning, "sample-eviction-logs").findings
    assert not [each.code for each in findings if each.severity == "error"]
    assert "regalloc" in str(ms.export({"tuned": tuning.model}, tmp_path))


def test_it_resumes_on_a_cluster(build, blind, tuning, tmp_path, scheduler):
    folder = shutil.copytree(tuning.folder.path, tmp_path / "copy")
    resumed = tune_for(1, build, folder, blind, scheduler=scheduler)
    assert resumed.rounds[:2] == tuning.rounds
    assert resumed.rounds[2].spill_percent == tuning.rounds[1].spill_percent
    with refused("holds a tuning for eviction"):
        ms.tune(build, folder)


def test_a_given_model_is_the_baseline(build, tmp_path):
    tuning = tune_for(2, build, tmp_path / "t", "first-unmasked", only="m0.c")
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
    recording = ms.record(build, tmp_path / "logs", "first-unmasked")
    slim = optimised(recording.compiled.module("a.c").job, recording.spill_cost.asking)
    assert ", 77" not in slim.ir and "indirectbr" in slim.ir
    ((function, along, against, _),) = tried(slim, list(slim.lines), PLAIN, seed=0)
    assert function.symbol == "scramble" and min(along, against) > 0
