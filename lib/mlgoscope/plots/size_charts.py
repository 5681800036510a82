"""Figures for what policies do to a program's size, or to its spill cost."""

from collections.abc import Sequence
from itertools import accumulate, cycle
from typing import Any, Protocol

import pandas as pd
import plotly.graph_objects as go

from mlgoscope.core.numbers import percent_text
from mlgoscope.plots.style import BLUE, GREY, PALETTE, SKY, figure, in_full, row_layout, text
from mlgoscope.tuning.folder import Round
from mlgoscope.tuning.tuner import Tuning

_MOST_TARGETS = 12
_SUM = "all targets"


class Tried(Protocol):
    """One policy on one build."""

    @property
    def policy(self) -> str: ...

    @property
    def build(self) -> str: ...

    @property
    def cost_percent(self) -> float | None: ...

    @property
    def failure(self) -> str | None: ...


class Evaluated(Protocol):
    """What a figure needs of an `Evaluation`, which lies in a higher layer."""

    @property
    def baseline(self) -> str: ...

    @property
    def cost(self) -> str: ...

    @property
    def cost_column(self) -> str: ...

    @property
    def results(self) -> Sequence[Tried]: ...

    def by_target(self) -> pd.DataFrame: ...

    def by_step(self) -> pd.DataFrame: ...


def evaluation(result: Evaluated) -> go.Figure:
    """Each policy's change in cost: for each build, the targets that moved most, then all."""
    frame = result.by_target()
    frame["percent"] = frame[result.cost_column]
    rows = _rows(frame, result.results)
    harmful = {trial.policy for trial in result.results if trial.failure}
    places = list(dict.fromkeys(zip(rows["build"], rows["target"], strict=True)))
    bars = [
        go.Bar(
            x=own["percent"].fillna(0).tolist(),
            y=[places.index(place) for place in zip(own["build"], own["target"], strict=True)],
            orientation="h",
            name=text(policy) + (" (breaks the build)" if policy in harmful else ""),
            marker_color=colour,
            text=list(map(_outcome, own["baseline_bytes"].notna(), own["percent"])),
            textposition="outside",
            constraintext="none",
            cliponaxis=False,
            hovertext=[in_full(f"{policy}: {target}") for target in own["target"]],
            hoverinfo="text",
        )
        for (policy, own), colour in zip(rows.groupby("policy", sort=False), cycle(PALETTE))
    ]
    is_one_build = frame["build"].nunique() == 1
    labels = [text(name) if is_one_build else f"{text(b)}<br>{text(name)}" for b, name in places]
    is_whole = frame.groupby("build")["target"].nunique().le(_MOST_TARGETS).all()
    shown = "" if is_whole else f"the {_MOST_TARGETS} that moved most"
    low, high = min(0, rows["percent"].min()), max(0, rows["percent"].max())
    room = 0.15 * (high - low or 1)  # For the labels at the bars' ends.
    span = [low - room if low else 0, high + room]
    layout: dict[str, Any] = row_layout(labels, showlegend=True) | {
        "xaxis": {"ticksuffix": "%", "zeroline": True, "zerolinecolor": "grey", "range": span},
        "height": 120 + len(places) * max(36, 8 + 17 * len(bars)),
    }
    title = f"{result.cost} against {result.baseline}"
    return figure(title, shown, *bars, barmode="group", **layout)


def _rows(frame: pd.DataFrame, trials: Sequence[Tried]) -> pd.DataFrame:
    """The rows to draw. A policy that breaks a target has no sum, and that target comes first."""
    parts = []
    for build, own in frame.groupby("build", sort=False):
        measured = own[own["baseline_bytes"].notna()]
        moved = own["percent"].abs().fillna(float("inf")).where(own["baseline_bytes"].notna(), 0)
        most = moved.groupby(own["target"], sort=False).max().nlargest(_MOST_TARGETS)
        parts.append(own[own["target"].isin(most.index)])
        if measured["target"].nunique() > 1:
            is_whole = measured["percent"].notna().groupby(measured["policy"]).all()
            sums = [
                (each.policy, each.cost_percent if is_whole[each.policy] else float("nan"))
                for each in trials
                if each.build == build
            ]
            together = pd.DataFrame(sums, columns=["policy", "percent"])
            parts.append(together.assign(build=str(build), target=_SUM, baseline_bytes=0))
    return pd.concat(parts) if parts else frame


def _outcome(is_measured: bool, percent: float) -> str:
    if not is_measured:
        return "unmeasured"
    return "broken" if pd.isna(percent) else percent_text(percent / 100, 2)


def tuning(result: Tuning) -> go.Figure:
    """Each network that was tried, and the best so far, against time.

    An inliner is drawn by its linked size, and an eviction policy by its spill cost.
    """
    return cost_against_time(result.rounds, result.baseline_bytes)


def cost_against_time(rounds: Sequence[Round], start_bytes: int) -> go.Figure:
    """As `tuning`, for the rounds of one that may still be running."""
    minutes = [0, *(each.seconds / 60 for each in rounds)]
    if any(each.spill_percent is not None for each in rounds):
        start, measured = 0.0, [each.spill_percent for each in rounds]
        title, axis = "spill cost against the start", {"ticksuffix": "%"}
    else:
        start, measured = start_bytes, [each.policy_bytes for each in rounds]
        title, axis = "linked bytes", {"tickformat": ",d"}
    best = go.Scatter(
        x=minutes,
        y=list(accumulate((each.cost for each in rounds), min, initial=start)),
        name="best so far",
        mode="lines",
        line={"color": BLUE, "shape": "hv"},
    )
    tried = go.Scatter(
        x=minutes[1:],
        y=measured,
        name="each round",
        mode="markers",
        marker={"color": SKY, "size": 8},
        hovertext=[str(each).partition(": ")[2] for each in rounds],
    )
    drawn = figure("minutes", title, best, tried, yaxis=axis)
    return drawn.add_hline(start, line={"color": GREY, "dash": "dot"}, annotation_text="start")
