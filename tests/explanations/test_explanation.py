from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import shap
from scipy.stats import percentileofscore

import mlgoscope as ms
from mlgoscope.engines.decision import probability_text
from mlgoscope.explanations.counterfactuals import _clause
from mlgoscope.explanations.population import Variable
from mlgoscope.explanations.scenario import Scenario, StoredScenario
from mlgoscope.ir import builder as tosa
from mlgoscope.ir.specs import TensorSpec, row_count
from tests.support import LiteRT, built, refused


def test_attributions_equal_enumeration_by_hand():
    a, b, c, unused = (tosa.feature(name, "f", (1,)) for name in "abcd")
    model = built([a, b, c, unused], tosa.binary("maximum", tosa.binary("mul", a, b), c))
    corpus = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 3)), columns=[*"abc"])
    row = {"a": 2.0, "b": -1.5, "c": 0.25}

    def worth(present):
        mixed = corpus.assign(**{name: row[name] for name in present})
        return np.maximum(mixed["a"] * mixed["b"], mixed["c"]).mean()

    def shapley(name):
        prefixes = [order[: order.index(name)] for order in permutations(row)]
        return np.mean([worth([*before, name]) - worth(before) for before in prefixes])

    explanation = ms.explain(model, corpus, row)
    assert explanation.attributions == pytest.approx(
        {n: shapley(n) for n in row} | {"d": 0}, abs=1e-6
    )
    assert explanation.baseline == pytest.approx(worth([]))


def test_sampled_attributions_agree_with_shap():
    model, corpus = ms.load_model("sample-inliner"), ms.load_corpus("sample-inliner-logs")
    names = [spec.name for spec in model.used_inputs]
    background = corpus.to_frame().sample(100, random_state=0)[names]
    explanation = ms.explain(model, background, 3)
    sign = 1 if explanation.decision else -1

    def margins(rows):
        logits = ms.score(model, pd.DataFrame(rows, columns=names)).logits
        return sign * (logits[:, 1] - logits[:, 0])

    explainer = shap.KernelExplainer(margins, background.to_numpy())
    np.random.seed(0)
    theirs = explainer.shap_values(background.to_numpy()[3], nsamples=4096, l1_reg=False)
    ours = [explanation.attributions[name] for name in names]
    np.testing.assert_allclose(ours, theirs, atol=0.02 * np.abs(theirs).max())
    assert explanation.baseline == pytest.approx(explainer.expected_value, abs=1e-4)


@pytest.mark.parametrize("advisor", ["inliner", "eviction", "priority"])
def test_attributions_add_up_and_repeat(advisor):
    first, second = (ms.explain(f"sample-{advisor}", f"sample-{advisor}-logs", 40) for _ in "12")
    assert first.to_dict() == second.to_dict()
    total = first.baseline + sum(first.attributions.values())
    assert total == pytest.approx(first.margin, abs=1e-3)
    assert first.attributions["step_type"] == first.attributions.get("mask", 0) == 0


def test_an_eviction_s_margin_is_against_the_best_legal_rival(eviction, eviction_logs):
    explanation = ms.explain(eviction, eviction_logs, 0)
    slots = explanation.candidates()
    legal = np.sort(slots.loc[slots["status"] != "masked", "score before masking"])
    assert explanation.margin == pytest.approx(legal[-1] - legal[-2])
    masked = slots[slots["status"] == "masked"]
    assert masked["score after masking"].max() < -1e8 < masked["score before masking"].min()
    assert slots["meaning"].iloc[-1] == "evict nothing"
    background, _ = explanation.population.background(explanation.features)
    assert (background["mask"] == explanation.features["mask"]).all()
    assert explanation.counterfactuals
    for found in explanation.counterfactuals:
        flipped = ms.explain(eviction, eviction_logs, 0, found.changes).decision
        assert flipped == found.decision != explanation.decision


def test_every_counterfactual_flips_litert(data, inliner, inliner_logs):
    runtime, offered = LiteRT(data / "models/inliner-llvm11/model.tflite"), 0
    rows = inliner_logs.to_frame().sample(200, random_state=0)
    for number, row in zip(rows.index, rows.to_dict("records"), strict=True):
        before = runtime.decide(row)
        counterfactuals = ms.explain(inliner, inliner_logs, number).counterfactuals
        for found in counterfactuals:
            assert runtime.decide(row | found.changes) == found.decision != before
            assert all(type(value) is int for value in found.changes.values())
        offered += bool(counterfactuals)
    assert offered > 190


def test_a_bucketed_threshold_is_exact():
    # The logit is 3.2 - 8/4 - 1/4 of a point for each of the boundaries 2, 3, 5 and 10 reached.
    row = {"cost_estimate": 0, "callee_users": 1}
    assert ms.decide("three-features", row | {"cost_estimate": 4}).decision == 1
    (found,) = ms.explain("three-features", row=row).counterfactuals
    assert (found.changes, found.decision) == ({"cost_estimate": 5}, 0)
    assert "when cost_estimate reaches 5 (now 0)" in found.text


def test_no_counterfactual_is_said():
    x = tosa.feature("x", "f", (1, 1))
    model = built([x], tosa.concat([tosa.binary("add", x, tosa.scalar(1, x)), x], 1))
    explanation = ms.explain(model, row={"x": 0})
    assert explanation.counterfactuals == []
    assert "No change that flips it was found" in str(explanation)


