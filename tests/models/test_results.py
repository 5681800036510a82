"""Which result is the decision, and whether LLVM could read it."""

import numpy as np
import onnx
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

import mlgoscope as ms
from mlgoscope.ir import builder as tosa
from mlgoscope.ir.tosa_text import tosa_text
from tests.compiler.projects import SOURCES
from tests.support import built, onnx_file, refused, written

EMITTER = ["clang", "-Oz", "-c", str(SOURCES / "emitter.c")]


def errors(model):
    return {finding.code for finding in ms.check(model) if finding.severity == "error"}


def test_logits_are_preferred_to_a_value_head(tmp_path):
    path = onnx_file(
        tmp_path / "m.onnx",
        [("MatMul", "x v", "value"), ("MatMul", "x w", "logits")],
        {"x": ("f", ["N", 2])},
        {"value": ("f", ["N", 1]), "logits": ("f", ["N", 2])},
        {"v": np.ones((2, 1), "f"), "w": np.eye(2, dtype="f")},
    )
    assert ms.decide(path, {"x": [3, 4]}).logits.tolist() == [3, 4]
    assert "Of its 2 results, logits is" in str(ms.load_model(path))


def test_quantised_logits_are_logits():
    x = tosa.feature("x", np.int8, (1, 3))
    assert ms.decide(built([x], tosa.binary("add", x, x)), {"x": [5, -1, 9]}).decision == 2


def test_an_inliner_that_ends_in_a_probability_is_refused(tmp_path):
    users = tosa.feature("callee_users", np.int64, (1,))
    model = built([users], tosa.unary("sigmoid", tosa.cast(users, "f")))
    assert errors(model) >= {"shape-mismatch"}
    with refused("one float"):
        ms.record(EMITTER, tmp_path, model)
    with refused("one float"):
        ms.compare(model, "sample-inliner-logs")


def test_classes_other_than_0_and_1(tmp_path):
    costs = np.array([[-9.0], [-5], [5], [9]])
    classifier = LogisticRegression().fit(costs, [1, 1, -1, -1])
    exported = to_onnx(classifier, pd.DataFrame(costs, columns=["cost_estimate"]).astype(np.int64))
    onnx.save(exported, path := tmp_path / "m.onnx")
    decision = ms.decide(path, {"cost_estimate": 9})
    assert decision.decision == -1
    np.testing.assert_allclose(
        decision.probabilities, classifier.predict_proba([[9]])[0], atol=1e-5
    )
    assert "illegal-decision" in errors(path)
    assert "neither 0 nor 1" in ms.record(EMITTER, tmp_path / "logs", path).warnings[0]


@pytest.mark.parametrize("as_csv", [False, True])
def test_an_input_may_be_called_observation(tmp_path, as_csv):
    x = tosa.feature("observation", "f", (1, 2))
    rows = pd.DataFrame({"observation": [[0.5, 1.5], [2.5, 1.5]]})
    table = written(tmp_path / "t.csv", "observation[0],observation[1]\n0.5,1.5\n2.5,1.5\n")
    model = built([x], tosa.binary("add", x, x))
    assert ms.score(model, table if as_csv else rows).logits.tolist() == [[1, 3], [5, 3]]


def test_halved_weights_reach_cpp(tmp_path):
    x = tosa.feature("x", "f", (1,))
    halved = built([x], tosa.binary("mul", x, tosa.cast(tosa.const([1.5], np.float16), "f")))
    model = written(tmp_path / "m.mlir", tosa_text(halved.graph))
    assert ms.decide(model, {"x": 2}, "cpp").decision == 3
