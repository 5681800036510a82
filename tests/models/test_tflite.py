"""TFLite policies from reading to repair, without the reference data."""

import json
import tempfile
import zipfile

import numpy as np
import onnx
import pandas as pd
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

import mlgoscope as ms
from sample_models.scripts.tflite import Function, tflite_bytes, train_step
from tests.models.tflite_models import litert, sample, saved, threshold, threshold_logits
from tests.support import refused, written

SAMPLES = ["sample-inliner", "sample-eviction", "sample-priority"]
USERS = pd.DataFrame({"callee_users": [0, 1, 2, 3]})
OUTPUT_SPEC = json.dumps([{"logging_name": "inlining_decision", "tensor_spec": {"name": "out"}}])

both_engines = pytest.mark.parametrize("engine", ["batch", "source"])


def decisions(model, rows=USERS, engine="batch"):
    return ms.score(model, rows, engine).decisions.tolist()


def found(model, corpus=None):
    return {finding.code: finding for finding in ms.check(model, corpus)}


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.fixture(scope="module")
def evictions():
    return ms.load_corpus("sample-eviction-logs").to_frame()


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_holds_exactly_the_numbers_of_its_onnx_form(name):
    model = flatbuffer_utils.read_model(str(sample(name)))
    action, ours = model.subgraphs[0], []
    for op in action.operators:
        kind = flatbuffer_utils.opcode_to_name(model, op.opcodeIndex)
        if kind == "BUCKETIZE":
            ours.append(op.builtinOptions.boundaries)
        elif kind == "FULLY_CONNECTED":
            for tensor in (action.tensors[index] for index in op.inputs[1:]):
                ours.append(
                    np.frombuffer(model.buffers[tensor.buffer].data, "f").reshape(tensor.shape).T
                )
    graph = onnx.load(sample(name).with_suffix(".onnx")).graph
    constants = {c.name: onnx.numpy_helper.to_array(c) for c in graph.initializer}
    theirs = [
        constants[n.input[1]]
        for n in graph.node
        if n.op_type in ("GreaterOrEqual", "MatMul", "Add")
    ]
    assert len(ours) > 6
    for left, right in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(left, right, strict=True)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_converts_to_what_its_tosa_form_computes(name):
    converted, original = ms.load_model(f"{name}.tflite"), ms.load_model(name)
    assert (converted.inputs, converted.used_inputs) == (original.inputs, original.used_inputs)
    assert (converted.kind, converted.advisor.name) == (original.kind, original.advisor.name)
    assert converted.quantiles.keys() == original.quantiles.keys()
    corpus = ms.load_corpus(f"{name}-logs")
    np.testing.assert_allclose(decisions(converted, corpus), decisions(original, corpus), rtol=1e-5)


@pytest.mark.parametrize("name", ["three-features.tflite", "sample-inliner.pb"])
def test_a_form_that_a_sample_lacks(name):
    with refused("neither a file nor a sample's name"):
        ms.load_model(name)


@both_engines
def test_the_action_signature_is_read_wherever_it_stands(tmp_path, engine):
    decoy = threshold(bucket=1, name="value")
    decoy.input("reward", "f", (1,))
    path = saved(tmp_path, train_step(), decoy, threshold(bucket=3))
    assert decisions(path, engine=engine) == [0, 0, 0, 1]


def test_without_an_action_the_signature_with_most_inputs_is_read(tmp_path):
    path = saved(tmp_path, train_step(), threshold(name="serving_default"))
    assert decisions(path) == [0, 0, 1, 1]


def test_names_come_from_the_signature_before_the_tensors(tmp_path):
    action = threshold("args_0")
    action.inputs = {"callee_users": action.inputs["args_0"]}
    assert [spec.name for spec in ms.load_model(saved(tmp_path, action)).inputs] == ["callee_users"]


@pytest.mark.parametrize("prefix", ["action", "serving_default"])
def test_without_signatures_a_tensor_s_name_is_made_bare(tmp_path, prefix):
    model = ms.load_model(saved(tmp_path, threshold(name=prefix), signatures=False))
    assert [(s.name, s.dtype, s.shape) for s in model.inputs] == [("callee_users", "i8", (1,))]


