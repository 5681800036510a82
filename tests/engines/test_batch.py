"""The batch engine rearranges a graph. Whatever the graph, it must compute what that does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from threadpoolctl import threadpool_info, threadpool_limits

from mlgoscope.engines.batch import BatchEngine
from mlgoscope.engines.blas import one_blas_thread
from mlgoscope.engines.buckets import Buckets
from mlgoscope.engines.evaluator import Evaluator
from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Graph
from mlgoscope.ir.specs import take
from mlgoscope.models.bucketize import Bucketize, scan, search
from mlgoscope.models.dense import as_conv2d
from mlgoscope.models.structure import Structure
from tests.support import refused

ROWS, SLOTS = 2500, 4


def neighbours(values):
    if values.dtype.kind == "f":
        return [np.nextafter(values, values.dtype.type(end)) for end in (-np.inf, np.inf)]
    return [values - 1, values + 1]


@given(st.data(), st.sampled_from(["i1", "i4", "i8", "f2", "f4", "f8"]), st.booleans())
@np.errstate(all="ignore")
def test_buckets_count_the_boundaries_that_a_value_reaches(data, dtype, nan_last):
    numbers = arrays.arrays(dtype, st.integers(1, 12), elements={"allow_nan": False})
    drawn = data.draw(st.lists(numbers, min_size=1, max_size=3))
    tables = [np.sort(np.concatenate([each, *neighbours(each[:2])])) for each in drawn]
    known = np.concatenate(tables)
    odd = np.array([0, -0.0, np.nan, -np.nan, np.inf, -np.inf]).astype(dtype)
    values = np.concatenate([known, *neighbours(known), odd, data.draw(numbers)])
    buckets = Buckets([Bucketize(None, None, table, table, nan_last) for table in tables], 5)
    found = np.concatenate(buckets.counts)[buckets([values] * len(tables)) - 5]
    for counts, table in zip(found, tables, strict=True):
        reached = ~(table > values[:, None]) if nan_last else values[:, None] >= table
        assert counts.tolist() == reached.sum(axis=1).tolist()


def expanded(feature, boundaries=(-2, 0, 0, 1, 3)):
    """A feature's rank and the square of that, each with a last axis of 1."""
    rank = tosa.cast(scan(feature, np.array(boundaries, "f")), "f")
    rank = tosa.binary("mul", rank, tosa.scalar(0.2, rank))
    return [rank, tosa.binary("mul", rank, rank)]


def network(parts, units, low=0):
    rng = np.random.default_rng(0)
    value = tosa.concat(parts, len(parts[0].shape) - 1)
    for size in (7, 5, units):
        weights = rng.normal(size=(value.shape[-1], size)).astype("f")
        product = as_conv2d(value, weights, rng.normal(size=size).astype("f"))
        value = tosa.clamp(product, low, 3e38)
    return product


def structure_of(inputs, logits):
    return Structure(Graph.of(inputs, tosa.argmax(logits, 1), "decision"))


def assert_computes_as_op_by_op(inputs, logits):
    rng, structure = np.random.default_rng(1), structure_of(inputs, logits)
    feeds = {op.name: rng.integers(-3, 5, (ROWS, *op.shape)).astype(op.dtype) for op in inputs}
    for values in feeds.values():
        if values.dtype.kind == "f":
            values.flat[::97] = np.nan
    wanted = Outputs.of(*Evaluator(structure, [structure.graph.result, logits], ())(feeds, ROWS))
    run = BatchEngine(structure)
    singly = Outputs.joined([run(take(feeds, slice(row, row + 1)), 1) for row in range(100)])
    for found in (run(feeds, ROWS), singly):
        rows = slice(len(found.decisions))
        np.testing.assert_allclose(found.logits, wanted.logits[rows], rtol=1e-4, atol=1e-4)
        assert ((found.decisions == wanted.decisions[rows]) | wanted.ties[rows]).all()


N, X, Y = tosa.feature("n", np.int64, (1,)), *(tosa.feature(name, "f", (1,)) for name in "xy")
RAW = tosa.reshape(tosa.cast(N, "f"), (1, 1))
PARTS = {
    "two types": [*expanded(N), *expanded(X)],
    "raw and constant": [RAW, *expanded(N), tosa.const([[2, 3]], "f"), expanded(X)[0]],
    "room for a constant": [tosa.const([[2]], "f"), expanded(X)[0], *expanded(N), expanded(Y)[1]],
    "one part twice": [*expanded(N) * 2, *expanded(X)],
    "two tables for a feature": [*expanded(N), *expanded(N, (-(2**40), 2, 4))],
    "two features in a part": [tosa.binary("add", expanded(N)[0], expanded(X)[0]), *expanded(Y)],
    "joined twice": [tosa.concat(expanded(N), 1), tosa.concat([*expanded(X), *expanded(Y)], 1)],
    "NaN last and first": [
        tosa.reshape(tosa.cast(search(X, np.array([0, 1, 2], "f"), True), "f"), (1, 1)),
        *expanded(Y),
    ],
}


