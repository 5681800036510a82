import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.core import tools
from mlgoscope.engines.engine import engine_for
from mlgoscope.ir import builder as tosa
from tests.support import built, refused


@pytest.fixture(params=["batch", "source", "jit", "cpp"])
def engine(request, tool):
    if request.param == "cpp":
        tool("g++")
    return request.param


def test_the_trained_inliner(inliner, inliner_logs, expected, engine):
    scores, wanted = ms.score(inliner, inliner_logs, engine), expected("inliner-llvm11")
    np.testing.assert_array_equal(scores.decisions, wanted["decision"])
    np.testing.assert_allclose(scores.logits, wanted[["logit_0", "logit_1"]], atol=1e-4, rtol=0)


def test_row_by_row_from_one_buffer_as_a_compiler_asks(inliner, inliner_logs, expected):
    run, frame = engine_for(inliner), inliner_logs.to_frame()[:3000]
    feeds = {spec.name: spec.zeros(1) for spec in inliner.used_inputs}
    logits = []
    for row in frame[list(feeds)].to_dict("records"):
        for name, value in row.items():
            feeds[name][:] = value
        logits.append(run(feeds, 1).logits[0])
    wanted = expected("inliner-llvm11")[["logit_0", "logit_1"]][:3000]
    np.testing.assert_allclose(logits, wanted, atol=1e-4, rtol=0)


def test_eviction_with_its_nan_rows(eviction, eviction_logs, expected, engine):
    scores = ms.score(eviction, eviction_logs, engine)
    wanted = expected("eviction-untrained")["litert_decision" if engine == "source" else "decision"]
    assert scores.ties.sum() <= 4
    np.testing.assert_array_equal(scores.decisions[~scores.ties], wanted[~scores.ties])


@pytest.mark.parametrize("form", ["model.tosa.mlir", "model.onnx"])
def test_the_unroll_classifier_as_cpp(data, tool, form):
    tool("g++")
    wanted = np.load(data / "expected/unroll-acpo.npz")
    model = ms.load_model(data / "models/unroll-acpo" / form)
    rows = pd.DataFrame({model.inputs[0].name: list(wanted["input.1"])})
    for engine in ("batch", "cpp"):
        scores = ms.score(model, rows, engine)
        np.testing.assert_allclose(scores.logits, wanted["expected_logits"], atol=1e-4)
        np.testing.assert_array_equal(scores.decisions, wanted["expected_decision"])


def test_three_features_by_hand():
    decision = ms.decide("three-features", {"cost_estimate": 10, "callee_users": 2})
    logit = 3.2 - 8 * 2 / 4 - 1 / 4
    assert decision.logits.tolist() == pytest.approx([0, logit])
    assert decision.confidence == pytest.approx(1 / (1 + np.exp(logit)))


def test_a_missing_feature_is_zero_with_a_warning():
    with pytest.warns(UserWarning, match="lacks callee_users, nr_ctant_params: taken as 0"):
        scores = ms.score("three-features", pd.DataFrame({"cost_estimate": [-100]}))
    assert scores.logits[0].tolist() == pytest.approx([0, 3.2])


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"callee_user": 1}, "Did you mean callee_users"),
        ({"callee_users": 2.5}, "holds 2.5, but the feature is an integer"),
        ({"callee_users": "many"}, "not a number"),
        ({"callee_users": 2**70}, "does not fit int64"),
        ({"callee_users": [1, 2]}, r"shape \[1\] in the model, but \[2\]"),
    ],
)
def test_a_bad_value_is_refused(features, message):
    with refused(message):
        ms.decide("three-features", features)


def test_a_wrong_shape_gives_both_shapes():
    with refused(r"mask has the shape \[1, 33\] in the model, but \[3\]"):
        ms.score("first-unmasked", pd.DataFrame({"mask": [[1, 0, 1]]}))


def test_an_index_out_of_range_never_reaches_native_code(eviction, engine):
    with refused("max_stage holds 99, but the model looks it up in a table"):
        ms.decide(eviction, {"max_stage": 99}, engine)


def test_a_division_by_zero_is_one_message():
    x, y = (tosa.feature(name, np.int32, (1,)) for name in "xy")
    model = built([x, y], tosa.binary("intdiv", x, y))
    with refused("divides by zero.* from y"):
        ms.decide(model, {"x": 1})
    assert ms.decide(model, {"x": -7, "y": 2}, "jit").decision == -3


def test_an_unavailable_engine_says_what_to_do(monkeypatch):
    with refused("Load the TFLite or ONNX file"):
        ms.decide("three-features", engine="source")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(tools, "zig", lambda: None)
    with refused(r"Install clang\+\+ or g\+\+"):
        ms.decide("three-features", engine="cpp")
    assert ms.decide("three-features").decision == 1


def test_equal_candidates_tie_as_in_the_cpp(tool):
    tool("g++")
    batch, cpp = (ms.score("sample-eviction", "sample-eviction-logs", e) for e in ("batch", "cpp"))
    assert cpp.ties.any()
    np.testing.assert_array_equal(batch.ties, cpp.ties)
    np.testing.assert_array_equal(batch.decisions, cpp.decisions)


def test_equal_rows_get_equal_scores_wherever_they_stand():
    row = {"li_size": 430, "stage": 1, "weight": 0.0027}
    scores = ms.score("sample-priority", pd.DataFrame([row] * 1003)).decisions
    assert set(scores) == {ms.decide("sample-priority", row).decision}
