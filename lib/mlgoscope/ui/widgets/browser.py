"""What the browser holds for us: the workspace's cookie, the tab's id, and the address."""

from typing import Any
from urllib.parse import urlencode

import streamlit as st

from mlgoscope.ui.visit import cookie_name, reporting, visit
from mlgoscope.ui.widgets.components import component

_SESSION = "unseen-session"


def greet_browser() -> None:
    """On a load, the page waits here until the browser has said which tab it was."""

    def answered(state: dict[str, Any]) -> None:
        here, greeting = visit(), state["greeting"]
        if here.tab is None and isinstance(greeting, dict):
            here.open_tab(str(greeting.get("parent")), bool(greeting.get("isNew")))

    here = visit()
    data = {"cookie": f"{cookie_name()}={here.ticket}", "tab": here.tab_id}
    component("session")(key=_SESSION, data=data, on_greeting_change=reporting(_SESSION, answered))
    if here.tab is None:
        st.stop()


def let_typing_count() -> None:
    """Every button, download and link of the page waits for what was typed before it."""
    component("presses")(key="unseen-presses")


def show_query(**query: str) -> None:
    """`st.query_params` would add a step to the history for each, which Back has to walk."""
    component("address")(key="unseen-address", data={"page": visit().page, "to": urlencode(query)})
