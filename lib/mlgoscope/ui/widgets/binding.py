"""Widgets as views of a tab's state. Only a visitor's action changes that, and never a drawing.

A widget is made with the state's value as its default, and is made anew whenever something else
changes that value. Setting Streamlit's own state would instead send the value after the widget,
and a rerun in between would report the old one as the visitor's.
"""

from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any, TypeVar

import streamlit as st

from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.visit import reporting, visit

T = TypeVar("T")
Widget = Callable[..., Any]


def bound(widget: Widget, label: str, setting: Setting[T], *arguments: Any, **options: Any) -> T:
    """Draw a widget that shows and sets `setting`, and return its value."""
    value = setting.value
    widget(label, *arguments, **options, value=value, **showing(setting.key, value, setting.set))
    return value


def one_of(
    widget: Widget,
    label: str,
    setting: Setting[T] | Setting[T | None],
    offered: Sequence[T],
    default: T | None = None,
    **options: Any,
) -> T:
    """While the choice is not on offer another stands in, and the choice is kept for its return."""
    value = among(offered, setting.value, default)
    by_index = "index" in signature(widget).parameters
    options |= {"index": offered.index(value)} if by_index else {"default": value}
    widget(label, offered, **options, **showing(setting.key, value, setting.set))
    return value


def some_of(
    label: str,
    setting: Setting[Sequence[T]] | Setting[Sequence[T] | None],
    offered: Sequence[T],
    **options: Any,
) -> list[T]:
    """None stands for all that are offered."""
    values = [v for v in (offered if setting.value is None else setting.value) if v in offered]
    st.multiselect(label, offered, values, **options, **showing(setting.key, values, setting.set))
    return values


def among(offered: Sequence[T], *wishes: T | None) -> T:
    """The first wish that is on offer, or else the first offer."""
    return next((wish for wish in wishes if wish is not None and wish in offered), offered[0])


def showing(name: str, value: T, on_change: Callable[[T], object]) -> dict[str, Any]:
    """The key and the callback of a widget that shows `value`, which must also be its default."""
    here = visit()
    on_page = here.shown
    made, shown = on_page.get(name, (0, value))
    if shown != value:
        made += 1
    on_page[name] = made, value
    # The browser makes its widgets anew on each page, so none may inherit a former one's state.
    key = f"{name}-{here.arrivals}-{made}"

    def changed(reported: T) -> None:
        if on_page[name][0] == made:
            on_page[name] = made, reported
        on_change(reported)

    return {"key": key, "on_change": reporting(key, _if_new(changed, value))}


def holding(name: str, value: T, on_change: Callable[[T], object]) -> dict[str, Any]:
    """As `showing`, for tabs and expanders, which must be given no default. With each new default
    they would be another widget to Streamlit, and a quick second click, on the former, be lost."""
    shown = showing(name, value, on_change)
    st.session_state[shown["key"]] = value
    return shown


def emptied(name: str, on_event: Callable[[Any], object]) -> tuple[str, Callable[[], None]]:
    """A key and a callback for an uploader or a selection, which starts afresh after each use."""
    uses = visit().uses
    use = uses[name]
    key = f"{name}-{use}"

    def used(reported: Any) -> None:
        uses[name] = max(uses[name], use + 1)
        on_event(reported)

    return key, reporting(key, _if_new(used, None))


def _if_new(on_change: Callable[[Any], object], last: object) -> Callable[[Any], None]:
    """The browser reports a widget until it hears of its replacement. Streamlit has forgotten the
    widget's value by then, and takes each such report for a change."""

    def report(value: object) -> None:
        nonlocal last
        if value != last:
            last = value
            on_change(value)

    return report
