"""Figures for a lowering, a comparison and a blame."""

import plotly.graph_objects as go

from mlgoscope.blaming.blame import Blame
from mlgoscope.comparisons.comparison import Comparison
from mlgoscope.comparisons.drift import Drift
from mlgoscope.core.names import short_name
from mlgoscope.lowering.stages import Lowering
from mlgoscope.plots.explanation_sketches import waterfall_of
from mlgoscope.plots.style import GREEN, PALETTE, PINK, figure, ranked_bars, row_layout, text

_DIALECTS = ("tosa", "linalg", "tensor", "memref", "scf", "arith", "emitc")


def dialects(lowering: Lowering) -> go.Figure:
    """Each dialect's ops after each pass."""
    counts = [stage.dialects for stage in lowering.stages]
    series = {name: [count[name] for count in counts] for name in _DIALECTS}
    series["other"] = [sum(n for name, n in c.items() if name not in _DIALECTS) for c in counts]
    rows = list(range(len(counts)))
    bars = [
        go.Bar(y=rows, x=values, name=name, orientation="h", marker_color=colour)
        for (name, values), colour in zip(series.items(), PALETTE, strict=True)
    ]
    layout = row_layout([text(stage.name) for stage in lowering.stages], showlegend=True)
    return figure("ops", "after pass", *bars, barmode="stack", **layout)


def changes(comparison: Comparison, by: str = "module") -> go.Figure:
    """The modules, functions or callees in which most decisions change."""
    frame = comparison.places(by, most=12)
    names = frame[by].replace("", "(unnamed)")
    return ranked_bars(names, frame["changed"], "decisions changed", by)


def drift(result: Drift, feature: str | None = None) -> go.Figure:
    """Features ranked by drift or, given one, its two distributions."""
    if feature is None:
        frame = result.to_frame().head(20)
        return ranked_bars(
            frame["feature"], frame["drift"], "drift (0 same, 1 no overlap)", "feature"
        ).update_xaxes(range=[0, 1])
    sides = result.distributions(feature).groupby("side", sort=False)
    bars = [
        go.Bar(x=part["range"], y=part["share"], name=text(side), marker_color=colour, opacity=0.6)
        for (side, part), colour in zip(sides, (GREEN, PINK), strict=False)
    ]
    drawn = figure(feature, "share of values", *bars, barmode="overlay", height=380)
    return drawn.update_xaxes(type="category").update_yaxes(tickformat=".0%")


def blame(result: Blame) -> go.Figure:
    """From the plain build's size to the policy's, callee by callee."""
    several, steps = len({part.module for part in result.callees}) > 1, []
    for part in result.callees:
        label = short_name(part.callee) + (f" in {part.module}" if several else "")
        steps.append((label, part.bytes if part.linked_bytes is None else part.linked_bytes))
    rest = result.unattributed_linked_bytes if result.linked else result.unattributed_bytes
    if rest:
        steps.append(("unattributed", rest))
    steps.sort(key=lambda step: -abs(step[1]))
    measure = f"bytes added to the {'linked program' if result.linked else 'objects'}"
    start = "plain build", 0
    return go.Figure(waterfall_of(start, steps, "with the policy", measure, "callee", "+,"))
