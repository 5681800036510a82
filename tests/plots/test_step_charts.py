from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope import plots
from tests.comparisons.test_checkpoints import LOGS, copied, linear
from tests.support import refused


def steps_evaluated(*rows):
    """Each row is a policy, its step, its change in size, and whether it breaks the build."""
    frame = pd.DataFrame(rows, columns=["policy", "step", "percent", "breaks"])
    frame = frame.assign(folder="<run>", build="out").astype({"step": "Int64"})
    return SimpleNamespace(
        baseline="the heuristic", cost="size", cost_column="percent", by_step=lambda: frame
    )


def test_shares_stand_at_the_number_that_rises(tmp_path):
    samples = {"v2-500": "three-features", "v2-1000": "always-inline"}
    result = ms.compare(copied(tmp_path, samples), LOGS)
    inlined = ms.load_corpus(LOGS).to_frame()["inlining_default"].mean()  # As three-features does.
    rates = {line.name: line for line in plots.rates_by_step(result).data}
    assert rates["inline"].x == (500, 1000) and rates["inline"].y == pytest.approx((inlined, 1))
    assert plots.changes_by_step(result).data[0].y[1] == pytest.approx(1 - inlined)
    assert plots.agreement_by_step(result).data[0].y == pytest.approx((1, inlined))


def test_names_without_steps_label_the_axis_as_text(tmp_path):
    linear(tmp_path / "<b>early.onnx", a=1, b=0)
    linear(tmp_path / "late.onnx", a=0, b=2)
    result = ms.compare(tmp_path, pd.DataFrame({"a": [1.0, 2, 6], "b": [5.0, 4, 3]}))
    figure = plots.importance_by_step(result)
    assert figure.layout.xaxis.ticktext == ("&lt;b&gt;early.onnx", "late.onnx")
    assert {line.name: line.y for line in figure.data} == {"a": (1, 0), "b": (0, 1)}
    assert {line.name: line.y for line in plots.rates_by_step(result).data}["median"] == (2, 8)


def test_a_checkpoint_that_breaks_the_build_has_no_size():
    rows = ("a", 10, -1.5, False), ("b", 20, -9.0, True), ("c", 40, 2.0, False)
    line, broken = plots.size_by_step(steps_evaluated(*rows)).data
    assert (line.name, line.x, broken.x) == ("&lt;run&gt;", (10, 20, 40), (20,))
    np.testing.assert_equal(line.y, (-1.5, np.nan, 2.0))
    with refused("Evaluate a folder of checkpoints"):
        plots.size_by_step(steps_evaluated())
