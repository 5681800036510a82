"""A small histogram of each feature.

All panels lie on one pair of hidden axes, a unit apart. A subplot for each would take Plotly
seconds to build and to draw.
"""

import re

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.numbers import number_text, plain
from mlgoscope.corpus.survey.feature_bins import feature_bins, telling
from mlgoscope.corpus.survey.survey import Survey
from mlgoscope.plots.outcomes import look_of
from mlgoscope.plots.style import figure, in_full, text

_PANEL_PIXELS = 150
_WIDTH, _HEIGHT = 0.88, 0.56
_FEWEST_PLACES = 4  # So that a lone bar is not as wide as its panel.
_TICKS = 4
_TITLE_WIDTH = 22  # The characters that fit a panel in a window of 1,024 pixels.


def features(survey: Survey, most: int | None = None, columns: int = 4) -> go.Figure:
    """Each used feature's distribution, split by decision, with the heuristic's split beside it.

    The most telling comes first, by the mutual information of its bins with the decision.
    `most` keeps so many panels; each needs about 150 pixels of width, and has its own scale. A
    bar's `customdata` is `[feature, low, high, rows]`, for `where(ranges={feature: (low, high)})`.
    """
    if columns < 1 or (most is not None and most < 1):
        raise MlgoscopeError("`most` and `columns` must be at least 1.")
    counts = feature_bins(survey)
    bits = telling(counts).iloc[:most]
    panels = pd.DataFrame({"feature": bits.index, "bits": bits.to_numpy()})
    panels = panels.assign(left=panels.index % columns, floor=-(panels.index // columns))
    bins = _placed(counts, panels)
    if "heuristic" in survey.references:
        traces = _stacks(survey, counts, bins, "outcome", (0.05, 0.6))
        traces += _stacks(survey, counts, bins, "heuristic", (0.6, 0.88))
    else:
        traces = _stacks(survey, counts, bins, "outcome", (0.05, 0.95))
    lines = int(np.ceil(len(panels) / columns))
    hidden = {"visible": False, "fixedrange": True}
    return figure(
        "",
        "",
        *traces,
        *_captions(panels, bins),
        height=60 + _PANEL_PIXELS * lines,
        barmode="overlay",
        hovermode="closest",
        legend={"y": 1, "itemclick": False, "itemdoubleclick": False},
        xaxis=hidden | {"range": [-0.08, columns - 0.06]},
        yaxis=hidden | {"range": [0.8 - lines, 0.92]},
    )


def _placed(counts: pd.DataFrame, panels: pd.DataFrame) -> pd.DataFrame:
    """Each shown bin, with where it starts, its width, and the height of one of its rows."""
    keys = ["feature", "bin", "low", "high", "range"]
    totals = counts.groupby(keys, dropna=False, sort=False)["rows"].sum()
    bins = totals.reset_index(name="total").merge(panels, on="feature")
    panel = bins.groupby("feature")
    place, places = panel.cumcount(), panel["total"].transform("size")
    width = _WIDTH / places.clip(lower=_FEWEST_PLACES)
    return bins.assign(
        start=bins["left"] + place * width,
        width=width,
        scale=_HEIGHT / panel["total"].transform("max"),
        # Counted from the last bin, which may be that for NaN.
        ticked=(places - 1 - place) % np.ceil(places / _TICKS) == 0,
    )


def _stacks(
    survey: Survey, counts: pd.DataFrame, bins: pd.DataFrame, split: str, span: tuple[float, float]
) -> list[go.Bar]:
    """A trace for each value of the column `split`, over that `span` of each bin's width."""
    rows = counts.groupby(["feature", "bin", split], dropna=False)["rows"].sum().reset_index()
    bars = rows.merge(bins, on=["feature", "bin"])
    below = bars.groupby(["feature", "bin"], dropna=False)["rows"].cumsum() - bars["rows"]
    bars["base"] = bars["floor"] + below * bars["scale"]
    is_heuristic = split == "heuristic"
    traces = []
    for _, part in bars.groupby(split, dropna=False):
        label, colour = look_of(survey, part[split].iloc[0])
        name = f"heuristic: {label}" if is_heuristic else label
        facts = part[["feature", "low", "high", "range", "rows", "total"]].to_numpy()
        traces.append(
            go.Bar(
                x=(part["start"] + part["width"] * sum(span) / 2).to_numpy(),
                width=(part["width"] * (span[1] - span[0])).to_numpy(),
                y=(part["rows"] * part["scale"]).to_numpy(),
                base=part["base"].to_numpy(),
                name=name,
                marker={"color": colour, "line_width": 0},
                opacity=0.55 if is_heuristic else 1,
                customdata=[
                    [feature, plain(low), plain(high), count]
                    for feature, low, high, _, count, _ in facts
                ],
                hovertext=[
                    f"{in_full(feature)}: {values}<br>{name}, in {count:,} of {total:,} rows"
                    for feature, _, _, values, count, total in facts
                ],
                hoverinfo="text",
            )
        )
    return traces


def _captions(panels: pd.DataFrame, bins: pd.DataFrame) -> list[go.Scatter]:
    """Titles and ticks. As traces they take the theme's colour, and cost less than annotations."""
    ticks = bins[bins["ticked"]]
    common = {"mode": "text", "hoverinfo": "skip", "showlegend": False, "cliponaxis": False}
    titles = go.Scatter(
        x=panels["left"],
        y=panels["floor"] + _HEIGHT + 0.03,
        text=[
            f"<b>{_title(name)}</b><br>{bits:.2f} bits"
            for name, bits in zip(panels["feature"], panels["bits"], strict=True)
        ],
        textposition="top right",
        textfont_size=11,
        **common,
    )
    values = go.Scatter(
        x=ticks["start"] + ticks["width"] / 2,
        y=ticks["floor"] - 0.02,
        text=[_tick(low) for low in ticks["low"]],
        textposition="bottom center",
        textfont_size=10,
        **common,
    )
    return [titles, values]


def _title(name: str) -> str:
    """At most two lines, broken after an underscore. A longer name loses its middle."""
    lines = re.findall(rf".{{1,{_TITLE_WIDTH}}}(?:$|(?<=_))|.{{{_TITLE_WIDTH}}}", name)
    if len(lines) > 2:
        lines = [lines[0], f"…{name[1 - _TITLE_WIDTH :]}"]
    return "<br>".join(map(text, lines))


def _tick(low: float) -> str:
    if np.isnan(low):
        return "NaN"
    return f"{low:.2g}" if abs(low) < 1 else number_text(low)
