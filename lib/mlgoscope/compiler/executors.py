"""Where jobs run: a local process pool or a Dask cluster, behind one `Executor` interface."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any

from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.worker import process_pool

_CONNECT_SECONDS = 10


def job_count(jobs: int | None) -> int:
    if jobs is not None and jobs < 1:
        raise MlgoscopeError("The number of jobs must be at least 1.")
    return jobs or os.cpu_count() or 1


@contextmanager
def executor(jobs: int, scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        pool: Any = process_pool(jobs)
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise MlgoscopeError(
            "A scheduler needs Dask: in the checkout, `pip install '.[cluster]'`."
        ) from error
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MlgoscopeError(
            f"Cannot reach the Dask scheduler at {scheduler}: {first_line(error)}"
        ) from error
    with client:
        yield client.get_executor(pure=False)
