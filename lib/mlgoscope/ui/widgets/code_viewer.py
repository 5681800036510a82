"""Linked panes of code. Only the lines in view exist in the page, so length does not slow it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mlgoscope.core import cache
from mlgoscope.ui.visit import reporting
from mlgoscope.ui.widgets.components import component


@dataclass(frozen=True)
class Pane:
    """One column of the code viewer: a text, and what links its lines to the other panes."""

    title: str
    text: str
    origins: Sequence[int] = ()
    """Lines of the same origin light up together, in every pane."""
    badges: Mapping[int, Sequence[tuple[str, str]]] = field(default_factory=dict)
    """Labels and their colours, by line number. They stand in a margin of their own."""
    signs: str = ""
    """For each line of a diff: +, - or a space."""
    focus: int = 0
    """The line to mark and scroll to, if any."""
    numbers: Sequence[str] = ()
    """What to number the lines with, if they are excerpts."""
    banner_height: int = 0
    """If given, it lies across the top, above the other panes."""
    menus: Mapping[int, Sequence[tuple[str, str]]] = field(default_factory=dict)
    """By line number, the labels and colours that a click on its badge opens, to choose from."""
    stops: Sequence[int] = ()
    """The lines that a button steps through."""
    step_label: str = ""


@dataclass(frozen=True)
class Tracing:
    """What the viewer says about the origins of lines."""

    origins: Sequence[str]
    """A description of each, for when it is clicked."""
    hint: str = "Click a line to light up everything that came from the same TOSA op."
    untraced: str = "This line belongs to no single TOSA op."


def show_code(
    key: str,
    panes: Sequence[Pane],
    tracing: Tracing | None = None,
    height: int = 560,
    on_badge: Callable[[int, int], object] | None = None,
) -> None:
    """`on_badge` hears of a click on a line that has badges: its number, and which badge, or
    which item of its menu."""
    fixed = {
        "panes": [vars(pane) | {"focus": 0, "badges": dict(pane.badges)} for pane in panes],
        "tracing": tracing and vars(tracing),
        "height": height,
        "reports": on_badge is not None,
    }

    def clicked(state: dict[str, Any]) -> None:
        if on_badge and state["badge"]:
            on_badge(*state["badge"])

    # The viewer is made anew when its digest changes. A new focus leaves it where it is scrolled.
    data = fixed | {"digest": cache.digest(fixed), "foci": [pane.focus for pane in panes]}
    component("code_viewer")(key=key, data=data, on_badge_change=reporting(key, clicked))
