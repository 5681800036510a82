import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import mlgoscope as ms
from mlgoscope.ir import builder as tosa
from tests.support import built, refused


def test_the_trained_inliner_against_the_heuristic(inliner, inliner_logs, expected):
    comparison = ms.compare(inliner, inliner_logs, "heuristic")
    assert (comparison.changed, comparison.rows) == (2922, 16_715)
    frame = inliner_logs.to_frame().assign(policy=expected("inliner-llvm11")["decision"])
    changed = frame[frame["policy"] != frame["inlining_default"]]
    directions = comparison.directions().set_index("to")["rows"]
    assert directions["inline"] == changed["policy"].sum()
    assert comparison.places().iloc[0].tolist() == [*next(changed["module"].value_counts().items())]
    assert set(comparison.most_confident()["row"]) <= set(changed.index)
    assert len(comparison.rules)
    for rule, change in zip(comparison.rules.itertuples(), comparison.changes, strict=True):
        query = rule.rule
        assert change.after == changed.query(query)["policy"].value_counts().to_dict()
        assert rule.coverage == pytest.approx(len(changed.query(query)) / len(changed))
        assert rule.precision == pytest.approx(len(changed.query(query)) / len(frame.query(query)))


def test_the_second_checkpoint_s_defect_is_found():
    comparison = ms.compare("sample-inliner-next", "sample-inliner-logs", "sample-inliner")
    assert comparison.model_differences()["feature"].tolist() == ["cost_estimate"]
    assert "cost_estimate" in comparison.rules["rule"][0]
    assert comparison.rules["precision"][0] > 0.9
    assert {"callee", "line"} <= set(comparison.most_confident())
    assert "Now inlined: calls where the estimated cost is 5 to 45" in str(comparison)
    assert "if cost_estimate >= 5 and cost_estimate <= 45 then 0" in str(comparison)
    assert "Replaying a log is not recompiling" in str(comparison)


def test_scorers_are_compared_by_their_order_within_a_function():
    rows = pd.DataFrame(
        {
            "context": [*"fffgg"],
            "li_size": [10, 500, 9000, 10, 9000],
            "priority": [1.0, 2.0, 3.0, 9.0, 8.0],
        }
    )
    assert ms.compare("sample-priority", rows, "logged").differs.tolist() == [0, 0, 0, 1, 1]


def test_a_missing_heuristic_is_said():
    with refused("LLVM reports none for the eviction advisor"):
        ms.compare("sample-eviction", "sample-eviction-logs", "heuristic")


def test_drift_is_the_kolmogorov_smirnov_distance():
    rng = np.random.default_rng(0)
    ours, theirs = (
        pd.DataFrame({"callee_users": rng.poisson(3, 400), "cost_estimate": rng.poisson(mean, 400)})
        for mean in (20, 30)
    )
    drift = ms.compare(None, ours, ms.load_corpus(theirs))
    assert drift.to_frame()[["feature", "drift"]].values.tolist() == [
        [name, pytest.approx(ks_2samp(ours[name], theirs[name]).statistic)]
        for name in ("cost_estimate", "callee_users")
    ]
    shares = drift.distributions("cost_estimate").groupby("side")["share"].sum()
    assert shares.tolist() == pytest.approx([1, 1])
    training = ms.compare("three-features", ours, "training").to_frame().set_index("feature")
    wanted = ks_2samp(ours["cost_estimate"], [-30, 5, 50, 200]).statistic
    assert training["drift"]["cost_estimate"] == pytest.approx(wanted)


def test_an_empty_corpus_has_no_changes(tmp_path):
    (tmp_path / "empty.log").touch()
    fields = ms.compare("three-features", tmp_path, "always-inline").to_dict()
    assert (fields["rows"], fields["changed"], fields["most_confident"]) == (0, 0, [])


@pytest.mark.parametrize(
    ("feature", "values", "rule"),
    [
        ("cost_estimate", [5, 1_234_567, 2_000_000], "cost_estimate == 1234567"),
        ("cost_estimate", [-(2**60), -(2**60) + 1, 0], f"cost_estimate == {-(2**60) + 1}"),
        ("share", np.array([0, 0.1, 0.7], "f"), "share == 0.1"),
        ("share", [0, 2.5e-7, 1], "share == 0.00000025"),
        ("share", [0, 25_000.0, 1e6], "share == 25000"),
    ],
)
def test_rules_give_exact_plain_numbers(feature, values, rule):
    rows = pd.DataFrame({feature: values, "inlining_default": [1, 0, 1]})
    rules = ms.compare("always-inline", rows).rules
    assert rules[["rule", "coverage", "precision"]].values.tolist() == [[rule, 1, 1]]


def test_priorities_are_truncated_and_saturated_as_in_llvm():
    weight = tosa.feature("weight", "f", (1,))
    model = built([weight], tosa.binary("add", weight, tosa.scalar(0, weight)), "priority")
    weights = [0.2, 0.9, -5, np.nan, 1.1, 1.9, 5e9, 9e9, np.inf]
    unsigned = [0, 0, 0, 0, 1, 1, 2**32, 2**32, 2**32]
    rows = pd.DataFrame({"weight": weights, "priority": unsigned})
    assert ms.compare(model, rows, "logged").changed == 0
    ranks = [ms.explain(model, rows, row).rank() for row in range(len(rows))]
    assert ranks == [(6, 9)] * 4 + [(4, 9)] * 2 + [(1, 9)] * 3
    rows.loc[5, "weight"] = 2
    assert np.flatnonzero(ms.compare(model, rows, "logged").differs).tolist() == [4]
