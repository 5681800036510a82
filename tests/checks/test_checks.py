from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.advisors.decisions import Choice
from mlgoscope.checks.checking import CHECKS
from mlgoscope.checks.stage_verification import verify_stages
from mlgoscope.checks.subject import Subject
from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir import builder as tosa
from mlgoscope.lowering.listing import Listing
from mlgoscope.lowering.pipelines import PIPELINES
from mlgoscope.models.bucketize import scan
from tests.support import ROOT, built, log_bytes, written

HEALTHY = pd.DataFrame(
    {"cost_estimate": [-30, 200] * 10, "callee_users": 3, "nr_ctant_params": 1}, dtype=np.int64
)


def found(model, corpus=None):
    return {finding.code: finding for finding in ms.check(model, corpus)}


def ranking(boundaries):
    users = tosa.feature("callee_users", np.int64, (1,))
    return built([users], tosa.reshape(scan(users, np.array(boundaries, "f")), (1,)))


def evictions(rows, density=0.5):
    return pd.DataFrame(
        {"mask": [[0] + [1] * 32] * rows, "use_def_density": [[density] * 33] * rows}
    )


def test_a_healthy_model_raises_no_code():
    assert found("three-features", HEALTHY) == {}


def test_nan_splits_the_engines_on_real_eviction_logs(eviction, eviction_logs):
    findings = found(eviction, eviction_logs)
    disagreement = findings["engines-disagree"]
    assert (disagreement.rows, disagreement.features) == (605, ("use_def_density",))
    assert "use_def_density" in findings["non-finite"].features
    assert not {"illegal-decision", "long-context"} & findings.keys()


def test_the_trained_inliner_has_no_error(inliner, inliner_logs):
    findings = ms.check(inliner, inliner_logs)
    assert findings.ok and ms.check(inliner).ok
    unused = next(finding for finding in findings if finding.code == "unused-input")
    assert set(unused.features) == {"step_type", "reward", "discount", "inlining_default"}


def _unmasked():
    density = tosa.feature("use_def_density", "f", (1, 33))
    return built([density, tosa.feature("mask", np.int64, (1, 33))], tosa.argmax(density, 1))


def _of_one(name, dtype, function):
    value = tosa.feature(name, dtype, (1,))
    return built([value], tosa.unary(function, value))


def _narrow():
    mask = tosa.feature("mask", np.int64, (1, 17))
    return built([mask], tosa.argmax(mask, 1), "index_to_evict")


CASES = {
    "needs-flag": lambda: (_narrow(), None),
    "shape-mismatch": lambda: (_of_one("callee_users", np.int32, "abs"), None),
    "illegal-decision": lambda: (_unmasked(), evictions(3)),
    "llvm-rejects": lambda: (_of_one("x", "f", "tanh"), None),
    "missing-feature": lambda: ("three-features", HEALTHY.drop(columns="callee_users")),
    "module-wide": lambda: ("sample-size-1", "sample-inliner-logs"),
    "constant-decision": lambda: ("three-features", HEALTHY.assign(cost_estimate=200)),
    "non-finite": lambda: ("sample-eviction", evictions(3, np.nan)),
    "out-of-range": lambda: ("three-features", HEALTHY.assign(callee_users=500)),
    "rounded-boundaries": lambda: (ranking([1.25, 2, 3]), None),
    "unused-input": lambda: ("always-inline", None),
    "ignored-feature": lambda: ("three-features", HEALTHY.assign(node_count=1)),
    "degenerate-buckets": lambda: (ranking([0] * 99 + [1]), None),
    "long-context": lambda: ("first-unmasked", evictions(1000)),
}


@pytest.mark.parametrize("code", CASES)
def test_each_code_is_raised_by_its_case(code):
    assert code in found(*CASES[code]())


def test_every_code_has_a_case():
    assert {check.code for check in CHECKS} == {*CASES, "engines-disagree", "misplaced-default"}


def test_boundaries_that_round_up_are_exact():
    assert "rounded-boundaries" not in found(ranking([1.75, 2, 3]))


def test_llvm_rejects_a_class_without_a_reflection_map(tmp_path):
    text = (ROOT / "sample_models/three-features.tosa.mlir").read_text()
    path = written(tmp_path / "m.mlir", text.replace("tf_saved_model.index_path", "other.name"))
    assert "no reflectionMap" in found(path)["llvm-rejects"].message


def test_a_corpus_of_another_width_is_a_shape_mismatch(tmp_path):
    log = written(
        tmp_path / "a.log", log_bytes({"mask": np.ones((2, 1, 17), int), "index_to_evict": [0, 0]})
    )
    message = found("first-unmasked", log)["shape-mismatch"].message
    assert "int64[1, 33] in the model, but int64[1, 17] in the corpus" in message


