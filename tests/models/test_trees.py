"""Tree ensembles as TOSA, against ONNX Runtime on the untouched model."""

import numpy as np
import onnxruntime
import pytest
from skl2onnx import to_onnx
from sklearn import ensemble
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import mlgoscope as ms
from mlgoscope.engines.engine import engine_for
from mlgoscope.engines.evaluator import Evaluator
from mlgoscope.engines.outputs import Outputs
from tests.models.random_forests import model_bytes, named_ensemble, numbered_ensemble, probing_rows
from tests.support import refused, written

TWO, THREE = {"classlabels_int64s": [0, 1]}, {"classlabels_int64s": [7, -1, 3]}
LOGISTIC, SOFTMAX = {"post_transform": "LOGISTIC"}, {"post_transform": "SOFTMAX"}


def named(prefix, scores, lowest, bases, **settings):
    return lambda rng, dtype: named_ensemble(rng, dtype, prefix, scores, lowest, bases, **settings)


def numbered(targets, **settings):
    return lambda rng, dtype: numbered_ensemble(rng, dtype, targets, **settings)


FORMS = {
    "votes": (named("class", [0], 0, 0, **TWO), "label y"),
    "log-odds": (named("class", [0], -1, 1, **TWO, **LOGISTIC), "label y"),
    "positive log-odds": (named("class", [0], 0, 1, **TWO, **LOGISTIC), "label y"),
    "margins": (named("class", [0], -1, 0, classlabels_int64s=[5, 2]), "label y"),
    "two bases": (named("class", [0], -1, 2, **TWO), "label"),
    "the second class's weights": (named("class", [1], -1, 1, **TWO), "label"),
    "both classes' weights": (named("class", [0, 1], -1, 0, classlabels_int64s=[5, 2]), "label"),
    "both classes' weights and bases": (named("class", [0, 1], -1, 2, **TWO), "label"),
    "three classes": (named("class", [0, 1, 2], -1, 3, **THREE, **SOFTMAX), "label y"),
    "a class without weights": (named("class", [0, 2], 0, 0, **THREE), "label"),
    "one target": (named("target", [0], -1, 1, n_targets=1, **LOGISTIC), "y"),
    "means": (named("target", [0, 1], -1, 2, n_targets=2, aggregate_function="AVERAGE"), "y"),
    "opset 5": (numbered(1), "y"),
    "opset 5, transformed": (numbered(3, post_transform=1), "y"),
    "opset 5, two targets": (numbered(2, post_transform=2, aggregate_function=0), "y"),
}


def loaded(tmp_path, data):
    return ms.load_model(written(tmp_path / "trees.onnx", data))


def expected(data, rows):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # More would add tied votes in another order.
    session = onnxruntime.InferenceSession(data, options)
    return session.run([session.get_outputs()[0].name], {"X": rows})[0].reshape(len(rows), -1)


def assert_agrees(outputs, wanted):
    if wanted.dtype.kind != "f":
        np.testing.assert_array_equal(outputs.decisions, wanted[:, 0])
    else:
        found = outputs.decisions[:, None] if outputs.logits is None else outputs.logits
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-6)


def run(model, rows, engine="batch"):
    return engine_for(model, engine)({"X": rows[:, None]}, len(rows))


@pytest.mark.parametrize("form", FORMS)
def test_random_forests_decide_as_on_onnx_runtime(tmp_path, form):
    make, outputs = FORMS[form]
    dtypes = [np.float32, np.float64] + ([np.int64] if "label" in outputs else [])
    for seed, dtype in enumerate(dtypes):
        rng = np.random.default_rng([list(FORMS).index(form), seed])
        node, rows = make(rng, dtype), probing_rows(rng, dtype)
        for output in outputs.split():
            data = model_bytes(node, dtype, output)
            model, wanted = loaded(tmp_path, data), expected(data, rows)
            assert model.unconverted is None and len(model.structure.forests) == 1
            assert_agrees(run(model, rows), wanted)
            op_by_op = Evaluator(model.structure, [model.graph.result], patterns=())
            assert_agrees(Outputs.of(*op_by_op({"X": rows[:, None]}, len(rows))), wanted)


@pytest.mark.usefixtures("long_compile")
@pytest.mark.parametrize(("form", "dtype"), [("three classes", "f4"), ("opset 5", "f8")])
def test_the_cpp_of_llvms_pipeline_meets_every_threshold(tmp_path, form, dtype):
    rng, (make, outputs) = np.random.default_rng(1), FORMS[form]
    data = model_bytes(make(rng, np.dtype(dtype)), dtype, outputs.split()[0])
    model, rows = loaded(tmp_path, data), probing_rows(rng, dtype)
    assert ms.lower(model, "llvm").llvm_objection is None
    assert_agrees(run(model, rows, "cpp"), expected(data, rows))


