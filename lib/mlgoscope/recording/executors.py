"""Where jobs run: in this process, in a local pool, or on a Dask cluster."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    ThreadPoolExecutor,
    wait,
)
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, TypeVar, cast

from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.progress import progress
from mlgoscope.core.worker import process_pool
from mlgoscope.toolchain.process import CompileError

T = TypeVar("T")
Item = TypeVar("Item")

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.5


class Workers(ExitStack):
    """Processes, threads or a cluster, which start when first needed and end with the `with`."""

    def __init__(
        self, jobs: int | None = None, scheduler: str | None = None, as_threads: bool = False
    ) -> None:
        super().__init__()
        if jobs is not None and jobs < 1:
            raise MlgoscopeError("The number of jobs must be at least 1.")
        self.count, self._scheduler = jobs or os.cpu_count() or 1, scheduler
        self._as_threads = as_threads
        self._losses: tuple[type[Exception], ...] = (BrokenExecutor,)
        """How the executor says that a worker died. Any other exception is the job's own."""

    def run(self, label: str | None, work: Sequence[Callable[[], T]]) -> Iterator[tuple[int, T]]:
        """Each result as it comes, with its job's number. A `label` shows a progress bar."""
        with progress(label, len(work)) as advance:
            if self._scheduler is None and min(self.count, len(work)) <= 1:
                for number, job in enumerate(work):
                    yield number, job()
                    advance(1)
                return
            try:
                pending = {self._executor.submit(job): number for number, job in enumerate(work)}
                while pending:
                    # It wakes without a result too, since progress is how work is cancelled.
                    done = wait(pending, _POLL_SECONDS, FIRST_COMPLETED).done
                    for future in done:
                        yield pending.pop(future), future.result()
                    advance(len(done))
            except self._losses as error:
                raise MlgoscopeError(
                    f"A worker was lost ({first_line(error)}). Run again to resume."
                ) from error

    def results(self, label: str | None, work: Sequence[Callable[[], T]]) -> list[T]:
        """All the results, in the order of the work."""
        done = dict(self.run(label, work))
        return [done[number] for number in range(len(work))]

    def until(
        self, label: str | None, work: Sequence[tuple[Item, Callable[[], T]]], deadline: float
    ) -> list[tuple[Item, T | CompileError]]:
        """What was begun in time, in the order of the work, so that a seed repeats its rounds."""
        done = self.results(label, [partial(_in_time, job, deadline) for _, job in work])
        return [(key, each) for (key, _), each in zip(work, done, strict=True) if each is not None]

    @cached_property
    def _executor(self) -> Executor:
        if self._scheduler is None and self._as_threads:
            threads = ThreadPoolExecutor(self.count)
            self.callback(threads.shutdown, cancel_futures=True)
            return threads
        if self._scheduler is None:
            pool: Any = process_pool(self.count)
            self.callback(pool.shutdown, kill_workers=True)
            return cast(Executor, pool)
        try:
            from distributed import Client, KilledWorker
            from distributed.comm import CommClosedError
        except ImportError as error:
            raise MlgoscopeError(
                "A scheduler needs Dask. Run `pip install distributed`."
            ) from error
        try:
            client = Client(self._scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise MlgoscopeError(
                f"Cannot reach the Dask scheduler at {self._scheduler}: {first_line(error)}"
            ) from error
        self._losses = (KilledWorker, CommClosedError, CancelledError)
        return cast(Executor, self.enter_context(client).get_executor(pure=False))


def in_threads(
    work: Callable[[Item], T], items: Iterable[Item], jobs: int | None, label: str | None = None
) -> list[T]:
    """As `map`, on this machine. It suits work that waits for a compiler or a linker."""
    with Workers(jobs, as_threads=True) as threads:
        return threads.results(label, [partial(work, item) for item in items])


def _in_time(job: Callable[[], T], deadline: float) -> T | CompileError | None:
    """The deadline is by the calendar's clock, which a cluster's machines share."""
    try:
        return job() if time.time() < deadline else None
    except CompileError as error:
        return error
