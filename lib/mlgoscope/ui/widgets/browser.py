"""What the browser holds for us: the cookie that finds the workspace, and the address."""

from urllib.parse import urlencode

from mlgoscope.ui.visit import cookie_name, visit
from mlgoscope.ui.widgets.components import component


def hand_over_ticket() -> None:
    component("cookie")(key="unseen-cookie", data=f"{cookie_name()}={visit().ticket}")


def show_query(**query: str) -> None:
    """`st.query_params` would add a step to the history for each, which Back has to walk."""
    visit().query = query
    component("address")(key="unseen-address", data={"page": visit().page, "to": urlencode(query)})
