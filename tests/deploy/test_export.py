import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mlgoscope as ms
from mlgoscope.ir import builder as tosa
from tests.advisors.unroll import ELEMENTS, LABELS, unroll_files
from tests.support import built, logged_rows, onnx_file, refused, run, written

HERE = Path(__file__).parent
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


@pytest.fixture(scope="module")
def exported(tmp_path_factory, optimised_inliner, eviction):
    folder = tmp_path_factory.mktemp("exported")
    models = {"trained": optimised_inliner, "3-features": "three-features", "evict": eviction}
    ms.export(models, folder)
    return folder


@pytest.mark.parametrize(
    ("compiler", "flags"), [("g++", ["-O2"]), ("clang++-22", ["-O0", *SANITIZERS])]
)
def test_three_models_in_two_units_compile_and_run_clean(exported, tmp_path, tool, compiler, flags):
    units = [exported / "example.cpp", HERE / "contract.cpp"]
    strict = ["-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{exported}"]
    run(tool(compiler), *strict, *flags, *units, "-o", tmp_path / "example")
    assert run(tmp_path / "example").count("every sample row as expected") == 3


def test_llvm_s_own_runner_gives_the_expected_decisions(
    data, exported, expected, tmp_path, tool, eviction, eviction_logs
):
    llvm = run(tool("llvm-config-22"), "--cxxflags", "--ldflags", "--libs").split()
    program = tmp_path / "replay"
    run(
        tool("clang++-22"),
        "-O1",
        *SANITIZERS,
        f"-I{exported}",
        HERE / "replay.cpp",
        *llvm,
        "-o",
        program,
    )
    for advisor, name in (("inliner", "inliner-llvm11"), ("eviction", "eviction-untrained")):
        logs = sorted((data / "logs" / advisor).rglob("*.log"))
        rows = [row for log in logs for row in logged_rows(log)]
        features = list(rows[0])[2:-1]
        specs = [str(w) for n in features for w in (n, rows[0][n].dtype, rows[0][n].size)]
        raw = b"".join(row[feature].tobytes() for row in rows for feature in features)
        printed = subprocess.check_output([program, advisor, *specs], input=raw)
        differing = np.array(printed.split(), int) != expected(name)["decision"].to_numpy()
        ties = ms.score(eviction, eviction_logs).ties if advisor == "eviction" else np.False_
        assert not (differing & ~ties).any()


def test_the_example_builds_with_cmake_and_without_llvm(tmp_path, tool):
    result = ms.export({"a": "three-features", "p": "sample-priority.onnx"}, tmp_path)
    run(tool("cmake"), "-S", tmp_path, "-B", tmp_path / "build", "-DLLVM_CONFIG=/no/llvm-config")
    run("cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build/example", "--model=p") == "p: every sample row as expected\n"
    assert subprocess.run([tmp_path / "build/example", "--model=q"]).returncode == 2
    assert result.plugins == ("a_plugin.so",) and not list(tmp_path.glob("build/*.so"))
    assert result.cmake_line == f"-DLLVM_MLGO_MODELS=a,{tmp_path}/a.tosa.mlir,inliner"
    assert "-mllvm -mlgo-model=a" in result.clang_flags["a"]


def export_rounding(folder):
    value = tosa.feature("weight", "f", (1,))
    rounded = tosa.cast(tosa.cast(value, np.int32), np.float32)
    ms.export({"a": built([value], rounded, "priority")}, folder)
    assert "= roundevenf(" in (folder / "a.inc").read_text()


