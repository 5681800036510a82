"""Tuning, on a small project whose best decisions LLVM's heuristic misses."""

import json
import re
import shutil
import signal
import subprocess
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.advisors import INLINER
from mlgoscope.recording.executors import Workers
from mlgoscope.toolchain.builds import BuildOptions
from mlgoscope.toolchain.planning import plan
from mlgoscope.tuning.fitting import Fitter
from mlgoscope.tuning.inlining import trainer
from mlgoscope.tuning.inlining.learner import Learner
from mlgoscope.tuning.inlining.pricing import Experiment, priced
from mlgoscope.tuning.workload import Workload
from tests.cli.test_commands import invoke
from tests.support import MLGOSCOPE, refused, run, written
from tests.toolchain.projects import llvm_size, project
from tests.tuning.rounds import AMPLE_MINUTES, stopping_after, tune_for

pytestmark = pytest.mark.usefixtures("clang")

# The heuristic keeps `helper`, which has two callers, though the module is smaller without it.
MODULE = """
void report(int);
static void helper(int *values) {{ report(values[{n}]); }}
static void large(int *v) {{ for (int i = 0; i < v[0]; i++) report(v[i] * {n} + v[i + 1] / v[2]); }}
int first{n}(int *values) {{ helper(values); large(values); return values[0]; }}
int second{n}(int *values) {{ large(values); helper(values + 1); large(values); return values[1]; }}
static int scaled(int *v) {{ return v[1] * v[2] + {n}; }}
int third{n}(int *v) {{ return scaled(v) + 1; }}
int fourth{n}(int *v) {{ return scaled(v) + 2; }}
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    names = [written(folder / f"m{n}.c", MODULE.format(n=n)).name for n in range(3, 11)]
    entries = [
        {"directory": str(folder), "file": name, "arguments": ["clang-22", "-Oz", "-c", name]}
        for name in names
    ]
    return written(folder / "compile_commands.json", json.dumps(entries))


@pytest.fixture(scope="module")
def tuning(build, tmp_path_factory):
    return tune_for(3, build, tmp_path_factory.mktemp("tuned"))


def test_the_files_give_the_size_that_is_reported(build, tuning, tmp_path):
    assert tuning.policy_bytes < tuning.baseline_bytes and len(tuning.rounds) == 3
    assert tuning.to_dict()["start"] == "the heuristic" and not tuning.interrupted
    assert tuning.policy_bytes == tuning.to_frame()["policy_bytes"].min()
    for name in ("model.tosa.mlir", "model.onnx"):
        recording = ms.record(build, tmp_path / name, tuning.folder.path / name)
        assert astuple(recording.linked) == (tuning.baseline_bytes, tuning.policy_bytes)
        assert recording.split.sentence in str(tuning)


def test_the_policy_has_production_shape(tuning):
    assert set(tuning.model.quantiles) == {spec.name for spec in tuning.model.used_inputs}
    assert len(ms.optimize(tuning).rewrites) > 1
    assert ms.lower(tuning, "llvm").failure is None


def test_held_out_modules_are_not_priced_and_are_measured_apart(build, tuning, tmp_path):
    held = tuning.held_out
    priced_modules = set(tuning.corpus.to_frame()["module"])
    assert len(held.modules) == 1 and len(priced_modules) == 7
    assert priced_modules.isdisjoint(held.modules)
    alone = ms.record(build, tmp_path, tuning, only=held.modules)
    assert astuple(alone.linked) == (held.baseline_bytes, held.policy_bytes)


def test_the_prices_are_a_corpus_that_shows_where_a_policy_is_wrong(tuning):
    corpus = ms.load_corpus(tuning.folder.path / "priced.parquet")
    frame = corpus.to_frame()
    assert len(ms.load_corpus(tuning.folder.path)) == len(frame)
    assert corpus.advisor.name == "inliner" and not corpus.warnings
    assert set(frame.query("callee == 'large'")["inlining_decision"]) == {0}
    wrong = frame["reward"][frame["inlining_decision"] == 0].sum()
    chart = ms.plots.mistakes(ms.score("always-inline", corpus).survey(), "cost_estimate")
    assert sum(sum(bars.y) for bars in chart.data) == pytest.approx(wrong) and wrong > 0


def test_it_resumes_with_its_best_and_its_prices(build, tuning, tmp_path):
    folder = shutil.copytree(tuning.folder.path, tmp_path / "copy")
    resumed = tune_for(1, build, folder, seed=5)
    assert (
        resumed.rounds[:3] == tuning.rounds and resumed.rounds[3].seconds > tuning.rounds[2].seconds
    )
    assert resumed.policy_bytes <= tuning.policy_bytes
    assert resumed.held_out.modules == tuning.held_out.modules
    assert len(resumed.corpus) == len(tuning.corpus)
    with refused("another start"):
        ms.tune(build, folder, "always-inline")


def test_a_given_model_is_the_baseline(tmp_path):
    build = project(tmp_path / "build")
    tuning = tune_for(2, build, tmp_path / "tuned", "always-inline", jobs=1)
    start = ms.record(build, tmp_path / "logs", "always-inline").linked
    assert (tuning.heuristic_bytes, tuning.baseline_bytes) == astuple(start)
    assert tuning.policy_bytes < start.policy_bytes and tuning.held_out is None


def test_no_gain_gives_no_model(tmp_path):
    source = "static int next(int x) { return x + 1; }\nint f(int x) { return next(x); }"
    entry = {"directory": str(tmp_path), "file": "f.c", "command": "clang-22 -Oz -c f.c"}
    written(tmp_path / "f.c", source)
    build = written(tmp_path / "compile_commands.json", json.dumps([entry]))
    words = ["-p", build, "-o", tmp_path / "out", "-j", 1, "--minutes", AMPLE_MINUTES]
    with stopping_after(2):
        assert "no model was written: 2 rounds" in invoke("tune", *words, status=1).stdout
    assert not list((tmp_path / "out").glob("model.*"))


@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_keeps_the_best_so_far(build, tmp_path):
    command = [MLGOSCOPE, "tune", "-p", build, "-o", tmp_path, "--json", "--minutes", "600"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        next(line for line in process.stderr if "(-" in line)
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate()
    said = json.loads(output)
    assert process.returncode == 0 and said["interrupted"], errors
    assert "Traceback" not in errors
    assert ms.evaluate(said["model"], build).results[0].policy_bytes == said["policy_bytes"]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_ctrl_c_that_lands_in_a_finaliser_still_stops_it(build, tmp_path, ctrl_c, jobs):
    class Doomed:
        def __del__(self):
            ctrl_c()

    def on_round(done):
        assert not seen, "It went on."
        seen.append(done)
        Doomed()

    seen = []
    assert tune_for(2, build, tmp_path, jobs=jobs, on_round=on_round).interrupted


@pytest.mark.filterwarnings("ignore:Training interrupted")
def test_a_ctrl_c_that_scikit_learn_catches_still_stops_a_fit(ctrl_c, monkeypatch):
    monkeypatch.setattr("sklearn.neural_network.MLPClassifier._backprop", lambda *_: ctrl_c())
    with pytest.raises(KeyboardInterrupt):
        Fitter([2]).fit(np.eye(2), np.array([False, True]), steps=20)


def test_on_a_cluster_the_rounds_are_the_same(build, tuning, tmp_path, scheduler):
    spread = tune_for(2, build, tmp_path, scheduler=scheduler)
    assert [r.policy_bytes for r in spread.rounds] == [r.policy_bytes for r in tuning.rounds[:2]]


def test_what_cannot_be_tuned_is_refused(build, tmp_path):
    with refused("cannot answer for the inliner"):
        ms.tune(build, tmp_path / "a", "sample-eviction", advisor="inliner")
    with refused("never asked"):
        ms.tune(build, tmp_path / "b", flags=["-O0"])
    with refused("above 0"):
        ms.tune(build, tmp_path / "c", minutes=0)
    with refused("holds other files"):
        ms.tune(build, written(tmp_path / "d/model.onnx", "mine").parent)


@pytest.mark.parametrize(
    ("callee", "is_whole"), [("helper", True), ("large", True), ("scaled", True), ("helper", False)]
)
def test_a_price_is_what_the_object_gains(build, tmp_path, tool, clang, callee, is_whole):
    """Once the first of two calls is inlined, the network inlines the last of its own accord."""
    workload = Workload([plan(build, INLINER, BuildOptions(only="m3.c"))], Workers(1))
    seen = [workload.compiled(p).rows["m3.c"] for p in (None, ms.load_model("always-inline"))]
    rows = pd.concat(seen).eval("inlining_decision = inlining_default")
    inliner = Learner(rows, 0).imitate(rows)
    base = trainer.rolled_out(workload, inliner, ["m3.c"], np.inf)[0]["m3.c"]
    sites = base.sites[callee]
    reversal = Experiment(
        tuple(sites if is_whole else sites[:1]), not base.decisions[sites[0]], is_whole
    )
    prices = priced(workload.modules["m3.c"].job, inliner, base, [reversal], {})

    def size(attribute):
        marked = rf"__attribute__(({attribute})) \g<0>"
        source = re.sub(rf"static \w+ {callee}", marked, MODULE.format(n=3))
        run(clang, "-Oz", "-c", written(tmp_path / "m.c", source), "-o", tmp_path / "m.o")
        return llvm_size(tool, tmp_path / "m.o")

    assert prices["callee"].tolist() == [callee] * len(sites)
    gain, padding = size("noinline") - size("always_inline"), 4  # Of the last unwind entry.
    assert prices["gain"].sum() == pytest.approx(gain, abs=padding)


def test_a_function_that_three_modules_share_is_priced_at_a_third_in_each(
    tmp_path, clang, lld, tool
):
    """So the three prices add up to what the link gains, once no module needs its copy."""
    header = """void report(int);
        ATTRIBUTE inline void trace(int x) { report(x); report(x + 1); report(x * 3);
            report(~x); }"""
    sources = [
        str(
            written(
                tmp_path / f"{name}.cpp", f"{header} int {name}(int x) {{ trace(x); return 1; }}"
            )
        )
        for name in "abc"
    ]

    def linked(attribute):
        run(clang, "-Oz", f"-DATTRIBUTE=__attribute__(({attribute}))", "-c", *sources, cwd=tmp_path)
        flags = ["--unresolved-symbols=ignore-all", "-z", "norelro", "-e", "0"]
        run(lld, *flags, "a.o", "b.o", "c.o", "-o", "image", cwd=tmp_path)
        return llvm_size(tool, tmp_path / "image")

    command = [clang, "-Oz", "-DATTRIBUTE=", "-c", *sources]
    workload = Workload([plan(command, INLINER, BuildOptions())], Workers(1))
    rows = pd.concat(workload.compiled(None).rows.values())
    inlining = pd.concat([rows, rows.assign(cost_estimate=10_000)]).eval(
        "inlining_decision = cost_estimate < 10_000"
    )
    inliner = Learner(inlining, 0).imitate(inlining)
    rollouts, _ = trainer.rolled_out(workload, inliner, list(workload.modules), np.inf)
    plans = [(name, {"_Z5tracei": Experiment((0,), False, False)}) for name in rollouts]
    prices = pd.concat(trainer.prices(workload, inliner, rollouts, plans, np.inf))
    gain, padding = linked("noinline") - linked("always_inline"), 8
    assert len(prices) == 3 and gain < 0
    assert prices["gain"].sum() == pytest.approx(gain, abs=padding)


def test_a_tuning_begun_from_the_earlier_sample_goes_on_from_that(tmp_path):
    build, folder = project(tmp_path / "build", ["shapes.c"]), tmp_path / "tuned"
    tune_for(0, build, folder, "sample-size-1", jobs=1)
    assert tune_for(0, build, folder, "sample-size", jobs=1).start == "sample-size-1"


def test_the_network_is_not_shown_what_describes_the_module(tuning):
    assert not {"node_count", "edge_count"} & {spec.name for spec in tuning.model.used_inputs}
