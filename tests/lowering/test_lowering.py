import pickle
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import mlgoscope as ms
from mlgoscope.core import limits
from mlgoscope.core.report import shorten_literals
from mlgoscope.core.worker import in_worker
from mlgoscope.ir import builder as tosa
from mlgoscope.lowering.cpp_literals import float_literals
from mlgoscope.lowering.driver import lower_graph
from mlgoscope.lowering.pass_notes import UNKNOWN_PASS
from mlgoscope.lowering.pipelines import PIPELINES
from mlgoscope.lowering.runner import reprinted
from mlgoscope.models.samples import SAMPLE_MODELS
from tests.ir.kernel_cases import SCALED_PRODUCTS, SHIFTS
from tests.ir.test_kernels import model_for
from tests.support import built, refused, run, written
from tests.toolchain.projects import script

UNROLLING = PIPELINES["llvm"].replace(
    "convert-linalg-to-loops", "convert-linalg-to-affine-loops,affine-loop-unroll,lower-affine"
)
TO_CFG = PIPELINES["llvm"].partition("memref-elide")[0] + "convert-scf-to-cf"


def test_llvm_s_pipeline_pass_by_pass(inliner):
    lowering = ms.lower(inliner)
    names = [stage.name for stage in lowering.stages]
    assert (lowering.pipeline, lowering.failure, len(names)) == ("llvm", None, 22)
    assert (names[1], names[-1]) == ("tosa-to-linalg-named", "mlgo-add-reflection-map")
    assert [stage.step.scope for stage in lowering.stages[4:6]] == ["each function", "the module"]
    assert set(lowering.stages[-1].dialects) == {"emitc"}
    assert lowering.traced_share >= 0.9
    assert lowering.footprint.heap_allocations == lowering.cpp.count("malloc(") == 22


def test_every_named_pass_is_explained():
    for pipeline in PIPELINES:
        stages = ms.lower("always-inline", pipeline).stages
        assert UNKNOWN_PASS not in [stage.description for stage in stages]


def test_a_line_of_cpp_leads_back_to_its_op():
    model = ms.load_model("sample-inliner")
    header = ms.lower(model).header
    lines = zip(header.text.splitlines(), header.origins, strict=False)
    roots = [model.graph.ops[origin] for line, origin in lines if "sqrtf(" in line]
    assert {op.kind for op in roots} == {"tosa.rsqrt"}
    assert {model.structure.owners[op] for op in roots} == {f"feature {n}" for n in model.quantiles}


def test_the_same_model_gives_the_same_text(new_python):
    program = "import mlgoscope as ms; print(dict(ms.lower('sample-inliner').files()))"
    assert run(sys.executable, "-c", program) == f"{dict(ms.lower('sample-inliner').files())}\n"


def test_a_diff_shows_what_a_pass_changed():
    lowering = ms.lower("three-features")
    lines = lowering.diff(1).splitlines()
    assert any(line.startswith("-") and "tosa.conv2d" in line for line in lines)
    assert not any(line[0] in "+-" and "tosa.argmax" in line for line in lines)
    assert lowering.diff(next(s.index for s in lowering.stages if not s.changed)) == ""


@pytest.mark.parametrize("sample", SAMPLE_MODELS)
def test_each_passs_diff_is_about_as_short_as_gnu_diffs(sample, tool, tmp_path):
    lowering = ms.lower(sample)
    texts = [shorten_literals(stage.text) for stage in lowering.stages]
    files = [written(tmp_path / str(i), re.sub(r"%[\w#]+", "%", t)) for i, t in enumerate(texts)]
    for index in range(1, len(texts)):
        command = [tool("diff"), "-d", files[index - 1], files[index]]
        theirs = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
        ours = lowering.diff(index).splitlines()
        for our_sign, their_sign in ("-<", "+>"):
            least = sum(line[0] == their_sign for line in theirs)
            assert sum(line[0] == our_sign for line in ours) == pytest.approx(least, rel=0.25)
        after, number = texts[index].splitlines(), 0
        for line in ours:
            if line.startswith("// line "):
                number = int(line.split()[-1])
            elif line[0] != "-":
                assert line[1:] == after[number - 1]
                number += 1


def test_a_named_pipeline_names_the_op_that_stops_it_and_never_falls_back(inliner):
    lowering = ms.lower(inliner, "draft")
    assert lowering.cpp is None and lowering.stages[-1].name == "convert-math-to-emitc"
    assert re.search(r"convert-arith-to-emitc .* at tosa\..*arith\.(min|max)", lowering.failure)


