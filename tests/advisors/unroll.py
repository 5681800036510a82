"""A user's advisor with a packed input, and a small model for it."""

import json

import numpy as np

from tests.support import onnx_file, written

LABELS = ["keep", "twice", "four times", "eight times"]
ELEMENTS = ["trip_count", "loop_size", "depth"]
WEIGHTS = np.array([[0, 1, 2, 3], [0, 0, 0, 0], [0, 0, 0, -1]], "f")
BIAS = np.array([0, -10, -30, -60], "f")


def advisor_text(labels=LABELS, elements=ELEMENTS):
    return f"""name = "unroll"
purpose = "How many times to unroll a loop"
channel_flags = ["-unroll-channel={{base}}"]

[decision]
name = "unroll_count"
labels = {json.dumps(labels)}

[features."input.1"]
meaning = "The loop, packed"
elements = {json.dumps(elements)}
"""


def unroll_files(folder):
    """With no depth, it unrolls once more at each of 10, 20 and 30 trips."""
    nodes = [("MatMul", "input.1 w", "product"), ("Add", "product b", "logits")]
    shapes = {"input.1": ("f", [1, 3])}, {"logits": ("f", [1, 4])}
    model = onnx_file(folder / "unroll.onnx", nodes, *shapes, {"w": WEIGHTS, "b": BIAS})
    return model, written(folder / "unroll.toml", advisor_text())
