"""A patched policy, against the original's decisions edited with pandas."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.core import limits
from tests.support import MLGOSCOPE, refused, run

LOGS = "sample-inliner-logs"
COSTLY = "if cost_estimate > 10 then 0"


@pytest.fixture(scope="module")
def rows():
    return ms.load_corpus(LOGS).to_frame()


@pytest.fixture(scope="module")
def model():
    return ms.load_model("three-features")


def decisions(model, corpus=LOGS, engine="batch"):
    return ms.score(model, corpus, engine).decisions


@pytest.mark.parametrize("engine", ["batch", "jit", "cpp"])
def test_the_trained_inliner_in_every_engine(inliner, inliner_logs, tmp_path, engine):
    ms.patch(inliner, output=tmp_path / "patched.mlir", rules=COSTLY)
    before, costly = decisions(inliner, inliner_logs), inliner_logs.to_frame()["cost_estimate"] > 10
    assert before[costly].any() and before[~costly].any()
    after = decisions(tmp_path / "patched.mlir", inliner_logs, engine)
    np.testing.assert_array_equal(after, np.where(costly, 0, before))


@pytest.mark.parametrize(
    ("condition", "query"),
    [
        ("cost_estimate >= 2.5", "cost_estimate >= 3"),
        ("cost_estimate < -1,000", "cost_estimate < -1000"),
        ("cost_estimate<-30 AND callee_users != 2", "cost_estimate < -30 and callee_users != 2"),
        ("callee_users = 1 and callsite_height <= 2", "callee_users == 1 and callsite_height <= 2"),
    ],
)
def test_conditions(model, rows, condition, query):
    matched = rows.eval(query)
    assert 0 < matched.mean() < 1
    for answer, label in enumerate(["do not inline", "'Inline'"]):
        patched = ms.patch(model, rules=f"if {condition} then {label}")
        np.testing.assert_array_equal(
            decisions(patched), np.where(matched, answer, decisions(model))
        )


def test_the_first_rule_wins_and_new_rules_come_first(model, rows, tmp_path):
    rules = ["if callee_users == 1 then 1", COSTLY]
    ms.patch(model, output=tmp_path / "once.mlir", rules=rules)
    twice = ms.patch(tmp_path / "once.mlir", rules="if callsite_height > 3 then 0")
    assert twice.rules == ["if callsite_height > 3 then 0", *rules]
    tests = [rows["callsite_height"] > 3, rows["callee_users"] == 1, rows["cost_estimate"] > 10]
    np.testing.assert_array_equal(decisions(twice), np.select(tests, [0, 1, 0], decisions(model)))


def test_a_pin_is_the_feature_s_value_in_every_row(model, rows):
    pinned = decisions(ms.patch(model, pins={"cost_estimate": 0}))
    np.testing.assert_array_equal(pinned, decisions(model, rows.assign(cost_estimate=0)))
    assert (pinned != decisions(model)).any()


@pytest.mark.parametrize("bias", [-1.25, 2.125])
def test_a_bias_moves_the_margin(model, bias):
    before, after = (ms.score(m, LOGS).logits for m in (model, ms.patch(model, bias=bias)))
    np.testing.assert_allclose(np.diff(after), np.diff(before) + bias, atol=1e-3)


def test_it_is_still_a_chooser(rows, long_compile):
    patched = ms.patch("sample-inliner", rules="if callee_users > 1 then 0", bias=0.5)
    inlined = rows.assign(inlined=decisions("sample-inliner")).query("inlined == 1")
    forced, free = (
        int(inlined.query(q).index[0]) for q in ("callee_users > 1", "callee_users < 2")
    )
    optimised = ms.optimize(patched, LOGS)
    for each in (patched.model, optimised.model):
        assert each.kind == "chooser" and len(each.quantiles) == 14
        assert ms.explain(each, LOGS, forced).rule == "if callee_users > 1 then 0"
        assert ms.explain(each, LOGS, free).rule is None
    assert "A rule decided" in str(ms.explain(patched, LOGS, forced))
    assert ms.lower(patched, "llvm").failure is None
    assert "careful.inc" in ms.export({"careful": optimised}).files


@pytest.mark.parametrize("name", ["sample-eviction", "sample-eviction.onnx"])
def test_a_rule_never_forces_a_masked_slot(name):
    corpus = ms.load_corpus("sample-eviction-logs")
    legal = corpus.to_columns(["mask"])["mask"].reshape(len(corpus), -1)[:, 3] != 0
    assert 0 < legal.mean() < 1
    patched = ms.patch(name, rules="if progress >= 0 then evict slot 3")
    wanted = np.where(legal, 3, decisions(name, corpus))
    np.testing.assert_array_equal(decisions(patched, corpus), wanted)
    assert patched.rules == ["if progress >= 0 then 3"]
    assert ms.lower(patched, "llvm").failure is None


def test_compare_s_rules_undo_the_changes_that_they_describe():
    broken = ms.compare("sample-inliner-next", LOGS, "sample-inliner")
    mended = ms.patch("sample-inliner-next", rules=list(broken.rules["undo"]))
    assert broken.rules["undo"][0] in str(broken)
    assert ms.compare(mended, LOGS, "sample-inliner").changed < broken.changed / 10


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"rules": "if cost_estimat > 1 then 0"}, "Did you mean cost_estimate"),
        ({"rules": "if __import__('os').getpid() > 1 then 0"}, "no feature called"),
        ({"rules": "if cost_estimate > 1 or callee_users > 1 then 0"}, "no `or`"),
        ({"rules": "if cost_estimate > nan then 0"}, "not a number"),
        ({"rules": "if cost_estimate > 1e30 then 0"}, "does not fit"),
        ({"rules": "if cost_estimate > 1 then 2"}, "none of the model's decisions"),
        ({"rules": "cost_estimate > 1"}, "A rule reads"),
        ({"pins": {"calee_users": 1}}, "Did you mean callee_users"),
        ({"pins": {"callee_users[0]": 1}}, "Give callee_users whole"),
        ({"bias": float("nan")}, "bias must"),
        ({}, "nothing to patch"),
    ],
)
def test_a_mistake_is_named(model, edit, message):
    with refused(message):
        ms.patch(model, **edit)


@pytest.mark.parametrize("name", ["sample-priority", "always-inline"])
def test_only_a_chooser_can_be_patched(name):
    with refused("chooses among logits"):
        ms.patch(name, bias=1)


def test_the_command(model, rows, tmp_path, iree_opt):
    path, rule = tmp_path / "patched.mlir", "if callee_users > 2 then 0"
    said = json.loads(
        run(MLGOSCOPE, "patch", "three-features", LOGS, "-o", path, "--rule", rule, "--json")
    )
    assert said["changed"] == decisions(model)[rows["callee_users"] > 2].sum() > 0
    assert "tosa.select" in run(iree_opt, path)


@pytest.mark.parametrize("element", ["", "[5]", "[chosen]"])
def test_a_rule_on_a_slot_s_feature(element):
    corpus, feature = ms.load_corpus("sample-eviction-logs"), "liverange_size"
    columns = corpus.to_columns(["mask", feature])
    legal, sizes = (columns[name].reshape(len(corpus), -1) for name in ("mask", feature))
    before = decisions("sample-eviction", corpus)
    tested = sizes[np.arange(len(corpus)), {"": 3, "[5]": 5, "[chosen]": before}[element]]
    forced = (tested > 0.25) & (legal[:, 3] != 0)
    assert 0 < forced.sum() < (legal[:, 3] != 0).sum()
    patched = ms.patch("sample-eviction", rules=f"if {feature}{element} > 0.25 then 3")
    np.testing.assert_array_equal(decisions(patched, corpus), np.where(forced, 3, before))
    assert patched.rules == [f"if {feature}{element or '[3]'} > 0.25 then 3"]


def test_an_undoing_rule_reads_the_slot_that_it_was_found_on():
    corpus = ms.load_corpus("sample-eviction-logs")
    network = decisions("sample-eviction", corpus)
    patched = ms.patch("sample-eviction", rules="if liverange_size[chosen] > 0.25 then 32")
    found = ms.compare(patched, corpus, "sample-eviction").rules.iloc[0]
    assert "[chosen]" in found["undo"]
    frame = {n: v.reshape(len(v), -1) for n, v in corpus.to_columns(corpus.features).items()}
    chosen = {n: v[np.arange(len(v)), network % v.shape[1]] for n, v in frame.items()}
    held = pd.DataFrame(chosen).eval(found["rule"].replace("[chosen]", "")).to_numpy()
    before, slot = decisions(patched, corpus), int(found["undo"].split()[-1])
    assert found["changed"] == (held & (before != network)).sum()
    after = decisions(ms.patch(patched, rules=found["undo"]), corpus)
    np.testing.assert_array_equal(
        after, np.where(held & (frame["mask"][:, slot] != 0), slot, before)
    )


def test_what_is_written_loads_up_to_the_very_limit(model, tmp_path, monkeypatch):
    rules = [f"if cost_estimate == {cost} then 1" for cost in range(1000)]
    patched = ms.patch(model, output=tmp_path / "many.mlir", rules=rules)
    assert ms.decide(tmp_path / "many.mlir", {"cost_estimate": 999}).decision == 1
    ops = patched.tosa.count('"tosa.') + patched.tosa.count('"func.')
    monkeypatch.setattr(limits, "MODEL_OPS", replace(limits.MODEL_OPS, most=ops - 1))
    with refused(f"limit on a model's graph .* needs {ops:,}"):
        ms.patch(model, output=tmp_path / "more.mlir", rules=rules)
    assert not (tmp_path / "more.mlir").exists()
