"""Figures for what policies do to a program's size."""

from itertools import cycle

import plotly.graph_objects as go

from mlgoscope.comparisons.evaluation import Evaluation
from mlgoscope.plots.style import PALETTE, figure, text, with_row_labels


def sizes(evaluation: Evaluation) -> go.Figure:
    """Each policy's change in linked size, with a bar for each build."""
    frame = evaluation.to_frame()
    policies = list(evaluation.findings)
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
    drawn = figure(f"size against {evaluation.baseline}", "", *bars, barmode="group")
    with_row_labels(drawn, [text(policy) for policy in policies])
    drawn.update_xaxes(ticksuffix="%", zeroline=True, zerolinecolor="grey")
    return drawn.update_layout(height=120 + len(policies) * (12 + 22 * len(bars)), showlegend=True)