@both_engines
def test_the_decision_is_found_among_several_results(tmp_path, engine):
    action = Function()
    logits = threshold_logits(action, "callee_users", "i8", (1, 2, 3), 2)
    action.outputs = {
        "logits": logits,
        "opposite": action.argmax(action.op("NEG", logits)),
        "inlining_decision": action.argmax(logits),
    }
    assert decisions(saved(tmp_path, action), engine=engine) == [0, 0, 1, 1]


def test_output_spec_names_the_decision_in_a_policy_folder(tmp_path):
    saved(tmp_path, threshold("novel"))
    assert ms.load_model(tmp_path).advisor.name == "generic"
    written(tmp_path / "output_spec.json", OUTPUT_SPEC)
    assert ms.load_model(tmp_path).advisor.name == "inliner"
    written(tmp_path / "output_spec.json", OUTPUT_SPEC[:20])
    with refused("output_spec.json beside it is damaged"):
        ms.load_model(tmp_path)


def test_a_release_zip_gives_its_greedy_policy(tmp_path):
    members = {
        "saved_collect_policy/model.tflite": tflite_bytes(threshold("novel", bucket=1)),
        "saved_policy/model.tflite": tflite_bytes(threshold("novel", bucket=3), train_step()),
        "saved_policy/output_spec.json": OUTPUT_SPEC,
        "saved_policy/saved_model.pb": b"\x08\x01",
    }
    model = ms.load_model(zipped(tmp_path / "release.zip", members))
    assert model.advisor.name == "inliner"
    assert decisions(model, pd.DataFrame({"novel": [2, 3]})) == [0, 1]


def test_a_zip_writes_nothing_outside_its_temporary_folder(tmp_path, monkeypatch):
    temporary = tmp_path / "above" / "temporary"
    temporary.mkdir(parents=True)
    ms.load_model("always-inline")  # The worker starts now, and so keeps the usual folder.
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    kept = written(tmp_path / "kept.txt", "mine")
    strays = ["../stray", "policy/../../../stray", "../../../kept.txt", str(tmp_path / "absolute")]
    members = {"model.tflite": tflite_bytes(threshold()), **dict.fromkeys(strays, "theirs")}
    archive = zipped(tmp_path / "release.zip", members)
    assert decisions(archive) == [0, 0, 1, 1]
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == {kept, archive}
    assert kept.read_text() == "mine"


@pytest.mark.parametrize("kept", [0.001, 0.5, 0.99])
def test_a_truncated_file_is_refused(tmp_path, kept):
    content = sample("sample-inliner").read_bytes()
    with refused("Cannot load cut. It is a damaged"):
        ms.load_model(written(tmp_path / "cut", content[: int(len(content) * kept)]))


def test_a_sampling_policy_is_refused(tmp_path):
    action = Function()
    logits = threshold_logits(action, "callee_users", "i8", (1, 2, 3), 2)
    draws, options = np.array(1, np.int32), schema.RandomOptionsT()
    drawn = action.op("MULTINOMIAL", logits, draws, dtype="i8", shape=(1, 1), options=options)
    action.outputs["inlining_decision"] = action.reshape(drawn, (1,))
    with refused("sampling .* greedy policy"):
        ms.load_model(saved(tmp_path, action, train_step()))


@both_engines
def test_a_result_of_logits_decides_by_the_largest(tmp_path, engine):
    action = Function()
    action.outputs["logits"] = threshold_logits(action, "callee_users", "i8", (1, 2, 3), 2)
    scores = ms.score(saved(tmp_path, action), USERS, engine)
    assert scores.logits.tolist() == [[1.5, 0], [1.5, 1], [1.5, 2], [1.5, 3]]
    assert scores.decisions.tolist() == [0, 0, 1, 1]


@both_engines
@pytest.mark.parametrize(("dtype", "zero_point"), [("i1", -3), ("u1", 128)])
def test_a_quantised_result_is_logits_too(tmp_path, engine, dtype, zero_point):
    action = Function()
    logits = threshold_logits(action, "callee_users", "i8", (1, 2, 3), 2)
    action.outputs["logits"] = action.tensor(dtype, (1, 2), quantisation=(0.25, zero_point))
    action.append("QUANTIZE", [logits], [action.outputs["logits"]])
    model = ms.load_model(saved(tmp_path, action))
    assert model.kind == "chooser"
    assert decisions(model, engine=engine) == [0, 0, 1, 1]


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4"])
def test_an_unsigned_value_keeps_its_meaning(tmp_path, dtype):
    action, largest = Function(), np.iinfo(dtype).max
    unsigned = action.op("CAST", action.input("x", "i8", (1,)), dtype=dtype)
    action.outputs["y"] = action.op("CAST", unsigned, dtype="i8")
    assert ms.decide(saved(tmp_path, action), {"x": largest}).decision == largest


