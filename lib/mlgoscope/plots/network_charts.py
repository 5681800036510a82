"""Figures for a model: its network, and a layer's weights."""

import textwrap
from itertools import groupby

import numpy as np
import plotly.graph_objects as go

from mlgoscope.core.errors import MlgoscopeError, counted, suggestion
from mlgoscope.ir.graph import Op, inputs_of, needed_for, through
from mlgoscope.ir.specs import TensorSpec
from mlgoscope.models.model import Model
from mlgoscope.plots.explanation_sketches import axis_names
from mlgoscope.plots.style import DOWN, GREY, SKY, UP, figure, text

_LINE_CHARACTERS = 62
_LISTED_NAMES = 16
_LINE_PIXELS = 15
_PADDING_PIXELS = 10
_GAP_PIXELS = 14
_MOST_TICKS = 60


def network(model: Model) -> go.Figure:
    """From the inputs, by name, to the decision. A dense layer's custom data is its title."""
    boxes: list[tuple[list[str], str | None]] = [(_inputs(model), None)]
    for layer in model.structure.layers if model.structure else ():
        count = f" · {layer.parameters:,} parameters" if layer.parameters else ""
        heading = f"<b>{layer.title}</b> {list(layer.result.shape)}{count}"
        boxes.append(([heading, layer.detail], layer.title if layer.dense else None))
    decision = f"<b>decision</b> {text(model.result.name)}, {model.result}"
    boxes.append(([decision, *_listed([text(label) for label in model.labels])], None))

    heights = np.array([_PADDING_PIXELS + _LINE_PIXELS * len(lines) for lines, _ in boxes])
    ends = np.cumsum(heights + _GAP_PIXELS) - _GAP_PIXELS
    middles = (ends - heights / 2).tolist()
    # Bars, since a shape cannot be clicked.
    bars = go.Bar(
        orientation="h",
        x=[1] * len(boxes),
        y=middles,
        width=heights.tolist(),
        marker={"color": [SKY if title else GREY for _, title in boxes], "opacity": 0.3},
        customdata=[[title] for _, title in boxes],
        hoverinfo="none",
    )
    labels = [("<br>".join(lines), y) for (lines, _), y in zip(boxes, middles, strict=True)]
    labels += [("↓", end + _GAP_PIXELS / 2) for end in ends[:-1].tolist()]
    drawn = figure(
        "",
        "",
        bars,
        height=int(ends[-1]) + 4,
        margin={"l": 0, "r": 0, "t": 2, "b": 2},
        annotations=[{"x": 0.5, "y": y, "text": label, "showarrow": False} for label, y in labels],
    )
    drawn.update_xaxes(visible=False, range=[0, 1], fixedrange=True)
    return drawn.update_yaxes(visible=False, range=[int(ends[-1]), 0], fixedrange=True)


def weights(model: Model, layer: str) -> go.Figure:
    """A dense layer's weights, and its bias. `layer` is a title from `model.layers()`."""
    layers = model.structure.layers if model.structure else ()
    products = {each.title: (each.dense, each.result) for each in layers if each.dense}
    if layer not in products:
        raise MlgoscopeError(
            f"{model.name} has no dense layer called {layer}. {suggestion(layer, products)}"
        )
    product, result = products[layer]
    table = product.weights
    features = _features_behind(model, product.value)
    rows = features if len(features) == len(table) else list(map(str, range(len(table))))
    if product.bias is not None:
        table, rows = np.vstack([table, product.bias.ravel()]), [*rows, "(bias)"]
    # A large bias, or a few large weights, would leave all the other cells pale.
    sizes = np.abs(product.weights[np.isfinite(product.weights) & (product.weights != 0)])
    fullest = float(np.quantile(sizes, 0.99)) if sizes.size else 1.0
    cells = go.Heatmap(
        z=table.tolist(),
        x=axis_names(model.names_of(result), table.shape[1]),
        customdata=[[text(row)] * table.shape[1] for row in rows],
        zmin=-fullest,
        zmax=fullest,
        colorscale=[[0, DOWN], [0.5, "#F4F4F4"], [1, UP]],
        texttemplate="%{z:.3g}" if table.size <= 100 and table.shape[1] <= 10 else None,
        hovertemplate="input %{y} (%{customdata}), unit %{x}: %{z:.4g}<extra></extra>",
    )
    middles, names = _runs(rows)
    ticks = {"tickvals": middles, "ticktext": [text(model.advisor.title_of(n)) for n in names]}
    is_labelled = len(names) <= _MOST_TICKS
    height = 160 + (16 * len(names) if is_labelled else 400)
    drawn = figure("unit", "input", cells, height=height, yaxis=ticks if is_labelled else {})
    return drawn.update_xaxes(type="category").update_yaxes(autorange="reversed", zeroline=False)


def _features_behind(model: Model, op: Op) -> list[str]:
    """The feature that each of a layer's inputs is made from. Empty beyond the first layer."""
    if names := model.names_of(op):
        return list(names)
    joined = through(op, "tosa.reshape", "tosa.cast", "tosa.identity")
    if joined.kind == "tosa.concat" and joined.attributes["axis"] == len(joined.shape) - 1:
        parts = [_features_behind(model, part) for part in joined.operands]
        return [name for part in parts for name in part] if all(parts) else []
    sources = inputs_of(op) or ["(constant)"]
    is_layer = model.structure and any(o in model.structure.dense for o in needed_for([op]))
    return [] if is_layer else [" + ".join(sources)] * (op.shape or (1,))[-1]


def _runs(rows: list[str]) -> tuple[list[float], list[str]]:
    """The middle and the name of each run of equal names, from the axis's foot upwards."""
    middles, names, start = [], [], 0
    for name, run in groupby(rows):
        length = len(list(run))
        middles.append(start + (length - 1) / 2)
        names.append(name)
        start += length
    return middles[::-1], names[::-1]


def _inputs(model: Model) -> list[str]:
    used = sorted(model.used_features, key=lambda spec: spec.name)
    return [f"<b>{counted(len(used), 'input')}</b>", *_listed([_named(spec) for spec in used])]


def _listed(names: list[str]) -> list[str]:
    if len(names) > _LISTED_NAMES:
        names = [*names[:_LISTED_NAMES], f"and {len(names) - _LISTED_NAMES:,} more"]
    return textwrap.wrap(", ".join(names), _LINE_CHARACTERS, break_long_words=False)


def _named(spec: TensorSpec) -> str:
    shape = "" if spec.size == 1 else str(list(spec.shape)).replace(" ", "")
    return f"{text(spec.name)}{shape}"
