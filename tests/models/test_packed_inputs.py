"""A model of one packed input, once its columns are named, and one whose inputs are floats."""

import json
import warnings

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from click.testing import CliRunner
from skl2onnx import to_onnx
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mlgoscope as ms
from mlgoscope.cli.main import main
from mlgoscope.ir.tosa_text import tosa_text
from sample_models.scripts.tflite import Function
from tests.models.packed import (
    BIAS,
    ENDINGS,
    INLINES,
    LOGIT,
    NAMES,
    ROWS,
    WEIGHTS,
    linear,
    named_floats,
)
from tests.models.tflite_models import saved
from tests.support import OWN_FEATURES, ROOT, logged_rows, refused, written

COMPILE = ["clang", "-Oz", "-c", str(ROOT / "sample_models/sources/emitter.c")]


def bound(path, names=NAMES):
    """The model, and the warnings of loading it."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        return ms.load_model(path, features=names), " ".join(str(each.message) for each in said)


def decisions(model, engine="batch", rows=ROWS):
    return ms.score(model, rows, engine).decisions.tolist()


def errors(model, rows=ROWS):
    return {f.code: f.message for f in ms.check(model, rows) if f.severity == "error"}


def command(*words):
    return CliRunner().invoke(main, list(map(str, words)))


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    return linear(tmp_path_factory.mktemp("packed") / "packed.onnx")


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_kind_of_result_serves(ending, tmp_path):
    model, said = bound(linear(tmp_path / "m.onnx", ending))
    assert [(s.name, s.dtype) for s in model.inputs] == [(name, np.int64) for name in NAMES]
    assert decisions(model) == decisions(model, "source") == INLINES
    assert ("taken as a logit" in said) == ending.endswith("logit")
    assert ("labels are not 0 and 1" in said) == ending.startswith("signs")
    assert ms.lower(model, "llvm").cpp
    if ending not in ("boolean", "signs without logits"):
        for engine in ("batch", "source"):
            chances = ms.decide(model, ROWS.iloc[0].to_dict(), engine).probabilities
            assert chances[1] == pytest.approx(1 / (1 + np.exp(-LOGIT[0])), abs=1e-5)


@pytest.mark.parametrize("ending", ["logit", "probability", "softmax", "signs"])
def test_a_model_that_does_not_convert_runs_on_its_runtime(ending, tmp_path):
    model, _ = bound(linear(tmp_path / "m.onnx", ending, converts=False))
    assert model.graph is None and (model.advisor.name, model.choices) == ("inliner", 2)
    assert decisions(model) == INLINES


@pytest.mark.parametrize("ending", ["logit", "half of a softmax"])
def test_tosa_with_an_input_of_one_axis(ending, tmp_path):
    graph = ms.load_model(linear(tmp_path / "m.onnx", ending, shape=[3])).graph
    model, _ = bound(written(tmp_path / "m.mlir", tosa_text(graph)))
    assert decisions(model) == decisions(model, "jit") == INLINES


def test_tflite(tmp_path):
    function = Function("serving_default")
    logit = function.dense(
        function.input("keras_tensor", "f", (1, 3)), WEIGHTS[:, None], BIAS[None]
    )
    function.outputs["output_0"] = function.op("LOGISTIC", logit)
    model, said = bound(saved(tmp_path, function))
    assert decisions(model) == decisions(model, "source") == INLINES
    assert not said and not errors(model) and "above 0.5 means “inline”" in str(model)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("classifier", "labels"),
    [
        (LogisticRegression(), [0, 1]),
        (LogisticRegression(), [False, True]),
        (make_pipeline(StandardScaler(), LogisticRegression()), [-1, 1]),
        (LogisticRegression(), ["do not inline", "inline"]),
        (LogisticRegression(), ["not inlined", "inlined"]),
        (MLPClassifier(8, max_iter=60, random_state=0), ["keep", "inline"]),
        (GradientBoostingClassifier(n_estimators=9, random_state=0), ["Keep", "Inline"]),
        (RandomForestClassifier(9, random_state=0), ["über", "inline"]),
        (make_pipeline(StandardScaler(), MLPClassifier(8, max_iter=60, random_state=0)), [1, 2]),
    ],
)
def test_scikit_learns_classifiers(classifier, labels, tmp_path):
    table = ROWS.to_numpy("f")
    classifier.fit(table, np.array(labels)[INLINES])
    model, _ = bound(written(tmp_path / "m.onnx", to_onnx(classifier, table).SerializeToString()))
    expected = (classifier.predict(table) == labels[1]).tolist()
    assert decisions(model) == decisions(model, "source") == expected and 0 < sum(expected) < 200
    assert not errors(model)
    chances = classifier.predict_proba(table[:1])[0]
    found = ms.decide(model, ROWS.iloc[0].to_dict()).probabilities
    assert found[1] == pytest.approx(chances[classifier.classes_ == labels[1]][0], abs=1e-4)


@pytest.mark.parametrize(("targets", "threshold"), [([0, 1], 0.5), ([-1, 1], 0), ([-30, 30], 0)])
def test_boosted_regressors_decide_between_their_targets(targets, threshold, tmp_path):
    table = ROWS.to_numpy("f")
    trees = GradientBoostingRegressor(random_state=0).fit(table, np.array(targets)[INLINES])
    model, _ = bound(written(tmp_path / "m.onnx", to_onnx(trees, table).SerializeToString()))
    assert trees.predict(table).min() < targets[0]
    assert decisions(model) == (trees.predict(table) > threshold).tolist() == INLINES


def test_a_regressor_is_a_priority_model(tmp_path):
    rows = pd.DataFrame({"weight": np.linspace(0, 9, 20), "li_size": np.arange(20) ** 2})
    table = rows.to_numpy("f")
    exported = to_onnx(LinearRegression().fit(table, table @ [2, 3] + 5), table)
    model, _ = bound(written(tmp_path / "m.onnx", exported.SerializeToString()), list(rows))
    assert model.advisor.name == "priority" and [s.dtype for s in model.inputs] == ["f4", "i8"]
    for engine in ("batch", "source"):
        assert decisions(model, engine, rows) == pytest.approx(table @ [2, 3] + 5, abs=0.01)
    assert not errors(model, rows) and "p.h" in ms.export({"p": model}).files


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("cost_estimate,callee_users", r"takes 3 columns \(input is float32\[1, 3\]\), but .* 2"),
        ("cost_estimate,callee_user,threshold", "called callee_user. Did you mean callee_users"),
        ("threshold,callee_users,threshold", "name threshold 2 times"),
        ("threshold,li_size,stage", "inliner advisor, but li_size is one of the priority"),
        ("mask,is_free,progress", "a value for each candidate"),
        ("threshold,callee_embedding,callee_users", "callee_embedding holds many numbers"),
    ],
)
def test_wrong_names_say_which(packed, names, message):
    with refused(message):
        ms.load_model(packed, features=names)


def test_without_names_the_message_says_what_to_give(packed, tmp_path):
    model = ms.load_model(packed)
    for use in (
        lambda: ms.score(model, "sample-inliner-logs"),
        lambda: ms.load_model(model, "inliner"),
        lambda: ms.export({"m": model}),
        lambda: ms.record(COMPILE, tmp_path / "logs", model),
        lambda: ms.blame(model, COMPILE),
    ):
        with refused("one input, input, of 3 columns.*--features A,B,C"):
            use()
    assert "--features" in str(model) and "--features" in str(ms.check(model))


def test_the_order_of_the_names_makes_another_model(packed):
    model, turned = bound(packed)[0], bound(packed, NAMES[::-1])[0]
    assert len({ms.load_model(packed).digest, model.digest, turned.digest}) == 3
    assert model.digest == bound(packed, ", ".join(NAMES))[0].digest
    assert decisions(turned, rows=ROWS.set_axis(NAMES[::-1], axis=1)) == INLINES


def test_of_several_models_the_packed_ones_are_bound(packed, tmp_path):
    changed = (np.array(decisions("always-inline")) != INLINES).sum()
    assert ms.compare("always-inline", ROWS, packed, features=NAMES).changed == changed
    for step, ending in enumerate(["softmax", "probability"]):
        linear(tmp_path / f"step-{step}.onnx", ending)
    assert not ms.compare(tmp_path, ROWS, features=NAMES).flips.any()
    with refused("no model here has one"):
        ms.compare("always-inline", ROWS, "three-features", features=NAMES)
    with refused("three-features has the inputs"):
        ms.load_model("three-features", features=NAMES)


def test_the_commands_take_features(packed, tmp_path):
    rows, option = written(tmp_path / "rows.csv", ROWS.to_csv(index=False)), ",".join(NAMES)
    for words in (
        ["info", packed],
        ["lower", packed, "-o", tmp_path / "stages"],
        ["score", packed, rows],
        ["check", packed, rows],
        ["explain", packed, rows, "--row", 0],
        ["compare", packed, rows, "--against", "three-features"],
        ["distill", packed, rows],
        ["patch", packed, "-o", tmp_path / "patched.mlir", "--rule", "if caller_users > 99 then 0"],
        ["optimize", packed, "-o", tmp_path / "fast.mlir"],
        ["export", f"a={packed}", "b=three-features", "-o", tmp_path / "out"],
    ):
        result = command(*words, "--features", option, "--json")
        assert result.exit_code == 0 and json.loads(result.stdout), (words, result.output)
    for name in ("patched.mlir", "fast.mlir", "out/a.tosa.mlir"):
        assert decisions(tmp_path / name) == INLINES


def test_the_functions_take_features(packed):
    named = {"features": NAMES}
    assert ms.score(packed, ROWS, **named).decisions.tolist() == INLINES
    assert ms.explain(packed, ROWS, 0, **named).decision == INLINES[0]
    assert ms.check(packed, ROWS, **named).ok
    assert NAMES[0] in ms.lower(packed, **named).cpp
    assert any(name in ms.distill(packed, ROWS, **named).rules[0] for name in NAMES)
    assert decisions(ms.patch(packed, rules="if caller_users > 99 then 0", **named)) == INLINES
    assert decisions(ms.optimize(packed, **named)) == INLINES


@pytest.mark.parametrize("dtype", ["f", "d"])
def test_float_inputs_need_no_option_and_export_casts_them(dtype, tmp_path):
    model = ms.load_model(named_floats(tmp_path / "m.onnx", dtype))
    assert decisions(model) == decisions(model, "source") == INLINES
    assert "`mlgoscope export` adds the casts" in errors(model)["shape-mismatch"]
    assert "Checked on 200 rows" in str(ms.check(model, ROWS))
    ms.export({"m": model}, tmp_path / "out")
    exported = ms.load_model(tmp_path / "out/m.tosa.mlir")
    assert {spec.dtype for spec in exported.inputs} == {np.dtype("i8")}
    assert decisions(exported) == INLINES and not errors(exported)


def test_a_compiler_asks_them(packed, tmp_path, long_compile):
    floats = named_floats(tmp_path / "floats.onnx")
    recording = ms.record(COMPILE, tmp_path / "logs", packed, features=NAMES)
    rows = logged_rows(next((tmp_path / "logs").rglob("*.log")))
    expected = [np.hstack([row[name] for name in NAMES]) @ WEIGHTS + BIAS > 0 for row in rows]
    assert [row["inlining_decision"][0] for row in rows] == expected and len(set(expected)) == 2
    (result,) = ms.evaluate(floats, COMPILE, baseline=packed, features=NAMES).results
    assert result.policy_bytes == result.baseline_bytes == recording.linked.policy_bytes
    assert ms.blame(packed, COMPILE, features=NAMES, budget=1).linked == recording.linked


@pytest.mark.parametrize(
    ("name", "inlined"), [("network", 12_295), ("boosted", 11_869), ("lightgbm", 12_053)]
)
def test_the_cases_decide_as_onnx_runtime_does(name, inlined, data, inliner_logs):
    path = data / f"cases/own-models/{name}.onnx"
    table = inliner_logs.to_frame()[OWN_FEATURES].to_numpy("f")
    session = onnxruntime.InferenceSession(path)
    expected = np.concatenate(
        [session.run(None, {session.get_inputs()[0].name: row[None]})[0] for row in table]
    )
    assert (len(expected), expected.sum()) == (16_715, inlined)
    model = ms.load_model(path, features=OWN_FEATURES)
    assert ms.lower(model).pipeline == "llvm"
    for engine in ("batch", "cpp", "source"):
        assert decisions(model, engine, inliner_logs) == expected.tolist()
    assert not errors(model, inliner_logs) and ms.export({"own": model}).plugins