RNG = np.random.default_rng(0)
# Trained on even numbers, the trees have their thresholds at odd ones.
TRAINING, ROWS = 2 * RNG.integers(30, size=(200, 4)), RNG.integers(60, size=(2000, 4))
SCORES = TRAINING @ [1, -1, 0.5, -0.5] + RNG.normal(0, 10, 200)
YES, CLASSES = (SCORES > 0).astype(int), np.digitize(SCORES, [-10, 10])


def scaled(*steps):
    return make_pipeline(*steps, ensemble.RandomForestClassifier(10, random_state=0))


@pytest.mark.parametrize(
    ("estimator", "labels", "dtype"),
    [
        (DecisionTreeClassifier(random_state=0), YES, "i8"),
        (DecisionTreeRegressor(random_state=0), SCORES, "f4"),
        (ensemble.ExtraTreesClassifier(6, random_state=0), 2 * CLASSES, "f4"),
        (ensemble.RandomForestRegressor(5, random_state=0), SCORES, "f4"),
        (ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0), CLASSES, "f4"),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), YES, "f4"),
        (ensemble.BaggingClassifier(n_estimators=3, random_state=0), YES, "f4"),
        (scaled(StandardScaler()), YES, "f4"),
        (scaled(StandardScaler()), YES, "f8"),
        (scaled(SimpleImputer(), MinMaxScaler()), YES, "f4"),
        (scaled(ColumnTransformer([("some", StandardScaler(), [2, 0])])), YES, "f4"),
    ],
)
def test_scikit_learns_trees_pass_llvms_pipeline(tmp_path, estimator, labels, dtype):
    training, rows = TRAINING.astype(dtype), ROWS.astype(dtype)
    if rows.dtype.kind == "f":
        rows[::7, 0] = np.nan
    data = to_onnx(estimator.fit(training, labels), training[:1]).SerializeToString()
    model = loaded(tmp_path, data)
    assert ms.lower(model, "llvm").llvm_objection is None
    assert_agrees(run(model, rows), expected(data, rows))


@pytest.mark.parametrize("kind", ["RandomForestClassifier", "GradientBoostingClassifier"])
def test_a_classifier_has_its_probabilities_and_its_classes_may_be_words(tmp_path, kind):
    training = TRAINING.astype("f")
    estimator = getattr(ensemble, kind)(n_estimators=9, max_depth=3, random_state=0)
    estimator.fit(training, np.array(["keep", "take"])[YES])
    model = loaded(tmp_path, to_onnx(estimator, training[:1]).SerializeToString())
    wanted = estimator.predict_proba(training[:1])[0]
    decision = ms.decide(model, {"X": training[0]})
    np.testing.assert_allclose(decision.probabilities, wanted, atol=1e-6)
    assert decision.decision == wanted.argmax()


def test_trees_stay_one_layer_when_optimised_patched_and_read_again(tmp_path):
    training = TRAINING.astype("f")

    def fitted(count, depth):
        forest = ensemble.RandomForestClassifier(count, max_depth=depth, random_state=0)
        return loaded(
            tmp_path, to_onnx(forest.fit(training, YES), training[:1]).SerializeToString()
        )

    assert len(fitted(2, 4).graph.ops) == len(fitted(30, 4).graph.ops)
    for depth, words in ((1, "1 level"), (4, "4 levels")):
        ms.patch(
            ms.optimize(fitted(12, depth)), rules="if X[0] > 50 then 0", output=tmp_path / "p.mlir"
        )
        layers = ms.load_model(tmp_path / "p.mlir").layers()
        assert list(layers["layer"]) == ["trees", "rules", "argmax"]
        assert layers["what it does"][0] == f"12 decision trees, {words} deep"


@pytest.mark.parametrize(
    ("make", "output", "reason"),
    [
        (named("target", [0], -1, 0, n_targets=1, aggregate_function="MAX"), "y", "by MAX"),
        (named("target", [0], 0, 0, n_targets=1, post_transform="PROBIT"), "y", "end in PROBIT"),
        (named("class", [0, 2], -1, 0, **THREE), "label", "no score for one of the classes"),
        (named("class", [0, 1], -1, 2, **TWO), "y", "Only the label"),
    ],
)
def test_what_would_not_be_exact_stays_on_onnx_runtime(tmp_path, make, output, reason):
    rng = np.random.default_rng(0)
    data, rows = model_bytes(make(rng, np.float32), "f4", output), probing_rows(rng, "f4", 20)
    model = loaded(tmp_path, data)
    with refused(f"needs TOSA.*{reason}"):
        ms.lower(model)
    assert_agrees(run(model, rows), expected(data, rows))