def test_the_surroundings_are_what_the_model_decides():
    model = ms.load_model("sample-inliner")
    explanation = ms.explain(model, "sample-inliner-logs", 5)

    def decided(**changes):
        return ms.decide(model, {n: v[0] for n, v in explanation.features.items()} | changes)

    for point in explanation.curve("cost_estimate").iloc[::20].itertuples():
        chances = decided(cost_estimate=point.value).probabilities
        assert point.output == pytest.approx(chances[1], abs=1e-4)
    for cell in (
        explanation.decision_map("cost_estimate", "callee_users").cells.iloc[::99].itertuples()
    ):
        assert cell.decision == decided(cost_estimate=cell.x, callee_users=cell.y).decision
    decisions = ms.score(model, "sample-inliner-logs").decisions
    assert decisions[explanation.neighbours()["row"]].tolist() == [1 - decisions[5]] * 5


def test_inside_the_network_by_hand():
    row = {"cost_estimate": 60, "callee_users": 2, "nr_ctant_params": 0}
    explanation = ms.explain("three-features", row=row)
    assert explanation.buckets()["bucket"].tolist() == ["1", "3", "0"]
    assert explanation.activations()["normalised inputs"].tolist() == [[0.75, 0.25, 0]]


def test_a_priority_is_ranked_within_its_function():
    frame = ms.score("sample-priority", "sample-priority-logs").to_frame()
    groups = frame.groupby(["module", "context"])["decision"]
    wanted = groups.rank(method="min", ascending=False)[50], groups.transform("size")[50]
    assert ms.explain("sample-priority", "sample-priority-logs", 50).rank() == wanted


def test_global_importance_finds_the_heaviest_weight():
    frame = ms.score("three-features", "sample-inliner-logs").importance()
    assert frame["feature"][0] == "cost_estimate"


def test_a_scenario_survives_its_file_and_its_url():
    model = ms.load_model("sample-eviction")
    start = ms.explain(model, "sample-eviction-logs", 7).features
    density = np.array([[[np.nan, np.inf, 0.1] * 11]], "f")
    scenario = Scenario(start, row=7).changed("use_def_density", density)
    for stored in (
        StoredScenario.from_json(scenario.to_json(model).encode()),
        StoredScenario.from_token(scenario.to_token(model)),
    ):
        back, unknown = stored.for_model(model)
        assert (unknown, back.row, row_count(back.start)) == ([], 7, 1)
        np.testing.assert_equal(back.features, scenario.features)
    token = scenario.to_token(model)
    for length in range(len(token)):
        with refused("^The scenario in this link is damaged; was it copied whole.$"):
            StoredScenario.from_token(token[:length])


def test_non_finite_rows_stay_out_of_the_background():
    a, b = (tosa.feature(name, "f", (1,)) for name in "ab")
    corpus = pd.DataFrame({"a": [1, 3, np.inf, 0], "b": [2, 6, 0, np.nan]})
    explanation = ms.explain(built([a, b], tosa.binary("add", a, b)), corpus, 0)
    assert (explanation.baseline, explanation.attributions) == (6, {"a": -1, "b": -2})


def test_an_eviction_s_percentiles_can_be_compared():
    """The sample's quantile tables come from a like project, and count masked slots."""
    corpus = ms.load_corpus("sample-eviction-logs")
    explanation, frame = ms.explain("sample-eviction", corpus, 40), corpus.to_frame()
    for name in explanation.model.quantiles:
        values = np.vstack(frame[name])
        value = values[40, explanation.decision if values.shape[1] > 1 else 0]
        training, logged = explanation.percentiles(name)
        wanted = percentileofscore(values[np.isfinite(values)], value, "mean")
        assert logged == pytest.approx(wanted, abs=0.5)
        assert logged == pytest.approx(training, abs=10)


def test_a_mask_is_0_or_1_but_a_stored_scenario_with_another_opens():
    model, mask = ms.load_model("first-unmasked"), [0, 2, *[0] * 31]
    with refused("mask is 1 for a legal candidate, or 0"):
        ms.decide(model, {"mask": mask})
    with refused("mask is 1 for a legal candidate, or 0"):
        ms.explain(model, changes={"mask": -1})
    scenario, _ = StoredScenario(model.name, None, {"mask": mask}, {}).for_model(model)
    assert scenario.features["mask"].ravel().tolist() == [0, 1, *[0] * 31]


def test_with_every_candidate_masked_none_wins():
    why = ms.explain("sample-eviction", "sample-eviction-logs", 0, {"mask": [0] * 33})
    assert np.isnan(why.decision) and str(why.outcome) == "no legal candidate"
    assert set(why.candidates()["status"]) == {"masked"} and "none wins" in str(why)
    assert why.to_dict()["decision"] is None and not why.counterfactuals
    assert ms.decide("first-unmasked").label == "no legal candidate"
    with pytest.raises(ms.MlgoscopeError, match="none wins"):
        why.curve("liverange_size")


def test_a_flip_too_small_to_see_gives_both_values_in_full():
    spec = TensorSpec("share", np.dtype(np.float32), (1,))
    clause = _clause(Variable(spec, 0), np.float32(4 / 19), np.float32(0.2105263))
    assert clause == "share falls slightly, to 0.2105263 (now 0.21052632)"


@pytest.mark.parametrize(
    ("probability", "text"),
    [(0.9969, "99.7%"), (0.9996, "99.96%"), (1 - 1e-9, "over 99.99%"), (1, "100.0%")],
)
def test_only_certainty_reads_as_100_percent(probability, text):
    assert probability_text(probability) == text
