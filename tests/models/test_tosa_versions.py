"""TOSA to and from other versions of MLIR. iree-opt stands for today's LLVM."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlgoscope as ms
from mlgoscope.deploy import optimizer
from mlgoscope.ir.tosa_text import tosa_text
from mlgoscope.lowering import shipping
from mlgoscope.lowering.driver import portable_tosa, readable_tosa
from mlgoscope.models.samples import SAMPLE_MODELS, sample_path
from mlgoscope.models.tosa_syntax import respelled
from tests.advisors.unroll import advisor_text
from tests.ir.kernel_cases import CASES
from tests.ir.test_kernels import model_for
from tests.support import refused, run, written

REFERENCES = [
    "inliner-llvm11/model.tflite",
    "inliner-llvm11/model.onnx",
    "eviction-untrained/model.tosa.mlir",
    "unroll-acpo/model.tosa.mlir",
]

# Ops that have no kernel here, and attributes that no kernel case has.
OTHER_OPS = """
!x = tensor<1x4x4x1xf32>
!f = tensor<1xf32>
!b = tensor<1xi8>
func.func @main(%x: !x, %w: tensor<1x1x1x1xf32>, %f: !f, %m: tensor<1xi32>) -> tensor<1x4x4x1xi8> {
  %z = "tosa.const"() {values = dense<0.0> : !f} : () -> !f
  %i = "tosa.const"() {values = dense<0> : !b} : () -> !b
  %ones = tosa.const_shape {values = dense<1> : tensor<4xindex>} : () -> !tosa.shape<4>
  %none = tosa.const_shape {values = dense<0> : tensor<2xindex>} : () -> !tosa.shape<2>
  %0 = tosa.max_pool2d %x {kernel = array<i64: 1, 1>, stride = array<i64: 1, 1>,
    pad = array<i64: 0, 0, 0, 0>, nan_mode = IGNORE} : (!x) -> !x
  %1 = tosa.conv2d %0, %w, %f, %z, %z {local_bound = true, note = "tosa.x a(1)", acc_type = f32,
    dilation = array<i64: 1, 1>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>}
    : (!x, tensor<1x1x1x1xf32>, !f, !f, !f) -> !x
  %2 = tosa.resize %1, %ones, %none, %none {mode = BILINEAR}
    : (!x, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> !x
  %3 = tosa.clamp %2 {min_val = 0xFF800000 : f32, max_val = 6.0 : f32} : (!x) -> !x
  %4 = tosa.cast %3 : (!x) -> tensor<1x4x4x1xi8>
  %5 = tosa.rescale %4, %m, %i, %i, %i {scale32 = true, rounding_mode = SINGLE_ROUND,
    per_channel = false, input_unsigned = false, output_unsigned = false}
    : (tensor<1x4x4x1xi8>, tensor<1xi32>, !b, !b, !b) -> tensor<1x4x4x1xi8>
  return %5 : tensor<1x4x4x1xi8>
}
"""


def reloaded(folder, text):
    return tosa_text(ms.load_model(written(folder / "m.mlir", text)).graph)


@pytest.fixture(scope="module")
def any_lowering():
    return ms.lower("always-inline")


@pytest.fixture
def only_tosa(monkeypatch, any_lowering):
    """Lowering and verifying take most of the time, and have tests of their own."""
    monkeypatch.setattr(shipping, "lower_graph", lambda *_, **__: any_lowering)
    monkeypatch.setattr(optimizer, "failure_to_lower", lambda *_, **__: None)
    monkeypatch.setattr(optimizer, "verified_rows", lambda *_: 0)


@pytest.mark.usefixtures("only_tosa")
@pytest.mark.parametrize("name", [*SAMPLE_MODELS, *REFERENCES])
def test_what_is_written_is_read_by_both(request, tmp_path, iree_opt, name):
    source = request.getfixturevalue("data") / "models" / name if "/" in name else name
    advisor = None
    if "unroll" in name:
        text = advisor_text([f"way {n}" for n in range(24)], [f"x{n}" for n in range(21)])
        advisor = written(tmp_path / "a.toml", text)
    model = ms.load_model(source, advisor)
    for text in (ms.export({"m": model}).files["m.tosa.mlir"], ms.optimize(model).tosa):
        newer = run(iree_opt, input=text)
        assert "= tosa." in newer and reloaded(tmp_path, newer) == reloaded(tmp_path, text)


@pytest.mark.usefixtures("only_tosa")
def test_llvm_22_reads_it_too(tool):
    assert "tosa.argmax" in run(tool("mlir-opt-22"), input=ms.optimize("three-features").tosa)


@pytest.mark.parametrize("options", [[], ["--mlir-print-debuginfo"]])
def test_every_op_loads_from_the_newer_text(tmp_path, iree_opt, options):
    for graph in (model_for(CASES).graph, ms.load_model(written(tmp_path / "o", OTHER_OPS)).graph):
        newer = run(iree_opt, *options, input=portable_tosa(graph, "for a test"))
        assert "nan_mode<IGNORE>" in newer
        assert reloaded(tmp_path, newer) == reloaded(tmp_path, readable_tosa(graph))


def test_a_cast_that_reads_its_operand_as_unsigned(tmp_path, iree_opt):
    text = """func.func @main(%0: tensor<1xi8>) -> tensor<1xf32> {
      %1 = tosa.cast %0 input_unsigned(true) {note} : (tensor<1xi8>) -> tensor<1xf32>
      return %1 : tensor<1xf32> }"""
    for options in ([], ["--mlir-print-op-generic"]):
        path = written(tmp_path / "m.mlir", run(iree_opt, *options, input=text))
        assert ms.decide(path, {"arg0": -2}).decision == 254


def inlines_below_5(path):
    return [ms.decide(path, {"cost_estimate": cost}).decision for cost in (4, 5)] == [1, 0]


def test_the_newer_text(data):
    assert inlines_below_5(data / "cases/models/newer-syntax.tosa.mlir")


def test_the_command_for_newer_bytecode_works(data, tmp_path, iree_opt):
    with refused("newer MLIR") as refusal:
        ms.load_model(data / "cases/models/newer-bytecode.tosa.mlir")
    command = re.search("`(.*)`", str(refusal.value))[1]
    subprocess.run(f"{Path(iree_opt).parent}/{command}", shell=True, check=True, cwd=tmp_path)
    assert inlines_below_5(tmp_path / "generic.mlir")


def test_tosa_0_is_named(data, tmp_path):
    bytecode = written(tmp_path / "m.mlir", b"ML\xefR\x0dMLIR18.1.8\0\1")
    for path in (data / "cases/models/older-syntax.tosa.mlir", bytecode):
        with refused(r"TOSA 0\.x.*TFLite or ONNX") as refusal:
            ms.load_model(path)
        assert "generic" not in str(refusal.value)


@pytest.mark.parametrize("name", SAMPLE_MODELS)
def test_the_bundled_syntax_is_left_alone(name):
    text = sample_path(name).read_text()
    assert respelled(text) == text


PIECES = [*'(){}[]<>,:"\\\n ', "//", "%0", "tosa.argmax ", "axis(1)", "perms([", "mode<A>", "x"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_keeps_its_lines_and_operands(text):
    text = f"%1 = tosa.concat %0 axis(0){text}"
    result = respelled(text)
    assert result.startswith('%1 = "tosa.concat"(%0) {axis = 0 : i32')
    assert [result.count(part) for part in ("\n", "%0")] == [text.count("\n"), text.count("%0")]


@pytest.mark.usefixtures("only_tosa")
def test_damaged_newer_text_loads_or_is_refused(tmp_path, iree_opt):
    text = run(iree_opt, input=ms.optimize("three-features").tosa)
    rng, refusals = np.random.default_rng(0), []
    places = [found.start() for found in re.finditer(r"[(<\[\]>)]", text)]
    for place in rng.choice(places, 100):
        damaged = text[:place] + rng.choice(PIECES) + text[place + rng.integers(3) :]
        try:
            ms.load_model(written(tmp_path / "m.mlir", damaged))
        except ms.MlgoscopeError as error:
            refusals.append(str(error))
    assert len(refusals) > 50 and not [message for message in refusals if "crashed" in message]
