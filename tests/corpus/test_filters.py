import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope import plots
from mlgoscope.plots.corpus_charts import range_of
from tests.support import logged_rows, refused

ROWS = pd.DataFrame(
    {
        "module": ["a.c.log", "a.c.log", "b", "b", "c", "c"],
        "context": [*"fgfgfg"],
        "cost_estimate": [-100, -100, 0, 10, 60, 300],
        "callee_users": 1,
        "nr_ctant_params": 0,
        "inlining_default": [0, 0, 1, 1, 0, 0],
        "inlining_decision": [0, 1, 0, 0, 0, 0],
    }
)
"""`three-features` inlines the first three."""


@pytest.fixture(scope="module")
def survey():
    return ms.score("three-features", ROWS).survey()


def selected(survey):
    return list(survey.rows().get("row", []))


@pytest.mark.parametrize(
    ("condition", "first", "second", "rows"),
    [
        ("modules", ["a.c.log", "b"], {"b", "c"}, [2, 3]),
        ("modules", ["b"], ["c"], []),
        ("modules", "a.c.log", [], [0, 1]),
        ("modules", Path("b"), None, [2, 3]),
        ("functions", "g", np.array(["f", "g"]), [1, 3, 5]),
        ("decisions", 0, [0, 1], [3, 4, 5]),
        ("decisions", np.int64(1), 0, []),
        ("disagreeing_with", "heuristic", "logged", [0]),
        ("confidence", (0, 0.1), (0, 1), []),
        ("confidence", 0, None, []),
        ("ranges", {"cost_estimate": (0, 60)}, {"cost_estimate": (10, np.inf)}, [3, 4]),
        ("ranges", {"cost_estimate": 0}, {"callee_users": (1, 1)}, [2]),
        ("ranges", {"cost_estimate": np.nan}, {"cost_estimate": (0, 60)}, []),
    ],
)
def test_where_narrows_in_either_order(survey, condition, first, second, rows):
    for one, other in ((first, second), (second, first)):
        assert selected(survey.where(**{condition: one}).where(**{condition: other})) == rows
    assert len(selected(survey)) == len(ROWS)


def test_a_condition_that_is_no_number_or_range_is_refused(survey):
    with refused("needs numbers here, but was given 'inline'"):
        survey.where(decisions="inline")
    with refused("A range is one number, or its lowest and highest"):
        survey.where(ranges={"cost_estimate": (1, 2, 3)})
    for backwards in ({"ranges": {"cost_estimate": (60, 0)}}, {"confidence": (0.9, 0.5)}):
        with refused("starts above its end"):
            survey.where(**backwards)


def clicked(survey, feature):
    """For each bar, its height and the rows that it selects, by way of JSON as in a browser."""
    (trace,) = json.loads(plots.distribution(survey, feature).to_json())["data"]
    heights = survey.along(feature)["rows"]
    return {
        label: (height, survey.where(ranges={feature: range_of([ends])}).summary()["rows"])
        for label, height, ends in zip(trace["x"], heights, trace["customdata"], strict=True)
    }


def test_each_infinity_has_its_own_bar():
    weights = [-np.inf, 0.1, 0.1, 0.1, np.inf, np.inf, *[np.nan] * 4]
    corpus = ms.load_corpus(pd.DataFrame({"li_size": 1, "weight": weights, "priority": 1.0}))
    wanted = {"-inf": (1, 1), "0.1": (3, 3), "inf": (2, 2), "NaN or absent": (4, 4)}
    assert clicked(corpus.survey(), "weight") == wanted
    assert selected(corpus.survey().where(ranges={"weight": 0.1})) == [1, 2, 3]
    assert selected(corpus.survey().where(ranges={"weight": (0, 1e300)})) == [1, 2, 3]
    shares = ms.compare(None, corpus, corpus).distributions("weight").head(3)
    assert shares[["range", "share"]].values.tolist() == [
        ["-inf", 1 / 6],
        ["0.1", 3 / 6],
        ["inf", 2 / 6],
    ]


def test_the_priority_logs_infinite_weights(data):
    logs = data / "logs/priority"
    infinite = sum(np.isinf(r["weight"][0]) for p in logs.rglob("*.log") for r in logged_rows(p))
    bars = clicked(ms.load_corpus(logs).survey(), "weight")
    assert bars["inf"] == (infinite, infinite)
    assert all(height == rows for height, rows in bars.values())
