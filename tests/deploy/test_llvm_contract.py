"""What a model needs of LLVM is supplied, or the model is refused."""

import re

import numpy as np
import pytest

import mlgoscope as ms
from mlgoscope.ir import builder as tosa
from tests.advisors.unroll import advisor_text
from tests.support import built, onnx_file, refused, run, written
from tests.toolchain.projects import SOURCES

# As MLGOLower.cmake includes each model, and as EmitCModelRunner uses it. The standard headers
# come from a header that both advisors include.
EMBEDDING = """
#include "llvm/Analysis/InteractiveModelRunner.h"
namespace llvm {
namespace inliner_Model1_ns {
#include "small.inc"
}
namespace inliner_Model2_ns {
#include "small.inc"
}
namespace regalloc_Model1_ns {
#include "evict.inc"
}
}
template <class Model> int64_t *input(Model &Compiled, const char *Name) {
  return reinterpret_cast<int64_t *>(Compiled.reflectionMap.find(Name)->second);
}
int main() {
  static llvm::inliner_Model1_ns::Model Cheap{};
  static llvm::inliner_Model2_ns::Model Dear{};
  static llvm::regalloc_Model1_ns::Model Evict{};
  *input(Cheap, "cost_estimate") = -100;
  *input(Dear, "cost_estimate") = 500;
  input(Evict, "mask")[7] = 1;
  return !(Cheap() == 1 && Dear() == 0 && Evict() == 7);
}
"""


def found(model):
    return {finding.code: finding for finding in ms.check(model)}


def test_the_inc_file_compiles_as_llvm_includes_it(tmp_path, tool):
    files = ms.export({"small": "three-features", "evict": "sample-eviction"}, tmp_path).files
    assert not re.search(r"#\s*include", files["evict.inc"])
    llvm = run(tool("llvm-config-22"), "--cxxflags", "--ldflags", "--libs").split()
    source = written(tmp_path / "main.cpp", EMBEDDING)
    run(tool("clang++-22"), "-Wall", "-Werror", source, *llvm, "-o", tmp_path / "main")
    run(tmp_path / "main")


def test_another_width_gets_its_flag(data):
    model = ms.load_model(data / "cases/models/eviction-17.onnx")
    assert model.llvm_flags == ("-mlregalloc-num-allocatable-regs=16",)
    assert "17 slots, but LLVM writes 33" in found(model)["needs-flag"].message
    flags = ms.export({"narrow": model, "usual": "first-unmasked"}).clang_flags
    assert flags["narrow"].endswith(" -mllvm -mlregalloc-num-allocatable-regs=16")
    assert "allocatable" not in flags["usual"] and "needs-flag" not in found("first-unmasked")


def test_ir2vec_inputs_get_their_flag():
    embedding = tosa.feature("callee_embedding", "f", (1, 2))
    model = built([embedding], tosa.argmax(embedding, 1))
    assert "-ml-inliner-ir2vec-vocab-file" in found(model)["needs-flag"].message
    with pytest.warns(UserWarning, match="callee_embedding .* only under"):
        assert "-mllvm -ml-inliner-ir2vec-vocab-file=" in ms.export({"m": model}).clang_flags["m"]


def combined(folder, limit):
    nodes = [
        ("Cast", "model_selector", "halves", {"to": 7}),
        ("ReduceMax", "halves", "selected"),
        ("Less", f"callee_users {limit}", "few"),
        ("Cast", "few", "inlining_decision", {"to": 7}),
    ]
    inputs = {"callee_users": ("i8", [1]), "model_selector": ("u8", [2])}
    results = {"inlining_decision": ("i8", [1])}
    return onnx_file(folder / "m.onnx", nodes, inputs, results, {"three": np.array([3])})


@pytest.mark.parametrize("limit", ["selected", "three"])
def test_a_model_selector_is_refused_even_unread(tmp_path, limit):
    path = combined(tmp_path, limit)
    assert found(path)["shape-mismatch"].features == ("model_selector",)
    with refused("would not feed model_selector.*each model on its own"):
        ms.export({"m": path})


def test_a_model_that_reads_its_selector_is_not_recorded(tmp_path):
    with refused("model_selector"):
        command = ["clang", "-Oz", "-c", str(SOURCES / "emitter.c")]
        ms.record(command, tmp_path / "logs", combined(tmp_path, "selected"))


@pytest.mark.parametrize("model", ["always-inline", "first-unmasked"])
def test_the_name_default_is_llvm_s(model):
    with refused("keeps the name default"):
        ms.export({"default": model})


@pytest.mark.parametrize("form", ["model.tosa.mlir", "model.onnx"])
def test_the_advice_for_another_advisor_s_model_leads_to_an_export(data, tmp_path, form):
    path = data / "models/unroll-acpo" / form
    assert all("export --advisor FILE.toml" in finding.message for finding in ms.check(path))
    with refused("--advisor FILE.toml"):
        ms.export({"m": path})
    text = advisor_text([f"way {n}" for n in range(24)], [f"x{n}" for n in range(21)])
    model = ms.load_model(path, written(tmp_path / "a.toml", text))
    assert not found(model) and "m.inc" in ms.export({"m": model}).files


def test_check_does_not_advise_an_export_that_would_fail():
    size = tosa.feature("li_size", np.int64, (1,))
    model = built([size], tosa.unary("tanh", tosa.cast(size, "f")))
    assert "export" not in found(model)["llvm-rejects"].message
