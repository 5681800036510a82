"""Figures for one decision."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from mlgoscope.core.numbers import MASKED_LOGIT, number_text
from mlgoscope.explanations.explanation import Explanation
from mlgoscope.ir.specs import Array
from mlgoscope.plots.style import (
    BLUE,
    DOWN,
    GREY,
    NEUTRAL,
    ORANGE,
    SKY,
    UP,
    colour_of,
    figure,
    outcome_colour,
    row_layout,
    text,
)

_STEPS = 10
_TICKS = 9


def waterfall(explanation: Explanation) -> go.Figure:
    """From the background's mean margin to this row's, one input at a time."""
    frame = explanation.to_frame()
    steps = [(f"{name} = {value}", share) for name, value, share in frame.itertuples(index=False)]
    return waterfall_of(
        ("background", explanation.baseline), steps, "this row", "margin", "input", "+.3g"
    )


def waterfall_of(
    start: tuple[str, float],
    steps: Sequence[tuple[str, float]],
    end: str,
    x: str,
    y: str,
    form: str,
) -> go.Figure:
    """The largest steps come singly, and the rest as one."""
    if len(steps) > _STEPS + 1:
        steps = [
            *steps[:_STEPS],
            (f"{len(steps) - _STEPS} others", sum(value for _, value in steps[_STEPS:])),
        ]
    values = [start[1], *(value for _, value in steps)]
    bars = go.Waterfall(
        orientation="h",
        y=list(range(len(steps) + 2)),
        x=[*values, 0],
        measure=["absolute", *["relative"] * len(steps), "total"],
        text=[format(value, form) for value in (*values, sum(values))],
        textposition="auto",
        textangle=0,
        cliponaxis=False,
        hoverinfo="text",
        increasing_marker_color=UP,
        decreasing_marker_color=DOWN,
        totals_marker_color=NEUTRAL,
        connector_line={"color": GREY, "width": 1},
    )
    labels = [text(label) for label in (start[0], *(label for label, _ in steps), end)]
    ends = np.nan_to_num(np.cumsum([0, *values]), posinf=0, neginf=0)
    room = 0.2 * (np.ptp(ends) or 1)  # For the numbers beside the outermost bars.
    across = {"range": [ends.min() - room, ends.max() + room]}
    return figure(x, y, bars, xaxis=across, **row_layout(labels))


def curve(explanation: Explanation, feature: str) -> go.Figure:
    """The output along one feature. Values are evenly spaced in rank, which suits any skew."""
    frame = explanation.curve(feature)
    places, values = np.arange(len(frame)), [number_text(value) for value in frame["value"]]
    traces = [
        go.Scatter(
            x=places,
            y=frame["output"],
            line={"color": GREY, "shape": "hvh"},
            mode="lines",
            hoverinfo="skip",
            showlegend=False,
        )
    ]
    labels = (
        frame["label"]
        if explanation.model.kind == "chooser"
        else frame["label"].map(lambda _: "output")
    )
    for label, part in frame.groupby(labels):
        hover = [values[place] for place in part.index]
        colour = _colour(explanation, part["decision"].iloc[0])
        traces.append(
            go.Scatter(
                x=part.index,
                y=part["output"],
                mode="markers",
                name=text(label),
                marker_color=colour,
                hovertext=hover,
                hoverinfo="y+text",
            )
        )
    here = frame[frame["current"]]
    traces.append(_here(here.index, here["output"]))
    shares = {"range": [-0.06, 1.06], "tickformat": ".0%"}
    return figure(
        str(explanation.variable(feature)),
        _output_name(explanation),
        *traces,
        height=360,
        xaxis=_ticks(frame["value"].to_numpy()),
        yaxis=shares if explanation.model.kind == "chooser" else {},
    )


def decision_map(explanation: Explanation, x: str, y: str) -> go.Figure:
    """The output over two features, with the corpus's rows as dots."""
    found = explanation.decision_map(x, y)
    across, up = (found.cells[axis].unique() for axis in ("x", "y"))
    outputs, labels = (
        found.cells[name].to_numpy().reshape(len(up), len(across)) for name in ("output", "label")
    )
    escaped = {label: text(label) for label in found.cells["label"].unique()}
    chooses, kind = explanation.model.kind == "chooser", explanation.model.decision_kind
    own = colour_of(kind, explanation.charted_choice)
    other = GREY if explanation.model.mask else BLUE if own == ORANGE else ORANGE
    scale = [[0, other], [0.5, "#F4F4F4"], [1, own]] if chooses else "Cividis"
    traces = [
        go.Heatmap(
            z=outputs.tolist(),
            text=np.vectorize(escaped.get, otypes=[object])(labels),
            hoverinfo="z+text",
            colorscale=scale,
            opacity=0.65,
            zmin=0 if chooses else None,
            zmax=1 if chooses else None,
            colorbar={
                "title": {"text": _output_name(explanation), "side": "right"},
                "thickness": 12,
            },
        )
    ]
    rng = np.random.default_rng(0)
    for label, part in found.rows.dropna().groupby("label"):
        dots = [
            _place(axis, part[name].to_numpy()) + rng.uniform(-0.35, 0.35, len(part))
            for name, axis in (("x", across), ("y", up))
        ]
        marker = {
            "color": outcome_colour(kind, part["outcome"].iloc[0]),
            "size": 6,
            "line": {"color": "white", "width": 0.7},
        }
        traces.append(
            go.Scatter(
                x=dots[0],
                y=dots[1],
                mode="markers",
                name=text(label),
                marker=marker,
                hoverinfo="name",
            )
        )
    traces.append(
        _here(
            *(
                _place(axis, np.array([value]))
                for axis, value in zip((across, up), found.here, strict=True)
            )
        )
    )
    xaxis, yaxis = (_ticks(axis) | {"showgrid": False} for axis in (across, up))
    return figure(found.x, found.y, *traces, height=440, xaxis=xaxis, yaxis=yaxis)