@pytest.mark.parametrize(("version", "misplaced"), [(19, True), (22, False)])
def test_llvm_19_s_misplaced_default(data, version, misplaced):
    stream = data / f"logs/wire/clang-{version}-inline-lparser.out"
    assert ("misplaced-default" in found("three-features", stream)) == misplaced


def test_verify_names_the_stage_that_was_broken(tool):
    tool("g++")
    model = ms.load_model("three-features")
    subject, lowering = Subject(model, None), ms.lower(model)
    sound = verify_stages(subject, lowering)
    assert sound.first_difference is None
    assert sound.stages["result"].iloc[[0, 7, -1]].tolist() == ["same"] * 3
    stages = [
        replace(stage, listing=Listing.of(stage.text.replace("cmpi sge", "cmpi slt"), {}))
        if stage.index >= 7
        else stage
        for stage in lowering.stages
    ]
    broken = verify_stages(subject, replace(lowering, stages=tuple(stages)))
    assert broken.first_difference == "07-one-shot-bufferize"
    header = replace(lowering.header, text=lowering.cpp.replace(" >= ", " < "))
    assert verify_stages(subject, replace(lowering, header=header)).first_difference == "C++"


LLVM = PIPELINES["llvm"]


@pytest.mark.parametrize(
    ("pipeline", "stage"),
    [
        ("cse,canonicalise", "02-canonicalise"),
        ("cse,canonicalize{no-such=1}", "02-canonicalize"),
        ("func.fun(cse)", "01-cse"),
        ("func.func(func.func(cse))", "01-cse"),
        ("gpu.module(cse)", "01-cse"),
        (LLVM.replace("format=Model", "format=My-Model"), "C++"),
        (LLVM.partition("math-expand-ops")[0], "C++"),
        ("func.func(tosa-to-linalg-named),any(cse)", None),
    ],
    ids=lambda value: value and value[-24:],
)
def test_verify_passes_only_what_ran(tool, pipeline, stage):
    tool("g++")
    verification = ms.check("first-unmasked").verify_stages(pipeline)
    assert (verification.first_difference, verification.ok) == (stage, stage is None)


def test_what_could_not_be_checked_is_listed():
    with pytest.warns(UserWarning, match="Skipped: constant-decision"):
        findings = ms.check("three-features", HEALTHY.head(3))
    assert list(findings.skipped) == ["constant-decision"] and "1 check skipped" in str(findings)
    of_tosa = ms.check("three-features", HEALTHY)
    assert not of_tosa.skipped and "check its TFLite or ONNX file" in str(of_tosa)
    assert ms.check("sample-priority.onnx").skipped.keys() == {
        "missing-feature",
        "out-of-range",
        "ignored-feature",
    }


def test_nan_is_tried_where_there_is_no_corpus(eviction):
    finding = found(eviction)["engines-disagree"]
    assert finding.severity == "warning" and "use_def_density" in finding.features
    assert "engines-disagree" not in found("sample-eviction.onnx")


@pytest.mark.parametrize(
    ("weights", "ties"),
    [([0.2, 0.9], True), ([-1, np.nan], True), ([5e9, 6e9], True), ([0.9, 1.0], False)],
)
def test_priorities_are_read_as_unsigned_integers(weights, ties):
    rows = pd.DataFrame({"weight": weights * 10, "li_size": 1})
    weight, size = tosa.feature("weight", "f", (1,)), tosa.feature("li_size", np.int64, (1,))
    model = built([weight, size], tosa.unary("identity", weight))
    assert ("constant-decision" in found(model, rows)) == ties


@pytest.mark.parametrize("column", ["decision", "inlining_decision", "Inlining Decision"])
def test_a_table_s_decision_is_no_ignored_feature(tmp_path, column):
    table = written(tmp_path / "t.csv", HEALTHY.assign(**{column: 1}).to_csv(index=False))
    assert "ignored-feature" not in found("three-features", table)


def test_nor_is_the_column_that_a_generic_model_s_result_names():
    x = tosa.feature("x", "f", (1,))
    rows = pd.DataFrame({"x": [1.0], "gain": [1.0], "other": [2.0]})
    model = built([x], tosa.unary("abs", x), "gain")
    assert found(model, rows)["ignored-feature"].features == ("other",)


def test_a_tie_excuses_two_engines_only_if_their_logits_agree():
    tied = Outputs.of(np.array([[1, 1], [1, 1]], "f"))
    other = Outputs.of(np.array([[1, 1.000001], [1, 3]], "f"))
    assert tied.contradicts(other, Choice()).tolist() == [False, True]


def test_a_policy_that_recognises_modules_is_told_from_one_that_does_not(inliner, inliner_logs):
    assert "module-wide" in found("sample-size-1", inliner_logs)
    assert "module-wide" not in found(inliner, inliner_logs)
