"""The figure of a search for the best decisions."""

from collections.abc import Sequence

import plotly.graph_objects as go

from mlgoscope.core.numbers import percent_text
from mlgoscope.headroom_search.folder import Step
from mlgoscope.headroom_search.result import Headroom
from mlgoscope.plots.style import GREEN, GREY, SKY, figure, row_layout
from mlgoscope.recording.target_change import growth

_HEIGHT = 210


def headroom(result: Headroom) -> go.Figure:
    """The three sizes as bars, and beside them the best size against time, if it searched."""
    sizes = result.heuristic_bytes, result.policy_bytes, result.best_bytes
    return sizes_and_progress(*sizes, result.rounds)


def sizes_and_progress(heuristic: int, policy: int, best: int, rounds: Sequence[Step]) -> go.Figure:
    """As `headroom`, for a search that may still be running."""
    changes = [f"{n:,} ({percent_text(growth(heuristic, n))})" for n in (policy, best)]
    bars = go.Bar(
        x=[heuristic, policy, best],
        y=[0, 1, 2],
        orientation="h",
        marker_color=[GREY, SKY, GREEN],
        text=[f"{heuristic:,}", *changes],
        textfont_color="black",
        textposition="inside",
        hoverinfo="text",
    )
    layout = row_layout(["heuristic", "policy", "best found"]) | {"height": _HEIGHT}
    if not rounds:
        return figure("linked bytes", "", bars, **layout)
    line = go.Scatter(
        x=[0, *(each.seconds for each in rounds)],
        y=[rounds[0].policy_bytes, *(each.best_bytes for each in rounds)],
        mode="lines",
        line={"color": GREEN, "shape": "hv"},
        hovertemplate="%{y:,} bytes after %{x:.0f} s<extra></extra>",
        xaxis="x2",
        yaxis="y2",
    )
    layout |= {
        "xaxis": {"domain": [0, 0.45]},
        "xaxis2": {"domain": [0.58, 1], "anchor": "y2", "title": {"text": "seconds of searching"}},
        "yaxis2": {"anchor": "x2", "tickformat": ",~f", "title": {"text": "best so far"}},
    }
    return figure("linked bytes", "", bars, line, **layout)
