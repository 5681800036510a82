"""Every chart's numbers against plain pandas."""

import numpy as np
import pytest
from scipy.special import softmax

import mlgoscope as ms
from mlgoscope import plots
from mlgoscope.plots.style import BLUE, ORANGE
from tests.support import log_bytes, written

LABELS = {0: "do not inline", 1: "inline"}


@pytest.fixture(scope="module")
def scores():
    rows = ms.load_corpus("sample-inliner-logs").to_frame().iloc[::7]
    return ms.score("sample-inliner-next", rows)


@pytest.fixture(scope="module")
def frame(scores):
    frame = scores.corpus.to_frame()
    return frame.assign(
        label=[LABELS[decision] for decision in scores.decisions],
        confidence=softmax(scores.logits, axis=1).max(axis=1),
        differs=scores.decisions != frame["inlining_default"],
    )


@pytest.mark.parametrize(
    ("cost", "axis", "up", "down"),
    [
        (-15000, "← do not inline  ·  inline →", BLUE, ORANGE),
        (500, "← inline  ·  do not inline →", ORANGE, BLUE),
    ],
)
def test_a_bar_has_the_colour_of_the_decision_that_it_pushes_towards(cost, axis, up, down):
    figure = plots.waterfall(ms.explain("three-features", row={"cost_estimate": cost}))
    (steps,) = figure.data
    assert figure.layout.xaxis.title.text == axis
    assert (steps.increasing.marker.color, steps.decreasing.marker.color) == (up, down)


def test_why_leads_with_what_sets_two_candidates_apart():
    model = ms.load_model("sample-eviction")
    row = {"mask": [1, 1] + [0] * 31, "liverange_size": [0.2, 0.21] + [0] * 31}
    why = ms.explain(model, "sample-eviction-logs", row)
    figure = plots.waterfall(why)
    _, first, rest, _ = figure.layout.yaxis.ticktext
    assert first.startswith("liverange_size = ") and rest.endswith("equal in both")
    assert sum(figure.data[0].x) == pytest.approx(why.margin, abs=1e-3)
    assert figure.data[0].increasing.marker.color != figure.data[0].decreasing.marker.color


def bars(figure):
    """Each bar's series, ends and height."""
    found = [
        (trace.name, *ends, height)
        for trace in figure.data
        if trace.type == "bar"
        for ends, height in zip(trace.customdata, trace.y, strict=True)
    ]
    assert found
    return found


def test_decisions(scores, frame):
    (trace,) = plots.decisions(scores.survey()).data
    assert dict(zip(trace.x, trace.y, strict=True)) == frame["label"].value_counts().to_dict()


def test_confidence(scores, frame):
    bins = np.minimum(frame["confidence"].astype(float) * 20 // 1, 19)
    found = {
        (name, round(low * 20)): n for name, low, _, n in bars(plots.confidence(scores.survey()))
    }
    assert found == frame.groupby(["label", bins]).size().to_dict()


def test_confusion(scores, frame):
    (cells,) = plots.confusion(scores.survey(), "heuristic").data
    wanted = frame.groupby(["inlining_default", "label"]).size().unstack(fill_value=0)
    np.testing.assert_array_equal(cells.z, wanted)


def test_rankings(scores, frame):
    wanted = frame.groupby("module")["differs"].sum().nlargest(12).tolist()
    assert list(plots.ranking(scores.survey(), "module", "heuristic").data[0].x) == wanted
    comparison = ms.compare(scores.model, scores.corpus)
    assert list(plots.changes(comparison).data[0].x)[:12] == wanted
    functions = frame.groupby(["module", "caller"])["differs"].sum().nlargest(3).tolist()
    assert list(plots.ranking(scores.survey(), "function", "heuristic").data[0].x)[:3] == functions


@pytest.mark.parametrize("feature", ["cost_estimate", "callee_users", "is_multiple_blocks"])
def test_along_a_feature(scores, frame, feature):
    survey = scores.survey()
    counts = bars(plots.distribution(survey, feature))
    assert sum(bar[-1] for bar in counts) == len(frame)
    for name, low, high, rows in counts:
        assert rows == (frame[frame[feature].between(low, high)]["label"] == name).sum()
    for name, low, high, share in bars(plots.rate(survey, feature, "heuristic")):
        inside = frame[frame[feature].between(low, high)]
        assert share == pytest.approx((inside["label"] == name).mean())


def test_filters_combine(scores, frame):
    modules = list(frame["module"].value_counts().index[:9])
    survey = scores.survey().where(
        modules=[*modules, "x'); DROP TABLE y; --"],
        decisions=[1],
        disagreeing_with="heuristic",
        confidence=(0.9, 1),
        ranges={"callee_users": (2, 50)},
    )
    wanted = frame.query(
        "module in @modules and label == 'inline' and differs and confidence >= 0.9"
        " and 2 <= callee_users <= 50"
    )
    assert len(wanted) and survey.rows(10_000)["row"].tolist() == wanted.index.tolist()


def test_slots_and_rewards_without_a_model(tmp_path):
    columns = {"mask": np.ones((5, 1, 3), int), "index_to_evict": [0, 2, 2, 1, 2]}
    log = log_bytes(columns, rewards=np.array([1, 1, 4, 1, 4], "f"))
    survey = ms.load_corpus(written(tmp_path / "a.log", log)).survey()
    (trace,) = plots.decisions(survey).data
    assert (list(trace.x), list(trace.y)) == (["0", "1", "evict nothing"], [1, 1, 3])
    assert survey.summary()["declined"] == 0.6
    wanted = [("evict", 1, 1, 2), ("evict nothing", 1, 1, 1), ("evict nothing", 4, 4, 2)]
    assert bars(plots.rewards(survey)) == wanted


def test_a_scorer_s_mean_along_a_feature():
    scores = ms.score("sample-priority", "sample-priority-logs")
    sizes = scores.corpus.to_frame()["li_size"]
    for _, low, high, mean in bars(plots.rate(scores.survey(), "li_size")):
        assert mean == pytest.approx(scores.decisions[sizes.between(low, high)].mean(), rel=1e-4)


def test_ops_per_dialect():
    lowering = ms.lower("three-features")
    tosa = next(trace for trace in plots.dialects(lowering).data if trace.name == "tosa")
    assert tosa.x[0] == lowering.stages[0].text.replace('"', "").count("= tosa.")


def test_the_widget_follows_its_fields():
    fields, result = plots.what_if("three-features").children
    cost = next(field for field in fields.children if field.description == "cost_estimate")
    cost.value = "-100"
    assert ": inline, with" in result.value
    cost.value = "<b>"
    assert "&lt;b&gt;" in result.value and "not a number" in result.value
