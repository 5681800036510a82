"""Sketches for one decision, which What if redraws after every edit."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd

from mlgoscope.core.numbers import MASKED_LOGIT, number_text
from mlgoscope.explanations.counterfactuals import thinned
from mlgoscope.explanations.explanation import Explanation
from mlgoscope.explanations.inside import unit_names
from mlgoscope.ir.specs import Array
from mlgoscope.plots.style import (
    BLUE,
    DOWN,
    GREY,
    NEUTRAL,
    ORANGE,
    PINK,
    SKY,
    UP,
    Sketch,
    colour_of,
    outcome_colour,
    row_layout,
    sketch,
    text,
)

_STEPS = 10
_TICKS = 9


def waterfall(explanation: Explanation) -> Sketch:
    """A bar takes the colour of the decision towards which it pushes."""
    model, contest = explanation.model, explanation.contest
    start, steps = ("an average row", explanation.baseline), _steps(explanation)
    ways, colours = ["higher score", "lower score"], (UP, DOWN)
    if model.kind == "chooser":
        ways = [text(explanation.choice_label(choice)) for choice in contest]
        own, other = (colour_of(model.decision_kind, choice) for choice in contest)
        colours = own, _apart(own, other)
    drawn = waterfall_of(start, steps, "this row", "", "", "+.3g", colours)
    # Above the bars, it is read before them.
    title = {"text": f"← {ways[1]}  ·  {ways[0]} →", "standoff": 4}
    drawn["layout"]["xaxis"] |= {"title": title, "side": "top"}
    return drawn


def _steps(explanation: Explanation) -> list[tuple[str, float]]:
    """Among candidates, what is equal in both says little of the choice, and takes one bar."""
    frame = explanation.to_frame()
    steps = [(f"{name} = {value}", share) for name, value, share in frame.itertuples(index=False)]
    differing = len(explanation.contest.differing(explanation.population, explanation.features))
    equal = [share for _, share in steps[differing:]]
    if 0 < differing <= _STEPS and len(equal) > 1:
        return [*steps[:differing], (f"{len(equal)} equal in both", sum(equal))]
    return steps


def waterfall_of(
    start: tuple[str, float],
    steps: Sequence[tuple[str, float]],
    end: str,
    x: str,
    y: str,
    form: str,
    colours: tuple[str, str] = (UP, DOWN),
) -> Sketch:
    """The largest steps come singly, and the rest as one. `colours` are for up and for down."""
    if len(steps) > _STEPS + 1:
        rest = f"{len(steps) - _STEPS} others", sum(value for _, value in steps[_STEPS:])
        steps = [*steps[:_STEPS], rest]
    values = [start[1], *(value for _, value in steps)]
    bars = {
        "type": "waterfall",
        "orientation": "h",
        "y": list(range(len(steps) + 2)),
        "x": [*values, 0],
        "measure": ["absolute", *["relative"] * len(steps), "total"],
        "text": [format(value, form) for value in (*values, sum(values))],
        "textposition": "auto",
        "textangle": 0,
        "cliponaxis": False,
        "hoverinfo": "text",
        "increasing": {"marker": {"color": colours[0]}},
        "decreasing": {"marker": {"color": colours[1]}},
        "totals": {"marker": {"color": NEUTRAL}},
        "connector": {"line": {"color": GREY, "width": 1}},
    }
    labels = [text(label) for label in (start[0], *(label for label, _ in steps), end)]
    ends = np.nan_to_num(np.cumsum([0, *values]), posinf=0, neginf=0)
    room = 0.2 * (np.ptp(ends) or 1)  # For the numbers beside the outermost bars.
    across = {"range": [ends.min() - room, ends.max() + room]}
    return sketch(x, y, bars, xaxis=across, **row_layout(labels))


def curve(explanation: Explanation, feature: str) -> Sketch:
    frame = explanation.curve(feature)
    values, outputs, decisions, labels = (
        frame[name].to_numpy() for name in ("value", "output", "decision", "label")
    )
    line = {"color": GREY, "shape": "hvh"}
    places = np.arange(len(frame))
    traces = [_scatter(places, outputs, "lines", line=line, hoverinfo="skip", showlegend=False)]
    if explanation.model.kind != "chooser":
        labels = np.full(len(frame), "output")
    for label in np.unique(labels):
        some = places[labels == label]
        traces.append(
            _scatter(
                some,
                outputs[some],
                name=text(label),
                marker={"color": _colour(explanation, decisions[some[0]])},
                hovertext=[number_text(value) for value in values[some]],
                hoverinfo="y+text",
            )
        )
    here = places[frame["current"].to_numpy()]
    traces.append(_here(here, outputs[here]))
    shares = {"range": [-0.06, 1.06], "tickformat": ".0%"}
    return sketch(
        str(explanation.variable(feature)),
        _output_name(explanation),
        *traces,
        height=360,
        xaxis=_ticks(values),
        yaxis=shares if explanation.model.kind == "chooser" else {},
    )


def decision_map(explanation: Explanation, x: str, y: str) -> Sketch:
    found = explanation.decision_map(x, y)
    across, up = (pd.unique(found.cells[axis].to_numpy()) for axis in ("x", "y"))
    here = _here(_place(across, np.array(found.here[:1])), _place(up, np.array(found.here[1:])))
    xaxis, yaxis = (_ticks(axis) | {"showgrid": False} for axis in (across, up))
    return sketch(
        found.x,
        found.y,
        _ground(explanation, found.cells, (len(up), len(across))),
        *_dots(explanation, found.rows.dropna(), across, up),
        here,
        height=440,
        xaxis=xaxis,
        yaxis=yaxis,
    )


def activations(explanation: Explanation, layer: str) -> Sketch:
    values = explanation.activations()[layer]
    values = np.where(np.abs(values) < MASKED_LOGIT, values, np.nan)
    if len(values) > 1:
        cells = {"type": "heatmap", "z": values.tolist(), "colorscale": "Cividis"}
        return sketch(f"unit of {layer}", "slot", cells, height=300)
    units = axis_names(unit_names(explanation.model, layer), values.size)
    bars = {"type": "bar", "x": units, "y": values[0].tolist(), "marker": {"color": SKY}}
    return sketch(f"unit of {layer}", "value", bars, height=220, xaxis={"type": "category"})


def axis_names(names: Sequence[str], count: int) -> list[str]:
    """The categories for so many units: their names if each has its own, or else their numbers."""
    shown = [text(name) for name in names]
    return shown if len(set(shown)) == len(shown) == count else [str(n) for n in range(count)]


def _ground(explanation: Explanation, cells: pd.DataFrame, shape: tuple[int, int]) -> Sketch:
    labels = list(map(cache(text), cells["label"].tolist()))
    ground = {
        "type": "heatmap",
        "z": cells["output"].to_numpy().reshape(shape).tolist(),
        "text": np.reshape(labels, shape).tolist(),
        "hoverinfo": "z+text",
        "opacity": 0.65,
        "colorscale": "Cividis",
        "colorbar": {
            "title": {"text": _output_name(explanation), "side": "right"},
            "thickness": 12,
        },
    }
    if explanation.model.kind != "chooser":
        return ground
    own = colour_of(explanation.model.decision_kind, explanation.charted_choice)
    other = GREY if explanation.model.mask else BLUE if own == ORANGE else ORANGE
    return ground | {"colorscale": [[0, other], [0.5, "#F4F4F4"], [1, own]], "zmin": 0, "zmax": 1}


def _dots(
    explanation: Explanation, rows: pd.DataFrame, across: Array, up: Array
) -> Iterator[Sketch]:
    """Logged rows, shaken so that those of one cell can be told apart."""
    rng = np.random.default_rng(0)
    for label, some in rows.groupby("label").indices.items():
        x, y = (
            _place(axis, rows[name].to_numpy()[some]) + rng.uniform(-0.35, 0.35, len(some))
            for name, axis in (("x", across), ("y", up))
        )
        colour = outcome_colour(explanation.model.decision_kind, rows["outcome"].iloc[some[0]])
        marker = {"color": colour, "size": 6, "line": {"color": "white", "width": 0.7}}
        yield _scatter(x, y, name=text(label), marker=marker, hoverinfo="name")


def _scatter(x: Array, y: Array, mode: str = "markers", **style: object) -> Sketch:
    return {"type": "scatter", "x": x, "y": y, "mode": mode, **style}


def _colour(explanation: Explanation, decision: float) -> str:
    """Slots share a colour, so that of the explained row is set apart from the others."""
    kind = explanation.model.decision_kind
    own, other = colour_of(kind, explanation.decision), colour_of(kind, decision)
    return own if decision == explanation.decision else _apart(own, other)


def _apart(own: str, other: str) -> str:
    return next(colour for colour in (other, SKY, PINK) if colour != own)


def _output_name(explanation: Explanation) -> str:
    if explanation.model.kind != "chooser":
        return "output"
    return f"probability of “{explanation.choice_label(explanation.charted_choice)}”"


def _here(x: Array, y: Array) -> Sketch:
    outline = {"color": "black", "width": 1.5}
    star = {"symbol": "star", "size": 16, "color": "white", "line": outline}
    return _scatter(x, y, marker=star, name="this row")


def _place(axis: Array, values: Array) -> Array:
    return np.interp(values, axis, np.arange(len(axis))) if len(axis) else np.zeros(len(values))


def _ticks(values: Array) -> dict[str, object]:
    places = thinned(np.arange(len(values)), _TICKS)
    return {
        "tickvals": places.tolist(),
        "ticktext": [number_text(values[place]) for place in places],
        "zeroline": False,
    }
