"""Keep a progress bar's poll from cutting off the page that a visitor has just asked for.

A run that has ended may still have parts of the page waiting to be sent. If a poll arrives in that
moment, Streamlit starts another run and drops them, and the page stays half drawn.
"""

from streamlit.runtime.app_session import AppSession
from streamlit.runtime.scriptrunner import RerunData

_start_run = AppSession._create_scriptrunner


def skip_untimely_polls() -> None:
    AppSession._create_scriptrunner = _start_unless_untimely  # type: ignore[assignment]


def _start_unless_untimely(session: AppSession, request: RerunData) -> None:
    """A session forgets its runner once all that it drew is sent. The next poll comes soon."""
    if session._scriptrunner is None or not request.is_auto_rerun:
        _start_run(session, request)
