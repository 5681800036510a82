"""All that we use of Streamlit beyond its public API. Check it before allowing another version.

Besides `STYLE`, three scripts know its page. `widgets/session.js` knows the `stNumberInputStep`
buttons, and that it navigates by `history.pushState` and scrolls by `scrollIntoView`.
`widgets/presses.js` knows `stButton`, `stDownloadButton` and `stPageLink`, how `stApp` shows a run,
and the messages that ask for one, begin it and end it. `widgets/dot_clicks.js` relies on
its charts reporting each `plotly_selected`.
"""

import asyncio
import time
from pathlib import PurePosixPath
from typing import Any

from streamlit.delta_generator import DeltaGenerator
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.runtime import Runtime
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx

Container = DeltaGenerator
"""What `st.container` and `st.expander` return, for annotations."""

STYLE = """<style>
[data-testid=stMainBlockContainer] {padding: 1.5rem 2.5rem 4rem}
[data-testid=stHeader] {background: none; pointer-events: none}
[data-testid=stHeader] button {pointer-events: auto}
[data-testid=stMain] h2 {padding: .5rem 0}
[data-testid=stMain] h3 {padding: 0 0 .5rem; font-size: 1.25rem}
[data-testid=stSidebarHeader] {height: 1.5rem; margin-bottom: 0}
[data-testid=stSidebarUserContent] {padding-bottom: 1rem}
[data-testid=stSidebar] h3 {padding-top: 0}
[data-testid=stSidebar] [data-testid=stVerticalBlock] {gap: .5rem}
[data-testid=stSidebar] [data-testid=stButtonGroup] button {padding: 0 .6rem}
[data-testid=stSidebar] [data-testid=stFileUploaderDropzone] {padding: .4rem}
[data-testid=stMetricValue] {font-size: 1.5rem}
.st-key-verdict [data-testid=stMetricValue] {font-size: 1.25rem; font-weight: 600}
[data-testid=stAlert] pre {white-space: pre; font-size: .8rem}
[class*=st-key-unseen] {position: absolute}
/* Twelve rules must fit a laptop's screen. */
.st-key-rules, .st-key-rules [data-testid=stVerticalBlock] {gap: 0}
.st-key-rules [data-testid=stHorizontalBlock] {flex-wrap: nowrap; border-bottom: 1px solid #8883}
.st-key-rules [data-testid=stMarkdownContainer] {margin: 0}
.st-key-rules [data-testid=stElementContainer]:nth-child(2) {flex: 1 1 0; min-width: 0}
.st-key-rules p {font-size: .8rem; line-height: 1.2; margin: 0}
.st-key-rules button {min-height: 1.75rem; padding: 0 0 .35rem}
.st-key-rules button:enabled p {text-decoration: underline}
</style>"""

_FETCHING_SECONDS = 60

_request_rerun = AppSession.request_rerun
_make_download = MediaFileManager.execute_deferred
_unused_files = MediaFileManager._get_inactive_file_ids


def confine_polls() -> None:
    """Lets a progress bar's poll redraw the bar, and do nothing else."""

    def request_rerun(session: AppSession, client_state: ClientState | None) -> None:
        if client_state and client_state.is_auto_rerun:
            if session._scriptrunner:  # Another run would drop what this one has yet to send.
                return
            # It would report a click that is about to be sent, which would then count twice.
            client_state.ClearField("widget_states")
        _request_rerun(session, client_state)

    AppSession.request_rerun = request_rerun  # type: ignore[assignment]


def keep_downloads() -> None:
    """Gives the browser time to fetch a file that was made on a click. Streamlit would delete it
    once any two runs have ended, which takes a progress bar a second."""
    made_at: dict[str, float] = {}

    def make_download(files: MediaFileManager, file_id: str) -> str:
        url = _make_download(files, file_id)
        made_at[PurePosixPath(url).stem] = time.monotonic()
        return url

    def unused_files(files: MediaFileManager) -> set[str]:
        for name, when in list(made_at.items()):
            if time.monotonic() - when > _FETCHING_SECONDS:
                del made_at[name]
        return _unused_files(files).difference(made_at)

    MediaFileManager.execute_deferred = make_download  # type: ignore[assignment]
    MediaFileManager._get_inactive_file_ids = unused_files  # type: ignore[assignment]


def session_id() -> str:
    context = get_script_run_ctx()
    assert context, "only a page or its callbacks have a visitor"
    return context.session_id


def is_connected(session: str) -> bool:
    return Runtime.instance().is_active_session(session)


def end_session(session: str) -> None:
    """Streamlit would keep it, and the corpus that its callbacks hold, until another one leaves."""
    runtime = Runtime.instance()

    async def end() -> None:
        if not is_connected(session):
            runtime.close_session(session)

    loop = asyncio.ensure_future(runtime.stopped).get_loop()
    asyncio.run_coroutine_threadsafe(end(), loop).result()


def forget_upload(file_id: str) -> None:
    """Streamlit would hold it in memory until the session has been gone for a while."""
    copies: Any = Runtime.instance().uploaded_file_mgr
    copies.remove_file(session_id(), file_id)
