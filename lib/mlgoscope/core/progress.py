"""Long work reports its progress to whichever front end is listening, which may cancel it."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from types import FrameType
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[int], object]
Display = Callable[[str, int], AbstractContextManager[Advance]]
"""Given a label and a total, opens a bar and yields the function that advances it."""

_display: ContextVar[Display | None] = ContextVar("display", default=None)
_cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)


class Cancelled(KeyboardInterrupt):
    """A front end's Ctrl-C, so that work which stops cleanly on the one does so on the other."""


@contextmanager
def cancelled_by(request: threading.Event) -> Iterator[None]:
    token = _cancellation.set(request)
    try:
        yield
    finally:
        _cancellation.reset(token)


@contextmanager
def heeding_ctrl_c() -> Iterator[None]:
    """Ctrl-C also asks to cancel, since its exception can be lost.

    Python drops one that is raised in a finaliser, scikit-learn catches its own, and DuckDB turns
    it into an error. However the block ends after a Ctrl-C, it raises `Cancelled`. Blocks that
    nest share one request, so whoever catches that has dealt with it.
    """
    earlier, request = signal.getsignal(signal.SIGINT), _cancellation.get() or threading.Event()
    if threading.current_thread() is not threading.main_thread() or not callable(earlier):
        yield
        return

    def interrupt(number: int, frame: FrameType | None) -> None:
        request.set()
        earlier(number, frame)

    signal.signal(signal.SIGINT, interrupt)
    try:
        with cancelled_by(request):
            yield
    finally:
        signal.signal(signal.SIGINT, earlier)
        _heed(request)


def stop_if_cancelled() -> None:
    """It raises once for each request, so that the work can still save what it has."""
    _heed(_cancellation.get())


def _heed(request: threading.Event | None) -> None:
    if request and request.is_set():
        request.clear()
        raise Cancelled


@contextmanager
def showing_progress(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def progress(label: str | None, total: int) -> Iterator[Advance]:
    """A bar, if it has a label. The work may be cancelled as it starts, and at each advance."""
    stop_if_cancelled()
    display = _display.get()
    with display(label, total) if display and label else nullcontext(lambda amount: None) as show:

        def advance(amount: int) -> None:
            stop_if_cancelled()
            show(amount)

        yield advance


def tracked(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    with progress(label, total) as advance:
        for item in items:
            yield item
            advance(1)
