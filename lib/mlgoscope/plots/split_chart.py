"""The figure of where the bytes went."""

from collections.abc import Mapping
from typing import Any

import plotly.graph_objects as go

from mlgoscope.plots.style import GREEN, GREY, PINK, SKY, figure, row_layout, text
from mlgoscope.recording.split import PARTS, Split


def split(split: Split) -> go.Figure:
    """A change in size as one bar of code, unwind and exception tables, data, and the rest."""
    return splits({"": split})


def splits(by_name: Mapping[str, Split]) -> go.Figure:
    """A bar for each. What shrank lies left of 0, and what grew lies right of it."""
    bars = [
        go.Bar(
            x=[each.bytes[content] for each in by_name.values()],
            y=list(range(len(by_name))),
            orientation="h",
            name=words,
            marker_color=colour,
            text=[f"{each.bytes[content]:+,}" for each in by_name.values()],
            textfont_color="black",
            textposition="inside",
            insidetextanchor="middle",
            hoverinfo="text+name",
            hoverlabel={"namelength": -1},
        )
        for (content, words), colour in zip(PARTS.items(), (SKY, PINK, GREEN, GREY), strict=True)
    ]
    layout: dict[str, Any] = row_layout(list(map(text, by_name)), showlegend=True) | {
        "xaxis": {"tickformat": ",~f", "zeroline": True, "zerolinecolor": "grey"},
        "uniformtext": {"mode": "hide", "minsize": 11},
        "height": 125 + 26 * len(by_name),
    }
    return figure("change in bytes", "", *bars, barmode="relative", **layout)
