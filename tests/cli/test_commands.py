import io
import json
import subprocess
from contextlib import suppress

import pandas as pd
import pytest
from click.testing import CliRunner

import mlgoscope as ms
from mlgoscope.cli.main import main
from tests.models.tflite_models import saved, threshold
from tests.support import MLGOSCOPE, log_bytes, written
from tests.toolchain.projects import SOURCES, bare_database


def invoke(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(command, *words, status=0):
    return json.loads(invoke(command, "--json", *words, status=status).stdout)


def test_info():
    info = as_json("info", "three-features")
    assert info["advisor"] == "inliner"
    assert info["inputs"][0] == {
        "name": "cost_estimate",
        "dtype": "int64",
        "shape": [1],
        "used": True,
    }


def test_lower(tmp_path):
    invoke("lower", "three-features", "-o", tmp_path)
    assert "class Model" in (tmp_path / "model.h").read_text()
    failed = invoke("lower", "three-features", "-o", tmp_path, "--pipeline", "draft", status=2)
    assert "arith." in failed.stderr
    assert (tmp_path / "00-input.mlir").exists() and not (tmp_path / "model.h").exists()


def test_score_keeps_results_and_warnings_apart(tmp_path):
    written(tmp_path / "sub/=a.log", log_bytes({"cost_estimate": [-100, 500]}, {0: ["+f"]}))
    result = invoke("score", "three-features", tmp_path)
    frame = pd.read_csv(io.StringIO(result.stdout))
    assert list(frame) == [
        "row",
        "module",
        "context",
        "observation",
        "decision",
        "logit_0",
        "logit_1",
    ]
    assert frame.iloc[1].tolist() == [1, "sub/=a.log", "'+f", 1, 0, 0, pytest.approx(-4.8)]
    assert "taken as 0" in result.stderr
    invoke("score", "three-features", tmp_path / "sub", "-o", tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["decision"].tolist() == [1, 0]


def test_score_does_not_write_over_its_input(tmp_path):
    table = written(tmp_path / "t.csv", "cost_estimate\n1\n")
    invoke("score", "three-features", table, "-o", table, status=2)
    assert table.read_text() == "cost_estimate\n1\n"


def test_check_s_exit_status(data):
    arguments = data / "models/eviction-untrained/model.tflite", data / "logs/eviction"
    first = as_json("check", *arguments, status=1)["findings"][0]
    assert (first["code"], first["severity"]) == ("engines-disagree", "error")
    assert "605" in first["message"] and first["features"] == ["use_def_density"]
    invoke("check", data / "models/inliner-llvm11/model.tflite", data / "logs/inliner")


def test_explain():
    fields = as_json(
        "explain", "three-features", "sample-inliner-logs", "--row", 3, "--set", "cost_estimate=500"
    )
    assert fields["decision"] == 0
    assert fields["baseline"] + sum(fields["attributions"].values()) == pytest.approx(
        fields["margin"]
    )
    assert fields["counterfactuals"][0]["changes"] == {"cost_estimate": 4}
    assert fields["counterfactuals"][0]["decision"] == 1


def test_compare(tmp_path):
    table = written(tmp_path / "t.csv", "cost_estimate,inlining_default\n500,1\n500,0\n-99,1\n")
    for against, changed in (("heuristic", 1), ("always-inline", 2)):
        fields = as_json("compare", "three-features", table, "--against", against)
        assert (fields["rows"], fields["changed"]) == (3, changed)


def test_record_and_blame(tmp_path, clang):
    build = "--", clang, "-Oz", "-c", SOURCES / "emitter.c"
    recorded = as_json("record", "-o", tmp_path, "--policy", "always-inline", *build)
    blamed = as_json("blame", "always-inline", *build)
    growth = recorded["policy_bytes"] - recorded["heuristic_bytes"]
    assert recorded["rows"] and growth > 0
    assert sum(part["bytes"] for part in blamed["callees"]) + blamed["unattributed_bytes"] == growth
    assert blamed["callees"][0].keys() >= {"module", "callee", "bytes"}


def test_optimize_then_export(tmp_path):
    invoke("optimize", "three-features", "sample-inliner-logs", "-o", tmp_path / "fast.mlir")
    printed = invoke("export", f"fast={tmp_path}/fast.mlir", "-o", tmp_path / "out").stdout
    assert "-DLLVM_MLGO_MODELS=fast," in printed
    assert {"fast.h", "fast.tosa.mlir", "registry.h"} <= {
        p.name for p in (tmp_path / "out").iterdir()
    }


@pytest.mark.parametrize(
    "line",
    [
        "info nothing.tflite",
        "score three-features sample-eviction-logs",
        "score three-features sample-inliner-logs --engine gpu",
        "explain three-features sample-inliner-logs --row 99999999999999999999",
        "record -o out -p missing.json",
    ],
)
def test_unusable_input_is_one_message(tmp_path, line, new_python):
    finished = subprocess.run(
        [MLGOSCOPE, *line.split()], capture_output=True, text=True, cwd=tmp_path
    )
    assert (finished.returncode, finished.stdout) == (2, "")
    assert finished.stderr.startswith("Error: ") and finished.stderr.count("\n") == 1


def test_strict_fails_on_a_warning_or_a_skipped_check(tmp_path):
    assert as_json("check", "three-features")["skipped"][0]["code"] == "missing-feature"
    assert "Skipped" in invoke("check", "three-features", "--strict", status=1).stderr
    model = saved(tmp_path, threshold(boundaries=(0, 2, 9)))
    for users, status in (("1\n2\n", 0), ("1\n1\n", 1)):
        table = written(tmp_path / "t.csv", "callee_users\n" + users * 10)
        assert as_json("check", model, table, "--strict", status=status)["skipped"] == []


def test_lower_s_verdict(tmp_path):
    lower = "lower", "always-inline", "-o", tmp_path, "--verify", "--pipeline"
    assert "never ran" in invoke(*lower, "func.fun(cse)", status=1).stderr
    invoke(*lower, "func.func(cse)")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lower missing -o file", "is not a folder"),
        ("lower missing -o file/below", "is not a folder"),
        ("score missing missing -o file/a.csv", "is not a folder"),
        ("score missing missing -o .", "is a folder"),
        ("optimize three-features missing -o x.tflite", "TOSA text"),
        ("optimize three-features missing -o x.ONNX", "TOSA text"),
        ("optimize three-features missing -o file", "not an earlier result"),
        (f"optimize three-features missing -o {'x' * 300}", "too long"),
        ("export default=three-features -o file", "is not a folder"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_output_is_found_before_the_other_faults(tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(written(tmp_path / "file", "mine").parent)
    assert message in invoke(*line.split(), status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize(
    ("model", "pin", "said", "status"),
    [
        ("three-features", "cost_estimate=1,000", "pinned to 1,000", 0),
        ("three-features", "cost_estimate=-15,000.0", "pinned to -15,000", 0),
        ("three-features", "cost_estimate=1.000", "pinned to 1\n", 0),
        ("three-features", "cost_estimate=1,5", "takes one number", 2),
        ("sample-eviction", "liverange_size=1,000", "pinned to [1,000, 1,000,", 0),
        ("sample-eviction", "liverange_size=1" + ",200" * 32, "pinned to [1, 200, 200,", 0),
        ("sample-eviction", "liverange_size=1" + ",000" * 32, "may be one number or 33", 2),
    ],
)
def test_a_pin_reads_numbers_as_rules_do(tmp_path, model, pin, said, status):
    result = invoke("patch", model, "--pin", pin, "-o", tmp_path / "p.mlir", status=status)
    assert said in result.output


@pytest.mark.usefixtures("new_python")
@pytest.mark.parametrize(
    ("blocks", "words"),
    [
        (0, "info three-features"),
        (8, "check sample-inliner"),
        (8, "export a=sample-inliner -o out"),
        (8, "optimize sample-inliner -o out.mlir"),
        (8, "score sample-inliner sample-inliner-logs -o out.csv"),
        (8, "score sample-inliner sample-inliner-logs > out.csv"),
    ],
)
def test_a_write_that_fails_is_not_the_model_s_fault(tmp_path, blocks, words):
    script = f'ulimit -f {blocks}; PYTHONUNBUFFERED=1 "$0" {words}'
    done = subprocess.run(
        ["sh", "-c", script, MLGOSCOPE], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 2
    assert "ulimit -f" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("library", ["passes it on", "swallows it", "raises its own error"])
def test_ctrl_c_exits_with_130(ctrl_c, monkeypatch, library):
    model = ms.load_model("three-features")

    def interrupted(*_, **__):
        with suppress(() if library == "passes it on" else KeyboardInterrupt):
            ctrl_c()
        if library == "raises its own error":
            raise RuntimeError("Query interrupted")
        return model

    monkeypatch.setattr(ms, "load_model", interrupted)
    assert invoke("info", "three-features", status=130).stderr.strip() == "Interrupted."


@pytest.fixture
def one_file(tmp_path, clang):
    source = "static int next(int x) { return x + 1; }\nint f(int x) { return next(x); }"
    return bare_database(tmp_path / "build", ["clang-22 -Oz -c f.c"], f_c=source)


def test_ctrl_c_exits_with_130_from_a_tuning_that_has_no_best(
    one_file, tmp_path, ctrl_c, monkeypatch
):
    monkeypatch.setattr("mlgoscope.tuning.search.Search.rounds", lambda *_: ctrl_c())
    assert as_json("tune", "-p", one_file, "-o", tmp_path / "out", status=130)["interrupted"]


@pytest.mark.parametrize("command", ["record", "blame", "evaluate", "tune"])
def test_json_reports_an_edit_in_mid_run(one_file, tmp_path, monkeypatch, command):
    work = getattr(ms, command)

    def then_edited(*arguments, **options):
        result = work(*arguments, **options)
        written(one_file.with_name("f.c"), "int edited;")
        return result

    words = {
        "record": ["-o", tmp_path / "out"],
        "tune": ["-o", tmp_path / "out", "--minutes", 1e-6],
    }.get(command, ["three-features"])
    words, status = [*words, "-j", 1, "-p", one_file], int(command == "tune")
    assert as_json(command, *words, status=status)["out_of_date"] is None
    monkeypatch.setattr(ms, command, then_edited)
    result = invoke(command, "--json", *words, status=status)
    assert json.loads(result.stdout)["out_of_date"].endswith("f.c")
    assert "out of date" in result.stderr
