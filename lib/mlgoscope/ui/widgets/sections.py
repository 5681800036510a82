"""Parts of a page that fail, rerun or open by themselves."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import streamlit as st

from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.progress import Advance, showing_progress
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.visit import workspace
from mlgoscope.ui.widgets.binding import among, holding
from mlgoscope.ui.widgets.text import message

_QUIET_SECONDS = 0.5
# The browser runs it again when its text changes. It waits for a double click to end.
_SCROLL = """<script>/* %s */ setTimeout(
  () => document.querySelector('.st-key-%s')?.scrollIntoView({block: 'nearest'}), 500)</script>"""


class NotYet(MlgoscopeError):
    """A prompt in place of a section that has nothing to show until the visitor acts."""


@contextmanager
def guarded(show_error: Callable[[str], object] = st.error) -> Iterator[None]:
    """Keep what is derived in the workspace, and turn unusable input into one message."""
    try:
        with cache.kept_in(workspace().cache_home):
            yield
    except NotYet as request:
        st.info(message(request))
    except MlgoscopeError as error:
        show_error(message(error))


@contextmanager
def progress_here() -> Iterator[None]:
    """A bar for work that the page waits for, once that has taken a noticeable time."""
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

    with showing_progress(bar):
        yield


@contextmanager
def brought_into_view(key: str, occasion: object) -> Iterator[None]:
    """A part to which the page scrolls, by as little as it takes, on each new `occasion`."""
    with st.container(key=key):
        yield
    if occasion is not None:
        with st.container(key=f"unseen scroll to {key}"):
            script = _SCROLL % (cache.digest(repr(occasion)), key)
            st.html(script, unsafe_allow_javascript=True)


def fragment(name: str, draw: Callable[[], object]) -> None:
    """A guarded part that reruns alone, when its widgets change or on `st.rerun(name)`."""

    @st.fragment(key=name)
    def run() -> None:
        with guarded():
            draw()

    run()


def lazy_tabs(setting: Setting[str | None], views: Mapping[str, Callable[[], object]]) -> None:
    """Only the open tab is computed."""
    names = list(views)
    chosen = among(names, setting.value)
    # Other tabs are another widget to Streamlit, which must not pass for the former one.
    tabs = st.tabs(names, **holding(f"{setting.key}-{cache.digest(names)}", chosen, setting.set))
    with tabs[names.index(chosen)], guarded():
        views[chosen]()
