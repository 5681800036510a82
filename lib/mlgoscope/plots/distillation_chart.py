"""The figure for a policy's rules."""

import plotly.graph_objects as go

from mlgoscope.distilling.distillation import Distillation
from mlgoscope.plots.style import GREEN, GREY, figure

_MARGIN = 0.03


def distillation(result: Distillation) -> go.Figure:
    """Agreement with the policy against the number of rules, beside the heuristic's own."""
    lengths = sorted(result.agreement_by_length)
    hover = "%{x} rules: %{y:.1%}<extra></extra>"
    traces = [
        go.Scatter(
            x=lengths,
            y=[result.agreement_by_length[length] for length in lengths],
            name="rules",
            mode="lines+markers",
            line_color=GREEN,
            hovertemplate=hover,
        ),
        go.Scatter(
            x=[len(result.rules)],
            y=[result.agreement],
            name="chosen",
            mode="markers",
            marker={"color": GREEN, "size": 12, "symbol": "circle-open", "line_width": 2},
            hovertemplate=hover,
        ),
    ]
    if result.heuristic_agreement is not None:
        traces.append(
            go.Scatter(
                x=[-0.5, lengths[-1] + 0.5],
                y=[result.heuristic_agreement] * 2,
                name="heuristic",
                mode="lines",
                line={"color": GREY, "dash": "dash"},
                hovertemplate="the heuristic: %{y:.1%}<extra></extra>",
            )
        )
    shares = [share for trace in traces for share in trace.y]
    return figure(
        "number of rules",
        "decisions predicted",
        *traces,
        xaxis={"tick0": 0, "dtick": 1 + lengths[-1] // 8, "zeroline": False},
        yaxis={"tickformat": ".1~%", "range": [min(shares) - _MARGIN, max(shares) + _MARGIN]},
    )
