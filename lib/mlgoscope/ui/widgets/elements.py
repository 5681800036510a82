"""Small pieces that every page uses."""

import re
import tempfile
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import pandas as pd
import streamlit as st

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.progress import Advance, showing_progress

T = TypeVar("T")
P = ParamSpec("P")

_QUIET_SECONDS = 0.5
_CHART_CONFIG = {"displayModeBar": False}


def md(text: object) -> str:
    """Text that Markdown shows as it is, so that a name cannot become an image or a link."""
    return re.sub(r"(?!(?<=[a-z0-9])_[a-z0-9])[!-/:-@\[-`{-~]", r"\\\g<0>", str(text)).replace(
        "\n", "  \n"
    )


def message(text: object) -> str:
    """As `md`, but keeping the code spans of our own messages."""
    parts = re.split(r"(`[\w .,=/'\[\]-]+`)", str(text))
    return "".join(part if index % 2 else md(part) for index, part in enumerate(parts))


def warn(messages: Iterable[str]) -> None:
    for text in list(messages)[:5]:
        st.warning(message(text))


def chart(figure: Any, key: str, on_select: Callable[[list[Any]], None] | None = None) -> None:
    """`on_select` gets the custom data of the bars that were clicked or boxed."""
    if on_select is None:
        st.plotly_chart(figure, key=key, config=_CHART_CONFIG)
        return

    def selected() -> None:
        points = st.session_state[key]["selection"]["points"]
        if data := [point["customdata"] for point in points if "customdata" in point]:
            on_select([list(item.values()) if isinstance(item, dict) else item for item in data])

    st.plotly_chart(
        figure, key=key, config=_CHART_CONFIG, on_select=selected, selection_mode=("points", "box")
    )


def table(frame: pd.DataFrame, percent: Iterable[str] = (), **options: Any) -> Any:
    columns = {name: st.column_config.NumberColumn(format="percent") for name in percent}
    return st.dataframe(
        frame,
        hide_index=True,
        placeholder=options.pop("placeholder", ""),
        column_config=columns | options.pop("column_config", {}),
        **options,
    )


def prose_table(frame: pd.DataFrame) -> None:
    """A table whose cells wrap, for sentences."""
    st.table(frame.map(md).rename(columns=md), hide_index=True, border="horizontal")


def remembered(slot: str, key: Hashable, compute: Callable[[], T]) -> T:
    """This visitor's latest result in `slot`, or its error, until `key` changes."""
    memory = st.session_state.setdefault("remembered", {})
    if slot not in memory or memory[slot][0] != key:
        memory.pop(slot, None)
        try:
            memory[slot] = (key, compute())
        except MlgoscopeError as error:
            memory[slot] = (key, error)
    if isinstance(outcome := memory[slot][1], MlgoscopeError):
        raise outcome
    return cast(T, outcome)


def on_demand(
    label: str, slot: str, key: Hashable, compute: Callable[[], T], primary: bool = False
) -> T | None:
    """A button that starts slow work, whose result then stays until `key` changes."""
    memory = st.session_state.setdefault("remembered", {})
    if st.button(label, key=f"start {slot}", type="primary" if primary else "secondary"):
        memory.pop(slot, None)
    elif slot not in memory or memory[slot][0] != key:
        return None
    with st.spinner("Working…", show_time=True):
        return remembered(slot, key, compute)


def private_folder() -> Path:
    """A new folder that only this visitor uses, and that goes when their session does."""
    if "folder" not in st.session_state:
        st.session_state["folder"] = tempfile.TemporaryDirectory(prefix="mlgoscope-")
    return Path(tempfile.mkdtemp(dir=st.session_state["folder"].name))


@contextmanager
def guarded() -> Iterator[None]:
    """Show progress, and turn unusable input into one message."""
    place = st.empty()

    @contextmanager
    def bar(label: str, total: int) -> Iterator[Advance]:
        done, started = 0, time.monotonic()
        drawn = started

        def advance(amount: int) -> None:
            nonlocal done, drawn
            done += amount
            if time.monotonic() - drawn > _QUIET_SECONDS:
                place.progress(min(1, done / max(1, total)), f"{label}: {done:,} of {total:,}")
                drawn = time.monotonic()

        yield advance
        if drawn > started:
            place.empty()

    try:
        with showing_progress(bar):
            yield
    except MlgoscopeError as error:
        st.error(message(error))


def fragment(draw: Callable[P, None]) -> Callable[P, None]:
    """A guarded part of a page that reruns alone."""

    @wraps(draw)
    def run(*arguments: P.args, **options: P.kwargs) -> None:
        with guarded():
            draw(*arguments, **options)

    return st.fragment(run)


def lazy_tabs(key: str, views: dict[str, Callable[[], object]]) -> None:
    """Only the open tab is computed."""
    for tab, draw in zip(
        st.tabs(list(views), key=key, on_change="rerun"), views.values(), strict=True
    ):
        if tab.open:
            with tab, guarded():
                draw()
