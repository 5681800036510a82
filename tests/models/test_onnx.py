"""Networks as exporters spell them, against ONNX Runtime or scikit-learn on the untouched model."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import mlgoscope as ms
from tests.support import onnx_file, refused, written

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 4)).astype("f")
ROWS = pd.DataFrame({"X": list(X)})
WEIGHTS = {
    name: RNG.uniform(0.1 if name == "v" else -1, 1, shape).astype("f")
    for name, shape in {"w": (4, 6), "b": 6, "v": 6, "u": (3, 6), "c": 3}.items()
}


def network(path, middle, opset=17, batch="N"):
    """Keras writes MatMul and Add, and PyTorch writes Gemm."""
    nodes = [
        ("MatMul", "X w", "product"),
        ("Add", "product b", "h"),
        middle,
        ("Gemm", "a u c", "y", {"transB": 1}),
    ]
    return onnx_file(
        path, nodes, {"X": ("f", [batch, 4])}, {"y": ("f", [batch, 3])}, WEIGHTS, opset
    )


@pytest.mark.parametrize(
    ("op", "operands", "opset"),
    [
        ("Relu", "h", 9),
        ("Tanh", "h", 11),
        ("Sigmoid", "h", 13),
        ("LeakyRelu", "h", 17),
        ("Elu", "h", 17),
        ("Selu", "h", 17),
        ("Softplus", "h", 17),
        ("HardSigmoid", "h", 17),
        ("Softmax", "h", 17),
        ("LogSoftmax", "h", 17),
        ("Dropout", "h", 17),
        ("Flatten", "h", 17),
        ("Gelu", "h", 20),
        ("PRelu", "h b", 17),
        ("Div", "h v", 17),
        ("LayerNormalization", "h v b", 17),
        ("BatchNormalization", "h v b b v", 17),
    ],
)
def test_dense_networks_convert(tmp_path, op, operands, opset):
    path = network(tmp_path / "m.onnx", (op, operands, "a"), opset)
    model = ms.load_model(path)
    assert model.unconverted is None
    (wanted,) = onnxruntime.InferenceSession(path).run(None, {"X": X})
    np.testing.assert_allclose(ms.score(model, ROWS).logits, wanted, atol=1e-5)
    assert ms.lower(model).failure is None


@pytest.mark.parametrize("opset", [9, 17, 22])
@pytest.mark.parametrize("attributes", [{}, {"p": 1, "axis": 1}])
def test_a_row_of_zeros_is_normalised_to_zeros(tmp_path, attributes, opset):
    rows = np.vstack([X, [0, 0, 0, 0], [np.nan, 0, 1, 2]], dtype="f")
    nodes, tensor = [("LpNormalization", "X", "y", attributes)], ("f", ["N", 4])
    path = onnx_file(tmp_path / "m.onnx", nodes, {"X": tensor}, {"y": tensor}, {}, opset)
    model = ms.load_model(path)
    assert model.unconverted is None
    (wanted,) = onnxruntime.InferenceSession(path).run(None, {"X": rows})
    found = ms.score(model, pd.DataFrame({"X": list(rows)})).logits
    np.testing.assert_allclose(found, wanted, atol=1e-6)


def test_nan_is_not_equal_to_itself(tmp_path):
    nodes, tensor = [("Equal", "x x", "known"), ("Where", "known x k", "y")], ("f", [1])
    path = onnx_file(
        tmp_path / "m.onnx", nodes, {"x": tensor}, {"y": tensor}, {"k": np.float32([7])}
    )
    assert [ms.decide(path, {"x": x}).decision for x in (np.nan, 2)] == [7, 2]


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(
    ("estimator", "labels", "converts"),
    [
        (MLPClassifier((8,), random_state=0), (X[:, 0] > 0).astype(int), True),
        (make_pipeline(StandardScaler(), MLPClassifier(random_state=0)), X.argmax(1) * 2, True),
        (LogisticRegression(), X.argmax(1), True),
        (MLPRegressor(random_state=0), X.sum(1), True),
        (SVC(), X.argmax(1), False),
    ],
)
def test_scikit_learn(tmp_path, estimator, labels, converts):
    exported = to_onnx(estimator.fit(X, labels), X[:1]).SerializeToString()
    model = ms.load_model(written(tmp_path / "m.onnx", exported))
    np.testing.assert_allclose(ms.score(model, ROWS).decisions, estimator.predict(X), atol=1e-5)
    assert (model.unconverted is None) == converts
    if not converts:
        with refused("needs TOSA.*SVMClassifier"):
            ms.lower(model)


def test_probabilities_are_not_put_through_softmax_again(tmp_path):
    nodes = [("MatMul", "X w", "h"), ("Softmax", "h", "y")]
    path = onnx_file(tmp_path / "m", nodes, {"X": ("f", [1, 4])}, {"y": ("f", [1, 6])}, WEIGHTS)
    weights = np.exp(X[0] @ WEIGHTS["w"])
    found = ms.decide(path, {"X": X[0]}).probabilities
    np.testing.assert_allclose(found, weights / weights.sum(), atol=1e-6)


def test_an_axis_that_would_hang_the_importer_is_refused(tmp_path):
    with refused("invalid ONNX.*axis"):
        ms.load_model(network(tmp_path / "m.onnx", ("Softmax", "h", "a", {"axis": 7})))


def test_external_weights_stay_inside_the_model_s_folder(tmp_path):
    path = network(tmp_path / "m.onnx", ("Relu", "h", "a"))
    wanted = ms.score(path, ROWS).logits
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    np.testing.assert_array_equal(ms.score(path, ROWS).logits, wanted)
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = "../w.bin"
    with refused("not a file inside the model's own folder"):
        ms.load_model(written(tmp_path / "inner/m.onnx", model.SerializeToString()))
