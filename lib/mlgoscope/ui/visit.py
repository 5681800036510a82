"""Find the workspace of the browser that this run is for."""

import threading
from dataclasses import dataclass

import streamlit as st
from streamlit.runtime import Runtime
from streamlit.runtime.scriptrunner_utils.script_run_context import (
    ScriptRunContext,
    get_script_run_ctx,
)

from mlgoscope.ui.state.keeper import Keeper
from mlgoscope.ui.state.workspace import Workspace


@dataclass
class Visit:
    """One tab, until it is reloaded. A browser's tabs share their workspace."""

    ticket: str
    workspace: Workspace
    page: str = ""
    arrivals: int = 0
    """How many times it has come to a page."""
    query: dict[str, str] | None = None
    """What it last put in the address bar."""


def cookie_name() -> str:
    """A browser sends a host's cookies to all of its ports."""
    return f"mlgoscope-{st.get_option('server.port')}"


def visit() -> Visit:
    known: Visit | None = st.session_state.get("visit")
    ticket = known.ticket if known else st.context.cookies.get(cookie_name())
    ticket, workspace = _keeper().admit(ticket, run_context().session_id)
    if known is None or known.workspace is not workspace:
        known = st.session_state["visit"] = Visit(ticket, workspace)
    return known


def workspace() -> Workspace:
    return visit().workspace


def arrive(page: str) -> dict[str, str]:
    """The link's parameters, once. Coming back to our own address is not following a link."""
    here = visit()
    if here.page == page:
        return {}
    here.page, here.arrivals = page, here.arrivals + 1
    query = st.query_params.to_dict()
    return {} if query == here.query else query


def run_context() -> ScriptRunContext:
    context = get_script_run_ctx()
    assert context, "only a page or its callbacks have a visitor"
    return context


_keepers: list[Keeper] = []
_first_visit = threading.Lock()


def _keeper() -> Keeper:
    """Not in Streamlit's cache, which a visitor can clear."""
    with _first_visit:
        if not _keepers:
            _keepers.append(Keeper(Runtime.instance().is_active_session))
            threading.Thread(target=_keepers[0].watch, daemon=True).start()
    return _keepers[0]
