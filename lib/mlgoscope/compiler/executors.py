"""Where jobs run: in this process, in a local pool, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import cached_property
from typing import Any, TypeVar, cast

from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.progress import progress
from mlgoscope.core.worker import process_pool

T = TypeVar("T")

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.5


class Workers(ExitStack):
    """They start when they are first needed, and end with the `with` block."""

    def __init__(
        self, jobs: int | None = None, scheduler: str | None = None, as_threads: bool = False
    ) -> None:
        super().__init__()
        if jobs is not None and jobs < 1:
            raise MlgoscopeError("The number of jobs must be at least 1.")
        self.count, self._scheduler = jobs or os.cpu_count() or 1, scheduler
        self._as_threads = as_threads

    def run(self, label: str, work: Sequence[Callable[[], T]]) -> Iterator[T]:
        """The results, as they come."""
        with progress(label, len(work)) as advance:
            if self._scheduler is None and min(self.count, len(work)) <= 1:
                for job in work:
                    yield job()
                    advance(1)
                return
            pending = {self._executor.submit(job) for job in work}
            while pending:
                # It wakes without a result too, since progress is how work is cancelled.
                done, pending = wait(pending, _POLL_SECONDS, FIRST_COMPLETED)
                yield from map(_result, done)
                advance(len(done))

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
            from distributed import Client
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
        return cast(Executor, self.enter_context(client).get_executor(pure=False))


def _result(future: Future[T]) -> T:
    try:
        return future.result()
    except MlgoscopeError:
        raise
    except Exception as error:  # The pool's and Dask's ways of losing a worker.
        raise MlgoscopeError(
            f"A worker was lost ({first_line(error)}). Run again to resume."
        ) from error
