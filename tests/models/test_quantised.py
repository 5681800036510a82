"""Quantised TFLite inputs, results and logits, against their definition worked with numpy."""

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from sample_models.scripts.tflite import Function
from tests.models.tflite_models import saved

pytestmark = pytest.mark.parametrize("engine", ["batch", "source"])


def test_a_model_that_tensorflow_quantised(data, engine):
    rows = pd.read_csv(data / "cases/models/int8-inputs.csv")
    model = ms.load_model(data / "cases/models/int8-inputs.tflite")
    np.testing.assert_array_equal(ms.score(model, rows, engine).decisions, rows["expected"])


@pytest.mark.parametrize("ends_in_argmax", [False, True])
@pytest.mark.parametrize(("dtype", "zero_point"), [("i1", -17), ("u1", 100), ("i2", 0)])
def test_values_are_scaled_rounded_and_clipped(tmp_path, engine, dtype, zero_point, ends_in_argmax):
    action, scale = Function(), 0.75
    action.inputs["x"] = action.tensor(dtype, (1, 2), quantisation=(scale, zero_point))
    logits = action.tensor(dtype, (1, 2), quantisation=(scale, zero_point))
    action.append("MAXIMUM", [action.inputs["x"]] * 2, [logits])
    action.outputs["y"] = action.argmax(logits) if ends_in_argmax else logits
    values = np.array([[1, 2], [-50, -51], [110, 1e6], [-1e6, 0.2], [1e12, -1e12]])
    extremes = np.iinfo(dtype)
    stored = np.clip(np.round(values / scale) + zero_point, extremes.min, extremes.max)
    model = ms.load_model(saved(tmp_path, action))
    assert model.graph, model.unconverted
    scores = ms.score(model, pd.DataFrame({"x": list(values)}), engine)
    np.testing.assert_allclose(scores.logits, (stored - zero_point) * scale)
    np.testing.assert_array_equal(scores.decisions, stored.argmax(axis=1))
