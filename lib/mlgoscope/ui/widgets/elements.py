"""Charts, tables and figures, as every page draws them."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from mlgoscope.core import cache
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.widgets.binding import emptied, showing
from mlgoscope.ui.widgets.components import component
from mlgoscope.ui.widgets.text import md

download_button = partial(st.download_button, on_click="ignore")
_plot = partial(st.plotly_chart, config={"displayModeBar": False})


def chart(figure: Any, key: str, on_select: Callable[[list[Any]], None] | None = None) -> None:
    """`on_select` gets the custom data of the marks that were clicked or boxed."""
    if on_select is None:
        _plot(figure, key=key)
        return

    def selected(state: Any) -> None:
        points = state["selection"]["points"]
        if data := [point["customdata"] for point in points if point.get("customdata")]:
            on_select([list(item.values()) if isinstance(item, dict) else item for item in data])

    key, callback = emptied(key, selected)
    _plot(figure, key=key, on_select=callback, selection_mode=("points", "box"))


def box_chart(figure: Any, key: str, on_box: Callable[[Any], None]) -> None:
    """`on_box` gets the corners of a dragged box, under "x" and "y". A click boxes one dot."""

    def selected(state: Any) -> None:
        dots = [{"x": [dot["x"]], "y": [dot["y"]]} for dot in state["selection"]["points"]]
        for box in state["selection"]["box"] or dots[:1]:
            on_box(box)

    key, callback = emptied(key, selected)
    _plot(figure, key=key, on_select=callback, selection_mode=("points", "box"))
    component("dot_clicks")(key="unseen-dot-clicks")


def metrics(
    figures: Mapping[str, object], columns: int = 0, meanings: Mapping[str, str] | None = None
) -> None:
    for column, (label, value) in zip(
        st.columns(max(columns, len(figures))), figures.items(), strict=False
    ):
        column.metric(md(label), md(value), help=(meanings or {}).get(label))


def table(frame: pd.DataFrame, percent: Iterable[str] = (), **options: Any) -> Any:
    columns = {name: st.column_config.NumberColumn(format="percent") for name in percent}
    return st.dataframe(
        frame,
        hide_index=True,
        placeholder=options.pop("placeholder", ""),
        column_config=columns | options.pop("column_config", {}),
        **options,
    )


def ticked_row(
    frame: pd.DataFrame,
    selection: Setting[Any],
    percent: Iterable[str] = (),
    **options: Any,
) -> int:
    """A table with one row ticked. Returns that row's place.

    `selection` keeps the row's label in the frame's index, so index the frame by what names a row.
    While no row has that label, the first stands in.
    """
    labels = list(frame.index)
    place = labels.index(selection.value) if selection.value in labels else 0

    def tick(state: Any) -> None:
        for row in state["selection"]["rows"]:
            selection.set(labels[row])

    ticked = {"selection": {"rows": [place], "columns": [], "cells": []}}
    # With other rows it is another table, to which a click on the former must not apply.
    shown = showing(f"{selection.key}-{cache.digest(repr(labels))}", ticked, tick)
    table(
        frame,
        percent,
        key=shown["key"],
        on_select=shown["on_change"],
        selection_mode="single-row-required",
        selection_default=ticked,
        **options,
    )
    return place


def prose_table(frame: pd.DataFrame) -> None:
    """A table whose cells wrap, for sentences."""
    st.table(frame.map(md).rename(columns=md), hide_index=True, border="horizontal")