def activations(explanation: Explanation, layer: str) -> go.Figure:
    """One layer's values: bars, or a heat map with a line for each candidate."""
    values = explanation.activations()[layer]
    values = np.where(np.abs(values) < MASKED_LOGIT, values, np.nan)
    if len(values) > 1:
        return figure(
            f"unit of {layer}",
            "slot",
            go.Heatmap(z=values.tolist(), colorscale="Cividis"),
            height=300,
        )
    return figure(
        f"unit of {layer}", "value", go.Bar(y=values[0].tolist(), marker_color=SKY), height=200
    )


def _colour(explanation: Explanation, decision: float) -> str:
    """Slots share a colour, so that of the explained row is set apart from the others."""
    own, other = (
        colour_of(explanation.model.decision_kind, d) for d in (explanation.decision, decision)
    )
    return SKY if own == other and decision != explanation.decision else other


def _output_name(explanation: Explanation) -> str:
    return (
        f"probability of “{explanation.charted_label}”"
        if explanation.model.kind == "chooser"
        else "output"
    )


def _here(x: object, y: object) -> go.Scatter:
    marker = {
        "symbol": "star",
        "size": 16,
        "color": "white",
        "line": {"color": "black", "width": 1.5},
    }
    return go.Scatter(x=x, y=y, mode="markers", marker=marker, name="this row")


def _place(axis: Array, values: Array) -> Array:
    return np.interp(values, axis, np.arange(len(axis))) if len(axis) else np.zeros(len(values))


def _ticks(values: Array) -> dict[str, object]:
    places = np.unique(
        np.linspace(0, len(values) - 1, min(_TICKS, len(values))).round().astype(int)
    )
    return {
        "tickvals": places.tolist(),
        "ticktext": [number_text(values[place]) for place in places],
        "zeroline": False,
    }