@pytest.mark.parametrize("low", [0, 2])
@pytest.mark.parametrize("parts", PARTS.values(), ids=PARTS)
def test_expansions(parts, low):
    assert_computes_as_op_by_op([N, X, Y], network(parts, 2, low))


@pytest.mark.parametrize("width", [5, 120])
@pytest.mark.parametrize("rows", [2, 127, 128, 129, 1023, 1024, 1025, 2049])
def test_every_row_is_computed_wherever_a_tile_ends(rows, width):
    rng, features = np.random.default_rng(0), tosa.feature("v", "f", (1, 3))
    value, feeds = features, rng.normal(size=(rows, 1, 3)).astype("f")
    wanted = feeds[:, 0].astype(float)
    for size in (width, width, 2):
        weights = rng.normal(size=(value.shape[-1], size)).astype("f")
        bias = rng.normal(size=size).astype("f")
        logits = as_conv2d(value, weights, bias)
        product = wanted @ weights + bias
        value, wanted = tosa.clamp(logits, 0, 6), product.clip(0, 6)
    found = BatchEngine(structure_of([features], logits))({"v": feeds}, rows)
    np.testing.assert_allclose(found.logits, product, atol=1e-3)


def test_of_two_logits_the_first_wins_a_tie_and_the_first_nan_wins_outright():
    pairs = np.array(
        [[1, 2], [2, 1], [1, 1], [-0.0, 0], [np.nan, 1], [1, np.nan], [np.nan] * 2], "f"
    )
    logits = tosa.feature("v", "f", (1, 2))
    found = BatchEngine(structure_of([logits], logits))({"v": pairs[:, None]}, len(pairs))
    assert found.decisions.tolist() == [1, 0, 0, 0, 0, 1, 0]


def test_a_rule_on_a_raw_feature_above_the_logits():
    holds = tosa.binary("greater", RAW, tosa.scalar(2, RAW))
    logits = network(PARTS["two types"], 2)
    assert_computes_as_op_by_op([N, X], tosa.select(holds, tosa.const([[9, 0]], "f"), logits))


def test_only_a_bucket_that_a_row_reaches_is_an_error():
    inverse = tosa.binary("intdiv", tosa.const([[6]], np.int32), scan(N, np.array([0, 1, 2], "f")))
    run = BatchEngine(structure_of([N, X], tosa.concat([tosa.cast(inverse, "f"), *expanded(X)], 1)))
    x = np.zeros((1, 1), "f")
    assert run({"n": np.array([[1]]), "x": x}, 1).logits[0, 0] == 3
    with refused("divides by zero"):
        run({"n": np.array([[-1]]), "x": x}, 1)


MASK, WEIGHT = tosa.feature("mask", np.int64, (1, SLOTS)), tosa.feature("weight", "f", (1, SLOTS))
RANK = expanded(WEIGHT)[0]
PLACES = tosa.const(np.arange(SLOTS).reshape(1, SLOTS, 1), "f")
CANDIDATE_PARTS = {
    "alone": RANK,
    "a constant for all": tosa.const(np.ones((1, SLOTS, 2)), "f"),
    "a constant for each": PLACES,
    "scaled by its place": tosa.binary("mul", RANK, PLACES),
    "less the sum of all": tosa.binary("sub", RANK, tosa.reduce("sum", RANK, 1)),
    "another's": tosa.unary("reverse", RANK, axis=1),
    "plus the row's": tosa.binary("add", RANK, tosa.reshape(RAW, (1, 1, 1))),
    "looked up": tosa.gather(
        tosa.const(np.arange(12).reshape(1, 6, 2), "f"),
        tosa.reshape(scan(WEIGHT, np.arange(5, dtype="f")), (1, SLOTS)),
    ),
}


@pytest.mark.parametrize("part", CANDIDATE_PARTS.values(), ids=CANDIDATE_PARTS)
def test_candidates(part):
    scores = tosa.reshape(network([*expanded(WEIGHT), part], 1), (1, SLOTS))
    legal = tosa.binary("greater", MASK, tosa.scalar(0, MASK))
    logits = tosa.select(legal, scores, tosa.scalar(-1e9, scores))
    assert_computes_as_op_by_op([MASK, WEIGHT, N], logits)


def test_blas_gets_its_threads_back_from_the_last_caller_to_leave():
    def threads():
        return min(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")

    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == 1
        second.__exit__(None, None, None)
        assert threads() == 2
