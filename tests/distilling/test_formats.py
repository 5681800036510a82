"""The same decisions on the same rows give the same rules, whatever file holds the policy."""

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.distilling.gist import gist_of
from tests.support import onnx_file

NAMES = ["callee_users", "caller_users"]


def test_a_real_policy_in_three_formats(data):
    corpus = ms.load_corpus("sample-inliner-logs")
    tflite, onnx, tosa = (
        ms.load_model(data / "models/inliner-llvm11" / f"model.{suffix}")
        for suffix in ("tflite", "onnx", "tosa.mlir")
    )
    assert tflite.used_features != onnx.used_features
    rules = ms.distill(tflite, corpus).rules
    assert gist_of(onnx, corpus).rules == rules == ms.distill(tosa, corpus).rules


def summing(folder, names, tail, result, weights):
    """A model of the sum of two inputs, which it declares in the order given."""
    nodes, inputs = [("Add", " ".join(NAMES), "sum"), *tail], dict.fromkeys(names, ("f", [1, 1]))
    return ms.load_model(onnx_file(folder / "m.onnx", nodes, inputs, result, weights))


@pytest.fixture(scope="module")
def twins():
    return ms.load_corpus(pd.DataFrame(dict.fromkeys(NAMES, np.arange(80) * 7 % 10)))


@pytest.mark.parametrize("names", [NAMES, NAMES[::-1]])
def test_a_tie_between_conditions_goes_by_name(tmp_path, twins, names):
    tail = [("MatMul", "sum w", "product"), ("Add", "product c", "logits")]
    weights = {"w": np.array([[0, 1]], "f"), "c": np.array([0, -13], "f")}
    model = summing(tmp_path, names, tail, {"logits": ("f", [1, 2])}, weights)
    assert gist_of(model, twins).rules == ["if callee_users >= 7 then 1"]


@pytest.mark.parametrize("names", [NAMES, NAMES[::-1]])
def test_a_tie_between_sort_keys_goes_by_name(tmp_path, twins, names):
    model = summing(tmp_path, names, [("Relu", "sum", "score")], {"score": ("f", [1, 1])}, {})
    assert [key.feature for key in gist_of(model, twins).keys] == ["callee_users"]
