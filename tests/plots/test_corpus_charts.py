"""The charts that break a survey down, against plain pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

import mlgoscope as ms
from mlgoscope import plots
from mlgoscope.engines.outputs import Outputs
from mlgoscope.plots.density_map import box_ranges
from mlgoscope.scoring.margins import margins
from tests.plots.test_charts import LABELS, bars

NARROWED = {"callee_users": (2, 30)}


@pytest.fixture(scope="module")
def scores():
    rows = ms.load_corpus("sample-inliner-logs").to_frame().iloc[::5]
    return ms.score("sample-inliner-next", rows.assign(reward=np.arange(len(rows)) % 37 + 1.0))


@pytest.fixture(scope="module")
def survey(scores):
    return scores.survey().where(ranges=NARROWED)


@pytest.fixture(scope="module")
def frame(scores):
    frame = scores.corpus.to_frame()
    return frame.assign(
        label=[LABELS[decision] for decision in scores.decisions],
        heuristic="heuristic: " + frame["inlining_default"].map(LABELS),
        margin=np.ptp(scores.logits, axis=1),
        differs=scores.decisions != frame["inlining_default"],
        lost=frame["reward"].where(scores.decisions != frame["inlining_decision"], 0),
    )[frame["callee_users"].between(*NARROWED["callee_users"])]


@pytest.fixture(scope="module")
def evictions():
    return ms.score("sample-eviction", "sample-eviction-logs")


def panels(figure):
    found = [(t.name, *bar) for t in figure.data if t.type == "bar" for bar in t.customdata]
    return pd.DataFrame(found, columns=["name", "feature", "low", "high", "rows"])


def test_small_multiples_count_the_policy_and_the_heuristic(scores, survey, frame):
    found = panels(plots.features(survey))
    assert set(found["feature"]) == {spec.name for spec in scores.model.used_inputs}
    assert set(found.groupby("feature")["rows"].sum()) == {2 * len(frame)}
    for name, feature, low, high, rows in found.to_numpy():
        named = (frame["label"] == name) | (frame["heuristic"] == name)
        assert rows == (frame[feature].between(low, high) & named).sum()


def test_the_most_telling_feature_comes_first(survey, frame):
    bits = {}
    for feature, bins in panels(plots.features(survey)).groupby("feature"):
        binned = np.digitize(frame[feature], np.unique(bins["low"]))
        table = frame.groupby([binned, "label"]).size().unstack(fill_value=0).to_numpy()
        apart = entropy(table.sum(0), base=2) + entropy(table.sum(1), base=2)
        bits[feature] = apart - entropy(table.ravel(), base=2)
    wanted = [f"<b>{n}</b><br>{b:.2f} bits" for n, b in pd.Series(bits).nlargest(5).items()]
    titles = plots.features(survey, most=5).data[-2].text
    assert [title.replace("_<br>", "_") for title in titles] == wanted


def test_a_scorer_s_panels_are_split_by_quarter():
    scores = ms.score("sample-priority", "sample-priority-logs")
    sizes = scores.corpus.to_frame()["li_size"]
    top = sizes[scores.decisions >= np.quantile(scores.decisions.astype(float), 0.75)]
    found = panels(plots.features(scores.survey(), most=1)).query("name == 'highest scores'")
    assert set(found["feature"]) == {"li_size"} and found["rows"].sum() == len(top)


def test_without_a_policy_every_feature_is_shown_and_names_stay_text():
    rows = pd.DataFrame({"<i>a": [1, np.nan, np.inf], "b": 2.0})
    figure = plots.features(ms.load_corpus(rows).survey())
    assert list(panels(figure)["low"]) == [1, "inf", "nan", 2]
    assert "<i>" not in "".join([*figure.data[0].hovertext, *figure.data[-2].text])


def test_each_cell_of_the_density_map_is_what_its_box_selects(survey, frame):
    x, y = "cost_estimate", "callee_users"
    shading, *dots = plots.density(survey, x, y).data
    assert np.nansum(10**shading.z) == pytest.approx(len(frame))
    for trace in dots:
        for i, j in zip(trace.x, trace.y, strict=True):
            ranges = box_ranges(survey, x, y, {"x": [i - 0.2, i + 0.7], "y": [j + 0.1, j - 0.9]})
            inside = frame[frame[x].between(*ranges[x]) & frame[y].between(*ranges[y])]
            assert 10 ** shading.z[j, i] == pytest.approx(len(inside))
            assert trace.name in set("mostly " + inside["label"].mode())


@pytest.mark.parametrize(
    ("across", "rows"),
    [((-9, 1.2), [0, 1]), ((2.6, 3.4), [3]), ((3.6, 9), [4]), ((1.5, 9), [2, 3, 4])],
)
def test_a_box_takes_in_infinities_and_nan(across, rows):
    survey = ms.load_corpus(pd.DataFrame({"a": [-np.inf, 0.1, 7, np.inf, np.nan], "b": 1})).survey()
    ranges = box_ranges(survey, "a", "b", {"x": across, "y": (-1, 1)})
    assert survey.where(ranges=ranges).rows()["row"].tolist() == rows
    assert box_ranges(survey, "a", "b", {"x": across, "y": (0.1, 0.4)}) == {}


def test_margins(survey, frame):
    found = bars(plots.margins(survey))
    assert sum(bar[-1] for bar in found) == len(frame)
    for name, low, high, rows in found:
        assert rows == (frame[frame["margin"].between(low, high)]["label"] == name).sum()
    assert survey.where(margin=(0, 9)).summary()["rows"] == (frame["margin"] <= 9).sum()


def test_a_masked_slot_is_no_runner_up():
    outputs = Outputs.of(np.array([[5, 4, 1], [5, 4, 1], [5, -1e9, -1e9]], "f"))
    mask = np.array([[1, 0, 1], [1, 0, 0], [1, 1, 1]])
    assert margins(outputs, mask).tolist() == [4, np.inf, np.inf]


def test_the_chosen_slot_against_the_other_legal_ones(evictions):
    rows = evictions.corpus.to_frame().assign(slot=evictions.decisions).query("progress <= 0.5")
    pairs = pd.DataFrame(
        (row.use_def_density[row.slot], row.use_def_density[other])
        for row in rows.itertuples()
        for other in np.flatnonzero(row.mask)
        if other != row.slot
    )
    wanted = [
        pairs[0] < pairs[1],
        pairs[0] == pairs[1],
        pairs.isna().any(axis=1),
        pairs[0] > pairs[1],
    ]
    figure = plots.candidates(evictions.survey().where(ranges={"progress": (0, 0.5)}))
    line = figure.layout.yaxis.ticktext.index("use_def_density")
    assert [trace.x[line] for trace in figure.data] == pytest.approx([w.mean() for w in wanted])


def test_a_share_of_few_rows_does_not_lead(survey, frame):
    groups = frame.assign(acts=frame["label"] == "inline").groupby("callee")
    for reference, column in (("heuristic", "differs"), (None, "acts")):
        shares = groups[column].mean()
        wanted = shares[(groups.size() >= 20) & (shares > 0)].nlargest(12).tolist()
        found = plots.ranking(survey, "callee", reference, "share").data[0].x
        assert wanted and (shares[groups.size() < 20] == 1).any()
        assert found[: len(wanted)] == pytest.approx(wanted)


def test_a_long_name_is_whole_on_hover():
    name = "f<" + "abcdefgh" * 40 + ">"
    rows = pd.DataFrame({"module": [name], "a": 1})
    figure = plots.ranking(ms.load_corpus(rows).survey())
    assert figure.layout.yaxis.ticktext[0].count("<br>") == 2
    assert f"f&lt;{'abcdefgh' * 40}&gt;" in figure.data[0].hovertext[0].replace("<br>", "")


def test_functions_of_one_name_say_their_modules():
    rows = pd.DataFrame({"module": ["a.c", "b.c", "b.c"], "context": ["f", "f", "g"], "x": 1})
    labels = plots.ranking(ms.load_corpus(rows).survey(), "function").layout.yaxis.ticktext
    assert set(labels) == {"f<br>in a.c", "f<br>in b.c", "g"}


def test_mistakes_are_priced(survey, frame):
    found = bars(plots.mistakes(survey, "cost_estimate"))
    assert sum(bar[-1] for bar in found) == frame["lost"].sum() > 0
    for name, low, high, lost in found:
        inside = frame[frame["cost_estimate"].between(low, high) & (frame["label"] == name)]
        assert lost == inside["lost"].sum()
    wanted = frame.groupby("callee")["lost"].sum().nlargest(3).tolist()
    assert list(plots.ranking(survey, "callee", measure="reward").data[0].x[:3]) == wanted


def test_a_filter_that_leaves_no_rows_draws_no_marks(survey, evictions):
    empty = survey.where(modules="none")
    figures = [
        plots.features(empty),
        plots.density(empty, "cost_estimate", "callee_users"),
        plots.margins(empty),
        plots.mistakes(empty, "cost_estimate"),
        plots.ranking(empty, "module", "heuristic", "share"),
        plots.candidates(evictions.survey().where(modules="none")),
    ]
    assert not any(len(t.x) for f in figures for t in f.data if t.type != "heatmap")


def test_charts_say_what_they_lack(scores, survey):
    with pytest.raises(ms.MlgoscopeError, match="among slots"):
        plots.candidates(survey)
    with pytest.raises(ms.MlgoscopeError, match="needs a policy"):
        plots.mistakes(scores.corpus.survey(), "cost_estimate")
    with pytest.raises(ms.MlgoscopeError, match="cannot measure shares"):
        plots.ranking(survey, measure="shares")
