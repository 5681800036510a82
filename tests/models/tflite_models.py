"""Small TFLite policies, and LiteRT run directly on a table's rows."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from sample_models.scripts.tflite import Function, tflite_bytes
from tests.support import ROOT, written


def sample(name):
    return ROOT / "sample_models" / f"{name}.tflite"


def saved(folder, *functions, **options):
    return written(folder / "model.tflite", tflite_bytes(*functions, **options))


def threshold_logits(function, feature, dtype, boundaries, bucket):
    """Logits by which choice 1 wins once the feature reaches `bucket` of the boundaries."""
    value = function.reshape(function.input(feature, dtype, (1,)), (1, 1))
    count = function.op("CAST", function.bucketize(value, np.array(boundaries)), dtype="f")
    return function.dense(count, np.array([[0, 1]], "f"), np.array([bucket - 0.5, 0], "f"))


def threshold(
    feature="callee_users",
    dtype="i8",
    boundaries=(1, 2, 3),
    bucket=2,
    *,
    name="action",
    result="out",
):
    function = Function(name)
    logits = threshold_logits(function, feature, dtype, boundaries, bucket)
    function.outputs[result] = function.argmax(logits)
    return function


def litert(path, rows):
    """The untouched file's decision for each row, and the operand of its ARG_MAX."""
    interpreter = Interpreter(
        str(path),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    action = interpreter.get_signature_runner("action")
    inputs = action.get_input_details()
    (argmax,) = (op for op in interpreter._get_ops_details() if op["op_name"] == "ARG_MAX")
    decisions, logits = [], []
    for row in rows.to_dict("records"):
        feeds = {
            name: np.array(row.get(name, 0), detail["dtype"]).reshape(detail["shape"])
            for name, detail in inputs.items()
        }
        (decision,) = action(**feeds).values()
        decisions.append(decision.item())
        logits.append(interpreter.get_tensor(argmax["inputs"][0]).ravel())
    return np.array(decisions), np.array(logits)
