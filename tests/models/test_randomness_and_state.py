"""A policy's answer must follow from its row alone."""

import numpy as np
import onnx
import pandas as pd
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

import mlgoscope as ms
from sample_models.scripts.tflite import Function, tflite_bytes, train_step
from tests.models.tflite_models import saved, threshold_logits
from tests.support import refused, written

DRAWS = {
    "RandomNormal": "RandomNormal <shape = [1, 2]> ()",
    "RandomUniform": "RandomUniform <shape = [1, 2]> ()",
    "RandomNormalLike": "RandomNormalLike (x)",
    "RandomUniformLike": "RandomUniformLike (x)",
    "Bernoulli": "Bernoulli (x)",
    "Dropout": "Dropout (x, half, yes)",
}
CONSTANTS = "half = Constant <value = float {0.5}> () yes = Constant <value = bool {1}> ()"
PLACES = {
    "graph": ("noise = DRAW", ""),
    "branch": (
        "noise = If (yes) <then_branch = a () => (float[1,2] n) { n = DRAW },"
        " else_branch = b () => (float[1,2] m) { m = Identity (x) }>",
        "",
    ),
    "function": (
        "noise = own.Outer (x)",
        '<domain: "own", opset_import: ["" : 17, "own" : 1]> Outer (x) => (n) { n = own.Inner (x) }'
        f'<domain: "own", opset_import: ["" : 17]> Inner (x) => (n) {{ {CONSTANTS} n = DRAW }}',
    ),
}


def onnx_text(folder, results, body, functions=""):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17, "own" : 1]>'
        f"policy (float[1,2] x) => ({results}) {{ {CONSTANTS} {body} }} {functions}"
    )
    return written(folder / "m.onnx", model.SerializeToString())


def test_the_noisy_case(data):
    with refused("sampling .* RandomNormalLike"):
        ms.load_model(data / "cases/models/noisy.onnx")


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("op", DRAWS)
def test_every_random_op_of_onnx_is_named(tmp_path, op, place):
    body, functions = (text.replace("DRAW", DRAWS[op]) for text in PLACES[place])
    with refused(f"sampling .* its {op} op"):
        ms.load_model(onnx_text(tmp_path, "float[1,2] y", f"{body} y = Add (x, noise)", functions))


def test_dropout_that_is_off_draws_nothing(tmp_path):
    body = "no = Constant <value = bool {0}> () y = Dropout (x, half, no)"
    path = onnx_text(tmp_path, "float[1,2] y", body)
    assert ms.decide(path, {"x": [3, 4]}).logits.tolist() == [3, 4]


def test_the_greedy_result_beside_a_sampled_one(data):
    model = ms.load_model(data / "cases/models/greedy-beside-sampled.onnx")
    assert set(ms.score(model, data / "cases/models/same-row.csv").decisions) == {1}
    assert "deterministic_discrete_actions is taken" in model.notes[0]


def test_neither_a_constant_nor_a_value_head_is_the_greedy_result(tmp_path):
    body = """version = Constant <value = float[1,1] {3}> ()
        w = Constant <value = float[2,1] {1, 1}> () v = Constant <value = float[2,1] {9, 9}> ()
        mean = MatMul (x, w) value = MatMul (x, v)
        noise = RandomNormalLike (mean) action = Add (mean, noise)"""
    results = "float[1,1] version, float[1,1] action, float[1,1] value"
    with refused("sampling"):
        ms.load_model(onnx_text(tmp_path, results, body))
    path = onnx_text(tmp_path, f"{results}, float[1,1] mean", body)
    assert ms.decide(path, {"x": [3, 4]}).decision == 7


def drawing(function, op):
    function.outputs["noise"] = function.op(
        op, function.constant(np.array([1, 2], "i4")), dtype="f", shape=(1, 2)
    )
    return function


@pytest.mark.parametrize("op", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"])
def test_every_random_op_of_tflite_is_named(tmp_path, op):
    with refused(f"sampling .* its {op} op"):
        ms.load_model(saved(tmp_path, drawing(Function(), op)))
    action, options = Function(), schema.IfOptionsT(thenSubgraphIndex=1, elseSubgraphIndex=2)
    condition = action.input("x", bool, (1,))
    action.outputs["y"] = action.op("IF", condition, dtype="f", shape=(1, 2), options=options)
    with refused(f"sampling .* its {op} op"):
        branches = train_step(), drawing(Function("else"), op)
        ms.load_model(saved(tmp_path, action, *branches, signatures=False))


@pytest.mark.parametrize("engine", ["batch", "source"])
def test_the_greedy_result_of_a_tflite_file(tmp_path, engine):
    action = Function()
    logits = threshold_logits(action, "callee_users", "i8", (1, 2, 3), 2)
    drawn = action.op("MULTINOMIAL", logits, np.array(1, "i4"), dtype="i8", shape=(1, 1))
    action.outputs = {"inlining_decision": drawn, "greedy": action.argmax(logits)}
    model = ms.load_model(saved(tmp_path, action))
    rows = pd.DataFrame({"callee_users": [1, 2] * 10})
    assert ms.score(model, rows, engine).decisions.tolist() == [0, 1] * 10
    assert model.unconverted is None and "greedy form of inlining_decision" in model.notes[0]


def test_a_variable_tensor_starts_afresh_for_each_row(data):
    with pytest.warns(UserWarning, match="keeps state"):
        scores = ms.score(data / "cases/models/stateful.tflite", data / "cases/models/same-row.csv")
    assert scores.logits.tolist() == [[0.25, 0.5]] * 20


def accumulator(path):
    """It adds each row to a resource variable that starts at 10 and 20, and returns the sum."""
    action, start = Function(), Function("start")
    handles = [function.tensor("i4", (), "handle") for function in (action, start)]
    action.append("CALL_ONCE", [], [], schema.CallOnceOptionsT(initSubgraphIndex=1))
    for function, handle in zip((action, start), handles, strict=True):
        function.append("VAR_HANDLE", [], [handle], schema.VarHandleOptionsT("", "sum"))
    start.append("ASSIGN_VARIABLE", [handles[1], np.array([[10, 20]], "f")], [])
    before = action.op("READ_VARIABLE", handles[0], dtype="f", shape=(1, 2))
    total = action.op("ADD", before, action.input("x", "f", (1, 2)))
    action.append("ASSIGN_VARIABLE", [handles[0], total], [])
    action.outputs["y"] = action.op("READ_VARIABLE", handles[0], dtype="f", shape=(1, 2))
    content = bytearray(tflite_bytes(action, start, signatures=False))
    model = flatbuffer_utils.read_model_from_bytearray(content)
    for subgraph in model.subgraphs:
        subgraph.tensors[0].type = schema.TensorType.RESOURCE
    return written(path, bytes(flatbuffer_utils.convert_object_to_bytearray(model)))


@pytest.mark.parametrize("engine", ["batch", "source"])
def test_a_resource_variable_starts_afresh_for_each_row(tmp_path, engine):
    with pytest.warns(UserWarning, match="keeps state"):
        model = ms.load_model(accumulator(tmp_path / "m.tflite"))
    scores = ms.score(model, pd.DataFrame({"x": [[1.0, 2.0]] * 3}), engine)
    assert scores.logits.tolist() == [[11, 22]] * 3
