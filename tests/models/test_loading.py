import shutil
import zipfile

import numpy as np
import pytest

import mlgoscope as ms
from mlgoscope.core import limits
from mlgoscope.models import loading
from mlgoscope.models.samples import SAMPLE_MODELS
from tests.support import ROOT, refused, written

FORMS = [
    "model.tflite",
    "model.tosa.mlir",
    "two-functions.tosa.mlir",
    "bytecode.tosa.mlir",
    "model.onnx",
    "tf2onnx.onnx",
    "",
]
THREE_FEATURES = (ROOT / "sample_models/three-features.tosa.mlir").read_text()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_trained_inliner(data, inliner_logs, expected, form):
    model = ms.load_model(data / "models/inliner-llvm11" / form)
    assert (model.advisor.name, len(model.inputs), len(model.used_inputs)) == ("inliner", 15, 11)
    assert [len(table) for table in model.quantiles.values()] == [999] * 11
    scores, wanted = ms.score(model, inliner_logs), expected("inliner-llvm11")
    np.testing.assert_array_equal(scores.decisions, wanted["decision"])
    np.testing.assert_allclose(scores.logits, wanted[["logit_0", "logit_1"]], atol=1e-4, rtol=0)


def test_a_release_zip_and_a_misnamed_file(data, tmp_path, inliner):
    with zipfile.ZipFile(tmp_path / "release.zip", "w") as archive:
        archive.writestr("policy/saved_model.pb", b"\x08\x01")
        for name in ("model.tflite", "output_spec.json"):
            archive.write(data / "models/inliner-llvm11" / name, f"policy/{name}")
    shutil.copy(data / "models/inliner-llvm11/model.tflite", tmp_path / "wrong.onnx")
    for name in ("release.zip", "wrong.onnx"):
        model = ms.load_model(tmp_path / name)
        assert (model.format, model.inputs) == ("TFLite", inliner.inputs)


def test_text_as_windows_saves_it(tmp_path):
    path = written(tmp_path / "m.txt", "\ufeff" + THREE_FEATURES.replace("\n", "\r\n"))
    assert ms.decide(path, {"cost_estimate": 500}).label == "do not inline"


@pytest.mark.parametrize("form", FORMS[:-1])
@pytest.mark.parametrize("kept", [0.001, 0.6])
def test_a_truncated_model_is_refused(data, tmp_path, form, kept):
    content = (data / "models/inliner-llvm11" / form).read_bytes()
    with refused("Cannot load cut"):
        ms.load_model(written(tmp_path / "cut", content[: int(len(content) * kept)]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.tflite", b"", "It is empty"),
        ("m.onnx", b"\x89PNG\r\n\0", "not a model"),
        ("m.zip", b"PK\3\4", "damaged zip"),
        ("m.tar.gz", b"\x1f\x8b\x08", "damaged tar"),
        ("m.mlir", THREE_FEATURES.replace("tosa.argmax", "tosa.argmux"), "argmux"),
        (
            "m.mlir",
            "func.func @main(%0: tensor<1x2xf32>) -> tensor<1xi64> {\n"
            '%1 = "tfl.multinomial"(%0) : (tensor<1x2xf32>) -> tensor<1xi64>\n'
            "return %1 : tensor<1xi64> }",
            "sampling .* greedy policy",
        ),
        (
            "m.mlir",
            "func.func @main(%0: tensor<99999x99999xf32>) -> tensor<99999x99999xf32> {\n"
            "return %0 : tensor<99999x99999xf32> }",
            "limit on one tensor",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_is_no_policy_says_why(tmp_path, name, content, message):
    with refused(message):
        ms.load_model(written(tmp_path / name, content))


def test_a_tuning_without_a_model_says_so(tmp_path):
    written(tmp_path / "tuning.json", '{"format": "mlgoscope tuning", "version": 1}')
    with refused("found no smaller policy"):
        ms.load_model(tmp_path)


def test_a_misspelt_sample():
    with refused("Did you mean sample-inliner"):
        ms.load_model("sample-inlinr")


def test_a_model_that_crashes_or_hangs_its_reader(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(loading, "read_tosa", lambda *_: __import__("os").abort())
        with refused("Cannot load three-features. Reading it crashed"):
            ms.load_model("three-features")
        patch.setattr(loading, "read_tosa", lambda *_: __import__("time").sleep(600))
        patch.setattr(limits, "LOAD_SECONDS", limits.Limit("loading", 1, "seconds"))
        with refused("stopped at the limit on loading"):
            ms.load_model("three-features")
    assert len(ms.load_model("three-features").inputs) == 3


@pytest.mark.parametrize(
    "name", [name for name, s in SAMPLE_MODELS.items() if "onnx" in s.other_forms]
)
def test_a_sample_s_two_forms_agree(name):
    corpus = ms.load_corpus(SAMPLE_MODELS[name].corpus)
    tosa, runtime = ms.score(name, corpus), ms.score(f"{name}.onnx", corpus, "source")
    np.testing.assert_allclose(tosa.decisions[~tosa.ties], runtime.decisions[~tosa.ties], atol=0.01)


def test_the_samples_do_what_they_claim():
    rows = ms.load_corpus("sample-inliner-logs").to_frame()
    unseen = rows[rows["module"].str.startswith("leveldb")]
    agrees = ms.score("sample-inliner", unseen).decisions == unseen["inlining_default"]
    assert len(unseen) > 8000 and agrees.mean() > 0.98
    assert ms.score("always-inline", rows).decisions.all()
    masks = np.stack(ms.load_corpus("sample-eviction-logs").to_frame()["mask"])
    first = ms.score("first-unmasked", "sample-eviction-logs").decisions
    np.testing.assert_array_equal(first, masks.argmax(axis=1))
