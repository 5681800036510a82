from types import SimpleNamespace

import pandas as pd
import pytest

from mlgoscope import plots
from mlgoscope.headroom_search.folder import Step
from mlgoscope.tuning.folder import Round


def evaluation_of(*rows):
    """Each row is a policy, a build, a target, and its two sizes."""
    frame = pd.DataFrame(
        rows, columns=["policy", "build", "target", "baseline_bytes", "policy_bytes"]
    )
    frame = frame.astype({"baseline_bytes": "Int64", "policy_bytes": "Int64"})
    frame["percent"] = (100 * frame["policy_bytes"] / frame["baseline_bytes"] - 100).astype(float)
    trials = [
        SimpleNamespace(
            policy=policy,
            build=build,
            failure="a cause" if policy == "bad" else None,
            cost_percent=100 * own["policy_bytes"].sum() / own["baseline_bytes"].sum() - 100,
        )
        for (policy, build), own in frame.groupby(["policy", "build"])
    ]
    judged = {"cost": "size", "cost_column": "percent", "by_target": lambda: frame}
    return SimpleNamespace(baseline="the heuristic", results=trials, **judged)


def drawn(figure):
    labels = figure.layout.yaxis.ticktext
    return {
        bars.name: {labels[row]: text for row, text in zip(bars.y, bars.text, strict=True)}
        for bars in figure.data
    }


def test_an_evaluation_is_drawn_by_target_and_then_in_sum():
    figure = plots.evaluation(
        evaluation_of(
            ("good", "out", "app", 100, 90),
            ("good", "out", "<b>.so", 300, 330),
            ("good", "out", "generated", None, None),
            ("bad", "out", "app", 100, 50),
            ("bad", "out", "<b>.so", 300, None),
            ("bad", "out", "generated", None, None),
        )
    )
    labels = ("app", "&lt;b&gt;.so", "generated", "all targets")
    assert figure.layout.yaxis.ticktext == labels
    assert drawn(figure) == {
        "good": dict(zip(labels, ["-10.00%", "+10.00%", "unmeasured", "+5.00%"], strict=True)),
        "bad (breaks the build)": dict(
            zip(labels, ["-50.00%", "broken", "unmeasured", "broken"], strict=True)
        ),
    }
    assert figure.data[0].x == pytest.approx((-10, 10, 0, 5))


def test_targets_of_one_name_in_several_builds_stay_apart():
    result = evaluation_of(("p", "arm", "app", 100, 90), ("p", "x86", "app", 100, 120))
    assert drawn(plots.evaluation(result)) == {
        "p": {"arm<br>app": "-10.00%", "x86<br>app": "+20.00%"}
    }


def test_of_many_targets_those_that_moved_most_are_drawn_and_all_are_summed():
    figure = plots.evaluation(
        evaluation_of(*(("p", "out", f"t{n}", 100, 100 - n) for n in range(21)))
    )
    assert list(drawn(figure)["p"]) == [*(f"t{n}" for n in range(9, 21)), "all targets"]
    assert drawn(figure)["p"]["all targets"] == "-10.00%"
    assert "12 that moved most" in figure.layout.yaxis.title.text


def test_the_best_size_so_far_never_rises():
    rounds = [Round(30, 1010, 1000), Round(60, 950, 1000), Round(120, 980, 1000)]
    best, tried = plots.tuning(SimpleNamespace(rounds=rounds, baseline_bytes=1000)).data
    assert (best.x, best.y) == ((0, 0.5, 1, 2), (1000, 1000, 950, 950))
    assert tried.y == (1010, 950, 980)


def test_a_tuning_with_no_round_is_drawn_as_its_start():
    best, tried = plots.tuning(SimpleNamespace(rounds=[], baseline_bytes=1000)).data
    assert (best.y, tried.y) == ((1000,), ())


def test_headroom_has_three_bars_and_a_line_that_starts_at_the_policy():
    sizes = {"heuristic_bytes": 1000, "policy_bytes": 950, "best_bytes": 900}
    rounds = [Step(2, 930, 950), Step(5, 900, 950)]
    bars, line = plots.headroom(SimpleNamespace(**sizes, rounds=rounds)).data
    assert bars.x == (1000, 950, 900) and bars.text == ("1,000", "950 (-5.0%)", "900 (-10.0%)")
    assert (line.x, line.y) == ((0, 2, 5), (950, 930, 900))
    assert len(plots.headroom(SimpleNamespace(**sizes, rounds=[])).data) == 1
