"""Find the workspace of the browser that this run is for, and the state of its tab."""

import threading
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from mlgoscope.ui.internals import end_session, is_connected, session_id
from mlgoscope.ui.state.keeper import Keeper
from mlgoscope.ui.state.tab import Tab
from mlgoscope.ui.state.workspace import Workspace


@dataclass
class Visit:
    """One load of the dashboard in one tab, until it is reloaded."""

    ticket: str
    workspace: Workspace
    tab_id: str = ""
    tab: Tab | None = None
    """None until the browser has said which tab this was before."""
    follows_link: bool = False
    """Whether the visitor opened this address, as opposed to finding it in the history."""
    page: str = ""
    arrivals: int = 0
    """How many times it has come to a page."""
    shown: dict[str, tuple[int, object]] = field(default_factory=dict)
    """By name, how often each widget on this page has been made anew, and what it shows."""
    uses: Counter[str] = field(default_factory=Counter)
    """By name, how often each uploader or selection has been used."""

    def open_tab(self, parent: str | None, is_new_address: bool) -> None:
        self.follows_link = is_new_address or parent not in self.workspace.tabs
        self.tab_id, self.tab = self.workspace.open_tab(parent)


_acting: ContextVar[Visit | None] = ContextVar("acting", default=None)


def reporting(key: str, on_event: Callable[[Any], object]) -> Callable[[], None]:
    """A callback that passes on a widget's value, and is never cut short.

    Reading one key of Streamlit's state ends the run if a newer one is waiting. That one would
    find the widget unchanged, and the visitor's action would be lost.
    """

    def callback() -> None:
        values = st.session_state.to_dict()
        token = _acting.set(values.get("visit"))
        try:
            on_event(values[key])
        finally:
            _acting.reset(token)

    return callback


def cookie_name() -> str:
    """A browser sends a host's cookies to all of its ports."""
    return f"mlgoscope-{st.get_option('server.port')}"


def visit() -> Visit:
    known: Visit | None = _acting.get() or st.session_state.get("visit")
    ticket = known.ticket if known else st.context.cookies.get(cookie_name())
    tab_id = known.tab_id if known else None
    ticket, workspace = _keeper().admit(ticket, session_id(), tab_id)
    if known is None or known.workspace is not workspace:
        known = st.session_state["visit"] = Visit(ticket, workspace)
        if not workspace.tabs:  # There is nothing to go on from, and so nothing to ask.
            known.open_tab(None, is_new_address=True)
    return known


def workspace() -> Workspace:
    return visit().workspace


def this_tab() -> Tab:
    here = visit()
    if here.tab is None:  # Its workspace was deleted under an open page.
        st.rerun()
    here.workspace.use_tab(here.tab_id, here.tab)
    return here.tab


def arrive(page: str) -> dict[str, str]:
    """The parameters of the link that the visitor opened, once."""
    here = visit()
    if here.page == page:
        return {}
    is_first, here.page, here.arrivals = not here.page, page, here.arrivals + 1
    here.shown = {}
    this_tab().close_dialogs()
    return st.query_params.to_dict() if is_first and here.follows_link else {}


_keepers: list[Keeper] = []
_first_visit = threading.Lock()


def _keeper() -> Keeper:
    """Not in Streamlit's cache, which a visitor can clear."""
    with _first_visit:
        if not _keepers:
            _keepers.append(Keeper(is_connected, end_session))
            threading.Thread(target=_keepers[0].watch, daemon=True).start()
    return _keepers[0]
