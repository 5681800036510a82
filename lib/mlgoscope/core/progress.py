"""Long work reports its progress to whichever front end is listening, which may cancel it."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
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


def stop_if_cancelled() -> None:
    """It raises once for each request, so that the work can still save what it has."""
    request = _cancellation.get()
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


def progress(label: str, total: int) -> AbstractContextManager[Advance]:
    display = _display.get()
    return display(label, total) if display else nullcontext(lambda amount: None)


def tracked(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    with progress(label, total) as advance:
        for item in items:
            yield item
            advance(1)
