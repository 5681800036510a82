"""`lower`, `optimize` and `export` of a wide network, against the released code."""

import io
import os
import subprocess
import tarfile
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from benchmarks.measuring import MLGOSCOPE, Figure, seconds
from mlgoscope.advisors.inliner import INLINER

RELEASE = "afc6fe1"
WIDTH = 2048
_ROOT = Path(__file__).parents[1]


def run(scratch: Path) -> Iterator[Figure]:
    released = scratch / "released"
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=_ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(released, filter="data")
    model = scratch / "wide.onnx"
    onnx.save(wide_inliner(WIDTH), model)

    def timed(tree: Path, *arguments: str) -> float:
        """The command, from its start to its files, with an empty cache."""
        folder = scratch / f"{arguments[0]}-{'released' if tree == released else 'now'}"
        folder.mkdir()
        settings = {"PYTHONPATH": str(tree / "lib"), "MLGOSCOPE_CACHE": str(folder / "cache")}
        command = [MLGOSCOPE, *arguments, "-o", "output"]
        return seconds(
            partial(subprocess.check_output, command, cwd=folder, env=os.environ | settings)
        )

    for name, argument in (("lower", model), ("optimize", model), ("export", f"wide={model}")):
        before, now = (timed(tree, name, str(argument)) for tree in (released, _ROOT))
        yield Figure(
            f"`{name}`, layers {WIDTH:,} wide, against the released code",
            now / before,
            f"{now:.1f} and {before:.1f} s",
            at_most=0.25,
        )


def wide_inliner(width: int) -> onnx.ModelProto:
    """Two hidden layers of random weights over the inliner's scalar features."""
    rng = np.random.default_rng(0)
    names = [feature.name for feature in INLINER.features if not feature.is_vector]
    nodes = [
        helper.make_node("Concat", names, ["features"], axis=1),
        helper.make_node("Cast", ["features"], ["input0"], to=TensorProto.FLOAT),
    ]
    weights = {}
    for layer, (inputs, units) in enumerate(pairwise([len(names), width, width, 2])):
        if layer:
            nodes.append(helper.make_node("Relu", [f"sum{layer - 1}"], [f"input{layer}"]))
        weights[f"weights{layer}"] = rng.normal(0, inputs**-0.5, (inputs, units))
        weights[f"bias{layer}"] = rng.normal(0, 0.1, units)
        operands = [f"input{layer}", f"weights{layer}", f"bias{layer}"]
        nodes.append(helper.make_node("Gemm", operands, [f"sum{layer}"]))
    nodes.append(helper.make_node("ArgMax", ["sum2"], ["inlining_decision"], axis=1, keepdims=0))
    graph = helper.make_graph(
        nodes,
        "wide",
        [helper.make_tensor_value_info(name, TensorProto.INT64, [1, 1]) for name in names],
        [helper.make_tensor_value_info("inlining_decision", TensorProto.INT64, [1])],
        [numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
