"""A counterfactual with one feature, against trying every value."""

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.ir import builder as tosa
from mlgoscope.models.bucketize import scan
from tests.support import built

CLEAR = 3e-5


def shifted(value, by):
    return tosa.binary("sub", value, tosa.scalar(by, value))


def peak(value, centre, half_width):
    """Positive only within `half_width` of `centre`."""
    off = shifted(value, centre)
    distance = tosa.binary("maximum", off, tosa.binary("sub", tosa.scalar(0, off), off))
    return tosa.binary("sub", tosa.scalar(half_width, off), distance)


def bucket(x):
    return tosa.reshape(tosa.cast(scan(x, np.arange(7, 70_000, 70).astype(x.dtype)), "f"), x.shape)


def either(*logits):
    return tosa.binary("maximum", *logits)


LOGITS = {
    "rising": lambda x, raw: shifted(raw, 1014.5),
    "falling": lambda x, raw: tosa.binary("sub", tosa.scalar(333.25, raw), raw),
    "a narrow window first": lambda x, raw: either(peak(raw, 31_003, 1.5), shifted(raw, 60_000)),
    "nearer below": lambda x, raw: either(peak(raw, 900, 3), shifted(raw, 1200)),
    "nearer above": lambda x, raw: either(peak(raw, 400, 3), shifted(raw, 1200)),
    "one bucket": lambda x, raw: either(peak(bucket(x), 601, 0.5), shifted(bucket(x), 900)),
    "a bucket below": lambda x, raw: peak(bucket(x), 3, 0.5),
    "bucketed and raw": lambda x, raw: shifted(tosa.binary("add", bucket(x), raw), 5000.5),
}


@pytest.mark.parametrize("dtype", ["int64", "float32"])
@pytest.mark.parametrize("shape", LOGITS)
def test_one_feature(shape, dtype):
    x = tosa.feature("x", dtype, (1, 1))
    logit = LOGITS[shape](x, tosa.cast(x, "f"))
    model = built([x], tosa.concat([tosa.const([[0]], np.float32), logit], 1))

    def flipping(values):
        return values[ms.score(model, pd.DataFrame({"x": values})).logits[:, 1] > CLEAR]

    corpus = pd.DataFrame({"x": np.array([0, 1, 2, 1000, 100_000], dtype)})
    (found,) = ms.explain(model, corpus, 3).counterfactuals
    flips = flipping(np.arange(100_001).astype(dtype))
    nearest = flips[np.abs(flips - 1000).argmin()]
    if dtype == "float32":  # Every float within 1 of the nearest whole number.
        flips = flipping(
            np.arange(*(nearest + np.array([-1, 1], "f")).view("i")).astype("i").view("f")
        )
        nearest = flips[np.abs(flips.astype(float) - 1000).argmin()]
    assert np.array(found.changes["x"], dtype) == nearest


@pytest.mark.parametrize(("start", "nearest"), [(np.inf, 50), (-np.inf, 30), (1e6, 50)])
def test_from_beyond_the_known_range(start, nearest):
    x = tosa.feature("x", "f", (1, 1))
    model = built([x], tosa.concat([tosa.const([[0]], np.float32), peak(x, 40, 10)], 1))
    (found,) = ms.explain(model, pd.DataFrame({"x": [0.0, 100]}), {"x": start}).counterfactuals
    assert found.changes["x"] == pytest.approx(nearest, abs=1e-4)


def test_a_trained_inliner(inliner, inliner_logs):
    frame, checked = inliner_logs.to_frame(), 0
    for row in range(0, len(frame), 2000):
        explanation = ms.explain(inliner, inliner_logs, row)
        for found in (c for c in explanation.counterfactuals if len(c.changes) == 1):
            ((name, value),) = found.changes.items()
            now = frame[name][row]
            reach = abs(value - now)
            nearer = np.arange(max(now - reach + 1, frame[name].min()), now + reach)
            rows = frame.iloc[[row] * len(nearer)].assign(**{name: nearer})
            scores = ms.score(inliner, rows)
            assert set(scores.decisions[~scores.ties]) == {explanation.decision}
            checked += 1
    assert checked > 10
