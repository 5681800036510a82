"""Rows over two features, and the filter that a box dragged on them stands for."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mlgoscope.corpus.survey import breakdowns
from mlgoscope.corpus.survey.survey import Survey
from mlgoscope.plots.outcomes import look_of
from mlgoscope.plots.style import figure, in_full

# More rows are more opaque, which reads the same way on a light and on a dark page.
_SHADES = [[0, "rgba(140, 130, 175, 0.1)"], [1, "rgba(140, 130, 175, 1)"]]


def density(survey: Survey, x: str, y: str) -> go.Figure:
    """The rows in each pair of two features' bins. A dot shows a cell's commonest decision.

    Cells stand at 0, 1, … on both axes, and stay put under a filter. Dragging selects a box, which
    `mlgoscope.plots.density_map.box_ranges` turns into `ranges` for `where`.
    """
    counts = breakdowns.density(survey, x, y)
    across, up = (list(_extents(survey, feature)["range"]) for feature in (x, y))
    counts["total"] = counts.groupby(["x", "y"])["rows"].transform("sum")
    cells = counts.sort_values("rows", kind="stable").drop_duplicates(["x", "y"], keep="last")
    # Plotly cannot select a heatmap's cells, so the dots are also what a box catches.
    dots = []
    for _, part in cells.groupby("outcome", dropna=False):
        label, colour = look_of(survey, part["outcome"].iloc[0])
        hovers = [
            f"{in_full(x)}: {across[column]}<br>{in_full(y)}: {up[line]}"
            f"<br>{label}, in {rows:,} of {total:,} rows"
            for column, line, rows, total in part[["x", "y", "rows", "total"]].to_numpy()
        ]
        dots.append(
            go.Scatter(
                x=part["x"],
                y=part["y"],
                mode="markers",
                name=f"mostly {label}",
                marker={"color": colour, "size": 9, "line": {"color": "white", "width": 1}},
                hovertext=hovers,
                hoverinfo="text",
            )
        )
    return figure(
        x,
        y,
        _shading(cells, (len(up), len(across))),
        *dots,
        height=520,
        dragmode="select",
        selectdirection="any",
        showlegend=True,
        xaxis=_axis(across),
        yaxis=_axis(up),
    )


def box_ranges(
    survey: Survey, x: str, y: str, box: Mapping[str, Sequence[float]]
) -> dict[str, tuple[float, float]]:
    """The `ranges` of the cells whose centres lie in a box; none if it holds no centre.

    `box` is one of a Streamlit event's `selection.box`: two axis coordinates each under "x" and
    "y". An end may be infinite, and is NaN where the box takes in the cells for NaN.
    """
    spans: dict[str, tuple[float, float]] = {}
    for feature, axis in ((x, "x"), (y, "y")):
        low, high = spans.get(feature, (-np.inf, np.inf))  # Both axes may show one feature.
        spans[feature] = (max(low, min(box[axis])), min(high, max(box[axis])))
    ranges = {}
    for feature, (low, high) in spans.items():
        bins = _extents(survey, feature)
        inside = bins[(bins.index >= low) & (bins.index <= high)]
        if inside.empty:
            return {}
        ranges[feature] = (float(inside["low"].iloc[0]), float(inside["high"].iloc[-1]))
    return ranges


def _extents(survey: Survey, feature: str) -> pd.DataFrame:
    return survey.store.extents(survey.stored_name(feature))


def _shading(cells: pd.DataFrame, shape: tuple[int, int]) -> go.Heatmap:
    """On a logarithmic scale, since a few cells often hold most rows."""
    powers = np.full(shape, np.nan)
    powers[cells["y"], cells["x"]] = np.log10(cells["total"])
    top = np.nanmax(powers, initial=1)
    ticks = list(range(int(top) + 1))
    return go.Heatmap(
        z=powers,
        zmin=0,
        zmax=top,
        colorscale=_SHADES,
        colorbar={
            "title": "rows",
            "tickvals": ticks,
            "ticktext": [f"{10**power:,}" for power in ticks],
            "thickness": 12,
        },
        xgap=1,
        ygap=1,
        hoverinfo="skip",
    )


def _axis(ranges: list[str]) -> dict[str, object]:
    return {
        "tickvals": list(range(len(ranges))),
        "ticktext": ranges,
        "range": [-0.5, len(ranges) - 0.5],
        "showgrid": False,
        "zeroline": False,
    }
