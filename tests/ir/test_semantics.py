"""The evaluator against what MLIR really generates, on seeded random graphs."""

import numpy as np
import pytest

from mlgoscope.engines.engine import engine_for
from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Op
from tests.ir.kernel_cases import transposed
from tests.support import built

SHAPE, ROWS = (2, 3), 200
FLOATS = [0, -0.0, 0.5, 1.5, -2.5, 1e30, -1e30, 3e9, np.nan, np.inf, -np.inf]


def _slice_and_rejoin(x):
    halves = [
        Op("tosa.slice", (x, tosa.shape([0, start]), tosa.shape([2, n])), x.dtype, (2, n))
        for start, n in ((1, 2), (0, 1))
    ]
    return tosa.concat(halves, 1)


def _look_up(index, x):
    places = tosa.reshape(tosa.clamp(index, 0, 5), (1, 6))
    return tosa.reshape(tosa.gather(tosa.reshape(x, (1, 6, 1)), places), SHAPE)


def _steps(pick):
    """Ops that round alike everywhere, so that one ulp cannot tip a later comparison."""
    f, g, i, j, wide = pick("f4"), pick("f4"), pick("i4"), pick("i4"), pick("i8")
    winner = tosa.cast(tosa.reshape(tosa.argmax(f, 1), (2, 1)), np.int32)
    return [
        *(tosa.binary(name, f, g) for name in ("add", "sub", "mul", "maximum", "minimum")),
        *(tosa.unary(name, f) for name in ("abs", "floor", "ceil", "reciprocal", "rsqrt")),
        *(tosa.binary(name, i, j) for name in ("add", "sub", "maximum", "minimum", "bitwise_xor")),
        *(tosa.select(tosa.binary(n, f, g), i, j) for n in ("greater", "greater_equal", "equal")),
        *(tosa.binary("add", tosa.reduce(n, f, 0), g) for n in ("sum", "max", "min")),
        tosa.select(tosa.binary("greater_equal", wide, tosa.cast(i, np.int64)), f, g),
        tosa.binary("add", winner, i),
        tosa.clamp(f, -1, 6),
        tosa.cast(f, np.int32),
        tosa.cast(i, np.float32),
        tosa.cast(wide, np.float32),
        tosa.cast(wide, np.int32),
        tosa.reshape(transposed(f, (1, 0)), SHAPE),
        _slice_and_rejoin(f),
        _look_up(i, f),
    ]


def _values(rng, dtype):
    ordinary = rng.normal(0, 4, (ROWS, *SHAPE)).astype(dtype)
    edges = FLOATS if dtype.kind == "f" else [np.iinfo(dtype).min, np.iinfo(dtype).max, -1]
    extreme = rng.choice(np.array(edges, dtype), ordinary.shape)
    return np.where(rng.random(ordinary.shape) < 0.3, extreme, ordinary)


@pytest.mark.parametrize("seed", range(8))
def test_batch_jit_and_cpp_agree(tool, seed):
    tool("g++")
    rng = np.random.default_rng(seed)
    inputs = [tosa.feature(f"x{n}", t, SHAPE) for n, t in enumerate(["f4", "f4", "i4", "i4", "i8"])]
    pool = list(inputs)

    def pick(dtype):
        return rng.choice([op for op in pool if op.dtype == dtype])

    for _ in range(24):
        pool.append(rng.choice(_steps(pick)))
    # Every step is part of the result. An integer's low bits would not survive a plain cast.
    parts = [
        op if op.dtype.kind == "f" else tosa.cast(part, np.float32)
        for op in pool[len(inputs) :]
        for part in ([op] if op.dtype.kind == "f" else [op, _low_bits(op)])
    ]
    model = built(inputs, tosa.concat(parts, 0))
    feeds = {op.name: _values(rng, op.dtype) for op in inputs}
    ours = engine_for(model)(feeds, ROWS).logits
    for engine in ("jit", "cpp"):
        np.testing.assert_array_equal(engine_for(model, engine)(feeds, ROWS).logits, ours, engine)


def _low_bits(op):
    return tosa.binary("bitwise_and", op, tosa.scalar(0xFFFF, op))
