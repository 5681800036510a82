"""Modules, functions or callees in order, with names that can be read."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mlgoscope.core.names import short_name
from mlgoscope.corpus.survey.rankings import ENOUGH_ROWS
from mlgoscope.corpus.survey.survey import Survey
from mlgoscope.plots.style import SKY, figure, in_full, text, wrapped

_NAME_WIDTH, _NAME_LINES, _LINE_PIXELS = 42, 3, 15


def ranking(
    survey: Survey, by: str = "module", reference: str | None = None, measure: str = "count"
) -> go.Figure:
    """Modules, functions or callees by their disagreements with a reference, or by their rows.

    `measure` is "count", "share", "reward" for the bytes that `mistakes` shows, or "loss" for the
    lowest mean rewards. Without a reference, a share is that of the decisions that act, which a
    scorer does not have. Shares of few rows come last, and pale. A bar's `customdata` is `[name]`.
    """
    frame = survey.ranking(by, reference, most=12, measure=measure)
    counted = frame["acting" if "acting" in frame else "disagreeing"]
    tallies = [f"{part:,} of {rows:,}" for part, rows in zip(counted, frame["rows"], strict=True)]
    opacity = np.ones(len(frame))
    if measure == "share":
        values = counted / frame["rows"]
        title = f"share unlike {reference}" if reference else "share of decisions that act"
        opacity[frame["rows"] < ENOUGH_ROWS] = 0.45
    elif measure == "reward":
        values, title = frame["reward"], "bytes lost"
    elif measure == "loss":
        values, title = frame["loss"], "reward lost"
        tallies = [f"{rows:,}" for rows in frame["rows"]]
    elif reference:
        values, title = counted, f"rows unlike {reference}"
    else:
        values, title = frame["rows"], "rows"
        tallies = [f"{rows:,}" for rows in values]

    names = frame[by].fillna("").replace("", "(unnamed)")
    labels = _labels(frame, names, by)
    # The axis counts lines of text, so that each name gets the room that it needs.
    room = np.array([len(lines) + 0.7 for lines in labels])
    places = room.cumsum() - room / 2
    hovers = [in_full(name) for name in names]
    if by == "function":  # Functions of different modules may share a name.
        hovers = [f"{h}<br>in {in_full(m)}" for h, m in zip(hovers, frame["module"], strict=True)]
    bars = go.Bar(
        x=list(values),
        y=places,
        width=1.2,
        orientation="h",
        marker={"color": SKY, "opacity": opacity},
        customdata=frame[[by]].to_numpy().tolist(),
        hovertext=[f"{h}<br>{tally} rows" for h, tally in zip(hovers, tallies, strict=True)],
        hoverinfo="x+text",
        hoverlabel_align="left",
        text=tallies if measure == "share" else None,
        textposition="outside",
        cliponaxis=False,
    )
    return figure(
        title,
        by,
        bars,
        height=110 + int(_LINE_PIXELS * room.sum()),
        showlegend=False,
        margin={"r": 70 if measure == "share" else 10},
        xaxis={"tickformat": ".0%" if measure == "share" else None, "rangemode": "tozero"},
        yaxis={
            "tickvals": places,
            "ticktext": ["<br>".join(lines) for lines in labels],
            "tickfont_size": 11,
            "range": [room.sum(), 0],
            "showgrid": False,
            "zeroline": False,
        },
    )


def _labels(frame: pd.DataFrame, names: "pd.Series[str]", by: str) -> list[list[str]]:
    """Names that would read alike also show how they end, and which module's they are."""
    alone = [_label(name, by) for name in names]
    labels = []
    for label, name, (_, row) in zip(alone, names, frame.iterrows(), strict=True):
        if alone.count(label) > 1:
            ending = [text(f"…{name[-_NAME_WIDTH:]}")] if label[-1].endswith("(…)") else []
            label = [*label, *ending, *([text(f"in {row['module']}")] if by == "function" else [])]
        labels.append(label)
    return labels


def _label(name: str, by: str) -> list[str]:
    """Cutting a long C++ name in the middle would lose the very word that names the function."""
    if by != "module" and len(wrapped(name, _NAME_WIDTH)) > _NAME_LINES:
        name = f"{short_name(name)}(…)"
    return wrapped(name, _NAME_WIDTH, _NAME_LINES)
