import numpy as np
import pytest

import mlgoscope as ms
from mlgoscope.deploy import rewrites
from mlgoscope.engines.engine import engine_for
from mlgoscope.ir import builder as tosa
from mlgoscope.models.bucketize import scan
from mlgoscope.models.dense import as_conv2d
from tests.support import built

BOUNDARIES = np.array([-3, 0, 0, 0, 1.25, 2, 7.5, 7.5, 100], "f")
FLOATS = np.array([np.nan, -np.inf, np.inf, *BOUNDARIES, *np.nextafter(BOUNDARIES, -9)], "f")


def rewritten(rewrite, x, result):
    graph, changes = rewrite(built([x], result).graph)
    return built(graph.inputs, graph.result), changes


def natively(model, values):
    return engine_for(model, "jit")({"x": values}, len(values))


def kinds(model):
    return [op.kind.removeprefix("tosa.") for op in model.graph.ops if not op.is_literal]


@pytest.mark.parametrize("length", [3, 4, 8, 9])
def test_search_tables(length):
    x, table = tosa.feature("x", "f", (1,)), BOUNDARIES[:length]
    model, changes = rewritten(rewrites.search_tables, x, scan(x, table))
    assert changes == 1 and "reduce_sum" not in kinds(model)
    wanted = (FLOATS[:, None] >= table).sum(axis=1)
    np.testing.assert_array_equal(natively(model, FLOATS[:, None]).decisions, wanted)
    np.testing.assert_array_equal(model.quantiles["x"], table)


def test_an_unsorted_table_is_left_alone():
    x = tosa.feature("x", "f", (1,))
    assert rewritten(rewrites.search_tables, x, scan(x, BOUNDARIES[::-1]))[1] == 0


@pytest.mark.parametrize("values", [FLOATS, np.arange(-5, 10)])
def test_repair_buckets_ranks_as_numpy_and_tflite_do(values):
    x = tosa.feature("x", values.dtype, (1,))
    model, _ = rewritten(rewrites.repair_buckets, x, scan(x, BOUNDARIES))
    wanted = BOUNDARIES.searchsorted(values, "right")
    np.testing.assert_array_equal(natively(model, values[:, None]).decisions, wanted)


def test_vectorise_dense():
    rng = np.random.default_rng(0)
    weights, bias, rows = (rng.normal(size=size).astype("f") for size in ((47, 8), 8, (5, 3, 47)))
    x = tosa.feature("x", "f", (3, 47))
    model, changes = rewritten(rewrites.vectorise_dense, x, as_conv2d(x, weights, bias))
    assert changes == 1 and "conv2d" not in kinds(model)
    wanted = (rows @ weights + bias).reshape(5, -1)
    np.testing.assert_allclose(natively(model, rows).logits, wanted, atol=1e-4)
    assert "47 → 8" in model.layers()["what it does"][1]


def test_fold_constants():
    x = tosa.feature("x", np.int32, (1,))
    offset = tosa.cast(tosa.binary("add", tosa.const([1.5], "f"), tosa.const([1], "f")), np.int32)
    model, _ = rewritten(rewrites.fold_constants, x, tosa.binary("add", x, offset))
    assert kinds(model) == ["input", "add"]
    assert ms.decide(model, {"x": 10}).decision == 12  # 2.5 rounds to the even 2.


@pytest.mark.parametrize(("highest", "kept"), [(2, []), (1, ["minimum"])])
def test_drop_dead_work(highest, kept):
    x = tosa.feature("x", "f", (1, 3))
    twice = tosa.binary("add", tosa.unary("abs", x), tosa.unary("abs", x))
    clipped = tosa.binary("minimum", tosa.argmax(twice, 1), tosa.const([highest]))
    model, _ = rewritten(rewrites.drop_dead_work, x, clipped)
    assert kinds(model) == ["input", "abs", "add", "argmax", *kept]