def test_auto_falls_back_and_says_so():
    x = tosa.feature("x", "f", (1,))
    model = built([x], tosa.unary("tanh", x))
    assert "math.tanh (from tosa.tanh)" in ms.lower(model, "llvm").failure
    with pytest.warns(UserWarning, match="LLVM's own build would reject this model"):
        assert "tanhf(" in ms.lower(model).cpp


def test_edited_pipelines():
    plain, unrolled = ms.lower("three-features"), ms.lower("three-features", UNROLLING)
    assert unrolled.cpp.count("for (") < plain.cpp.count("for (")
    assert "cf.cond_br" in ms.lower("three-features", TO_CFG).stages[-1].text


def test_a_bad_pass_is_named_with_its_line():
    lowering = ms.lower("three-features", "canonicalize,\nno-such-pass,\ncse")
    assert (lowering.failed_line, len(lowering.stages)) == (2, 2)
    assert "'no-such-pass' does not refer to a registered pass" in lowering.failure
    assert ms.lower("three-features", "canonicalise").failed_line == 1
    with refused("Did you mean extended"):
        ms.lower("three-features", "extnded")
    with refused("never closes func.func"):
        ms.lower("three-features", "func.func(cse")


def test_the_user_s_own_mlir_opt(monkeypatch, tool):
    monkeypatch.setenv("MLGOSCOPE_MLIR_OPT", tool("mlir-opt-22"))
    lowering = ms.lower(
        "three-features", TO_CFG.replace("scalarize-single-element-tensor-return,", "")
    )
    assert "mlir-opt-22" in lowering.mlir and lowering.stops_early
    assert "cf.cond_br" in lowering.stages[-1].text and max(lowering.stages[-1].origins) > 0


def test_an_older_mlir_opt_fails_at_the_pass_that_it_lacks(monkeypatch, tool):
    monkeypatch.setenv("MLGOSCOPE_MLIR_OPT", tool("mlir-opt-22"))
    lowering = ms.lower("three-features", "llvm")
    assert lowering.mlir.startswith("MLIR 22.") and len(lowering.stages) == 6
    assert lowering.failure.startswith("scalarize-single-element-tensor-return (line 3")


def _for_llvm_22(lowering):
    """The last stage in generic form, without the one op that LLVM 22 does not have."""
    text = in_worker("Printing", limits.LOAD_SECONDS, reprinted, lowering.stages[-1].text, True)
    return re.sub(
        r'"emitc.member_call_opaque"(\(.*?\) <\{.*?callee = ")',
        r'"emitc.call_opaque"\1MEMBER_',
        text,
    )


@pytest.mark.parametrize(
    "name",
    [
        "three-features",
        "always-inline",
        "first-unmasked",
        "sample-priority.onnx",
        "inliner-llvm11/model.tosa.mlir",
        "inliner-llvm11/model.onnx",
        "eviction-untrained/model.tosa.mlir",
        "unroll-acpo/model.tosa.mlir",
        "unroll-acpo/model.onnx",
    ],
)
def test_the_printer_equals_mlir_translate(request, tool, name):
    source = request.getfixturevalue("data") / "models" / name if "/" in name else name
    assert_printed_as_by(tool("mlir-translate-22"), ms.lower(source))


def test_shifts_are_printed_as_by_mlir_translate(tool):
    assert_printed_as_by(tool("mlir-translate-22"), ms.lower(model_for(SHIFTS | SCALED_PRODUCTS)))


def assert_printed_as_by(mlir_translate, lowering):
    theirs = run(mlir_translate, "--mlir-to-cpp", input=_for_llvm_22(lowering))
    theirs = re.sub(r"MEMBER_(\w+)\((\w+), ", r"\2.\1(", theirs)
    ours = re.sub(r"#(define|undef) roundeven.*\n", "", lowering.cpp)
    assert ours.split("\n", 7)[7] == theirs.rstrip() + "\n#endif\n"


def test_the_user_s_own_mlir_translate(monkeypatch, tmp_path):
    translate = script(tmp_path / "translate", "echo 'LLVM version 99.1'; echo 'class Theirs {};'")
    monkeypatch.setenv("MLGOSCOPE_MLIR_TRANSLATE", translate)
    lowering = ms.lower("always-inline")
    assert "C++ by MLIR 99.1" in lowering.mlir and "using Model = Theirs;" in lowering.cpp


