"""Figures for a model: its network, and a layer's weights."""

import textwrap

import numpy as np
import plotly.graph_objects as go

from mlgoscope.core.errors import MlgoscopeError, counted, suggestion
from mlgoscope.ir.specs import TensorSpec
from mlgoscope.models.model import Model
from mlgoscope.plots.explanation_sketches import axis_names
from mlgoscope.plots.style import DOWN, GREY, SKY, UP, figure, text

_LINE_CHARACTERS = 62
_LISTED_NAMES = 16
_LINE_PIXELS = 15
_PADDING_PIXELS = 10
_GAP_PIXELS = 14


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
    rows = axis_names(model.names_of(product.value), table.shape[0])
    if product.bias is not None:
        table, rows = np.vstack([table, product.bias.ravel()]), [*rows, "(bias)"]
    # A large bias, or a few large weights, would leave all the other cells pale.
    sizes = np.abs(product.weights[np.isfinite(product.weights) & (product.weights != 0)])
    fullest = float(np.quantile(sizes, 0.99)) if sizes.size else 1.0
    cells = go.Heatmap(
        z=table.tolist(),
        x=axis_names(model.names_of(result), table.shape[1]),
        y=rows,
        zmin=-fullest,
        zmax=fullest,
        colorscale=[[0, DOWN], [0.5, "#F4F4F4"], [1, UP]],
        texttemplate="%{z:.3g}" if table.size <= 100 and table.shape[1] <= 10 else None,
        hovertemplate="input %{y}, unit %{x}: %{z:.4g}<extra></extra>",
    )
    drawn = figure("unit", "input", cells, height=min(560, 160 + 24 * len(rows)))
    return drawn.update_xaxes(type="category").update_yaxes(type="category", autorange="reversed")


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
