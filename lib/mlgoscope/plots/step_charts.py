"""Figures along the steps of a training, with a point for each checkpoint."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from mlgoscope.comparisons.checkpoints import Checkpoints
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.plots.size_charts import Evaluated
from mlgoscope.plots.style import (
    BLUE,
    GREEN,
    GREY,
    PALETTE,
    PINK,
    RED,
    SKY,
    Sketch,
    figure,
    in_full,
    outcome_colour,
    text,
)

_SHARES = {"tickformat": ".4~%", "hoverformat": ".3~%"}
_MOST_FEATURES = 6
_MOST_TICKS = 8


def rates_by_step(result: Checkpoints) -> go.Figure:
    """Each decision's share of the rows. Scorers have their scores' quartiles instead."""
    points = _points(result.to_frame())
    if result.is_of_scores:
        lines = [
            _line(points, scores, str(name).replace("_", " "), BLUE if name == "median" else SKY)
            for name, scores in result.quartiles().items()
        ]
        return _along(points, "score", lines, {})
    kind, rates = result.models[0].decision_kind, result.rates()
    lines = [
        _line(points, rates[each], kind.outcome_label(each), outcome_colour(kind, each))
        for each in map(float, rates.columns)
    ]
    return _along(points, "share of rows", lines, _SHARES | {"range": [-0.03, 1.03]})


def changes_by_step(result: Checkpoints) -> go.Figure:
    """The share of the rows whose decision, or rank, differs from the checkpoint before."""
    what = "ranks" if result.is_of_scores else "decisions"
    drawn = _share_by_step(result, "changed_share", f"{what} changed", PINK)
    return drawn.update_yaxes(rangemode="tozero")


def agreement_by_step(result: Checkpoints) -> go.Figure:
    """Agreement with the heuristic. It is empty if the rows do not hold the heuristic's answers."""
    return _share_by_step(result, "heuristic_agreement", "heuristic agreement", GREEN)


def confidence_by_step(result: Checkpoints) -> go.Figure:
    """The mean probability of the decision taken. It is empty for policies without logits."""
    return _share_by_step(result, "confidence", "mean confidence", SKY)


def importance_by_step(result: Checkpoints, most: int = 20) -> go.Figure:
    """The features that matter most, at up to `most` evenly spaced checkpoints."""
    shares, points = result.importance(most), _points(result.to_frame())
    explained = points[points["name"].isin(shares.columns)]
    # By their peaks, since one that mattered only early is part of the story.
    largest = shares.max(axis=1).nlargest(_MOST_FEATURES).index
    lines = [
        _line(explained, shares.loc[feature], feature, colour)
        for feature, colour in zip(largest, PALETTE, strict=False)
    ]
    axis = _SHARES | {"rangemode": "tozero"}
    return _along(points, "share of the importance", lines, axis)


def size_by_step(result: Evaluated) -> go.Figure:
    """The linked size or spill cost of each checkpoint, with a line for each folder and build."""
    frame = result.by_step().rename(columns={"policy": "name"})
    if frame.empty:
        raise MlgoscopeError("This evaluation has no steps. Evaluate a folder of checkpoints.")
    points, lines = _points(frame), []
    is_one_build = frame["build"].nunique() == 1
    groups = points.groupby(["folder", "build"], sort=False)
    for ((folder, build), own), colour in zip(groups, cycle(PALETTE)):
        name = str(folder) if is_one_build else f"{folder} on {build}"
        lines.append(_line(own, own[result.cost_column].mask(own["breaks"]), name, colour))
    if len(broken := points[points["breaks"]]):
        crosses = {"mode": "markers", "marker": {"symbol": "x", "size": 10, "color": RED}}
        marks = _line(broken, [0] * len(broken), "breaks the build", RED)
        lines.append(marks | crosses | {"hoverinfo": "text+name"})
    axis = {"ticksuffix": "%", "hoverformat": "+.2f", "rangemode": "tozero", "zerolinecolor": GREY}
    return _along(points, f"{result.cost} against {result.baseline}", lines, axis)


def _share_by_step(result: Checkpoints, column: str, title: str, colour: str) -> go.Figure:
    points = _points(result.to_frame())
    line = _line(points, points[column], title, colour) | {"hoverinfo": "y+text"}
    axis = _SHARES | {"autorangeoptions": {"clipmin": -0.03, "clipmax": 1.03}}
    return _along(points, title, [line], axis).update_layout(showlegend=False)


def _points(frame: pd.DataFrame) -> pd.DataFrame:
    """Where the names tell no steps, the checkpoints stand at 0, 1, … in their order."""
    has_steps = frame["step"].notna().all()
    return frame.assign(x=frame["step"] if has_steps else pd.factorize(frame["name"])[0])


def _line(points: pd.DataFrame, values: Iterable[float], name: str, colour: str) -> Sketch:
    return {
        "type": "scatter",
        "x": points["x"].tolist(),
        "y": list(values),
        "name": text(name),
        "mode": "lines+markers",
        "line": {"color": colour},
        "marker": {"size": 5},
        "hovertext": list(map(in_full, points["name"])),
        "hoverinfo": "y+text+name",
    }


def _along(points: pd.DataFrame, y: str, lines: Sequence[Sketch], yaxis: Sketch) -> go.Figure:
    layout: dict[str, Any] = {"yaxis": yaxis, "showlegend": True}
    if points["step"].notna().all():
        return figure("step", y, *lines, **layout)
    named = points.drop_duplicates("x")
    named = named.iloc[:: -(-len(named) // _MOST_TICKS)]
    ticks = {"tickvals": named["x"].tolist(), "ticktext": list(map(text, named["name"]))}
    return figure("checkpoint", y, *lines, xaxis=ticks, **layout)
