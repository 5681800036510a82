"""The models that are written down rather than trained."""

import numpy as np

from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Graph
from mlgoscope.models.dense import as_conv2d
from mlgoscope.tuning.network import FLOAT, masked, rank

X86_SLOTS = (1, 33)

# For each feature: its boundaries, and its weight in the logit of "inline".
_THREE_FEATURES = {
    "cost_estimate": ([-30, 5, 50, 200], -8.0),
    "callee_users": ([2, 3, 5, 10], -1.0),
    "nr_ctant_params": ([1, 2, 3, 4], 1.0),
}


def three_features() -> Graph:
    inputs = [tosa.feature(name, np.int64, (1,)) for name in _THREE_FEATURES]
    ranks = [rank(op, np.array(_THREE_FEATURES[op.name][0], FLOAT)) for op in inputs]
    weights = np.array([[0, weight] for _, weight in _THREE_FEATURES.values()], FLOAT)
    logits = as_conv2d(tosa.concat(ranks, 1), weights, np.array([0, 3.2], FLOAT))
    return Graph.of(inputs, tosa.argmax(logits, 1), "inlining_decision")


def always_inline() -> Graph:
    inputs = [tosa.feature(name, np.int64, (1,)) for name in _THREE_FEATURES]
    return Graph.of(inputs, tosa.const([1], np.int64), "inlining_decision")


def first_unmasked() -> Graph:
    mask = tosa.feature("mask", np.int64, X86_SLOTS)
    return Graph.of([mask], tosa.argmax(tosa.cast(mask, FLOAT), 1), "index_to_evict")


def lowest_density_rule() -> Graph:
    """The eviction sample's teacher. NaN marks a range that cannot spill, so it goes last."""
    mask = tosa.feature("mask", np.int64, X86_SLOTS)
    density = tosa.feature("use_def_density", FLOAT, X86_SLOTS)
    cost = tosa.select(tosa.binary("equal", density, density), density, tosa.scalar(2, density))
    scores = masked(tosa.binary("sub", tosa.scalar(0, cost), cost), mask)
    return Graph.of([mask, density], tosa.argmax(scores, 1), "index_to_evict")


def longest_first_rule() -> Graph:
    """The priority sample's teacher."""
    size = tosa.feature("li_size", np.int64, (1,))
    return Graph.of([size], tosa.cast(size, FLOAT), "priority")
