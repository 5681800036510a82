"""Results, each stored with the inputs that made it."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.progress import Advance, Cancelled, cancelled_by, showing_progress

T = TypeVar("T")

Inputs = Mapping[str, object]
"""What a result depends on, under the names that a sentence would use: {"the model": digest}."""

_starting = threading.Lock()


class Kept(Generic[T]):
    """A result that a page computes unasked, kept until its inputs change or the visitor leaves."""

    def __init__(self) -> None:
        self._latest: tuple[Hashable, T | MlgoscopeError] | None = None
        # Streamlit starts a rerun while the run that it replaces is still computing.
        self._lock = threading.Lock()

    def __deepcopy__(self, memo: object) -> "Kept[T]":
        """Another tab starts with the same result, and keeps its own from then on."""
        copied: Kept[T] = Kept()
        copied._latest = self._latest
        return copied

    def of(self, inputs: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            if self._latest is None or self._latest[0] != inputs:
                self._latest = None
                try:
                    self._latest = inputs, compute()
                except MlgoscopeError as error:
                    self._latest = inputs, error
            outcome = self._latest[1]
        if isinstance(outcome, MlgoscopeError):
            raise outcome.with_traceback(None)
        return outcome

    def forget(self) -> None:
        with self._lock:
            self._latest = None


class Progress(NamedTuple):
    """What a running task is doing, and how far it has got."""

    label: str
    done: int = 0
    total: int = 0


class TaskRun(Generic[T]):
    """One run of a task, in a thread of its own. It ends with a value, an error or neither.

    Work that catches `Cancelled` and returns what it has so far ends with a value.
    """

    def __init__(
        self, title: str, inputs: Inputs, compute: Callable[[], T], cache_home: Path
    ) -> None:
        self.title, self.inputs, self.compute = title, inputs, compute
        self.began = time.monotonic()
        self.value: T | None = None
        self.error: str | None = None
        self.progress: Progress | None = None
        self.was_cancelled = False
        self._cancellation = threading.Event()
        self._thread = threading.Thread(target=self._work, args=(cache_home,), daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    def cancel(self) -> None:
        if not self.was_cancelled and self.is_running:
            self.was_cancelled = True
            self._cancellation.set()

    def changed(self, inputs: Inputs) -> list[str]:
        """The inputs that are no longer those that it ran on."""
        return [name for name, value in inputs.items() if self.inputs.get(name) != value]

    def _work(self, cache_home: Path) -> None:
        try:
            with (
                cache.kept_in(cache_home),
                cancelled_by(self._cancellation),
                showing_progress(self._reporting),
            ):
                self.value = self.compute()
        except Cancelled:
            pass
        except MlgoscopeError as error:
            self.error = str(error)
        except Exception as error:  # No page is waiting to show the traceback.
            logging.getLogger(__name__).exception("A task failed")
            self.error = f"mlgoscope has a fault; the server's log has more. {first_line(error)}"

    @contextmanager
    def _reporting(self, label: str, total: int) -> Iterator[Advance]:
        outer, done = self.progress, 0

        def advance(amount: int) -> None:
            nonlocal done
            done += amount
            self.progress = Progress(label, done, total)

        advance(0)
        try:
            yield advance
        finally:
            self.progress = outer


@dataclass(eq=False)
class Task(Generic[T]):
    """A tab's view of some long work, which goes on while the visitor looks elsewhere."""

    title: str
    page: str
    again: str
    """What a stale result asks for."""
    run: TaskRun[T] | None = None
    earlier: TaskRun[T] | None = None
    """The last one before it that ended with a value. It stands in until `run` has one."""

    def __deepcopy__(self, memo: object) -> "Task[T]":
        """Runs belong to the browser, so another tab shares them."""
        return replace(self)

    @property
    def is_running(self) -> bool:
        return self.run is not None and self.run.is_running

    @property
    def runs(self) -> list[TaskRun[T]]:
        return [run for run in (self.earlier, self.run) if run]

    @property
    def finished(self) -> TaskRun[T] | None:
        """The latest run that has a value, even if that is stale."""
        return next((run for run in reversed(self.runs) if run.value is not None), None)

    def is_for(self, inputs: Inputs) -> bool:
        """Whether its latest run was started on these."""
        return self.run is not None and not self.run.changed(inputs)

    def show(self, run: TaskRun[T]) -> None:
        if run is not self.run:
            self.earlier, self.run = self.finished, run

    def look_among(self, runs: Iterable[TaskRun[Any]], inputs: Inputs) -> None:
        """Show another tab's run on these inputs, rather than none or a stale one."""
        if self.run is None or (self.run.changed(inputs) and not self.run.is_running):
            for run in runs:
                is_of_use = run.is_running or run.value is not None
                if run.title == self.title and is_of_use and not run.changed(inputs):
                    self.show(run)

    def start(
        self, inputs: Inputs, compute: Callable[[], T], cache_home: Path, may_cancel: bool = True
    ) -> None:
        """A run on other inputs is cancelled. It writes only to itself, so it may end late."""
        with _starting:
            if self.run and self.run.is_running and not self.run.was_cancelled:
                if not self.run.changed(inputs):
                    return  # A second click.
                if may_cancel:
                    self.run.cancel()
            self.show(TaskRun(self.title, inputs, compute, cache_home))


def kept() -> Kept[T]:
    """Declares one as a dataclass's field."""
    return field(default_factory=Kept)


def task(title: str, page: str, again: str = "Run it again.") -> Task[T]:
    """Declares one as a dataclass's field."""
    return field(default_factory=lambda: Task(title, page, again))
