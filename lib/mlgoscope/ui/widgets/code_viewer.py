"""Linked panes of code. Only the lines in view exist in the page, so length does not slow it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from mlgoscope.core import cache
from mlgoscope.ui.widgets.components import component


@dataclass(frozen=True)
class Pane:
    """One column of the code viewer: a text, and what links its lines to the other panes."""

    title: str
    text: str
    origins: Sequence[int] = ()
    """Lines of the same origin light up together, in every pane."""
    badges: Mapping[int, Sequence[tuple[str, str]]] = field(default_factory=dict)
    """Labels and their colours, by line number."""
    is_diff: bool = False
    focus: int = 0
    """The line to mark and scroll to, if any."""


def show_code(
    key: str, panes: Sequence[Pane], origins: Sequence[str] = (), height: int = 560
) -> None:
    """`origins` describes each origin, for when it is clicked."""
    data = {"panes": [asdict(pane) for pane in panes], "origins": list(origins), "height": height}
    component("code_viewer")(key=key, data=data | {"digest": cache.digest(data)})
