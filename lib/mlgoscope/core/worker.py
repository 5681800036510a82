"""Run native code that may crash or hang in another process, so that only its own call fails."""

import atexit
import os
import queue
import signal
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor
from typing import Any, TypeVar, cast

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.limits import Limit

T = TypeVar("T")

_IDLE_SECONDS = 300
_IDLE_WORKERS = 4
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}

# A crash fails every job in a pool, so each call borrows a pool of one.
_idle: queue.LifoQueue[Any] = queue.LifoQueue()
atexit.register(_idle.queue.clear)  # Collected any later, a pool prints a traceback.


def in_worker(doing: str, limit: Limit, function: Callable[..., T], *arguments: Any) -> T:
    """Call `function` in a worker. `doing` opens the message should that fail."""
    try:
        pool = _idle.get_nowait()
    except queue.Empty:
        pool = process_pool(1)
    try:
        outcome = pool.submit(_guarded, limit.most, function, *arguments).result(limit.most)
    except BaseException as error:
        pool.shutdown(kill_workers=True)
        if isinstance(error, TimeoutError):
            raise MlgoscopeError(f"{doing} was stopped at {limit}.") from None
        if isinstance(error, BrokenExecutor):
            raise MlgoscopeError(
                f"{doing} crashed in native code. Nothing else was affected; the model or its "
                "input is probably malformed."
            ) from None
        raise
    if _idle.qsize() < _IDLE_WORKERS:
        _idle.put(pool)
    else:
        pool.shutdown()
    if isinstance(outcome, MlgoscopeError):
        raise outcome
    return cast(T, outcome)


def process_pool(workers: int) -> Executor:
    # multiprocessing would run the Streamlit page or the user's script again in each child.
    from loky import ProcessPoolExecutor

    # MLIR alone is large enough for loky to suspect a leak. Its restart loses no job.
    warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
    pool: Executor = ProcessPoolExecutor(
        workers, timeout=_IDLE_SECONDS, initializer=_start, initargs=(os.getpid(),), env=_ONE_THREAD
    )
    return pool


def _start(parent: int) -> None:
    # Native libraries chatter on both streams; what matters comes back as an exception.
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()


def _follow(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _guarded(seconds: int, function: Callable[..., T], *arguments: Any) -> T | MlgoscopeError:
    # A hang that holds the GIL starves _follow. The alarm ends it even if the parent is gone.
    alarm = getattr(signal, "alarm", int)
    alarm(seconds + 5)
    try:
        return function(*arguments)
    except MlgoscopeError as error:
        return error
    finally:
        alarm(0)
