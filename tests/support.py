"""Small models and logs, written without the code under test, and independent readers of them."""

import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import mlgoscope as ms
from mlgoscope.ir.graph import Graph
from mlgoscope.ir.tosa_text import tosa_text
from mlgoscope.models.loading import model_of

ROOT = Path(__file__).parents[1]
MLGOSCOPE = str(Path(sys.executable).with_name("mlgoscope"))
OWN_FEATURES = [
    "cost_estimate", "callee_users", "callee_basic_block_count", "nr_ctant_params", "caller_users"
]  # fmt: skip
"""The columns of the reference data's own-models."""
_C_TYPES = {"int64": "int64_t", "int32": "int32_t", "float32": "float", "float64": "double"}
_DTYPES = {c: name for name, c in _C_TYPES.items()}


def refused(pattern):
    return pytest.raises(ms.MlgoscopeError, match=pattern)


def run(*command, **options):
    """Its output, if it succeeds."""
    finished = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout[-3000:] + finished.stderr[-3000:]
    return finished.stdout


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def built(inputs, result, name="result"):
    graph = Graph.of(inputs, result, name)
    return model_of(graph, "built", tosa_text(graph))


def log_bytes(columns, contexts=None, rewards=None):
    """A training log. `contexts` maps a row's number to the contexts that open before it."""
    columns = {name: np.asarray(values) for name, values in columns.items()}

    def spec(name, values):
        shape = list(values.shape[1:]) or [1]
        return {"name": name, "type": _C_TYPES[values.dtype.name], "port": 0, "shape": shape}

    def line(fields):
        return json.dumps(fields, separators=(",", ":")).encode() + b"\n"

    header = {"features": [spec(*item) for item in columns.items()]}
    if rewards is not None:
        header["score"] = spec("reward", rewards)
    parts, observation = [line(header)], 0
    for row in range(len(next(iter(columns.values())))):
        for context in (contexts or {0: [""]}).get(row, ()):
            parts.append(line({"context": context}))
            observation = 0
        parts.append(line({"observation": observation}))
        parts += [*(values[row].tobytes() for values in columns.values()), b"\n"]
        if rewards is not None:
            parts += [line({"outcome": observation}), rewards[row].tobytes(), b"\n"]
        observation += 1
    return b"".join(parts)


def logged_rows(path):
    """A log's rows, read one field at a time."""
    rows = []
    with path.open("rb") as stream:
        header = json.loads(stream.readline() or "{}")

        def tensor(spec):
            dtype = np.dtype(_DTYPES[spec["type"]])
            return np.frombuffer(stream.read(dtype.itemsize * math.prod(spec["shape"])), dtype)

        for line in stream:
            tag = json.loads(line)
            if "context" in tag:
                context = tag["context"]
                continue
            if "outcome" in tag:
                rows[-1]["reward"] = tensor(header["score"])
            else:
                values = {spec["name"]: tensor(spec) for spec in header["features"]}
                rows.append(tag | {"context": context} | values)
            stream.read(1)
    return rows


def onnx_file(path, nodes, inputs, outputs, weights=None, opset=17):
    """`nodes` are (op, inputs, output, attributes); `inputs`, `outputs` map to (dtype, shape)."""

    def declared(values):
        return [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(np.dtype(t)), shape)
            for n, (t, shape) in values.items()
        ]

    graph = helper.make_graph(
        [helper.make_node(op, i.split(), [o], **dict(*rest)) for op, i, o, *rest in nodes],
        "test",
        declared(inputs),
        declared(outputs),
        [numpy_helper.from_array(np.asarray(v), name) for name, v in (weights or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


class LiteRT:
    """An untouched TFLite policy, run through its `action` signature."""

    def __init__(self, path):
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = Interpreter(str(path))
        self._action = self._interpreter.get_signature_runner("action")

    def decide(self, features):
        feeds = {
            name: np.array(features.get(name, 0), detail["dtype"]).reshape(detail["shape"])
            for name, detail in self._action.get_input_details().items()
        }
        (decision,) = self._action(**feeds).values()
        return decision.item()