def test_the_saved_header_compiles_alone_and_binds_by_name(tmp_path, tool):
    ms.lower("three-features").save(tmp_path)
    program = """#include "model.h"
    #include "model.h"
    int main() {
      Model model{};
      *reinterpret_cast<int64_t *>(model.reflectionMap.at("cost_estimate")) = -100;
      int cheap = model();
      *reinterpret_cast<int64_t *>(model.reflectionMap.at("cost_estimate")) = 500;
      return !(cheap == 1 && model() == 0);
    }"""
    run(tool("g++"), written(tmp_path / "main.cpp", program), "-o", tmp_path / "main")
    run(tmp_path / "main")
    assert (tmp_path / "02-tosa-to-linalg.mlir").is_file()


def test_a_tensor_result_is_noted():
    x = tosa.feature("x", np.float32, (1, 3))
    lowering = ms.lower(built([x], tosa.unary("abs", x)))
    assert "void operator()" in lowering.cpp
    assert "operator() returns nothing" in lowering.notes[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_of_every_size_are_spelled_as_by_mlir_translate(tool, dtype):
    kind = np.finfo(dtype)
    tens = np.array([10.0**n for n in range(int(np.log10(kind.tiny)), int(np.log10(kind.max)))])
    twos = np.ldexp(1.0, np.arange(kind.minexp - kind.nmant, kind.maxexp))
    edges = np.concatenate([tens, twos, np.arange(-99, 99), [-0.0, np.inf, -np.inf]]).astype(dtype)
    drawn = np.frombuffer(np.random.default_rng(0).bytes(20_000 * kind.dtype.itemsize), dtype)
    values = np.concatenate([edges, np.nextafter(edges, dtype(0)), drawn])
    element, size = f"f{kind.bits}", len(values)
    mlir = f'emitc.global @g : !emitc.array<{size}x{element}> = dense<"0x{values.tobytes().hex()}">'
    theirs = run(tool("mlir-translate-22"), "--mlir-to-cpp", input=mlir)
    assert float_literals(values, element).split(", ") == re.split("[{}]", theirs)[1].split(", ")


def test_every_stage_is_whole_but_the_weights_are_held_once(tmp_path):
    weights = np.random.default_rng(0).random((1, 300, 300), np.float32)
    x = tosa.feature("x", "f", (1, 1, 300))
    lowering = ms.lower(built([x], tosa.argmax(tosa.matmul(x, tosa.const(weights)), 2)))
    lowering.save(tmp_path)
    digits = weights.tobytes().hex().upper()
    for stage in lowering.stages:
        assert f'dense<"0x{digits}">' in stage.text
        assert (tmp_path / f"{stage.title}.mlir").read_text().endswith(stage.text)
    assert len(pickle.dumps(lowering)) < len(lowering.cpp) + 2 * len(digits)


@pytest.mark.parametrize("pipeline", ["llvm", "draft"])
def test_the_outcome_does_not_depend_on_keeping_the_stages(pipeline):
    graph = ms.load_model("three-features").graph
    bare, whole = (lower_graph(graph, pipeline, keep=keep) for keep in ("outcome", "stages"))
    assert whole.stages and bare == replace(whole, stages=())


def test_a_pass_that_crashes_leaves_the_stages_before_it(monkeypatch, tmp_path):
    """This mlir-opt changes nothing, and ends the worker that asks it for `cse`."""
    text = 'case "$*" in --version) ;; *"(cse)"*) kill -KILL $PPID;; *) cat;; esac'
    monkeypatch.setenv("MLGOSCOPE_MLIR_OPT", script(tmp_path / "mlir-opt", text))
    lowering = ms.lower("always-inline", "canonicalize,\ncse,\nsccp")
    assert [stage.name for stage in lowering.stages] == ["input", "canonicalize"]
    assert lowering.failure.startswith("cse (line 2 of the pipeline) failed: It crashed")


def test_our_own_steps_run_between_those_of_the_user_s_mlir_opt(monkeypatch, tool):
    monkeypatch.setenv("MLGOSCOPE_MLIR_OPT", tool("mlir-opt-22"))
    x = tosa.feature("x", "f", (1,))
    pipeline = "func.func(tosa-to-linalg),mlgoscope-math-to-libm,cse"
    before, *_, after = ms.lower(built([x], tosa.unary("tanh", x)), pipeline).stages[1:]
    assert "math.tanh" in before.text and "tanhf" in after.text
