"""Every kernel against what MLIR really generates, on every combination of edge values."""

from functools import cache, partial
from itertools import product

import numpy as np
import pytest

from mlgoscope.engines.engine import engine_for
from mlgoscope.ir import builder as tosa
from mlgoscope.ir.semantics import KERNELS
from tests.ir.kernel_cases import CASES, INPUTS, ROUNDED, SHAPE
from tests.support import built

# Given 0 and -0, numpy does not say which of them these return.
EITHER_ZERO = {"tosa.maximum", "tosa.minimum", "tosa.reduce_max", "tosa.reduce_min"}

EDGES, DRAWN_ROWS = 12, 200
TRIPLES = np.array(list(product(range(EDGES), repeat=3)))
ROWS = len(TRIPLES) + DRAWN_ROWS


def edges(dtype):
    if dtype.kind == "f":
        lowest = np.finfo(dtype).min
        values = [0, -0.0, 0.5, 1.5, -2.5, 3, 1e30, lowest, 3e9, np.nan, np.inf, -np.inf]
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [low, low + 1, -7, -2, -1, 0, 1, 2, 7, 31, high - 1, high]
    return np.array(values, dtype)


def column(op, turn):
    """Edge values meet in every order: along either axis, and between neighbouring inputs."""
    drawn = np.random.default_rng(turn).normal(0, 20, (ROWS, *op.shape)).astype(op.dtype)
    if op.shape == SHAPE:
        places = np.stack([np.roll(TRIPLES, turn + row, axis=1) for row in range(2)], axis=1)
        drawn[: len(TRIPLES)] = edges(op.dtype)[places]
    return drawn


FEEDS = {op.name: column(op, turn) for turn, op in enumerate(INPUTS)}


def model_for(names):
    """One model for many cases, as compiling is slow. A double holds any 32-bit value exactly."""
    parts = [tosa.reshape(tosa.cast(CASES[name], "f8"), (CASES[name].size,)) for name in names]
    return built(INPUTS, tosa.concat(parts, 0))


def by_case(names, values):
    ends = np.cumsum([CASES[name].size for name in names])
    return dict(zip(names, np.split(values, ends[:-1], axis=1), strict=True))


@cache
def results(engine):
    return by_case(CASES, engine_for(model_for(CASES), engine)(FEEDS, ROWS).logits)


def assert_agrees(name, engine):
    ours, theirs = results("batch")[name], results(engine)[name]
    if name in ROUNDED:
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)
    else:
        np.testing.assert_array_equal(ours, theirs)
    if CASES[name].kind not in EITHER_ZERO:
        zeros = (ours == 0) & (theirs == 0)
        np.testing.assert_array_equal(np.signbit(ours[zeros]), np.signbit(theirs[zeros]))


@pytest.mark.parametrize("name", CASES)
def test_the_jit_agrees(name):
    assert_agrees(name, "jit")


@pytest.mark.parametrize("name", CASES)
def test_the_cpp_agrees(tool, name):
    tool("g++")
    assert_agrees(name, "cpp")


def test_every_kernel_has_a_case():
    assert {op.kind for op in CASES.values()} == KERNELS.keys()


@pytest.mark.parametrize("name", CASES)
def test_every_case_reaches_its_kernel(monkeypatch, name):
    """The evaluator has shortcuts for constants, buckets and dense layers."""
    reached = set()

    def watched(kernel, op, *operands):
        result = kernel(op, *operands)
        if len(result) > 1:  # A constant has one row.
            reached.add((op.kind, op.dtype, op.shape))
        return result

    for kind, kernel in list(KERNELS.items()):
        monkeypatch.setitem(KERNELS, kind, partial(watched, kernel))
    engine_for(model_for([name]))(FEEDS, ROWS)
    case = CASES[name]
    assert (case.kind, case.dtype, case.shape) in reached
