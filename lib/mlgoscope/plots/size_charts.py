"""Figures for what policies do to a program's size."""

from collections.abc import Sequence
from itertools import accumulate, cycle

import pandas as pd
import plotly.graph_objects as go

from mlgoscope.plots.style import BLUE, GREY, PALETTE, SKY, figure, text, with_row_labels
from mlgoscope.tuning.folder import Round


def sizes(frame: pd.DataFrame, baseline: str) -> go.Figure:
    """Each policy's change in linked size, with a bar for each build."""
    policies = list(frame["policy"].unique())
    bars = [
        go.Bar(
            x=part["percent"],
            y=[policies.index(policy) for policy in part["policy"]],
            orientation="h",
            name=text(build),
            marker_color=colour,
            texttemplate="%{x:+.2f}%",
            textposition="auto",
            cliponaxis=False,
            hoverinfo="x+name",
        )
        for (build, part), colour in zip(frame.groupby("build", sort=False), cycle(PALETTE))
    ]
    drawn = figure(f"size against {baseline}", "", *bars, barmode="group")
    with_row_labels(drawn, [text(policy) for policy in policies])
    drawn.update_xaxes(ticksuffix="%", zeroline=True, zerolinecolor="grey")
    return drawn.update_layout(height=120 + len(policies) * (12 + 22 * len(bars)), showlegend=True)


def size_against_time(rounds: Sequence[Round]) -> go.Figure:
    """The linked size of each network that tuning tried, and the best so far."""
    minutes = [0, *(each.seconds / 60 for each in rounds)]
    start = rounds[0].baseline_bytes
    measured = [each.policy_bytes for each in rounds]
    best = go.Scatter(
        x=minutes,
        y=list(accumulate(measured, min, initial=start)),
        name="best so far",
        mode="lines",
        line={"color": BLUE, "shape": "hv"},
    )
    tried = go.Scatter(
        x=minutes[1:],
        y=measured,
        name="each round",
        mode="markers",
        marker={"color": SKY, "size": 8},
        hovertext=[f"{size / start - 1:+.2%}" for size in measured],
    )
    drawn = figure("minutes", "linked bytes", best, tried, yaxis={"tickformat": ",d"})
    return drawn.add_hline(start, line={"color": GREY, "dash": "dot"}, annotation_text="start")
