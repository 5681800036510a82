"""A small file that asks for a huge tensor is refused before the memory is taken."""

import numpy as np
import onnx
import pytest

import mlgoscope as ms
from sample_models.scripts.tflite import Function
from tests.models.tflite_models import saved
from tests.support import refused, written

HUGE = 500_000_000
STATED = {
    "ConstantOfShape": "big = ConstantOfShape (size)",
    "Expand": "big = Expand (x, size)",
    "Tile": "big = Tile (x, size)",
    "Range": "z = Constant <value = float {0}> () one = Constant <value = float {1}> ()"
    " end = Constant <value = float {5e8}> () big = Range (z, end, one)",
    "Pad": "p = Constant <value = int64[2] {0, 500000000}> () big = Pad (x, p)",
    "broadcast": "a = Constant <value = int64[2] {30000, 1}> () column = Expand (x, a)"
    " row = Transpose (column) big = Add (column, row)",
    "branch": "yes = Constant <value = bool {1}> () big = If (yes) <then_branch = a () =>"
    " (float[1] n) { s = Constant <value = int64[1] {500000000}> () b = Expand (x, s)"
    " n = ReduceSum (b) }, else_branch = b () => (float[1] m) { m = Identity (x) }>",
    "from a shape": "s = Shape (x) n = Mul (s, size) big = ConstantOfShape (n)",
}


def summing(folder, body):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> policy (float[1] x) => (float[1] y) {'
        f" size = Constant <value = int64[1] {{{HUGE}}}> () {body}"
        " total = ReduceSum <keepdims = 0> (big) y = Add (x, total) }"
    )
    return written(folder / "m.onnx", model.SerializeToString())


@pytest.mark.parametrize("how", STATED)
def test_a_size_that_an_onnx_file_implies(tmp_path, how):
    with refused("over the limit on one tensor"):
        ms.load_model(summing(tmp_path, STATED[how]))


def test_a_size_that_only_running_shows(tmp_path):
    with refused("limit on a runtime's working memory"):
        ms.load_model(summing(tmp_path, "n = Abs (size) big = ConstantOfShape (n)"))
    model = ms.load_model(summing(tmp_path, "n = Cast <to = 7> (x) big = Expand (x, n)"))
    assert ms.decide(model, {"x": 3}, "source").decision == 12
    with refused("limit on a runtime's working memory"):
        ms.decide(model, {"x": HUGE}, "source")


@pytest.mark.parametrize(
    ("stated", "real", "limit"),
    [(HUGE, HUGE, "one tensor"), (1, 20_000_000, "one tensor"), (1, HUGE, "a runtime's working")],
)
def test_a_tflite_file_s_sizes_whether_stated_or_not(tmp_path, stated, real, limit):
    def tiling(stated, real):
        action = Function()
        big = action.op(
            "TILE", action.input("x", "f", (1,)), np.array([real], "i4"), shape=(stated,)
        )
        action.outputs["y"] = action.argmax(big)
        return saved(tmp_path, action)

    assert ms.decide(tiling(4, 4), engine="source").decision == 0
    with refused(f"limit on {limit}"):
        ms.decide(tiling(stated, real), engine="source")