def test_a_model_that_does_not_convert_still_runs(tmp_path):
    action = Function()
    x, state = action.input("x", "f", (1, 2)), action.tensor("f", (1, 2), is_variable=True)
    weights = [np.eye(2, dtype="f"), np.zeros((2, 2), "f"), np.array([0, 1], "f")]
    action.outputs["logits"] = action.op("RNN", x, *weights, state, options=schema.RNNOptionsT())
    model = ms.load_model(saved(tmp_path, action))
    assert ms.decide(model, {"x": [5, 2]}).logits.tolist() == [5, 3]
    with refused("does not convert"):
        ms.lower(model)


@pytest.mark.parametrize("name", ["sample-inliner", "sample-eviction"])
def test_the_source_engine_is_litert(name):
    rows = ms.load_corpus(f"{name}-logs").to_frame().head(1000)
    wanted, logits = litert(sample(name), rows)
    scores = ms.score(f"{name}.tflite", rows, "source")
    assert len(set(wanted)) > 1
    np.testing.assert_array_equal(scores.decisions, wanted)
    np.testing.assert_array_equal(scores.logits, logits)


def test_check_counts_the_decisions_that_nan_changes(evictions):
    trained, logits = litert(sample("sample-eviction"), evictions)
    second, best = np.sort(logits)[:, -2:].T
    shipped = ms.score("sample-eviction", evictions)
    differing = (trained != shipped.decisions) & (best - second > 1e-5) & ~shipped.ties
    finding = found("sample-eviction.tflite", evictions)["engines-disagree"]
    assert (finding.severity, finding.features) == ("error", ("use_def_density",))
    assert finding.evidence["row"].tolist() == np.flatnonzero(differing)[:5].tolist()
    assert f"On {differing.sum()} of" in finding.message and "last bucket" in finding.message


def test_the_engines_part_on_nan_alone(tmp_path):
    model = ms.load_model(saved(tmp_path, threshold("x", "f")))
    rows = pd.DataFrame({"x": [-np.inf, 1.5, 2, np.inf, np.nan]})
    assert decisions(model, rows, "source") == [0, 0, 1, 1, 1]
    assert decisions(model, rows) == [0, 0, 1, 1, 0]
    assert found(model, rows)["engines-disagree"].evidence["row"].tolist() == [4]
    assert "engines-disagree" not in found(model, rows.dropna())


def test_a_boundary_that_rounds_down_is_reported_and_repaired(tmp_path):
    path = saved(tmp_path, threshold(boundaries=(0, 1.25, 3)))
    assert litert(path, USERS)[0].tolist() == [0, 0, 1, 1]
    assert decisions(path) == [0, 1, 1, 1]
    findings = found(path, USERS)
    assert findings["rounded-boundaries"].features == ("callee_users",)
    assert findings["engines-disagree"].evidence["row"].tolist() == [1]
    assert decisions(ms.optimize(path).model) == [0, 1, 1, 1]
    assert decisions(ms.optimize(path, repair=True).model) == [0, 0, 1, 1]


def test_a_boundary_that_rounds_up_is_exact(tmp_path):
    findings = found(saved(tmp_path, threshold(boundaries=(0, 1.75, 3))), USERS)
    assert not {"rounded-boundaries", "engines-disagree"} & findings.keys()


def test_a_repaired_policy_follows_litert_on_nan(tmp_path, evictions, long_compile):
    wanted, logits = litert(sample("sample-eviction"), evictions)
    assert not np.allclose(ms.score("sample-eviction.tflite", evictions).logits, logits, atol=0.01)
    ms.optimize("sample-eviction.tflite", output=tmp_path / "repaired.mlir", repair=True)
    scores = ms.score(tmp_path / "repaired.mlir", evictions, "jit")
    np.testing.assert_allclose(scores.logits, logits, atol=1e-4)
    np.testing.assert_array_equal(scores.decisions[~scores.ties], wanted[~scores.ties])
