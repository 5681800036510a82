"""What sets the chosen slot apart from the other legal candidates."""

import plotly.graph_objects as go

from mlgoscope.corpus.survey import breakdowns
from mlgoscope.corpus.survey.survey import Survey
from mlgoscope.plots.style import DOWN, PINK, UP, figure, in_full, row_layout, text

_LOOKS = {
    "lower": ("chosen slot's is lower", DOWN),
    "equal": ("equal", "rgba(140, 140, 140, 0.35)"),
    "NaN": ("one is NaN", PINK),
    "higher": ("chosen slot's is higher", UP),
}


def candidates(survey: Survey) -> go.Figure:
    """How often the chosen slot's value is lower than another legal candidate's, or higher.

    The chosen slot is held against each other legal candidate of its row. The most one-sided
    feature comes first. For slot decisions only: `survey.corpus.slots` is then not 0.
    """
    pairs = breakdowns.standings(survey)
    lean = (pairs["higher"] - pairs["lower"]).abs()
    pairs = pairs.loc[lean.sort_values(ascending=False, kind="stable").index]
    bars = [
        go.Bar(
            x=pairs[standing] / pairs.sum(axis="columns"),
            y=list(range(len(pairs))),
            orientation="h",
            name=name,
            marker={"color": colour, "line_width": 0},
            hovertext=[
                f"{in_full(feature)}<br>{name}, in {count:,} pairs"
                for feature, count in pairs[standing].items()
            ],
            hoverinfo="x+text",
        )
        for standing, (name, colour) in _LOOKS.items()
        if pairs[standing].any()
    ]
    layout = row_layout([text(feature) for feature in pairs.index], showlegend=True)
    layout |= {"barmode": "stack", "xaxis": {"tickformat": ".0%", "range": [0, 1]}}
    return figure("share of the other legal candidates", "", *bars, **layout)
