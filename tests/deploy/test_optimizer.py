import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.deploy import optimizer, rewrites
from mlgoscope.models import bucketize
from tests.support import refused


@pytest.mark.parametrize(
    ("name", "logs"), [("inliner-llvm11", "inliner"), ("eviction-untrained", "eviction")]
)
def test_no_decision_changes_in_the_compiled_result(data, expected, tmp_path, tool, name, logs):
    tool("g++")
    original = ms.load_model(data / "models" / name / "model.tosa.mlir")
    ms.optimize(original, output=tmp_path / "fast.mlir")
    fast = ms.load_model(tmp_path / "fast.mlir")
    assert ms.lower(fast, "llvm").llvm_objection is None
    assert (fast.inputs, fast.quantiles.keys()) == (original.inputs, original.quantiles.keys())
    assert fast.layers()["parameters"].tolist() == original.layers()["parameters"].tolist()
    scores = ms.score(fast, data / "logs" / logs, "cpp")
    assert scores.ties.sum() <= 2
    np.testing.assert_array_equal(
        scores.decisions[~scores.ties], expected(name)["decision"][~scores.ties]
    )


def test_a_repaired_model_decides_as_litert_does(eviction, eviction_logs, expected):
    scores = ms.score(ms.optimize(eviction, repair=True).model, eviction_logs, "jit")
    wanted = expected("eviction-untrained")["litert_decision"]
    np.testing.assert_array_equal(scores.decisions[~scores.ties], wanted[~scores.ties])


@pytest.mark.parametrize("name", ["sample-priority.onnx", "always-inline", "first-unmasked"])
def test_optimising_twice_changes_nothing_more(name):
    once = ms.optimize(name)
    assert ms.optimize(once.model).tosa == once.tosa


def test_a_rewrite_that_is_wrong_only_for_nan_writes_nothing(tmp_path, monkeypatch, long_compile):
    monkeypatch.setattr(optimizer, "SPEEDUPS", [rewrites.repair_buckets])
    with refused("differs from the original.*edges of.*Nothing was written"):
        ms.optimize("sample-eviction", output=tmp_path / "fast.mlir")
    assert not list(tmp_path.iterdir())


def test_a_rewrite_that_moves_one_boundary_is_caught(monkeypatch):
    search = bucketize.search
    monkeypatch.setattr(
        bucketize, "search", lambda x, table, **how: search(x, table + (table == 200), **how)
    )
    monkeypatch.setattr(bucketize, "_recognise_search", lambda *_: None)
    with refused("differs from the original"):
        ms.optimize("three-features")


def test_a_repair_needs_the_trained_model():
    with refused("Give its TFLite or ONNX file"):
        ms.optimize("three-features", repair=True)


@pytest.mark.parametrize("name", ["model.onnx", "model.tosa.mlir"])
def test_a_network_on_raw_floats_keeps_its_logits(data, name):
    wanted = np.load(data / "expected/unroll-acpo.npz")
    model = ms.optimize(data / "models/unroll-acpo" / name).model
    rows = pd.DataFrame({model.inputs[0].name: list(wanted["input.1"])})
    np.testing.assert_allclose(ms.score(model, rows).logits, wanted["expected_logits"], atol=1e-4)


def test_a_repair_that_changes_nothing_is_not_claimed():
    result = ms.optimize("sample-priority.onnx", repair=True)
    assert not result.is_repaired and "repair" not in result.headline.lower()
    assert "repaired" not in ms.export({"p": result}).files["README.md"]