@pytest.mark.parametrize("target", ["aarch64-macos", "x86_64-linux-musl", "x86_64-windows-gnu"])
@pytest.mark.usefixtures("long_compile")
def test_an_unoptimised_model_needs_only_what_every_c_library_has(tmp_path, target):
    """A link would first have zig build the target's libraries, which takes minutes."""
    export_rounding(tmp_path)
    unit = """#include "a.h"
    float decide(mlgo::a_policy::Model &Model) { return Model(); }"""
    written(tmp_path / "unit.cpp", unit)
    zig = [sys.executable, "-m", "ziglang", "c++", "-target", target]
    run(*zig, "-std=c++17", "-O0", "-g0", "-c", "unit.cpp", "-o", "unit.o", cwd=tmp_path)
    assert b"roundeven" not in (tmp_path / "unit.o").read_bytes()


def test_halves_still_round_to_even(tmp_path, tool):
    export_rounding(tmp_path)
    program = """#include "a.h"
    int main() {
      mlgo::a_policy::Wrapper Policy;
      for (float Weight : {-2.5f, -1.5f, 0.5f, 1.5f, 2.5f, 2.6f}) {
        Policy.set_weight(Weight);
        std::cout << Policy.decide() << " ";
      }
    }"""
    run(tool("g++"), "-std=c++17", written(tmp_path / "main.cpp", program), "-o", tmp_path / "main")
    assert run(tmp_path / "main").split() == ["-2", "-2", "0", "2", "2", "3"]


def test_a_model_of_logits_gets_its_argmax_and_names(tmp_path):
    nodes = [
        ("Cast", "callee_users", "x", {"to": 1}),
        ("Gemm", "x w b", "logits"),
    ]
    weights = {"w": np.array([[1, 0]], "f"), "b": np.array([0, 2.5], "f")}
    shapes = {"callee_users": ("i8", [1, 1])}, {"logits": ("f", [1, 2])}
    ms.export({"few": onnx_file(tmp_path / "m.onnx", nodes, *shapes, weights)}, tmp_path)
    model = ms.load_model(tmp_path / "few.tosa.mlir")
    assert (model.result.name, str(model.result)) == ("inlining_decision", "int64[1]")
    assert [ms.decide(model, {"callee_users": users}).decision for users in (2, 3)] == [1, 0]


def test_the_output_is_the_same_on_every_run():
    assert (
        ms.export({"a": "sample-inliner"}).to_zip() == ms.export({"a": "sample-inliner"}).to_zip()
    )


def _scoring(name, dtype, function):
    value = tosa.feature(name, dtype, (1,))
    return built([value], tosa.unary(function, tosa.cast(value, np.float32)), "priority")


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({"../a": "always-inline"}, "cannot name a model"),
        ({"math": "always-inline"}, "would hide another header"),
        ({"a-b": "always-inline", "a_b": "always-inline"}, "one name in C"),
        ({"a": _scoring("li_size", "i4", "abs")}, r"li_size is int32\[1\] in the model"),
        ({"a": _scoring("li_size", "i8", "tanh")}, "pipeline rejects it.*tanh"),
    ],
)
def test_what_cannot_be_embedded_is_refused(tmp_path, models, message):
    with refused(message):
        ms.export(models, tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_unrepaired_model_is_exported_with_a_warning(eviction):
    with pytest.warns(UserWarning, match="optimize --repair"):
        plain = ms.export({"evict": eviction})
        optimised = ms.export({"order": ms.optimize("sample-priority.tflite")})
    for export in (plain, optimised):
        assert "in other buckets than the trained model" in export.files["README.md"]
    assert "Warning" not in ms.export({"small": "three-features"}).files["README.md"]


def test_an_advisors_labels_and_elements_are_exported(tmp_path, tool):
    files = ms.export({"u": ms.load_model(*unroll_files(tmp_path))}, tmp_path / "out").files
    assert all(name in files["README.md"] for name in LABELS + ELEMENTS)
    body = "mlgo::u_policy::Wrapper W; W.set_trip_count(25); std::cout << W.label(W.decide());"
    source = written(tmp_path / "out/main.cpp", f'#include "registry.h"\nint main() {{ {body} }}')
    run(tool("g++"), "-std=c++17", source, "-o", tmp_path / "main")
    assert run(tmp_path / "main") == "four times"
