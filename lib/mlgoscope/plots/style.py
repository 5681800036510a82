"""One colour-blind-safe palette (Okabe and Ito's), in which a decision keeps its colour."""

import html
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import plotly.graph_objects as go

from mlgoscope.advisors.decisions import DecisionKind

BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW, GREY = PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#8C8C8C",
)  # fmt: skip

UP, DOWN, NEUTRAL = RED, GREEN, GREY
"""For what raises or lowers a total. Blue and orange are kept for decisions."""

Sketch = dict[str, Any]
"""A figure or a trace as Plotly's script takes it. Python's `Figure` takes longer to check one
than the model takes to fill it."""

_ACTIONS = (BLUE, GREEN, PINK, SKY, RED, YELLOW)
_LABEL_CHARACTERS = 44


def outcome_colour(kind: DecisionKind, outcome: float) -> str:
    """Orange for leaving things as they are, blue for the first way to act, grey for no answer."""
    if np.isnan(outcome):
        return GREY
    if kind.idle is None:
        return SKY
    return ORANGE if outcome == kind.idle else _ACTIONS[max(0, int(outcome) - 1) % len(_ACTIONS)]


def colour_of(kind: DecisionKind, decision: float) -> str:
    return outcome_colour(kind, kind.outcomes(np.array([decision]))[0])


def text(name: object) -> str:
    """Plotly reads some HTML in labels, so a name is escaped; a long one loses its middle."""
    name, half = str(name), _LABEL_CHARACTERS // 2
    shown = name if len(name) <= _LABEL_CHARACTERS else f"{name[:half]}…{name[-half:]}"
    return html.escape(shown, quote=False)


def wrapped(name: object, width: int = 80, most_lines: int | None = None) -> list[str]:
    """A name as escaped lines. One that needs more than `most_lines` loses its middle."""
    lines = textwrap.wrap(str(name), width) or [""]
    if most_lines and len(lines) > most_lines:
        lines = [*lines[: most_lines - 1], f"…{str(name)[1 - width :]}"]
    return [html.escape(line, quote=False) for line in lines]


def in_full(name: object) -> str:
    """A whole name for a hover label, which Plotly would let run off the screen."""
    return "<br>".join(wrapped(name))


def figure(x: str, y: str, *traces: object, height: int = 320, **layout: Any) -> go.Figure:
    """Give it the whole layout, since each later update takes Plotly 5 ms."""
    return go.Figure(sketch(x, y, *traces, height=height, **layout))


def sketch(x: str, y: str, *traces: object, height: int, **layout: Any) -> Sketch:
    usual: dict[str, dict[str, object]] = {
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "legend": {
            "orientation": "h",
            "y": 1.02,
            "yanchor": "bottom",
            "x": 0,
            "traceorder": "normal",
        },
        "xaxis": {"title": {"text": text(x)}, "automargin": True},
        "yaxis": {"title": {"text": text(y)}, "automargin": True},
    }
    merged = {name: values | layout.get(name, {}) for name, values in usual.items()}
    for axis in merged.values():
        if axis.get("tickformat") == ".0%":  # Else 99.69% would read 100% under the pointer.
            axis.setdefault("hoverformat", ".4~p")
    return {"data": list(traces), "layout": {"height": height} | layout | merged}


def ranked_bars(names: Iterable[object], values: Iterable[float], x: str, y: str) -> go.Figure:
    """Horizontal bars, the first on top. They stand at 0, 1, …, so equal labels stay apart."""
    labels = [text(name) for name in names]
    bars = go.Bar(
        x=list(values),
        y=list(range(len(labels))),
        orientation="h",
        marker_color=SKY,
        hovertext=labels,
        hoverinfo="x+text",
    )
    return figure(x, y, bars, **row_layout(labels))


def row_layout(labels: list[str], showlegend: bool = False) -> dict[str, Any]:
    """For rows at 0, 1, …, the first on top."""
    axis = {
        "tickvals": list(range(len(labels))),
        "ticktext": labels,
        "autorange": "reversed",
        "showgrid": False,
        "zeroline": False,
    }
    return {"yaxis": axis, "height": 110 + 24 * len(labels), "showlegend": showlegend}
