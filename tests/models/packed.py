"""Small models of one packed input, shaped as their exporters write them."""

import numpy as np
import pandas as pd

from tests.support import onnx_file

NAMES = ["cost_estimate", "callee_users", "caller_users"]
WEIGHTS, BIAS = np.array([-0.01, -0.5, 0.25], "f"), np.float32(1.003)
ROWS = pd.DataFrame(
    np.random.default_rng(0).integers([-300, 0, 0], [300, 12, 12], (200, 3)), columns=NAMES
)
LOGIT = ROWS.to_numpy() @ WEIGHTS + BIAS
INLINES = (LOGIT > 0).astype(int).tolist()

_ARGMAX = ("ArgMax", "two", "index", {"axis": 1, "keepdims": 0})
ENDINGS = {
    "logit": ([("Identity", "one", "y")], "f", ["N", 1]),
    "squeezed logit": ([("Squeeze", "one last", "y")], "f", ["N"]),
    "probability": ([("Sigmoid", "one", "y")], "f", ["N", 1]),
    "logits": ([("Identity", "two", "y")], "f", ["N", 2]),
    "softmax": ([("Softmax", "two", "y")], "f", ["N", 2]),
    "log-probabilities": ([("LogSoftmax", "two", "y")], "f", ["N", 2]),
    "half of a softmax": (
        [("Softmax", "two", "both"), ("Gather", "both last", "y", {"axis": 1})],
        "f",
        ["N", 1],
    ),
    "argmax": ([_ARGMAX, ("Identity", "index", "y")], "i8", ["N"]),
    "boolean": ([("Greater", "one zero", "y")], "?", ["N", 1]),
    "signs": ([_ARGMAX, ("Gather", "signs index", "y")], "i8", ["N"]),
    "signs without logits": (
        [("Greater", "one zero", "high"), ("Where", "high last minus", "y")],
        "i8",
        ["N", 1],
    ),
    "reversed classes": (
        [
            ("Neg", "two", "turned"),
            ("ArgMax", "turned", "index", {"axis": 1, "keepdims": 0}),
            ("Gather", "reversed index", "y"),
        ],
        "i8",
        ["N"],
    ),
}


def linear(path, ending="logits", shape=("N", 3), converts=True):
    """As PyTorch writes a Linear. Every ending decides `INLINES`."""
    nodes, dtype, result_shape = ENDINGS[ending]
    start = [
        ("Reshape", "input flat", "row"),
        ("Cast", "nothing", "offset", {"to": 1}),
        ("Add", "row offset", "x"),
        ("Gemm", "x w1 b1", "one", {"transB": 1}),
        ("Gemm", "x w2 b2", "two", {"transB": 1}),
    ]
    weights = {
        "nothing": np.zeros(1, "f" if converts else "u1"),  # TOSA has no unsigned values.
        "flat": np.array([-1, 3]),
        "w1": WEIGHTS[None],
        "b1": BIAS[None],
        "w2": np.stack([-WEIGHTS, WEIGHTS]) / 2,
        "b2": np.stack([-BIAS, BIAS]) / 2,
        "zero": np.zeros(1, "f"),
        "last": np.array([1]),
        "minus": np.array([-1]),
        "signs": np.array([-1, 1]),
        "reversed": np.array([1, 0]),
    }
    inputs, outputs = {"input": ("f", list(shape))}, {"y": (dtype, result_shape)}
    return onnx_file(path, start + nodes, inputs, outputs, weights)


def named_floats(path, dtype="f"):
    """As Keras writes a model with an input for each column, and a sigmoid."""
    nodes = [
        ("Concat", " ".join(NAMES), "row", {"axis": 1}),
        ("Cast", "row", "x", {"to": 1}),
        ("MatMul", "x w", "product"),
        ("Add", "product b", "logit"),
        ("Sigmoid", "logit", "y"),
    ]
    inputs, weights = dict.fromkeys(NAMES, (dtype, ["N", 1])), {"w": WEIGHTS[:, None], "b": BIAS}
    return onnx_file(path, nodes, inputs, {"y": ("f", ["N", 1])}, weights)
