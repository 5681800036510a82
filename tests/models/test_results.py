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
from tests.support import built, log_bytes, onnx_file, refused, written
from tests.toolchain.projects import SOURCES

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


def test_classes_other_than_0_and_1(tmp_path, long_compile):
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


@pytest.mark.parametrize("form", ["frame", "csv", "log"])
def test_an_input_may_be_called_observation(tmp_path, form):
    x = tosa.feature("observation", "f", (1, 2))
    rows = pd.DataFrame({"observation": [[0.5, 1.5], [2.5, 1.5]]})
    table = written(tmp_path / "t.csv", "observation[0],observation[1]\n0.5,1.5\n2.5,1.5\n")
    model = built([x], tosa.binary("add", x, x))
    log = written(tmp_path / "t.log", log_bytes({"observation": list(rows["observation"])}))
    source = {"frame": rows, "csv": table, "log": log}[form]
    assert ms.score(model, source).logits.tolist() == [[1, 3], [5, 3]]


def test_halved_weights_reach_cpp(tmp_path, long_compile):
    x = tosa.feature("x", "f", (1,))
    halved = built([x], tosa.binary("mul", x, tosa.cast(tosa.const([1.5], np.float16), "f")))
    model = written(tmp_path / "m.mlir", tosa_text(halved.graph))
    assert ms.decide(model, {"x": 2}, "cpp").decision == 3


def test_a_result_of_two_actions_is_named_with_its_shape(data):
    model = ms.load_model(data / "cases/models/two-actions.onnx")
    named = r"output is int64\[1, 2\]"
    for use in (ms.decide, ms.optimize, lambda model: ms.export({"m": model})):
        with refused(named):
            use(model)
    with refused(named):
        ms.score(model, data / "cases/models/same-row.csv")
    findings = ms.check(model)
    assert "output is int64[1, 2]" in str(findings) and not findings.ok
    assert "engines-disagree" in findings.skipped


def test_a_probability_gets_its_threshold(data, tmp_path):
    path = data / "cases/models/sigmoid-inliner.onnx"
    assert errors(path) == {"shape-mismatch"} and "optimize --repair" in str(ms.check(path))
    costs = pd.DataFrame({"cost_estimate": [-15000, 4, 5, 15000]})
    tosa_form = written(tmp_path / "m.mlir", tosa_text(ms.load_model(path).graph))
    for source in (path, tosa_form):
        repaired = ms.optimize(source, costs, repair=True).model
        assert ms.score(repaired, costs).decisions.tolist() == [1, 1, 0, 0]
    assert not errors(repaired)


def test_a_float_that_is_no_probability_gets_none():
    users = tosa.feature("callee_users", np.int64, (1,))
    with refused("no probability"):
        ms.optimize(built([users], tosa.cast(users, "f")), repair=True)


def test_an_unsigned_input_keeps_its_meaning(tmp_path):
    nodes = [("Cast", "x", "y", {"to": 1})]
    path = onnx_file(tmp_path / "m.onnx", nodes, {"x": ("u8", [1])}, {"y": ("f", [1])})
    assert ms.decide(path, {"x": np.array([2**63], "u8")}).decision == 2.0**63
    assert errors(path) == {"llvm-rejects"}


def test_unsigned_values_inside_a_graph_keep_their_meaning(tmp_path):
    def through_uint8(*first):
        nodes = [first, ("Cast", "v", "byte", {"to": 2}), ("Cast", "byte", "y", {"to": 1})]
        shapes = {"x": ("i8", [1])}, {"y": ("f", [1])}
        return ms.load_model(onnx_file(tmp_path / "m.onnx", nodes, *shapes))

    number, flag = through_uint8("Identity", "x", "v"), through_uint8("Equal", "x x", "v")
    assert [ms.decide(model, {"x": 200}).decision for model in (number, flag)] == [200, 1]
    assert errors(number) == {"llvm-rejects"} and ms.lower(flag).cpp
