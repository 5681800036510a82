"""Figures for a survey of a corpus."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mlgoscope.core.numbers import plain
from mlgoscope.corpus.survey import breakdowns
from mlgoscope.corpus.survey.survey import Survey
from mlgoscope.plots.style import BLUE, colour_of, figure, outcome_colour, ranked_bars, text


def decisions(survey: Survey) -> go.Figure:
    """How often each decision or slot is chosen; for a scorer, each range of scores."""
    frame = survey.decisions()
    if survey.is_scorer:
        return _by_range(survey, frame, "rows", "score", "rows")
    labels = [_short_label(survey, decision) for decision in frame["decision"]]
    bars = go.Bar(
        x=labels,
        y=frame["rows"],
        marker_color=[colour_of(survey.decision_kind, decision) for decision in frame["decision"]],
        customdata=frame[["decision"]].to_numpy().tolist(),
    )
    title = "slot chosen" if survey.corpus.slots else "decision"
    return figure(title, "rows", bars, xaxis={"type": "category"})


def confidence(survey: Survey) -> go.Figure:
    """How sure the policy is of the decisions that it takes."""
    bars = [
        go.Bar(
            x=(part["low"] + part["high"]) / 2,
            y=part["rows"],
            width=0.045,
            name=text(label),
            marker_color=outcome_colour(survey.decision_kind, part["outcome"].iloc[0]),
            customdata=part[["low", "high"]].to_numpy().tolist(),
        )
        for label, part in survey.confidence().groupby("label")
    ]
    title, shares = "probability of the decision taken", {"tickformat": ".0%"}
    return figure(title, "rows", *bars, barmode="stack", showlegend=len(bars) < 8, xaxis=shares)


def confusion(survey: Survey, reference: str = "logged") -> go.Figure:
    """The decisions against the "logged" ones or the "heuristic"."""
    table = survey.confusion(reference).pivot_table(
        values="rows", index="reference", columns="decision", fill_value=0, aggfunc="sum"
    )
    rows, columns = (
        [_short_label(survey, float(d)) for d in axis] for axis in (table.index, table.columns)
    )
    cells = go.Heatmap(
        z=table.to_numpy().tolist(),
        x=columns,
        y=rows,
        colorscale=[[0, "#E8F3FA"], [1, BLUE]],
        texttemplate="%{z:,}" if len(rows) < 8 else None,
        showscale=len(rows) >= 8,
    )
    return figure(
        "policy's decision" if survey.has_policy else "logged decision",
        f"{reference} decision",
        cells,
        height=max(320, 100 + 18 * len(rows)),
        xaxis={"type": "category"},
        yaxis={"type": "category", "autorange": "reversed", "dtick": 1},
    )


def rate(survey: Survey, feature: str, reference: str | None = None) -> go.Figure:
    """Each decision's share along a feature, and the disagreement; or the mean score."""
    frame = survey.along(feature, reference)
    if survey.is_scorer:
        return _by_range(survey, frame, "score", feature, "mean score")
    shares = frame["rows"] / frame.groupby("range")["rows"].transform("sum")
    drawn = _by_range(survey, frame.assign(share=shares), "share", feature, "share of rows")
    if reference:
        ranges = frame.groupby("range", sort=False)
        sums = ranges[["disagreeing", "rows"]].sum()
        line = {"color": "#555555", "dash": "dot"}
        marker = {"color": "white", "size": 8, "line": {"color": "black", "width": 1.5}}
        drawn.add_scatter(
            x=list(sums.index),
            y=sums["disagreeing"] / sums["rows"],
            name=f"disagrees with {reference}",
            mode="lines+markers",
            line=line,
            marker=marker,
            customdata=[plain(ends) for ends in ranges[["low", "high"]].first().to_numpy(float)],
        )
    return drawn.update_yaxes(tickformat=".0%", hoverformat=".4~p")


def distribution(survey: Survey, feature: str, reference: str | None = None) -> go.Figure:
    """A feature's values, split by decision, in ranges that suit its skew."""
    return _by_range(survey, survey.along(feature, reference), "rows", feature, "rows")


def rewards(survey: Survey) -> go.Figure:
    """The logged rewards, split by decision."""
    return _by_range(survey, survey.rewards(), "rows", "reward", "rows")


def margins(survey: Survey) -> go.Figure:
    """How far the best logit leads the legal runner-up, split by decision.

    A bar's `customdata` is its lowest and highest margin, for `where(margin=...)`. The figure has
    no traces unless the policy has logits.
    """
    frame, ranges = breakdowns.margins(survey)
    drawn = _by_range(survey, frame, "rows", "margin: best logit minus the legal runner-up", "rows")
    # Without a set range, Plotly would drop the empty bins at the start.
    return drawn.update_xaxes(categoryarray=ranges, range=[-0.5, len(ranges) - 0.5])


def mistakes(survey: Survey, feature: str) -> go.Figure:
    """The bytes lost along a feature, split by the policy's wrong decision.

    The rows are priced decisions: the logged one is the better answer, by `reward` bytes. A bar's
    `customdata` is its range. `ranking(survey, "callee", measure="reward")` says where they fall.
    """
    frame = breakdowns.mistakes(survey, feature)
    drawn = _by_range(survey, frame, "reward", feature, "bytes lost")
    return drawn.update_layout(showlegend=True, legend_title_text="the policy wrongly says")


def importance(frame: pd.DataFrame) -> go.Figure:
    """The result of `Scores.importance()`."""
    top = frame.head(20)
    return ranked_bars(top["feature"], top["importance"], "mean absolute Shapley value", "feature")


def range_of(bars: Iterable[Iterable[float | str]]) -> tuple[float, float]:
    """The range that spans some bars, from their `customdata`. That for NaN counts only alone."""
    ends = [float(end) for bar in bars for end in bar]
    ends = [end for end in ends if not np.isnan(end)] or [np.nan]
    return min(ends), max(ends)


def _short_label(survey: Survey, decision: float) -> str:
    label = survey.label if pd.isna(decision) else survey.decision_kind.short_label
    return text(label(decision))


def _by_range(survey: Survey, frame: pd.DataFrame, measure: str, x: str, y: str) -> go.Figure:
    bars = [
        go.Bar(
            x=part["range"],
            y=part[measure],
            name=text(label),
            marker_color=outcome_colour(survey.decision_kind, part["outcome"].iloc[0]),
            # JSON has no infinity, so such an end travels to the browser and back as text.
            customdata=[plain(ends) for ends in part[["low", "high"]].to_numpy(float)],
        )
        for label, part in frame.groupby("label")
    ]
    ranges = list(dict.fromkeys(frame["range"]))
    axis = {"type": "category", "categoryorder": "array", "categoryarray": ranges}
    has_legend = 1 < len(bars) < 8
    return figure(x, y, *bars, barmode="stack", showlegend=has_legend, height=360, xaxis=axis)
